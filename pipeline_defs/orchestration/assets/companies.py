"""From links to companies and their websites."""

import dagster as dg

from pipeline_defs.companies.deep_scan import scan_companies
from pipeline_defs.companies.domain_scan import scan_domains
from pipeline_defs.companies.resolution import resolve_companies
from pipeline_defs.db.tables import companies as tables
from pipeline_defs.orchestration.resources.gemini import GeminiResource
from pipeline_defs.orchestration.resources.places import PlacesResource
from pipeline_defs.orchestration.resources.postgres import PostgresResource
from pipeline_defs.orchestration.resources.web import WebResource
from pipeline_defs.orchestration.resources.wikidata import WikidataResource
from pipeline_defs.orchestration.retries import retry_only_faults
from pipeline_defs.orchestration.summaries import Summary, summarize


@dg.asset(deps=["classified_queue"], group_name="companies", kinds={"postgres"})
@retry_only_faults
def companies(postgres: PostgresResource) -> Summary:
    """One row per company behind one or more links."""
    counts = resolve_companies(postgres.worker())
    return summarize(postgres.database(), tables.companies, counts)


@dg.asset(deps=[companies], group_name="companies", kinds={"postgres", "gemini"}, pool="extraction")
@retry_only_faults
def deep_scans(
    postgres: PostgresResource,
    web: WebResource,
    wikidata: WikidataResource,
    places: PlacesResource,
    gemini: GeminiResource,
) -> Summary:
    """One row per search for the website of a company whose rows name none."""
    counts = scan_companies(
        postgres.worker(), web.client(), wikidata.client(), places.client(), gemini.client()
    )
    return summarize(postgres.database(), tables.deep_scans, counts)


@dg.asset(deps=[companies, deep_scans], group_name="companies", kinds={"postgres"})
@retry_only_faults
def domains(postgres: PostgresResource, web: WebResource) -> Summary:
    """One row per website, with what its home page says of it."""
    counts = scan_domains(postgres.worker(), web.client())
    return summarize(postgres.database(), tables.domains, counts)
