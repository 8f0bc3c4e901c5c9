"""Dagster's code location. Nothing is read or built until Dagster calls `defs`."""

import dagster as dg

from pipeline_defs.runtime.startup import gc_frozen


@dg.definitions
def defs() -> dg.Definitions:
    with gc_frozen():
        from pipeline_defs.config.settings import load_settings
        from pipeline_defs.orchestration.project import load_definitions
        from pipeline_defs.runtime.logs import configure_logging

        settings = load_settings()
        configure_logging(settings.log_format, settings.secrets())
        return load_definitions(settings)
