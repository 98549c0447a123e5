from contextlib import closing

import grpc
import numpy as np
import pytest

from facespace import Client, errors
from facespace.v1 import media_pb2, recognition_pb2
from facespace_server.imaging.drawn import draw_photo
from facespace_store import features, galleries, open_store
from tests.people import blurred, enroll_staff, enroll_vectors, face, vector


def answers(gallery, probe):
    """Each way to ask about one face."""
    [item] = gallery.identify_many([probe])
    return [gallery.identify(probe), *gallery.identify_faces(probe), *item.faces]


def test_every_answer_about_a_face_has_its_quality(client):
    staff = enroll_staff(client)
    for good in (*answers(staff, face("Ada")), staff.verify("Ada", face("Ada"))):
        assert (good.outcome, good.quality.usable, good.quality.problems) == ("match", True, ())
    probe = blurred(face("Ada"))
    for poor in (*answers(staff, probe), staff.verify("Ada", probe)):
        assert (poor.outcome, poor.quality.usable) == ("unknown", False)
        assert "blurred" in poor.quality.problems
        assert 0 <= poor.quality.score < 0.5
    assert "blurred" in repr(staff.identify(probe))


def test_a_face_has_its_quality_when_nobody_is_enrolled(client):
    staff = enroll_staff(client, 1)
    staff.delete_subject("Ada")
    kiosk = client.create_key("kiosk", ["identify"])
    probe = blurred(face("Ada"))
    with Client(client.address, key=kiosk.secret) as limited:
        verified = limited.gallery("staff").verify("Ada", probe)
    for result in (*answers(staff, probe), verified, staff.identify_sequence([probe])):
        assert (result.outcome, result.quality.usable) == ("unknown", False)
    assert staff.identify_sequence([probe, face("Ada")]).quality.usable


def test_tensors_and_pictures_with_no_face_have_no_quality(client):
    vectors, staff = enroll_vectors(client, range(6)), enroll_staff(client, 2)
    assert vectors.enroll("p0", vector(0, 8)).samples[0].quality is None
    assert vectors.identify(vector(0, 9)).quality is None
    assert vectors.verify("p0", vector(0, 9)).quality is None
    blank = np.zeros((112, 92), np.uint8)
    assert staff.identify(blank).quality is staff.verify("Ada", blank).quality is None


def test_only_an_admin_learns_anything_of_the_gallery_from_a_poor_face(client):
    staff, probe = enroll_staff(client), blurred(face("Ada"))
    assert staff.identify(probe).candidates
    with Client(client.address, key=client.create_key("kiosk", ["identify"]).secret) as kiosk:
        limited = kiosk.gallery("staff")
        for result in answers(limited, probe):
            assert (result.candidates, result.quality.usable) == ((), False)
        assert limited.verify("Ada", probe) == limited.verify("Nobody", probe)
        assert limited.verify("Ada", probe).distance is None


def test_a_photo_gallery_refuses_a_poor_face_and_says_what_to_do(client):
    staff, good, poor = client.gallery("staff"), draw_photo([0], 0), blurred(draw_photo([0], 1))
    with pytest.raises(errors.PoorQualityError, match=r"blurred.*sharper photo"):
        staff.enroll("Ada", [good, poor], framing="photo")
    assert client.galleries() == []
    refused, taken = staff.enroll_many([("Ada", poor), ("Ada", good)], framing="photo")
    assert type(refused.error) is errors.PoorQualityError
    assert refused.error.reason == "POOR_QUALITY"
    assert taken.sample.quality.usable
    assert staff.info().samples == 1


def test_a_client_that_knows_no_subreason_sees_a_poor_face_as_no_face(client):
    pixels = blurred(draw_photo([0], 1))
    client.create_gallery("staff", framing="photo")
    array = media_pb2.Array(dtype="uint8", shape=pixels.shape, data=pixels.tobytes())
    image = media_pb2.Image(array=array)
    request = recognition_pb2.EnrollRequest(gallery="staff", subject="Ada", images=[image])
    with pytest.raises(grpc.RpcError) as refusal:
        client.recognition.Enroll(request, metadata=client.metadata)
    trailers = dict(refusal.value.trailing_metadata())
    assert trailers == {"facespace-reason": "NO_FACE", "facespace-subreason": "POOR_QUALITY"}

    item = recognition_pb2.BulkEnrollItem(subject="Ada", image=image)
    batch = recognition_pb2.BulkEnrollRequest(gallery="staff", items=[item])
    [reply] = client.recognition.BulkEnroll(iter([batch]), metadata=client.metadata)
    failure = reply.results[0].failure
    assert (failure.reason, failure.subreason) == ("NO_FACE", "POOR_QUALITY")


def test_a_subreason_that_the_sdk_does_not_know_falls_back_to_its_reason():
    assert type(errors.error_for("NO_FACE", "", "NEWER")) is errors.NoFaceError


def test_a_cropped_gallery_stores_a_poor_face_with_a_warning(client):
    staff = enroll_staff(client, 2)
    done = staff.enroll("Ada", [face("Ada"), blurred(face("Ada"))])
    assert [sample.quality.usable for sample in done.samples] == [True, False]
    [warning] = done.warnings
    assert (warning.kind, warning.sample_id) == ("poor_quality", done.samples[1].sample_id)
    assert "blurred" in warning.message
    assert staff.subject("Ada").samples == 6


def poor_findings(gallery):
    return [finding for finding in gallery.audit() if finding.kind == "poor_sample"]


def test_the_audit_lists_poor_samples_and_what_their_subjects_have_left(admin):
    staff = enroll_staff(admin)
    one, other = (staff.enroll(n, blurred(face(n))).samples[0] for n in ("Ada", "Tony"))
    staff.train(method="pca", rank=12)
    found = poor_findings(staff)
    assert [(f.subject, f.sample_id, f.usable_samples, f.quality) for f in found] == [
        ("Ada", one.sample_id, 4, one.quality),
        ("Tony", other.sample_id, 0, other.quality),
    ]
    assert {(f.other_subject, f.distance) for f in found} == {(None, None)}


def test_the_audit_judges_the_samples_that_have_no_features(start, database, tmp_path):
    with start() as client:
        staff = enroll_staff(client)
        sample_id = staff.enroll("Tony", blurred(face("Tony"))).samples[0].sample_id
        staff.train()
    with closing(open_store(tmp_path / "data", database)) as store, store.write("staff") as db:
        features.delete(db, galleries.get(db, "staff"), [sample_id])
    with start() as client:
        [finding] = poor_findings(client.gallery("staff"))
    assert (finding.sample_id, finding.usable_samples) == (sample_id, 0)
