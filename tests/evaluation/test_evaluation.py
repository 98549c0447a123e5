from collections import Counter
from dataclasses import replace

import numpy as np
import pytest

from facespace.errors import InvalidInputError, TooLargeError
from facespace_server.evaluation import dataset as gathering
from facespace_server.evaluation import splits
from facespace_server.evaluation.dataset import DatasetItem, load_dataset
from facespace_server.evaluation.study import evaluate, run_study
from facespace_server.evaluation.sweeps import sweep
from facespace_server.evaluation.uncalibrated import MethodFitter
from facespace_server.imaging import Framing, Networks
from facespace_server.imaging.drawn import draw_face, draw_photo
from facespace_server.recognition.recipe import CheckedRecipe
from facespace_subspace import fit_pca, reconstruction_error

NETWORKS = Networks(None)
PCA = CheckedRecipe("pca", rank=(5,))


def item(person, view, array):
    return DatasetItem(f"p{person}", f"p{person}/{view}", lambda: array)


def point(person, view):
    """Noisy enough for a method to get some wrong."""
    centre = np.random.default_rng(person).normal(size=(6, 5))
    return centre + 1.5 * np.random.default_rng([person, view, 1]).normal(size=(6, 5))


def items(people=range(8), views=range(6), draw=point):
    return [item(person, view, draw(person, view)) for person in people for view in views]


def tensors(gallery=None, probe_sets=None):
    return load_dataset(gallery or items(), probe_sets or {}, Framing.TENSOR, NETWORKS)


def probed(split):
    return [face.label for probe in split.probes for face in probe.frames]


def closed(plan):
    return replace(plan, open=())


def test_the_first_samples_of_each_person_are_enrolled():
    [split] = splits.first_k(tensors(items(range(2), range(3))), 1).closed
    assert [face.label for face in split.enrolled] == ["p0/0", "p1/0"]
    assert probed(split) == ["p0/1", "p0/2", "p1/1", "p1/2"]


def test_random_splits_differ_from_each_other_and_repeat_with_their_seed():
    def draw(seed):
        return [tuple(probed(split)) for split in splits.random_k(tensors(), 2, 3, seed).closed]

    assert draw(1) == draw(1) != draw(2)
    assert len(set(draw(1))) == 3


@pytest.mark.parametrize(
    "plan",
    [
        lambda faces: splits.first_k(faces, None),
        lambda faces: splits.random_k(faces, 2, 10, 0),
        lambda faces: splits.leave_one_out(faces, 400),
        lambda faces: splits.leave_one_out(faces, 10),
    ],
)
def test_identical_samples_are_never_on_both_sides(plan):
    faces = tensors([*items(), item(0, 6, point(0, 0)), item(7, 6, point(1, 5))])
    assert faces.copies == [("p0/6", "p0/0", True), ("p7/6", "p1/5", False)]
    for split in (*plan(faces).closed, *plan(faces).open):
        enrolled = {face.sample.pixels.tobytes() for face in split.enrolled}
        assert enrolled.isdisjoint(p.frames[0].sample.pixels.tobytes() for p in split.probes)


def test_a_given_probe_that_is_enrolled_is_left_out_but_sets_may_share_one():
    sets = {name: items([0], [0, 9]) for name in "AB"}
    [split] = splits.given(tensors(probe_sets=sets)).closed
    assert probed(split) == ["p0/9", "p0/9"]


def test_a_large_photo_is_known_again_among_the_probes():
    photos = [item(0, 0, draw_photo([0], 0, size=(2400, 1800)))]
    faces = load_dataset(photos, {"A": photos}, Framing.PHOTO, NETWORKS)
    assert (len(faces.copies), faces.probe_sets["A"]) == (1, [])


def test_leave_one_out_equals_a_fit_for_each_sample():
    faces, right = tensors(), 0
    table = np.stack([face.sample.pixels for face in faces])
    people = np.array([face.subject_id for face in faces])
    for left in range(len(table)):
        features = fit_pca(np.delete(table, left, axis=0), 5).project(table)
        gaps = np.linalg.norm(features - features[left], axis=1)
        gaps[left] = np.inf
        right += people[gaps.argmin()] == people[left]
    result = evaluate(faces, closed(splits.leave_one_out(faces, 400)), PCA, NETWORKS)
    assert 0 < right < len(table)
    assert (result.score.correct, len(result.score.answers)) == (right, len(table))


def test_leave_one_out_of_many_samples_still_tries_each_once_and_says_how():
    plan = splits.leave_one_out(tensors(), 10)
    assert len(plan.closed) == 6
    assert Counter(label for split in plan.closed for label in probed(split)).total() == 48
    assert "one sample of every person" in plan.notes[0]


def test_work_that_would_take_hours_is_refused_before_it_starts():
    faces = tensors(items(range(2), range(600)))
    with pytest.raises(TooLargeError, match=r"600 fits of 1,200 samples.*random split"):
        splits.leave_one_out(faces, 400)
    with pytest.raises(TooLargeError, match="fewer repeats"):
        splits.random_k(faces, None, 1000, 0)
    ranks = [(rank,) for rank in range(1, 501)]
    with pytest.raises(TooLargeError, match="fewer ranks"):
        run_study(faces, splits.random_k(faces, None, 5, 0), [PCA], ranks, 0.01, NETWORKS)


def test_more_samples_than_fit_in_memory_are_refused_early(monkeypatch):
    monkeypatch.setattr(gathering, "HELD_BYTES", 1000)
    with pytest.raises(TooLargeError, match="Evaluate a part"):
        tensors()


