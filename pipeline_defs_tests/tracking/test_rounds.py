from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import timedelta

import pytest
import sqlalchemy as sa

from pipeline_defs.catalog.controls import track_url
from pipeline_defs.clients.browser.client import Browser
from pipeline_defs.config.stages import Stage
from pipeline_defs.db.tables.work import work_items
from pipeline_defs.tracking import price_check, rounds
from pipeline_defs.tracking.history.corrections import check_now
from pipeline_defs.tracking.price_check import PriceCheck
from pipeline_defs.tracking.rounds import close_stale_rounds, enqueue_due, start_round
from pipeline_defs.work.leases import recover_expired
from pipeline_defs.work.queue import enqueue, retry_dead
from testkit.stand_ins.sites import Reply, html_page, product_page


def stock(shop, count):
    for n in range(count):
        shop.sell("20.00", path=f"/p/{n}")
    return [shop.track(f"/p/{n}") for n in range(count)]


def drain(shop, **options):
    web = shop.web()
    handler = PriceCheck(shop.worker, web, Browser(shop.worker.settings, web))
    return shop.worker.drain(handler, clients=[web], **options)


def test_a_round_has_true_totals_and_a_second_run_adds_nothing(shop, clock):
    stock(shop, 4)
    shop.site.page("/p/0", html_page("About", "<p>We make kettles.</p>"))
    shop.site.remove("/p/1")
    shop.worker = replace(shop.worker, run_id="first")
    shop.check()
    assert shop.check() == {}
    assert shop.rounds == [("completed", 4, 3, 1)]
    assert len(shop.amounts) == 2
    times = "SELECT started_at, completed_at, dagster_run_id FROM scheduler_runs"
    assert shop.sql(times) == [(clock(), clock(), "first")]


def test_items_fall_due_at_the_daily_tick_of_the_time_zone(kettle, clock):
    kettle.configure(scheduler_timezone="America/New_York", scheduler_minute=15)
    clock.now = clock.now.replace(hour=12, minute=14)
    assert enqueue_due(kettle.db, kettle.worker.settings) == 0
    clock.advance(timedelta(minutes=1))
    assert enqueue_due(kettle.db, kettle.worker.settings) == 1
    assert enqueue_due(kettle.db, kettle.worker.settings) == 0


def test_asking_twice_for_a_round_gives_one(kettle, settings):
    assert [start_round(kettle.db, settings) for _ in range(2)] == [1, 0]
    kettle.check()
    assert kettle.rounds == [("completed", 1, 1, 0)] * 2


def test_check_all_in_mid_round_checks_everything_and_both_rounds_end(shop, settings):
    stock(shop, 3)
    enqueue_due(shop.db, settings)
    drain(shop, max_items=1)
    assert shop.rounds == [("running", 3, 1, 0)]
    shop.check(check_all=True)
    assert (shop.rounds, len(shop.amounts)) == ([("completed", 3, 3, 0)] * 2, 4)


def test_four_runs_at_once_share_one_round(shop):
    stock(shop, 60)
    stages = dict(shop.worker.settings.stages)
    stages[Stage.PRICE_CHECK] = stages[Stage.PRICE_CHECK].model_copy(update={"batch_size": 3})
    shop.configure(stages=stages)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: shop.check(), range(4)))
    assert (shop.rounds, len(shop.amounts)) == ([("completed", 60, 60, 0)], 60)


def test_a_check_whose_run_was_given_up_for_dead_counts_once(shop):
    stock(shop, 1)
    shop.worker = replace(shop.worker, run_id="doomed")
    page = Reply(body=product_page("Kettle", "20.00"))
    shop.site.serve("/p/0", lambda _: shop.db.transact(recover_expired, "doomed") and page, page)
    assert shop.check() == {"lease_lost": 1, "priced": 1}
    assert (shop.rounds, len(shop.amounts)) == ([("completed", 1, 1, 0)], 1)


def test_a_page_fetched_before_the_tick_is_checked_again_for_the_new_round(shop, clock, settings):
    stock(shop, 2)
    shop.check()
    start_round(shop.db, settings)
    web = shop.web()

    class Overnight(PriceCheck):
        async def handle(self, item, subject):
            result = await super().handle(item, subject)
            clock.advance(timedelta(days=1))
            enqueue_due(shop.db, settings)
            return result

    handler = Overnight(shop.worker, web, Browser(settings, web))
    shop.worker.drain(handler, clients=[web], max_items=1)
    assert shop.rounds[1:] == [("running", 2, 1, 0), ("running", 2, 0, 0)]
    assert close_stale_rounds(shop.db) == 0
    shop.check()
    assert shop.rounds == [("completed", 2, 2, 0)] * 3


@pytest.fixture
def small_steps(monkeypatch):
    monkeypatch.setattr("pipeline_defs.tracking.rounds._ITEMS_AT_A_TIME", 2)
    monkeypatch.setattr("pipeline_defs.tracking.rounds._STEPS_A_SEARCH", 2)
    monkeypatch.setattr("pipeline_defs.tracking.rounds._SENSOR_BUDGET_SECS", 0)


