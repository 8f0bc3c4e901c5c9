"""The schedules. Each tick launches a run only if there is work for it."""

from collections.abc import Callable, Collection
from dataclasses import dataclass

import dagster as dg

from pipeline_defs.config.months import add_months, month_key, open_months, parse_month
from pipeline_defs.config.settings import Settings
from pipeline_defs.config.stages import Stage
from pipeline_defs.db.database import Database
from pipeline_defs.intake.sources import all_sources
from pipeline_defs.orchestration import jobs, upkeep_jobs
from pipeline_defs.orchestration.partitions import select_months
from pipeline_defs.orchestration.resources import PostgresResource
from pipeline_defs.orchestration.runs.liveness import unfinished_runs
from pipeline_defs.reporting.briefs import stage as briefs
from pipeline_defs.tracking.rounds import has_running_round
from pipeline_defs.upkeep.backup import is_backup_due
from pipeline_defs.upkeep.metrics import is_performance_due
from pipeline_defs.upkeep.scheduler import count_active_items
from pipeline_defs.work.daily import daily_cron
from pipeline_defs.work.queue import backlogs, count_due

TickResult = dg.RunRequest | dg.SkipReason

DISABLED = dg.SkipReason("SCHEDULER_ENABLED is false.")


def build_schedules(settings: Settings) -> list[dg.ScheduleDefinition | dg.SensorDefinition]:
    ingest = Timer(settings, jobs.sheet_ingest, _recent_months)
    ingest_cron = settings.ingest_cron or settings.celery_cron
    # On Mondays, once the day's checks have had time to finish.
    weekly_cron = f"59 {min(settings.scheduler_hour + 3, 23)} * * 1"
    return [
        ingest.on(ingest_cron) if ingest_cron else ingest.every(settings.scheduler_interval_secs),
        Timer(settings, jobs.full_refresh, all_months).every(
            settings.scheduler_interval_hours * 3600
        ),
        Timer(settings, jobs.daily_extraction, _due_items).on(daily_cron(settings)),
        Timer(settings, jobs.content_processing_main, _due_briefs).on("*/30 * * * *"),
        Timer(settings, jobs.content_processing_concurrent, _due_briefs).on("*/15 * * * *"),
        Timer(settings, jobs.sheet_write_back, _wanted_tabs).on("*/15 * * * *"),
        Timer(settings, jobs.rate_refresh, _any_items).on("30 17 * * *"),
        Timer(settings, jobs.weekly_reporting, _any_items).on(weekly_cron),
        Timer(settings, jobs.health_monitoring).on("*/5 * * * *"),
        Timer(settings, upkeep_jobs.performance_monitoring, _recent_work).on("*/10 * * * *"),
        Timer(settings, upkeep_jobs.system_monitoring).on("*/15 * * * *"),
        Timer(settings, upkeep_jobs.metrics_collection).on("*/5 * * * *"),
        Timer(settings, upkeep_jobs.sweeper_stale_jobs, _open_work).on("*/30 * * * *"),
        Timer(settings, upkeep_jobs.cleanup_maintenance).on("0 * * * *"),
        Timer(settings, upkeep_jobs.scheduler_health_check).on("0 * * * *"),
        # Hourly, so that a failed backup is tried again.
        Timer(settings, upkeep_jobs.daily_backup, _due_backup).on("20 * * * *"),
    ]


def sensor_status(settings: Settings) -> dg.DefaultSensorStatus:
    return dg.DefaultSensorStatus["RUNNING" if settings.scheduler_enabled else "STOPPED"]


