"""Makes calls on a blocking channel, and retries them."""

import time
from collections.abc import Generator, Iterator
from contextlib import closing
from queue import SimpleQueue
from typing import Any, TypeVar

import grpc
from google.protobuf.message import Message

from facespace import _replies as replies
from facespace._archives import Download, Upload
from facespace._bulk import Bulk
from facespace._failures import Attempts, Link
from facespace._records import Restoration
from facespace._requests import SLOW, TRANSFER, Call, Page
from facespace._settings import Settings
from facespace.v1.admin_pb2_grpc import AdminStub
from facespace.v1.recognition_pb2_grpc import RecognitionStub

T = TypeVar("T")


class Transport:
    def __init__(self, settings: Settings) -> None:
        target, credentials, options = settings.target, settings.credentials, settings.options
        self.channel = (
            grpc.secure_channel(target, credentials, options)
            if credentials
            else grpc.insecure_channel(target, options)
        )
        self._methods = vars(RecognitionStub(self.channel)) | vars(AdminStub(self.channel))
        self._link = Link(settings)
        self._metadata = settings.metadata

    def close(self) -> None:
        self._link.closed = True
        self.channel.close()

    def call(self, call: Call[T]) -> T:
        attempts = Attempts(self._link, call.timeout)
        while True:
            try:
                reply = self._start(call.method, call.request, attempts)
            except grpc.RpcError as failure:
                time.sleep(attempts.pause_after(failure))
            else:
                self._link.reached = True
                return call.read(reply)

    def pages(self, call: Call[Page[T]]) -> Iterator[T]:
        while True:
            items, call.request.page_token = self.call(call)
            yield from items
            if not call.request.page_token:
                return

    def bulk(self, bulk: Bulk[T]) -> Iterator[T]:
        # A stream that made progress is opened again at once, whatever ended it. So the deadline
        # bounds the wait for a reply, and neither the whole job nor the caller's own pauses.
        while bulk.read_ahead():
            attempts, answered = Attempts(self._link, SLOW), False
            while not answered:
                try:
                    with closing(self._stream(bulk, attempts)) as stream:
                        for results in stream:
                            answered = True
                            yield from results
                except grpc.RpcError as failure:
                    if not answered:
                        time.sleep(attempts.pause_after(failure))

    def backup(self, download: Download) -> int:
        attempts = Attempts(self._link, TRANSFER)
        while True:
            stream = self._start("Backup", download.request, attempts)
            try:
                for chunk in stream:
                    self._link.reached = True
                    download.write(chunk.data)
                return download.size
            except grpc.RpcError as failure:
                time.sleep(attempts.pause_after(failure, repeatable=download.rewind()))
            finally:
                stream.cancel()

    def restore(self, upload: Upload) -> Restoration:
        attempts = Attempts(self._link, TRANSFER)
        while True:
            try:
                return replies.restoration(self._start("Restore", upload.requests(), attempts))
            except grpc.RpcError as failure:
                upload.check()
                time.sleep(attempts.pause_after(failure, repeatable=upload.repeatable))

    def _stream(self, bulk: Bulk[T], attempts: Attempts) -> Generator[list[T], None, None]:
        # The caller's items are read here, in its own thread: gRPC's would swallow their errors.
        outbox: SimpleQueue[Message | None] = SimpleQueue()
        bulk.start_again()
        stream = self._start(bulk.method, iter(outbox.get, None), attempts)
        try:
            while bulk.read_ahead():
                for request in bulk.unsent():
                    outbox.put(request)
                reply = next(stream) if bulk.awaits_reply else None
                self._link.reached |= reply is not None
                yield bulk.answer(reply)
            # Seen to its end, or the server would log and count the call as cancelled.
            outbox.put(None)
            next(stream, None)
        finally:
            outbox.put(None)
            stream.cancel()

    def _start(self, method: str, request: object, attempts: Attempts) -> Any:
        return self._methods[method](request, timeout=attempts.remaining(), metadata=self._metadata)
