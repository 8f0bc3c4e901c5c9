"""Tables of the work queue that all stages share, and of the scheduler's state."""

from enum import StrEnum

import sqlalchemy as sa

from pipeline_defs.config.stages import Stage
from pipeline_defs.db.tables.base import Text, Timestamp, flag, id_column, metadata, one_of


class WorkStatus(StrEnum):
    QUEUED = "queued"
    PROCESSING = "processing"
    DONE = "done"
    DEAD = "dead"


work_items = sa.Table(
    "work_items",
    metadata,
    id_column(),
    sa.Column("stage", one_of(Stage), nullable=False),
    sa.Column("key", sa.BigInteger, nullable=False, comment="The id of the row to work on."),
    sa.Column("lane", Text, comment="The site that the work asks. Lanes take turns."),
    sa.Column("priority", sa.Integer, nullable=False, server_default="0", comment="Lowest first."),
    sa.Column("status", one_of(WorkStatus), nullable=False, server_default="queued"),
    sa.Column("due_at", Timestamp, nullable=False, server_default=sa.func.now()),
    sa.Column("attempts", sa.Integer, nullable=False, server_default="0"),
    flag("in_flight"),
    flag("suspect", "It was in flight when its process died, so it is retried alone."),
    flag("repeat", "It was enqueued again while processing."),
    sa.Column("lease_token", sa.Uuid),
    sa.Column("lease_holder", sa.Uuid, comment="The drain that holds the lease."),
    sa.Column("lease_expires_at", Timestamp),
    sa.Column("run_id", Text, comment="The Dagster run that last claimed it."),
    sa.Column("outcome", Text),
    sa.Column("failed", sa.Boolean, comment="Whether its last try ended badly."),
    sa.Column("error", Text),
    sa.Column("waiting_for", Text),
    sa.Column("finished_at", Timestamp, comment="When its last try ended."),
    sa.Column("duration_secs", sa.Float),
    sa.UniqueConstraint("stage", "key"),
    sa.Index(
        "work_items_queued_idx",
        "stage",
        "priority",
        "id",
        postgresql_where=sa.text("status = 'queued'"),
    ),
    sa.Index(
        "work_items_processing_idx",
        "lease_holder",
        postgresql_where=sa.text("status = 'processing'"),
    ),
    sa.Index("work_items_dead_idx", "stage", postgresql_where=sa.text("status = 'dead'")),
    comment="One row per piece of work, reused each time that the work comes round.",
)

scheduler_state = sa.Table(
    "scheduler_state",
    metadata,
    sa.Column("id", sa.Boolean, primary_key=True, server_default="true"),
    sa.Column("paused_at", Timestamp),
    flag(
        "is_pause_restored",
        "Pause came from a backup, and Dagster's schedule is yet to be stopped.",
    ),
    sa.Column("beat_at", Timestamp, comment="When Dagster's daemon last ran a sensor."),
    comment="One row: what the sensors last saw of the scheduler.",
)
