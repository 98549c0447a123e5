import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from facespace_server.recognition.index import Hit, Index, Rows, index, search
from facespace_server.recognition.index.bounds import (
    probe_points,
    product_bounds,
    pruning_limit,
)
from facespace_server.recognition.index.sketch import Sketch
from facespace_subspace import Metric, SubspaceError, sequence_distances

WIDTH = 12
METRICS = {
    "euclidean": Metric("euclidean"),
    "cosine": Metric("cosine"),
    "mad": Metric("mad", weights=np.geomspace(5, 0.1, WIDTH, dtype=np.float32)),
    "amd": Metric("amd", p=0.25, columns=3),
}
EUCLIDEAN = METRICS["euclidean"]
KINDS = ["normal", "falling", "duplicates", "zeros", "offset", "scales", "one subject"]
NO_IDS = np.empty(0, np.int64)


@pytest.fixture
def small_segments(monkeypatch):
    """A few thousand rows then take every path that a million do."""
    monkeypatch.setattr(index, "SEGMENT_ROWS", 512)
    monkeypatch.setattr(search, "FEW_VALUES", 1000)
    monkeypatch.setattr(search, "BLOCK_PAIRS", 4000)


def draw(rng, kind, ids, width=WIDTH):
    count = len(ids)
    features, subjects = rng.normal(size=(count, width)), rng.integers(1500, size=count)
    if kind == "falling":
        features /= np.arange(1, width + 1) ** 2
    elif kind == "duplicates":
        features = np.sign(features) * (np.arange(width) < 5)
    elif kind == "zeros":
        features[rng.random(count) < 0.3] = 0
    elif kind == "offset":
        features += 1e6
    elif kind == "scales":
        features *= 10.0 ** rng.integers(-25, 14, size=(count, 1))
    elif kind == "one subject":
        subjects[rng.random(count) < 0.99] = 7
    return Rows(np.asarray(ids, np.int64), subjects, features.astype(np.float32))


def brute_force(metric, rows, probe, top_k):
    distances = metric.distances(probe[None], rows.features)[0]
    best = {}
    for at in np.lexsort((rows.sample_ids, distances)):
        who = rows.subject_ids[at]
        best.setdefault(who, Hit(who, rows.sample_ids[at], float(distances[at])))
        if len(best) == top_k:
            break
    return list(best.values())


def history(rng, kind, metric, steps=3):
    """Versions of an index, each with the rows that it should hold."""
    rows = draw(rng, kind, range(4000))
    version = Index.build(
        metric, WIDTH, (rows.take(slice(i, i + 700)) for i in range(0, 4000, 700))
    )
    yield version, rows
    for step in range(1, steps + 1):
        remove = rng.choice(rows.sample_ids, rng.choice([1, 60, 900]), replace=False)
        new = 4000 * step + np.arange(rng.choice([0, 3, 800]))
        add = draw(rng, kind, [*remove[:3], *new])
        version = version.updated(np.append(remove, -5), add)
        rows = Rows.join([rows.take(~np.isin(rows.sample_ids, remove)), add])
        rows = rows.take(rows.sample_ids.argsort())
        yield version, rows


def same(ours, theirs):
    return all(np.array_equal(a, b) for a, b in zip(ours, theirs, strict=True))


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("name", METRICS)
def test_every_version_gives_the_brute_force_answer(small_segments, name, kind):
    rng, metric = np.random.default_rng(KINDS.index(kind)), METRICS[name]
    for version, rows in list(history(rng, kind, metric)):
        assert len(version) == len(rows.sample_ids)
        probes = np.vstack([draw(rng, kind, range(3)).features, rows.features[-1], [0] * WIDTH])
        probes = probes.astype(np.float32)
        for top_k in (1, 5, 1000):
            expected = [brute_force(metric, rows, probe, top_k) for probe in probes]
            assert version.search(probes, top_k) == expected
            assert version.search(probes[:1], top_k) == expected[:1]


@pytest.mark.parametrize("width", [1, 13, 128, 300])
@pytest.mark.parametrize("kind", KINDS[:-1])
@pytest.mark.parametrize("name", ["euclidean", "cosine"])
def test_no_lower_bound_excludes_a_row_at_its_own_distance(name, kind, width):
    rng, metric = np.random.default_rng(width), METRICS[name]
    features = draw(rng, kind, range(1000), width).features
    probes = np.vstack([draw(rng, kind, range(3), width).features, features[:2]])
    points = probe_points(metric, probes)
    products = product_bounds(metric, points, features, np.vecdot(features, features))
    lists = Sketch.of(metric, features).shortlists(points, 300)
    for probe, lower_bounds, shortlist in zip(probes[:, None], products, lists, strict=True):
        distances = metric.distances(probe, features)[0].tolist()
        ceilings = np.array([pruning_limit(metric, probe, distance) for distance in distances])
        assert np.all(lower_bounds <= ceilings)
        assert np.all(shortlist.lower_bounds <= ceilings[shortlist.positions])
        assert np.all(shortlist.cutoff <= np.delete(ceilings, shortlist.positions))


