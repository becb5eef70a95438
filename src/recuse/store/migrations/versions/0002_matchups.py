"""What each verdict was about, so that it can be shown. Earlier verdicts have no match-up."""

from alembic import op
from sqlalchemy import Column, Double, String, Text

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.create_table("texts", Column("hash", String(64), primary_key=True), Column("content", Text, nullable=False))
    op.create_table("matchups", Column("id", String(64), primary_key=True), Column("record", Text, nullable=False))
    op.add_column("verdicts", Column("matchup", String(64)))
    op.add_column("verdicts", Column("stored_at", Double))
    op.create_index("verdicts_by_matchup", "verdicts", ["matchup"])
