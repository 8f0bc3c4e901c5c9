"""The assets that read spreadsheets and queue their links. They are partitioned by month."""

import warnings
from datetime import UTC, datetime
from functools import partial

import dagster as dg
import sqlalchemy as sa
from pydantic import Field

from pipeline_defs.db.tables import intake as tables
from pipeline_defs.intake import audits
from pipeline_defs.intake.entries import back_up_links, queue_links, store_links
from pipeline_defs.intake.raw_rows import read_sheets
from pipeline_defs.orchestration.assets.metadata import DAILY, none_found, record_months
from pipeline_defs.orchestration.partitions import months_of, partitions_of
from pipeline_defs.orchestration.resources import SheetsResource
from pipeline_defs.orchestration.runs.retries import retry_only_transient
from pipeline_defs.runtime.errors import InputError
from pipeline_defs.work.worker import Worker

_MINUTES_IN_A_CENTURY = 100 * 366 * 24 * 60


class ReadConfig(dg.Config):
    urls: list[str] = Field(
        default=[],
        description="Sheets to read this once, in place of the sources: labels, paths or URLs.",
    )
    month_filter: str = Field(
        default="",
        description="Months to cover besides the run's partitions, such as `aug, 2026-09`.",
    )
    include_undated: bool = Field(
        default=True, description="Also read sources with no month tabs, whatever their month."
    )


class BackupConfig(dg.Config):
    minutes_for_backup: int = Field(
        default=0,
        ge=0,
        le=_MINUTES_IN_A_CENTURY,
        description="Writes the links read in these last minutes to a CSV file. 0 is off.",
    )


def intake_assets(partitions: dg.MonthlyPartitionsDefinition) -> list[dg.AssetsDefinition]:
    """Built by a function, since the first partition is a setting."""
    # Backfill policies are in beta, which Dagster would otherwise tell users at every start.
    with warnings.catch_warnings(action="ignore", category=dg.BetaWarning):
        by_month = partial(
            dg.asset,
            partitions_def=partitions,
            # One run for a range of months, so that a backfill reads each spreadsheet once.
            backfill_policy=dg.BackfillPolicy.single_run(),
            group_name="intake",
            kinds={"postgres"},
        )
        return [
            by_month(kinds={"googlesheets", "postgres"}, freshness_policy=DAILY)(raw_sheet_rows),
            by_month(deps=["raw_sheet_rows"], freshness_policy=DAILY)(linkedin_links),
            by_month(deps=["linkedin_links"])(classified_queue),
        ]


@retry_only_transient
def raw_sheet_rows(
    context: dg.AssetExecutionContext,
    config: ReadConfig,
    worker: dg.ResourceParam[Worker],
    sheets: SheetsResource,
) -> None:
    """One row per row of a month's tabs, with the links hidden in its cells."""
    if not partitions_of(context.run):  # Dagster could not run the next asset.
        raise InputError("Choose a month as the run's partition. `month_filter` adds others to it.")
    db, table, months = worker.db, tables.raw_sheet_rows, months_of(context.run, worker)
    report = read_sheets(
        db,
        worker.settings,
        sheets.client(),
        months,
        urls=config.urls,
        include_undated=config.include_undated,
    )
    report.raise_if_all_failed()
    for failure in report.failures:
        context.log.error(failure)
    for notice in report.notices:
        context.log.warning(notice)
    counts = db.transact(audits.counts_by_month, audits.ROWS, months)
    record_months(context, db, table, table.c.month, counts)


@retry_only_transient
def linkedin_links(
    context: dg.AssetExecutionContext, config: BackupConfig, worker: dg.ResourceParam[Worker]
) -> None:
    """One row per canonical LinkedIn link, in the month in which it was first seen."""
    db, table, months = worker.db, tables.linkedin_links, months_of(context.run, worker)
    store_links(db, months)
    if backup := back_up_links(db, worker.settings, config.minutes_for_backup):
        context.add_asset_metadata({"backup": dg.MetadataValue.path(backup)})
    counts = db.transact(audits.counts_by_month, audits.LINKS, months)
    record_months(context, db, table, table.c.month, counts)


@retry_only_transient
def classified_queue(context: dg.AssetExecutionContext, worker: dg.ResourceParam[Worker]) -> None:
    """One row per link classified job, post or unknown, and moved from new to queued."""
    db, table, months = worker.db, tables.link_events, months_of(context.run, worker)
    record = context.instance.get_run_record_by_id(context.run.run_id)
    assert record
    # The run also reads sources that have no month tabs, whatever their month.
    queue_links(db, db.transact(audits.months_read_since, record.create_timestamp).union(months))
    counts = db.transact(audits.counts_by_month, audits.QUEUED, months)
    link = tables.sheet_entries.c
    month = sa.select(link.month).where(link.id == table.c.link_id).scalar_subquery()
    record_months(context, db, table, month, counts)


@dg.asset_check(asset="raw_sheet_rows")
@retry_only_transient
def sources_are_readable(worker: dg.ResourceParam[Worker]) -> dg.AssetCheckResult:
    """The last read of each source worked. One that fails keeps its earlier rows."""
    return none_found(audits.unreadable_sources(worker.db, worker.settings))


@dg.asset_check(asset="raw_sheet_rows")
@retry_only_transient
def rows_hold_links(worker: dg.ResourceParam[Worker]) -> dg.AssetCheckResult:
    """Each month that has rows has a LinkedIn link, a website or a company's name."""
    return none_found(
        audits.months_without_links(worker.db, worker.settings), dg.AssetCheckSeverity.WARN
    )


@dg.asset_check(asset="linkedin_links")
@retry_only_transient
def no_duplicate_canonical_url(worker: dg.ResourceParam[Worker]) -> dg.AssetCheckResult:
    """No LinkedIn object has two rows."""
    return none_found(audits.duplicate_links(worker.db))


@dg.asset_check(asset="classified_queue")
@retry_only_transient
def nothing_left_new(
    context: dg.AssetCheckExecutionContext, worker: dg.ResourceParam[Worker]
) -> dg.AssetCheckResult:
    """Every link of the run's months that was stored before classifying began has been queued."""
    run = context.run
    stored = context.instance.fetch_materializations(dg.AssetKey("linkedin_links"), limit=200)
    times = [
        datetime.fromtimestamp(r.timestamp, UTC) for r in stored.records if r.run_id == run.run_id
    ]
    before = min(times, default=worker.db.now())
    return none_found(audits.links_left_new(worker.db, before, months_of(run, worker)))
