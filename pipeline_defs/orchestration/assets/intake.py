"""The three monthly assets: from spreadsheets to links that wait for their companies."""

import warnings
from collections.abc import Sequence
from datetime import date
from functools import partial

import dagster as dg
from pydantic import Field

from pipeline_defs.db.tables import intake as tables
from pipeline_defs.intake.backup import back_up_links
from pipeline_defs.intake.classifying import queue_links
from pipeline_defs.intake.linking import store_links
from pipeline_defs.intake.raw_rows import ReadReport, read_sheets
from pipeline_defs.months import parse_month
from pipeline_defs.orchestration.resources.postgres import PostgresResource
from pipeline_defs.orchestration.resources.sheets import SheetsResource
from pipeline_defs.orchestration.retries import retry_only_faults
from pipeline_defs.orchestration.summaries import Summary, summarize

_MINUTES_IN_A_CENTURY = 100 * 366 * 24 * 60


class ReadConfig(dg.Config):
    urls: list[str] = Field(
        default=[],
        description="Sheets to read this once, in place of the sources: labels, paths or URLs.",
    )
    month_filter: str = Field(
        default="",
        description="Months to read in place of the run's partitions, such as `aug, 2026-09`.",
    )
    include_undated: bool = Field(
        default=True, description="Also read sources with no month tabs, whatever their month."
    )

    def months(self, partitions: Sequence[str], today: date) -> Sequence[str]:
        named = [parse_month(text, today) for text in self.month_filter.split(",") if text.strip()]
        return named or partitions


class BackupConfig(dg.Config):
    minutes_for_backup: int = Field(
        default=0,
        ge=0,
        le=_MINUTES_IN_A_CENTURY,
        description="Writes the links read in these last minutes to a CSV file. 0 is off.",
    )


def intake_assets(partitions: dg.MonthlyPartitionsDefinition) -> list[dg.AssetsDefinition]:
    # Backfill policies are in beta, which Dagster would otherwise tell users at every start.
    with warnings.catch_warnings(action="ignore", category=dg.BetaWarning):
        return _define_assets(partitions)


def _define_assets(partitions: dg.MonthlyPartitionsDefinition) -> list[dg.AssetsDefinition]:
    monthly_asset = partial(
        dg.asset,
        partitions_def=partitions,
        # One run for a range of months, so that a backfill reads each spreadsheet once.
        backfill_policy=dg.BackfillPolicy.single_run(),
        group_name="intake",
    )

    @monthly_asset(kinds={"googlesheets", "postgres"})
    @retry_only_faults
    def raw_sheet_rows(
        context: dg.AssetExecutionContext,
        config: ReadConfig,
        postgres: PostgresResource,
        sheets: SheetsResource,
    ) -> Summary:
        """One row per row of a month's tabs, with the links hidden in its cells."""
        db, table = postgres.database(), tables.raw_sheet_rows
        months = config.months(context.partition_keys, db.now().date())
        report = read_sheets(
            db,
            postgres.settings(),
            sheets.client(),
            months,
            urls=config.urls,
            include_undated=config.include_undated,
        )
        problems = _logged_problems(context, report)
        return summarize(db, table, report.counts, where=table.c.month.in_(months), extra=problems)

    @monthly_asset(deps=[raw_sheet_rows], kinds={"postgres"})
    @retry_only_faults
    def linkedin_links(
        context: dg.AssetExecutionContext, config: BackupConfig, postgres: PostgresResource
    ) -> Summary:
        """One row per canonical LinkedIn link, with every place where it was seen."""
        db = postgres.database()
        counts = store_links(db, context.partition_keys)
        backup = back_up_links(db, postgres.settings(), config.minutes_for_backup)
        extra = {"backup": dg.MetadataValue.path(backup)} if backup else None
        return summarize(db, tables.linkedin_links, counts, extra=extra)

    @monthly_asset(deps=[linkedin_links], kinds={"postgres"})
    @retry_only_faults
    def classified_queue(postgres: PostgresResource) -> Summary:
        """One row per link classified job, post or unknown, and moved from new to queued."""
        db = postgres.database()
        return summarize(db, tables.link_events, queue_links(db))

    return [raw_sheet_rows, linkedin_links, classified_queue]


def _logged_problems(context: dg.AssetExecutionContext, report: ReadReport) -> dict[str, list[str]]:
    """Fails the step if no source could be read. If any could, the run goes on."""
    report.raise_if_all_failed()
    for failure in report.failures:
        context.log.error(failure)
    for notice in report.notices:
        context.log.warning(notice)
    return {"failures": report.failures, "notices": report.notices}
