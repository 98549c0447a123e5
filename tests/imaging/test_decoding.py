import struct
import threading
import zlib

import numpy as np
import pillow_heif
import pytest
from PIL import Image

from facespace import limits
from facespace.errors import InvalidInputError, TooLargeError
from facespace_server.imaging import Source, decode, decoding
from facespace_server.imaging.drawn import draw_face, draw_photo
from tests import datasets

FACE = draw_face(0, 0)
PHOTO = draw_photo([0], 0, (160, 120))
# How a camera held each way stores an upright picture.
STORED = {
    1: lambda a: a,
    2: np.fliplr,
    3: lambda a: np.rot90(a, 2),
    4: np.flipud,
    5: lambda a: a.swapaxes(0, 1),
    6: np.rot90,
    7: lambda a: np.rot90(a, 2).swapaxes(0, 1),
    8: lambda a: np.rot90(a, -1),
}


def difference(a, b):
    assert a.shape == b.shape
    return np.abs(a.astype(int) - b).mean()


@pytest.mark.parametrize("kind", ["PNG", "PPM", "BMP", "TIFF"])
@pytest.mark.parametrize("picture", [FACE, PHOTO], ids=["grey", "colour"])
def test_a_lossless_file_gives_its_pixels(encode, kind, picture):
    assert np.array_equal(decode(encode(picture, kind)), picture)


@pytest.mark.parametrize(
    ("mode", "kind", "options"),
    [
        ("RGB", "JPEG", {}),
        ("RGB", "JPEG", {"progressive": True}),
        ("CMYK", "JPEG", {}),
        ("RGB", "MPO", {"save_all": True, "append_images": [Image.new("RGB", (160, 120))]}),
        ("RGB", "GIF", {}),
        ("RGB", "WEBP", {}),
        ("RGB", "AVIF", {}),
        ("RGBA", "PNG", {}),
        ("P", "PNG", {}),
    ],
)
def test_every_kind_of_file_gives_the_same_picture(encode, mode, kind, options):
    image = Image.fromarray(PHOTO).convert(mode, palette=Image.Palette.ADAPTIVE)
    assert difference(decode(encode(image, kind, **options)), PHOTO) < 4


@pytest.mark.parametrize("orientation", STORED)
@pytest.mark.parametrize("kind", ["JPEG", "PNG", "TIFF", "WEBP", "AVIF"])
def test_every_orientation_comes_out_upright(encode, kind, orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    data = encode(STORED[orientation](PHOTO), kind, exif=exif)
    assert difference(decode(data), PHOTO) < 4
    with decoding.opened(Source(data), 40) as picture:
        assert (picture.width, picture.height) == (160, 120)
        assert picture.pixels.shape[:2] == ((30, 40) if kind == "JPEG" else (120, 160))


def test_broken_exif_does_not_cost_the_picture(encode):
    assert np.array_equal(decode(encode(PHOTO, exif=b"Exif\0\0nonsense")), PHOTO)


@pytest.mark.parametrize("kind", ["PNG", "TIFF", "PPM"])
@pytest.mark.parametrize("picture", [FACE, FACE // 20], ids=["lit", "nearly black"])
def test_sixteen_bits_are_scaled_not_clipped(encode, kind, picture):
    assert np.array_equal(decode(encode(picture.astype(np.uint16) * 257, kind)), picture)


def test_transparency_shows_white_in_files_and_arrays_alike(encode):
    alpha = np.broadcast_to(np.linspace(0, 255, 160).astype(np.uint8), (120, 160))
    rgba = np.dstack([PHOTO, alpha])
    assert np.abs(decode(rgba).astype(int) - decode(encode(rgba))).max() <= 1
    assert (decode(rgba)[:, 0] == 255).all()
    assert np.array_equal(decode(rgba)[:, -1], PHOTO[:, -1])


def test_heic_is_decoded_by_a_libheif_without_the_known_heap_overflow(encode):
    """CVE-2026-84383 is fixed in libheif 1.23.2."""
    assert difference(decode(encode(PHOTO, "HEIF", quality=90)), PHOTO) < 3
    assert Image.OPEN["HEIF"][0].__module__.startswith("pillow_heif")
    assert tuple(map(int, pillow_heif.libheif_version().split("."))) >= (1, 23, 2)


def test_every_public_test_file_decodes():
    root = datasets.folder("formats")
    files = [f for f in root.glob("*/*") if "LICENSE" not in f.name and "README" not in f.name]
    pictures = {file.name: decode(file.read_bytes()) for file in files}
    assert len(pictures) > 200
    assert all(p.dtype == np.uint8 and p.shape[2:] in ((), (3,)) for p in pictures.values())
    for turn in range(9):
        assert difference(pictures[f"Portrait_{turn}.jpg"], pictures["Portrait_1.jpg"]) < 6
    for name in "hopper.gif", "hopper.avif", "hopper_orientation_6.webp", "hopper_8bit_plain.ppm":
        assert difference(pictures[name], pictures["hopper.png"]) < 10
    assert difference(pictures["hopper_16bit.pgm"], pictures["hopper_8bit.pgm"]) < 1
    assert pictures["arrow.heic"].shape == (4032, 3024, 3)


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "is empty"),
        (b"Dear Ada,", "is not an image"),
        (b"%!PS-Adobe-3.0 EPSF-3.0\n%%BoundingBox: 0 0 9 9\n", "is not an image"),
        (b"P5 92 112 255 abc", "is truncated"),
    ],
)
def test_a_bad_file_is_refused_by_name(data, cause):
    refused = pytest.raises(InvalidInputError, match=f"ada.jpg {cause}")
    with refused, decoding.opened(Source(data, "ada.jpg")):
        pass


