"""The client that asks companies' websites."""

import dagster as dg

from pipeline_defs.clients.web.client import WebClient
from pipeline_defs.orchestration.resources.postgres import PostgresResource


class WebResource(dg.ConfigurableResource[WebClient]):
    """Websites, asked within their robots.txt and at the pace that all runs share."""

    postgres: dg.ResourceDependency[PostgresResource]

    def client(self) -> WebClient:
        return WebClient(self.postgres.settings(), self.postgres.database())
