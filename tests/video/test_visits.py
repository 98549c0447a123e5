"""Who is named, in real videos and in composed ones."""

import itertools

import cv2
import numpy as np
import pytest

from facespace_server.imaging import Embedder
from facespace_server.recognition.recogniser import Recogniser
from tests import datasets, grid, videos
from tests.videos import Walk, names, picture, stays, timed


@pytest.fixture(scope="module")
def lfw():
    return datasets.people("lfw")


@pytest.fixture(scope="module")
def office(equipped, lfw):
    """Thirty people with three photos each."""
    gallery = equipped.gallery("office")
    items = ((who, file) for who, files in list(lfw.items())[:30] for file in files[:3])
    list(gallery.enroll_many(items, framing="photo"))
    return gallery


@pytest.fixture(scope="module")
def cast(lfw):
    """Two of the office and a stranger: each a name, or None, and a photo that is not enrolled."""
    people = list(lfw.items())
    return (
        (people[1][0], people[1][1][5]),
        (people[2][0], people[2][1][5]),
        (None, people[50][1][5]),
    )


@pytest.fixture
def shares(monkeypatch):
    """The share of the false match rate that each search takes."""
    taken, real = [], Recogniser.identify_views

    def noted(self, samples, rate, share):
        taken.append(share)
        return real(self, samples, rate, share)

    monkeypatch.setattr(Recogniser, "identify_views", noted)
    return taken


def standing(file):
    return picture([(file, (240, 180), 90)])


@pytest.mark.long
@pytest.mark.parametrize("stranger", "abcde")
def test_each_clip_gives_its_person_one_visit_and_the_stranger_no_name(equipped, stranger):
    enrolled = {who: files[0] for who, files in videos.clips().items() if who != stranger}
    gallery = videos.enroll_from_clips(equipped.gallery(f"without {stranger}"), enrolled)
    for who, files in videos.clips().items():
        for file in set(files) - set(enrolled.values()):
            expected = None if who == stranger else who
            assert names(gallery.watch(videos.read(file))) == [expected], file


@pytest.mark.parametrize(("scene", "people"), [("walking", 3), ("two-turning", 2)])
@pytest.mark.parametrize("mirrored", [False, True])
def test_a_scene_gives_a_visit_for_each_person(office, scene, people, mirrored):
    frames = videos.read(videos.scene(scene))
    frames = ((seconds, each[:, ::-1] if mirrored else each) for seconds, each in frames)
    assert names(office.watch(frames)) == [None] * people


@pytest.mark.long
def test_people_who_take_each_others_place_before_one_camera_keep_their_names(equipped):
    clips = videos.clips()
    enrolled = {who: files[0] for who, files in clips.items() if who != "b"}
    gallery = videos.enroll_from_clips(equipped.gallery("one spot"), enrolled)
    pictures = {who: [each for _, each in videos.read(clips[who][1])][::3] for who in clips}
    for pair in itertools.permutations(clips, 2):
        first, second = visits = list(gallery.watch(timed(pictures[pair[0]] + pictures[pair[1]])))
        assert names(visits) == [None if who == "b" else who for who in pair]
        assert first.end < len(pictures[pair[0]]) / videos.FPS <= second.start


@pytest.mark.long
def test_staff_who_walk_up_are_named_and_strangers_are_not(equipped):
    """A small draw of what `make accuracy` measures, so its bounds are looser."""
    draw, gallery = grid.badges(150), equipped.gallery("badges")
    list(gallery.enroll_many(draw.enrolled))
    known, strangers = (
        videos.attendance(gallery, [Walk(who, file, 2) for who, file in people[:20]])
        for people in (draw.known, draw.strangers)
    )
    assert known.right >= 85
    assert strangers.named == 0
    assert 0.95 <= known.visits <= 1.1
    assert 0.95 <= strangers.visits <= 1.1


@pytest.mark.parametrize("other", [1, 2], ids=["a colleague", "a stranger"])
@pytest.mark.parametrize("turn_back", [False, True], ids=["crossing", "meeting and turning back"])
def test_two_people_who_pass_behind_each_other_do_not_swap_names(office, cast, other, turn_back):
    (left_name, left), (right_name, right) = cast[0], cast[other]
    offsets = np.linspace(-150, 150, 45)
    offsets = -abs(offsets) if turn_back else offsets
    frames = [picture([(left, (240 + x, 180), 80), (right, (240 - x, 180), 84)]) for x in offsets]
    seen = []
    visits = list(office.watch(timed(frames), on_faces=seen.append))
    assert sorted(names(visits), key=str) == sorted([left_name, right_name], key=str)
    assert {face.subject for face in seen[-1]} == {left_name, right_name}
    for face in itertools.chain(*seen):
        x = offsets[round(face.end * videos.FPS)]
        if face.subject and abs(x) > 30:
            where = 240 + x if face.subject == left_name else 240 - x
            assert abs(face.box.x + face.box.width / 2 - where) < 25


