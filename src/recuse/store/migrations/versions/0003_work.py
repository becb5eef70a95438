"""The replies that were paid for on the way to a verdict."""

from alembic import op
from sqlalchemy import Column, Double, String, Text

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    op.create_table(
        "work",
        Column("key", String(64), primary_key=True),
        Column("record", Text, nullable=False),
        Column("stored_at", Double, nullable=False),
    )
