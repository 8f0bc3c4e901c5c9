"""The client through which every question to the model goes."""

import dagster as dg

from pipeline_defs.clients.gemini.client import GeminiClient
from pipeline_defs.orchestration.resources.postgres import PostgresResource


class GeminiResource(dg.ConfigurableResource[GeminiClient]):
    """Gemini, within the limits that all runs share. Without GEMINI_API_KEY it is never asked."""

    postgres: dg.ResourceDependency[PostgresResource]

    def client(self) -> GeminiClient:
        return GeminiClient(self.postgres.settings(), self.postgres.database())
