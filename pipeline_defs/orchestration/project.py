"""Builds the project's Dagster definitions from the settings."""

from collections.abc import Mapping
from datetime import timedelta

import dagster as dg

from pipeline_defs.logs import configure_logging
from pipeline_defs.orchestration import jobs
from pipeline_defs.orchestration.assets import (
    catalog,
    checks,
    companies,
    reporting,
    tracking,
    upkeep,
)
from pipeline_defs.orchestration.assets.intake import intake_assets
from pipeline_defs.orchestration.partitions import monthly_partitions
from pipeline_defs.orchestration.resources import build_resources, export_secrets
from pipeline_defs.orchestration.schedules import build_schedules
from pipeline_defs.orchestration.sensors import build_sensors
from pipeline_defs.settings import Settings

# Each of these is written at least daily while the scheduler runs.
_MAIN_ASSETS = {"raw_sheet_rows", "linkedin_links", "sitemaps", "pages", "price_snapshots"}
_DAILY = dg.FreshnessPolicy.time_window(
    fail_window=timedelta(hours=50), warn_window=timedelta(hours=26)
)


def load_definitions(settings: Settings) -> dg.Definitions:
    """The definitions, for a process that will run them."""
    configure_logging(settings)  # For sensors and schedules, which have no worker to do it.
    export_secrets(settings)
    return build_definitions(settings)


def build_definitions(
    settings: Settings, resources: Mapping[str, object] | None = None
) -> dg.Definitions:
    """Needs no credentials, database or network. `resources` replace those of the same key."""
    loaded = dg.load_assets_from_modules([companies, catalog, tracking, reporting, upkeep])
    assets = intake_assets(monthly_partitions(settings))
    assets += [each for each in loaded if isinstance(each, dg.AssetsDefinition)]
    timers = [*build_schedules(settings), *build_sensors(settings)]
    return dg.Definitions(
        assets=dg.map_asset_specs(_with_freshness, assets),
        asset_checks=dg.load_asset_checks_from_modules([checks]),
        jobs=[jobs.pipeline],
        schedules=[each for each in timers if isinstance(each, dg.ScheduleDefinition)],
        sensors=[each for each in timers if isinstance(each, dg.SensorDefinition)],
        resources=build_resources(settings, resources or {}),
        # A step in a process of its own would outlive its killed run, and Celery's workers
        # cannot start one. Runs are the unit of parallelism.
        executor=dg.in_process_executor,
        loggers={"console": jobs.console},
    )


def _with_freshness(spec: dg.AssetSpec) -> dg.AssetSpec:
    is_main = spec.key.to_user_string() in _MAIN_ASSETS
    return dg.apply_freshness_policy(spec, _DAILY) if is_main else spec
