"""The client for Google's Places API."""

import dagster as dg

from pipeline_defs.clients.places import PlacesClient
from pipeline_defs.orchestration.resources.postgres import PostgresResource


class PlacesResource(dg.ConfigurableResource[PlacesClient]):
    """Leads to companies' websites. Without GOOGLE_MAPS_API_KEY it is never asked."""

    postgres: dg.ResourceDependency[PostgresResource]

    def client(self) -> PlacesClient:
        return PlacesClient(self.postgres.settings(), self.postgres.database())
