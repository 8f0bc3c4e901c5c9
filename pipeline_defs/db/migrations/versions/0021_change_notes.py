"""A person's note on a change."""

import sqlalchemy as sa
from alembic import op

revision = "0021"
down_revision = "0020"


def upgrade() -> None:
    note = sa.Column("note", sa.Text(), comment="A person's own. A replay keeps it.")
    op.add_column("price_changes", note)
