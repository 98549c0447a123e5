"""What the networks have made of each sample."""

import sqlalchemy as sa
from alembic import op

revision = "3"
down_revision = "2"


def upgrade() -> None:
    op.create_table(
        "outputs",
        sa.Column("gallery_id", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("sample_id", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("arrays", sa.LargeBinary(), nullable=False),
        sa.ForeignKeyConstraint(
            ["gallery_id", "sample_id"],
            ["samples.gallery_id", "samples.id"],
            name=op.f("fk_outputs_samples"),
            ondelete="CASCADE",
        ),
        sa.PrimaryKeyConstraint("gallery_id", "sample_id", name=op.f("pk_outputs")),
    )
