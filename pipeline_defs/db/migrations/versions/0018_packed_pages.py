"""Pages are kept as their sites compressed them."""

from alembic import op

revision = "0018"
down_revision = "0017"


def upgrade() -> None:
    # Or Postgres would try to compress them again, which costs more than the rest of a check.
    op.execute("ALTER TABLE page_versions ALTER packed_html SET STORAGE EXTERNAL")
    op.alter_column(
        "page_versions",
        "packed_html",
        comment="As fetched, then in each state that a browser drew. UTF-8, in gzip or deflate.",
    )
    op.alter_column("model_questions", "packed_html", comment="UTF-8, in gzip or deflate.")
