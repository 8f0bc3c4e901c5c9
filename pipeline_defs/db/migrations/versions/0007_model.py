"""Calls to the model, and the limits on them."""

revision = "0007"
down_revision = "0006"


def upgrade() -> None:
    pass
