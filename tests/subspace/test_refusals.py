"""Bad input is refused by name, and degenerate sets never lead to NaN."""

import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose

from facespace_subspace import (
    LARGEST_SAMPLE,
    Metric,
    SubspaceError,
    fit_2dpca,
    fit_bdpca,
    fit_mpca,
    fit_pca,
    mad_weights,
    reconstruction_error,
)

pytestmark = pytest.mark.filterwarnings("error")
each_method = pytest.mark.parametrize("fit", [fit_pca, fit_2dpca, fit_bdpca, fit_mpca])
IMAGES = np.random.default_rng(0).random((10, 6, 5))


def assert_usable(model, samples):
    features = model.project(samples)
    assert np.isfinite(model.reconstruct(features)).all()
    assert np.isfinite(reconstruction_error(model, samples))
    rows = features.reshape(len(samples), -1)
    for name in ("euclidean", "cosine", "amd", "mad"):
        metric = Metric(name, 0.25, model.feature_shape[-1], mad_weights(model))
        assert np.isfinite(metric.distances(rows, rows)).all()
        assert np.isfinite(metric.distances(rows[:1], rows)).all()


@each_method
@pytest.mark.parametrize(
    ("value", "named"),
    [(np.nan, "NaN"), (-np.inf, "infinity"), (1e300, "overflow"), (1e25, "overflow")],
)
def test_values_that_cannot_be_computed_with_are_named(fit, value, named):
    spoilt = IMAGES.copy()
    spoilt[7, 2, 3] = value
    model = fit(IMAGES, 2)
    for call in (fit, model.project, lambda samples: fit(lambda: [IMAGES, samples])):
        with pytest.raises(SubspaceError, match=named):
            call(spoilt)
    with pytest.raises(SubspaceError, match=named):
        model.reconstruct(np.full((1, *model.feature_shape), value))


@each_method
@pytest.mark.parametrize("scale", [1e-12, LARGEST_SAMPLE])
def test_the_whole_range_of_values_is_usable(fit, scale):
    model = fit(IMAGES * scale, 2)
    assert_allclose(model.bases[-1], fit(IMAGES, 2).bases[-1], atol=1e-4)
    assert_usable(model, IMAGES * scale)


@pytest.mark.parametrize(
    ("fit", "options", "message"),
    [
        (fit_pca, {"rank": 10}, "Rank 10 is too high for 10 samples of 30 values. Give at most 9"),
        (fit_2dpca, {"rank": 6}, "at most 5"),
        (fit_bdpca, {"rank": (7, 2)}, "Rank 7x2 is too high .* at most 6x5"),
        (fit_bdpca, {"rank": (2, 2, 2)}, "one number for each projected mode. Give 2"),
        (fit_pca, {"rank": 0}, "whole numbers"),
        (fit_pca, {"rank": 0.9}, "whole numbers"),
        (fit_pca, {"rank": 2, "energy": 0.9}, "Give one of them"),
        (fit_mpca, {"energy": 95}, "Energy 95"),
        (fit_mpca, {"energy": np.nan}, "Energy nan"),
        (fit_mpca, {"iterations": -1}, "Iterations -1"),
    ],
)
def test_impossible_options_are_refused(fit, options, message):
    with pytest.raises(SubspaceError, match=message):
        fit(IMAGES, **options)


def test_clip_lowers_a_rank_but_truncate_cannot_raise_one():
    assert fit_pca(IMAGES, 50, clip=True).rank == (9,)
    model = fit_bdpca(IMAGES, (50, 2), clip=True)
    assert model.rank == (6, 2)
    with pytest.raises(SubspaceError, match="at most 6x2"):
        model.truncate((3, 3))


@pytest.mark.parametrize(
    ("fit", "samples", "message"),
    [
        (fit_pca, [], "no samples"),
        (fit_pca, [1, 2, 3], r"shape \(3,\)"),
        (fit_pca, np.ones((4, 0)), r"shape \(4, 0\)"),
        (fit_pca, [[1, 2], [3]], "differ in shape"),
        (fit_pca, [["a"], ["b"]], "real numbers"),
        (fit_pca, IMAGES * 1j, "complex128"),
        (fit_pca, lambda: [IMAGES, IMAGES.mT], r"\(5, 6\), but the first had \(6, 5\)"),
        (fit_2dpca, IMAGES[:, 0], "2DPCA needs matrices"),
        (fit_bdpca, IMAGES[..., None], "BDPCA needs matrices"),
        (fit_mpca, np.ones((2, 5000, 1)), "longer than 4,096"),
    ],
)
def test_wrong_shapes_and_types_are_refused(fit, samples, message):
    with pytest.raises(SubspaceError, match=message):
        fit(samples)


@each_method
def test_a_model_refuses_another_shape(fit):
    model = fit(IMAGES, 2)
    with pytest.raises(SubspaceError, match=r"\(10, 5, 6\), but this model takes \(n, 6, 5\)"):
        model.project(IMAGES.mT)
    with pytest.raises(SubspaceError, match="lone one in a list"):
        model.project(IMAGES[0])
    with pytest.raises(SubspaceError, match="features have shape"):
        model.reconstruct(np.ones((1, 3)))


@each_method
@pytest.mark.parametrize(
    ("second", "message"),
    [([], "start again"), ([IMAGES[:4]], "changed"), ([IMAGES, IMAGES], "changed")],
)
def test_batches_that_change_between_passes_are_refused(fit, second, message):
    with pytest.raises(SubspaceError, match=message):
        fit(iter([[IMAGES], second]).__next__)


@each_method
@pytest.mark.parametrize(
    ("count", "message"), [(1, "only one sample"), (7, "identical"), (70, "identical")]
)
def test_samples_without_variance_are_refused_or_give_a_usable_model(fit, count, message):
    same = np.repeat(IMAGES[:1], count, axis=0)
    with pytest.raises(SubspaceError, match=message):
        fit(same)
    for rank in (None, 3):
        model = fit(same, rank, clip=True)
        assert_usable(model, IMAGES)
        assert_usable(model, same)


@each_method
def test_two_samples_are_enough(fit):
    assert_usable(fit(IMAGES[:2]), IMAGES)


def test_the_library_needs_only_numpy():
    code = "import sys, facespace_subspace; print(*{name.split('.')[0] for name in sys.modules})"
    loaded = set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
    assert "numpy" in loaded
    assert not loaded & {"scipy", "PIL", "facespace", "facespace_server"}
