"""Paths, data URLs, bytes, open files, PIL images and arrays, turned into `Image` messages."""

import base64
import io
import os
import re
import reprlib
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from numbers import Number
from typing import IO, Any
from urllib.parse import unquote_to_bytes

lazy import PIL.Image
lazy from numpy.typing import ArrayLike
lazy from PIL import ImageOps

from facespace import limits
from facespace._messages.requests import build, file_problem
from facespace.errors import InvalidInputError
from facespace.v1.media_pb2 import Array, Box, Image
lazy from facespace.arrays import to_message

type ImageContent = str | os.PathLike[str] | bytes | IO[bytes] | PIL.Image.Image | ArrayLike
type ImageInput = ImageContent | Picture
type Images = ImageInput | Iterable[ImageInput]

_BYTES = (bytes, bytearray, memoryview)
_PATHS = (str, os.PathLike)
_FILES = (*_PATHS, *_BYTES)
_TIFF_MODES = ("1", "LA", "RGBA", "CMYK", "LAB", "I", "F", "I;16", "I;16B", "I;16L")
# RFC 2397: data:[<media type>][;<parameter>...][;base64],<data>
_DATA_URL = re.compile(r"\s*data:(?:[\w.+-]+/[\w.+*-]+)?(?P<parameters>;[^,]*)?,", re.IGNORECASE)
_LONGEST_NAME = 200


@dataclass(frozen=True, slots=True)
class Picture:
    """An image with the `box` (x, y, width, height) of its face, or a `label` to know it by."""

    image: ImageContent = field(repr=False)
    box: Sequence[int] | None = None
    label: str | None = None


def read_image(image: ImageInput, box: Sequence[int] | None = None) -> Image:
    """Read an image and check its size. Files are sent as they are, never decoded."""
    label = label_of(image)
    if isinstance(image, Picture):
        box = image.box if box is None else box
        image = image.image
    name = _shortened(label) or "The image"
    content = _content(image, name)
    face_box = None if box is None else _box(box)
    if isinstance(content, bytes):
        _check_bytes(name, len(content))
        return Image(encoded=content, label=label, box=face_box)
    _check_bytes(name, len(content.data))
    return Image(array=content, label=label, box=face_box)


def read_images(images: Images, box: Sequence[int] | None = None, *, stacked: bool) -> list[Image]:
    """Read the images of one call, stopping as soon as they are too many or too large."""
    remedy = "Send them in several calls, or with enroll_many."
    read: list[Image] = []
    size = 0
    for image in each(images, stacked=stacked):
        limits.check("The call", len(read) + 1, limits.IMAGES_PER_MESSAGE, "images or more", remedy)
        read.append(read_image(image, box))
        size += read[-1].ByteSize()
        limits.check("The call", size, limits.MESSAGE_BYTES, "bytes of images or more", remedy)
    return read


def each(images: Any, *, stacked: bool) -> Iterator[ImageInput]:
    """Iterate over one image or several.

    A list of numbers is one image. An array is one image too, unless `stacked` says that its first
    axis runs over images.
    """
    if hasattr(images, "__array__"):
        several = stacked and getattr(images, "ndim", 0) > 1
    elif isinstance(images, list | tuple):
        several = not (images and isinstance(images[0], Number))
    else:
        single = isinstance(images, (*_FILES, Mapping)) or hasattr(images, "read")
        several = isinstance(images, Iterable) and not single
    return iter(images if several else [images])


def label_of(image: object) -> str:
    """The label given, or else the file's name, cut to the length that the server accepts."""
    if isinstance(image, Picture):
        return label_of(image.image if image.label is None else str(image.label))
    if isinstance(image, str) and _DATA_URL.match(image):
        return ""
    if not isinstance(image, _PATHS):
        image = getattr(image, "name" if hasattr(image, "read") else "filename", None)
        if not isinstance(image, _PATHS):
            return ""
    # A file name need not be valid Unicode.
    return os.fsdecode(image)[-limits.SOURCE_CHARACTERS :].encode(errors="replace").decode()


def _shortened(label: str) -> str:
    """Shorten a label for an error message. It may be a whole image that was passed as a path."""
    return label if len(label) <= _LONGEST_NAME else f"...{label[-_LONGEST_NAME // 4 :]}"


