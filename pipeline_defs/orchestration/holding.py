"""When a run's stages start no more work."""

import time
from dataclasses import dataclass, field

import dagster as dg
from dagster_postgres.utils import DagsterPostgresException

from pipeline_defs.db.database import Database
from pipeline_defs.orchestration import tags
from pipeline_defs.stages import Stage
from pipeline_defs.work.holds import PAUSED_STAGES, paused_since


@dataclass(frozen=True)
class RunHolds:
    """A worker's `is_held`."""

    db: Database
    instance: dg.DagsterInstance
    run_id: str
    _began: dict[Stage, float] = field(default_factory=dict)

    def __call__(self, stage: Stage) -> bool:
        try:
            record = self.instance.get_run_record_by_id(self.run_id)
        except DagsterPostgresException:
            return False  # The drain waits for Postgres by itself.
        # Terminate cannot signal a run in another container, or one inside a command.
        if record is None or record.dagster_run.status is not dg.DagsterRunStatus.STARTED:
            return True
        return self._has_had_its_stint(stage, record) or self._is_paused(stage, record)

    def _has_had_its_stint(self, stage: Stage, record: dg.RunRecord) -> bool:
        began = self._began.setdefault(stage, time.monotonic())
        return time.monotonic() - began > float(record.dagster_run.tags.get(tags.STINT_SECS, "inf"))

    def _is_paused(self, stage: Stage, record: dg.RunRecord) -> bool:
        """Pause holds every run but those that a person ordered after it."""
        run_tags = record.dagster_run.tags
        if stage not in PAUSED_STAGES or tags.COMMAND in run_tags:
            return False
        paused_at = self.db.transact(paused_since)
        is_automatic = tags.SCHEDULE in run_tags or tags.SENSOR in run_tags
        return paused_at is not None and (is_automatic or record.create_timestamp < paused_at)
