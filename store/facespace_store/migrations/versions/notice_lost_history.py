"""What a replica needs to notice that the database has gone back in time."""

import sqlalchemy as sa
from alembic import op

revision = "2"
down_revision = "1"


def upgrade() -> None:
    op.add_column("changes", sa.Column("stamp", sa.BigInteger()))
    op.add_column("runs", sa.Column("writes", sa.BigInteger(), nullable=False, server_default="0"))
