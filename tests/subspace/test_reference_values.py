"""Worked examples, and the figures of an independent float64 implementation."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from PIL import Image

from facespace_subspace import (
    Metric,
    class_means,
    compress,
    fit_2dpca,
    fit_bdpca,
    fit_lda,
    fit_mpca,
    fit_pca,
    mad_weights,
    rank_features,
    reconstruction_error,
    sequence_distances,
)
from tests import datasets, gait

EUCLIDEAN = Metric("euclidean")


def test_pca_of_five_points():
    points = [(1, 1), (1, 3), (2, 3), (4, 4), (2, 4)]
    pca = fit_pca(points, 2)
    assert_allclose(pca.spectra[0], [2, 0.4], rtol=1e-6)
    assert_allclose(pca.project(points)[:, 0] * np.sqrt(2), [-3, -1, 0, 3, 1], atol=1e-6)


def test_svd_of_a_rank_one_matrix():
    matrix = [[1, 1], [1, 1], [0, 0]]
    assert_allclose(compress(matrix, 2)[0].values, [[2, 0]], atol=1e-6)
    assert_allclose(compress(matrix, 1)[0].restore(), matrix, atol=1e-6)


@pytest.fixture(scope="module")
def orl():
    people = datasets.people("orl").values()
    return np.array([[Image.open(file) for file in files] for files in people])


def first(orl, count):
    """The first `count` images of each person, and the rest."""
    return orl[:, :count].reshape(-1, 112, 92), orl[:, count:].reshape(-1, 112, 92)


def flat(subspace, samples):
    return subspace.project(samples).reshape(len(samples), -1)


def correct(subspace, metric, enrolled, probes):
    nearest = metric.distances(flat(subspace, probes), flat(subspace, enrolled)).argmin(axis=1)
    return np.sum(nearest // (len(enrolled) // 40) == np.arange(len(probes)) // (len(probes) // 40))


def to_a_probe(expected):
    return pytest.approx(expected, abs=1)


@pytest.mark.parametrize(
    ("fit", "rank", "right", "errors"),
    [
        (fit_pca, 40, 177, [0.1711, 0.3041]),
        (fit_pca, 100, 175, [0.0597, 0.2473]),
        (fit_pca, 199, 180, [0, 0.2179]),
        (fit_bdpca, (10, 10), 182, [0.2343, 0.2432]),
        (fit_bdpca, (18, 4), 179, [0.3260, 0.3345]),
    ],
)
def test_orl_recognition_and_reconstruction(orl, fit, rank, right, errors):
    halves = first(orl, 5)
    subspace = fit(halves[0], rank)
    assert correct(subspace, EUCLIDEAN, *halves) == to_a_probe(right)
    assert_allclose([reconstruction_error(subspace, half) for half in halves], errors, atol=1e-4)


@pytest.mark.parametrize(("p", "right"), [(1, 185), (0.5, 187), (0.25, 190), (0.125, 191)])
def test_orl_bdpca_by_assembled_matrix_distance(orl, p, right):
    halves = first(orl, 5)
    metric = Metric("amd", p, columns=4)
    assert correct(fit_bdpca(halves[0], (18, 4)), metric, *halves) == to_a_probe(right)


def sweep_2dpca(enrolled, probes):
    full = fit_2dpca(enrolled, 10)
    return [
        correct(full.truncate(rank), Metric("amd", columns=rank), enrolled, probes)
        for rank in range(1, 11)
    ]


def test_orl_2dpca_at_each_rank(orl):
    expected = [160, 178, 180, 183, 184, 185, 186, 185, 185, 185]
    assert sweep_2dpca(*first(orl, 5)) == to_a_probe(expected)


@pytest.mark.parametrize(
    ("images", "right", "rank"), [(1, 272, 5), (2, 278, 4), (3, 248, 6), (4, 220, 6)]
)
def test_orl_2dpca_from_fewer_images(orl, images, right, rank):
    sweep = sweep_2dpca(*first(orl, images))
    assert [max(sweep), sweep[rank - 1]] == to_a_probe([right, right])


def test_orl_pca_on_class_means(orl):
    enrolled, probes = first(orl, 8)
    means = class_means(enrolled, np.repeat(np.arange(40), 8))
    pca = fit_pca(means, energy=0.9)
    assert pca.rank == (17,)
    assert correct(pca, EUCLIDEAN, means, probes) == to_a_probe(70)


@pytest.fixture(scope="module")
def walks():
    return gait.gallery()


@pytest.fixture(scope="module")
def mpca(walks):
    return fit_mpca(walks.tensors, energy=0.97)


@pytest.fixture(scope="module")
def kept(walks, mpca):
    return rank_features(flat(mpca, walks.tensors), walks.labels)[:300]


def gait_rates(walks, describe, metric):
    gallery = describe(walks.tensors)

    def candidates(tensors):
        table = metric.distances(describe(tensors), gallery)
        subjects, distances = sequence_distances(table, walks.labels)
        return subjects[np.argsort(distances)]

    return gait.mean_rates(candidates)


def test_gait_mpca_equals_its_authors(mpca, kept):
    theirs = gait.baseline()
    assert mpca.rank == (26, 15, 10)
    assert_allclose(mpca.mean, theirs["TXmean"], atol=1e-6)
    for ours, rows in zip(mpca.bases, theirs["tUs"].ravel(), strict=True):
        assert_allclose(ours * np.sign(np.diag(rows @ ours)), rows.T, atol=1e-4)
    # Their eigenvalues are scatters, where ours are divided by each mode's count of fibres.
    fibres = 731 * mpca.mean.size / np.array(mpca.mean.shape)
    assert_allclose(mad_weights(mpca) * np.sqrt(fibres.prod()), theirs["Wgt"].ravel(), rtol=1e-4)
    # MATLAB counts from 1, down the columns.
    best = np.unravel_index(theirs["posIdx"][:300, 0] - 1, mpca.rank, order="F")
    assert set(kept) == set(np.ravel_multi_index(best, mpca.rank))


def test_gait_recognition_by_modified_angle(walks, mpca, kept):
    metric = Metric("mad", weights=mad_weights(mpca)[kept])
    rates = gait_rates(walks, lambda tensors: flat(mpca, tensors)[:, kept], metric)
    # One probe of the smallest set is worth 0.35 points of the mean.
    assert_allclose(rates, [47.9, 68.6], atol=0.4)


def test_gait_recognition_with_lda_reaches_52_percent(walks, mpca, kept):
    lda = fit_lda(flat(mpca, walks.tensors)[:, kept], walks.labels)
    rates = gait_rates(walks, lambda t: lda.project(flat(mpca, t)[:, kept]), Metric("cosine"))
    assert rates[0] >= 52
