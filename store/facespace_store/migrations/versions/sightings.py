"""Sightings, with their crops, their groups, and how long each gallery keeps them."""

import sqlalchemy as sa
from alembic import op

revision = "4"
down_revision = "3"


def upgrade() -> None:
    op.create_table(
        "retention",
        _key("gallery_id"),
        sa.Column("days", sa.Double(), nullable=False),
        sa.Column("most", sa.BigInteger(), nullable=False),
        sa.Column("last_id", sa.BigInteger(), nullable=False),
        sa.Column("last_grouped_id", sa.BigInteger(), nullable=False),
        sa.Column("dropped", sa.BigInteger(), nullable=False),
        sa.Column("start_revision", sa.BigInteger(), nullable=False),
        sa.Column("erasure_revision", sa.BigInteger(), nullable=False),
        _of_gallery("retention"),
        sa.PrimaryKeyConstraint("gallery_id", name=op.f("pk_retention")),
    )
    op.create_table(
        "sightings",
        _key("gallery_id"),
        _key("id"),
        sa.Column("time", sa.Double(), nullable=False),
        sa.Column("subject_id", sa.BigInteger()),
        sa.Column("group_id", sa.BigInteger()),
        sa.Column("groupable", sa.Boolean(), nullable=False),
        sa.Column("score", sa.Double(), nullable=False),
        sa.Column("problems", sa.JSON(), nullable=False),
        sa.Column("scene", sa.BigInteger(), nullable=False),
        sa.Column("start", sa.Double()),
        sa.Column("end", sa.Double()),
        sa.Column("box", sa.LargeBinary()),
        sa.Column("label", sa.Text(), nullable=False),
        sa.Column("embedding", sa.LargeBinary()),
        _of_gallery("sightings"),
        sa.ForeignKeyConstraint(
            ["gallery_id", "subject_id"],
            ["subjects.gallery_id", "subjects.id"],
            name=op.f("fk_sightings_subjects"),
            ondelete="CASCADE",
        ),
        sa.PrimaryKeyConstraint("gallery_id", "id", name=op.f("pk_sightings")),
    )
    _index("sightings", "gallery_id", "time", "id")
    _index("sightings", "gallery_id", "subject_id", "time", "id")
    _index("sightings", "gallery_id", "group_id")
    op.create_table(
        "crops",
        _key("gallery_id"),
        _key("sighting_id"),
        sa.Column("box", sa.LargeBinary()),
        sa.Column("landmarks", sa.LargeBinary()),
        sa.Column("jpeg", sa.LargeBinary(), nullable=False),
        sa.ForeignKeyConstraint(
            ["gallery_id", "sighting_id"],
            ["sightings.gallery_id", "sightings.id"],
            name=op.f("fk_crops_sightings"),
            ondelete="CASCADE",
        ),
        sa.PrimaryKeyConstraint("gallery_id", "sighting_id", name=op.f("pk_crops")),
    )
    op.create_table(
        "group_parents",
        _key("gallery_id"),
        _key("id"),
        sa.Column("parent_id", sa.BigInteger(), nullable=False),
        _of_gallery("group_parents"),
        sa.PrimaryKeyConstraint("gallery_id", "id", name=op.f("pk_group_parents")),
    )
    _index("group_parents", "gallery_id", "parent_id", "id")


def _key(name: str) -> sa.Column[int]:
    return sa.Column(name, sa.BigInteger(), autoincrement=False, nullable=False)


def _of_gallery(table: str) -> sa.ForeignKeyConstraint:
    name = op.f(f"fk_{table}_galleries")
    return sa.ForeignKeyConstraint(["gallery_id"], ["galleries.id"], name=name, ondelete="CASCADE")


def _index(table: str, *columns: str) -> None:
    op.create_index(op.f("_".join(["ix", table, *columns])), table, list(columns))
