"""The three monthly assets: from spreadsheets to links that wait for their companies."""

import warnings
from functools import partial

import dagster as dg
import sqlalchemy as sa
from pydantic import Field

from pipeline_defs.db.tables import intake as tables
from pipeline_defs.errors import InputError
from pipeline_defs.intake import monthly
from pipeline_defs.intake.backup import back_up_links
from pipeline_defs.intake.classifying import queue_links
from pipeline_defs.intake.linking import store_links
from pipeline_defs.intake.raw_rows import read_sheets
from pipeline_defs.orchestration.metadata import record_months
from pipeline_defs.orchestration.partitions import months_of, partitions_of
from pipeline_defs.orchestration.resources import SheetsResource
from pipeline_defs.orchestration.retries import retry_only_faults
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
        )
        return [
            by_month(kinds={"googlesheets", "postgres"})(raw_sheet_rows),
            by_month(deps=["raw_sheet_rows"], kinds={"postgres"})(linkedin_links),
            by_month(deps=["linkedin_links"], kinds={"postgres"})(classified_queue),
        ]


@retry_only_faults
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
    counts = db.transact(monthly.counts_by_month, monthly.ROWS, months)
    record_months(context, db, table, table.c.month, counts)


@retry_only_faults
def linkedin_links(
    context: dg.AssetExecutionContext, config: BackupConfig, worker: dg.ResourceParam[Worker]
) -> None:
    """One row per canonical LinkedIn link, in the month in which it was first seen."""
    db, table, months = worker.db, tables.linkedin_links, months_of(context.run, worker)
    store_links(db, months)
    if backup := back_up_links(db, worker.settings, config.minutes_for_backup):
        context.add_asset_metadata({"backup": dg.MetadataValue.path(backup)})
    counts = db.transact(monthly.counts_by_month, monthly.LINKS, months)
    record_months(context, db, table, table.c.month, counts)


@retry_only_faults
def classified_queue(context: dg.AssetExecutionContext, worker: dg.ResourceParam[Worker]) -> None:
    """One row per link classified job, post or unknown, and moved from new to queued."""
    db, table, months = worker.db, tables.link_events, months_of(context.run, worker)
    record = context.instance.get_run_record_by_id(context.run.run_id)
    assert record
    # The run also reads sources that have no month tabs, whatever their month.
    queue_links(db, db.transact(monthly.months_read_since, record.create_timestamp).union(months))
    counts = db.transact(monthly.counts_by_month, monthly.QUEUED, months)
    link = tables.sheet_entries.c
    month = sa.select(link.month).where(link.id == table.c.link_id).scalar_subquery()
    record_months(context, db, table, month, counts)
