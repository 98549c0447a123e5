from concurrent.futures import ThreadPoolExecutor

import pytest

from facespace_server.recognition.audit import audit
from tests.recognition.galleries import Gallery, face, names

STAFF = Gallery.of(face, range(12), 4)


@pytest.fixture(scope="module")
def staff():
    return STAFF.serve()


def test_a_decision_lists_candidates_whether_or_not_it_matches(staff):
    known, stranger = staff.identify([face(3, 9), face(50, 0)], 3)
    assert (known.outcome, known.hits[0].subject_id) == ("match", 3)
    assert known.hits[0].distance <= known.threshold < stranger.hits[0].distance
    assert (stranger.outcome, len(stranger.hits)) == ("unknown", 3)
    assert staff.identify([], 3) == []


def test_threads_share_a_recogniser(staff):
    probes = [face(person, 8) for person in range(12)] * 4
    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(lambda probe: staff.identify([probe], 2), probes))
    assert found == [staff.identify([probe], 2) for probe in probes]


def test_a_subject_goes_to_the_nearest_face_of_a_group(staff):
    decisions = staff.identify_group([face(1, 9), face(2, 9), face(1, 0)], 1)
    assert [decision.outcome for decision in decisions] == ["unknown", "match", "match"]


def test_a_sequence_is_one_decision(staff):
    known, stranger = (
        staff.identify_sequence([face(person, view) for view in (7, 8, 9)], 1) for person in (5, 50)
    )
    assert (known.outcome, known.hits[0].subject_id, stranger.outcome) == ("match", 5, "unknown")


def test_verify_judges_only_the_claimed_subject(staff):
    assert [staff.verify(claim, face(4, 9)).outcome for claim in (4, 5)] == ["match", "unknown"]
    absent = staff.verify(99, face(4, 9))
    assert (absent.outcome, absent.hits) == ("unknown", [])


def test_class_means_are_searched_under_each_subject_s_first_sample():
    recogniser = STAFF.serve(method="pca", class_means=True)
    assert len(recogniser.index) == 12
    assert recogniser.identify([face(3, 2)], 1)[0].hits[0][:2] == (3, 12)


@pytest.mark.parametrize("people", [1, 3, 12])
def test_one_person_under_two_names_is_ambiguous_and_harms_nobody_else(people):
    recogniser = (
        Gallery.of(face, range(people), 4).plus(99, *[face(0, v) for v in range(4)]).serve()
    )
    assert recogniser.identify([face(0, 9)], 1)[0].outcome == "ambiguous"
    others = range(1, people)
    assert names(recogniser, [face(person, 9) for person in others]) == [*others]


@pytest.mark.parametrize("people", [4, 12])
def test_the_audit_finds_what_the_model_was_trained_on_wrongly(people):
    clean = Gallery.of(face, range(people), 4)
    muddled = clean.plus(1, face(2, 7)).plus(99, face(0, 7), face(0, 8))
    findings = {finding.kind: finding for finding in audit(muddled.serve())}
    assert findings["mislabel"][1:4] == (1, 2, len(clean.samples))
    assert findings["same_person"][1:3] == (0, 99)
    assert audit(clean.serve()) == []
