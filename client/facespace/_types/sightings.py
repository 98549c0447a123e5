"""Who was seen, and groups of faces that have no name. The protos define each field."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import datetime

from facespace._types.results import Box, EnrollmentWarning, Quality
from facespace.errors import FacespaceError


@dataclass(frozen=True, slots=True)
class Sighting:
    """One decided face, or one visit from `start` to `end` of a video's seconds.

    `label` is its source, and `subject` is None if it is unknown. `crop` is a small JPEG file, if
    that was asked for.
    """

    id: int
    time: datetime
    label: str
    subject: str | None
    box: Box | None = None
    quality: Quality | None = None
    start: float | None = None
    end: float | None = None
    crop: bytes | None = field(default=None, repr=False, compare=False)


@dataclass(frozen=True, slots=True)
class Attendance:
    """How many `sightings` there are of one subject, and when."""

    subject: str
    sightings: int
    first_time: datetime
    last_time: datetime
    latest: Sighting = field(repr=False)


@dataclass(frozen=True, slots=True)
class Group:
    """Unknown sightings of one person, the best first. Its `id` stands for these, and no others."""

    id: int
    size: int
    sightings: tuple[Sighting, ...] = field(repr=False)
    first_time: datetime
    last_time: datetime


class Groups(list[Group]):
    """A list of groups. `warning` says what the server lacks for better ones, if anything."""

    def __init__(self, groups: Iterable[Group] = (), warning: str | None = None) -> None:
        super().__init__(groups)
        self.warning = warning


@dataclass(frozen=True, slots=True)
class NamedGroup:
    """The samples that a group gave its subject, and how many `sightings`."""

    subject: str
    sample_ids: tuple[int, ...]
    sightings: int
    warnings: tuple[EnrollmentWarning, ...]


@dataclass(frozen=True, slots=True)
class EmbeddedFace:
    """A face in a photo. `crop` is a JPEG file, if that was asked for and can be enrolled."""

    box: Box
    quality: Quality
    embedding: bytes = field(repr=False)  # Only for `group_faces`.
    crop: bytes | None = field(default=None, repr=False)


@dataclass(frozen=True, slots=True)
class EmbeddedPhoto:
    """The result for one image of `embed_faces`: its `faces`, or an `error`."""

    label: str
    faces: tuple[EmbeddedFace, ...] = ()
    error: FacespaceError | None = None


@dataclass(frozen=True, slots=True)
class GroupedFace:
    """A face of the photo with this `label`. The largest `group` is 1, and None is no group."""

    label: str
    box: Box
    quality: Quality
    group: int | None


@dataclass(frozen=True, slots=True)
class Grouping:
    """Every face of some photos, in their order. `warning` says what the server lacks."""

    faces: tuple[GroupedFace, ...]
    warning: str | None
