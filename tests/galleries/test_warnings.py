import numpy as np
import pytest

from facespace import Client
from facespace.v1 import media_pb2, recognition_pb2
from facespace_server import embedded
from facespace_server.galleries.enrolment import warnings
from facespace_server.imaging.drawn import draw_face
from facespace_server.recognition import enrolment_check
from tests import datasets
from tests.people import NAMES, blurred, enroll_staff, enroll_vectors, face, faces, vector


def warned(gallery, items):
    """The kind and the other subject of each warning, by the position of its item."""
    return {
        position: [(warning.kind, warning.subject) for warning in item.warnings]
        for position, item in enumerate(gallery.enroll_many(items))
        if item.warnings
    }


@pytest.mark.parametrize("trained", [False, True])
def test_a_bulk_enrolment_warns_of_the_very_items_that_look_wrong(admin, trained):
    staff = enroll_staff(admin)
    if trained:
        staff.train()
    items = [("Alan", face("Alan")), ("New hire", face("Ada", 0)), ("Grace", draw_face(77, 0))]
    assert warned(staff, items) == {1: [("matches_other", "Ada")], 2: [("far_from_own", None)]}


def test_the_first_batch_of_a_gallery_is_compared_with_itself(client):
    staff = [(name, image) for name in NAMES[:5] for image in faces(name)]
    items = [("Grace", draw_face(77, 0)), *staff, ("New hire", face("Ada", 0))]
    expected = {0: [("far_from_own", None)], 21: [("matches_other", "Ada")]}
    assert warned(client.gallery("staff"), items) == expected
    assert warned(client.gallery("staff"), items) == expected, "a second run says the same"


def test_several_faces_of_a_namesake_do_not_vouch_for_each_other(client):
    done = enroll_staff(client).enroll("Grace", [draw_face(77, view) for view in range(3)])
    assert [(w.kind, w.sample_id) for w in done.warnings] == [
        ("far_from_own", sample.sample_id) for sample in done.samples
    ]


def test_a_person_far_back_in_a_long_stream_is_noticed_also_after_a_restart(start):
    people = [(f"p{person}", draw_face(person, 0)) for person in range(600)]
    with start() as client:
        found = warned(client.gallery("staff"), [*people, ("Again", people[3][1])])
        assert found[600] == [("matches_other", "p3")]
        assert client.gallery("staff").info().model_version is None
    with start() as client:
        [warning] = client.gallery("staff").enroll("Once more", people[5][1]).warnings
        assert warning.subject == "p5"


def test_a_folder_of_badges_warns_of_the_person_who_is_in_it_twice_and_of_few_others(tmp_path):
    everyone = datasets.people("lfw_wide")
    badges = [(name, photos[0]) for name, photos in everyone.items()][:1_600]
    with embedded(tmp_path / "data", networks=datasets.folder("networks")) as client:
        client.create_gallery("staff", framing="photo")
        found = warned(client.gallery("staff"), [*badges, ("Again", badges[7][1])])
    assert found.pop(1_600) == [("matches_other", badges[7][0])]
    assert len(found) <= 10


def test_photos_that_are_all_unlike_their_own_raise_few_warnings(client):
    photos = [(name, file) for name, own in datasets.split("lfw")[0].items() for file in own][:150]
    found = warned(client.create_gallery("news", framing="photo"), photos)
    assert sum(("far_from_own", None) in warnings for warnings in found.values()) <= 8


@pytest.mark.parametrize("recipe", [None, {}, {"method": "pca", "rank": 12}])
def test_a_poor_sample_causes_and_gets_no_warning_of_a_wrong_name(client, recipe):
    staff, poor = enroll_staff(client), blurred(face("Tony"))
    staff.enroll("Tony", poor)
    if recipe is not None:
        staff.train(**recipe)
    items = [("Frances", poor), ("Ada", poor), ("Tony", draw_face(77, 0))]
    found = warned(staff, items)
    assert found.pop(0) == found.pop(1) == [("poor_quality", None)]
    assert not {("far_from_own", None), ("matches_other", "Frances")} & set(found.get(2, []))
    others = [warning.subject for warning in staff.enroll("Twin", face("Tony")).warnings]
    assert not {"Tony", "Frances"} & set(others)


def test_someone_who_was_erased_or_renamed_is_not_named(client):
    staff = enroll_staff(client)
    staff.delete_subject("Ada")
    staff.rename_subject("Grace", "Amazing")
    items = [("One", face("Ada", 0)), ("Two", face("Grace", 0))]
    assert warned(staff, items) == {1: [("matches_other", "Amazing")]}


def test_an_enrolling_key_learns_no_name_from_a_bulk_warning(client):
    enroll_staff(client)
    with Client(client.address, key=client.create_key("desk", ["enroll"]).secret) as desk:
        [item] = desk.gallery("staff").enroll_many([("New hire", face("Ada", 0))])
    [warning] = item.warnings
    assert (warning.kind, warning.subject) == ("matches_other", None)
    assert "Ada" not in warning.message
    assert warning.other_sample_id is None


def test_a_batch_that_is_sent_again_gets_the_same_warnings(client):
    def item(name, pixels):
        array = media_pb2.Array(dtype="uint8", shape=pixels.shape, data=pixels.tobytes())
        return recognition_pb2.BulkEnrollItem(subject=name, image=media_pb2.Image(array=array))

    enroll_staff(client).train()
    items = [item("New hire", face("Ada", 0)), item("Grace", draw_face(77, 0))]
    batch = recognition_pb2.BulkEnrollRequest(gallery="staff", items=items, request_id="1")
    first, again = client.recognition.BulkEnroll(iter([batch] * 2), metadata=client.metadata)
    assert first == again
    assert all(result.warnings for result in again.results)


def test_past_the_bound_a_large_batch_is_compared_only_with_itself(client, monkeypatch):
    vectors = enroll_vectors(client, range(100))
    width = int(np.prod(vectors.train().feature_shape))
    monkeypatch.setattr(enrolment_check, "_FEW_FACES", 1)
    monkeypatch.setattr(enrolment_check, "_MOST_OPERATIONS", 3 * 3 * width)
    items = [("old", vector(0, 0)), ("new", vector(200, 0)), ("twin", vector(200, 0))]
    assert warned(vectors, items) == {2: [("matches_other", "new")]}
    assert warned(vectors, [("alone", vector(1, 0))]) == {0: [("matches_other", "p1")]}


def test_an_untrained_gallery_past_the_bound_is_not_described(client, monkeypatch):
    staff = enroll_staff(client)
    monkeypatch.setattr(warnings, "MOST_SAMPLES", 24)
    assert warned(staff, [("New hire", face("Ada", 0))]) == {}
