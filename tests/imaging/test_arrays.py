import numpy as np
import pytest

from facespace.errors import InvalidInputError
from facespace_server.imaging import Box, Framing, Layout, Source, align, capture, decode
from facespace_server.imaging.drawn import draw_face, draw_photo

FACE = draw_face(0, 0)
GAIT = Layout(Framing.TENSOR, (32, 22, 10))


@pytest.mark.parametrize("picture", [FACE, draw_photo([0], 0, (80, 60))], ids=["grey", "colour"])
@pytest.mark.parametrize(
    "convert",
    [
        lambda a: a.astype(np.uint16) * 257,
        lambda a: (a.astype(np.uint16) * 257).astype(">u2"),
        lambda a: np.rint(a * (4095 / 255)).astype(np.uint16),
        lambda a: a.astype(np.uint16),
        lambda a: a.astype(np.int64),
        lambda a: a.astype(np.float32),
        lambda a: a / 255,
        lambda a: (a / 255).astype(np.float16),
        np.asfortranarray,
    ],
)
def test_an_array_of_any_type_gives_the_same_picture(picture, convert):
    assert np.array_equal(decode(convert(picture)), picture)


def test_a_mask_is_black_and_white():
    assert np.array_equal(decode(FACE[..., None] > 99), (FACE > 99) * 255)


@pytest.mark.parametrize(
    ("array", "cause"),
    [
        (FACE / 128 - 1, "ambiguous"),
        (FACE / 100, "ambiguous"),
        (FACE * 300.0, "ambiguous"),
        (FACE.astype(int) - 128, "ambiguous"),
        (FACE * np.nan, "NaN"),
        (FACE + np.inf, "infinity"),
        (FACE * 1j, "complex128"),
        (np.array([["a"]]), "<U1"),
        (np.zeros((0, 5)), r"shape \(0, 5\)"),
        (np.zeros((3, 112, 92)), r"shape \(3, 112, 92\)"),
    ],
)
def test_an_array_that_is_no_picture_is_refused_with_the_cause(array, cause):
    with pytest.raises(InvalidInputError, match=cause):
        decode(array)


def test_a_tensor_is_kept_as_float32(offline):
    tensor = np.random.default_rng(0).normal(0, 1000, GAIT.shape)
    sample = capture(Source(tensor), GAIT, offline, enrolling=True).sample
    assert sample.pixels.dtype == np.float32
    assert np.array_equal(align(sample, GAIT, offline, None), tensor.astype(np.float32))


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        (Source(np.zeros((22, 32, 10))), r"\(22, 32, 10\).*\(32, 22, 10\)"),
        (Source(np.full(GAIT.shape, np.nan)), "NaN"),
        (Source(np.full(GAIT.shape, -np.inf)), "infinity"),
        (Source(np.full(GAIT.shape, -1e39)), r"-1e\+39.*overflow"),
        (Source(b"P5"), "is a file"),
        (Source(np.zeros(GAIT.shape), box=Box(0, 0, 5, 5)), "box"),
    ],
)
def test_a_bad_tensor_is_refused_with_the_cause(offline, source, cause):
    with pytest.raises(InvalidInputError, match=cause):
        capture(source, GAIT, offline, enrolling=False)
