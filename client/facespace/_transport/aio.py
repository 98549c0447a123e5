"""Makes calls on an asyncio channel. blocking.py has the same methods, and explains them."""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Iterator
from contextlib import aclosing
from functools import cached_property
from typing import TYPE_CHECKING, Any

import grpc
from google.protobuf.message import Message

from facespace._messages.archives import BackupDownload, RestoreUpload
from facespace._messages.bulk import BulkCall
from facespace._messages.replies import decode
from facespace._messages.watching import AsyncFrames, OnFaces, WatchCall
from facespace._transport.retries import QUICK, SLOW, TRANSFER, Attempts, ChannelState
from facespace._transport.settings import ChannelSettings
from facespace._transport.watching import AsyncWatch, drain
from facespace._types.visits import Visit
from facespace.v1.admin_pb2_grpc import AdminStub
from facespace.v1.recognition_pb2_grpc import RecognitionStub
from facespace.v1.sightings_pb2_grpc import SightingsStub
from facespace.v1.video_pb2 import WatchRequest

if TYPE_CHECKING:
    from facespace.v1.admin_pb2_grpc import AdminAsyncStub
    from facespace.v1.recognition_pb2_grpc import RecognitionAsyncStub


class AsyncTransport:
    def __init__(self, settings: ChannelSettings) -> None:
        self._state = ChannelState(settings)

    @cached_property
    def channel(self) -> grpc.aio.Channel:
        """Opened on first use, because a channel belongs to the loop that it was made in."""
        settings = self._state.settings
        if settings.credentials:
            return grpc.aio.secure_channel(settings.target, settings.credentials, settings.options)
        return grpc.aio.insecure_channel(settings.target, settings.options)

    @cached_property
    def recognition(self) -> RecognitionAsyncStub:
        return RecognitionStub(self.channel)

    @cached_property
    def admin(self) -> AdminAsyncStub:
        return AdminStub(self.channel)

    async def close(self) -> None:
        self._state.closed = True
        await self.channel.close(None)

    async def read[**P, T](self, reader: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
        return await asyncio.to_thread(reader, *args, **kwargs)

    async def call(self, method: str, request: Message, timeout: float = QUICK) -> Any:
        attempts = Attempts(self._state, timeout)
        while True:
            try:
                reply = await self._start(method, request, attempts)
            except grpc.RpcError as failure:
                await asyncio.sleep(attempts.pause_after(failure))
            else:
                self._state.reached = True
                return reply

    async def pages[T](
        self, method: str, request: Any, field: str, kind: type[T]
    ) -> AsyncIterator[T]:
        async for reply in self.replies(method, request):
            for item in getattr(reply, field):
                yield decode(kind, item)

    async def replies(
        self, method: str, request: Any, timeout: float = QUICK
    ) -> AsyncIterator[Any]:
        while True:
            reply = await self.call(method, request, timeout)
            yield reply
            if not reply.next_page_token:
                return
            request.page_token = reply.next_page_token

    async def bulk[T](self, bulk: BulkCall[T]) -> AsyncIterator[T]:
        while await asyncio.to_thread(bulk.read_ahead):
            attempts, answered = Attempts(self._state, SLOW), False
            while not answered:
                try:
                    async with aclosing(self._stream(bulk, attempts)) as stream:
                        async for results in stream:
                            answered = True
                            for result in results:
                                yield result
                except grpc.RpcError as failure:
                    if not answered:
                        await asyncio.sleep(attempts.pause_after(failure))

    def watch(
        self, options: WatchRequest, frames: AsyncFrames, arrivals: bool, on_faces: OnFaces
    ) -> AsyncIterator[Visit]:
        call = WatchCall(options, arrivals, on_faces, self._state.settings.address)
        return AsyncWatch(call, self.channel, self._state).visits(frames)

    async def backup(self, download: BackupDownload) -> int:
        attempts = Attempts(self._state, TRANSFER)
        while True:
            stream = self._start("Backup", download.request, attempts)
            try:
                async for chunk in stream:
                    self._state.reached = True
                    await asyncio.to_thread(download.write, chunk.data)
                return download.size
            except grpc.RpcError as failure:
                await asyncio.sleep(attempts.pause_after(failure, repeatable=download.rewind()))
            finally:
                stream.cancel()

    async def restore(self, upload: RestoreUpload) -> Any:
        attempts = Attempts(self._state, TRANSFER)
        while True:
            try:
                return await self._start("Restore", _in_thread(upload.requests()), attempts)
            except grpc.RpcError as failure:
                upload.raise_read_error()
                await asyncio.sleep(attempts.pause_after(failure, repeatable=upload.repeatable))

    async def _stream[T](self, bulk: BulkCall[T], attempts: Attempts) -> AsyncGenerator[list[T]]:
        outbox: asyncio.Queue[Message | None] = asyncio.Queue()
        bulk.start_again()
        stream = self._start(bulk.method, drain(outbox), attempts)
        try:
            while await asyncio.to_thread(bulk.read_ahead):
                for request in bulk.unsent():
                    outbox.put_nowait(request)
                reply = await stream.read() if bulk.awaits_reply else None
                self._state.reached |= reply is not None
                yield bulk.answer(reply)
            outbox.put_nowait(None)
            await stream.read()
        finally:
            outbox.put_nowait(None)
            stream.cancel()

    @cached_property
    def _methods(self) -> dict[str, Any]:
        return vars(self.recognition) | vars(self.admin) | vars(SightingsStub(self.channel))

    def _start(self, method: str, request: object, attempts: Attempts) -> Any:
        timeout, metadata = attempts.remaining(), self._state.settings.metadata
        return self._methods[method](request, timeout=timeout, metadata=metadata)


async def _in_thread(requests: Iterator[Message]) -> AsyncIterator[Message]:
    while (request := await asyncio.to_thread(next, requests, None)) is not None:
        yield request
