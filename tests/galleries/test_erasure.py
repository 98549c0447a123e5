import sqlite3
from contextlib import closing

import numpy as np
import pytest

from facespace import errors
from facespace.arrays import to_message
from facespace.v1 import media_pb2, recognition_pb2
from facespace_store import arrays
from tests.people import enroll_staff, enroll_vectors, face, faces, nearest, vector
from tests.servers import until


def holds(directory, secret):
    return any(secret in path.read_bytes() for path in directory.iterdir() if path.is_file())


def query(server, sql):
    with closing(sqlite3.connect(server.data / "facespace.db")) as db:
        return db.execute(sql).fetchall()


@pytest.mark.parametrize("whole_gallery", [False, True])
def test_no_byte_of_an_erased_person_stays_on_disk(server, whole_gallery):
    with server.client() as client:
        staff = enroll_staff(client)
        staff.enroll("Xanthippe Q.", faces("Tony"), metadata={"badge": "B-77123"})
        staff.train()
        staff.train(method="pca", rank=10)
        sample_ids = [sample.id for sample in staff.samples("Xanthippe Q.")]
        [(features,)] = query(
            server, f"SELECT vector FROM features WHERE sample_id={sample_ids[0]}"
        )
        pixels = face("Tony", 0).tobytes()
        secrets = [b"Xanthippe", b"B-77123", pixels[600:700], pixels[5000:5100], features]
        assert all(holds(server.data, secret) for secret in secrets)

        if whole_gallery:
            assert not client.delete_gallery("staff").pending
        else:
            assert staff.delete_subject("Xanthippe Q.").samples == 4
        assert not any(holds(server.data, secret) for secret in secrets)
        until(lambda: not any(gallery.erasure_pending for gallery in client.galleries()))
        fitted = [arrays.decode(ids) for (ids,) in query(server, "SELECT fitted_ids FROM models")]
        assert len(fitted) == (not whole_gallery)
        assert not any(np.isin(ids, sample_ids).any() for ids in fitted)


def test_a_reader_in_the_way_shows_as_a_pending_erasure(server):
    with server.client() as client:
        staff = enroll_staff(client)
        with closing(sqlite3.connect(server.data / "facespace.db")) as reader:
            reader.execute("BEGIN")
            reader.execute("SELECT * FROM subjects").fetchall()
            assert staff.delete_subject("Edsger").pending
            assert staff.info().erasure_pending
        until(lambda: not staff.info().erasure_pending)
        assert not holds(server.data, b"Edsger")


def test_the_active_model_identifies_but_reveals_nothing_until_it_is_refitted(start, pause):
    with start(auto_retrain=False) as admin:
        vectors = enroll_vectors(admin, range(12))
        vectors.train(method="pca", rank=4)
        vectors.train(method="pca", rank=8)
        pause.after("fit")
        assert vectors.delete_subject("p3").pending
        with pause:
            assert [(m.version, m.erasure_pending) for m in vectors.models()] == [(2, True)]
            assert nearest(vectors, vector(4, 9)) == "p4"
            assert nearest(vectors, vector(3, 0)) != "p3"
            for reveal in (vectors.reconstruct, vectors.project):
                with pytest.raises(errors.NotReadyError, match="deleted"):
                    reveal(vector(4, 9))
            for reveal in (vectors.basis, vectors.eigenfaces, vectors.report):
                with pytest.raises(errors.NotReadyError, match="deleted"):
                    reveal()
        until(lambda: not vectors.info().erasure_pending)
        assert [(m.version, m.chosen.rank) for m in vectors.models()] == [(3, (8,))]
        with pytest.raises(errors.NotFoundError):
            vectors.rollback(2)


def test_many_deletions_share_one_refit_which_survives_a_restart_and_lowers_its_rank(start):
    with start(auto_retrain=False) as admin:
        vectors = enroll_vectors(admin, range(8), views=2)
        vectors.train(method="pca", rank=15)
        for person in range(4):
            vectors.delete_subject(f"p{person}")
    with start(auto_retrain=False) as admin:
        vectors = admin.gallery("vectors")
        until(lambda: not vectors.info().erasure_pending)
        assert vectors.model().chosen.rank == (7,)
        assert [run.cause for run in vectors.runs() if run.state == "succeeded"] == [
            "erasure",
            "requested",
        ]


