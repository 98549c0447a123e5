"""The call's rules: over HTTP and gRPC, through changes to the gallery, and with many cameras."""

import gc
import io
import math
import queue
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import grpc
import httpx
import numpy as np
import pytest

from facespace import Client, errors
from facespace.v1 import video_pb2 as pb
from facespace.v1.media_pb2 import Image
from facespace.v1.video_pb2_grpc import VideoStub
from facespace_server import embedded
from facespace_server.api import admission, video
from facespace_server.api.calls import OpenCall
from facespace_server.imaging import FaceSample
from facespace_server.recognition.video import OpenVisit
from tests.imaging.composites import as_jpeg
from tests.people import enroll_staff, enroll_vectors
from tests.servers import until
from tests.videos import drawn, enroll_drawn, names, stays

ADA, GRACE, STRANGER, NOBODY = drawn(0), drawn(1), drawn(30), drawn()


class Browser:
    """Sends each frame in a call of its own."""

    def __init__(self, client, key=None):
        headers = {"authorization": f"Bearer {key or client.key}"}
        url = client.server_info().http_url
        self.http = httpx.Client(base_url=url, headers=headers, trust_env=False, timeout=120)
        self.watch_id = ""

    def post(self, picture=None, gallery="staff", **fields):
        body = as_jpeg(picture) if isinstance(picture, np.ndarray) else picture
        fields.setdefault("watch_id", self.watch_id)
        reply = self.http.post(f"/v1/galleries/{gallery}/watch", params=fields, content=body)
        if reply.is_error:
            raise errors.error_for(**reply.json())
        self.watch_id = reply.json()["watch_id"]
        return reply.json()


class Camera:
    """An open stream, with no SDK."""

    def __init__(self, client):
        self._outbox = queue.SimpleQueue()
        requests = iter(self._outbox.get, None)
        self.stream = VideoStub(client.channel).Watch(requests, metadata=client.metadata)

    def send(self, picture=None, **fields):
        image = None if picture is None else Image(encoded=as_jpeg(picture))
        self._outbox.put(pb.WatchRequest(gallery="staff", image=image, **fields))
        return next(self.stream)


def with_change(change, first=ADA, then=ADA):
    """Frames between which the gallery changes."""
    for seconds, picture in stays((first, 2), (then, 2)):
        if seconds == 2:
            change()
        yield seconds, picture


def test_a_browser_gets_the_same_decisions(client, staff):
    frames = [(s, as_jpeg(p)) for s, p in stays((ADA, 1), (STRANGER, 3), (NOBODY, 4), (GRACE, 1))]
    browser = Browser(client)
    replies = [browser.post(file, seconds=seconds) for seconds, file in frames]
    replies.append(browser.post(end=True))
    over_http = [
        (each["subject"], each["start"], each["end"], each["ended"], each["threshold"])
        for reply in replies
        for each in reply["arrivals"] + reply["visits"]
    ]
    visits = list(staff.watch(frames, arrivals=True))
    assert over_http == [(v.subject, v.start, v.end, v.ended, v.threshold) for v in visits]
    assert names(visit for visit in visits if visit.ended) == ["Ada", None, "Grace"]
    first, named, stranger = (replies[number]["faces"][0] for number in (0, 14, 59))
    assert (first["pending"], first["explanation"]) == (True, "It is too early to tell.")
    assert (named["id"], named["subject"], named["explanation"]) == (first["id"], "Ada", "")
    assert (stranger["pending"], stranger["outcome"]) == (False, "unknown")
    with pytest.raises(errors.NotFoundError, match="no such watch"):
        browser.post(ADA)


def test_one_frame_with_no_time_is_a_whole_watch(client, staff):
    [visit] = Browser(client).post(ADA, end=True)["visits"]
    assert (visit["subject"], visit["ended"]) == ("Ada", True)