@pytest.mark.parametrize("name", ["euclidean", "cosine"])
def test_a_large_search_measures_few_rows(monkeypatch, name):
    metric = METRICS[name]
    rng, measured = np.random.default_rng(0), []
    rows = draw(rng, "normal", range(70_000), 64)
    built, probes = Index.build(metric, 64, [rows]), draw(rng, "normal", range(3), 64).features
    expected = [brute_force(metric, rows, probe, 5) for probe in probes]
    distances = Metric.distances
    monkeypatch.setattr(search, "product_bounds", None)
    monkeypatch.setattr(
        Metric, "distances", lambda *args: measured.append(len(args[2])) or distances(*args)
    )
    assert built.search(probes, 5) == expected
    assert sum(measured) < 2000


@pytest.mark.parametrize("kind", ["normal", "duplicates", "one subject"])
@pytest.mark.parametrize("name", METRICS)
def test_a_sequence_gets_the_brute_force_answer_before_and_after_a_restart(
    small_segments, name, kind
):
    rng, metric = np.random.default_rng(1), METRICS[name]
    *_, (version, rows) = history(rng, kind, metric)
    frames = draw(rng, kind, range(4)).features
    distances = np.vstack([metric.distances(frame[None], rows.features) for frame in frames])
    subjects, scores = sequence_distances(distances, rows.subject_ids)
    hits = version.search_sequence(frames, 10)
    assert [hit.distance for hit in hits] == pytest.approx(np.sort(scores)[:10])
    for hit in hits:
        own = rows.subject_ids == hit.subject_id
        assert hit.distance == pytest.approx(scores[subjects == hit.subject_id][0])
        assert hit.sample_id == rows.sample_ids[own][distances[:, own].min(axis=0).argmin()]
    assert Index.build(metric, WIDTH, [rows]).search_sequence(frames, 10) == hits


def test_rows_and_samples_do_not_depend_on_history(small_segments):
    *_, (version, rows) = history(np.random.default_rng(2), "normal", EUCLIDEAN)
    owner = rows.subject_ids[0]
    assert same(version.rows_of(owner), rows.take(rows.subject_ids == owner))
    assert same(version.sample(10**6), rows)
    sample = version.sample(300)
    assert 300 <= len(sample.sample_ids) < 320
    assert same(sample, rows.take(np.isin(rows.subject_ids, sample.subject_ids)))
    assert same(sample, Index.build(EUCLIDEAN, WIDTH, [rows]).sample(300))


def test_one_huge_subject_does_not_swamp_a_sample():
    rows = draw(np.random.default_rng(3), "one subject", range(4000))
    assert len(Index.build(EUCLIDEAN, WIDTH, [rows]).sample(200).sample_ids) <= 225


def test_two_versions_derived_from_one_keep_their_own_rows():
    rng = np.random.default_rng(4)
    first, left, right = (draw(rng, "normal", ids) for ids in ([1, 2], [3], [4]))
    parent = Index.build(EUCLIDEAN, WIDTH, [first])
    children = [parent.updated(NO_IDS, left), parent.updated(NO_IDS, right)]
    assert same(children[0].sample(9), Rows.join([first, left]))
    assert same(children[1].sample(9), Rows.join([first, right]))


def test_deleted_rows_give_their_memory_back(small_segments):
    rows = draw(np.random.default_rng(5), "normal", range(4000))
    version = Index.build(EUCLIDEAN, WIDTH, [rows])
    for ids in np.split(np.random.default_rng(5).permutation(4000), 400):
        version = version.updated(ids, Rows.empty(WIDTH))
        assert sum(segment.size for segment in version.segments) <= 1.2 * len(version)
    assert version.search(rows.features[:2], 5) == [[], []]
    assert version.search_sequence(rows.features[:2], 5) == []
    assert version.rows_of(1).features.shape == (0, WIDTH)


def test_readers_are_undisturbed_by_a_writer(small_segments):
    rng = np.random.default_rng(6)
    probes = draw(rng, "normal", range(8)).features
    with ThreadPoolExecutor(4) as pool:
        answers = [
            (rows, pool.submit(version.search, probes, 2))
            for version, rows in history(rng, "normal", EUCLIDEAN, steps=12)
        ]
    for rows, answer in answers:
        assert answer.result() == [brute_force(EUCLIDEAN, rows, probe, 2) for probe in probes]


def test_a_probe_that_is_not_a_number_is_refused(small_segments):
    version, _ = next(history(np.random.default_rng(7), "normal", EUCLIDEAN))
    with pytest.raises(SubspaceError, match="NaN"):
        version.search(np.full((1, WIDTH), np.nan, np.float32), 1)


def test_importing_the_index_does_not_load_faiss():
    code = "import sys, facespace_server.recognition.index; sys.exit('faiss' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
