"""From the parts of a request to the server's own types."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Protocol

from facespace import Scope, arrays, limits
from facespace.errors import FacespaceError, InvalidInputError
from facespace.v1 import access_pb2, gallery_pb2, media_pb2, model_pb2, recognition_pb2
from facespace_server.api.replies import enum_values
from facespace_server.galleries import text
from facespace_server.galleries.batches import attempt_each
from facespace_server.galleries.catalogue import Page
from facespace_server.imaging import Box, Framing, Source
from facespace_server.recognition.recipe import CheckedRecipe

SCOPES = {enum_values(access_pb2.Scope.DESCRIPTOR)[scope]: scope for scope in Scope}
_FRAMINGS = {value: word for word, value in enum_values(gallery_pb2.Framing.DESCRIPTOR).items()}
_BAD_TOKEN = "The page token is not one that this server gave. Start again."


class Paged(Protocol):
    page_size: int
    page_token: str


def source(image: media_pb2.Image) -> Source:
    content = image.WhichOneof("content")
    if content is None:
        raise InvalidInputError("The request holds no image. Set `encoded` or `array`.")
    box = None
    if image.HasField("box"):
        box = Box(image.box.x, image.box.y, image.box.width, image.box.height)
    data = image.encoded if content == "encoded" else arrays.from_message(image.array)
    return Source(data, image.label, box)


def pair(request: recognition_pb2.CompareRequest) -> tuple[Source, Source]:
    """The two images, labelled so that an error says which it is about."""

    def side(place: str, image: media_pb2.Image) -> Source:
        if image.WhichOneof("content") is None:
            raise InvalidInputError(f"The request has no {place} image. Send two images.")
        return replace(source(image), label=image.label or f"The {place} image")

    return side("first", request.first), side("second", request.second)


def sources(images: Sequence[media_pb2.Image]) -> list[Source]:
    if not images:
        raise InvalidInputError("The request holds no image. Send at least one.")
    return [source(image) for image in _bounded(images)]


def each[Item, T](read: Callable[[Item], T], items: Sequence[Item]) -> list[T | FacespaceError]:
    """Each item of a batch, or why it cannot be read."""
    return attempt_each(read, _bounded(items))


def stored_name(subject: str) -> str:
    """The name under which a gallery would store a new subject. Raises if it would refuse it."""
    return text.trimmed(text.name(subject, "subject"))


def framing(value: int) -> Framing | None:
    if value and value not in _FRAMINGS:
        raise InvalidInputError(f"There is no framing {value}. Use photo, cropped or tensor.")
    return Framing(_FRAMINGS[value]) if value else None


def recipe(message: model_pb2.Recipe) -> CheckedRecipe:
    options = {field.name: value for field, value in message.ListFields()}
    return CheckedRecipe(**options).as_requested()


def page(request: Paged) -> Page:
    token = request.page_token or "0"
    if not (token.isdecimal() and len(token) < 19):
        raise InvalidInputError(_BAD_TOKEN)
    return Page(int(token), page_size(request))


def page_size(request: Paged) -> int:
    limits.check("The page", request.page_size, limits.PAGE_SIZE, "items", "Ask for fewer.")
    return request.page_size or limits.PAGE_SIZE


def sort_key(request: Paged) -> tuple[float, int] | None:
    """In a listing that is sorted by a number and then by id, those of the last page's end."""
    if not request.page_token:
        return None
    if not (found := re.fullmatch(r"(\d{1,18}(?:\.\d{1,18})?)-(\d{1,18})", request.page_token)):
        raise InvalidInputError(_BAD_TOKEN)
    return float(found[1]), int(found[2])


def _bounded[Item](items: Sequence[Item]) -> Sequence[Item]:
    remedy = "Send them in smaller batches."
    limits.check("The request", len(items), limits.IMAGES_PER_MESSAGE, "images", remedy)
    return items
