"""What Dagster loads."""

from pipeline_defs.startup import lasting_objects

with lasting_objects():
    from pipeline_defs.orchestration.project import build_definitions
    from pipeline_defs.settings import load_settings

    defs = build_definitions(load_settings())