def _content(image: Any, name: str) -> bytes | Array:
    if isinstance(image, str) and (header := _DATA_URL.match(image)):
        return _read_data_url(header, name)
    try:
        if isinstance(image, _PATHS):
            return _read_path(image, name)
        if isinstance(image, _BYTES):
            return bytes(image)
        # Avoids importing Pillow: a caller who has a PIL image has imported it already.
        if "PIL.Image" in sys.modules and isinstance(image, sys.modules["PIL.Image"].Image):
            return _from_pillow(image, name)
        if hasattr(image, "read"):
            return _read_file(image, name)
    except (OSError, ValueError, SyntaxError) as error:
        raise InvalidInputError(
            f"{name} cannot be read: {file_problem(error)}. "
            "Pass an image file, its bytes or a data URL."
        ) from error
    if isinstance(image, list | tuple) and any(isinstance(i, _FILES) for i in image[:1]):
        raise InvalidInputError(
            "This takes one image, not several. Use identify_many or identify_sequence."
        )
    if isinstance(image, list | tuple) or hasattr(image, "__array__"):
        _check_bytes(name, getattr(image, "nbytes", 0))
        return to_message(image)
    raise InvalidInputError(
        f"{reprlib.repr(image)} is not an image. "
        "Pass a path, bytes, an open file, a PIL image or an array."
    )


def _read_data_url(header: re.Match[str], name: str) -> bytes:
    try:
        data = unquote_to_bytes(header.string[header.end() :])
        if not (header["parameters"] or "").lower().endswith(";base64"):
            return data
        # Line breaks, missing padding and the URL-safe alphabet are all common.
        digits = b"".join(data.split()).rstrip(b"=").replace(b"-", b"+").replace(b"_", b"/")
        return base64.b64decode(digits, padded=False, validate=True)
    except ValueError as error:
        raise InvalidInputError(
            f"{name} is a data URL that is damaged or cut short. Pass all of it, unchanged."
        ) from error


def _read_path(path: str | os.PathLike[str], name: str) -> bytes:
    with open(path, "rb") as file:  # noqa: PTH123  # Making a Path takes as long as the reading.
        size = os.fstat(file.fileno()).st_size
        _check_bytes(name, size)
        # A pipe or a device has size 0, and may never end.
        return file.read(size or limits.IMAGE_BYTES + 1)


def _read_file(file: IO[bytes], name: str) -> bytes:
    if isinstance(file, io.TextIOBase):
        raise InvalidInputError(f'{name} is open as text. Open it with mode "rb".')
    data = bytearray()
    while len(data) <= limits.IMAGE_BYTES and (chunk := file.read(1 << 20)):
        data += chunk
    if not data:
        raise InvalidInputError(f"{name} has nothing left to read. If it is not empty, seek(0).")
    return bytes(data)


def _from_pillow(image: PIL.Image.Image, name: str) -> bytes | Array:
    pixels = image.width * image.height
    limits.check(name, pixels, limits.IMAGE_PIXELS, "pixels", "Scale it down.")
    _check_bytes(name, pixels * len(image.getbands()))
    image = ImageOps.exif_transpose(image)
    if image.mode == "La":
        image = image.convert("LA")
    elif image.has_transparency_data and not image.mode.startswith(("I", "LA")):
        image = image.convert("RGBA")
    if image.mode in _TIFF_MODES:
        # Sent as a file, so that the server converts bit depth, CMYK and alpha as for any file.
        file = io.BytesIO()
        image.save(file, "TIFF", compression="raw")
        return file.getvalue()
    if image.mode == "L":
        return Array(dtype="uint8", shape=(image.height, image.width), data=image.tobytes())
    data = image.convert("RGB").tobytes()
    return Array(dtype="uint8", shape=(image.height, image.width, 3), data=data)


def _box(box: Sequence[int]) -> Box:
    try:
        x, y, width, height = (round(float(value)) for value in box)
    except (TypeError, ValueError, OverflowError) as error:
        raise InvalidInputError(
            f"box cannot be {reprlib.repr(box)}. Pass four numbers: (x, y, width, height)."
        ) from error
    return build(Box, x=x, y=y, width=width, height=height)


def _check_bytes(name: str, size: int) -> None:
    limits.check(name, size, limits.IMAGE_BYTES, "bytes", "Send a smaller or a compressed copy.")
