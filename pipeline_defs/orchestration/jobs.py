"""The jobs that materialize assets. Upkeep's own are in upkeep_jobs.py."""

from collections.abc import Sequence
from typing import Any

import dagster as dg
from dagster._core.definitions.unresolved_asset_job_definition import UnresolvedAssetJobDefinition

from pipeline_defs.orchestration import tags
from pipeline_defs.orchestration.console import USE_CONSOLE
from pipeline_defs.orchestration.order import (
    INTAKE_ASSETS,
    PIPELINE_ASSETS,
    STAGE_ASSETS,
    assets_until,
)
from pipeline_defs.orchestration.retries import RETRY_POLICY
from pipeline_defs.stages import Stage
from pipeline_defs.upkeep.scheduler import CHECK_ALL, DAILY_EXTRACTION

AssetJob = UnresolvedAssetJobDefinition

PIPELINE = "pipeline"

# Two stages share `price_snapshots`. Each one's job turns the other off.
_ONLY_THIS_STAGE = {
    Stage.PRICE_CHECK: {"model_read": False},
    Stage.MODEL_READ: {"price_check": False},
}


def step_config(step: str, **config: object) -> dict[str, Any]:
    return {"ops": {step: {"config": config}}}


def asset_job(
    name: str,
    assets: Sequence[str],
    description: str,
    *,
    config: dict[str, Any] | None = None,
    may_overlap: bool = False,
    job_tags: dict[str, str] | None = None,
) -> AssetJob:
    return dg.define_asset_job(
        name,
        dg.AssetSelection.assets(*assets),
        description=description,
        config=USE_CONSOLE | (config or {}),
        op_retry_policy=RETRY_POLICY,
        # Not `run_tags`, which a launch through GraphQL drops, and with them the limit.
        tags=({} if may_overlap else {tags.ONE_AT_A_TIME: name}) | (job_tags or {}),
    )


def stage_job(stage: Stage) -> AssetJob:
    asset, config = STAGE_ASSETS[stage], _ONLY_THIS_STAGE.get(stage)
    return asset_job(
        f"{stage}_stage",
        [asset],
        f"Drains the work that is due in the {stage.name} stage.",
        config=step_config(asset, **config) if config else None,
        may_overlap=True,
        # So that the stages that share the `extraction` pool take turns, however small it is.
        job_tags={tags.STINT_SECS: "900"},
    )


pipeline = asset_job(
    PIPELINE,
    PIPELINE_ASSETS,
    "From a month's links to prices, alerts and briefs. `pricetrail run` runs this.",
    may_overlap=True,
)
sheet_ingest = asset_job("sheet_ingest", INTAKE_ASSETS, "Reads the sheets' recent months.")
full_refresh = asset_job(
    "full_refresh",
    assets_until("price_snapshots"),
    "Reads every month of every sheet, and carries what is new towards prices.",
    # Far enough for a new install's first prices, but never into a long round of checks.
    job_tags={tags.STINT_SECS: "20"},
)
daily_extraction = asset_job(
    DAILY_EXTRACTION,
    ["price_snapshots"],
    "Checks the price of every active item.",
    config=CHECK_ALL,
    # While checks are paused, no sensor finishes what Run Now leaves.
    job_tags={tags.PATIENCE_SECS: "120"},
)
content_processing_main = asset_job(
    "content_processing_main",
    ["company_briefs"],
    "Writes one brief.",
    config=step_config("company_briefs", max_jobs=1),
)
content_processing_concurrent = asset_job(
    "content_processing_concurrent",
    ["company_briefs"],
    "Writes up to five briefs at once.",
    config=step_config("company_briefs", max_jobs=5),
)
sheet_write_back = asset_job(
    "sheet_write_back", ["sheet_reports"], "Updates Pricetrail's tabs in the sheets that want them."
)
health_monitoring = asset_job(
    "health_monitoring", ["system_health"], "Checks the database, sources, model key and disk."
)
