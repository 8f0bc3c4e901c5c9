"""Copies the state of the `daily_extraction` schedule, which is what Pause means, to Postgres."""

import dagster as dg
from dagster._core.definitions.run_request import InstigatorType
from dagster._core.scheduler.instigation import InstigatorStatus

from pipeline_defs.db.database import Database
from pipeline_defs.upkeep.scheduler import DAILY_EXTRACTION
from pipeline_defs.work.holds import is_paused, lock_pause, record_pause


def sync_pause(db: Database, instance: dg.DagsterInstance) -> bool:
    """Whether someone stopped the schedule, through our API or in Dagster's UI."""
    with db.begin() as conn:
        lock_pause(conn)
        stopped = instance.all_instigator_state(
            instigator_type=InstigatorType.SCHEDULE, instigator_statuses={InstigatorStatus.STOPPED}
        )
        record_pause(conn, any(state.instigator_name == DAILY_EXTRACTION for state in stopped))
        return is_paused(conn)
