import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.linalg import eigh

from facespace_subspace import Metric, SubspaceError, class_means, fit_lda, rank_features

pytestmark = pytest.mark.filterwarnings("error")


def clusters(classes, each, size):
    random = np.random.default_rng(0)
    labels = random.permutation(np.arange(classes * each + 1) % classes)
    spread = random.standard_normal((len(labels), size)) * np.geomspace(5, 0.1, size)
    return random.standard_normal((classes, size))[labels] + spread + 50, labels


def test_class_means_follow_the_sorted_labels_across_batches():
    images = np.arange(20, dtype=np.uint8).reshape(5, 2, 2) + 230
    labels = ["cy", "ada", "cy", "bo", "cy"]
    expected = [images[1], images[3], images[::2].mean(axis=0)]
    assert_allclose(class_means(images, labels), expected)
    assert_allclose(class_means(lambda: (images[:2], images[2:]), labels), expected)


def test_features_are_ranked_by_separation_and_not_by_size():
    constant, loud, good, perfect = [5] * 4, [-90, 90, -80, 95], [0, 1, 5, 6], [1, 1, 2, 2]
    features = np.transpose([constant, loud, good, perfect])
    assert list(rank_features(features, [0, 0, 1, 1])) == [3, 2, 1, 0]


@pytest.mark.parametrize("labels", [[0, 1, 2], [7, 7, 7]], ids=["one each", "one subject"])
def test_without_both_kinds_of_scatter_features_are_ranked_by_variance(labels):
    assert list(rank_features([[1, 0, 0], [2, 50, 0], [3, 9, 7]], labels)) == [1, 2, 0]


@pytest.mark.parametrize("ridge", [0.001, 0.3])
@pytest.mark.parametrize("sizes", [(6, 20, 12), (6, 4, 300), (30, 4, 8)], ids=str)
def test_lda_solves_the_regularised_generalised_eigenproblem(sizes, ridge):
    features, labels = clusters(*sizes)
    means = np.array([features[labels == label].mean(axis=0) for label in labels])
    between, within = np.cov(means.T, bias=True), np.cov((features - means).T, bias=True)
    within += ridge * np.diag(within).mean() * np.eye(len(within))
    ratios = eigh(between, within, eigvals_only=True)[::-1][: min(sizes[0] - 1, sizes[2])]

    lda = fit_lda(features, labels, ridge=ridge)
    [basis] = lda.bases
    assert basis.dtype == np.float32
    assert_allclose(lda.spectra[0], ratios, rtol=1e-3)
    assert_allclose(basis.T @ within @ basis, np.eye(len(ratios)), atol=1e-3)
    assert_allclose(basis.T @ between @ basis, np.diag(ratios), atol=1e-3 * ratios[0])


@pytest.mark.parametrize("copies", [1, 3])
def test_lda_without_spread_within_subjects_still_separates_them(copies):
    faces = np.random.default_rng(0).random((5, 20))
    lda = fit_lda(np.repeat(faces, copies, axis=0), np.repeat(np.arange(5), copies))
    distances = Metric("euclidean").distances(lda.project(faces + 0.01), lda.project(faces))
    assert lda.rank == (4,)
    assert list(distances.argmin(axis=1)) == [0, 1, 2, 3, 4]


def test_lda_drops_directions_in_which_no_means_differ():
    features = [[0, 1], [0, -1], [5, 1], [5, -1], [9, 1], [9, -1]]
    assert fit_lda(features, [0, 0, 1, 1, 2, 2], 2, clip=True).rank == (1,)


@pytest.mark.parametrize(
    ("features", "labels", "options", "message"),
    [
        (np.eye(4), [0, 0, 0, 0], {}, "at least 2 subjects"),
        (np.full((4, 3), 0.1), [0, 0, 1, 1], {}, "same mean"),
        (np.eye(4), [0, 0, 1, 1], {"rank": 2}, "at most 1"),
        (np.eye(4), [0, 0, 1, 1], {"ridge": 0}, "Ridge 0"),
        (np.eye(4), [0, 0, 1], {}, "3 labels for 4 samples"),
        (np.eye(4), [0, 0, 1, 1, 2], {}, "5 labels for 4 samples"),
        (np.eye(4), [[0, 0], [1, 1]], {}, "flat list"),
        (np.ones((4, 2, 2)), [0, 0, 1, 1], {}, "one flat row"),
    ],
)
def test_lda_refuses_what_it_cannot_fit(features, labels, options, message):
    with pytest.raises(SubspaceError, match=message):
        fit_lda(features, labels, **options)


@pytest.mark.parametrize(("classes", "width", "rank"), [(3, 40, 20), (3, 10, 10), (30, 10, 10)])
def test_a_filled_lda_starts_with_fisher_s_directions_and_whitens_throughout(classes, width, rank):
    random = np.random.default_rng(0)
    labels = np.arange(classes).repeat(5)
    noise = random.normal(size=(len(labels), width)) * np.linspace(1, 3, width)
    rows = 3 * random.normal(size=(classes, width))[labels] + noise
    [fisher], [basis] = fit_lda(rows, labels).bases, fit_lda(rows, labels, rank, fill=True).bases
    assert_allclose(basis[:, : fisher.shape[1]], fisher, atol=1e-4)

    within = rows - class_means(rows, labels)[labels]
    covariance = within.T @ within / len(rows)
    covariance += 0.3 * covariance.diagonal().mean() * np.eye(width)
    assert_allclose(basis.T @ covariance @ basis, np.eye(rank), atol=1e-3)
