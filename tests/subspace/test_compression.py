import numpy as np
import pytest
from numpy.testing import assert_allclose

from facespace_subspace import SubspaceError, compress, psnr

pytestmark = pytest.mark.filterwarnings("error")


def picture(*shape):
    return np.random.default_rng(0).integers(0, 256, shape, dtype=np.uint8)


@pytest.mark.parametrize("shape", [(30, 20, 3), (20, 30, 3)])
def test_each_channel_is_its_truncated_svd(shape):
    image = picture(*shape)
    left, values, right = np.linalg.svd(np.moveaxis(image, -1, 0), full_matrices=False)
    expected = (left[..., :5] * values[:, None, :5]) @ right[:, :5]
    factors, share = compress(image, 5)
    assert_allclose(factors.restore(), np.moveaxis(expected, 0, -1), atol=1e-3)
    assert share == pytest.approx(values[:, :5].sum() / values.sum())


@pytest.mark.parametrize(
    "image", [picture(9, 14), picture(1, 5), np.zeros((4, 4)), np.ones((4, 6))]
)
def test_full_rank_restores_the_image(image):
    factors, share = compress(image, min(image.shape))
    assert_allclose(factors.restore(), image, atol=1e-3)
    assert share == pytest.approx(1)


def test_psnr_compares_the_error_with_the_peak():
    black = np.zeros((3, 3), np.uint8)
    assert psnr(black, black + 25.5) == pytest.approx(20)
    assert psnr(black, black) == np.inf
    with pytest.raises(SubspaceError, match="shape"):
        psnr(black, black[0])


def test_a_ratio_picks_the_highest_rank_that_fits():
    rank = compress(picture(60, 40), ratio=0.3)[0].rank
    assert rank * 101 <= 0.3 * 2400 < (rank + 1) * 101


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "either a rank or a ratio"),
        ({"rank": 2, "ratio": 0.5}, "either a rank or a ratio"),
        ({"rank": 41}, "at most 40"),
        ({"ratio": 10}, "0.1 for a tenth"),
        ({"ratio": 0.01}, "rank 1 takes 0.0421"),
    ],
)
def test_an_impossible_size_is_refused(options, message):
    with pytest.raises(SubspaceError, match=message):
        compress(picture(60, 40), **options)
