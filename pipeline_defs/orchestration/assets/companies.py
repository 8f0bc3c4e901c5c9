"""From links to companies and their websites."""

import dagster as dg

from pipeline_defs.companies.deep_scan import scan_companies
from pipeline_defs.companies.domain_scan import scan_domains
from pipeline_defs.companies.resolution import resolve_companies
from pipeline_defs.db.tables import companies as tables
from pipeline_defs.orchestration import tags
from pipeline_defs.orchestration.metadata import Summary, summarize
from pipeline_defs.orchestration.resources import (
    GeminiResource,
    PlacesResource,
    WebResource,
    WikidataResource,
)
from pipeline_defs.orchestration.retries import retry_only_faults
from pipeline_defs.stages import Stage
from pipeline_defs.work.worker import Worker


@dg.asset(
    deps=["classified_queue"],
    group_name="companies",
    kinds={"postgres"},
    tags=tags.drains(Stage.COMPANY),
)
@retry_only_faults
def companies(worker: dg.ResourceParam[Worker]) -> Summary:
    """One row per company behind one or more links."""
    counts = resolve_companies(worker)
    return summarize(worker.db, tables.companies, counts)


@dg.asset(
    deps=[companies],
    group_name="companies",
    kinds={"postgres", "gemini"},
    pool="extraction",
    tags=tags.drains(Stage.DEEP_SCAN),
)
@retry_only_faults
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


@dg.asset(
    deps=[companies, deep_scans],
    group_name="companies",
    kinds={"postgres"},
    tags=tags.drains(Stage.DOMAIN),
)
@retry_only_faults
def domains(worker: dg.ResourceParam[Worker], web: WebResource) -> Summary:
    """One row per website, with what its home page says of it."""
    counts = scan_domains(worker, web.client())
    return summarize(worker.db, tables.domains, counts)
