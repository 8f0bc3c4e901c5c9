"""One sensor a stage. Each launches a run only when work is due and there is room for one."""

import math
import time
from collections.abc import Callable

import dagster as dg

from pipeline_defs.catalog import discovery
from pipeline_defs.companies import deep_scan, domain_scan
from pipeline_defs.db.database import Database
from pipeline_defs.orchestration.jobs import stage_job
from pipeline_defs.orchestration.pausing import sync_pause
from pipeline_defs.orchestration.resources.postgres import sensor_database
from pipeline_defs.orchestration.timers import DISABLED, Decision, sensor_status, unfinished_runs
from pipeline_defs.reporting.alerts import outbox
from pipeline_defs.settings import Settings
from pipeline_defs.stages import Stage
from pipeline_defs.tracking import model_read, rounds
from pipeline_defs.work.holds import PAUSED_STAGES, is_paused
from pipeline_defs.work.queue import count_due

# The stages whose work also comes round by itself, as time passes.
_ENQUEUE_DUE: dict[Stage, Callable[[Database, Settings], int]] = {
    Stage.DEEP_SCAN: deep_scan.enqueue_due,
    Stage.DOMAIN: domain_scan.enqueue_due,
    Stage.DOMAIN_SITEMAP: discovery.enqueue_due,
    Stage.PRICE_CHECK: rounds.enqueue_due,
    Stage.MODEL_READ: model_read.enqueue_due,
    Stage.ALERT: outbox.enqueue_due,
}
_ENQUEUE_EVERY_SECS = 20

# A stage whose runs keep failing is tried once a minute, not on every tick.
_FAILURES_IN_A_ROW = 3
_REST_SECS = 60

_PAUSED = dg.SkipReason("Price checks are paused.")


def stage_sensor(stage: Stage, settings: Settings) -> dg.SensorDefinition:
    job, limits = stage_job(stage), settings.stages[stage]

    @dg.sensor(
        name=f"{stage}_sensor",
        job=job,
        description=f"Launches up to {limits.max_instances} runs while {stage.name} work is due.",
        minimum_interval_seconds=max(round(limits.interval_minutes * 60), 1),
        default_status=sensor_status(settings),
    )
    def sensor(context: dg.SensorEvaluationContext) -> Decision:
        if not settings.scheduler_enabled:
            return DISABLED
        # No resource, and no `context.instance` until work is due: building them would be most
        # of what an idle tick costs.
        db = sensor_database(settings)
        can_pause = stage in PAUSED_STAGES
        if can_pause and db.transact(is_paused):
            return _PAUSED
        _enqueue_recurring(context, stage, db, settings)
        due = db.transact(count_due, stage, limits.batch_size * limits.max_instances)
        if not due:
            return dg.SkipReason("No work is due.")
        if can_pause and sync_pause(db, context.instance):
            return _PAUSED
        if unfinished_runs(context.instance, job.name) >= math.ceil(due / limits.batch_size):
            return dg.SkipReason("Enough runs are under way for the work that is due.")
        if _keeps_failing(context.instance, job.name):
            return dg.SkipReason("The last runs failed. Resting for a minute.")
        return dg.RunRequest()

    return sensor


def _enqueue_recurring(
    context: dg.SensorEvaluationContext, stage: Stage, db: Database, settings: Settings
) -> None:
    last_time = float(context.cursor or 0)
    if stage in _ENQUEUE_DUE and abs(time.time() - last_time) >= _ENQUEUE_EVERY_SECS:
        _ENQUEUE_DUE[stage](db, settings)
        context.update_cursor(str(time.time()))


def _keeps_failing(instance: dg.DagsterInstance, job_name: str) -> bool:
    last = instance.get_run_records(dg.RunsFilter(job_name=job_name), limit=_FAILURES_IN_A_ROW)
    failures = [record for record in last if record.dagster_run.is_failure]
    if len(failures) < _FAILURES_IN_A_ROW:
        return False
    return time.time() - failures[0].update_timestamp.timestamp() < _REST_SECS
