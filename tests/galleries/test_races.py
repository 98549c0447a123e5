"""Calls that meet the deletion of their gallery."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import grpc
import pytest

from facespace import errors
from facespace.arrays import to_message
from facespace.v1.media_pb2 import Image
from facespace.v1.recognition_pb2 import BulkEnrollItem, BulkEnrollRequest
from facespace_server.runs.queue import RunQueue
from tests.people import enroll_vectors, nearest, vector


def test_a_batch_with_a_refused_item_is_replayed_cleanly_after_its_gallery_is_deleted(admin):
    admin.create_gallery("vectors", framing="tensor", shape=(16,))
    images = [Image(array=to_message(each)) for each in (vector(0, 0)[:5], vector(1, 0)[:5])]
    images += [Image(array=to_message(vector(2, 0)))]
    items = [BulkEnrollItem(subject="p", image=image) for image in images]
    request = BulkEnrollRequest(gallery="vectors", items=items, request_id="once")

    def send():
        return list(admin.recognition.BulkEnroll(iter([request]), metadata=admin.metadata))

    assert [result.HasField("failure") for result in send()[0].results] == [True, True, False]
    admin.delete_gallery("vectors")
    with pytest.raises(grpc.RpcError) as caught:
        send()
    assert caught.value.code() in (grpc.StatusCode.ALREADY_EXISTS, grpc.StatusCode.INVALID_ARGUMENT)
    assert admin.galleries() == []


def test_enrolment_always_succeeds_and_a_search_misses_only_the_gallery(admin):
    vectors, done = admin.gallery("vectors"), threading.Event()

    def delete():
        while not done.wait(0.01):
            with suppress(errors.NotFoundError):
                admin.delete_gallery("vectors")

    def search():
        missing = set()
        while not done.is_set():
            try:
                vectors.identify(vector(0, 9))
            except errors.NotFoundError as error:
                missing.add(str(error).partition(" '")[0])
        return missing

    with ThreadPoolExecutor(2) as threads:
        deleting, searching = threads.submit(delete), threads.submit(search)
        try:
            for person in range(150):
                assert vectors.enroll(f"p{person}", vector(person, 0)).subject == f"p{person}"
        finally:
            done.set()
    assert deleting.result() is None
    assert searching.result() <= {"There is no gallery"}


def test_a_search_that_waits_for_a_training_follows_its_gallery_s_replacement(client, monkeypatch):
    vectors, wait, replaced = enroll_vectors(client, range(4)), RunQueue.wait, []

    def replace_first(*args):
        if not replaced:
            replaced.append(client.delete_gallery("vectors"))
            enroll_vectors(client, range(20, 24))
        wait(*args)

    monkeypatch.setattr(RunQueue, "wait", replace_first)
    assert nearest(vectors, vector(21, 9)) == "p21"
