"""Bulk calls: items cut into batches, and the replies matched up with them again."""

import reprlib
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import islice
from typing import Any, Generic, TypeAlias, TypeVar

from google.protobuf.message import Message

from facespace import _images as images
from facespace import _replies as replies
from facespace._images import ImageInput, Images
from facespace._recognition_calls import framing_value
from facespace._requests import build, request_id
from facespace._results import EnrolledItem, IdentifiedItem
from facespace.errors import InvalidInputError
from facespace.v1 import recognition_pb2 as pb
from facespace.v1.media_pb2 import Image

M = TypeVar("M", bound=Message)
T = TypeVar("T")

EnrollItem: TypeAlias = "tuple[str, ImageInput] | tuple[str, ImageInput, Mapping[str, str]]"

# Batches start small, so that the first results come soon, and grow to spread a commit's cost.
_FIRST_ITEMS = 32
_MOST_ITEMS = 256
_BATCH_BYTES = 16 << 20
_READ_AHEAD = 3


@dataclass(frozen=True)
class Batch(Generic[T]):
    """A request (None if no item could be read), and the results of the items that could not.

    `slots` has one entry for each item, in order: its result, or None for the server to fill in.
    """

    request: Message | None
    slots: list[T | None]
    read: Callable[[Any], Iterable[T]]


class Bulk(Generic[T]):
    """The state of a bulk call, which outlives any one stream: its unanswered batches."""

    def __init__(self, method: str, batches: Iterator[Batch[T]]) -> None:
        self.method = method
        self._batches = batches
        self._unanswered: deque[Batch[T]] = deque()
        self._sent = 0

    @property
    def awaits_reply(self) -> bool:
        return self._unanswered[0].request is not None

    def read_ahead(self) -> bool:
        """Read items until there are enough batches to keep the server busy; False at the end."""
        self._unanswered.extend(islice(self._batches, _READ_AHEAD - len(self._unanswered)))
        return bool(self._unanswered)

    def start_again(self) -> None:
        """Count what is unanswered as unsent, for a new stream."""
        self._sent = 0

    def unsent(self) -> list[Message]:
        """The requests to send now."""
        batches = list(self._unanswered)[self._sent :]
        self._sent = len(self._unanswered)
        return [batch.request for batch in batches if batch.request is not None]

    def answer(self, reply: Message | None) -> list[T]:
        """Settle the oldest batch."""
        batch = self._unanswered.popleft()
        self._sent -= 1
        answers = iter(() if reply is None else batch.read(reply))
        return [next(answers) if slot is None else slot for slot in batch.slots]


def enroll_many(
    gallery: str, items: Iterable[EnrollItem], framing: str | None
) -> Bulk[EnrolledItem]:
    options = build(pb.BulkEnrollRequest, gallery=gallery, framing=framing_value(framing))
    if not isinstance(items, Iterable):
        raise _not_a_pair(items)

    def batch(sent: list[pb.BulkEnrollItem]) -> tuple[Message, Callable[[Any], list[EnrolledItem]]]:
        request = pb.BulkEnrollRequest(items=sent, request_id=request_id())
        request.MergeFrom(options)
        return request, lambda reply: _enrolled(request, reply)

    return Bulk("BulkEnroll", _batches(map(_enroll_item, items), batch))


def identify_many(
    gallery: str, probes: Images, top_k: int, rate: float | None, all_faces: bool
) -> Bulk[IdentifiedItem]:
    options = build(
        pb.BulkIdentifyRequest,
        gallery=gallery,
        top_k=top_k,
        false_match_rate=rate,
        all_faces=all_faces,
    )

    def batch(sent: list[Image]) -> tuple[Message, Callable[[Any], list[IdentifiedItem]]]:
        request = pb.BulkIdentifyRequest(images=sent)
        request.MergeFrom(options)
        return request, lambda reply: _identified(request, reply)

    return Bulk("BulkIdentify", _batches(map(_probe, images.each(probes, stacked=True)), batch))


def _batches(
    items: Iterator[tuple[M, None] | tuple[None, T]],
    pack: Callable[[list[M]], tuple[Message, Callable[[Any], list[T]]]],
) -> Iterator[Batch[T]]:
    most = _FIRST_ITEMS
    while True:
        sent: list[M] = []
        slots: list[T | None] = []
        size = 0
        for message, refusal in items:
            slots.append(refusal)
            if message is not None:
                sent.append(message)
                size += message.ByteSize()
            if len(slots) == most or size >= _BATCH_BYTES:
                break
        if not slots:
            return
        request, read = pack(sent)
        yield Batch(request if sent else None, slots, read)
        most = min(2 * most, _MOST_ITEMS)


def _enroll_item(item: EnrollItem) -> tuple[pb.BulkEnrollItem, None] | tuple[None, EnrolledItem]:
    if not isinstance(item, tuple | list) or len(item) not in (2, 3):
        raise _not_a_pair(item)
    subject, image, metadata = item[0], item[1], item[2] if len(item) == 3 else None
    try:
        face = images.message(image)
        return build(pb.BulkEnrollItem, subject=subject, image=face, metadata=metadata), None
    except InvalidInputError as error:
        return None, EnrolledItem(subject, images.label_of(image), error=error)


def _probe(image: ImageInput) -> tuple[Image, None] | tuple[None, IdentifiedItem]:
    try:
        return images.message(image), None
    except InvalidInputError as error:
        return None, IdentifiedItem(images.label_of(image), error=error)


def _enrolled(request: pb.BulkEnrollRequest, reply: pb.BulkEnrollResponse) -> list[EnrolledItem]:
    of_batch = tuple(map(replies.warning, reply.warnings))
    framing = replies.FRAMINGS.get(reply.framing)
    return [
        EnrolledItem(
            item.subject,
            item.image.label,
            replies.enrolled_sample(result.sample) if result.HasField("sample") else None,
            replies.failure(result.failure) if result.HasField("failure") else None,
            (*map(replies.warning, result.warnings), *of_batch),
            framing,
        )
        for item, result in zip(request.items, reply.results, strict=True)
    ]


def _identified(
    request: pb.BulkIdentifyRequest, reply: pb.BulkIdentifyResponse
) -> list[IdentifiedItem]:
    return [
        IdentifiedItem(
            image.label,
            tuple(map(replies.identification, result.faces)),
            replies.failure(result.failure) if result.HasField("failure") else None,
        )
        for image, result in zip(request.images, reply.results, strict=True)
    ]


def _not_a_pair(item: object) -> InvalidInputError:
    return InvalidInputError(
        f"enroll_many cannot take {reprlib.repr(item)}. "
        "Pass an iterable of (name, image) or (name, image, metadata)."
    )
