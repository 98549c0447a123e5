"""The caller's side of one watch: which frames to send, and which visits to yield. No I/O."""

import io
import logging
import math
import reprlib
from collections.abc import AsyncIterable, Callable, Iterable, Sequence
from dataclasses import replace
from typing import Any

lazy import numpy as np
lazy import PIL.Image

from facespace._messages.images import ImageInput, read_image
from facespace._messages.replies import decode
from facespace._transport.settings import is_loopback
from facespace._types.results import AnyArray
from facespace._types.visits import Visit
from facespace.errors import FacespaceError, InvalidInputError, error_for
from facespace.limits import check_frame_time
from facespace.v1.media_pb2 import Image
from facespace.v1.video_pb2 import WatchRequest, WatchResponse

type Frame = tuple[float, ImageInput | None]
type Frames = Iterable[Frame]
type AsyncFrames = Iterable[Frame] | AsyncIterable[Frame]
type OnFaces = Callable[[Sequence[Visit]], object] | None

# A camera may spoil a frame now and then. So many in a row mean that the caller sends no images.
_MOST_UNREADABLE = 10
# On one machine, pixels cost less to copy than to compress: up to those of a 1080p frame.
_MOST_RAW_BYTES = 1920 * 1088 * 3
_JPEG_QUALITY = 92


class WatchCall:
    """Requests and replies take turns, since each reply says which frame is wanted next."""

    def __init__(
        self, options: WatchRequest, arrivals: bool, on_faces: OnFaces, address: str
    ) -> None:
        self._options = options
        self._wants_arrivals, self._on_faces, self._is_local = (
            arrivals,
            on_faces,
            is_loopback(address),
        )
        self.watch_id = ""
        self._seconds = self._next_seconds = -math.inf
        self._open: dict[str, Visit] = {}
        self._to_yield: list[Visit] = []
        self._unreadable = 0  # frames in a row
        self._unread: FacespaceError | None = None
        self._has_read = False

    def wants(self, frame: Any) -> bool:
        """Whether the server would look at this frame. Its image is not touched."""
        self.raise_if_unreadable(at_end=False)
        try:
            given, _ = frame
            seconds = float(given)
        except (TypeError, ValueError) as error:
            raise InvalidInputError(
                f"A frame cannot be {reprlib.repr(frame)}. Yield pairs of (seconds, image)."
            ) from error
        check_frame_time(seconds, self._seconds)
        self._seconds = seconds
        return seconds >= self._next_seconds

    def request(self, frame: Frame) -> WatchRequest | None:
        """For the frame that was last wanted. None if its image cannot be read."""
        request = self._request()
        request.seconds, image = self._seconds, frame[1]
        if image is not None:
            try:
                self._put(image, request.image)
            except InvalidInputError as error:
                self._skip(error)
                return None
        return request

    def last_request(self) -> WatchRequest:
        request = self._request()
        request.end = True
        return request

    def answer(self, request: WatchRequest, reply: WatchResponse) -> None:
        self.watch_id, self._next_seconds = reply.watch_id, reply.next_seconds
        faces, arrivals, visits = (
            [decode(Visit, each) for each in part]
            for part in (reply.faces, reply.arrivals, reply.visits)
        )
        # Only a named visit is sure to keep its id until it ends.
        self._open = {id_: visit for id_, visit in self._open.items() if visit}
        self._open |= {visit.id: visit for visit in (*arrivals, *faces)}
        for visit in visits:
            self._open.pop(visit.id, None)
        if reply.HasField("failure"):
            self._skip(error_for(reply.failure.reason, reply.failure.message))
        elif request.HasField("image"):
            self._unreadable, self._has_read = 0, True
        self._to_yield += [*arrivals, *visits] if self._wants_arrivals else visits
        if request.end:
            self._open, self.watch_id = {}, ""
        elif self._on_faces:
            self._on_faces(faces)

    def lose(self) -> None:
        """The server's side is gone. The visits that were open end as they last stood."""
        visits, self._open, self.watch_id = self._open.values(), {}, ""
        self._to_yield += [replace(visit, ended=True) for visit in visits if not visit.pending]

    def take_visits(self) -> list[Visit]:
        visits, self._to_yield = self._to_yield, []
        return visits

    def raise_if_unreadable(self, *, at_end: bool) -> None:
        is_hopeless = self._unreadable >= _MOST_UNREADABLE or (at_end and not self._has_read)
        if self._unread and is_hopeless:
            raise self._unread

    def _request(self) -> WatchRequest:
        self._options.number = self._options.number % (2**32 - 1) + 1
        request = WatchRequest()
        request.CopyFrom(self._options)
        return request

    def _skip(self, error: FacespaceError) -> None:
        logging.getLogger("facespace").warning(
            "Skipped the frame at %g s: %s", self._seconds, error
        )
        self._unreadable, self._unread = self._unreadable + 1, error

    def _put(self, image: Any, message: Image) -> None:
        """Pixels go straight into the request, since each copy of a frame takes a millisecond."""
        pixels = _as_pixels(image)
        if pixels is None:
            message.CopyFrom(read_image(image))
        elif self._is_local and pixels.size <= _MOST_RAW_BYTES:
            message.array.dtype, message.array.data = "uint8", pixels.tobytes()
            message.array.shape.extend(pixels.shape)
        else:
            PIL.Image.fromarray(pixels).save(file := io.BytesIO(), "JPEG", quality=_JPEG_QUALITY)
            message.encoded = file.getvalue()


def _as_pixels(image: Any) -> AnyArray | None:
    """The image, if it is an array of 8-bit grey or RGB."""
    if not hasattr(image, "__array__"):
        return None
    try:
        pixels = np.asarray(image)
    except TypeError, ValueError, RuntimeError:
        return None  # `read_image` says what is wrong.
    is_picture = pixels.size and pixels.ndim > 1 and pixels.shape[2:] in ((), (3,))
    return pixels if is_picture and pixels.dtype == np.uint8 else None
