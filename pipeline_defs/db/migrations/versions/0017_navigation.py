"""The pages that each website's own navigation offers."""

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects import postgresql

revision = "0017"
down_revision = "0016"


def upgrade() -> None:
    for column in (
        sa.Column(
            "navigation",
            postgresql.JSONB(),
            comment="The linked pages that may show plans: each URL, and how it is linked.",
        ),
        sa.Column("walked_at", sa.DateTime(timezone=True), comment="When its links were followed."),
    ):
        op.add_column("site_catalogs", column)
