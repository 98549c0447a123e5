"""The tables.

Subjects, samples, models, runs and sightings are numbered within their gallery, by counters. So
an id is never reused, ids rise in commit order on either database, and a restored gallery keeps
its own. Times are seconds since 1970. Changes, replies, audit events and runs hold no names.
"""

from typing import Any

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    Double,
    ForeignKey,
    ForeignKeyConstraint,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    UniqueConstraint,
)
from sqlalchemy.types import TypeEngine

metadata = MetaData(
    naming_convention={
        "pk": "pk_%(table_name)s",
        "fk": "fk_%(table_name)s_%(referred_table_name)s",
        "uq": "uq_%(table_name)s_%(column_0_N_name)s",
        "ix": "ix_%(table_name)s_%(column_0_N_name)s",
    }
)


def _required(name: str, kind: type[TypeEngine[Any]]) -> Column[Any]:
    return Column(name, kind, nullable=False)


def _key(name: str, kind: type[TypeEngine[Any]] = BigInteger) -> Column[Any]:
    return Column(name, kind, primary_key=True, autoincrement=False)


def _serial() -> Column[int]:
    return Column("id", BigInteger().with_variant(Integer, "sqlite"), primary_key=True)


def _gallery() -> Column[int]:
    owner = ForeignKey("galleries.id", ondelete="CASCADE")
    return Column("gallery_id", BigInteger, owner, primary_key=True)


def _of_model() -> ForeignKeyConstraint:
    return ForeignKeyConstraint(
        ["gallery_id", "version"], ["models.gallery_id", "models.version"], ondelete="CASCADE"
    )


galleries = Table(
    "galleries",
    metadata,
    _serial(),
    Column("name", Text, nullable=False, unique=True),
    Column("framing", Text),
    _required("shape", JSON),
    _required("recipe", JSON),
    _required("create_time", Double),
    _required("revision", BigInteger),
    _required("subjects", BigInteger),
    _required("samples", BigInteger),
    _required("last_subject_id", BigInteger),
    _required("last_sample_id", BigInteger),
    _required("last_version", BigInteger),
    _required("model_version", BigInteger),
    _required("pinned", Boolean),
    sqlite_autoincrement=True,
)

subjects = Table(
    "subjects",
    metadata,
    _gallery(),
    _key("id"),
    _required("name", Text),
    _required("metadata", Text),
    _required("create_time", Double),
    UniqueConstraint("gallery_id", "name"),
)

samples = Table(
    "samples",
    metadata,
    _key("gallery_id"),
    _key("id"),
    _required("subject_id", BigInteger),
    _required("digest", LargeBinary),
    _required("label", Text),
    _required("create_time", Double),
    Column("box", LargeBinary),
    Column("landmarks", LargeBinary),
    _required("pixels", LargeBinary),  # Last, so that reading the others never walks through it.
    ForeignKeyConstraint(
        ["gallery_id", "subject_id"], ["subjects.gallery_id", "subjects.id"], ondelete="CASCADE"
    ),
    Index(None, "gallery_id", "subject_id", "id"),
    # Led by the subject: an index of digests alone would scatter each batch over the whole file.
    Index(None, "gallery_id", "subject_id", "digest", "id"),
)

# A sample's landmarks and embeddings. They can be worked out again, so a backup leaves them out.
outputs = Table(
    "outputs",
    metadata,
    _key("gallery_id"),
    _key("sample_id"),
    _required("arrays", LargeBinary),
    ForeignKeyConstraint(
        ["gallery_id", "sample_id"], ["samples.gallery_id", "samples.id"], ondelete="CASCADE"
    ),
)

models = Table(
    "models",
    metadata,
    _gallery(),
    _key("version"),
    _required("listed", Boolean),
    _required("tainted", Boolean),
    _required("create_time", Double),
    _required("checksum", LargeBinary),
    _required("document", Text),
    _required("fitted_ids", LargeBinary),
)

matrices = Table(
    "matrices",
    metadata,
    _key("gallery_id"),
    _key("version"),
    _key("name", Text),
    _required("array", LargeBinary),
    _of_model(),
)

