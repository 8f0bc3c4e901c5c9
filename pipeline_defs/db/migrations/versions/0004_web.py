"""What the web client remembers of each site."""

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    pass
