"""The client for Wikidata's query service."""

import dagster as dg

from pipeline_defs.clients.wikidata import WikidataClient
from pipeline_defs.orchestration.resources.postgres import PostgresResource


class WikidataResource(dg.ConfigurableResource[WikidataClient]):
    """Gives the official website of a LinkedIn company. It needs no key."""

    postgres: dg.ResourceDependency[PostgresResource]

    def client(self) -> WikidataClient:
        return WikidataClient(self.postgres.settings(), self.postgres.database())
