import os
import subprocess
import sys
from pathlib import Path
from unittest import mock

import dagster as dg
import pytest

from pipeline_defs.config.settings import Settings, load_settings, parse_settings
from pipeline_defs.config.stages import Stage
from pipeline_defs.orchestration import jobs
from pipeline_defs.orchestration.project import build_definitions, load_definitions


def repository(**variables):
    return build_definitions(parse_settings(variables)).get_repository_def()


def crons(repository):
    return {each.name: each.cron_schedule for each in repository.schedule_defs}


@pytest.fixture(scope="module")
def definitions():
    return build_definitions(Settings())


def test_the_workspace_loads_with_no_database_and_few_heavy_imports(tmp_path):
    script = (
        "import gc, sys, dagster; from pipeline_defs.definitions import defs;"
        "assert 'pipeline_defs.config.settings' not in sys.modules and not gc.get_freeze_count();"
        "dagster.Definitions.validate_loadable(defs());"
        "heavy = {'pandas', 'google.genai', 'gspread', 'openpyxl', 'playwright', 'apprise'};"
        "print(*heavy & set(sys.modules))"
    )
    environment = os.environ | {"PRICETRAIL_HOME": str(tmp_path / "home")}
    done = subprocess.run([sys.executable, "-c", script], env=environment, capture_output=True)
    assert (done.returncode, done.stdout.strip(), done.stderr) == (0, b"", b"")
    assert not (tmp_path / "home").exists()


def test_each_asset_is_described_and_each_stage_has_one_in_the_pipeline(definitions):
    graph = definitions.resolve_asset_graph()
    assert all(spec.description for spec in definitions.resolve_all_asset_specs())
    assert graph.get(dg.AssetKey("price_snapshots")).freshness_policy
    for stage in Stage:
        assert len((jobs.asset_of(stage) & jobs.PIPELINE).resolve(graph)) == 1, stage


def test_only_the_daily_and_health_jobs_spend_time_on_checking_the_data(definitions):
    def checks(job):
        return {
            key.name
            for key in definitions.resolve_job_def(job).asset_layer.asset_graph.asset_check_keys
        }

    assert "prices_are_fresh" in checks("daily_extraction") & checks("health_monitoring")
    assert checks("full_refresh") == checks("sheet_ingest")
    assert checks("price_check_stage") == set()


def test_a_secret_from_dotenv_reaches_its_client_and_is_not_in_what_dagster_stores(database_url):
    Path(".env").write_text("GOOGLE_MAPS_API_KEY=maps-secret\nPLACES_BASE_URL=http://127.0.0.1:1")
    with mock.patch.dict(os.environ):
        definitions = load_definitions(load_settings())
        with dg.build_resources({"places": definitions.resources["places"]}) as built:
            assert built.places.settings().google_maps_api_key.get_secret_value() == "maps-secret"
            assert built.places.client().is_available
    stored = dg.serialize_value(definitions.resolve_job_def("deep_scan_stage").get_job_snapshot())
    assert "GOOGLE_MAPS_API_KEY" in stored
    assert "maps-secret" not in stored
    assert database_url not in stored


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
        assert body.__code__.co_qualname.startswith("retry_only_transient"), asset.key


def test_the_schedules_have_their_names_and_cadences_and_start_by_themselves(definitions):
    assert crons(definitions.get_repository_def()) == {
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
        "daily_backup": "20 * * * *",
        "rate_refresh": "30 17 * * *",
        "weekly_reporting": "59 11 * * 1",
    }
    timers = [*definitions.schedules, *definitions.sensors]
    assert {timer.default_status.value for timer in timers} == {"RUNNING"}


def test_cadences_follow_the_settings():
    changed = crons(
        repository(CELERY_CRON="7 * * * *", SCHEDULER_INTERVAL_SECS="60", SCHEDULER_HOUR="6")
    )
    assert (changed["sheet_ingest"], changed["daily_extraction"]) == ("7 * * * *", "0 6 * * *")
    odd = repository(
        SCHEDULER_INTERVAL_SECS="420",
        SCHEDULER_INTERVAL_HOURS="5",
        DOMAIN_SCHEDULER_INTERVAL_MINUTES="2",
    )
    names = ["sheet_ingest", "full_refresh", "domain_sensor"]
    assert [odd.get_sensor_def(n).minimum_interval_seconds for n in names] == [420, 18_000, 120]


def test_each_scheduled_job_runs_one_at_a_time_and_retries_transient_failures(definitions):
    for schedule in definitions.schedules:
        job = definitions.resolve_job_def(schedule.job_name)
        assert job.tags["pricetrail/one_at_a_time"] == job.name
        policies = [node.definition.retry_policy or job.op_retry_policy for node in job.nodes]
        assert all(isinstance(policy, dg.RetryPolicy) for policy in policies)