def test_a_recipe_that_no_longer_fits_does_not_hold_up_an_erasure(admin):
    staff = enroll_staff(admin, 2)
    staff.train(method="pca", rank=5, lda=True)
    staff.delete_subject("Ada")
    until(lambda: not staff.info().erasure_pending)
    assert 1 not in [model.version for model in staff.models()]
    assert nearest(staff, face("Grace")) == "Grace"


def test_a_subject_goes_with_its_last_sample_and_the_models_with_the_last_subject(admin):
    staff = admin.gallery("staff")
    [sample] = staff.enroll("Ada", face("Ada")).samples
    staff.train()
    assert not staff.delete_sample(sample.sample_id).pending
    assert (list(staff.subjects()), staff.models()) == ([], [])
    assert staff.identify(face("Ada")).outcome == "unknown"
    assert staff.enroll("Ada", face("Ada")).samples[0].sample_id > sample.sample_id


@pytest.mark.parametrize("whole_gallery", [False, True])
def test_a_retried_enrolment_brings_nobody_back(admin, whole_gallery):
    image = media_pb2.Image(array=to_message(vector(1, 0)))
    request = recognition_pb2.EnrollRequest(
        gallery="vectors", subject="Ada", images=[image], request_id="first"
    )
    first = admin.recognition.Enroll(request, metadata=admin.metadata)
    if whole_gallery:
        admin.delete_gallery("vectors")
    else:
        admin.gallery("vectors").delete_subject("Ada")
    assert admin.recognition.Enroll(request, metadata=admin.metadata) == first
    assert sum(gallery.samples for gallery in admin.galleries()) == 0


def test_a_retried_deletion_spares_a_newcomer_of_the_same_name(admin):
    vectors = enroll_vectors(admin, range(2))
    request = recognition_pb2.DeleteSubjectRequest(gallery="vectors", subject="p0", request_id="1")
    admin.recognition.DeleteSubject(request, metadata=admin.metadata)
    vectors.enroll("p0", vector(9, 0))
    assert admin.recognition.DeleteSubject(request, metadata=admin.metadata).samples == 3
    assert vectors.subject("p0").samples == 1


def test_deleting_all_subjects_keeps_an_empty_gallery_that_can_be_filled_again(admin, tmp_path):
    staff, other = enroll_staff(admin), enroll_vectors(admin, range(2))
    staff.train()
    before = staff.info()
    assert staff.delete_all_subjects().samples == 24
    after = staff.info()
    assert (after.id, after.framing, after.shape) == (before.id, before.framing, before.shape)
    assert (after.subjects, after.samples, after.model_version) == (0, 0, None)
    assert [*staff.subjects(), *staff.samples(), *staff.models()] == []
    assert staff.identify(face("Ada")).candidates == ()
    assert next(admin.audit_log("staff")).action == "delete_all_subjects"
    assert (staff.delete_all_subjects().samples, len(list(other.samples()))) == (0, 6)
    assert staff.enroll("Grace", faces("Grace")).samples[0].sample_id == 25
    assert staff.identify(face("Grace")).subject == "Grace"
    admin.backup(tmp_path / "backup")
    admin.restore(tmp_path / "backup", replace=True)


def test_deleting_all_subjects_leaves_no_byte_of_them_and_cancels_the_run(client, pause, tmp_path):
    staff = enroll_staff(client)
    secrets = [b"Edsger", face("Ada", 0).tobytes()[600:700]]
    assert all(holds(tmp_path / "data", secret) for secret in secrets)
    pause.after("features")
    run = staff.start_training()
    with pause:
        staff.delete_all_subjects()
    with pytest.raises(errors.CancelledError):
        staff.wait(run.id)
    until(lambda: not staff.info().erasure_pending)
    assert not any(holds(tmp_path / "data", secret) for secret in secrets)
