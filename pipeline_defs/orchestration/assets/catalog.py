"""The assets that find a website's pages, and choose those to check daily."""

import dagster as dg

from pipeline_defs.catalog.curation.stage import curate_pages
from pipeline_defs.catalog.discovery.stages import discover_sitemaps, import_sitemaps
from pipeline_defs.config.stages import Stage
from pipeline_defs.db.tables import catalog as tables
from pipeline_defs.orchestration import tags
from pipeline_defs.orchestration.assets.metadata import DAILY, Summary, summarize
from pipeline_defs.orchestration.resources import WebResource
from pipeline_defs.orchestration.runs.retries import retry_only_transient
from pipeline_defs.work.worker import Worker


@dg.asset(
    deps=["domains"],
    kinds={"postgres"},
    tags=tags.drains(Stage.DOMAIN_SITEMAP),
    freshness_policy=DAILY,
)
@retry_only_transient
def sitemaps(worker: dg.ResourceParam[Worker], web: WebResource) -> Summary:
    """One row per sitemap file of a website, found from its robots.txt or at the usual paths."""
    counts = discover_sitemaps(worker, web.client())
    return summarize(worker.db, tables.sitemaps, counts)


@dg.asset(
    deps=[sitemaps],
    kinds={"postgres"},
    tags=tags.drains(Stage.SITEMAP_IMPORT),
    freshness_policy=DAILY,
)
@retry_only_transient
def pages(worker: dg.ResourceParam[Worker], web: WebResource) -> Summary:
    """One row per URL that a website's sitemaps list, or that its home page leads to."""
    counts = import_sitemaps(worker, web.client())
    return summarize(worker.db, tables.pages, counts)


@dg.asset(deps=[pages], kinds={"postgres"}, tags=tags.drains(Stage.PAGE_CURATION))
@retry_only_transient
def tracked_items(worker: dg.ResourceParam[Worker], web: WebResource) -> Summary:
    """One row per page chosen for daily checks: pricing pages first, and then products."""
    counts = curate_pages(worker, web.client())
    return summarize(worker.db, tables.tracked_items, counts)
