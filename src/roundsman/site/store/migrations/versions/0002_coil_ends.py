"""Whether a coil is known to have lost no block from its end."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.add_column("coils", sa.Column("end_checked", sa.Boolean(), nullable=False, server_default=sa.false()))
