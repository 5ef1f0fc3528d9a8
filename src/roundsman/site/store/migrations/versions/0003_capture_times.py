"""When a result's frame was taken, and what an alarm said when it last called."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    op.add_column("results", sa.Column("taken_at", sa.Double()))
    op.add_column("alarms", sa.Column("called_with", sa.JSON(none_as_null=True)))