def test_a_stranger_who_steps_into_a_named_persons_place_never_has_the_name(office, cast):
    (name, known), _, (_, stranger) = cast
    seen = []
    frames = stays((standing(known), 2), (standing(stranger), 2), (standing(known), 1))
    assert set(names(office.watch(frames, on_faces=seen.extend))) == {name, None}
    assert not any(face for face in seen if 2 <= face.end < 4)


def test_a_slow_dissolve_does_not_carry_a_name_to_a_stranger(office, cast):
    (name, known), _, (_, stranger) = cast
    one, other = standing(known), standing(stranger)
    fade = [cv2.addWeighted(one, 1 - part, other, part, 0) for part in np.linspace(0, 1, 45)]
    seen = []
    list(office.watch(timed([one] * 15 + fade + [other] * 15), on_faces=seen.append))
    assert (names(seen[5]), names(seen[-1])) == ([name], [None])


def test_an_arrival_comes_early_and_shares_its_visits_id(office, cast):
    (name, known), _, (_, stranger) = cast
    frames = stays((standing(known), 3), (picture([]), 4), (standing(stranger), 2))
    arrival, visit, unknown = office.watch(frames, arrivals=True)
    assert (arrival.subject, arrival.ended, arrival.id) == (name, False, visit.id)
    assert arrival.end < 0.5
    assert (visit.subject, visit.ended, visit.start) == (name, True, 0)
    assert visit.end == pytest.approx(3, abs=0.35)
    assert (unknown.outcome, unknown.ended) == ("unknown", True)
    assert unknown.explanation == "Nobody who is enrolled is near enough."


@pytest.mark.parametrize(("absence", "visits"), [(2, 1), (4, 2)])
def test_only_a_long_absence_ends_a_visit(office, cast, absence, visits):
    for name, file in cast[0], cast[2]:
        elsewhere = picture([(file, (380, 200), 70)])
        frames = stays((standing(file), 1), (picture([]), absence), (elsewhere, 1))
        assert names(office.watch(frames)) == [name] * visits


@pytest.mark.parametrize("hidden", [0, 1, 4])
def test_a_stranger_has_one_rate_to_spend_however_they_linger(office, cast, shares, hidden):
    pictures, _ = videos.procession([Walk("stranger", cast[2][1], 14, 8, hidden)])
    visits = list(office.watch(timed(pictures)))
    assert not any(visits)
    assert len(visits) == 1 or hidden == 4
    assert len(shares) > 2
    assert sum(shares) <= 1 + 0.01 * (len(visits) - 1)  # A return always gets a hundredth.


def test_a_short_visit_keeps_most_of_its_rate_for_its_best_views(office, cast, shares):
    pictures, _ = videos.procession([Walk("stranger", cast[2][1], 2)], pause=4)
    assert names(office.watch(timed(pictures))) == [None]
    assert shares[-1] > 0.8


def test_one_person_is_not_in_two_places(office, lfw):
    name, files = list(lfw.items())[1]
    both = picture([(files[0], (130, 180), 80), (files[5], (350, 180), 80)])
    visits = sorted(office.watch(stays((both, 2))), key=lambda visit: visit.box.x)
    assert names(visits) == [name, None]
    assert "Another face" in visits[1].explanation


def test_a_face_that_is_too_poor_is_a_visit_with_no_name_and_says_why(office, cast):
    [visit] = office.watch(stays((cv2.GaussianBlur(standing(cast[0][1]), (0, 0), 5), 2)))
    assert (visit.outcome, visit.candidates, visit.quality.problems) == (
        "unknown",
        (),
        ("blurred",),
    )
    assert "blurred" in visit.explanation


def test_a_named_face_is_embedded_about_once_a_second(office, cast, monkeypatch):
    name, file = cast[0]
    list(office.watch(stays((standing(file), 1))))
    embedded, real = [], Embedder.embed
    monkeypatch.setattr(Embedder, "embed", lambda *given: embedded.append(1) or real(*given))
    swaying = (picture([(file, (240 + 30 * np.sin(n / 10), 180), 90)]) for n in range(150))
    assert names(office.watch(timed(swaying))) == [name]
    assert 10 <= len(embedded) <= 25  # of 150 frames


def test_a_visit_goes_on_when_the_frames_change_size(office, cast):
    name, file = cast[0]
    large = cv2.resize(standing(file), None, fx=2, fy=2)
    grey = cv2.cvtColor(standing(file), cv2.COLOR_RGB2GRAY)
    assert names(office.watch(stays((standing(file), 1), (large, 1), (grey, 1)))) == [name]


def test_with_no_networks_drawn_people_are_still_told_apart(staff):
    frames = stays(*((videos.drawn(person), 1) for person in (0, 30, 1)))
    assert names(staff.watch(frames)) == ["Ada", None, "Grace"]
