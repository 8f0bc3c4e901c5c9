"""What Dagster loads."""

import dagster as dg

from pipeline_defs.orchestration.resources.postgres import PostgresResource

defs = dg.Definitions(resources={"postgres": PostgresResource()})
