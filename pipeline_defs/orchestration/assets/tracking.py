"""The assets that check prices and take screenshots, and the checks on the prices' quality."""

from collections import Counter

import dagster as dg
from pydantic import Field

from pipeline_defs.config.stages import Stage
from pipeline_defs.db.tables import tracking
from pipeline_defs.orchestration import tags
from pipeline_defs.orchestration.assets.metadata import DAILY, Summary, share_result, summarize
from pipeline_defs.orchestration.resources import GeminiResource, WebResource
from pipeline_defs.orchestration.runs.retries import retry_only_transient
from pipeline_defs.tracking.model.stage import read_with_model
from pipeline_defs.tracking.price_check import check_prices
from pipeline_defs.tracking.screenshots import take_screenshots
from pipeline_defs.upkeep import quality
from pipeline_defs.work.worker import Worker


class CheckConfig(dg.Config):
    check_all: bool = Field(default=False, description="Also check the items that are not due.")
    price_check: bool = Field(default=True, description="Fetch and read the pages that are due.")
    model_read: bool = Field(default=True, description="Take up pages that wait for the model.")


@dg.asset(
    deps=["tracked_items"],
    kinds={"postgres", "gemini"},
    pool="extraction",
    tags=tags.drains(Stage.PRICE_CHECK, Stage.MODEL_READ),
    freshness_policy=DAILY,
)
@retry_only_transient
def price_snapshots(
    context: dg.AssetExecutionContext,
    config: CheckConfig,
    worker: dg.ResourceParam[Worker],
    web: WebResource,
    gemini: GeminiResource,
) -> Summary:
    """One row per offer per check: its price, how it was read, and the text that shows it."""
    counts: Counter[str] = Counter()
    if config.price_check:
        # A retry goes on with the round that the first try opened.
        check_all = config.check_all and not context.retry_number
        counts += check_prices(worker, web.client(), check_all=check_all)
    if config.model_read:
        counts += read_with_model(worker, gemini.client())
    return summarize(worker.db, tracking.price_snapshots, counts)


@dg.asset(
    deps=["price_snapshots"],
    kinds={"postgres", "playwright"},
    # Last in its run, and outside the `extraction` pool, so that no price or alert waits for it.
    op_tags=tags.RUN_LAST,
    tags=tags.drains(Stage.SCREENSHOT),
)
@retry_only_transient
def page_screenshots(worker: dg.ResourceParam[Worker], web: WebResource) -> Summary:
    """One row per saved version of a page. A pricing page's gets its screenshot here."""
    counts = take_screenshots(worker, web.client())
    return summarize(worker.db, tracking.page_versions, counts)


@dg.asset_check(asset="price_snapshots", op_tags=tags.RUN_LAST)
@retry_only_transient
def pricing_pages_are_read(worker: dg.ResourceParam[Worker]) -> dg.AssetCheckResult:
    """The last check found offers on at least half of the pricing pages."""
    share = worker.db.transact(quality.pricing_pages_read)
    return share_result(share, passed=share.total == 0 or share.percent >= 50)


@dg.asset_check(asset="price_snapshots", op_tags=tags.RUN_LAST)
@retry_only_transient
def no_readings_await_review(worker: dg.ResourceParam[Worker]) -> dg.AssetCheckResult:
    """No page lacks its prices because a doubtful reading waits under Review on the dashboard."""
    share = worker.db.transact(quality.pages_awaiting_review)
    return share_result(share, passed=share.count == 0)


@dg.asset_check(asset="price_snapshots", op_tags=tags.RUN_LAST)
@retry_only_transient
def prices_are_fresh(worker: dg.ResourceParam[Worker]) -> dg.AssetCheckResult:
    """At most a tenth of the pages with current prices have gone unread for 36 hours."""
    share = worker.db.transact(quality.pages_with_stale_prices, worker.db.now())
    return share_result(share, passed=share.percent <= 10)


@dg.asset_check(asset="price_snapshots", op_tags=tags.RUN_LAST)
@retry_only_transient
def changes_are_plausible(worker: dg.ResourceParam[Worker]) -> dg.AssetCheckResult:
    """Prices did not move within a day on five or more websites that are over half of all."""
    share = worker.db.transact(quality.websites_with_changes, worker.db.now())
    # One shop's sale moves all of its prices. Most shops at once suggests a misreading.
    is_burst = share.count >= 5 and share.percent > 50
    return share_result(share, passed=not is_burst, severity=dg.AssetCheckSeverity.ERROR)
