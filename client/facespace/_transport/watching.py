"""A watch on a blocking channel, and the same on an asyncio one.

Its stream has no deadline, as it may last for days. If it breaks, a new one continues the watch.
However the frames stop, the visits that are still open are yielded before any error is raised.
"""

import asyncio
import sys
import time
from collections.abc import AsyncIterable, AsyncIterator, Iterator
from contextlib import suppress
from queue import SimpleQueue
from typing import Any

import grpc

from facespace._messages.watching import AsyncFrames, Frame, Frames, WatchCall
from facespace._transport.retries import SLOW, Attempts, ChannelState
from facespace._types.visits import Visit
from facespace.errors import CancelledError
from facespace.v1.video_pb2 import WatchRequest
from facespace.v1.video_pb2_grpc import VideoStub


class _Watch:
    def __init__(self, call: WatchCall, channel: Any, state: ChannelState) -> None:
        self._call, self._state = call, state
        self._method: Any = VideoStub(channel).Watch
        self._stream: Any = None
        self._outbox: Any = None

    def _send(self, request: WatchRequest) -> None:
        self._state.check_open()
        if self._stream is None:
            self._stream = self._method(self._requests(), metadata=self._state.settings.metadata)
        request.watch_id = self._call.watch_id
        self._outbox.put_nowait(request)

    def _requests(self) -> object:
        """Make a new outbox, and return what goes through it."""
        raise NotImplementedError

    def _pause_after(self, failure: grpc.RpcError, attempts: Attempts) -> float:
        self._disconnect()
        if failure.code() is grpc.StatusCode.NOT_FOUND and self._call.watch_id:
            self._call.lose()  # The server has restarted, or this is another replica.
            return 0
        return attempts.pause_after(failure)

    def _disconnect(self) -> None:
        if self._stream is not None:
            self._outbox.put_nowait(None)
            self._stream.cancel()
            self._stream = None


class BlockingWatch(_Watch):
    def visits(self, frames: Frames) -> Iterator[Visit]:
        call = self._call
        try:
            for frame in frames:
                if call.wants(frame) and (request := call.request(frame)):
                    self._exchange(request)
                    yield from call.take_visits()
            self._exchange(call.last_request())
            yield from call.take_visits()
            call.raise_if_unreadable(at_end=True)
        except Exception:
            self._end_early()
            yield from call.take_visits()
            raise
        except GeneratorExit:
            if not sys.is_finalizing():  # By then gRPC's threads have stopped.
                self._end_early()
            raise
        finally:
            self._disconnect()

    def _exchange(self, request: WatchRequest) -> None:
        attempts = Attempts(self._state, SLOW)
        while True:
            try:
                return self._ask(request)
            except grpc.RpcError as failure:
                time.sleep(self._pause_after(failure, attempts))

    def _end_early(self) -> None:
        with suppress(grpc.RpcError, CancelledError):
            if self._stream is not None and self._call.watch_id:
                self._ask(self._call.last_request())
        self._call.lose()

    def _ask(self, request: WatchRequest) -> None:
        self._send(request)
        reply = next(self._stream)
        self._state.reached = True
        self._call.answer(request, reply)
        if request.end:
            # Read the stream to its end, or the server would log the call as cancelled.
            self._outbox.put_nowait(None)
            next(self._stream, None)

    def _requests(self) -> object:
        self._outbox = SimpleQueue()
        return iter(self._outbox.get, None)


class AsyncWatch(_Watch):
    async def visits(self, frames: AsyncFrames) -> AsyncIterator[Visit]:
        call = self._call
        try:
            async for frame in _each(frames):
                if call.wants(frame) and (request := await asyncio.to_thread(call.request, frame)):
                    await self._exchange(request)
                    for visit in call.take_visits():
                        yield visit
            await self._exchange(call.last_request())
            for visit in call.take_visits():
                yield visit
            call.raise_if_unreadable(at_end=True)
        except Exception:
            await self._end_early()
            for visit in call.take_visits():
                yield visit
            raise
        except GeneratorExit:
            await self._end_early()
            raise
        finally:
            self._disconnect()

    async def _exchange(self, request: WatchRequest) -> None:
        attempts = Attempts(self._state, SLOW)
        while True:
            try:
                return await self._ask(request)
            except grpc.RpcError as failure:
                await asyncio.sleep(self._pause_after(failure, attempts))

    async def _end_early(self) -> None:
        with suppress(grpc.RpcError, CancelledError):
            if self._stream is not None and self._call.watch_id:
                await self._ask(self._call.last_request())
        self._call.lose()

    async def _ask(self, request: WatchRequest) -> None:
        self._send(request)
        reply = await self._stream.read()
        self._state.reached = True
        self._call.answer(request, reply)
        if request.end:
            self._outbox.put_nowait(None)
            await self._stream.read()

    def _requests(self) -> object:
        self._outbox = asyncio.Queue()
        return drain(self._outbox)


async def drain(outbox: asyncio.Queue[Any]) -> AsyncIterator[Any]:
    while (request := await outbox.get()) is not None:
        yield request


async def _each(frames: AsyncFrames) -> AsyncIterator[Frame]:
    """A plain iterable may wait for a camera, so it is read in a thread."""
    if isinstance(frames, AsyncIterable):
        async for frame in frames:
            yield frame
    else:
        iterator, end = iter(frames), object()
        item: Any
        while (item := await asyncio.to_thread(next, iterator, end)) is not end:
            yield item
