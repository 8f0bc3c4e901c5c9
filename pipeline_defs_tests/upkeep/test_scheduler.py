"""The states. The buttons are pressed against the real daemon in cli/test_up.py."""

from datetime import UTC, datetime, timedelta

import pytest
import sqlalchemy as sa

from pipeline_defs.clients.dagster_api import DagsterApi
from pipeline_defs.db.backup import write_backup
from pipeline_defs.db.tables.work import scheduler_state
from pipeline_defs.runtime.errors import PricetrailError
from pipeline_defs.upkeep.backup import restore_backup
from pipeline_defs.upkeep.scheduler import Scheduler, beat, stop_beating
from pipeline_defs.work.pause import is_paused, record_pause
from testkit.processes import free_port
from testkit.stand_ins.schedule_api import ScheduleApi


@pytest.fixture
def scheduler(db, settings):
    db.transact(beat)
    changes = {
        "scheduler_timezone": "Europe/Berlin",
        "dagster_url": f"http://127.0.0.1:{free_port()}",
    }
    return Scheduler(settings.model_copy(update=changes), db)


def test_the_next_run_follows_the_clocks_change(scheduler, clock, item):
    clock.now = datetime(2026, 10, 24, 6, 1, tzinfo=UTC)
    status = scheduler.status(ask_dagster=False)
    assert (status.state, status.active_items) == ("running", 1)
    assert status.next_run_at == datetime(2026, 10, 25, 7, tzinfo=UTC)


def test_no_check_is_promised_while_paused_disabled_or_down(scheduler, db):
    db.transact(record_pause, True)
    disabled = Scheduler(scheduler.settings.model_copy(update={"scheduler_enabled": False}), db)
    statuses = [scheduler.status(), disabled.status()]
    with db.begin() as conn:
        conn.execute(scheduler_state.update().values(beat_at=sa.func.now() - timedelta(minutes=1)))
    statuses.append(scheduler.status())
    assert [each.state for each in statuses] == ["paused", "disabled", "down"]
    assert {each.next_run_at for each in statuses} == {None}
    assert "daemon is not running" in scheduler.status().problems[0]
    with pytest.raises(PricetrailError, match="daemon is not running"):
        scheduler.run_now()


def test_a_pause_that_dagster_did_not_hear_is_an_error_and_no_pause(scheduler, db):
    with pytest.raises(PricetrailError, match="does not answer"):
        scheduler.pause()
    assert not db.transact(is_paused)


def test_a_restore_brings_back_pause_and_stops_the_schedule(scheduler, db, tmp_path):
    db.transact(record_pause, True)
    write_backup(db.engine, tmp_path / "backup.zip")
    with db.begin() as conn:
        conn.execute(scheduler_state.delete())
    restore_backup(db, tmp_path / "backup.zip", overwrite=False)
    db.transact(beat)
    db.transact(record_pause, False)  # As the watchdog does, on seeing the schedule run.
    scheduler.apply_restored_pause()  # Dagster does not answer yet.
    assert db.transact(is_paused)
    with ScheduleApi() as dagster:
        heard = Scheduler(scheduler.settings.model_copy(update={"dagster_url": dagster.url}), db)
        heard.apply_restored_pause()
        assert heard.status().state == "paused"
    db.transact(record_pause, False)  # Someone starts the schedule in Dagster's UI.
    assert not db.transact(is_paused)


def test_the_summary_of_a_scheduler_that_is_down_does_not_wait_for_dagster(
    scheduler, db, monkeypatch
):
    db.transact(stop_beating)
    monkeypatch.setattr(DagsterApi, "is_sensor_running", lambda *_: pytest.fail("It was asked."))
    assert scheduler.summary().state == "down"


def test_a_stopped_watchdog_is_named_as_the_cause(scheduler, db, monkeypatch):
    db.transact(stop_beating)
    monkeypatch.setattr(DagsterApi, "is_sensor_running", lambda _, name: name != "watchdog")
    (problem,) = scheduler.status().problems
    assert "watchdog sensor is stopped" in problem
    assert "pricetrail up" not in problem
