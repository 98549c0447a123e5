from functools import cache

import cv2
import numpy as np
import pytest

from facespace.errors import InvalidInputError
from facespace_server.imaging import FaceSample
from facespace_server.recognition.calibration.tail import Tail
from tests.recognition.galleries import Gallery, accepted, face, names, point

STRANGERS = [face(person, 0) for person in range(100, 250)]


@cache
def blurred(person, view):
    """Points whose people overlap, so that a threshold decides how many strangers match."""
    centre = np.random.default_rng(person).normal(size=12)
    noise = np.random.default_rng([person, view, 1]).normal(size=12)
    return FaceSample((centre + 0.2 * noise).astype(np.float32))


CROWD = [blurred(person, 0) for person in range(10_000, 13_000)]


def test_a_tail_reaches_past_its_data():
    distances = np.random.default_rng(0).random(2000) ** (1 / 6)
    tail = Tail.fit(distances, origin=0, pairs=len(distances))
    assert tail.distance(0.3) ** 6 == pytest.approx(0.3, rel=0.15)
    assert 1e-7 < tail.distance(1e-6) ** 6 < 1e-5


@pytest.mark.parametrize("options", [{}, {"method": "pca"}, {"method": "pca", "class_means": True}])
@pytest.mark.parametrize(("rate", "least"), [(0.01, 0.0035), (0.1, 0.05)])
def test_strangers_match_at_a_little_under_the_rate_asked_for(options, rate, least):
    recogniser = Gallery.of(blurred, range(100), 3).serve(**options)
    assert least < accepted(recogniser, CROWD, rate) <= rate


def test_the_rate_holds_when_the_gallery_grows_thirtyfold():
    model = Gallery.of(blurred, range(30), 3).train(false_match_rate=0.02)
    assert accepted(Gallery.of(blurred, range(900), 3).served_by(model), CROWD) < 0.03


def test_a_tail_is_no_lighter_than_the_pairs_that_were_seen():
    distances = np.random.default_rng(0).uniform(0.9, 1.1, 100_000)
    distances[:8] = 0.5
    assert Tail.fit(distances, origin=0, pairs=len(distances)).distance(5e-5) <= 0.5


@pytest.mark.parametrize("people", [400, 1600])
def test_one_sample_each_keeps_the_rate_and_reports_it(people):
    recogniser = Gallery.of(blurred, range(people), 1).serve()
    measured, reported = accepted(recogniser, CROWD), recogniser.model.report.false_match
    assert 0.003 < measured < 0.015
    assert reported.low <= measured <= reported.high < 0.03


def test_a_few_people_under_two_names_do_not_tighten_the_threshold_for_everyone():
    clean = muddled = Gallery.of(point, range(400), 1)
    for person in range(3):
        muddled = muddled.plus(1000 + person, point(person, 1))
    assert muddled.train().threshold(400) == pytest.approx(clean.train().threshold(400), rel=0.05)


def test_more_samples_of_the_same_subjects_tighten_the_threshold():
    model = Gallery.of(blurred, range(100), 1).train()
    assert accepted(Gallery.of(blurred, range(100), 20).served_by(model), CROWD) < 0.015


def test_a_handful_of_trials_is_not_shown_as_a_perfect_score():
    few = Gallery.of(point, range(30), 1).plus(0, point(0, 1)).train().report
    assert few.recognition is few.rank1 is None
    some = Gallery.of(point, range(12), 2).train().report
    assert str(some.recognition) == "24 of 24 (at least 86.2%)"


def test_verify_and_sequences_keep_to_the_rate():
    recogniser = Gallery.of(blurred, range(60), 3).serve(false_match_rate=0.05)
    claims = [recogniser.verify(n % 60, probe).outcome for n, probe in enumerate(CROWD)]
    assert 0.025 < claims.count("match") / len(claims) < 0.07
    for length in (1, 3, 12):
        walks = ([blurred(who, view) for view in range(length)] for who in range(1000, 1400))
        outcomes = [recogniser.identify_sequence(walk, 1).outcome for walk in walks]
        assert outcomes.count("match") / len(outcomes) < 0.08


@pytest.mark.parametrize("people", [2, 10])
def test_the_threshold_tightens_with_more_subjects_and_a_lower_rate(people):
    model = Gallery.of(face, range(people), 2).train()
    assert model.threshold(10**6) < model.threshold(10, 0.001) < model.threshold(10)
    assert model.threshold(10) < model.verify_threshold()
    with pytest.raises(InvalidInputError, match="false_match_rate is 0"):
        model.threshold(10, 0)


@pytest.mark.parametrize("people", [1, 2, 3, 5])
@pytest.mark.parametrize("views", [1, 4])
def test_a_tiny_gallery_knows_its_people_and_refuses_strangers(people, views):
    recogniser = Gallery.of(face, range(people), views).serve()
    assert names(recogniser, [face(person, 9) for person in range(people)]) == [*range(people)]
    assert accepted(recogniser, STRANGERS) <= 0.03


@pytest.mark.parametrize("people", [2, 3])
@pytest.mark.parametrize(
    "options",
    [
        {"method": "pca"},
        {"method": "pca", "lda": True},
        {"method": "pca", "class_means": True},
        {"method": "pca", "metric": "cosine", "rank": (3,)},
        {"method": "bdpca"},
    ],
)
def test_a_named_method_is_safe_in_a_tiny_gallery(people, options):
    assert accepted(Gallery.of(face, range(people), 4).serve(**options), STRANGERS) <= 0.03


@pytest.mark.parametrize("people", [1, 2, 3])
def test_a_tiny_gallery_of_vectors_knows_its_people_and_refuses_strangers(people):
    recogniser = Gallery.of(point, range(people), 6).serve()
    assert accepted(recogniser, [point(0, view) for view in range(10, 50)]) > 0.8
    assert accepted(recogniser, [point(person, 0) for person in range(10, 200)]) == 0


@pytest.mark.parametrize("fitted", [2, 5, 9])
def test_a_small_gallery_s_model_serves_a_much_larger_one(fitted):
    recogniser = Gallery.of(face, range(40), 3).served_by(
        Gallery.of(face, range(fitted), 3).train()
    )
    found = names(recogniser, [face(person, 9) for person in range(40)])
    assert np.mean([name == person for person, name in enumerate(found)]) >= 0.85
    assert accepted(recogniser, STRANGERS) <= 0.03


@pytest.mark.parametrize("people", [1, 12])
def test_a_picture_of_no_face_never_matches(people):
    chance = np.random.default_rng(0)
    grains = (chance.integers(0, 256, (side, side), np.uint8) for side in [*range(1, 100)])
    clouds = [
        FaceSample(cv2.resize(grain, (92, 112), interpolation=cv2.INTER_CUBIC)) for grain in grains
    ]
    assert accepted(Gallery.of(face, range(people), 3).serve(), clouds) == 0