def test_too_many_probes_are_sampled_and_the_plan_says_so():
    plan = splits.limited(splits.first_k(tensors(), 2), 10)
    assert {len(split.probes) for split in (*plan.closed, *plan.open)} == {10}
    assert "10 of the 32 probes" in plan.notes[0]


def test_every_person_is_a_stranger_once_with_all_their_samples():
    strangers = Counter(
        probe.subject_id
        for split in splits.first_k(tensors(), 3).open
        for probe in split.probes
        if probe.subject_id not in split.subject_ids
    )
    assert strangers == dict.fromkeys(range(8), 6)


def test_a_refused_probe_is_an_error():
    gallery = items(range(3), range(4), draw_face)
    gallery[3] = item(0, 3, np.zeros((112, 92), np.uint8))
    faces = load_dataset(gallery, {}, Framing.CROPPED, NETWORKS)
    score = evaluate(faces, closed(splits.first_k(faces, 2)), CheckedRecipe(), NETWORKS).score
    assert (score.correct, len(score.answers)) == (5, 6)
    assert score.answers[1].outcome == "no_face"


def test_a_photo_of_two_people_cannot_be_enrolled_but_is_a_probe():
    faces = load_dataset([item(0, 0, draw_photo([0, 1], 0))], {}, Framing.PHOTO, NETWORKS)
    [face] = faces
    assert face.refusal
    assert face.sample


def test_a_sample_is_captured_once_whatever_is_compared(monkeypatch):
    captured, capture = Counter(), gathering.capture

    def counting(source, *arguments, **options):
        captured[source.label] += 1
        return capture(source, *arguments, **options)

    monkeypatch.setattr(gathering, "capture", counting)
    faces = tensors()
    run_study(faces, splits.random_k(faces, 3, 2, 0), [], [(1,), (2,)], 0.01, NETWORKS)
    assert captured == {face.label: 1 for face in faces}


def test_repeats_do_not_narrow_the_interval_as_new_probes_would():
    faces = tensors()
    score = evaluate(faces, closed(splits.random_k(faces, 3, 8, 0)), PCA, NETWORKS).score
    assert len(score.answers) == 8 * 24
    assert score.rank(1).trials <= 48
    assert score.rank(1).value == pytest.approx(score.correct / len(score.answers))
    assert score.rank(1).low < score.rank(1).value < score.rank(1).high
    assert score.deviation > 0


def test_reconstruction_errors_are_the_librarys():
    faces = tensors()
    plan = closed(splits.first_k(faces, 3))
    enrolled, probes = (
        [point(person, view) for person in range(8) for view in views]
        for views in (range(3), range(3, 6))
    )
    expected = [reconstruction_error(fit_pca(enrolled, 5), x) for x in (enrolled, probes)]
    assert list(evaluate(faces, plan, PCA, NETWORKS).losses) == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize(
    ("recipe", "modes"),
    [
        (CheckedRecipe("pca", standardize=True), 1),
        (CheckedRecipe("pca", class_means=True), 1),
        (CheckedRecipe("pca", lda=True), 1),
        (CheckedRecipe("2dpca"), 1),
        (CheckedRecipe("bdpca", keep=3), 2),
    ],
    ids=str,
)
@pytest.mark.parametrize("arranged", [closed, splits.in_sequences])
def test_a_sweep_equals_a_training_at_each_rank(recipe, modes, arranged):
    faces = tensors()
    plan = closed(arranged(splits.first_k(faces, 3)))
    points = sweep(MethodFitter.of(faces, recipe, NETWORKS), plan, recipe, [(2,), (4,)]).points
    assert [each.rank for each in points] == [(2,) * modes, (4,) * modes]
    for each in points:
        result = evaluate(faces, plan, replace(recipe, rank=each.rank), NETWORKS)
        assert [a.rank for a in each.score.answers] == [a.rank for a in result.score.answers]
        assert each.losses == pytest.approx(result.losses, abs=1e-4)


def test_a_sweep_fits_once_and_stops_at_the_highest_rank_there_is(monkeypatch):
    faces, fits, fit = tensors(), [], MethodFitter.fit
    monkeypatch.setattr(MethodFitter, "fit", lambda *a, **k: fits.append(a) or fit(*a, **k))
    bench, plan = MethodFitter.of(faces, PCA, NETWORKS), splits.first_k(faces, 3)
    points = sweep(bench, plan, PCA, [(1,), (10,), (50,), (90,)]).points
    assert [each.rank for each in points] == [(1,), (10,), (23,)]
    assert len(fits) == 1


def test_the_answers_are_the_servers(client):
    faces = load_dataset(items(range(6), range(5), draw_face), {}, Framing.CROPPED, NETWORKS)
    plan = splits.first_k(faces, 3)
    split, gallery = plan.open[0], client.create_gallery("staff", framing="cropped")
    list(gallery.enroll_many((str(face.subject_id), face.sample.pixels) for face in split.enrolled))
    gallery.train()
    result = evaluate(faces, replace(plan, open=[split]), CheckedRecipe(), NETWORKS)
    for answer in result.open_answers:
        served = gallery.identify(answer.probe.frames[0].sample.pixels)
        assert served.outcome == answer.outcome
        assert served.threshold == pytest.approx(answer.threshold, rel=1e-3)
        assert served.candidates[0].distance == pytest.approx(answer.nearest.distance, abs=1e-4)


@pytest.mark.parametrize(
    ("gallery", "reason"),
    [(items(views=[0]), "no sample is left"), (items([0]), "no answer could be wrong")],
)
def test_a_set_that_can_measure_nothing_is_refused(gallery, reason):
    with pytest.raises(InvalidInputError, match=reason):
        splits.first_k(tensors(gallery), None)
