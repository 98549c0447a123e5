import numpy as np
import pytest

from facespace_server.imaging.networks.embedder import unit
from facespace_server.recognition.calibration.tail import Tail
from facespace_server.recognition.grouping import linkage, selection
from facespace_server.recognition.grouping.embeddings import EmbeddedFaces
from facespace_server.recognition.grouping.linkage import Appearance
from tests import grid, grouping

STRANGERS = Tail.through({linkage.LOOSEST_SHARE: 0.45, 0.5: 1})


def faces_of(people, noise=0.5, seed=0):
    chance = np.random.default_rng(seed)
    vectors = chance.normal(size=(max(people) + 1, 32))[people]
    vectors += noise * chance.normal(size=vectors.shape)
    return EmbeddedFaces(unit(vectors).astype(np.float32), np.ones(len(people), np.float32))


def at_angles(*degrees):
    angles = np.radians(degrees)
    vectors = np.column_stack([np.cos(angles), np.sin(angles)]).astype(np.float32)
    return EmbeddedFaces(vectors, np.ones(len(degrees), np.float32))


def grouped(faces, appearances=None, known=None):
    appearances = appearances or [Appearance(scene) for scene in range(len(faces.scores))]
    return linkage.group(faces, appearances, STRANGERS, known=known).tolist()


def by_brute_force(vectors):
    groups = [[place] for place in range(len(vectors))]
    while True:
        means = np.array([vectors[each].mean(axis=0) for each in groups])
        to_centres = 1 - means @ unit(means).T
        distances = np.minimum(to_centres, to_centres.T) + 9 * np.eye(len(groups))
        one, other = sorted(np.unravel_index(distances.argmin(), distances.shape))
        if distances[one, other] > 0.45:
            lasts = {place: max(each) for each in groups for place in each}
            return [lasts[place] for place in range(len(vectors))]
        groups[one] += groups.pop(other)


@pytest.mark.parametrize("seed", range(3))
def test_the_groups_are_nearly_those_of_always_joining_the_very_nearest(seed):
    faces = faces_of(np.random.default_rng(seed).integers(80, size=250), 0.7, seed)
    assert min(grouping.bcubed(by_brute_force(faces.vectors), grouped(faces))) > 0.98


def test_a_face_between_two_people_does_not_chain_them():
    labels = grouped(at_angles(0, 1, 2, 45, 88, 89, 90))
    assert labels[0] == labels[2] != labels[4] == labels[6]


def test_a_face_can_join_a_group_when_it_is_too_far_from_each_of_its_faces():
    vectors = unit(np.array([[1, 0.6, 0], [1, -0.6, 0], [1, 0, 1.4]], np.float32))
    assert grouped(EmbeddedFaces(vectors[1:], np.ones(2))) == [0, 1]
    assert grouped(EmbeddedFaces(vectors, np.ones(3)), known=np.array([7, 7, 0])) == [2, 2, 2]


def test_many_frames_of_each_visit_still_make_one_group():
    visits = faces_of([0] * 5 + [1] * 5).vectors
    frames = unit(np.repeat(visits, 40, axis=0) + 0.01 * faces_of(range(400)).vectors)
    assert grouped(EmbeddedFaces(frames, np.ones(400))) == [199] * 200 + [399] * 200


def test_a_face_that_is_seen_all_day_hides_nobody_else():
    vectors = np.repeat(np.eye(32, dtype=np.float32)[:2], [1000, 2], axis=0)
    assert grouped(EmbeddedFaces(vectors, np.ones(1002)))[-3:] == [999, 1001, 1001]


def test_the_more_people_the_nearer_two_faces_must_be():
    pair = np.zeros((2, 32), np.float32)
    pair[:, :2] = at_angles(0, np.degrees(np.arccos(1 - 0.44))).vectors
    crowd = faces_of(range(5000))
    assert grouped(EmbeddedFaces(pair, np.ones(2))) == [1, 1]
    assert grouped(EmbeddedFaces(np.vstack([pair, crowd.vectors]), np.ones(5002)))[0] != 1


def test_faces_in_view_together_are_never_joined_even_through_others():
    alike = at_angles(0, 1, 3, 4)
    assert grouped(alike, [Appearance(1), Appearance(2), Appearance(3), Appearance(1)]) == [
        1,
        1,
        3,
        3,
    ]
    visits = [Appearance(1, 0, 9), Appearance(1, 20, 21), Appearance(2, 0, 9), Appearance(1, 8, 12)]
    assert grouped(alike, visits) == [1, 1, 3, 3]
    assert grouped(alike, [Appearance(1, start, start + 1) for start in (0, 2, 4, 6)]) == [3] * 4


def test_known_groups_stay_whole_and_a_new_face_can_join_two():
    assert grouped(at_angles(0, 100, 230), known=np.array([7, 7, 0])) == [1, 1, 2]
    assert grouped(at_angles(0, 60), known=np.array([7, 8])) == [0, 1]
    assert grouped(at_angles(0, 60, 30), known=np.array([7, 8, 0])) == [2, 2, 2]


def test_a_poor_face_joins_nothing_and_a_soft_one_must_be_nearer():
    near = at_angles(0, 54).vectors
    assert grouped(EmbeddedFaces(near, np.array([1, 1]))) == [1, 1]
    assert grouped(EmbeddedFaces(near, np.array([0.55, 0.55]))) == [0, 1]
    assert grouped(EmbeddedFaces(near[[0, 0]], np.array([1, 0.4]))) == [0, -1]


def test_the_faces_to_enrol_are_good_and_varied_and_not_from_the_fringe():
    faces = at_angles(0, 1, 2, 30, 31, 85)._replace(scores=np.array([0.9, 1, 0.9, 0.6, 0.8, 1]))
    assert selection.best_and_most_varied(faces, STRANGERS, 5) == [1, 4]


@pytest.mark.long
def test_the_protocol_is_grouped_precisely_at_any_size():
    real = grouping.faces()
    for faces in real, real.of(lambda who: not grid.is_for_tuning(who)):
        precision, f = grouping.grouped(faces)
        assert precision >= 0.99
        assert f >= 0.975
    assert grouping.grouped(real, listings=30).precision >= 0.985
    assert np.mean([grouping.grouped(each).precision for each in grouping.tenths(real)]) >= 0.99
    assert grouping.grouped(grouping.synthetic(real, 10 * len(real.people))).precision >= 0.99


def test_without_an_embedder_people_are_split_but_not_merged():
    assert (
        grouping.grouped(grouping.faces("orl", False), grouping.codec("orl", False)).precision
        >= 0.99
    )
