"""The assets that match links to companies, and find the companies' websites."""

import dagster as dg

from pipeline_defs.companies.deep_scan import scan_companies
from pipeline_defs.companies.domain_scan import scan_domains
from pipeline_defs.companies.resolution import resolve_companies
from pipeline_defs.config.stages import Stage
from pipeline_defs.db.tables import companies as tables
from pipeline_defs.orchestration import tags
from pipeline_defs.orchestration.assets.metadata import Summary, share_result, summarize
from pipeline_defs.orchestration.resources import (
    GeminiResource,
    PlacesResource,
    WebResource,
    WikidataResource,
)
from pipeline_defs.orchestration.runs.retries import retry_only_transient
from pipeline_defs.upkeep import quality
from pipeline_defs.work.worker import Worker


@dg.asset(deps=["classified_queue"], kinds={"postgres"}, tags=tags.drains(Stage.COMPANY))
@retry_only_transient
def companies(worker: dg.ResourceParam[Worker]) -> Summary:
    """One row per company behind one or more links."""
    counts = resolve_companies(worker)
    return summarize(worker.db, tables.companies, counts)


@dg.asset(
    deps=[companies],
    kinds={"postgres", "gemini"},
    pool="extraction",
    tags=tags.drains(Stage.DEEP_SCAN),
)
@retry_only_transient
def deep_scans(
    worker: dg.ResourceParam[Worker],
    web: WebResource,
    wikidata: WikidataResource,
    places: PlacesResource,
    gemini: GeminiResource,
) -> Summary:
    """One row per search for the website of a company whose rows name none."""
    counts = scan_companies(
        worker, web.client(), wikidata.client(), places.client(), gemini.client()
    )
    return summarize(worker.db, tables.deep_scans, counts)


@dg.asset(deps=[companies, deep_scans], kinds={"postgres"}, tags=tags.drains(Stage.DOMAIN))
@retry_only_transient
def domains(worker: dg.ResourceParam[Worker], web: WebResource) -> Summary:
    """One row per website, with what its home page says of it."""
    counts = scan_domains(worker, web.client())
    return summarize(worker.db, tables.domains, counts)


@dg.asset_check(asset="domains", op_tags=tags.RUN_LAST)
@retry_only_transient
def companies_have_websites(worker: dg.ResourceParam[Worker]) -> dg.AssetCheckResult:
    """At least half of the companies have a website. Those still being searched do not count."""
    share = worker.db.transact(quality.companies_with_website)
    return share_result(share, passed=share.total == 0 or share.percent >= 50)
