"""What the server keeps: galleries, subjects, samples and keys. The protos define each field."""

from dataclasses import dataclass, field
from datetime import datetime

from facespace._types.results import AnyArray, Box, Framing, PlainStrEnum, Quality


@dataclass(frozen=True, slots=True)
class GalleryInfo:
    """A gallery at one moment. `run_id` is the training under way, if any."""

    id: int
    name: str
    framing: Framing | None
    shape: tuple[int, ...]
    subjects: int
    samples: int
    model_version: int | None
    pinned: bool
    erasure_pending: bool
    run_id: int | None
    create_time: datetime
    sighting_days: float = 0  # 0 if it keeps no sightings.
    sighting_limit: int = 0
    sightings: int = 0
    dropped_sightings: int = 0


@dataclass(frozen=True, slots=True)
class Subject:
    """A person, and how many samples they have."""

    id: int
    name: str
    metadata: dict[str, str]
    samples: int
    create_time: datetime


@dataclass(frozen=True, slots=True)
class Sample:
    """One enrolled face. Only `Gallery.sample` fills in `pixels`.

    In a photo gallery, `box` is where the face is in those pixels.
    """

    id: int
    subject: str
    label: str
    create_time: datetime
    pixels: AnyArray | None = field(repr=False, compare=False)
    box: Box | None = None


@dataclass(frozen=True, slots=True)
class Erasure:
    """A deletion. No search finds the samples; while `pending`, a model or file has traces."""

    samples: int
    pending: bool
    sightings: int = 0


@dataclass(frozen=True, slots=True)
class Finding:
    """A likely mistake in a gallery: "mislabel", "same_person" (under two names) or "poor_sample".

    A poor sample has no `other_subject` or `distance`. Instead it has a `quality`, and the number
    of `usable_samples` that its subject has.
    """

    kind: str
    subject: str
    other_subject: str | None
    sample_id: int
    label: str
    distance: float | None
    quality: Quality | None = None
    usable_samples: int | None = None


class Scope(PlainStrEnum):
    """What a key may do."""

    IDENTIFY = "identify"
    ENROLL = "enroll"
    RECONSTRUCT = "reconstruct"
    MANAGE = "manage"
    ADMIN = "admin"


@dataclass(frozen=True, slots=True)
class Key:
    """An access key. No `galleries` means all. Only `Client.create_key` fills in `secret`."""

    id: int
    name: str
    scopes: tuple[Scope, ...]
    galleries: tuple[str, ...]
    create_time: datetime
    revoke_time: datetime | None
    secret: str = field(default="", repr=False, compare=False)


@dataclass(frozen=True, slots=True)
class SignInCode:
    """It signs one browser tab in, at `{http_url}/#code={code}`, until `expire_time`."""

    code: str = field(repr=False)
    expire_time: datetime
    http_url: str | None


@dataclass(frozen=True, slots=True)
class AuditEvent:
    """One line of the audit log. `key_id` is None when the server acted by itself."""

    id: int
    time: datetime
    key_id: int | None
    action: str
    gallery_id: int | None
    target: str
    target_ids: tuple[int, ...]


@dataclass(frozen=True, slots=True)
class Restoration:
    """The galleries that an archive brought back, and how many keys."""

    galleries: tuple[str, ...]
    keys: int


@dataclass(frozen=True, slots=True)
class ServerInfo:
    """What a running server is and has."""

    version: str
    database: str
    detector: str
    embedder: str | None
    auto_retrain: bool
    http_url: str | None = None
