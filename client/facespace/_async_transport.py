"""Makes calls on an asyncio channel, and retries them as the blocking transport does."""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Iterator
from contextlib import aclosing
from functools import cached_property
from typing import Any, ParamSpec, TypeVar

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

P = ParamSpec("P")
T = TypeVar("T")


class AsyncTransport:
    def __init__(self, settings: Settings) -> None:
        self._link = Link(settings)

    @cached_property
    def channel(self) -> grpc.aio.Channel:
        """Opened on first use, because a channel belongs to the loop that it was made in."""
        settings = self._link.settings
        if settings.credentials:
            return grpc.aio.secure_channel(settings.target, settings.credentials, settings.options)
        return grpc.aio.insecure_channel(settings.target, settings.options)

    async def close(self) -> None:
        self._link.closed = True
        await self.channel.close(None)

    async def call(self, call: Call[T]) -> T:
        attempts = Attempts(self._link, call.timeout)
        while True:
            try:
                reply = await self._start(call.method, call.request, attempts)
            except grpc.RpcError as failure:
                await asyncio.sleep(attempts.pause_after(failure))
            else:
                self._link.reached = True
                return call.read(reply)

    async def read_and_call(
        self, make: Callable[P, Call[T]], *args: P.args, **kwargs: P.kwargs
    ) -> T:
        """Make a call whose images have to be read first, which must not block the loop."""
        return await self.call(await asyncio.to_thread(make, *args, **kwargs))

    async def pages(self, call: Call[Page[T]]) -> AsyncIterator[T]:
        while True:
            items, call.request.page_token = await self.call(call)
            for item in items:
                yield item
            if not call.request.page_token:
                return

    async def bulk(self, bulk: Bulk[T]) -> AsyncIterator[T]:
        while await asyncio.to_thread(bulk.read_ahead):
            attempts, answered = Attempts(self._link, SLOW), False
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

    async def backup(self, download: Download) -> int:
        attempts = Attempts(self._link, TRANSFER)
        while True:
            stream = self._start("Backup", download.request, attempts)
            try:
                async for chunk in stream:
                    self._link.reached = True
                    await asyncio.to_thread(download.write, chunk.data)
                return download.size
            except grpc.RpcError as failure:
                await asyncio.sleep(attempts.pause_after(failure, repeatable=download.rewind()))
            finally:
                stream.cancel()

    async def restore(self, upload: Upload) -> Restoration:
        attempts = Attempts(self._link, TRANSFER)
        while True:
            try:
                reply = await self._start("Restore", _in_thread(upload.requests()), attempts)
                return replies.restoration(reply)
            except grpc.RpcError as failure:
                upload.check()
                await asyncio.sleep(attempts.pause_after(failure, repeatable=upload.repeatable))

    async def _stream(self, bulk: Bulk[T], attempts: Attempts) -> AsyncGenerator[list[T], None]:
        outbox: asyncio.Queue[Message | None] = asyncio.Queue()
        bulk.start_again()
        stream = self._start(bulk.method, _drain(outbox), attempts)
        try:
            while await asyncio.to_thread(bulk.read_ahead):
                for request in bulk.unsent():
                    outbox.put_nowait(request)
                reply = await stream.read() if bulk.awaits_reply else None
                self._link.reached |= reply is not None
                yield bulk.answer(reply)
            outbox.put_nowait(None)
            await stream.read()
        finally:
            outbox.put_nowait(None)
            stream.cancel()

    @cached_property
    def _methods(self) -> dict[str, Any]:
        return vars(RecognitionStub(self.channel)) | vars(AdminStub(self.channel))

    def _start(self, method: str, request: object, attempts: Attempts) -> Any:
        timeout, metadata = attempts.remaining(), self._link.settings.metadata
        return self._methods[method](request, timeout=timeout, metadata=metadata)


async def _in_thread(requests: Iterator[Message]) -> AsyncIterator[Message]:
    while (request := await asyncio.to_thread(next, requests, None)) is not None:
        yield request


async def _drain(outbox: asyncio.Queue[Message | None]) -> AsyncIterator[Message]:
    while (request := await outbox.get()) is not None:
        yield request
