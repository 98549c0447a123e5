"""From a file's bytes, or an array, to an upright picture."""

import ctypes
import io
import logging
import re
import threading
import warnings
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from typing import NamedTuple

import numpy as np
import pillow_heif
import simplejpeg
from PIL import ExifTags, Image, UnidentifiedImageError, _imaging

from facespace import limits
from facespace.errors import FacespaceError, InvalidInputError
from facespace_server.imaging import jpeg
from facespace_server.imaging.arrays import check_array, to_pixels
from facespace_server.imaging.samples import Array, Source

# Pillow's own list has formats that run other programs. "PPM" includes PGM, and "JPEG" MPO.
FORMATS = ("JPEG", "PPM", "PNG", "WEBP", "BMP", "GIF", "TIFF", "AVIF", "HEIF")
EXIF_ORIENTATIONS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
# Pictures this small skip the budget: the number of threads already bounds their memory.
UNBUDGETED_PIXELS = 1 << 20
# Only JPEG decodes faster at a smaller size. Others are reduced to this, just to save memory.
KEPT_SIDE = 4000
# A JPEG decodes only a little faster at a smaller size. For a camera's frame, up to 4K, that saves
# less than a second decoding for its face would cost.
FRAME_PIXELS = 9_000_000
# Each scan of a JPEG costs a pass over the picture, and may be ten bytes long. Cameras write ten.
JPEG_SCANS = 100
# Pillow reads these pixel by pixel in Python: text PPM, PPM of odd depth, and run-length BMP.
SLOW_CODECS, SLOW_VALUES = ("ppm", "ppm_plain", "bmp_rle"), 16_000_000


pillow_heif.register_heif_opener(thumbnails=False, depth_images=False, aux_images=False)
# A bad file is reported to its sender, so the decoders must not also write about it in the log.
warnings.filterwarnings("ignore", module=r"PIL\.")
logging.getLogger("PIL").setLevel(logging.CRITICAL)
with suppress(AttributeError):  # Not every build of Pillow exposes its libtiff.
    ctypes.CDLL(_imaging.__file__).TIFFSetErrorHandler(None)


class PixelBudget:
    """Limits the decoded pixels of all threads. A picture above the limit is decoded alone."""

    def __init__(self, total: int) -> None:
        self._total = self._free = total
        self._returned = threading.Condition()
        # One thread waits at a time, so that many small requests cannot starve a large one.
        self._turn = threading.Lock()

    @contextmanager
    def hold(self, amount: int) -> Iterator[None]:
        amount = min(amount, self._total)
        with self._turn, self._returned:
            self._returned.wait_for(lambda: self._free >= amount)
            self._free -= amount
        try:
            yield
        finally:
            with self._returned:
                self._free += amount
                self._returned.notify()


BUDGET = PixelBudget(64_000_000)


class DecodedImage(NamedTuple):
    """Upright uint8 grey or RGB `pixels`, maybe reduced, and the size of the whole picture."""

    pixels: Array
    width: int
    height: int

    @property
    def side(self) -> int:
        """The long side of `pixels`."""
        return int(max(self.pixels.shape[:2]))

    @property
    def scale(self) -> float:
        return self.side / max(self.width, self.height)


def decode(data: bytes | Array) -> Array:
    """The whole upright picture, as uint8 (height, width) or (height, width, 3) RGB."""
    with opened(Source(data)) as image:
        return image.pixels


@contextmanager
def opened(
    source: Source, side: int | None = None, *, whole_frames: bool = False
) -> Iterator[DecodedImage]:
    """The picture, counted against the process's budget until the block ends. Do not nest.

    With `side`, it may come reduced, though never to a long side shorter than that. With
    `whole_frames`, only a picture that is larger than a camera's frame may.
    """
    if isinstance(source.data, np.ndarray):
        check_array(source.data, source.name)
        with _hold_budget(source.data.size):
            pixels = to_pixels(source.data, source.name)
            yield DecodedImage(pixels, pixels.shape[1], pixels.shape[0])
    else:
        image = _read_header(source.data, source.name)
        if whole_frames and image.width * image.height <= FRAME_PIXELS:
            side = None
        with _hold_budget(image.width * image.height):
            try:
                decoded = _read_plain_jpeg(image, source.data, side) or _read_pixels(
                    image, side, source.name
                )
            except InvalidInputError:
                if not jpeg.lacks_only_end_marker(source.data):
                    raise
                image = _read_header(source.data + jpeg.END_MARKER, source.name)
                decoded = _read_pixels(image, side, source.name)
            yield decoded