@pytest.mark.usefixtures("small_steps")
def test_a_sensor_opens_a_large_round_in_steps_and_a_run_finishes_it(shop, settings):
    stock(shop, 9)
    assert [enqueue_due(shop.db, settings) for _ in range(2)] == [2, 2]
    assert (close_stale_rounds(shop.db), shop.rounds) == (0, [("running", 4, 0, 0)])
    shop.check()
    assert (shop.rounds, len(shop.amounts)) == ([("completed", 9, 9, 0)], 9)


@pytest.mark.usefixtures("small_steps")
def test_an_item_checked_ahead_of_its_step_is_counted(shop, settings):
    *_, last = stock(shop, 7)
    enqueue_due(shop.db, settings)
    shop.db.transact(check_now, last)
    drain(shop, max_items=1)
    shop.check()
    assert (shop.rounds, len(shop.amounts)) == ([("completed", 7, 7, 0)], 7)


@pytest.mark.usefixtures("small_steps")
def test_check_all_in_steps_is_one_round_though_checks_end_meanwhile(shop, settings):
    first, *_ = stock(shop, 5)
    shop.check()
    shop.sql(f"UPDATE work_items SET status = 'dead' WHERE key = {first}")
    shop.check(check_all=True)
    assert shop.rounds == [("completed", 5, 5, 0), ("completed", 5, 4, 1)]


@pytest.mark.usefixtures("small_steps")
@pytest.mark.parametrize("items", [4, 5])
def test_run_now_killed_between_steps_is_finished_by_the_sensors(
    shop, settings, monkeypatch, items
):
    stock(shop, items)
    shop.check()
    steps = iter([rounds._take_step])
    with monkeypatch.context() as patch:
        patch.setattr(rounds, "_take_step", lambda *args: next(steps)(*args))
        with pytest.raises(StopIteration):
            start_round(shop.db, settings)
    drain(shop)
    assert (close_stale_rounds(shop.db), shop.rounds[-1]) == (0, ("running", 2, 2, 0))
    assert enqueue_due(shop.db, settings) == 2
    shop.check()
    assert shop.rounds == [("completed", items, items, 0)] * 2
    assert len(shop.amounts) == 2 * items


def test_an_item_that_curation_enqueues_joins_the_running_round(shop, settings):
    stock(shop, 1)
    enqueue_due(shop.db, settings)
    shop.sell("5.00", path="/p/new")
    shop.db.transact(enqueue, Stage.PRICE_CHECK, shop.track("/p/new"))
    drain(shop)
    assert shop.rounds == [("completed", 2, 2, 0)]


@pytest.mark.parametrize("settle", [drain, lambda shop: close_stale_rounds(shop.db)])
def test_a_paused_item_does_not_keep_its_round_open(shop, settings, settle):
    stock(shop, 2)
    enqueue_due(shop.db, settings)
    drain(shop, max_items=1)
    shop.sql("UPDATE tracked_items SET state = 'paused' WHERE outcome IS NULL")
    settle(shop)
    assert shop.rounds == [("completed", 1, 1, 0)]


def test_dead_work_counts_as_failed_every_day_until_it_is_retried(shop, monkeypatch):
    stock(shop, 1)
    with monkeypatch.context() as patch:
        patch.setattr(price_check, "parse_page", lambda *_: 1 / 0)
        assert shop.check()["dead"] == 1
    assert "ZeroDivisionError" in shop.item.reason
    shop.next_day()
    shop.check()
    assert shop.rounds == [("completed", 1, 0, 1)] * 2
    shop.db.transact(retry_dead)
    shop.check()
    assert (shop.item.outcome, len(shop.rounds)) == ("priced", 2)


def test_the_sweeper_fails_a_round_only_when_its_work_is_lost(shop, settings):
    stock(shop, 3)
    enqueue_due(shop.db, settings)
    drain(shop, max_items=1)
    assert close_stale_rounds(shop.db) == 0
    shop.sql("DELETE FROM work_items")
    assert close_stale_rounds(shop.db) == 1
    assert shop.rounds == [("failed", 3, 1, 2)]
    assert "lost" in shop.column("SELECT error_message FROM scheduler_runs")[0]
    assert shop.check() == {"priced": 2}


def test_a_stopped_stage_opens_no_round(shop):
    stock(shop, 1)
    shop.worker = replace(shop.worker, should_stop=lambda _: True)
    shop.check()
    assert (shop.rounds, shop.site.requests) == ([], [])


@pytest.mark.usefixtures("small_steps")
def test_sites_alternate_one_group_after_another(db, settings, monkeypatch):
    monkeypatch.setattr("pipeline_defs.tracking.rounds._SITES_AT_A_TIME", 2)
    with db.begin() as conn:
        for site in "abc":
            for page in (1, 2):
                track_url(conn, f"https://{site}.example/p/{page}", db.now())
        conn.execute(work_items.delete())
    assert start_round(db, settings) == 6
    with db.begin() as conn:
        lanes = conn.scalars(sa.text("SELECT lane FROM work_items ORDER BY priority, id"))
        assert "".join(lane[0] for lane in lanes) == "ababcc"


def test_no_round_opens_for_no_items(shop):
    assert start_round(shop.db, shop.worker.settings) == 0
    assert shop.rounds == []
