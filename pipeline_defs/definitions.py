"""Dagster's code location. Nothing is read or built until Dagster calls `defs`."""

import dagster as dg

from pipeline_defs.startup import lasting_objects


@dg.definitions
def defs() -> dg.Definitions:
    with lasting_objects():
        from pipeline_defs.orchestration.project import load_definitions
        from pipeline_defs.settings import load_settings

        return load_definitions(load_settings())
