import json
import pickle
from dataclasses import replace

import numpy as np
import pytest

from facespace.errors import CancelledError, InvalidInputError, NotReadyError
from facespace_server.imaging import FaceSample, Framing, Layout, Networks
from facespace_server.recognition.calibration.trials import (
    TrialsAbandonedError,
    known_searches,
    run_trials,
)
from facespace_server.recognition.corpus import Corpus, Subset
from facespace_server.recognition.descriptors.base import Pixels
from facespace_server.recognition.recipe import CheckedRecipe
from facespace_server.recognition.serialisation import pack, unpack
from facespace_server.recognition.training import train, untrained_model
from facespace_server.recognition.training.classic import STREAMED_SAMPLES, reader
from facespace_server.recognition.training.methods import fit_method, truncate
from facespace_server.recognition.training.result import HELD_SAMPLES
from facespace_server.runs.policy import is_outgrown
from facespace_subspace import Metric
from tests import datasets, grid
from tests.recognition.galleries import FACES, NO_NETWORKS, Gallery, face, names, point

STAFF = Gallery.of(face, range(9), 3)
RECIPES = [
    {},
    {"descriptor": "pixels"},
    {"method": "pca", "lda": True},
    {"method": "pca", "descriptor": "texture", "standardize": True},
    {"method": "2dpca", "rank": (5,), "class_means": True},
    {"method": "bdpca", "rank": (9, 4), "p": 0.5, "standardize": True},
    {"method": "mpca", "colour": True, "keep": 40, "metric": "mad"},
]


def text(model):
    return " ".join(model.report.notes)


@pytest.mark.parametrize("options", RECIPES, ids=lambda options: str(CheckedRecipe(**options)))
def test_a_model_is_the_same_after_storing_or_pickling(options):
    model, probe = STAFF.train(**options), face(2, 7)
    document, arrays = pack(model)
    stored = unpack(json.loads(json.dumps(document, allow_nan=False)), arrays)
    for copy in (stored, pickle.loads(pickle.dumps(model))):
        assert (copy.chosen, copy.report) == (model.chosen, model.report)
        assert copy.threshold(500, 0.001, frames=3) == model.threshold(500, 0.001, frames=3)
        assert np.array_equal(*(each.features([probe], NO_NETWORKS) for each in (copy, model)))
        assert len({each.reconstruct(probe, NO_NETWORKS).error for each in (copy, model)}) == 1
        assert np.array_equal(copy.eigenfaces(5), model.eigenfaces(5))


@pytest.mark.parametrize("recipe", [CheckedRecipe(), CheckedRecipe("bdpca")], ids=str)
def test_the_order_of_a_corpus_does_not_matter(recipe):
    corpus, order = STAFF.corpus, np.random.default_rng(0).permutation(len(STAFF.samples))
    shuffled = replace(corpus, sample_ids=order, subject_ids=corpus.subject_ids[order])
    (one, ones), (other, others) = (pack(train(c, recipe, NO_NETWORKS)) for c in (corpus, shuffled))
    assert one == other
    assert all(np.array_equal(ones[name], others[name]) for name in ones)


def test_chosen_resolves_every_default():
    chosen = STAFF.train(method="bdpca").chosen
    assert (chosen.descriptor, chosen.metric, chosen.p) == ("pixels", "amd", 0.25)
    assert STAFF.train(method="bdpca", energy=0.95).feature_shape == chosen.rank