def test_a_stream_needs_no_watch_id_and_another_can_continue_it(client, staff):
    camera = Camera(client)
    replies = [camera.send(ADA, seconds=number / 3) for number in range(4)]
    camera.stream.cancel()
    [arrival] = [each for reply in replies for each in reply.arrivals]
    [visit] = Camera(client).send(watch_id=replies[0].watch_id, end=True).visits
    assert (visit.id, visit.subject) == (arrival.id, "Ada")


def test_a_watch_is_bound_to_its_key_and_its_gallery(client, staff):
    enroll_drawn(client, 1, "other")
    browser, thief = Browser(client), Browser(client, client.create_key("b", ["admin"]).secret)
    browser.post(ADA, seconds=0)
    with pytest.raises(errors.NotFoundError, match="another replica"):
        thief.post(watch_id=browser.watch_id, end=True)
    with pytest.raises(errors.NotFoundError):
        browser.post(gallery="other", end=True)
    assert browser.post(end=True)["visits"][0]["subject"] == "Ada"


def test_a_repeated_request_gets_the_same_reply(client, staff):
    browser = Browser(client)
    browser.post(ADA, seconds=0, number=1)
    reply = browser.post(seconds=5, number=2)
    assert len(reply["visits"]) == 1
    assert browser.post(seconds=5, number=2) == reply
    assert browser.post(seconds=5, number=3)["visits"] == []


@pytest.mark.parametrize("seconds", [0.5, math.nan, math.inf, 1.8e12])
def test_a_wrong_time_is_refused_and_loses_nothing(client, staff, seconds):
    browser = Browser(client)
    browser.post(ADA, seconds=1)
    with pytest.raises(errors.InvalidInputError, match="frame's time"):
        browser.post(ADA, seconds=seconds)
    assert browser.post(end=True)["visits"][0]["subject"] == "Ada"


def test_an_unreadable_frame_fails_alone(client, staff):
    browser = Browser(client)
    assert "not an image" in browser.post(b"noise", seconds=0)["failure"]["message"]
    before = browser.post(ADA, seconds=1)
    torn = browser.post(as_jpeg(ADA)[:900], seconds=2)
    assert "truncated" in torn["failure"]["message"]
    assert browser.post(end=True)["visits"][0]["id"] == before["faces"][0]["id"]


def test_a_frame_past_the_limit_is_refused(client, staff):
    with pytest.raises(errors.TooLargeError, match="The frame has"):
        Browser(client).post(bytes(33 << 20))


def test_only_a_gallery_of_photos_can_be_watched(client):
    cropped = enroll_staff(client, 3)
    client.create_gallery("empty")
    for gallery, error, words in (
        (cropped, errors.InvalidInputError, "galleries convert"),
        (enroll_vectors(client, range(2)), errors.InvalidInputError, "tensors"),
        (client.gallery("empty"), errors.NobodyEnrolledError, "Enrol"),
        (client.gallery("absent"), errors.NotFoundError, "absent"),
    ):
        with pytest.raises(error, match=words):
            list(gallery.watch(stays((ADA, 1))))
    cropped.convert()
    assert len(list(cropped.watch(stays((ADA, 1))))) == 1


def test_a_key_that_only_identifies_learns_no_name_but_a_matched_one(client, staff):
    frames, seen = list(stays((STRANGER, 2), (ADA, 1))), []
    assert all(visit.candidates for visit in staff.watch(frames))
    with Client(client.address, key=client.create_key("door", ["identify"]).secret) as door:
        visits = list(door.gallery("staff").watch(frames, arrivals=True, on_faces=seen.extend))
        assert names(visits) == ["Ada", None, "Ada"]
        assert not any(visit.candidates for visit in seen + visits if not visit)
        with pytest.raises(errors.PermissionDeniedError, match="loosen"):
            list(door.gallery("staff").watch(frames, false_match_rate=0.5))


