"""Builds the project's Dagster definitions from the settings."""

from collections.abc import Mapping

import dagster as dg

from pipeline_defs.config.settings import Settings
from pipeline_defs.orchestration import jobs
from pipeline_defs.orchestration.assets import (
    catalog,
    companies,
    intake,
    reporting,
    tracking,
    upkeep,
)
from pipeline_defs.orchestration.partitions import monthly_partitions
from pipeline_defs.orchestration.resources import build_resources, export_secrets
from pipeline_defs.orchestration.schedules import build_schedules
from pipeline_defs.orchestration.sensors import build_sensors

# Each module is one asset group, named after it.
_ASSET_MODULES = (intake, companies, catalog, tracking, reporting, upkeep)


def load_definitions(settings: Settings) -> dg.Definitions:
    """The definitions, for a process that will run them."""
    export_secrets(settings)
    return build_definitions(settings)


def build_definitions(
    settings: Settings, resources: Mapping[str, object] | None = None
) -> dg.Definitions:
    """Needs no credentials, database or network. `resources` replace those of the same key."""
    assets = [*intake.intake_assets(monthly_partitions(settings))]
    for module in _ASSET_MODULES:
        group = module.__name__.rpartition(".")[2]
        loaded = dg.load_assets_from_modules([module], group_name=group)
        assets += [each for each in loaded if isinstance(each, dg.AssetsDefinition)]
    timers = [*build_schedules(settings), *build_sensors(settings)]
    return dg.Definitions(
        assets=assets,
        asset_checks=dg.load_asset_checks_from_modules(_ASSET_MODULES),
        jobs=[jobs.pipeline],
        schedules=[each for each in timers if isinstance(each, dg.ScheduleDefinition)],
        sensors=[each for each in timers if isinstance(each, dg.SensorDefinition)],
        resources=build_resources(settings, resources or {}),
        # A step in a process of its own would outlive its killed run, and Celery's workers
        # cannot start one. Runs are the unit of parallelism.
        executor=dg.in_process_executor,
        loggers={"console": jobs.console},
    )
