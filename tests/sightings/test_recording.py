import io
import time
from datetime import UTC, date, datetime, timedelta

import numpy as np
import pytest
from PIL import Image

from facespace import Picture, errors
from facespace.v1 import sightings_pb2
from facespace_server.galleries.sightings import recorder
from facespace_server.imaging.drawn import draw_photo
from facespace_store import retention, sightings
from tests.people import blurred, enroll_staff, enroll_vectors, face, faces, vector
from tests.servers import until
from tests.sightings.strangers import labels, show, stranger


def names(gallery, **filters):
    return [sighting.subject for sighting in gallery.sightings(**filters)]


def test_nothing_is_kept_until_a_gallery_asks(admin):
    staff = enroll_staff(admin)
    staff.identify(face("Ada"))
    assert (staff.info().sighting_days, names(staff), staff.unknown_groups()) == (0, [], [])
    assert staff.keep_sightings(days=7).sighting_days == 7
    assert names(staff) == []
    staff.identify(face("Ada"))
    assert names(staff) == ["Ada"]


def test_a_sighting_has_its_time_label_box_subject_and_crop(client):
    staff = client.gallery("staff")
    staff.keep_sightings(days=1)
    for view in range(3):
        staff.enroll("Ada", draw_photo([0], view))
        staff.enroll("Grace", draw_photo([1], view))
    before = datetime.now(UTC)
    answers = staff.identify_faces(draw_photo([0, 20], 7, size=(1280, 720)), label="door")
    seen = list(staff.sightings(crops=True))
    assert {(each.subject, each.box, each.quality) for each in seen} == {
        (each.subject, each.box, each.quality) for each in answers
    }
    assert {each.subject for each in seen} == {"Ada", None}
    for each in seen:
        assert each.label == "door"
        assert before <= each.time <= datetime.now(UTC)
        crop = Image.open(io.BytesIO(each.crop))
        assert (crop.format, max(crop.size)) == ("JPEG", 192)
        assert staff.sighting(each.id).crop == each.crop
    assert [each.crop for each in staff.sightings()] == [None, None]


def test_every_way_of_asking_records_each_decided_face_once(staff):
    staff.identify(face("Ada"), label="identify")
    staff.identify_faces(face("Ada"), label="faces")
    staff.identify_sequence([blurred(face("Ada")), face("Ada"), face("Ada", 8)], label="sequence")
    list(staff.identify_many([Picture(face("Ada"), label="own label"), b"junk"]))
    list(staff.identify_many([Picture(face("Ada"), label="own label")], label="many"))
    staff.verify("Ada", face("Ada"), label="verified")
    staff.verify("Grace", face("Ada"), label="refused")
    staff.identify(np.zeros((112, 92), np.uint8), label="no face")
    assert [(each.label, each.subject) for each in staff.sightings()] == [
        ("refused", None),
        *((label, "Ada") for label in ("verified", "many", "own label", "sequence", "faces")),
        ("identify", "Ada"),
    ]
    assert all(each.quality.usable for each in staff.sightings())


def test_filters_and_pages_answer_who_came_and_when(staff, admin):
    for name, label in ("Ada", "door"), ("Grace", "door"), ("Ada", "desk"):
        staff.identify(face(name), label=label)
    show(staff, 20, [0])
    unknown, ada_at_desk, grace, ada = staff.sightings()
    assert list(staff.sightings("Ada")) == [ada_at_desk, ada]
    assert list(staff.sightings(label="door")) == [grace, ada]
    assert list(staff.sightings(known=False)) == [unknown]
    assert list(staff.sightings(known=True, since=grace.time)) == [ada_at_desk, grace]
    assert list(staff.sightings(until=grace.time)) == [ada]
    yesterday, next_week = date.today() - timedelta(1), date.today() + timedelta(7)
    assert len(names(staff, since=yesterday, until=next_week)) == 4
    assert len(names(staff, since=date.min, until=datetime.max)) == 4
    assert names(staff, since=next_week) == []

    came = [(each.subject, each.sightings, each.first_time) for each in staff.attendance()]
    assert came == [("Ada", 2, ada.time), ("Grace", 1, grace.time)]
    [at_desk] = staff.attendance(label="desk", crops=True)
    assert (at_desk.last_time, at_desk.latest) == (ada_at_desk.time, ada_at_desk)
    assert at_desk.latest.crop

    # A batch is decided at one moment, and a page may end within it.
    list(staff.identify_many(faces("Alan")))
    paged = admin._transport.pages
    request = sightings_pb2.ListSightingsRequest(gallery="staff", page_size=3)
    assert list(paged("ListSightings", request, "sightings", type(ada))) == list(staff.sightings())
    request = sightings_pb2.ListAttendanceRequest(gallery="staff", page_size=1)
    assert list(paged("ListAttendance", request, "subjects", type(at_desk))) == [
        *staff.attendance()
    ]


def test_sightings_follow_renames_merges_and_the_move_of_a_last_sample(staff):
    staff.enroll("Tony", face("Tony"))
    for name in "Ada", "Grace", "Alan", "Tony":
        staff.identify(face(name))
    staff.rename_subject("Ada", "Lovelace")
    staff.merge_subjects("Grace", into="Alan")
    staff.move_sample(next(staff.samples("Tony")).id, "Hoare")
    assert names(staff) == ["Hoare", "Alan", "Alan", "Lovelace"]


def test_a_sighting_that_is_still_queued_follows_a_merge(staff, held_back):
    with held_back():
        staff.identify(face("Grace"))
        staff.merge_subjects("Grace", into="Alan")
    assert names(staff) == ["Alan"]


