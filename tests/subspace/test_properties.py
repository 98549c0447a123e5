import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from facespace_subspace import (
    Subspace,
    fit_2dpca,
    fit_bdpca,
    fit_mpca,
    fit_pca,
    reconstruction_error,
)

FITS = [fit_pca, fit_2dpca, fit_bdpca, fit_mpca]
FULL = 10**6
seeded = settings(max_examples=40, deadline=None, derandomize=True, database=None)


def tensors(count, shape, seed=0):
    """Random samples whose variance falls along each mode, so that components are distinct."""
    samples = np.random.default_rng(seed).standard_normal((count, *shape))
    for falling in np.ix_(*(0.8 ** np.arange(size) for size in shape)):
        samples *= falling
    return (50 * samples + 100).astype(np.float32)


def stacks(least_order, most_order):
    shapes = st.lists(st.integers(1, 7), min_size=least_order, max_size=most_order)
    return st.builds(tensors, st.integers(2, 30), shapes, st.integers(0, 999))


cases = st.tuples(st.sampled_from(FITS), stacks(2, 2)) | st.tuples(st.just(fit_mpca), stacks(1, 4))


def bases(subspace):
    return [basis for basis in subspace.bases if basis is not None]


@seeded
@given(cases)
def test_bases_are_orthonormal_with_fixed_signs(case):
    fit, samples = case
    for basis in bases(fit(samples, FULL, clip=True)):
        assert basis.dtype == np.float32
        assert_allclose(basis.T @ basis, np.eye(basis.shape[1]), atol=1e-4)
        assert np.all(basis.max(axis=0) >= 0.99 * np.abs(basis).max(axis=0))


@seeded
@given(cases)
def test_full_rank_reconstructs_exactly(case):
    fit, samples = case
    subspace = fit(samples, FULL, clip=True)
    assert_allclose(subspace.reconstruct(subspace.project(samples)), samples, atol=0.01)


@seeded
@given(cases)
def test_error_falls_as_rank_rises(case):
    fit, samples = case
    full = fit(samples, FULL, clip=True)
    errors = [
        reconstruction_error(full.truncate(np.minimum(full.rank, rank)), samples)
        for rank in range(1, max(full.rank) + 1)
    ]
    assert np.all(np.diff(errors) <= 1e-6)
    assert errors[0] < 1


@seeded
@given(stacks(2, 4))
def test_mpca_never_captures_less_with_more_iterations(samples):
    fits = [fit_mpca(samples, 2, clip=True, iterations=count) for count in range(5)]
    captured = np.array([np.square(fit.project(samples)).sum() for fit in fits])
    assert np.all(np.diff(captured) >= -1e-5 * captured[0])


def test_mpca_gains_by_iterating_and_stops_once_settled():
    samples, passes = np.random.default_rng(0).random((20, 6, 5, 4)), []

    def batches():
        passes.append(1)
        return [samples]

    start, settled = fit_mpca(samples, 2, iterations=0), fit_mpca(batches, 2, iterations=10_000)
    assert reconstruction_error(settled, samples) < reconstruction_error(start, samples) - 1e-3
    assert len(passes) < 1_000


def test_pca_2dpca_and_bdpca_are_special_cases_of_mpca():
    images = tensors(40, (7, 6))
    as_vectors = fit_mpca(images.reshape(40, 42), 5)
    assert_allclose(fit_pca(images, 5).bases[0], as_vectors.bases[0], atol=1e-5)
    # With a second mode of size 1, this one takes the alternating route.
    as_columns = fit_mpca(images.reshape(40, 42, 1), (5, 1))
    assert_allclose(fit_pca(images, 5).bases[0], as_columns.bases[0], atol=1e-4)
    assert_allclose(fit_2dpca(images, 3).bases[1], fit_mpca(images, (7, 3)).bases[1], atol=1e-4)
    unrefined = fit_mpca(images, (4, 3), iterations=0)
    assert_allclose(fit_bdpca(images, (4, 3)).project(images), unrefined.project(images))


def test_bdpca_is_the_textbook_formula():
    images = tensors(40, (7, 6))
    centred = images - images.mean(axis=0, dtype=np.float64)
    bdpca = fit_bdpca(images, (4, 3))
    columns, rows = bdpca.bases
    assert_allclose(bdpca.project(images), columns.T @ centred @ rows, atol=1e-3)
    covariance = (centred.mT @ centred).sum(axis=0) / (40 * 7)
    assert_allclose(covariance @ rows, rows * bdpca.spectra[1][:3], atol=1e-2)


def test_a_2dpca_reconstruction_is_a_sum_of_sub_images():
    images = tensors(20, (7, 6))
    model = fit_2dpca(images, 3)
    features = model.project(images)
    parts = [features[:, :, k, None] * model.bases[1][:, k] for k in range(3)]
    assert_allclose(model.reconstruct(features), model.mean + sum(parts), atol=1e-3)


@pytest.mark.parametrize("energy", [0.5, 0.9, 0.99])
@pytest.mark.parametrize("fit", [fit_pca, fit_2dpca])
def test_energy_keeps_the_fewest_components_that_reach_it(fit, energy):
    images = tensors(40, (9, 12))
    enough = fit(images, energy=energy)
    too_few = enough.truncate(enough.rank[0] - 1)
    assert (
        reconstruction_error(enough, images) <= 1 - energy < reconstruction_error(too_few, images)
    )


@pytest.mark.parametrize("fit", FITS)
def test_batches_and_number_types_do_not_change_the_model(fit):
    images = tensors(50, (7, 6)).clip(0, 255).astype(np.uint8)
    expected = fit(images.astype(np.float64), 3).project(images)
    uneven = np.split(images, [1, 1, 20])
    for samples in (images, images.tolist(), np.asfortranarray(images), lambda: iter(uneven)):
        assert_allclose(fit(samples, 3).project(images), expected, atol=1e-2)


@pytest.mark.parametrize("fit", FITS)
def test_a_large_offset_does_not_drown_the_variance(fit):
    images = np.round(tensors(30_000, (4, 3)))
    near, far = fit(images, 2), fit(lambda: np.array_split(images + 1e6, 7), 2)
    assert_allclose(far.spectra[-1], near.spectra[-1], rtol=1e-3)
    assert_allclose(far.bases[-1], near.bases[-1], atol=1e-3)


@pytest.mark.parametrize("fit", FITS)
def test_a_fit_repeats_and_leaves_its_input_alone(fit):
    images = tensors(20, (7, 6))
    images.flags.writeable = False
    one, other = fit(images), pickle.loads(pickle.dumps(fit(images)))
    assert_array_equal(one.project(images), other.project(images))
    assert repr(one) == f"Subspace((7, 6) -> {one.feature_shape})"


def test_projecting_many_equals_projecting_each():
    images = tensors(700, (24, 20))
    model = fit_bdpca(images, (4, 3))
    rebuilt = Subspace(model.mean, model.bases, model.spectra)
    each = np.concatenate([rebuilt.project([image]) for image in images])
    assert_allclose(model.project(images), each, atol=1e-3)
    assert model.project(images[:0]).shape == (0, 4, 3)
