"""A classic method that is given no rank or energy chooses its rank."""

from dataclasses import replace

import numpy as np
import pytest

from facespace.errors import InvalidInputError
from facespace_server.imaging import FaceSample, Framing, Layout
from facespace_server.recognition.corpus import Subset
from facespace_server.recognition.recipe import CheckedRecipe
from facespace_server.recognition.training import methods, train
from facespace_server.recognition.training.rank_choice import choose_rank
from tests import datasets, protocols, released
from tests.recognition.galleries import NO_NETWORKS, Gallery, face, point
from tests.servers import Server, until

STAFF = Gallery.of(face, range(9), 3)


def requested(gallery, **options):
    return train(gallery.corpus, CheckedRecipe(**options).as_requested(), NO_NETWORKS)


def lit(person, view):
    """Nearly all of the variance is in four columns that say nothing of the person."""
    light = np.random.default_rng([person, view, 1]).normal(0, 14, 4)
    return FaceSample(np.append(light, point(person, view).pixels).astype(np.float32))


@pytest.mark.parametrize(
    ("method", "most"), [("pca", 24), ("2dpca", 17), ("bdpca", 14), ("mpca", 20)]
)
def test_orl_with_just_a_method_s_name(client, method, most):
    files, probes = datasets.split("orl")
    gallery = protocols.enrolled(client, "orl", files)
    model = gallery.train(method=method)
    assert protocols.errors(gallery, probes) <= most
    assert (str(model.recipe), model.recipe.rank) == (method, None)
    assert "cross-validation" in model.report.summary


@pytest.mark.parametrize(
    "options",
    [
        {"method": "pca"},
        {"method": "pca", "lda": True},
        {"method": "pca", "metric": "cosine", "class_means": True},
        {"method": "pca", "descriptor": "texture", "standardize": True},
        {"method": "2dpca", "class_means": True},
        {"method": "2dpca", "p": 500},
        {"method": "bdpca"},
        {"method": "bdpca", "keep": 200},
        {"method": "mpca", "metric": "amd", "iterations": 2},
        {"method": "mpca", "colour": True, "keep": 40, "metric": "mad"},
    ],
    ids=lambda options: str(CheckedRecipe(**options)),
)
def test_the_model_is_the_one_that_its_chosen_rank_would_give(options):
    model = requested(STAFF, **options)
    explicit = STAFF.train(**options, rank=model.chosen.rank)
    assert model.chosen == explicit.chosen
    assert model.threshold(9) == explicit.threshold(9)
    tried = [trial.recipe for trial in model.report.candidates]
    assert str(CheckedRecipe(**options, rank=model.chosen.rank)) in tried
    assert not explicit.report.candidates


def test_weak_components_are_kept_when_they_tell_people_apart():
    gallery = Gallery.of(lit, range(30), 4)
    model, by_energy = requested(gallery, method="pca"), gallery.train(method="pca", energy=0.95)
    assert model.chosen.rank > by_energy.chosen.rank
    assert model.report.rank1.value > by_energy.report.rank1.value


