import signal
import subprocess
import sys
from collections import Counter
from contextlib import ExitStack
from pathlib import Path

import sqlalchemy as sa

from pipeline_defs.config.stages import Stage
from pipeline_defs.db.tables.upkeep import incidents
from pipeline_defs.db.tables.work import work_items
from pipeline_defs.work.leases import CRASHED, recover_expired
from pipeline_defs.work.queue import backlogs, enqueue
from pipeline_defs_tests.work.drainer import POISON
from testkit.processes import eventually, running

DRAINER = [sys.executable, Path(__file__).with_name("drainer.py")]


def add(db, keys):
    with db.begin() as conn:
        for key in keys:
            enqueue(conn, Stage.DOMAIN, key)


def results(db):
    with db.begin() as conn:
        rows = conn.execute(sa.select(incidents.c.subject, incidents.c.kind))
        return sorted((int(key), worker) for key, worker in rows)


def items(db):
    with db.begin() as conn:
        return {row.key: row for row in conn.execute(work_items.select())}


def started(worker):
    return len(list(Path().glob(f"started-{worker}-*")))


def wait_for_expiry(db):
    eventually(lambda: db.transact(backlogs)[Stage.DOMAIN].due, "the lease expires")


def test_a_killed_workers_item_is_taken_over(db, monkeypatch):
    monkeypatch.setenv("PRICETRAIL_LEASE_SECS", "3")
    add(db, [1])
    with running([*DRAINER, "first", "hang"]) as first:
        eventually(lambda: started("first"), "the item starts")
        first.kill()
    assert items(db)[1].attempts == 1
    wait_for_expiry(db)
    subprocess.run([*DRAINER, "second"], check=True)
    assert results(db) == [(1, "second")]


def test_an_owner_whose_lease_expired_cannot_commit(db, monkeypatch):
    monkeypatch.setenv("PRICETRAIL_LEASE_SECS", "3")
    add(db, [1])
    with running([*DRAINER, "frozen", "hang"]) as frozen:
        eventually(lambda: started("frozen"), "the item starts")
        frozen.send_signal(signal.SIGSTOP)
        wait_for_expiry(db)
        monkeypatch.delenv("PRICETRAIL_LEASE_SECS")
        with running([*DRAINER, "heir", "hang"]) as heir:
            eventually(lambda: started("heir"), "the item is taken over")
            heir.send_signal(signal.SIGSTOP)
            Path("go").touch()
            frozen.send_signal(signal.SIGCONT)
            assert frozen.wait() == 0
            assert results(db) == []
            heir.send_signal(signal.SIGCONT)
            assert heir.wait() == 0
    assert results(db) == [(1, "heir")]


def test_an_item_that_keeps_crashing_its_process_dies_alone(db):
    add(db, range(10, 30))
    crashes = 0
    while subprocess.run([*DRAINER, "worker", "poison"]).returncode:
        crashes += 1
        db.transact(recover_expired, "worker")
    assert crashes == 5
    assert [key for key, _ in results(db)] == [key for key in range(10, 30) if key != POISON]
    assert (items(db)[POISON].status, items(db)[POISON].error) == ("dead", CRASHED)


def test_an_interrupt_costs_no_attempt(db):
    add(db, range(20))
    with running([*DRAINER, "worker", "hang"], stderr=subprocess.DEVNULL) as worker:
        eventually(lambda: started("worker") == 8, "the items start")
        assert sum(item.attempts for item in items(db).values()) == 8
        worker.send_signal(signal.SIGINT)
        worker.wait()
    states = {(item.status, item.attempts, item.suspect) for item in items(db).values()}
    assert states == {("queued", 0, False)}


def test_four_drains_at_once_do_each_item_once(db):
    add(db, range(400))
    with ExitStack() as stack:
        workers = [stack.enter_context(running([*DRAINER, name, "hang"])) for name in "abcd"]
        eventually(lambda: all(map(started, "abcd")), "all four have work")
        Path("go").touch()
        assert [worker.wait() for worker in workers] == [0] * 4
    assert [key for key, _ in results(db)] == list(range(400))
    assert set(Counter(worker for _, worker in results(db))) == set("abcd")
    assert sum(map(started, "abcd")) == 400
