import pickle
import subprocess
import sys

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

import facespace_subspace as fs
from facespace_subspace.estimators import BDPCA, MPCA, PCA, TwoDPCA

RANDOM = np.random.default_rng(0)
LABELS = np.repeat(np.arange(8), 6)
IMAGES = (RANDOM.normal(0, 1, (8, 12, 10))[LABELS] + RANDOM.normal(0, 1, (48, 12, 10))) * 20
METHODS = [
    (PCA(7), lambda: fs.fit_pca(IMAGES, 7)),
    (TwoDPCA(energy=0.6), lambda: fs.fit_2dpca(IMAGES, energy=0.6)),
    (BDPCA((50, 3), clip=True), lambda: fs.fit_bdpca(IMAGES, (12, 3))),
    (MPCA((5, 4), iterations=3), lambda: fs.fit_mpca(IMAGES, (5, 4), iterations=3)),
]


class RowsAsImages:
    """scikit-learn's checks make only tables. This takes each row as an image one pixel high."""

    _takes_vectors = True

    def _fit_subspace(self, samples):
        fitted = super()._fit_subspace(samples[:, None])
        return fs.Subspace(fitted.mean[0], fitted.bases[1:], fitted.spectra[1:])


class TwoDPCAOfRows(RowsAsImages, TwoDPCA):
    pass


class BDPCAOfRows(RowsAsImages, BDPCA):
    pass


@parametrize_with_checks([PCA(), MPCA(), TwoDPCAOfRows(), BDPCAOfRows()])
def test_scikit_learn_s_own_checks_pass(estimator, check, monkeypatch):
    monkeypatch.setenv("SCIPY_ARRAY_API", "1")  # Or else the check of array types skips itself.
    check(estimator)


@pytest.mark.parametrize(("estimator", "fit"), METHODS)
def test_an_estimator_gives_what_its_function_gives_also_after_pickling(estimator, fit):
    subspace, fitted = fit(), pickle.loads(pickle.dumps(clone(estimator).fit(IMAGES)))
    expected, features = subspace.project(IMAGES), fitted.transform(IMAGES)
    assert np.array_equal(features, expected.reshape(48, -1))
    assert np.array_equal(fitted.inverse_transform(features), subspace.reconstruct(expected))
    assert len(fitted.get_feature_names_out()) == features.shape[1]


@pytest.mark.parametrize("kind", [PCA, TwoDPCA, BDPCA, MPCA])
def test_a_grid_search_finds_the_better_rank(kind):
    pipeline = make_pipeline(kind(), KNeighborsClassifier(1))
    parameter = f"{kind.__name__.lower()}__rank"
    search = GridSearchCV(pipeline, {parameter: [1, 7]}, cv=3).fit(IMAGES, LABELS)
    assert (search.best_params_, search.best_score_) == ({parameter: 7}, 1)


def test_mpca_takes_tensors_of_any_order():
    tensors = IMAGES.reshape(48, 4, 3, 5, 2)
    mpca = MPCA(energy=1).fit(tensors)
    np.testing.assert_allclose(mpca.inverse_transform(mpca.transform(tensors)), tensors, atol=1e-3)


@pytest.mark.parametrize("name", ["euclidean", "cosine", "amd", "mad"])
def test_a_metric_serves_a_nearest_neighbour_classifier(name):
    bdpca = BDPCA((4, 3)).fit(IMAGES)
    gallery, probes = bdpca.transform(IMAGES[::2]), bdpca.transform(IMAGES[1::2])
    metric = fs.Metric(name, p=0.25, columns=3, weights=fs.mad_weights(bdpca.subspace_))
    classifier = clone(KNeighborsClassifier(1, metric=metric, algorithm="brute"))
    classifier = pickle.loads(pickle.dumps(classifier.fit(gallery, LABELS[::2])))
    table = metric.distances(probes, gallery)
    assert np.array_equal(classifier.predict(probes), LABELS[::2][table.argmin(axis=1)])
    np.testing.assert_allclose(classifier.kneighbors(probes)[0][:, 0], table.min(axis=1), rtol=1e-3)


def test_wrong_input_is_refused_with_its_cause():
    with pytest.raises(NotFittedError):
        BDPCA().inverse_transform([[1.0]])
    with pytest.raises(fs.SubspaceError, match="needs matrices"):
        TwoDPCA().fit(IMAGES.reshape(48, -1))
    bdpca = BDPCA((4, 3)).fit(IMAGES)
    with pytest.raises(fs.SubspaceError, match=r"takes \(n, 12, 10\)"):
        bdpca.transform(IMAGES[:, :, :5])
    with pytest.raises(fs.SubspaceError, match="gives 12"):
        bdpca.inverse_transform(np.zeros((2, 6)))


def test_without_scikit_learn_the_library_works_and_the_estimators_say_what_to_install():
    program = (
        "import sys; sys.modules['sklearn'] = None\n"
        "import facespace_subspace as fs; print(fs.fit_pca([[0], [1]]))\n"
        "import facespace_subspace.estimators"
    )
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert done.stdout.startswith("Subspace")
    assert "facespace[sklearn]" in done.stderr.splitlines()[-1]
