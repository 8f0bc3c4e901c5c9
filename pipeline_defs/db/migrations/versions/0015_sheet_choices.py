"""Uploaded spreadsheets, and the columns and months that a person chose for a source."""

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects import postgresql

revision = "0015"
down_revision = "0014"


def upgrade() -> None:
    for name, empty, comment in (
        ("undated_tabs", "[]", "The tabs whose names leave their month open."),
        ("chosen_months", "{}", "The month that a person gave to such a tab."),
        ("chosen_columns", "{}", "The column that a person chose for each role."),
    ):
        column = sa.Column(
            name, postgresql.JSONB(), nullable=False, server_default=empty, comment=comment
        )
        op.add_column("sources", column)
    op.create_table(
        "uploads",
        sa.Column("id", sa.BigInteger(), sa.Identity(), primary_key=True),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("content", sa.LargeBinary(), nullable=False),
        sa.Column("is_draft", sa.Boolean(), nullable=False),
        sa.Column("uploaded_at", sa.DateTime(timezone=True), nullable=False),
        comment="One row per spreadsheet file that was uploaded on the dashboard.",
    )
    op.create_index(
        "uploads_name", "uploads", ["name"], unique=True, postgresql_where=sa.text("NOT is_draft")
    )
