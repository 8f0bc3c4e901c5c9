"""All that runs by the clock, and what each tick asks for."""

from collections.abc import Sequence

import dagster as dg

from pipeline_defs.daily import daily_cron
from pipeline_defs.intake.sources import all_sources
from pipeline_defs.months import add_months, month_key, open_months, parse_month
from pipeline_defs.orchestration import jobs, tags, upkeep_jobs
from pipeline_defs.orchestration.resources.postgres import PostgresResource
from pipeline_defs.orchestration.timers import Decision, Timer
from pipeline_defs.reporting.briefs import stage as briefs
from pipeline_defs.settings import Settings
from pipeline_defs.stages import Stage
from pipeline_defs.work.queue import backlogs

_NO_SOURCES = dg.SkipReason("There is no source. Set GOOGLE_SHEETS_URLS or SHEETS_CONFIG.")


def timers(settings: Settings) -> list[dg.ScheduleDefinition | dg.SensorDefinition]:
    ingest = Timer(settings, jobs.sheet_ingest, _recent_months)
    ingest_cron = settings.ingest_cron or settings.celery_cron
    return [
        ingest.on(ingest_cron) if ingest_cron else ingest.every(settings.scheduler_interval_secs),
        full_refresh_timer(settings).every(settings.scheduler_interval_hours * 3600),
        Timer(settings, jobs.daily_extraction, _due_items).on(daily_cron(settings)),
        Timer(settings, jobs.content_processing_main, _due_briefs).on("*/30 * * * *"),
        Timer(settings, jobs.content_processing_concurrent, _due_briefs).on("*/15 * * * *"),
        Timer(settings, jobs.sheet_write_back, _wanted_tabs).on("*/15 * * * *"),
        Timer(settings, jobs.health_monitoring).on("*/5 * * * *"),
        Timer(settings, upkeep_jobs.performance_monitoring).on("*/10 * * * *"),
        Timer(settings, upkeep_jobs.system_monitoring).on("*/15 * * * *"),
        Timer(settings, upkeep_jobs.metrics_collection).on("*/5 * * * *"),
        Timer(settings, upkeep_jobs.sweeper_stale_jobs).on("*/30 * * * *"),
        Timer(settings, upkeep_jobs.cleanup_maintenance).on("0 * * * *"),
        Timer(settings, upkeep_jobs.scheduler_health_check).on("0 * * * *"),
    ]


def full_refresh_timer(settings: Settings) -> Timer:
    return Timer(settings, jobs.full_refresh, _all_months)


def month_tags(months: Sequence[str]) -> dict[str, str]:
    """One run over the whole span of these months."""
    return {tags.FIRST_PARTITION: min(months), tags.LAST_PARTITION: max(months)}


def _all_months(postgres: PostgresResource) -> Decision:
    db, settings = postgres.database(), postgres.settings()
    if not all_sources(db, settings):
        return _NO_SOURCES
    return dg.RunRequest(tags=month_tags(open_months(settings.first_month, db.now().date())))


def _recent_months(postgres: PostgresResource) -> Decision:
    db, settings = postgres.database(), postgres.settings()
    if not all_sources(db, settings):
        return _NO_SOURCES
    today = db.now().date()
    wanted = {parse_month(text, today) for text in settings.month_filter}
    wanted = wanted or {month_key(today), add_months(month_key(today), -1)}
    months = [month for month in open_months(settings.first_month, today) if month in wanted]
    if not months:
        return dg.SkipReason("No month of MONTH_FILTER lies between the first month and the next.")
    config = jobs.step_config("raw_sheet_rows", month_filter=",".join(months))
    return dg.RunRequest(run_config=config, tags=month_tags(months))


def _due_items(_: PostgresResource) -> Decision:
    # At the tick every active item is due. Forcing them would check twice those that another
    # run took up in the seconds since.
    return dg.RunRequest(run_config=jobs.step_config("price_snapshots", check_all=False))


def _due_briefs(postgres: PostgresResource) -> Decision:
    briefs.enqueue_due(postgres.database(), postgres.settings())
    if postgres.database().transact(backlogs)[Stage.BRIEF].due:
        return dg.RunRequest()
    return dg.SkipReason("No company has news.")


def _wanted_tabs(postgres: PostgresResource) -> Decision:
    if any(source.write_back for source in all_sources(postgres.database(), postgres.settings())):
        return dg.RunRequest()
    return dg.SkipReason("No source has `write_back: true` in SHEETS_CONFIG.")
