"""The problem that each stored reply is about, so that a dataset's can be removed."""

from alembic import op
from sqlalchemy import Column, Text

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    op.add_column("work", Column("problem_id", Text))