@dataclass(frozen=True)
class Timer:
    """Builds a job's schedule. It has the job's name, and skips while a run is unfinished."""

    settings: Settings
    job: jobs.Job
    decide: Callable[[Database, Settings], TickResult] = lambda *_: dg.RunRequest()

    def on(self, cron: str) -> dg.ScheduleDefinition:
        """A schedule. Of the ticks missed while the daemon was down, Dagster runs only the last."""

        @dg.schedule(
            cron,
            name=self.job.name,
            job=self.job,
            description=self.job.description,
            execution_timezone=self.settings.scheduler_timezone,
            default_status=dg.DefaultScheduleStatus[sensor_status(self.settings).name],
        )
        def schedule(
            context: dg.ScheduleEvaluationContext, postgres: PostgresResource
        ) -> TickResult:
            return self.evaluate(context.instance, postgres.database())

        return schedule

    def every(self, interval_secs: float) -> dg.ScheduleDefinition | dg.SensorDefinition:
        """A schedule if cron can express the interval, and otherwise a sensor."""
        minutes, hours = interval_secs / 60, interval_secs / 3600
        if minutes.is_integer() and minutes < 60 and 60 % minutes == 0:
            return self.on(f"*/{minutes:.0f} * * * *")
        if hours.is_integer() and 24 % hours == 0:
            return self.on("0 0 * * *" if hours == 24 else f"0 */{hours:.0f} * * *")

        @dg.sensor(
            name=self.job.name,
            job=self.job,
            description=self.job.description,
            minimum_interval_seconds=max(round(interval_secs), 1),
            default_status=sensor_status(self.settings),
        )
        def sensor(context: dg.SensorEvaluationContext, postgres: PostgresResource) -> TickResult:
            if context.last_tick_completion_time is None:
                return dg.SkipReason("Like a schedule, it first fires one interval from now.")
            return self.evaluate(context.instance, postgres.database())

        return sensor

    def evaluate(self, instance: dg.DagsterInstance, db: Database) -> TickResult:
        # A status that someone set in the UI overrides `default_status`, so check here too.
        if not self.settings.scheduler_enabled:
            return DISABLED
        if unfinished_runs(instance, self.job.name):
            return dg.SkipReason("The last run has not finished.")
        return self.decide(db, self.settings)


def all_months(db: Database, settings: Settings) -> TickResult:
    return _read(db, settings, open_months(settings.first_month, db.now().date()))


def _recent_months(db: Database, settings: Settings) -> TickResult:
    today = db.now().date()
    known = open_months(settings.first_month, today)
    wanted = {parse_month(text, today) for text in settings.month_filter}
    wanted = wanted or {month_key(today), add_months(month_key(today), -1)}
    if months := wanted.intersection(known):
        return _read(db, settings, months)
    return dg.SkipReason(f"MONTH_FILTER selects no month between {known[0]} and {known[-1]}.")


def _read(db: Database, settings: Settings, months: Collection[str]) -> TickResult:
    if not all_sources(db, settings):
        return dg.SkipReason("There is no source. Set GOOGLE_SHEETS_URLS or SHEETS_CONFIG.")
    run_tags, config = select_months(months)
    return dg.RunRequest(run_config=jobs.step_config("raw_sheet_rows", **config), tags=run_tags)


def _any_items(db: Database, _: Settings) -> TickResult:
    return _run_if(db.transact(count_active_items), "No page is tracked.")


def _due_items(db: Database, settings: Settings) -> TickResult:
    if isinstance(skip := _any_items(db, settings), dg.SkipReason):
        return skip
    # At the tick every active item is due. Forcing them would check twice those that another
    # run took up in the seconds since.
    return dg.RunRequest(run_config=jobs.step_config("price_snapshots", check_all=False))


def _due_briefs(db: Database, settings: Settings) -> TickResult:
    briefs.enqueue_due(db, settings)
    return _run_if(db.transact(count_due, Stage.BRIEF, 1), "No company has news.")


def _wanted_tabs(db: Database, settings: Settings) -> TickResult:
    is_wanted = any(source.write_back for source in all_sources(db, settings))
    return _run_if(is_wanted, "No source has `write_back: true` in SHEETS_CONFIG.")


def _recent_work(db: Database, _: Settings) -> TickResult:
    return _run_if(
        db.transact(is_performance_due), "No stage has worked since performance was last recorded."
    )


def _open_work(db: Database, _: Settings) -> TickResult:
    # Work whose lease has expired counts as due.
    is_open = any(each.due or each.processing for each in db.transact(backlogs).values())
    return _run_if(is_open or db.transact(has_running_round), "No work is under way.")


def _due_backup(db: Database, settings: Settings) -> TickResult:
    return _run_if(is_backup_due(db, settings), "No backup is due.")


def _run_if(condition: object, otherwise: str) -> TickResult:
    return dg.RunRequest() if condition else dg.SkipReason(otherwise)
