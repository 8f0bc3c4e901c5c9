"""The assets that keep the price history and its proof."""

from collections import Counter

import dagster as dg
from pydantic import Field

from pipeline_defs.db.tables import tracking
from pipeline_defs.orchestration import tags
from pipeline_defs.orchestration.metadata import Summary, summarize
from pipeline_defs.orchestration.resources import GeminiResource, WebResource
from pipeline_defs.orchestration.retries import retry_only_faults
from pipeline_defs.stages import Stage
from pipeline_defs.tracking.model.stage import read_with_model
from pipeline_defs.tracking.price_check import check_prices
from pipeline_defs.tracking.screenshots import take_screenshots
from pipeline_defs.work.worker import Worker


class CheckConfig(dg.Config):
    check_all: bool = Field(default=False, description="Also check the items that are not due.")
    price_check: bool = Field(default=True, description="Fetch and read the pages that are due.")
    model_read: bool = Field(default=True, description="Take up pages that wait for the model.")


@dg.asset(
    deps=["tracked_items"],
    group_name="tracking",
    kinds={"postgres", "gemini"},
    pool="extraction",
    tags=tags.drains(Stage.PRICE_CHECK, Stage.MODEL_READ),
)
@retry_only_faults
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
    group_name="tracking",
    kinds={"postgres", "playwright"},
    # Last in its run, and outside the `extraction` pool, so that no price or alert waits for it.
    op_tags=tags.RUN_LAST,
    tags=tags.drains(Stage.SCREENSHOT),
)
@retry_only_faults
def page_screenshots(worker: dg.ResourceParam[Worker], web: WebResource) -> Summary:
    """One row per saved version of a page. A pricing page's gets its screenshot here."""
    counts = take_screenshots(worker, web.client())
    return summarize(worker.db, tracking.page_versions, counts)