@pytest.mark.parametrize(("method", "most"), [("auto", HELD_SAMPLES), ("pca", STREAMED_SAMPLES)])
@pytest.mark.parametrize("each", [1, 3, 10_000])
def test_a_huge_gallery_is_trained_on_a_bounded_sample(method, most, each):
    ids, loaded = np.arange(150_000), set()
    points = np.random.default_rng(0).standard_normal((len(ids), 8), np.float32)

    def load(wanted):
        assert len(wanted) <= 512
        loaded.update(wanted.tolist())
        return [FaceSample(row) for row in points[wanted // each] + 0.01 * points[wanted]]

    corpus = Corpus(Layout(Framing.TENSOR, (8,)), ids, ids // each, load)
    model = train(corpus, CheckedRecipe(method), NO_NETWORKS)
    assert set(model.fitted_ids.tolist()) == loaded
    assert len(loaded) <= most
    assert "of 150,000 samples" in text(model)


def test_auto_keeps_at_most_256_features():
    wide = Gallery.of(lambda person, view: point(person, view, 700), range(300), 1)
    models = [untrained_model(FACES, NO_NETWORKS), Gallery.of(face, [0], 1).train(), STAFF.train()]
    assert all(model.width <= 256 for model in [*models, wide.train()])


def test_auto_finds_the_small_columns_of_a_table_in_mixed_units():
    def row(person, view):
        noise = np.random.default_rng([person, view]).normal(0, 1e4, 2)
        return FaceSample(np.append(point(person, view, 8).pixels, noise).astype(np.float32))

    recogniser = Gallery.of(row, range(20), 4).serve()
    assert "standardised" in recogniser.model.report.summary
    assert names(recogniser, [row(person, 9) for person in range(22)]) == [*range(20), None, None]


def test_thin_data_is_said_to_be_thin():
    tiny, single = Gallery.of(face, range(2), 3).train(), Gallery.of(face, range(12), 1).train()
    assert tiny.provisional
    assert tiny.report.false_match is None
    assert "too thin" in text(tiny)
    assert not single.provisional
    assert single.report.recognition is None
    assert "recognition rate is unmeasured" in text(single)


def test_photos_without_a_network_are_told_the_fix():
    assert "facespace networks pull" in text(
        untrained_model(Layout(Framing.PHOTO, (112, 112)), NO_NETWORKS)
    )
    assert not text(untrained_model(FACES, NO_NETWORKS))


def test_refits_grow_rarer_as_a_gallery_grows():
    assert is_outgrown(Gallery.of(face, range(2), 3).train(), 3, 7)
    model = Gallery.of(point, range(100), 2).train()
    assert not is_outgrown(model, 120, 390)
    assert is_outgrown(model, 130, 260)
    assert is_outgrown(model, 100, 400)


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({"method": "pca", "rank": (500,)}, "at most 26"),
        ({"method": "bdpca", "rank": (2, 2), "keep": 5}, "only 4 features"),
        ({"method": "pca", "rank": (1,), "metric": "cosine"}, "1 feature"),
    ],
)
def test_too_much_is_refused_unless_the_training_is_lenient(options, reason):
    with pytest.raises(InvalidInputError, match=reason):
        STAFF.train(**options)
    assert STAFF.train(lenient=True, **options).width <= 26


def test_a_descriptor_that_cannot_be_had_is_refused():
    with pytest.raises(InvalidInputError, match="holds tensors"):
        Gallery.of(point, range(5), 2).train(descriptor="texture")
    for gallery in (STAFF, Gallery.of(face, [0], 1)):
        with pytest.raises(NotReadyError, match="facespace networks pull"):
            gallery.train(descriptor="fused")


@pytest.mark.parametrize("make", [face, point])
@pytest.mark.parametrize("options", [{}, {"method": "pca", "lda": True}, {"method": "mpca"}])
@pytest.mark.parametrize("subjects", [[0], [0, 0, 0], [0, 1], [*range(9)], [*range(9)] * 2])
def test_identical_samples_give_a_usable_model(make, options, subjects):
    layout = Gallery.of(make, [0], 1).layout
    gallery = Gallery(layout, (make(0, 0),) * len(subjects), tuple(subjects))
    recogniser = gallery.serve(lenient=True, **options)
    document, arrays = pack(recogniser.model)
    json.dumps(document, allow_nan=False)
    assert all(np.isfinite(array).all() for array in arrays.values())
    [decision] = recogniser.identify([make(0, 0)], 1)
    assert decision.outcome == ("match" if len(set(subjects)) == 1 else "ambiguous")


def test_progress_rises_and_can_cancel():
    shares = []
    train(STAFF.corpus, CheckedRecipe(), NO_NETWORKS, progress=lambda _, done: shares.append(done))
    assert len(set(shares)) > 5
    assert shares == sorted(shares)

    def cancel(stage, _):
        if stage == "calibrating":
            raise CancelledError

    with pytest.raises(CancelledError):
        train(STAFF.corpus, CheckedRecipe("pca"), NO_NETWORKS, progress=cancel)


def test_a_truncated_fit_equals_one_fitted_at_that_rank():
    recipe = CheckedRecipe("bdpca", rank=(12, 9), keep=10)
    part = Subset.whole(STAFF.corpus)
    read = reader(STAFF.corpus, Pixels(FACES), NO_NETWORKS, lambda: None)
    lowered = truncate(fit_method(recipe, part, read), (5, 4), part, read)
    direct = fit_method(replace(recipe, rank=(5, 4)), part, read)
    assert lowered.chosen == direct.chosen
    np.testing.assert_allclose(*(f.projection(read(part.ids)) for f in (lowered, direct)), atol=0.1)


@pytest.mark.parametrize("options", [{}, {"method": "bdpca", "standardize": True}])
def test_a_lower_rank_reconstructs_worse(options):
    model, probe = STAFF.train(**options), face(1, 8)
    full, low = (model.reconstruct(probe, NO_NETWORKS, rank) for rank in (None, (2, 2)))
    np.testing.assert_allclose(full.array + full.residual, probe.pixels, atol=1e-3)
    assert full.error < low.error
    with pytest.raises(InvalidInputError, match="too high"):
        model.reconstruct(probe, NO_NETWORKS, (500, 2))


def test_a_model_says_when_its_network_is_gone():
    gallery = replace(STAFF, networks=Networks(datasets.folder("networks")))
    model = gallery.train(descriptor="fused")
    assert (model.detector, model.network) == ("yunet", gallery.networks.embedder.sha256)
    with pytest.raises(NotReadyError, match="missing"):
        model.features([face(0, 0)], NO_NETWORKS)


def test_an_unknown_network_waits_until_it_can_be_calibrated(tmp_path):
    weights = (datasets.folder("networks") / "mobilefacenet.onnx").read_bytes()
    # One more ONNX field, a doc string, changes the hash and nothing else.
    (tmp_path / "own.onnx").write_bytes(weights + b"\x32\x03own")
    few, more = (
        replace(Gallery.of(face, range(count), 2), networks=Networks(tmp_path)) for count in (3, 4)
    )
    assert few.train(descriptor="network").chosen.descriptor == "texture"
    assert more.train(descriptor="network").chosen.descriptor == "network"


def test_a_candidate_that_cannot_win_gets_fewer_trials_and_changes_nothing():
    people = list(datasets.people("lfw").items())[:24]
    enrolled = grid.samples_of("lfw", True, [(who, f) for who, files in people for f in files[:3]])
    corpus, networks = grid.corpus_of(grid.LAYOUTS["lfw"], enrolled), grid.networks(True)
    model = train(corpus, CheckedRecipe(), networks)
    fused, _, texture = model.report.candidates
    assert (fused.recipe, texture.recipe) == ("fused", "texture")
    assert texture.trials < fused.trials == len(enrolled)
    assert (
        model.calibration == train(corpus, CheckedRecipe(descriptor="fused"), networks).calibration
    )


def test_the_trials_stop_at_the_fold_that_reaches_the_error_limit():
    labels = np.repeat(np.arange(40), 3)
    noise = np.random.default_rng(0).standard_normal((len(labels), 8), np.float32)

    def refit(positions):
        return noise, noise, Metric("cosine")

    own, rival = run_trials(labels, refit, 0).outcomes()
    assert len(own) == known_searches(labels)
    assert (rival <= own).sum() > 100
    with pytest.raises(TrialsAbandonedError) as abandoned:
        run_trials(labels, refit, 0, error_limit=20)
    assert 20 <= abandoned.value.errors <= abandoned.value.searches < 50
