"""Bulk calls: items are cut into batches, and the replies are matched with the items again."""

import reprlib
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import islice
from typing import Any

from google.protobuf.message import Message

from facespace._messages import images
from facespace._messages.images import ImageInput, Images
from facespace._messages.replies import decode
from facespace._messages.requests import FRAMINGS, build, framing_number
from facespace._types.results import EnrolledItem, IdentifiedItem
from facespace._types.sightings import EmbeddedPhoto
from facespace.errors import InvalidInputError
from facespace.v1 import recognition_pb2 as pb
from facespace.v1.media_pb2 import Image
from facespace.v1.sightings_pb2 import EmbedFacesRequest

type EnrollItem = tuple[str, ImageInput] | tuple[str, ImageInput, Mapping[str, str]]

# Batches start small, so that the first results come soon, and grow to spread a commit's cost.
_FIRST_ITEMS = 32
_MOST_ITEMS = 256
_BATCH_BYTES = 16 << 20
_READ_AHEAD = 3


@dataclass(frozen=True)
class RequestBatch[T]:
    """One request of a stream. It is None if no item of the batch could be read.

    `results` has an entry for each item: its error result if it could not be read, or else None.
    """

    request: Message | None
    results: list[T | None]


class BulkCall[T]:
    """The unanswered batches of a bulk call. They are sent again if its stream breaks."""

    def __init__(
        self,
        method: str,
        batches: Iterator[RequestBatch[T]],
        read_reply: Callable[[Any, Any], Iterator[T]],
    ) -> None:
        self.method = method
        self._batches = batches
        self._read_reply = read_reply
        self._unanswered: deque[RequestBatch[T]] = deque()
        self._sent = 0

    @property
    def awaits_reply(self) -> bool:
        return self._unanswered[0].request is not None

    def read_ahead(self) -> bool:
        """Read enough batches to keep the server busy. Return False when all are answered."""
        self._unanswered.extend(islice(self._batches, _READ_AHEAD - len(self._unanswered)))
        return bool(self._unanswered)

    def start_again(self) -> None:
        """Mark the unanswered batches as unsent, for a new stream."""
        self._sent = 0

    def unsent(self) -> list[Message]:
        """The requests to send now."""
        batches = list(self._unanswered)[self._sent :]
        self._sent = len(self._unanswered)
        return [batch.request for batch in batches if batch.request is not None]

    def answer(self, reply: Message | None) -> list[T]:
        """Return the results of the oldest batch, given the reply to its request."""
        batch = self._unanswered.popleft()
        self._sent -= 1
        answers = self._read_reply(batch.request, reply) if reply is not None else iter(())
        return [next(answers) if result is None else result for result in batch.results]


def enroll_many(
    gallery: str, items: Iterable[EnrollItem], framing: str | None
) -> BulkCall[EnrolledItem]:
    def request(batch: list[pb.BulkEnrollItem]) -> Message:
        number = framing_number(framing)
        return build(pb.BulkEnrollRequest, gallery=gallery, items=batch, framing=number)

    request([])  # Refuse a wrong option now, not when the results are first read.
    if not isinstance(items, Iterable):
        raise _not_a_pair(items)
    return BulkCall("BulkEnroll", _batches(map(_enroll_item, items), request), _enrolled)


def identify_many(options: pb.BulkIdentifyRequest, probes: Images) -> BulkCall[IdentifiedItem]:
    return _each_image("BulkIdentify", options, probes, IdentifiedItem)


def embed_faces(options: EmbedFacesRequest, photos: Images) -> BulkCall[EmbeddedPhoto]:
    return _each_image("EmbedFaces", options, photos, EmbeddedPhoto)


def _each_image[T](method: str, options: Any, given: Images, kind: Callable[..., T]) -> BulkCall[T]:
    """A call whose requests are `options` with some images, and whose results have their labels."""

    def request(batch: list[Image]) -> Message:
        message: Message = type(options)(images=batch)
        message.MergeFrom(options)
        return message

    def read(image: ImageInput) -> Message | T:
        try:
            return images.read_image(image)
        except InvalidInputError as error:
            return kind(images.label_of(image), error=error)

    def results(sent: Any, reply: Any) -> Iterator[T]:
        for image, result in zip(sent.images, reply.results, strict=True):
            yield decode(kind, result, label=image.label)

    return BulkCall(method, _batches(map(read, images.each(given, stacked=True)), request), results)


def _batches[T](
    items: Iterator[Message | T], request: Callable[[list[Any]], Message]
) -> Iterator[RequestBatch[T]]:
    """Each item is a message to send, or the error result of an item that could not be read."""
    most = _FIRST_ITEMS
    while True:
        messages: list[Message] = []
        results: list[T | None] = []
        size = 0
        for item in items:
            if isinstance(item, Message):
                messages.append(item)
                results.append(None)
                size += item.ByteSize()
            else:
                results.append(item)
            if len(results) == most or size >= _BATCH_BYTES:
                break
        if not results:
            return
        yield RequestBatch(request(messages) if messages else None, results)
        most = min(2 * most, _MOST_ITEMS)


def _enroll_item(item: EnrollItem) -> Message | EnrolledItem:
    if not isinstance(item, tuple | list) or len(item) not in (2, 3):
        raise _not_a_pair(item)
    subject, image, metadata = item[0], item[1], item[2] if len(item) == 3 else None
    try:
        face = images.read_image(image)
        return build(pb.BulkEnrollItem, subject=subject, image=face, metadata=metadata)
    except InvalidInputError as error:
        return EnrolledItem(subject, images.label_of(image), error=error)


def _enrolled(
    request: pb.BulkEnrollRequest, reply: pb.BulkEnrollResponse
) -> Iterator[EnrolledItem]:
    framing = FRAMINGS.get(reply.framing)
    for item, result in zip(request.items, reply.results, strict=True):
        result.warnings.extend(reply.warnings)
        label = item.image.label
        yield decode(EnrolledItem, result, subject=item.subject, label=label, framing=framing)


def _not_a_pair(item: object) -> InvalidInputError:
    return InvalidInputError(
        f"enroll_many cannot take {reprlib.repr(item)}. "
        "Pass an iterable of (name, image) or (name, image, metadata)."
    )
