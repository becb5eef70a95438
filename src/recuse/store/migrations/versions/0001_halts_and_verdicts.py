"""Halts and verdicts."""

from alembic import op
from sqlalchemy import Boolean, Column, String, Text

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "halts",
        Column("training_id", String(64), primary_key=True),
        Column("profile", Text, nullable=False),
        Column("standing", Boolean, nullable=False),
        Column("record", Text, nullable=False),
    )
    op.create_table("verdicts", Column("key", String(64), primary_key=True), Column("record", Text, nullable=False))
