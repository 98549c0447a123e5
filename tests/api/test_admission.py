"""One caller cannot stop the others."""

import io
import queue
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import grpc
import numpy as np
import psutil
import pytest

from facespace import Client, errors
from facespace.arrays import to_message
from facespace.v1 import admin_pb2, media_pb2, recognition_pb2
from facespace_server.api import admission, calls
from facespace_server.api.admission import Quota
from tests.people import enroll_staff, enroll_vectors, nearest, vector
from tests.servers import until

IMAGE = media_pb2.Image(array=to_message(vector(0, 9)))


@pytest.fixture
def vectors(client):
    gallery = enroll_vectors(client, range(12))
    gallery.train(method="pca", rank=8)
    return gallery


def holder(client, *scopes):
    key = client.create_key("app", scopes)
    return key, Client(client.address, key=key.secret)


@contextmanager
def uploading(client, method, count, service="facespace.v1.Recognition"):
    """Calls that have begun, and whose messages never finish arriving."""
    release = threading.Event()

    def nothing():
        release.wait(120)
        yield from ()

    call = client.channel.stream_stream(f"/{service}/{method}")
    try:
        yield [call(nothing(), metadata=client.metadata) for _ in range(count)]
    finally:
        release.set()


@contextmanager
def idle_streams(client, count):
    """BulkIdentify streams that have had one answer each."""
    outboxes = [queue.SimpleQueue() for _ in range(count)]
    streams = []
    for outbox in outboxes:
        outbox.put(recognition_pb2.BulkIdentifyRequest(gallery="vectors", images=[IMAGE]))
        stream = client.recognition.BulkIdentify(iter(outbox.get, None), metadata=client.metadata)
        next(stream)
        streams.append(stream)
    try:
        yield streams
    finally:
        for outbox in outboxes:
            outbox.put(None)


def test_slow_uploads_take_no_place_at_work_even_from_their_own_key(client, vectors):
    key, _ = holder(client, "identify")
    with uploading(client, "Identify", 8) as searches, uploading(client, "Enroll", 4) as enrolments:
        assert nearest(vectors, vector(3, 9)) == "p3"
        vectors.enroll("late", vector(50, 0))
        assert client.revoke_key(key.id).revoke_time
        assert not any(call.done() for call in searches + enrolments)


def test_keys_that_take_all_they_can_leave_room_for_another_and_for_administration(client, vectors):
    (_, first), (_, second), (_, kiosk) = (holder(client, "identify") for _ in range(3))
    with first, second, kiosk, uploading(first, "Identify", admission.CALLS + 1) as hogged:
        until(lambda: any(call.done() for call in hogged))
        with uploading(second, "Identify", admission.CALLS) as more:
            until(lambda: any(call.done() for call in more))
            assert kiosk.gallery("vectors").identify(vector(3, 0)).subject == "p3"
            assert len(client.keys()) == 4
            assert not all(call.done() for call in hogged)


@pytest.mark.parametrize(
    ("service", "method"),
    [
        ("grpc.reflection.v1.ServerReflection", "ServerReflectionInfo"),
        ("grpc.reflection.v1alpha.ServerReflection", "ServerReflectionInfo"),
        ("grpc.health.v1.Health", "Check"),
    ],
)
def test_calls_that_need_no_key_take_no_thread_from_the_others(client, vectors, service, method):
    with (
        Client(client.address, key=client.key, timeout=30) as patient,
        uploading(client, method, admission.THREADS + 30, service),
    ):
        client.keys()  # Sent after them, on the same connection.
        assert nearest(patient.gallery("vectors"), vector(3, 9)) == "p3"


