"""The `system_health` asset, whose checks are Pricetrail's health checks."""

import dagster as dg

from pipeline_defs.db.tables.upkeep import incidents
from pipeline_defs.intake.audits import unreadable_sources
from pipeline_defs.orchestration.assets.metadata import summarize
from pipeline_defs.orchestration.runs.retries import retry_only_transient
from pipeline_defs.upkeep import health
from pipeline_defs.work.worker import Worker

_CHECKS = {
    "database": "Postgres takes writes, and has connections to spare.",
    "sources": "The last read of each spreadsheet worked.",
    "model_key": "Gemini accepts the key and the model. Asking spends no quota.",
    "disk": "At least 1 GiB is free at PRICETRAIL_HOME.",
}


# With checks, Dagster recognises the return type only without its parameter.
@dg.asset(
    kinds={"postgres"},
    check_specs=[
        dg.AssetCheckSpec(name, asset="system_health", description=description)
        for name, description in _CHECKS.items()
    ],
)
@retry_only_transient
def system_health(worker: dg.ResourceParam[Worker]) -> dg.MaterializeResult:  # type: ignore[type-arg]
    """One row per incident. Its checks say whether the database, sources, model and disk work."""
    db, settings = worker.db, worker.settings
    findings = [
        health.check_database(db),
        health.check_sources(unreadable_sources(db, settings)),
        health.check_model_key(settings),
        health.check_disk(settings),
    ]
    health.record_findings(db, findings)
    summary = summarize(db, incidents, {"failed_checks": sum(not each.ok for each in findings)})
    results = [
        dg.AssetCheckResult(check_name=each.name, passed=each.ok, description=each.message)
        for each in findings
    ]
    return dg.MaterializeResult(metadata=summary.metadata, check_results=results)
