"""Moving a sample to another subject."""

import numpy as np
import pytest

from facespace import errors
from facespace.v1.recognition_pb2 import MoveSampleRequest
from tests.people import enroll_vectors, nearest, vector

PCA = {"method": "pca", "rank": 8}


def counts(gallery):
    return {subject.name: subject.samples for subject in gallery.subjects()}


def test_a_moved_sample_answers_with_its_new_name_also_after_a_restart(start):
    with start(auto_retrain=False) as admin:
        vectors = enroll_vectors(admin, range(12))
        vectors.train(**PCA)
        [stray] = vectors.enroll("p0", vector(20, 0)).samples
        moved = vectors.move_sample(stray.sample_id, " p1 ")
        assert (moved.id, moved.subject) == (stray.sample_id, "p1")
        assert (nearest(vectors, vector(20, 1)), nearest(vectors, vector(0, 9))) == ("p1", "p0")
        assert vectors.move_sample(stray.sample_id, " Grace").subject == "Grace"
        assert nearest(vectors, vector(20, 1)) == "Grace"
        assert (vectors.info().subjects, vectors.info().samples) == (13, 37)
        vectors.enroll("Alan", vector(21, 0))
    with start(auto_retrain=False) as admin:
        vectors = admin.gallery("vectors")
        assert [nearest(vectors, vector(person, 1)) for person in (20, 21)] == ["Grace", "Alan"]


def test_a_subject_goes_with_its_last_sample_and_the_gallery_still_restores(admin, tmp_path):
    vectors = enroll_vectors(admin, range(12), views=1)
    vectors.train(**PCA)
    vectors.move_sample(1, "p1")
    vectors.move_sample(3, "Grace")
    assert list(counts(vectors).items())[:2] == [("p1", 2), ("p3", 1)]
    admin.backup(tmp_path / "backup")
    admin.restore(tmp_path / "backup", replace=True)
    names = {each.subject for each in vectors.identify(vector(0, 9), top_k=100).candidates}
    assert names == counts(vectors).keys()
    assert (len(names), vectors.info().subjects, "Grace" in names) == (11, 11, True)


def test_a_moved_sample_is_a_duplicate_for_its_new_subject_alone(admin):
    vectors = enroll_vectors(admin, range(2))
    vectors.move_sample(1, "p1")
    [again] = vectors.enroll("p1", vector(0, 0)).samples
    assert (again.duplicate, again.sample_id) == (True, 1)
    [copy] = vectors.enroll("p0", vector(0, 0)).samples
    assert not copy.duplicate
    vectors.move_sample(copy.sample_id, "p1")
    assert counts(vectors) == {"p0": 2, "p1": 5}


def test_both_class_means_follow_a_move(start):
    with start(auto_retrain=False) as admin:
        vectors = enroll_vectors(admin, range(12))
        vectors.train(**PCA, class_means=True)
        vectors.move_sample(1, "p5")  # Each mean is indexed under its subject's lowest sample id.
        members = {
            "p0": [vector(0, 1), vector(0, 2)],
            "p5": [vector(0, 0), *(vector(5, view) for view in range(3))],
        }
        for name, own in members.items():
            found = vectors.identify(np.mean(own, axis=0), top_k=100).candidates
            assert (found[0].subject, len(found)) == (name, 12)
            assert found[0].distance < 1e-3


@pytest.mark.parametrize("step", ["fit", "features", "load"])
def test_a_move_made_during_training_is_in_the_new_model(start, pause, step):
    with start(auto_retrain=False) as admin:
        vectors = enroll_vectors(admin, range(12), views=1)
        pause.after(step)
        run = vectors.start_training(**PCA)
        with pause:
            vectors.move_sample(1, "Grace")
        vectors.wait(run.id)
        assert nearest(vectors, vector(0, 9)) == "Grace"
    with start(auto_retrain=False) as admin:
        assert nearest(admin.gallery("vectors"), vector(0, 9)) == "Grace"


def test_a_move_is_audited_and_its_repeat_changes_nothing(admin):
    vectors = enroll_vectors(admin, range(3))
    request = MoveSampleRequest(gallery="vectors", sample_id=1, subject="p1", request_id="once")
    admin.recognition.MoveSample(request, metadata=admin.metadata)
    vectors.move_sample(1, "p2")
    vectors.move_sample(1, "p2")
    admin.recognition.MoveSample(request, metadata=admin.metadata)
    assert vectors.sample(1).subject == "p2"
    moves = [event for event in admin.audit_log() if event.action == "move_sample"]
    assert [(event.target, event.target_ids) for event in moves] == [("sample", (1,))] * 2


def test_a_refused_move_makes_no_subject(admin):
    vectors = enroll_vectors(admin, range(1))
    with pytest.raises(errors.NotFoundError, match="sample 99"):
        vectors.move_sample(99, "Grace")
    with pytest.raises(errors.InvalidInputError, match="empty"):
        vectors.move_sample(1, " ")
    assert counts(vectors) == {"p0": 3}