def test_large_probes_that_wait_for_a_training_hold_up_no_other_gallery(client, vectors, pause):
    untrained, large = client.gallery("untrained"), np.ones((2, 300_000), np.float32)
    untrained.enroll("a", large[0], framing="tensor")
    pause.after("fit")
    with ThreadPoolExecutor(admission.UPLOADS + 4) as threads:
        waiting = [
            threads.submit(untrained.identify, large[1]) for _ in range(admission.UPLOADS + 4)
        ]
        with pause:
            assert all(nearest(vectors, vector(3, view)) == "p3" for view in range(200))
            assert not any(each.done() for each in waiting)
    assert all(each.result().candidates for each in waiting)


def test_a_message_that_never_arrives_ends_its_call(client, monkeypatch):
    monkeypatch.setattr(calls, "_STALLED_SENDER_SECONDS", 0.5)
    with (
        uploading(client, "Enroll", 1) as enrolments,
        uploading(client, "Restore", 4, "facespace.v1.Admin") as restores,
    ):
        client.backup(io.BytesIO())
        until(lambda: all(call.done() for call in enrolments + restores))


def test_idle_streams_hold_up_neither_a_backup_nor_another_key_s_stream(client, vectors):
    _, other = holder(client, "identify")
    with other, idle_streams(client, admission.STREAMS):
        client.backup(io.BytesIO())
        [item] = other.gallery("vectors").identify_many([vector(3, 0)])
        assert item.faces[0].subject == "p3"


def test_a_revoked_key_s_streams_and_uploads_are_ended(admin):
    enroll_vectors(admin, range(12))
    key, app = holder(admin, "identify")
    with app, idle_streams(app, 2) as streams, uploading(app, "Identify", 2) as uploads:
        admin.revoke_key(key.id)
        until(lambda: all(call.done() for call in streams + uploads))
        assert grpc.StatusCode.OK not in {call.code() for call in streams + uploads}


def test_an_abandoned_report_is_stopped(client, monkeypatch):
    enroll_staff(client).train()
    others = set(psutil.Process().children())
    request = admin_pb2.RenderReportRequest(gallery="staff")
    call = client.admin.RenderReport.future(request, metadata=client.metadata)
    [child] = until(lambda: set(psutil.Process().children()) - others)
    child.suspend()  # So that it can only end by being killed.
    call.cancel()
    until(lambda: not child.is_running())


def test_a_backup_that_nobody_reads_is_ended_so_that_the_log_can_be_cleared(client, monkeypatch):
    monkeypatch.setattr(calls, "_STALLED_READER_SECONDS", 0.5)
    large = client.gallery("large")
    tensors = np.random.default_rng(0).random((40, 500_000), np.float32)
    list(large.enroll_many(((f"p{n}", each) for n, each in enumerate(tensors)), framing="tensor"))
    stream = client.admin.Backup(admin_pb2.BackupRequest(), metadata=client.metadata)
    next(stream)
    large.delete_subject("p0")
    until(lambda: not large.info().erasure_pending)
    with pytest.raises(grpc.RpcError):
        list(stream)


def wanted():
    return True


def test_each_busy_key_gets_half_of_what_the_others_leave():
    quota, held = Quota(8, "places"), []
    for key in range(4):
        held.append(0)
        with pytest.raises(errors.UnavailableError, match="16 places"):  # noqa: PT012
            while True:
                quota.acquire(key, wanted)
                held[key] += 1
    assert held == [8, 4, 2, 1]


def test_a_freed_place_goes_to_the_key_that_holds_fewest_and_nobody_waits_for_ever(monkeypatch):
    monkeypatch.setattr(admission, "_PATIENCE_SECONDS", 1)
    quota = Quota(1, "places", queue=True)
    quota.acquire(1, wanted)
    quota.acquire(2, wanted)
    with ThreadPoolExecutor(2) as threads:
        busy_key = threads.submit(quota.acquire, 1, wanted)
        until(lambda: len(quota._waiters) == 1)
        newcomer = threads.submit(quota.acquire, 3, wanted)
        until(lambda: len(quota._waiters) == 2)
        quota.release(2)
    assert newcomer.exception() is None
    assert isinstance(busy_key.exception(), errors.UnavailableError)
