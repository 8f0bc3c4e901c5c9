"""What the web client remembers of each site."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    op.create_table(
        "robots_files",
        sa.Column("origin", sa.Text(), nullable=False, comment="Scheme, host and port."),
        sa.Column("status", sa.Integer(), nullable=False),
        sa.Column("body", sa.Text(), nullable=False),
        sa.Column("fetched_at", sa.DateTime(timezone=True), nullable=False),
        sa.PrimaryKeyConstraint("origin", name=op.f("robots_files_pkey")),
        comment="One row per robots.txt, as it was last fetched.",
    )
    op.create_table(
        "site_paces",
        sa.Column("site", sa.Text(), nullable=False),
        sa.Column(
            "last_slot_at",
            sa.DateTime(timezone=True),
            nullable=False,
            comment="The latest turn given out.",
        ),
        sa.Column(
            "held_until",
            sa.DateTime(timezone=True),
            nullable=True,
            comment="The end of the pause that the site asked for.",
        ),
        sa.Column(
            "strikes",
            sa.Integer(),
            server_default="0",
            nullable=False,
            comment="Pauses in a row, with no success between them.",
        ),
        sa.PrimaryKeyConstraint("site", name=op.f("site_paces_pkey")),
        comment="One row per site that has been asked: when it may be asked next, by any run.",
    )
