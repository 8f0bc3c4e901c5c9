import os
import subprocess
import sys

import dagster as dg
import pytest

from pipeline_defs.orchestration.order import PIPELINE_ASSETS
from pipeline_defs.orchestration.project import build_definitions
from pipeline_defs.settings import Settings, parse_settings


def repository(**variables):
    return build_definitions(parse_settings(variables)).get_repository_def()


def crons(**variables):
    return {each.name: each.cron_schedule for each in repository(**variables).schedule_defs}


@pytest.fixture(scope="module")
def definitions():
    return build_definitions(Settings())


def test_the_workspace_loads_with_no_database_and_few_heavy_imports(tmp_path):
    script = (
        "import sys, dagster; from pipeline_defs.definitions import defs;"
        "dagster.Definitions.validate_loadable(defs);"
        "heavy = {'pandas', 'google.genai', 'gspread', 'openpyxl', 'playwright', 'apprise'};"
        "print(*heavy & set(sys.modules))"
    )
    environment = os.environ | {"PRICETRAIL_HOME": str(tmp_path / "home")}
    done = subprocess.run([sys.executable, "-c", script], env=environment, capture_output=True)
    assert (done.returncode, done.stdout.strip(), done.stderr) == (0, b"", b"")
    assert not (tmp_path / "home").exists()


def test_each_asset_is_described_and_follows_only_those_before_it(definitions):
    specs = {spec.key.to_user_string(): spec for spec in definitions.resolve_all_asset_specs()}
    assert set(specs) == {*PIPELINE_ASSETS, "system_health"}
    for position, name in enumerate(PIPELINE_ASSETS):
        parents = {dep.asset_key.to_user_string() for dep in specs[name].deps}
        assert parents <= set(PIPELINE_ASSETS[:position])
        assert parents or position == 0
        assert specs[name].description.startswith("One row")
    assert specs["price_snapshots"].freshness_policy


def test_each_asset_that_can_call_the_model_is_in_the_pool(definitions):
    pools = {
        asset.key.to_user_string(): asset.op.pool
        for asset in definitions.assets
        if "gemini" in asset.required_resource_keys
    }
    assert pools == dict.fromkeys(["deep_scans", "price_snapshots", "company_briefs"], "extraction")


def test_no_asset_is_retried_after_an_interrupt(definitions):
    for asset in definitions.assets:
        body = asset.op.compute_fn.decorated_fn
        assert body.__code__.co_qualname.startswith("retry_only_faults"), asset.key


def test_the_schedules_have_their_names_and_cadences_and_start_by_themselves():
    assert crons() == {
        "sheet_ingest": "*/15 * * * *",
        "full_refresh": "0 */6 * * *",
        "daily_extraction": "0 8 * * *",
        "content_processing_main": "*/30 * * * *",
        "content_processing_concurrent": "*/15 * * * *",
        "sheet_write_back": "*/15 * * * *",
        "health_monitoring": "*/5 * * * *",
        "performance_monitoring": "*/10 * * * *",
        "system_monitoring": "*/15 * * * *",
        "cleanup_maintenance": "0 * * * *",
        "sweeper_stale_jobs": "*/30 * * * *",
        "metrics_collection": "*/5 * * * *",
        "scheduler_health_check": "0 * * * *",
    }
    timers = [*repository().schedule_defs, *repository().sensor_defs]
    assert {timer.default_status.value for timer in timers} == {"RUNNING"}


def test_cadences_follow_the_settings():
    changed = crons(CELERY_CRON="7 * * * *", SCHEDULER_INTERVAL_SECS="60", SCHEDULER_HOUR="6")
    assert (changed["sheet_ingest"], changed["daily_extraction"]) == ("7 * * * *", "0 6 * * *")
    odd = repository(
        SCHEDULER_INTERVAL_SECS="420",
        SCHEDULER_INTERVAL_HOURS="5",
        DOMAIN_SCHEDULER_INTERVAL_MINUTES="2",
    )
    names = ["sheet_ingest", "full_refresh", "domain_sensor"]
    assert [odd.get_sensor_def(n).minimum_interval_seconds for n in names] == [420, 18_000, 120]


def test_each_scheduled_job_runs_one_at_a_time_and_retries_passing_faults(definitions):
    for schedule in definitions.schedules:
        job = definitions.resolve_job_def(schedule.job_name)
        assert job.tags["pricetrail/one_at_a_time"] == job.name
        policies = [node.definition.retry_policy or job.op_retry_policy for node in job.nodes]
        assert all(isinstance(policy, dg.RetryPolicy) for policy in policies)
