import time
from datetime import timedelta
from uuid import uuid4

import dagster as dg
import sqlalchemy as sa
from dagster._core.definitions.run_request import InstigatorType
from dagster._core.remote_origin import (
    RegisteredCodeLocationOrigin,
    RemoteInstigatorOrigin,
    RemoteRepositoryOrigin,
)
from dagster._core.scheduler.instigation import (
    InstigatorState,
    InstigatorStatus,
    ScheduleInstigatorData,
)
from dagster._core.test_utils import create_run_for_test
from dagster._daemon.types import DaemonHeartbeat

from pipeline_defs.config.stages import Stage
from pipeline_defs.db.tables.tracking import scheduler_runs
from pipeline_defs.db.tables.upkeep import incidents, metric_samples
from pipeline_defs.orchestration import upkeep_jobs
from pipeline_defs.upkeep.incidents import IncidentKind, open_incident
from pipeline_defs.work import leases
from pipeline_defs.work.queue import enqueue

Status = dg.DagsterRunStatus


def figures(result):
    (observed,) = result.get_asset_observation_events()
    metadata = observed.asset_observation_data.asset_observation.metadata
    return {name: value.value for name, value in metadata.items()}


def open_incidents(db):
    with db.begin() as conn:
        rows = conn.execute(incidents.select().filter_by(closed_at=None))
        return {(row.kind, row.subject): row.message for row in rows}


def test_health_is_four_asset_checks_and_a_failing_source_is_an_incident(db, launch, monkeypatch):
    monkeypatch.setenv("GOOGLE_SHEETS_URLS", "missing.csv")
    launch("sheet_ingest", partition_key="2026-08", raise_on_error=False)
    checks = launch("health_monitoring").get_asset_check_evaluations()
    passed = {
        check.check_name: check.passed
        for check in checks
        if check.asset_key.path == ["system_health"]
    }
    assert passed == {"database": True, "sources": False, "model_key": True, "disk": True}
    assert "missing.csv" in open_incidents(db)["health", "sources"]


def test_the_collectors_store_their_figures(db, launch):
    launch("metrics_collection")
    launch("performance_monitoring")
    with db.begin() as conn:
        assert set(conn.scalars(sa.select(metric_samples.c.collector))) == {
            "metrics",
            "performance",
        }


def test_a_failed_jobs_incident_closes_once_it_has_succeeded(db, history, launch):
    for job in ("fixed", "__ASSET_JOB"):
        create_run_for_test(history, job, status=Status.FAILURE)
        name = upkeep_jobs.READABLE_NAMES.get(job, job)
        db.transact(open_incident, IncidentKind.RUN_FAILED, name, "It failed.", db.now())
    create_run_for_test(history, "fixed", status=Status.SUCCESS)
    launch("system_monitoring")
    assert list(open_incidents(db)) == [("run_failed", "Materialize in Dagster's UI")]


def test_the_sweeper_clears_expired_leases_and_abandoned_rounds(db, launch):
    with db.begin() as conn:
        enqueue(conn, Stage.DOMAIN, 1)
        leases.claim(conn, leases.LeaseHolder(uuid4(), Stage.DOMAIN, None, lease_secs=0), limit=1)
        abandoned = {"started_at": db.now(), "status": "running", "items_total": 3}
        conn.execute(scheduler_runs.insert(), abandoned)
    swept = figures(launch("sweeper_stale_jobs"))
    assert swept == {"dead_runs": 0, "expired_leases": 1, "closed_rounds": 1}


def test_cleanup_prunes_only_old_upkeep_runs(history, launch, monkeypatch):
    for job in ("metrics_collection", "daily_extraction"):
        create_run_for_test(history, job, status=Status.SUCCESS)
    assert figures(launch("cleanup_maintenance"))["dagster_runs"] == 0
    monkeypatch.setattr(upkeep_jobs, "UPKEEP_RUNS", timedelta(seconds=-1))
    assert figures(launch("cleanup_maintenance"))["dagster_runs"] == 2
    assert [run.job_name for run in history.get_runs()] == [
        "cleanup_maintenance",
        "daily_extraction",
    ]


def test_silent_daemons_and_overdue_or_failing_schedules_are_incidents(db, instance, launch):
    for daemon in instance.get_required_daemon_types():
        age_secs = 600 if daemon == "SENSOR" else 0
        instance.add_daemon_heartbeat(DaemonHeartbeat(time.time() - age_secs, daemon, "id"))
    repository = RemoteRepositoryOrigin(RegisteredCodeLocationOrigin("pricetrail"), "repository")
    for name, age_secs in {"overdue": 7200, "failing": 0, "well": 0}.items():
        data = ScheduleInstigatorData("0 * * * *", time.time() - age_secs)
        origin = RemoteInstigatorOrigin(repository, name)
        state = InstigatorState(origin, InstigatorType.SCHEDULE, InstigatorStatus.RUNNING, data)
        instance.add_instigator_state(state)
    create_run_for_test(instance, "failing", status=Status.FAILURE)
    launch("scheduler_health_check", instance)
    expected = {("daemon", "sensor"), ("schedule", "overdue"), ("schedule", "failing")}
    assert set(open_incidents(db)) == expected
