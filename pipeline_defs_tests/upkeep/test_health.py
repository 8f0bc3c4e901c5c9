from datetime import timedelta

import sqlalchemy as sa

from pipeline_defs.config.stages import Stage
from pipeline_defs.db.tables.catalog import tracked_items
from pipeline_defs.db.tables.model import Purpose, model_calls
from pipeline_defs.db.tables.work import work_items
from pipeline_defs.upkeep.health import monitor_system
from pipeline_defs.work import quota
from pipeline_defs.work.pause import record_pause

NOW = sa.func.now()


def test_each_problem_opens_one_incident_which_closes_when_it_ends(
    db, settings, clock, add_work, item, incident_log
):
    settings = settings.model_copy(update={"gemini_rpd": 1})
    add_work(Stage.DOMAIN, due_at=NOW - timedelta(hours=2))
    add_work(Stage.ALERT, status="dead")
    add_work(Stage.PRICE_CHECK, 10, status="done", failed=True, finished_at=NOW)
    db.transact(quota.reserve, settings, Purpose.PRICES, 1, 60)
    clock.advance(timedelta(days=2))
    problems = [
        ("backlog", "domain"),
        ("dead_items", "alert"),
        ("error_rate", "price_check"),
        ("quota", "gemini"),
        ("stale_prices", "tracked_items"),
    ]
    assert [monitor_system(db, settings)["incidents_opened"] for _ in range(2)] == [5, 0]
    assert incident_log() == [(*problem, True) for problem in problems]

    with db.begin() as conn:
        conn.execute(work_items.delete())
        conn.execute(model_calls.delete())
        conn.execute(tracked_items.update().values(last_checked_at=db.now()))
    assert [monitor_system(db, settings)["incidents_closed"] for _ in range(2)] == [5, 0]
    assert incident_log() == [(*problem, False) for problem in problems]


def test_a_pause_and_a_few_failures_are_no_problem(
    db, settings, clock, add_work, item, incident_log
):
    db.transact(record_pause, True)
    add_work(Stage.PRICE_CHECK, due_at=NOW - timedelta(days=2))
    add_work(Stage.DOMAIN, 3, status="done", failed=True, finished_at=NOW)
    clock.advance(timedelta(days=2))
    monitor_system(db, settings)
    assert incident_log() == []
