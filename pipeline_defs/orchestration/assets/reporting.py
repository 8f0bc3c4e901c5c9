"""The assets that tell people what changed, and how companies compare."""

import dagster as dg
from pydantic import Field

from pipeline_defs.config.stages import Stage
from pipeline_defs.db.tables import reporting
from pipeline_defs.orchestration import tags
from pipeline_defs.orchestration.assets.metadata import Summary, preview, summarize
from pipeline_defs.orchestration.resources import GeminiResource, SheetsResource
from pipeline_defs.orchestration.runs.retries import retry_only_transient
from pipeline_defs.reporting.alerts.sending import send_alerts
from pipeline_defs.reporting.briefs.stage import write_briefs
from pipeline_defs.reporting.comparison import FIELDS, compare
from pipeline_defs.reporting.exchange_rates import refresh_rates
from pipeline_defs.reporting.outcomes import funnel
from pipeline_defs.reporting.report.output import publish_report
from pipeline_defs.reporting.write_back import write_reports
from pipeline_defs.work.worker import Worker


class BriefConfig(dg.Config):
    max_jobs: int | None = Field(
        default=None, ge=1, description="How many briefs to write. By default, all that are due."
    )


@dg.asset(deps=["price_snapshots"], kinds={"postgres"}, tags=tags.drains(Stage.ALERT))
@retry_only_transient
def price_alerts(worker: dg.ResourceParam[Worker]) -> Summary:
    """One row per notification: a site's confirmed changes, failing checks, incidents, a digest."""
    return summarize(worker.db, reporting.price_alerts, send_alerts(worker))


@dg.asset(
    deps=["price_snapshots"],
    kinds={"postgres", "gemini"},
    pool="extraction",
    tags=tags.drains(Stage.BRIEF),
)
@retry_only_transient
def company_briefs(
    config: BriefConfig, worker: dg.ResourceParam[Worker], gemini: GeminiResource
) -> Summary:
    """One row per short, cited account of a company's hiring, posts, launches and price moves."""
    counts = write_briefs(worker, gemini.client(), config.max_jobs)
    return summarize(worker.db, reporting.company_briefs, counts)


@dg.asset(deps=["price_snapshots"], kinds={"postgres", "googlesheets"})
@retry_only_transient
def sheet_reports(worker: dg.ResourceParam[Worker], sheets: SheetsResource) -> Summary:
    """One row per Google Sheet in which tabs show links' outcomes, prices and the comparison."""
    counts = write_reports(worker.db, sheets.client(), worker.settings.currency)
    return summarize(worker.db, reporting.sheet_reports, counts)


@dg.asset(deps=["price_snapshots"], kinds={"postgres"})
@retry_only_transient
def link_funnel(worker: dg.ResourceParam[Worker]) -> Summary:
    """How many links have reached each step, and each outcome. The Plots tab charts them."""
    found = worker.db.transact(funnel)
    steps = {f"reached/{step}": count for step, count in found.steps.items()}
    outcomes = {f"outcome/{outcome}": count for outcome, count in found.outcomes.items()}
    return dg.MaterializeResult(metadata=steps | outcomes)


@dg.asset(kinds={"postgres"}, op_tags=tags.RUN_LAST)
@retry_only_transient
def exchange_rates(worker: dg.ResourceParam[Worker]) -> Summary:
    """One row per currency per day: the European Central Bank's reference rate."""
    counts = refresh_rates(worker.db, worker.settings)
    return summarize(worker.db, reporting.exchange_rates, counts)


@dg.asset(deps=["price_snapshots", exchange_rates], kinds={"postgres"})
@retry_only_transient
def price_comparison(worker: dg.ResourceParam[Worker]) -> Summary:
    """One row per company: its plans per month, in one currency. It is derived on each read."""
    rows = [row.fields() for row in worker.db.transact(compare, worker.settings.currency)]
    return dg.MaterializeResult(
        metadata={"dagster/row_count": len(rows), "preview": preview(FIELDS, rows)}
    )


@dg.asset(deps=["price_snapshots"], kinds={"postgres"})
@retry_only_transient
def weekly_report(worker: dg.ResourceParam[Worker]) -> Summary:
    """The last seven days' changes. With PRICETRAIL_WEEKLY_REPORT, it is sent once a week."""
    report = publish_report(worker.db, worker.settings)
    return dg.MaterializeResult(metadata={**report.totals, "summary": report.summary()})
