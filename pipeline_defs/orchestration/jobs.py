"""The jobs that materialize assets, each a selection from the asset graph."""

import logging
from typing import Any

import dagster as dg

from pipeline_defs.config.settings import load_settings
from pipeline_defs.config.stages import Stage
from pipeline_defs.orchestration import tags
from pipeline_defs.orchestration.runs.retries import RETRY_POLICY
from pipeline_defs.runtime.logs import log_handler
from pipeline_defs.upkeep.scheduler import CHECK_ALL, DAILY_EXTRACTION

# Dagster does not export the type that `define_asset_job` returns.
Job = Any

# Dagster uses a job's loggers only where its configuration names them.
USE_CONSOLE: dict[str, Any] = {"loggers": {"console": {}}}

_assets = dg.AssetSelection.assets

INTAKE = dg.AssetSelection.groups("intake")
# The weekly report keeps to its schedule, since it may be sent.
PIPELINE = INTAKE.downstream().upstream() - _assets("weekly_report")

_DATA_CHECKS = dg.AssetSelection.all_asset_checks() - INTAKE
# Two stages share `price_snapshots`. Each one's job turns the other off.
_OTHER_STAGE = {Stage.PRICE_CHECK: Stage.MODEL_READ, Stage.MODEL_READ: Stage.PRICE_CHECK}


@dg.logger(config_schema={"log_level": dg.Field(str, default_value="WARNING")})
def console(context: dg.InitLoggerContext) -> logging.Logger:
    """Warnings and errors on standard error. Every event is in the run's own log all the same."""
    logger = logging.Logger("dagster", context.logger_config["log_level"])
    settings = load_settings()
    logger.addHandler(log_handler(settings.log_format, settings.secrets()))
    return logger


def step_config(step: str, **config: object) -> dict[str, Any]:
    return {"ops": {step: {"config": config}}}


def asset_of(stage: Stage) -> dg.AssetSelection:
    return dg.AssetSelection.tag(*tags.drains(stage).popitem())


def _job(
    name: str,
    selection: dg.AssetSelection,
    description: str,
    *,
    config: dict[str, Any] | None = None,
    may_overlap: bool = False,
    job_tags: dict[str, str] | None = None,
) -> Job:
    return dg.define_asset_job(
        name,
        selection,
        description=description,
        config=USE_CONSOLE | (config or {}),
        op_retry_policy=RETRY_POLICY,
        # Not `run_tags`, which a launch through GraphQL drops, and with them the limit.
        tags=({} if may_overlap else {tags.ONE_AT_A_TIME: name}) | (job_tags or {}),
    )


def stage_job(stage: Stage) -> Job:
    other = _OTHER_STAGE.get(stage)
    return _job(
        f"{stage}_stage",
        asset_of(stage).without_checks(),
        f"Drains the work that is due in the {stage.name} stage.",
        config=step_config("price_snapshots", **{other.value: False}) if other else None,
        may_overlap=True,
        # So that each stage gets its share of the `extraction` pool, however small it is.
        job_tags={tags.TIME_BUDGET_SECS: "900"},
    )


pipeline = _job(
    "pipeline",
    PIPELINE,
    "From a month's links to prices, alerts and briefs. `pricetrail run` runs this.",
    may_overlap=True,
)
sheet_ingest = _job("sheet_ingest", INTAKE, "Reads the sheets' recent months.")
full_refresh = _job(
    "full_refresh",
    _assets("link_funnel").upstream() - _DATA_CHECKS,
    "Reads every month of every sheet, and carries what is new towards prices.",
    # Enough for a new install's first prices, but not for a long round of checks.
    job_tags={tags.TIME_BUDGET_SECS: "20"},
)
daily_extraction = _job(
    DAILY_EXTRACTION,
    _assets("price_snapshots", "link_funnel", "price_comparison"),
    "Checks the price of every active item.",
    config=CHECK_ALL,
    # While checks are paused, no sensor would finish the work that Run Now leaves.
    job_tags={tags.MAX_WAIT_SECS: "120"},
)
content_processing_main = _job(
    "content_processing_main",
    _assets("company_briefs"),
    "Writes one brief.",
    config=step_config("company_briefs", max_jobs=1),
)
content_processing_concurrent = _job(
    "content_processing_concurrent",
    _assets("company_briefs"),
    "Writes up to five briefs at once.",
    config=step_config("company_briefs", max_jobs=5),
)
sheet_write_back = _job(
    "sheet_write_back",
    _assets("sheet_reports"),
    "Updates Pricetrail's tabs in the sheets that want them.",
)
rate_refresh = _job(
    "rate_refresh", _assets("exchange_rates").downstream(), "Fetches the day's exchange rates."
)
weekly_reporting = _job("weekly_reporting", _assets("weekly_report"), "Reports on the last week.")
health_monitoring = _job(
    "health_monitoring",
    _assets("system_health") | _DATA_CHECKS,
    "Checks the database, sources, model key and disk, and the quality of the data.",
)