def test_a_revoked_key_stops_its_cameras(client, staff):
    key = client.create_key("door", ["identify"])
    with Client(client.address, key=key.secret) as door:
        idle, visits = Camera(door), []
        idle.send(ADA, seconds=0)
        with pytest.raises(errors.AuthenticationError):
            visits.extend(
                door.gallery("staff").watch(with_change(lambda: client.revoke_key(key.id)))
            )
        assert [(visit.subject, visit.end < 2) for visit in visits] == [("Ada", True)]
        assert idle.stream.code() is grpc.StatusCode.CANCELLED


def test_a_visit_outlasts_a_training(staff):
    arrival, visit = staff.watch(with_change(staff.train), arrivals=True)
    assert (visit.id, visit.subject, visit.start) == (arrival.id, "Ada", 0)


def test_a_visit_follows_a_rename_and_a_merge(staff):
    renamed = with_change(lambda: staff.rename_subject("Ada", "Lovelace"))
    assert names(staff.watch(renamed, arrivals=True)) == ["Ada", "Lovelace"]
    staff.enroll("Countess", drawn(9))
    merged = with_change(lambda: staff.merge_subjects("Lovelace", "Countess"))
    assert names(staff.watch(merged, arrivals=True)) == ["Lovelace", "Countess"]


@pytest.mark.parametrize("then", [ADA, NOBODY], ids=["in view", "just gone"])
def test_an_erased_name_is_never_given_out_again(staff, then):
    seen = []
    frames = with_change(lambda: staff.delete_subject("Ada"), then=then)
    [visit] = staff.watch(frames, on_faces=seen.extend)
    later = [visit, *(face for face in seen if face.end >= 2)]
    assert not any(later)
    assert not any(each.subject in ("Ada", "") for face in later for each in face.candidates)


def test_in_a_replaced_gallery_the_same_ids_do_not_keep_a_name(client, staff, tmp_path):
    with embedded(tmp_path / "elsewhere") as other:
        other.gallery("staff").enroll(
            "Grace", [drawn(1, view=v) for v in range(3)], framing="photo"
        )
        other.backup(backup := io.BytesIO())
    frames = with_change(lambda: client.restore(io.BytesIO(backup.getvalue()), replace=True))
    assert names(staff.watch(frames, arrivals=True)) == ["Ada", None]


def test_someone_who_is_enrolled_while_in_view_gets_their_name(staff):
    frames = with_change(lambda: staff.enroll("Mary", STRANGER), STRANGER, STRANGER)
    arrival, visit = staff.watch(frames, arrivals=True)
    assert (arrival.subject, visit.subject, visit.start) == ("Mary", "Mary", 0)
    assert 2 <= arrival.end < 3.2


def test_an_abandoned_watch_expires_and_one_with_an_open_stream_does_not(
    client, staff, monkeypatch
):
    browser, camera = Browser(client), Camera(client)
    camera.send(ADA, seconds=0)
    abandoned = browser.post(GRACE, seconds=0)["faces"][0]["id"]
    monkeypatch.setattr(video, "_IDLE_SECONDS", 0)
    until(lambda: abandoned not in {visit.id for visit in alive(OpenVisit)}, 30)
    with pytest.raises(errors.NotFoundError):
        browser.post(end=True)
    assert names(camera.send(end=True).visits) == ["Ada"]


def test_a_key_has_so_many_watches_and_its_idle_ones_make_room(client, staff, monkeypatch):
    browser = Browser(client)
    monkeypatch.setattr(video, "_IDLE_SECONDS_IF_FULL", 100)
    for _ in range(admission.CAMERAS):
        browser.post(watch_id="")
    with pytest.raises(errors.UnavailableError, match="watches"):
        browser.post(watch_id="")
    assert Browser(client, client.create_key("other", ["identify"]).secret).post()
    monkeypatch.setattr(video, "_IDLE_SECONDS_IF_FULL", 0)
    assert browser.post(watch_id="")


