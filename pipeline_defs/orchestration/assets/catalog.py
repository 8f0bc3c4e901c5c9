"""From a website to the pages that are checked daily."""

import dagster as dg

from pipeline_defs.catalog.curation.stage import curate_pages
from pipeline_defs.catalog.discovery import discover_sitemaps
from pipeline_defs.catalog.importing import import_sitemaps
from pipeline_defs.db.tables import catalog as tables
from pipeline_defs.orchestration.resources.postgres import PostgresResource
from pipeline_defs.orchestration.resources.web import WebResource
from pipeline_defs.orchestration.retries import retry_only_faults
from pipeline_defs.orchestration.summaries import Summary, summarize


@dg.asset(deps=["domains"], group_name="catalog", kinds={"postgres"})
@retry_only_faults
def sitemaps(postgres: PostgresResource, web: WebResource) -> Summary:
    """One row per sitemap file of a website, found from its robots.txt or at the usual paths."""
    counts = discover_sitemaps(postgres.worker(), web.client())
    return summarize(postgres.database(), tables.sitemaps, counts)


@dg.asset(deps=[sitemaps], group_name="catalog", kinds={"postgres"})
@retry_only_faults
def pages(postgres: PostgresResource, web: WebResource) -> Summary:
    """One row per URL that a website's sitemaps list, or that its home page leads to."""
    counts = import_sitemaps(postgres.worker(), web.client())
    return summarize(postgres.database(), tables.pages, counts)


@dg.asset(deps=[pages], group_name="catalog", kinds={"postgres"})
@retry_only_faults
def tracked_items(postgres: PostgresResource, web: WebResource) -> Summary:
    """One row per page chosen for daily checks: pricing pages first, and then products."""
    counts = curate_pages(postgres.worker(), web.client())
    return summarize(postgres.database(), tables.tracked_items, counts)
