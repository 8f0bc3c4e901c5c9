"""Schedules and sensors, evaluated against a real instance."""

import os
import time
from datetime import UTC, datetime
from functools import cache
from pathlib import Path

import dagster as dg
import pytest
import sqlalchemy as sa
from dagster._core.test_utils import create_run_for_test
from dagster._daemon.types import DaemonHeartbeat

from pipeline_defs.config.months import add_months, month_key
from pipeline_defs.config.settings import load_settings
from pipeline_defs.config.stages import Stage
from pipeline_defs.db.tables.upkeep import incidents
from pipeline_defs.orchestration.project import build_definitions
from pipeline_defs.upkeep.scheduler import is_beating
from pipeline_defs.work.queue import enqueue_from
from pipeline_defs_tests.reporting.conftest import Rows

Status = dg.DagsterRunStatus


@pytest.fixture
def tick(instance, monkeypatch):
    """Evaluates a schedule or sensor by name, and gives its run requests."""
    Path("links.csv").write_text("link\nhttps://www.linkedin.com/jobs/view/1234567\n")
    monkeypatch.setenv("GOOGLE_SHEETS_URLS", "links.csv")
    cursors = {}

    @cache
    def load(_environment):
        return build_definitions(load_settings()).get_repository_def()

    def evaluate(name):
        repository = load(frozenset(os.environ.items()))
        postgres = repository.get_top_level_resources()["postgres"]
        shared = {"repository_def": repository, "resources": {"postgres": postgres}}
        if repository.has_schedule_def(name):
            with dg.build_schedule_context(instance, datetime.now(UTC), **shared) as context:
                return repository.get_schedule_def(name).evaluate_tick(context).run_requests
        with dg.build_sensor_context(instance, cursors.get(name), **shared) as context:
            result = repository.get_sensor_def(name).evaluate_tick(context)
        cursors[name] = result.cursor
        return result.run_requests

    return evaluate


def queue_work(db, stage, count):
    db.transact(enqueue_from, stage, sa.select(sa.func.generate_series(1, count).label("key")))


def span(request):
    return [request.tags[f"dagster/asset_partition_range_{end}"] for end in ("start", "end")]


def daemon_starts(instance, daemon_id):
    instance.add_daemon_heartbeat(DaemonHeartbeat(time.time(), "SENSOR", daemon_id))


def test_a_stage_gets_a_run_for_each_batch_that_is_due_up_to_its_limit(db, instance, tick):
    assert tick("domain_sensor") == []
    queue_work(db, Stage.DOMAIN, 50)
    assert len(tick("domain_sensor")) == 1
    create_run_for_test(instance, "domain_stage", status=Status.STARTED)
    assert tick("domain_sensor") == []
    queue_work(db, Stage.DOMAIN, 1000)
    for _ in range(2):
        assert len(tick("domain_sensor")) == 1
        create_run_for_test(instance, "domain_stage", status=Status.STARTING)
    assert tick("domain_sensor") == []


def test_a_failed_run_stops_no_later_one_but_three_delay_the_next(db, instance, tick):
    queue_work(db, Stage.COMPANY, 1)
    launched = []
    for _ in range(3):
        for job in ("company_stage", "sheet_ingest"):
            create_run_for_test(instance, job, status=Status.FAILURE)
        launched.append((len(tick("company_sensor")), len(tick("sheet_ingest"))))
    assert launched == [(1, 1), (1, 1), (0, 1)]


def test_a_schedule_skips_while_its_last_run_is_unfinished(db, instance, tick):
    rows = Rows(db)
    rows.item(rows.site())
    (request,) = tick("daily_extraction")
    assert request.run_config["ops"]["price_snapshots"]["config"] == {"check_all": False}
    create_run_for_test(instance, "daily_extraction", status=Status.STARTED)
    assert tick("daily_extraction") == []


def test_ingest_reads_this_month_and_last_or_the_filter(tick, monkeypatch):
    month = month_key(datetime.now(UTC))
    assert span(*tick("sheet_ingest")) == [add_months(month, -1), month]
    assert span(*tick("full_refresh")) == ["2024-01", add_months(month, 1)]
    monkeypatch.setenv("MONTH_FILTER", "2025-08, 2025-03")
    (request,) = tick("sheet_ingest")
    assert span(request) == ["2025-08", "2025-08"]
    config = request.run_config["ops"]["raw_sheet_rows"]["config"]
    assert config == {"month_filter": "2025-03,2025-08"}


def test_nothing_to_do_launches_nothing(db, tick, monkeypatch):
    monkeypatch.delenv("GOOGLE_SHEETS_URLS")
    schedules = build_definitions(load_settings()).schedules
    assert {each.name for each in schedules if tick(each.name)} == {
        "health_monitoring",
        "metrics_collection",
        "system_monitoring",
        "cleanup_maintenance",
        "scheduler_health_check",
    }
    queue_work(db, Stage.DOMAIN, 1)
    with db.begin() as conn:
        conn.execute(sa.text("UPDATE work_items SET finished_at = now()"))
    assert tick("sweeper_stale_jobs")
    assert tick("performance_monitoring")


def test_the_backup_is_launched_until_todays_is_there(db, tick, launch):
    Rows(db).link()
    assert tick("daily_backup")
    launch("daily_backup")
    assert not tick("daily_backup")


def test_each_start_of_the_daemon_gets_one_refresh(instance, tick, monkeypatch):
    daemon_starts(instance, "first")
    assert [len(tick("refresh_on_startup")) for _ in range(2)] == [1, 0]
    daemon_starts(instance, "second")
    assert len(tick("refresh_on_startup")) == 1
    monkeypatch.setenv("RUN_ON_STARTUP", "false")
    daemon_starts(instance, "third")
    assert tick("refresh_on_startup") == []


def test_with_the_scheduler_disabled_nothing_launches(db, instance, tick, monkeypatch):
    for stage in Stage:
        queue_work(db, stage, 1)
    daemon_starts(instance, "first")
    monkeypatch.setenv("SCHEDULER_ENABLED", "false")
    definitions = build_definitions(load_settings())
    for timer in [*definitions.schedules, *definitions.sensors]:
        assert tick(timer.name) == [], timer.name


def test_the_watchdog_beats_and_sizes_the_pool(db, instance, tick, monkeypatch):
    assert instance.event_log_storage.get_concurrency_info("extraction").slot_count == 10
    monkeypatch.setenv("MAX_CONCURRENT_EXTRACTIONS", "4")
    assert tick("watchdog") == []
    assert db.transact(is_beating)
    assert instance.event_log_storage.get_concurrency_info("extraction").slot_count == 4


def test_failed_runs_of_a_job_are_one_incident_with_a_readable_name(db, history):
    for _ in range(2):
        run = create_run_for_test(history, "__ASSET_JOB", status=Status.STARTED)
        history.report_run_failed(run, "It broke.")
    definitions = build_definitions(load_settings())
    sensor = definitions.resolve_sensor_def("run_failure_incident")
    for record in history.fetch_run_status_changes(dg.DagsterEventType.RUN_FAILURE, 2).records:
        context = dg.build_run_status_sensor_context(
            sensor.name,
            record.event_log_entry.dagster_event,
            history,
            history.get_run_by_id(record.run_id),
            resources={"postgres": definitions.resources["postgres"]},
        )
        with context.for_run_failure() as failure:
            sensor(failure)
    with db.begin() as conn:
        (incident,) = conn.execute(incidents.select())
    assert (incident.kind, incident.subject) == ("run_failed", "Materialize in Dagster's UI")
    assert "__" not in incident.message
    assert incident.message.endswith("It broke.")