def test_thirty_two_cameras_idle_or_busy_hold_up_no_other_call(client, staff):
    def other_calls():
        assert staff.identify(ADA).subject == "Ada"
        assert next(staff.identify_many([GRACE])).faces[0].subject == "Grace"
        assert client.galleries()

    def keep_busy(camera):
        seconds = 0
        while not done.is_set():
            camera.send(ADA, seconds=(seconds := seconds + 0.2))
        return names(camera.send(ADA, seconds=seconds + 0.2, end=True).visits)

    cameras, done = [Camera(client) for _ in range(32)], threading.Event()
    for camera in cameras:
        camera.send(NOBODY, seconds=-1)
    other_calls()
    with ThreadPoolExecutor(len(cameras)) as threads:
        visits = threads.map(keep_busy, cameras)
        try:
            other_calls()
        finally:
            done.set()
    assert list(visits) == [["Ada"]] * 32


def test_a_server_that_stops_does_not_wait_for_its_cameras(tmp_path, monkeypatch):
    monkeypatch.setattr("facespace_server.transports.grpc.DRAIN_SECONDS", 24 * 3600)
    with ExitStack() as outer:
        with embedded(tmp_path) as client:
            enroll_drawn(client, 1).keep_sightings(days=1)
            camera = Camera(outer.enter_context(Client(client.address, key=client.key)))
            camera.send(ADA, seconds=0)
        assert camera.stream.code() is not grpc.StatusCode.OK
    with embedded(tmp_path) as client:
        assert names(client.gallery("staff").sightings()) == ["Ada"]


def test_a_stop_records_the_visits_of_a_call_that_is_slow_to_end(tmp_path, monkeypatch):
    receive, server_stopped = OpenCall.receive, threading.Event()

    def slow_to_notice_the_end(call):
        try:
            return receive(call)
        finally:
            if not call.exchange.is_active():
                server_stopped.wait()

    monkeypatch.setattr(OpenCall, "receive", slow_to_notice_the_end)
    with ExitStack() as outer:
        outer.callback(server_stopped.set)
        with embedded(tmp_path) as client:
            enroll_drawn(client, 1).keep_sightings(days=1)
            camera = Camera(outer.enter_context(Client(client.address, key=client.key)))
            camera.send(ADA, seconds=0)
    with embedded(tmp_path) as client:
        assert names(client.gallery("staff").sightings()) == ["Ada"]


def alive(kind):
    gc.collect()
    return [each for each in gc.get_objects() if type(each) is kind]


@pytest.mark.long
def test_a_watch_keeps_nothing_of_visits_that_have_ended(client, staff):
    """Ada stays throughout, and others come and go beside her."""
    camera, clock = Camera(client), iter(np.arange(0, 1000, 0.5))
    alone = np.hstack([ADA, NOBODY])

    def kept_after(rounds):
        for person in range(rounds):
            for picture in [np.hstack([ADA, drawn(30 + person)])] * 3 + [alone] * 8:
                camera.send(picture, seconds=next(clock))
        return len(alive(OpenVisit)), len(alive(FaceSample))

    assert kept_after(1) == kept_after(4)


def test_each_visit_is_one_sighting_unless_its_person_was_erased_meanwhile(staff):
    staff.keep_sightings(days=1)
    list(staff.watch(stays((GRACE, 2), (STRANGER, 2)), arrivals=True, label="Front door"))
    list(staff.watch(with_change(lambda: staff.delete_subject("Ada"), then=NOBODY)))
    kept = sorted(staff.sightings(), key=lambda sighting: sighting.start)
    assert [(each.subject, each.label) for each in kept] == [
        ("Grace", "Front door"),
        (None, "Front door"),
    ]


def test_an_unnamed_visit_that_an_erasure_overtakes_is_dropped_and_counted(staff):
    staff.keep_sightings(days=1)
    frames = with_change(lambda: staff.delete_subject("Ada"), STRANGER, STRANGER)
    assert names(staff.watch(frames)) == [None]
    assert list(staff.sightings()) == []
    assert staff.info().dropped_sightings == 1