def test_sightings_expire_by_themselves_and_do_not_come_back(staff, monkeypatch):
    staff.identify(face("Ada"))
    show(staff, 20, range(2))
    [group], sighting = staff.unknown_groups(), next(staff.sightings())
    with monkeypatch.context() as patch:
        patch.setattr(retention, "_DAY", 1e-6)
        assert (names(staff), [*staff.attendance()], staff.unknown_groups()) == ([], [], [])
        assert staff.info().sightings == 0
        for call in lambda: staff.sighting(sighting.id), lambda: staff.name_group(group.id, "X"):
            with pytest.raises(errors.NotFoundError, match="expired"):
                call()
        staff.keep_sightings(days=3000)
    assert names(staff) == []


def test_only_the_latest_are_kept_and_ids_are_never_reused(staff):
    assert staff.info().sighting_limit == 100_000
    staff.keep_sightings(days=7, limit=3)
    show(staff, 20, range(5))
    assert labels(staff.sightings()) == ["20/2", "20/3", "20/4"]
    assert staff.keep_sightings(days=7, limit=1).sightings == 1
    staff.keep_sightings(days=0)
    assert staff.keep_sightings(days=1).sighting_limit == 1
    show(staff, 20, [5])
    assert [each.id for each in staff.sightings()] == [6]


def test_what_is_queued_is_stored_before_the_server_stops(start, monkeypatch):
    monkeypatch.setattr(recorder, "_SECONDS_BETWEEN_WRITES", 600)
    with start() as admin:
        enroll_staff(admin).keep_sightings(days=7)
        admin.gallery("staff").identify(face("Ada"))
    with start() as admin:
        admin.gallery("staff").identify(face("Grace"))
        assert names(admin.gallery("staff")) == ["Grace", "Ada"]


def test_a_full_queue_drops_and_counts_and_holds_up_no_search(staff, held_back, monkeypatch):
    monkeypatch.setattr(recorder, "QUEUE_BYTES", 3 * recorder._LEAST_BYTES)
    with held_back():
        assert [staff.identify(face("Ada")).subject for _ in range(5)] == ["Ada"] * 5
        assert staff.info().dropped_sightings == 2
    assert (staff.info().sightings, staff.info().dropped_sightings) == (3, 2)
    staff.identify(face("Ada"))
    assert (staff.info().sightings, staff.info().dropped_sightings) == (4, 2)


def test_a_failure_to_store_is_counted_and_fails_no_search(local, monkeypatch):
    def fail(*_):
        raise errors.StorageFullError("The disk is full.")

    with monkeypatch.context() as patch:
        patch.setattr(sightings, "add", fail)
        assert local.identify(face("Ada")).subject == "Ada"
        assert local.info().dropped_sightings == 1
    local.identify(face("Grace"))
    assert names(local) == ["Grace"]


def test_no_label_of_an_image_fails_a_search_or_its_sighting(staff):
    assert staff.identify(Picture(face("Ada"), label="a\0b'; -- \N{SNOWMAN}")).subject == "Ada"
    assert labels(staff.sightings()) == ["a\N{REPLACEMENT CHARACTER}b'; -- \N{SNOWMAN}"]


def test_replicas_share_the_setting_the_sightings_and_the_drops(replicas, monkeypatch):
    a, b = replicas
    a.identify(face("Ada"))
    b.identify(face("Grace"))
    until(lambda: names(a) == names(b) == ["Grace", "Ada"])
    monkeypatch.setattr(recorder, "QUEUE_BYTES", 0)
    a.identify(face("Ada"))
    b.identify(face("Ada"))
    until(lambda: a.info().dropped_sightings == b.info().dropped_sightings == 2)


def test_a_gallery_with_nobody_enrolled_can_keep_sightings(client):
    lobby = client.create_gallery("lobby", framing="photo")
    lobby.keep_sightings(days=1)
    assert lobby.identify(draw_photo([20], 0)).outcome == "unknown"
    assert names(lobby) == [None]


def test_tensors_are_not_kept(client):
    with pytest.raises(errors.InvalidInputError, match="holds tensors"):
        enroll_vectors(client, range(4)).keep_sightings(days=1)
    client.gallery("later").keep_sightings(days=1)
    later = enroll_vectors(client, range(4), gallery="later")
    assert later.identify(vector(0, 9)).candidates
    assert (names(later), later.unknown_groups(), later.delete_subject("p0").sightings) == (
        [],
        [],
        0,
    )


def test_bad_input_is_refused_with_its_cause(local, client):
    refused = {
        "days is -1": lambda: local.keep_sightings(-1),
        "days is nan": lambda: local.keep_sightings(float("nan")),
        "up to 3,650": lambda: local.keep_sightings(1e9),
        "has no days": lambda: local.keep_sightings(None),
        "limit is 0": lambda: local.keep_sightings(1, limit=0),
        "limit is 1,000,000": lambda: local.keep_sightings(1, limit=2_000_000),
        "limit is 1,024": lambda: local.identify(stranger(20, 0), label="x" * 2000),
        "NUL": lambda: list(local.sightings(label="\0")),
        "datetime or a date": lambda: local.sightings(since=time.time()),
        "names no sighting": lambda: local.remove_from_group([]),
        "limit is 1,000": lambda: local.move_sightings(range(1001), None),
        "Nobody called": lambda: list(local.sightings("Nobody")),
        "no sighting 5": lambda: local.delete_sighting(5),
        "no gallery": lambda: client.gallery("absent").keep_sightings(0),
    }
    for cause, call in refused.items():
        with pytest.raises((errors.InvalidInputError, errors.NotFoundError), match=cause):
            call()
    assert local.info().sighting_days == 7
