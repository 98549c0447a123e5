"""Every route to the principal components gives the same ones, in bounded memory."""

import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.decomposition import PCA

from facespace_subspace import SubspaceError, eigen, fit_2dpca, fit_bdpca, fit_mpca, fit_pca, pca
from facespace_subspace.batches import centre
from facespace_subspace.eigen import fix_signs
from facespace_subspace.ranks import Goal


def table(count, size, factors=60, noise=0.01):
    random = np.random.default_rng(0)
    weights = random.standard_normal((count, factors)) / np.arange(1, factors + 1)
    rows = weights @ random.standard_normal((factors, size))
    return (rows + noise * random.standard_normal(rows.shape) + 3).astype(np.float32)


def assert_orthonormal(basis):
    assert_allclose(basis.T @ basis, np.eye(basis.shape[1]), atol=1e-4)


@pytest.mark.parametrize("goal", [Goal(12, 1, 299), Goal(None, 0.95, 299)], ids=["rank", "energy"])
def test_the_gram_covariance_and_streaming_routes_agree(goal):
    data = centre(table(300, 400))
    values, basis = pca.by_covariance(data, goal)
    count = basis.shape[1]
    for other_values, other in (pca.by_gram(data, goal), pca.by_passes(data, goal, clip=False)):
        assert_allclose(other_values[:count], values[:count], rtol=1e-4)
        assert_allclose(fix_signs(other), fix_signs(basis), atol=1e-4)


@pytest.mark.parametrize(
    "shape", [(40, 300), (300, 40), (520, 600), (600, 520), (1600, 1650)], ids=str
)
def test_pca_agrees_with_scikit_learn(shape):
    rows = table(*shape)
    ours, theirs = fit_pca(rows, 10), PCA(10, svd_solver="covariance_eigh").fit(rows.astype(float))
    variances = theirs.explained_variance_ * (len(rows) - 1) / len(rows)
    assert_allclose(ours.spectra[0][:10], variances, rtol=1e-4)
    assert_allclose(ours.project(rows), theirs.transform(rows), atol=5e-3)


def test_columns_in_very_different_units_keep_their_small_variances():
    rows = table(500, 8) * 10.0 ** np.arange(-4, 4)
    expected = PCA(svd_solver="full").fit(rows).explained_variance_ * 499 / 500
    assert_allclose(fit_pca(rows, 8).spectra[0], expected, rtol=1e-3)


@pytest.fixture
def streaming(monkeypatch):
    """Makes modest tables take the route for many samples of many pixels."""
    monkeypatch.setattr(pca, "LARGEST_MATRIX", 64)


@pytest.mark.usefixtures("streaming")
@pytest.mark.parametrize("scale", [1e-9, 1, 1e10])
def test_streaming_completes_a_basis_that_the_data_does_not_fill(scale):
    rows = table(200, 700, factors=3, noise=0) * scale
    rows[:, 100:] = 0
    model = fit_pca(rows, 20)
    assert_orthonormal(model.bases[0])
    assert_allclose(model.spectra[0].sum(), rows.var(axis=0, dtype=float).sum(), rtol=1e-4)


@pytest.mark.usefixtures("streaming")
def test_streaming_finds_the_top_of_a_flat_spectrum():
    rows = np.random.default_rng(0).standard_normal((900, 1000))
    expected = np.linalg.eigvalsh(np.cov(rows.T, bias=True))[::-1][:40]
    assert_allclose(fit_pca(rows, 40).spectra[0], expected, rtol=5e-3)


@pytest.mark.usefixtures("streaming")
def test_an_energy_that_needs_too_many_components_is_refused_or_clipped(monkeypatch):
    monkeypatch.setattr(eigen, "LARGEST_MATRIX", 256)
    rows = np.random.default_rng(0).standard_normal((600, 600))
    with pytest.raises(SubspaceError, match="needs more than 256 components"):
        fit_pca(rows, energy=0.99)
    assert fit_pca(rows, energy=0.99, clip=True).rank == (256,)


def test_the_gram_route_stays_orthonormal_on_repeated_samples():
    rows = np.repeat(table(5, 200), 6, axis=0)
    assert_orthonormal(fit_pca(rows, 29).bases[0])
    assert fit_pca(rows, energy=1).rank == (4,)


def peak_bytes(fit, batch, repeats):
    tracemalloc.start()
    try:
        fit(lambda: (batch.copy() for _ in range(repeats)), 4)
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.usefixtures("streaming")
@pytest.mark.parametrize("fit", [fit_pca, fit_2dpca, fit_bdpca, fit_mpca])
def test_memory_does_not_grow_with_the_samples(fit):
    batch = table(200, 480).reshape(200, 24, 20)
    assert peak_bytes(fit, batch, 40) < 1.1 * peak_bytes(fit, batch, 4)
