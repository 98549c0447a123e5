import numpy as np
import pytest

from facespace import errors
from facespace_server.imaging.drawn import draw_photo
from tests.people import enroll_staff, enroll_vectors, face, nearest, vector


def test_a_rename_and_new_metadata_show_in_the_next_answer(admin):
    staff = enroll_staff(admin)
    staff.train()
    staff.rename_subject("Ada", "Ada Lovelace")
    staff.set_metadata("Ada Lovelace", {"floor": "2"})
    best = staff.identify(face("Ada")).candidates[0]
    assert (best.subject, best.metadata) == ("Ada Lovelace", {"floor": "2"})
    staff.set_metadata("Ada Lovelace", {})
    assert staff.identify(face("Ada")).candidates[0].metadata == {}
    with pytest.raises(errors.AlreadyExistsError, match="merge"):
        staff.rename_subject("Grace", "Alan")


def test_the_audit_finds_one_person_under_two_names_and_a_merge_mends_it(admin):
    staff = enroll_staff(admin)
    staff.enroll("A. Lovelace", [face("Ada", view) for view in (5, 6, 7)], metadata={"a": "1"})
    finding = staff.audit()[0]
    assert {finding.subject, finding.other_subject} == {"Ada", "A. Lovelace"}
    merged = staff.merge_subjects("A. Lovelace", "Ada")
    assert (merged.samples, merged.metadata, staff.info().subjects) == (7, {"a": "1"}, 6)
    assert nearest(staff, face("Ada", 6)) == "Ada"


def test_class_means_follow_every_change(start):
    with start(auto_retrain=False) as admin:
        vectors = enroll_vectors(admin, range(12))
        vectors.train(method="pca", rank=8, class_means=True)
        vectors.enroll("p20", [vector(20, 0), vector(20, 1)])
        vectors.delete_sample(vectors.enroll("p20", vector(20, 2)).samples[0].sample_id - 2)
        vectors.merge_subjects("p0", "p20")
        members = [vector(20, 1), vector(20, 2), *(vector(0, view) for view in range(3))]
        answer = vectors.identify(np.mean(members, axis=0), top_k=100)
        assert (answer.candidates[0].subject, len(answer.candidates)) == ("p20", 12)
        assert answer.candidates[0].distance < 1e-3
    with start(auto_retrain=False) as admin:
        again = admin.gallery("vectors").identify(np.mean(members, axis=0), top_k=100)
        assert again.candidates == answer.candidates


def test_a_gallery_is_made_once_with_the_shape_that_it_was_given(admin):
    lab = admin.create_gallery("lab", framing="cropped", shape=(56, 46))
    with pytest.raises(errors.AlreadyExistsError):
        admin.create_gallery("lab")
    assert lab.identify(face("Ada")).outcome == "unknown"
    lab.enroll("Ada", face("Ada"))
    assert lab.sample(1).pixels.shape == (56, 46)


def test_what_does_not_exist_is_named(admin):
    staff = enroll_staff(admin, 1)
    for call, name in [
        (lambda: admin.gallery("stuff").identify(face("Ada")), "stuff"),
        (lambda: staff.verify("Eve", face("Ada")), "Eve"),
        (lambda: staff.delete_subject("Eve"), "Eve"),
        (lambda: staff.delete_sample(2**40), str(2**40)),
        (lambda: staff.model(7), "7"),
        (lambda: staff.run(9), "9"),
    ]:
        with pytest.raises(errors.NotFoundError, match=name):
            call()


def test_a_sample_of_a_photo_says_where_its_face_is(client):
    photos = client.gallery("photos")
    photos.enroll("Ada", draw_photo([0], 1), framing="photo")
    [listed], whole = photos.samples(), photos.sample(1)
    assert listed.box == whole.box
    x, y, width, height = whole.box
    centre = np.array([y + height / 2, x + width / 2]) / whole.pixels.shape[:2]
    assert np.allclose(centre, 0.5, atol=0.1)
    assert enroll_staff(client, 1).sample(1).box is None
