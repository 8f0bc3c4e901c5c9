import pytest
from typer.testing import CliRunner

from pipeline_defs.cli import diagnostics
from pipeline_defs.cli.main import app
from pipeline_defs.upkeep.health import Finding
from pipeline_defs.upkeep.scheduler import beat, stop_beating
from testkit.processes import free_port


@pytest.mark.parametrize(
    ("history", "enabled", "verdict", "exit_code"),
    [
        ([], "true", "warn", 0),
        ([beat], "true", "ok", 0),
        ([beat, stop_beating], "true", "FAIL", 1),
        ([beat, stop_beating], "false", "ok", 0),
    ],
)
def test_a_scheduler_that_is_down_is_never_ok(
    db, monkeypatch, history, enabled, verdict, exit_code
):
    async def no_browser(settings):
        return Finding("browser", True, "Not started, which would take seconds.")

    monkeypatch.setattr(diagnostics, "_browser", no_browser)
    monkeypatch.setenv("SCHEDULER_ENABLED", enabled)
    monkeypatch.setenv("PRICETRAIL_DAGSTER_URL", f"http://127.0.0.1:{free_port()}")
    for event in history:
        db.transact(event)

    result = CliRunner().invoke(app, ["doctor"])

    assert [verdict, "scheduler"] in [line.split()[:2] for line in result.stdout.splitlines()]
    assert result.exit_code == exit_code
