import asyncio
import time
from dataclasses import replace
from functools import partial

import pytest
import sqlalchemy as sa

from pipeline_defs.config.stages import Stage
from pipeline_defs.db.tables.work import work_items
from pipeline_defs.work.drain import MAX_PER_LANE
from pipeline_defs.work.handler import Done, Handler, Retry, Wait
from pipeline_defs.work.queue import backlogs, enqueue, enqueue_from, retry_dead

STAGE = Stage.DOMAIN


class Scripted(Handler):
    stage = STAGE

    def __init__(self, script):
        self.script, self.handled, self.given_up = script, [], []

    def load(self, conn, keys):
        if 666 in keys:
            raise ValueError("unreadable row")
        return {key: key for key in keys if key != 404}

    async def handle(self, item, subject):
        self.handled.append(subject)
        result = self.script(item)
        return await result if asyncio.iscoroutine(result) else result

    def give_up(self, conn, key, error):
        self.given_up.append((key, error))


def add(db, *keys, **options):
    with db.begin() as conn:
        for key in keys:
            enqueue(conn, STAGE, key, **options)


def items(db, stage=STAGE):
    with db.begin() as conn:
        return {r.key: r for r in conn.execute(work_items.select().filter_by(stage=stage))}


def hand_on(item):
    return Done("ok", partial(enqueue, stage=Stage.ALERT, key=item.key))


def test_enqueueing_twice_adds_one_item(db, worker):
    add(db, 1, 1)
    assert worker.drain(Scripted(hand_on)) == {"ok": 1}
    assert items(db)[1].status == "done"
    assert list(items(db, Stage.ALERT)) == [1]


def test_a_drain_goes_through_many_batches(db, worker):
    keys = sa.select(sa.func.generate_series(1000, 1299).label("key"))
    assert db.transact(enqueue_from, STAGE, keys) == 300
    assert db.transact(enqueue_from, STAGE, keys, only_if_idle=True) == 0
    assert worker.drain(Scripted(hand_on), max_items=7) == {"ok": 7}
    assert worker.drain(Scripted(hand_on)) == {"ok": 293}


def test_enqueueing_an_item_in_progress_repeats_it(db, worker):
    def script(item):
        if len(handler.handled) == 1:
            add(db, 1)
        return Done("ok")

    add(db, 1)
    handler = Scripted(script)
    worker.drain(handler)
    assert handler.handled == [1, 1]


def test_a_transient_failure_backs_off_exponentially(db, worker):
    add(db, 1)
    slow = replace(worker, first_backoff_secs=100)
    for longest in (100, 200, 400):
        assert slow.drain(Scripted(lambda item: Retry("reset"))) == {"retried": 1}
        add(db, 1)
        assert longest / 2 - 10 < db.transact(backlogs)[STAGE].next_due_secs <= longest
        with db.begin() as conn:
            conn.execute(work_items.update().values(due_at=sa.func.now()))


def test_five_errors_make_an_item_dead_until_it_is_retried(db, worker):
    add(db, 1, 2)
    handler = Scripted(lambda item: Done("ok") if item.key == 2 else 1 / 0)
    assert worker.drain(handler) == {"ok": 1, "retried": 4, "dead": 1}
    assert handler.given_up == [(1, "ZeroDivisionError: division by zero")]
    add(db, 1)
    assert (items(db)[1].status, items(db)[1].attempts) == ("dead", 5)
    assert db.transact(retry_dead) == 1
    assert worker.drain(Scripted(hand_on)) == {"ok": 1}


def test_waiting_costs_no_attempt(db, worker):
    add(db, 1)
    assert worker.drain(Scripted(lambda item: Wait(3600, "the quota"))) == {"waiting": 1}
    item = items(db)[1]
    assert (item.status, item.attempts, item.waiting_for) == ("queued", 0, "the quota")


def test_a_result_that_cannot_be_stored_is_rolled_back_alone(db, worker):
    def store(conn, key):
        enqueue(conn, Stage.ALERT, key)
        conn.execute(sa.select(sa.literal(1) / (key - 2)))

    add(db, 1, 2, 3)
    worker.drain(Scripted(lambda item: Done("ok", partial(store, key=item.key))))
    assert {key: item.status for key, item in items(db).items()} == {
        1: "done",
        2: "dead",
        3: "done",
    }
    assert sorted(items(db, Stage.ALERT)) == [1, 3]


def test_a_row_that_is_gone_or_unreadable_stops_no_other(db, worker):
    add(db, 1, 404, 666)
    assert worker.drain(Scripted(hand_on)) == {"ok": 1, "obsolete": 1, "retried": 4, "dead": 1}


@pytest.mark.parametrize(
    ("error", "stored"),
    [("a\x00b\ud800", "ab?"), ("at redis://me:hunter2@host", "at redis://me:***@host")],
)
def test_any_error_is_stored_without_secrets(db, worker, error, stored):
    add(db, 1)
    worker.drain(Scripted(lambda item: Retry(error)))
    assert items(db)[1].error == stored


def test_a_stuck_site_does_not_starve_the_others(db, worker):
    other_is_done = asyncio.Event()

    async def script(item):
        if item.lane == "slow":
            await other_is_done.wait()
        else:
            other_is_done.set()
        return Done("ok")

    add(db, *range(1, 121), lane="slow")
    add(db, 200, lane="quick")
    handler = Scripted(script)
    assert worker.drain(handler, concurrency=8) == {"ok": 121}
    assert handler.handled.index(200) == MAX_PER_LANE


def test_a_stop_request_lets_work_in_flight_finish_and_starts_no_more(db, worker):
    async def script(item):
        await asyncio.sleep(1.5)
        return Done("ok")

    add(db, *range(1, 31))
    handler = Scripted(script)
    held = replace(worker, should_stop=lambda stage: bool(handler.handled))
    done = held.drain(handler, concurrency=2)["ok"]
    assert done == len(handler.handled) < 30
    assert db.transact(backlogs)[STAGE].due == 30 - done


def test_a_lease_is_renewed_while_a_handler_keeps_the_loop_busy(db, worker, settings):
    add(db, 1)
    brief = replace(worker, settings=settings.model_copy(update={"lease_secs": 2}))
    assert brief.drain(Scripted(lambda item: time.sleep(3) or Done("ok"))) == {"ok": 1}


def test_no_transaction_is_open_during_slow_work(db, worker, postgres):
    def script(item):
        states = postgres.execute(
            "SELECT state FROM pg_stat_activity WHERE datname = %s AND usename IS NOT NULL",
            [db.engine.url.database],
        )
        return Done(",".join({state for (state,) in states}))

    add(db, 1)
    assert worker.drain(Scripted(script)) == {"idle": 1}


def raising(state):
    return f"DO $$ BEGIN RAISE EXCEPTION USING ERRCODE = '{state}'; END $$"


@pytest.mark.parametrize(
    ("statement", "label", "attempts"),
    [
        ("SELECT pg_terminate_backend(pg_backend_pid())", "waiting", 0),
        (raising("40P01"), "waiting", 0),
        (raising("53100"), "retried", 1),
        (raising("57014"), "retried", 1),
    ],
)
def test_only_an_interrupted_query_costs_no_attempt(db, worker, statement, label, attempts):
    add(db, 1)
    handler = Scripted(lambda _: db.atransact(lambda conn: conn.execute(sa.text(statement))))
    assert replace(worker, first_backoff_secs=60).drain(handler, max_items=1) == {label: 1}
    assert (items(db)[1].status, items(db)[1].attempts) == ("queued", attempts)
