"""The assets that tell people what changed."""

import dagster as dg
from pydantic import Field

from pipeline_defs.db.tables import reporting
from pipeline_defs.orchestration.resources.gemini import GeminiResource
from pipeline_defs.orchestration.resources.postgres import PostgresResource
from pipeline_defs.orchestration.resources.sheets import SheetsResource
from pipeline_defs.orchestration.retries import retry_only_faults
from pipeline_defs.orchestration.summaries import Summary, summarize
from pipeline_defs.reporting.alerts.sending import send_alerts
from pipeline_defs.reporting.briefs.stage import write_briefs
from pipeline_defs.reporting.write_back import write_reports


class BriefConfig(dg.Config):
    max_jobs: int | None = Field(
        default=None, ge=1, description="How many briefs to write. By default, all that are due."
    )


@dg.asset(deps=["price_snapshots"], group_name="reporting", kinds={"postgres"})
@retry_only_faults
def price_alerts(postgres: PostgresResource) -> Summary:
    """One row per notification: a site's confirmed changes, failing checks, incidents, a digest."""
    return summarize(postgres.database(), reporting.price_alerts, send_alerts(postgres.worker()))


@dg.asset(
    deps=["price_snapshots"],
    group_name="reporting",
    kinds={"postgres", "gemini"},
    pool="extraction",
)
@retry_only_faults
def company_briefs(
    config: BriefConfig, postgres: PostgresResource, gemini: GeminiResource
) -> Summary:
    """One row per short, cited account of a company's hiring, posts, launches and price moves."""
    counts = write_briefs(postgres.worker(), gemini.client(), config.max_jobs)
    return summarize(postgres.database(), reporting.company_briefs, counts)


@dg.asset(deps=["price_snapshots"], group_name="reporting", kinds={"postgres", "googlesheets"})
@retry_only_faults
def sheet_reports(postgres: PostgresResource, sheets: SheetsResource) -> Summary:
    """One row per Google Sheet in which two tabs show each link's outcome and current prices."""
    counts = write_reports(postgres.database(), sheets.client())
    return summarize(postgres.database(), reporting.sheet_reports, counts)
