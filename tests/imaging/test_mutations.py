"""Damaged input is refused with one of our errors, and leaves nothing in the log."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

from facespace.errors import InvalidInputError
from facespace_server.imaging import (
    Box,
    Framing,
    Layout,
    Source,
    align,
    capture,
    decode,
    infer_layout,
)
from facespace_server.imaging.drawn import draw_photo
from tests import datasets

PICTURE = draw_photo([0], 0, (64, 48))
# pytest replaces the filter with which the decoder silences Pillow. Any other warning is a failure.
pytestmark = pytest.mark.filterwarnings("error", r"ignore:::PIL\.\w+")


def mutants(data, count):
    rng = np.random.default_rng(0)
    for _ in range(count):
        mutant = bytearray(data)
        for _ in range(rng.integers(1, 5)):
            place = rng.integers(-40, min(len(data), rng.choice([40, 400, len(data)])))
            mutant[place] = rng.choice([0, 255, rng.integers(256)])
        yield bytes(mutant[: rng.integers(len(data))] if rng.random() < 0.1 else mutant)


def refusals(data, count):
    refused = 0
    for mutant in mutants(data, count):
        try:
            assert decode(mutant).dtype == np.uint8
        except InvalidInputError:
            refused += 1
    return refused


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        *((kind, {}) for kind in ("JPEG", "PNG", "PPM", "BMP", "GIF", "TIFF", "WEBP", "AVIF")),
        ("JPEG", {"progressive": True}),
        ("TIFF", {"compression": "tiff_lzw"}),
    ],
)
def test_a_mutated_file_is_decoded_or_refused_in_silence(encode, capfd, caplog, kind, options):
    assert refusals(encode(PICTURE, kind, **options), 300) > 0
    assert capfd.readouterr().err == ""
    assert caplog.records == []


def test_a_mutated_heic_is_decoded_or_refused_in_silence(capfd):
    assert refusals((datasets.folder("formats") / "heif/RGB_8__128x128.heif").read_bytes(), 300) > 0
    assert capfd.readouterr().err == ""


def test_any_array_and_box_give_a_finite_face_or_our_error(offline):
    accepted, refused = [], []

    @settings(max_examples=600, deadline=None, derandomize=True, database=None)
    @given(
        array=arrays.arrays(
            arrays.scalar_dtypes(),
            arrays.array_shapes(min_dims=0, max_dims=4, min_side=0, max_side=5),
        ),
        framing=st.sampled_from([None, *Framing]),
        box=st.none() | st.builds(Box, *[st.integers(-9, 9) | st.integers(-(2**31), 2**31)] * 4),
    )
    def check(array, framing, box):
        source = Source(array, box=box)
        try:
            layout = infer_layout([source], framing, None, offline)
            sample = capture(source, layout, offline, enrolling=False).sample
        except InvalidInputError:
            refused.append(array)
        else:
            assert np.isfinite(align(sample, layout, offline, "cascade")).all()
            accepted.append(array)

    check()
    assert min(len(accepted), len(refused)) >= 20


@pytest.mark.parametrize("shape", [(1, 1), (1, 50_000), (50_000, 2), (40, 40_000)])
def test_a_sliver_has_no_face(either, shape):
    sliver = np.random.default_rng(0).integers(256, size=shape, dtype=np.uint8)
    with pytest.raises(InvalidInputError, match="no face"):
        capture(Source(sliver), Layout(Framing.PHOTO, (112, 112)), either, enrolling=False)
