import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from facespace_subspace import Metric, SubspaceError, sequence_distances

pytestmark = pytest.mark.filterwarnings("error")
WIDTH = 24
METRICS = [
    Metric("euclidean"),
    Metric("cosine"),
    *(Metric("amd", p, columns=4) for p in (0.125, 1, 2, 50)),
    Metric("mad", weights=np.linspace(1, 9, WIDTH, dtype=np.float32)),
]
each_metric = pytest.mark.parametrize("metric", METRICS, ids=lambda m: f"{m.name}-{m.p}")


def rows(count, seed):
    return (100 * np.random.default_rng(seed).standard_normal((count, WIDTH))).astype(np.float32)


def by_definition(metric, probes, gallery):
    a, b = probes.astype(float)[:, None], gallery.astype(float)[None]
    lengths = np.linalg.norm(a, axis=2) * np.linalg.norm(b, axis=2)
    if metric.name == "euclidean":
        return np.linalg.norm(a - b, axis=2)
    if metric.name == "cosine":
        return 1 - (a * b).sum(axis=2) / lengths
    if metric.name == "mad":
        return -(a * b / metric.weights).sum(axis=2) / lengths
    columns = np.linalg.norm((a - b).reshape(len(probes), len(gallery), -1, 4), axis=2)
    return (columns**metric.p).sum(axis=2) ** (1 / metric.p)


@each_metric
@pytest.mark.parametrize(("probes", "samples"), [(1, 9), (5, 9), (1, 12_000), (520, 30), (3, 600)])
def test_distances_follow_the_definition(metric, probes, samples):
    ours, theirs = rows(probes, 0), rows(samples, 1)
    distances = metric.distances(ours, theirs)
    assert distances.dtype == np.float32
    assert_allclose(distances, by_definition(metric, ours, theirs), rtol=2e-5, atol=1e-6)


@pytest.mark.parametrize("metric", METRICS[:-1], ids=lambda m: f"{m.name}-{m.p}")
@pytest.mark.parametrize("probes", [1, 6])
def test_near_and_identical_vectors_are_measured_accurately(metric, probes):
    gallery = rows(6, 0) + 1000
    near = gallery[:probes] + rows(probes, 1) / 10_000
    assert_allclose(
        metric.distances(near, gallery), by_definition(metric, near, gallery), rtol=0.01
    )
    assert_array_equal(np.diag(metric.distances(gallery[:probes], gallery)), 0)


@each_metric
def test_a_lone_probes_distance_does_not_depend_on_the_rest_of_the_gallery(metric):
    probe, gallery = rows(1, 0), rows(37, 1)
    alone = np.hstack([metric.distances(probe, [row]) for row in gallery])
    assert_array_equal(metric.distances(probe, gallery), alone)


@each_metric
def test_zero_huge_and_empty_inputs_give_numbers(metric):
    odd = np.array([0, 1e-30, 1, 1e16, -1e16])[:, None] * np.ones(WIDTH)
    assert np.isfinite(metric.distances(odd, odd)).all()
    assert metric.distances(odd[:0], odd).shape == (0, 5)
    assert metric.distances(odd, odd[:0]).shape == (5, 0)
    assert metric.distances(odd[:1], odd[:0]).shape == (1, 0)


def test_a_zero_vector_is_at_right_angles_to_everything():
    assert_array_equal(Metric("cosine").distances([[0, 0]], [[0, 0], [3, 4]]), [[1, 1]])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"name": "manhattan"}, "no metric 'manhattan'"),
        ({"name": "amd", "p": 0}, "p is 0"),
        ({"name": "amd", "p": np.nan}, "p is nan"),
        ({"name": "amd", "p": 0.01, "columns": 4}, "at least 0.021"),
        ({"name": "amd", "columns": 0}, "0 columns"),
        ({"name": "mad"}, "positive weight"),
        ({"name": "mad", "weights": np.zeros(3)}, "positive weight"),
    ],
)
def test_a_metric_that_makes_no_sense_is_refused(options, message):
    with pytest.raises(SubspaceError, match=message):
        Metric(**options)


@pytest.mark.parametrize(
    ("metric", "probes", "message"),
    [
        (METRICS[0], np.ones((1, 5)), "5 features, but the gallery has 6"),
        (METRICS[0], np.ones(6), "one flat row"),
        (METRICS[1], np.full((1, 6), np.nan), "probes contain NaN"),
        (METRICS[2], np.ones((1, 6)), "multiple of its 4 columns"),
        (METRICS[-1], np.ones((1, 6)), "weights have shape"),
    ],
)
def test_features_that_do_not_fit_are_refused(metric, probes, message):
    with pytest.raises(SubspaceError, match=message):
        metric.distances(probes, np.ones((2, 6)))


def test_a_sequence_is_matched_in_both_directions():
    subjects, distances = sequence_distances([[1, 10, 5], [3, 20, 9]], ["bo", "ada", "bo"])
    assert list(subjects) == ["ada", "bo"]
    assert_allclose(distances, [(15 + 10) / 2, (2 + 3) / 2])


def test_a_sequence_needs_frames_and_a_label_for_each_sample():
    assert len(sequence_distances(np.ones((2, 0)), [])[0]) == 0
    with pytest.raises(SubspaceError, match="1 or more frames"):
        sequence_distances(np.ones((0, 2)), [1, 2])
    with pytest.raises(SubspaceError, match="3 labels for 2 samples"):
        sequence_distances(np.ones((1, 2)), [1, 2, 3])
