"""Reviewers, their queue and their reviews."""

from alembic import op
from sqlalchemy import Boolean, Column, Double, Integer, String, Text, UniqueConstraint

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    op.create_table(
        "reviewers",
        Column("id", String(64), primary_key=True),
        Column("secret_hash", String(64), unique=True),
        Column("record", Text, nullable=False),
    )
    op.create_table(
        "votes",
        Column("verdict", String(64), primary_key=True),
        Column("matchup", String(64), nullable=False),
        Column("stored_at", Double, nullable=False),
        Column("record", Text, nullable=False),
    )
    op.create_table(
        "queue",
        Column("matchup", String(64), primary_key=True),
        Column("mode", String(16), primary_key=True),
        Column("problem_id", Text, nullable=False),
        Column("area", Text, nullable=False),
        Column("pair", String(16), nullable=False),
        Column("verdict", String(64), nullable=False),
        Column("priority", Double, nullable=False),
        Column("signals", Text, nullable=False),
        Column("lot", Double, nullable=False),
        Column("sampled", Boolean, nullable=False),
        Column("seats", Integer, nullable=False),
    )
    op.create_index("queue_by_lot", "queue", ["mode", "sampled", "lot", "area"])
    op.create_index("queue_by_priority", "queue", ["mode", "seats", "sampled", "priority", "area"])
    op.create_index("queue_by_pair", "queue", ["mode", "seats", "sampled", "pair", "priority", "area"])
    op.create_table(
        "assignments",
        Column("id", String(32), primary_key=True),
        Column("reviewer", String(64), nullable=False),
        Column("mode", String(16), nullable=False),
        Column("matchup", String(64), nullable=False, index=True),
        Column("problem_id", Text, nullable=False),
        Column("verdict", String(64), nullable=False),
        Column("swapped", Boolean, nullable=False),
        Column("signals", Text, nullable=False),
        Column("state", String(16), nullable=False),
        Column("revision", Integer, nullable=False),
        Column("draft", Text),
        Column("assigned_at", Double, nullable=False),
        UniqueConstraint("reviewer", "matchup"),
    )
    op.create_table(
        "reviews",
        Column("id", Integer, primary_key=True, autoincrement=True),
        Column("assignment", String(32), nullable=False, index=True),
        Column("record", Text, nullable=False),
    )
    op.create_table("sortings", Column("key", String(64), primary_key=True), Column("record", Text, nullable=False))