JPEGS = [{}, {"progressive": True}, {"restart_marker_blocks": 2}, {"optimize": True}]


@pytest.mark.parametrize("options", JPEGS, ids=str)
@pytest.mark.parametrize("picture", [FACE, PHOTO], ids=["grey", "colour"])
def test_a_jpeg_that_lacks_only_its_end_marker_is_read(encode, picture, options):
    jpeg = encode(picture, "JPEG", **options)
    for missing in 1, 2:
        assert np.array_equal(decode(jpeg[:-missing]), decode(jpeg))


@pytest.mark.parametrize("options", JPEGS, ids=str)
def test_a_jpeg_that_lacks_some_of_its_picture_is_refused(encode, options):
    jpeg = encode(PHOTO[30:78, 56:104], "JPEG", **options)
    for length in range(len(jpeg) - 8):
        with pytest.raises(InvalidInputError):
            decode(jpeg[:length])


def test_a_label_cannot_steer_a_terminal():
    assert Source(b"", "a\x1b[2J\n.jpg").name.isprintable()


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
@pytest.mark.parametrize("side", [11_000, 40_000])
def test_too_many_pixels_are_refused_from_the_header(encode, side):
    png = bytearray(encode(FACE))
    png[16:24] = struct.pack(">II", side, side)
    png[29:33] = struct.pack(">I", zlib.crc32(png[12:29]))
    for data in bytes(png), f"P5 {side} {side} 255 ".encode():
        with pytest.raises(TooLargeError, match=f"{side**2:,} pixels; the limit is 120,000,000"):
            decode(data)


def test_too_many_bytes_are_refused():
    for data in bytes(limits.IMAGE_BYTES + 1), np.zeros((8193, 8192), np.uint8):
        with pytest.raises(TooLargeError, match="bytes"):
            decode(data)


def test_a_small_file_that_would_take_minutes_is_refused(encode):
    jpeg = encode(PHOTO, "JPEG", progressive=True)
    last_scan = jpeg[jpeg.rindex(b"\xff\xda") : -2]
    with pytest.raises(TooLargeError, match="scans"):
        decode(jpeg[:-2] + last_scan * 200 + jpeg[-2:])
    with pytest.raises(TooLargeError, match="send it as PNG"):
        decode(b"P2 9000 9000 255 0 0 0")


def test_a_large_image_waits_for_room_and_a_small_one_does_not(encode, monkeypatch):
    monkeypatch.setattr(decoding, "BUDGET", decoding.PixelBudget(3_000_000))
    large = encode(np.zeros((1000, 2000), np.uint8))
    waiter = threading.Thread(target=decode, args=[large])
    with decoding.opened(Source(large)):
        waiter.start()
        assert np.array_equal(decode(encode(FACE)), FACE)
        waiter.join(0.3)
        assert waiter.is_alive()
    waiter.join()


def test_a_failed_decoding_gives_its_room_back(encode, monkeypatch):
    monkeypatch.setattr(decoding, "BUDGET", decoding.PixelBudget(1))
    large = encode(np.zeros((1000, 2000), np.uint8))
    with pytest.raises(InvalidInputError):
        decode(large[:-200])
    assert decode(large).shape == (1000, 2000)
