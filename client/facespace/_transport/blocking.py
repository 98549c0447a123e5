"""Makes calls on a blocking channel, and retries them."""

import time
from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from queue import SimpleQueue
from typing import Any

import grpc
from google.protobuf.message import Message

from facespace._messages.archives import BackupDownload, RestoreUpload
from facespace._messages.bulk import BulkCall
from facespace._messages.replies import decode
from facespace._messages.watching import Frames, OnFaces, WatchCall
from facespace._transport.retries import QUICK, SLOW, TRANSFER, Attempts, ChannelState
from facespace._transport.settings import ChannelSettings
from facespace._transport.watching import BlockingWatch
from facespace._types.visits import Visit
from facespace.v1.admin_pb2_grpc import AdminStub
from facespace.v1.recognition_pb2_grpc import RecognitionStub
from facespace.v1.sightings_pb2_grpc import SightingsStub
from facespace.v1.video_pb2 import WatchRequest


class BlockingTransport:
    def __init__(self, settings: ChannelSettings) -> None:
        target, credentials, options = settings.target, settings.credentials, settings.options
        self.channel = (
            grpc.secure_channel(target, credentials, options)
            if credentials
            else grpc.insecure_channel(target, options)
        )
        self.recognition, self.admin = RecognitionStub(self.channel), AdminStub(self.channel)
        self._methods = vars(self.recognition) | vars(self.admin)
        self._methods |= vars(SightingsStub(self.channel))
        self._state = ChannelState(settings)
        self._metadata = settings.metadata

    def close(self) -> None:
        self._state.closed = True
        self.channel.close()

    def read[**P, T](self, reader: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
        """Run a function that reads the caller's images. The asyncio transport uses a thread."""
        return reader(*args, **kwargs)

    def call(self, method: str, request: Message, timeout: float = QUICK) -> Any:
        """Return the reply of an RPC. The client's own timeout, if set, replaces `timeout`."""
        attempts = Attempts(self._state, timeout)
        while True:
            try:
                reply = self._start(method, request, attempts)
            except grpc.RpcError as failure:
                time.sleep(attempts.pause_after(failure))
            else:
                self._state.reached = True
                return reply

    def pages[T](self, method: str, request: Any, field: str, kind: type[T]) -> Iterator[T]:
        """Go through the repeated `field` of a listing's replies, a page at a time."""
        for reply in self.replies(method, request):
            for item in getattr(reply, field):
                yield decode(kind, item)

    def replies(self, method: str, request: Any, timeout: float = QUICK) -> Iterator[Any]:
        """Go through the replies of a listing, one for each page."""
        while True:
            reply = self.call(method, request, timeout)
            yield reply
            if not reply.next_page_token:
                return
            request.page_token = reply.next_page_token

    def bulk[T](self, bulk: BulkCall[T]) -> Iterator[T]:
        # A stream that gave any reply is opened again at once when it fails or times out. So the
        # deadline limits the wait for one reply, not the whole job or the caller's own pauses.
        while bulk.read_ahead():
            attempts, answered = Attempts(self._state, SLOW), False
            while not answered:
                try:
                    with closing(self._stream(bulk, attempts)) as stream:
                        for results in stream:
                            answered = True
                            yield from results
                except grpc.RpcError as failure:
                    if not answered:
                        time.sleep(attempts.pause_after(failure))

    def watch(
        self, options: WatchRequest, frames: Frames, arrivals: bool, on_faces: OnFaces
    ) -> Iterator[Visit]:
        call = WatchCall(options, arrivals, on_faces, self._state.settings.address)
        return BlockingWatch(call, self.channel, self._state).visits(frames)

    def backup(self, download: BackupDownload) -> int:
        attempts = Attempts(self._state, TRANSFER)
        while True:
            stream = self._start("Backup", download.request, attempts)
            try:
                for chunk in stream:
                    self._state.reached = True
                    download.write(chunk.data)
                return download.size
            except grpc.RpcError as failure:
                time.sleep(attempts.pause_after(failure, repeatable=download.rewind()))
            finally:
                stream.cancel()

    def restore(self, upload: RestoreUpload) -> Any:
        attempts = Attempts(self._state, TRANSFER)
        while True:
            try:
                return self._start("Restore", upload.requests(), attempts)
            except grpc.RpcError as failure:
                upload.raise_read_error()
                time.sleep(attempts.pause_after(failure, repeatable=upload.repeatable))

    def _stream[T](self, bulk: BulkCall[T], attempts: Attempts) -> Generator[list[T]]:
        # Read the items in the caller's thread, because gRPC's thread would hide their errors.
        outbox: SimpleQueue[Message | None] = SimpleQueue()
        bulk.start_again()
        stream = self._start(bulk.method, iter(outbox.get, None), attempts)
        try:
            while bulk.read_ahead():
                for request in bulk.unsent():
                    outbox.put(request)
                reply = next(stream) if bulk.awaits_reply else None
                self._state.reached |= reply is not None
                yield bulk.answer(reply)
            # Read the stream to its end, or the server would log the call as cancelled.
            outbox.put(None)
            next(stream, None)
        finally:
            outbox.put(None)
            stream.cancel()

    def _start(self, method: str, request: object, attempts: Attempts) -> Any:
        return self._methods[method](request, timeout=attempts.remaining(), metadata=self._metadata)
