"""The messages of the calls on sightings and groups that take more than copying fields."""

import reprlib
from collections.abc import Iterable, Iterator, Sequence
from datetime import date, datetime, time

from google.protobuf.timestamp_pb2 import Timestamp

from facespace import limits
from facespace._messages.replies import decode
from facespace._types.sightings import EmbeddedPhoto, Group, GroupedFace, Grouping, Groups
from facespace.errors import InvalidInputError
from facespace.v1 import sightings_pb2 as pb

type Moment = datetime | date | None


def timestamp(moment: Moment, name: str) -> Timestamp | None:
    """A date means its first moment. That, and a naive datetime, is in local time."""
    if moment is None:
        return None
    if not isinstance(moment, date):
        raise InvalidInputError(
            f"{name} cannot be {reprlib.repr(moment)}. Pass a datetime or a date."
        )
    if not isinstance(moment, datetime):
        moment = datetime.combine(moment, time())
    stamp = Timestamp()
    # Local time cannot be worked out at the ends of the calendar.
    stamp.FromDatetime(moment.astimezone() if 1 < moment.year < 9999 else moment)
    return stamp


def ids(value: int | Iterable[int]) -> Iterable[int]:
    """Wrap a single id in a list."""
    return value if isinstance(value, Iterable) else [value]


def groups(pages: Sequence[pb.ListGroupsResponse]) -> Groups:
    found = (decode(Group, group) for page in pages for group in page.groups)
    return Groups(found, pages[0].warning or None)


def listed(photos: Iterable[EmbeddedPhoto]) -> list[EmbeddedPhoto]:
    if not isinstance(photos, Iterable):
        raise _not_embedded(photos)
    found, faces = [], 0
    for photo in photos:
        if not isinstance(photo, EmbeddedPhoto):
            raise _not_embedded(photo)
        found.append(photo)
        faces += len(photo.faces)
        limits.check(
            "The call", faces, limits.GROUPED_FACES, "faces or more", "Group them in parts."
        )
    return found


def grouping_request(photos: Iterable[EmbeddedPhoto]) -> pb.GroupFacesRequest:
    return pb.GroupFacesRequest(
        photos=(
            pb.PhotoEmbeddings(embeddings=(face.embedding for face in photo.faces))
            for photo in photos
            if photo.faces
        )
    )


def grouping(photos: Iterable[EmbeddedPhoto], reply: pb.GroupFacesResponse) -> Grouping:
    numbers: Iterator[int] = iter(reply.groups)
    faces = (
        GroupedFace(photo.label, face.box, face.quality, next(numbers) or None)
        for photo in photos
        for face in photo.faces
    )
    return Grouping(tuple(faces), reply.warning or None)


def _not_embedded(value: object) -> InvalidInputError:
    return InvalidInputError(
        f"group_faces cannot take {reprlib.repr(value)}. Pass the results of embed_faces."
    )