@pytest.mark.parametrize("options", [{"method": "2dpca"}, {"method": "bdpca", "metric": "mad"}])
def test_a_candidate_s_errors_are_those_of_a_fit_at_its_rank(options):
    samples = np.random.default_rng(0).normal(0, 2, (80, 8, 12)).astype(np.float32)
    subset = Subset(np.arange(80), np.arange(80) // 4)
    samples += np.random.default_rng(1).normal(0, 1, (20, 8, 12))[subset.labels]
    recipe, layout = CheckedRecipe(**options), Layout(Framing.TENSOR, (8, 12))
    candidates = choose_rank(recipe.as_requested(), layout, subset, samples.__getitem__).candidates
    assert len(candidates) > 3
    for trial in candidates:
        rank = tuple(map(int, trial.recipe.split()[1].removeprefix("rank=").split("x")))
        errors = 0
        for fold in range(3):
            held_out = subset.ids % 3 == fold
            enrolled = subset.take(np.flatnonzero(~held_out))
            space = methods.fit_method(replace(recipe, rank=rank), enrolled, samples.__getitem__)
            features = space.projection(samples)
            nearest = space.metric.distances(features[held_out], features[~held_out]).argmin(axis=1)
            errors += (enrolled.labels[nearest] != subset.labels[held_out]).sum()
        assert (trial.errors, trial.trials) == (errors, 80)


def test_the_choice_makes_one_fit_a_fold_on_a_bounded_sample(monkeypatch):
    points, sizes = np.random.default_rng(0).standard_normal((90_000, 16), np.float32), []
    fit_projection = methods.fit_projection

    def counted(recipe, subset, read, clip):
        sizes.append(len(subset))
        return fit_projection(recipe, subset, read, clip=clip)

    monkeypatch.setattr(methods, "fit_projection", counted)
    subset = Subset(np.arange(90_000), np.arange(90_000) // 3)
    recipe = CheckedRecipe("pca", lda=True).as_requested()
    choose_rank(recipe, Layout(Framing.TENSOR, (16,)), subset, points.__getitem__)
    assert sizes == [498, 332, 332, 332]  # The first fit gives the candidates.


def test_with_one_sample_each_the_default_suits_the_metric():
    gallery = Gallery.of(face, range(12), 1)

    def rank(**options):
        return gallery.train(**options).chosen.rank

    model = requested(gallery, method="bdpca")
    rows, columns = rank(method="bdpca", energy=0.99)[0], rank(method="bdpca", energy=0.7)[1]
    assert model.chosen.rank == (rows, columns)
    assert "too few samples" in model.report.summary
    euclidean = requested(gallery, method="bdpca", metric="euclidean")
    assert euclidean.chosen.rank == rank(method="bdpca", energy=0.95)


@pytest.mark.parametrize("method", ["pca", "2dpca", "bdpca", "mpca"])
@pytest.mark.parametrize("subjects", [[0], [0, 0, 1], [*range(9), 0], [*range(9)] * 2])
def test_identical_samples_are_refused_unless_the_training_is_lenient(method, subjects):
    gallery = Gallery(STAFF.layout, (face(0, 0),) * len(subjects), tuple(subjects))
    with pytest.raises(InvalidInputError, match="no variance"):
        requested(gallery, method=method)
    recipe = CheckedRecipe(method).as_requested()
    assert set(train(gallery.corpus, recipe, NO_NETWORKS, lenient=True).chosen.rank) == {1}


def test_a_keep_that_no_rank_can_give_is_refused():
    with pytest.raises(InvalidInputError, match="keep is 500"):
        requested(STAFF, method="pca", keep=500)


def test_the_order_of_the_samples_does_not_matter():
    corpus, order = STAFF.corpus, np.random.default_rng(0).permutation(len(STAFF.samples))
    shuffled = replace(corpus, sample_ids=order, subject_ids=corpus.subject_ids[order])
    recipe = CheckedRecipe("bdpca").as_requested()
    assert train(shuffled, recipe, NO_NETWORKS).report == train(corpus, recipe, NO_NETWORKS).report


def test_a_refit_chooses_again_unless_the_first_release_stored_the_recipe(tmp_path):
    def build(gallery):
        for person in range(9):
            views = [face(person, view).pixels for view in range(3)]
            gallery.enroll(f"p{person}", views, framing="cropped")
        gallery.train(method="bdpca")

    def after_erasure(gallery):
        gallery.delete_subject("p0")
        until(lambda: not gallery.info().erasure_pending and gallery.info().model_version)
        assert gallery.runs()[0].cause == "erasure"
        assert str(gallery.model().recipe) == "bdpca"
        return gallery.model()

    with released.unpacked() as code, released.server(code, tmp_path) as old:
        with old.client() as client:
            build(client.gallery("old"))
        old.stop()
    with Server(tmp_path) as server, server.client() as client:
        old, new = client.gallery("old"), client.gallery("new")
        build(new)
        refitted_old, refitted_new = after_erasure(old), after_erasure(new)
        assert refitted_old.chosen == old.train(method="bdpca", energy=0.95).chosen
        assert refitted_new.chosen == old.train(method="bdpca").chosen != refitted_old.chosen


def test_a_restored_gallery_still_chooses_its_rank(client, tmp_path):
    gallery = client.gallery()
    for person in range(9):
        gallery.enroll(f"p{person}", [point(person, view).pixels for view in range(3)])
    trained = gallery.train(method="pca")
    client.backup(tmp_path / "faces.backup")
    client.restore(tmp_path / "faces.backup", replace=True)
    assert gallery.model().report == trained.report
    gallery.delete_subject("p0")
    until(lambda: not gallery.info().erasure_pending and gallery.info().model_version)
    assert "cross-validation" in gallery.model().report.summary