# The subject is repeated here so that a restart reads this table alone, in its stored order.
features = Table(
    "features",
    metadata,
    _key("gallery_id"),
    _key("version"),
    _key("sample_id"),
    _required("subject_id", BigInteger),
    _required("vector", LargeBinary),
    _of_model(),
    sqlite_with_rowid=False,
)

changes = Table(
    "changes",
    metadata,
    _gallery(),
    _key("revision"),
    _required("subject_ids", LargeBinary),
    _required("sample_ids", LargeBinary),
    Column("stamp", BigInteger),  # Random. The first release wrote none.
)

runs = Table(
    "runs",
    metadata,
    _gallery(),
    _key("id"),
    _required("state", Text),
    _required("cause", Text),
    _required("plan", JSON),
    _required("attempt", BigInteger),
    _required("lease_time", Double),
    _required("stage", Text),
    _required("progress", Double),
    _required("model_version", BigInteger),
    _required("reason", Text),
    _required("message", Text),
    _required("create_time", Double),
    Column("end_time", Double),
    Column("writes", BigInteger, nullable=False, server_default="0"),
    Index(None, "state"),
)

# A backup leaves out this table and the next three. Without a row here, a gallery keeps nothing.
retention = Table(
    "retention",
    metadata,
    _gallery(),
    _required("days", Double),
    _required("most", BigInteger),
    _required("last_id", BigInteger),
    _required("last_grouped_id", BigInteger),
    _required("dropped", BigInteger),
    _required("start_revision", BigInteger),
    _required("erasure_revision", BigInteger),
)

sightings = Table(
    "sightings",
    metadata,
    _gallery(),
    _key("id"),
    _required("time", Double),
    Column("subject_id", BigInteger),
    Column("group_id", BigInteger),  # The first group that it was in.
    _required("groupable", Boolean),
    _required("score", Double),
    _required("problems", JSON),
    _required("scene", BigInteger),
    Column("start", Double),
    Column("end", Double),
    Column("box", LargeBinary),
    _required("label", Text),
    Column("embedding", LargeBinary),
    ForeignKeyConstraint(
        ["gallery_id", "subject_id"], ["subjects.gallery_id", "subjects.id"], ondelete="CASCADE"
    ),
    Index(None, "gallery_id", "time", "id"),
    Index(None, "gallery_id", "subject_id", "time", "id"),
    Index(None, "gallery_id", "group_id"),
)

# Apart from the sightings, so that going through those never reads a picture.
crops = Table(
    "crops",
    metadata,
    _key("gallery_id"),
    _key("sighting_id"),
    Column("box", LargeBinary),
    Column("landmarks", LargeBinary),
    _required("jpeg", LargeBinary),
    ForeignKeyConstraint(
        ["gallery_id", "sighting_id"], ["sightings.gallery_id", "sightings.id"], ondelete="CASCADE"
    ),
)

# Each group that has become part of a larger one.
group_parents = Table(
    "group_parents",
    metadata,
    _gallery(),
    _key("id"),
    _required("parent_id", BigInteger),
    Index(None, "gallery_id", "parent_id", "id"),
)

keys = Table(
    "keys",
    metadata,
    _serial(),
    Column("digest", LargeBinary, nullable=False, unique=True),
    _required("name", Text),
    _required("scopes", JSON),
    _required("galleries", JSON),
    _required("create_time", Double),
    Column("revoke_time", Double),
    sqlite_autoincrement=True,
)

# Sign-in codes and session keys. A backup leaves them out.
sessions = Table(
    "sessions",
    metadata,
    _key("digest", LargeBinary),
    Column("key_id", BigInteger, ForeignKey("keys.id"), nullable=False),
    _required("is_code", Boolean),
    _required("expire_time", Double),
)

replies = Table(
    "replies",
    metadata,
    _key("ticket", LargeBinary),
    _required("reply", JSON),
    _required("time", Double),
    Index(None, "time"),
)

audit = Table(
    "audit",
    metadata,
    _serial(),
    _required("time", Double),
    _required("key_id", BigInteger),
    _required("action", Text),
    _required("gallery_id", BigInteger),
    _required("target", Text),
    _required("target_ids", JSON),
    Index(None, "gallery_id", "id"),
    sqlite_autoincrement=True,
)
