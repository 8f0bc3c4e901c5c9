"""Tables of requests to Gemini, from which its quotas are counted."""

from enum import StrEnum

import sqlalchemy as sa

from pipeline_defs.db.tables.base import Text, Timestamp, id_column, metadata, one_of


class Purpose(StrEnum):
    PRICES = "prices"
    WEBSITE = "website"
    BRIEF = "brief"


class CallResult(StrEnum):
    ANSWERED = "answered"
    BLOCKED = "blocked"
    CUT_OFF = "cut_off"
    EMPTY = "empty"
    OFF_SCHEMA = "off_schema"
    REFUSED = "refused"  # The service rejected this one request.
    MINUTE_QUOTA = "minute_quota"
    DAY_QUOTA = "day_quota"
    SPENDING_LIMIT = "spending_limit"
    BAD_KEY = "bad_key"
    NO_SUCH_MODEL = "no_such_model"
    UNAVAILABLE = "unavailable"
    TIMED_OUT = "timed_out"


class HoldKind(StrEnum):
    """Why the service must not be asked, most severe first."""

    SETUP = "setup"
    DAY = "day"
    MINUTE = "minute"


model_calls = sa.Table(
    "model_calls",
    metadata,
    id_column(),
    sa.Column("purpose", one_of(Purpose), nullable=False),
    sa.Column("model", Text, nullable=False),
    sa.Column("started_at", Timestamp, nullable=False),
    sa.Column(
        "slot_until",
        Timestamp,
        nullable=False,
        index=True,
        comment="When its reply came or, with none, when the service must have dropped it.",
    ),
    sa.Column("result", one_of(CallResult), comment="Null in flight, or if its process died."),
    sa.Column("input_tokens", sa.Integer),
    sa.Column("output_tokens", sa.Integer, comment="Thinking included."),
    sa.Column("duration_secs", sa.Float),
    comment="One row per request to the model. The limits are counted from these rows.",
)

model_holds = sa.Table(
    "model_holds",
    metadata,
    sa.Column("kind", one_of(HoldKind), primary_key=True),
    sa.Column("account", Text, primary_key=True, comment="A digest of the key, model and URL."),
    sa.Column("until", Timestamp, nullable=False),
    sa.Column("reason", Text, nullable=False),
    comment="One row per kind of refusal by the service, which holds back every caller.",
)