def _hold_budget(pixels: int) -> AbstractContextManager[None]:
    return BUDGET.hold(pixels) if pixels > UNBUDGETED_PIXELS else nullcontext()


def _read_header(data: bytes, name: str) -> Image.Image:
    limits.check(name, len(data), limits.IMAGE_BYTES, "bytes", "Send a smaller file.")
    if not data:
        raise InvalidInputError(f"{name} is empty. Send the bytes of an image file.")
    try:
        image = Image.open(io.BytesIO(data), formats=FORMATS)
    except Exception as error:
        raise _refusal(error, name) from error
    pixels = image.width * image.height
    _check_pixels(pixels, name)
    if image.format in ("JPEG", "MPO"):
        limits.check(name, jpeg.count_scans(data), JPEG_SCANS, "scans", "Save it again.")
    elif image.tile and image.tile[0].codec_name in SLOW_CODECS:
        remedy = "This kind of file is slow to read: send it as PNG."
        limits.check(name, pixels * len(image.getbands()), SLOW_VALUES, "values", remedy)
    return image


def _check_pixels(count: int, name: str) -> None:
    limits.check(name, count, limits.IMAGE_PIXELS, "pixels", "Scale it down.")


def _refusal(error: Exception, name: str) -> FacespaceError:
    """Our error for whatever a decoder raised. Decoders raise exceptions of every type."""
    if isinstance(error, FacespaceError):
        return error
    if isinstance(error, UnidentifiedImageError):
        return InvalidInputError(
            f"{name} is not an image that can be read. "
            "Send JPEG, PNG, PGM, PPM, BMP, GIF, TIFF, WebP, AVIF or HEIC."
        )
    if isinstance(error, Image.DecompressionBombError) and (size := re.search(r"\d+", str(error))):
        _check_pixels(int(size[0]), name)
    return InvalidInputError(
        f"{name} is truncated or damaged. Send the whole file, or save it again."
    )


def _read_plain_jpeg(image: Image.Image, data: bytes, side: int | None) -> DecodedImage | None:
    """A sound, upright JPEG at full size, decoded straight into an array. None for any other.

    Pillow gives the same pixels, but copies them twice, which takes as long again in a large one.
    """
    is_reduced = side is not None and max(image.size) >= 2 * side
    if image.format != "JPEG" or image.mode not in ("L", "RGB") or is_reduced:
        return None
    if _orientation(image) in EXIF_ORIENTATIONS:
        return None
    try:
        if simplejpeg.decode_jpeg_header(data)[:2] != (image.height, image.width):
            return None  # The limits were checked for the size that Pillow read.
        pixels = simplejpeg.decode_jpeg(data, "RGB" if image.mode == "RGB" else "GRAY")
    except KeyError, ValueError:  # It refuses even slight damage, and rare kinds of subsampling.
        return None
    return DecodedImage(pixels if image.mode == "RGB" else pixels[..., 0], *image.size)


def _read_pixels(image: Image.Image, side: int | None, name: str) -> DecodedImage:
    try:
        whole = image.size
        reduction = max(whole) // side if side else 1
        drafted = reduction > 1 and image.draft(None, (max(whole[0] // reduction, 1), 1))
        image.load()
        width, height = whole if drafted else image.size
        orientation = _orientation(image)
        upright = _grey_or_rgb(image)
        if side and upright.mode in ("L", "RGB"):
            reduction = max(upright.size) // max(side, KEPT_SIDE)
            upright = upright.reduce(reduction) if reduction > 1 else upright
        if orientation in EXIF_ORIENTATIONS:
            upright = upright.transpose(EXIF_ORIENTATIONS[orientation])
            if orientation >= 5:
                width, height = height, width
        return DecodedImage(to_pixels(np.asarray(upright), name), width, height)
    except Exception as error:
        raise _refusal(error, name) from error
    finally:
        image.close()


def _orientation(image: Image.Image) -> int:
    try:
        return int(image.getexif().get(ExifTags.Base.Orientation, 1))
    except Exception:
        return 1  # Image viewers ignore broken EXIF, so users expect such a file to work.


def _grey_or_rgb(image: Image.Image) -> Image.Image:
    """The image as RGB, or as grey of its own depth, with white behind whatever is transparent."""
    if image.mode.startswith(("I", "F")):
        return image  # Pillow's conversion would clip these rather than scale them.
    mode = "L" if image.mode in ("1", "L", "LA") else "RGB"
    if not image.has_transparency_data:
        return image if image.mode == mode else image.convert(mode)
    layer = image if image.mode == mode + "A" else image.convert(mode + "A")
    backdrop = Image.new(mode, image.size, "white")
    backdrop.paste(layer, mask=layer)
    return backdrop
