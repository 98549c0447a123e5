"""Sign-in codes and session keys."""

import sqlalchemy as sa
from alembic import op

revision = "5"
down_revision = "4"


def upgrade() -> None:
    op.create_table(
        "sessions",
        sa.Column("digest", sa.LargeBinary(), autoincrement=False, nullable=False),
        sa.Column("key_id", sa.BigInteger(), nullable=False),
        sa.Column("is_code", sa.Boolean(), nullable=False),
        sa.Column("expire_time", sa.Double(), nullable=False),
        sa.ForeignKeyConstraint(["key_id"], ["keys.id"], name=op.f("fk_sessions_keys")),
        sa.PrimaryKeyConstraint("digest", name=op.f("pk_sessions")),
    )
