"""What the comparison needs: exchange rates, trials, and a person's settings for a company."""

import sqlalchemy as sa
from alembic import op

revision = "0019"
down_revision = "0018"


def upgrade() -> None:
    op.create_table(
        "exchange_rates",
        sa.Column("day", sa.Date, primary_key=True),
        sa.Column("currency", sa.Text, primary_key=True),
        sa.Column("per_euro", sa.Numeric, nullable=False),
        comment="One row per currency and day: the European Central Bank's reference rate.",
    )
    op.add_column("page_versions", sa.Column("trial_days", sa.Integer))
    op.add_column(
        "page_versions", sa.Column("trial_evidence", sa.Text, comment="The line that offers it.")
    )
    for name, comment in (("is_regrouped", "By hand."), ("is_own", "The user's own company.")):
        op.add_column(
            "companies",
            sa.Column(name, sa.Boolean, nullable=False, server_default="false", comment=comment),
        )
    op.add_column(
        "companies",
        sa.Column("currency", sa.Text, comment="What a person says that its bare signs mean."),
    )
    op.create_index(
        "companies_own_idx", "companies", ["is_own"], unique=True, postgresql_where="is_own"
    )
