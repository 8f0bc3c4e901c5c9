"""Builds the definitions from the settings."""

from collections.abc import Mapping
from datetime import timedelta

import dagster as dg

from pipeline_defs.orchestration import jobs, watch_sensors
from pipeline_defs.orchestration.assets import catalog, companies, reporting, tracking, upkeep
from pipeline_defs.orchestration.assets.intake import intake_assets
from pipeline_defs.orchestration.assets.intake_checks import INTAKE_CHECKS
from pipeline_defs.orchestration.console import console
from pipeline_defs.orchestration.partitions import monthly_partitions
from pipeline_defs.orchestration.resources.gemini import GeminiResource
from pipeline_defs.orchestration.resources.places import PlacesResource
from pipeline_defs.orchestration.resources.postgres import PostgresResource
from pipeline_defs.orchestration.resources.sheets import SheetsResource
from pipeline_defs.orchestration.resources.web import WebResource
from pipeline_defs.orchestration.resources.wikidata import WikidataResource
from pipeline_defs.orchestration.schedules import timers
from pipeline_defs.orchestration.stage_sensors import stage_sensor
from pipeline_defs.settings import Settings

# Each of these is written at least daily while the scheduler runs.
_MAIN_ASSETS = {"raw_sheet_rows", "linkedin_links", "sitemaps", "pages", "price_snapshots"}
_DAILY = dg.FreshnessPolicy.time_window(
    fail_window=timedelta(hours=50), warn_window=timedelta(hours=26)
)


def build_definitions(
    settings: Settings, resources: Mapping[str, object] | None = None
) -> dg.Definitions:
    """Needs no credentials, database or network. `resources` replace those of the same key."""
    loaded = dg.load_assets_from_modules([companies, catalog, tracking, reporting, upkeep])
    assets = intake_assets(monthly_partitions(settings))
    assets += [each for each in loaded if isinstance(each, dg.AssetsDefinition)]
    by_the_clock = timers(settings)
    return dg.Definitions(
        assets=dg.map_asset_specs(_with_freshness, assets),
        asset_checks=INTAKE_CHECKS,
        jobs=[jobs.pipeline],
        schedules=[each for each in by_the_clock if isinstance(each, dg.ScheduleDefinition)],
        sensors=[
            *(each for each in by_the_clock if isinstance(each, dg.SensorDefinition)),
            *(stage_sensor(stage, settings) for stage in settings.stages),
            watch_sensors.refresh_on_startup(settings),
            watch_sensors.watchdog,
            watch_sensors.run_failure_incident,
        ],
        resources={**_resources(), **(resources or {})},
        # A step in a process of its own would outlive its killed run, and Celery's workers
        # cannot start one. Runs are the unit of parallelism.
        executor=dg.in_process_executor,
        loggers={"console": console},
    )


def _resources() -> dict[str, object]:
    postgres = PostgresResource()
    return {
        "postgres": postgres,
        "sheets": SheetsResource(postgres=postgres),
        "web": WebResource(postgres=postgres),
        "gemini": GeminiResource(postgres=postgres),
        "wikidata": WikidataResource(postgres=postgres),
        "places": PlacesResource(postgres=postgres),
        # Assets hand nothing to each other, so nothing needs a folder.
        "io_manager": dg.mem_io_manager,
    }


def _with_freshness(spec: dg.AssetSpec) -> dg.AssetSpec:
    is_main = spec.key.to_user_string() in _MAIN_ASSETS
    return dg.apply_freshness_policy(spec, _DAILY) if is_main else spec
