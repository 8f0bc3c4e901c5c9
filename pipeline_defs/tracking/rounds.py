"""Rounds of checks: which items are due, and the `scheduler_runs` row that counts them.

A round lists the items that it awaits. An item leaves the list in the transaction that stores its
check, so it counts once, whoever checks it and whatever is killed. One advisory lock orders all
changes to the lists; those who store checks take it last, and hold it for a moment.
"""

from collections.abc import Collection, Mapping
from datetime import datetime

import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import ARRAY

from pipeline_defs.daily import latest_tick
from pipeline_defs.db.database import Database
from pipeline_defs.db.locks import lock_until_commit
from pipeline_defs.db.tables.catalog import CheckOutcome, ItemState, tracked_items
from pipeline_defs.db.tables.companies import domains
from pipeline_defs.db.tables.tracking import RunStatus, awaited_checks, scheduler_runs
from pipeline_defs.db.tables.work import WorkStatus, work_items
from pipeline_defs.settings import Settings
from pipeline_defs.stages import Stage
from pipeline_defs.work.queue import enqueue_from

DEAD_REASON = "Checking this page keeps crashing. `pricetrail retry` tries it again."

_LOCK = "rounds"
# Enough to keep many workers busy at a request a second each, and few enough that a site's
# connection is still open, and its robots.txt still in memory, when its next turn comes.
_SITES_AT_A_TIME = 500
_LIVE = (WorkStatus.QUEUED, WorkStatus.PROCESSING)
_item, _run, _awaited = tracked_items.c, scheduler_runs.c, awaited_checks.c
_IS_ACTIVE = _item.state == ItemState.ACTIVE
_IS_RUNNING = _run.status == sa.literal_column("'running'")


def enqueue_due(db: Database, settings: Settings, run_id: str | None = None) -> int:
    """Takes the items that are due into the day's running round, or a new one, and counts them."""
    now = db.now()
    return db.transact(enrol_due, latest_tick(settings, now), now, run_id)


def start_round(db: Database, settings: Settings, run_id: str | None = None) -> int:
    """Opens a round of every active item, due or not, and counts the items that it took in.

    A round that has not counted anything yet is joined, so that asking twice gives one round.
    """
    now = db.now()
    is_unbegun = (_run.items_success + _run.items_failed == 0) & (
        _run.started_at >= latest_tick(settings, now)
    )
    with db.begin() as conn:
        lock_until_commit(conn, _LOCK)
        joined = _newest_running(conn, is_unbegun)
        is_in_it = sa.exists().where(_awaited.item_id == _item.id, _awaited.run_id == joined)
        return _enrol(conn, _IS_ACTIVE & ~is_in_it, joined, now, run_id)


def enrol_due(
    conn: sa.Connection,
    tick: datetime,
    now: datetime,
    run_id: str | None,
    if_any_of: Collection[int] | None = None,
) -> int:
    """`enqueue_due`, inside a transaction. With `if_any_of`, only if one of those needs it."""
    is_awaited = sa.exists().where(
        _awaited.item_id == _item.id, _awaited.run_id == _run.id, _run.started_at >= tick
    )
    is_due = _item.last_checked_at.is_(None) | (_item.last_checked_at < tick)
    wanted = _IS_ACTIVE & is_due & ~is_awaited
    sample = wanted if if_any_of is None else wanted & (_item.id == _any_of(if_any_of))
    if conn.scalar(sa.select(_item.id).where(sample).limit(1)) is None:
        return 0
    lock_until_commit(conn, _LOCK)
    return _enrol(conn, wanted, _newest_running(conn, _run.started_at >= tick), now, run_id)


def adopt(conn: sa.Connection, run_id: str) -> None:
    """Names the Dagster run in the rounds that a sensor opened for it."""
    unnamed = _IS_RUNNING & _run.dagster_run_id.is_(None)
    lock_until_commit(conn, _LOCK)
    conn.execute(scheduler_runs.update().where(unnamed).values(dagster_run_id=run_id))


_COUNT = sa.text("""
    WITH ended AS (
        DELETE FROM awaited_checks WHERE item_id = ANY(CAST(:items AS bigint[]))
        RETURNING run_id,
            item_id = ANY(CAST(:succeeded AS bigint[])) AS succeeded,
            item_id = ANY(CAST(:failed AS bigint[])) AS failed
    ), tally AS (
        SELECT run_id, count(*) FILTER (WHERE succeeded) AS succeeded,
            count(*) FILTER (WHERE failed) AS failed,
            count(*) FILTER (WHERE NOT (succeeded OR failed)) AS dropped
        FROM ended GROUP BY run_id
    )
    UPDATE scheduler_runs SET
        items_success = items_success + succeeded,
        items_failed = items_failed + failed,
        items_total = items_total - dropped
    FROM tally WHERE id = run_id
    RETURNING id, items_success + items_failed >= items_total AS is_over
""")


def count(conn: sa.Connection, ends: Mapping[int, bool | None], now: datetime) -> None:
    """Counts items in the rounds that await them: as a success, a failure or, with None, not."""
    if not ends:
        return
    lock_until_commit(conn, _LOCK)
    lists = {
        "items": list(ends),
        "succeeded": [item for item, end in ends.items() if end],
        "failed": [item for item, end in ends.items() if end is False],
    }
    if over := [row.id for row in conn.execute(_COUNT, lists) if row.is_over]:
        status = sa.case((_run.error_message.is_(None), "completed"), else_="failed")
        conn.execute(
            scheduler_runs.update().where(_run.id.in_(over)).values(status=status, completed_at=now)
        )


def close_stale_rounds(db: Database) -> int:
    """Stops rounds from waiting for checks that will never come, and counts the rounds closed."""
    now = db.now()
    with db.begin() as conn:
        if _newest_running(conn, sa.true()) is None:
            return 0
        lock_until_commit(conn, _LOCK)
        running = set(conn.scalars(sa.select(_run.id).where(_IS_RUNNING)))
        is_awaited = _item.id.in_(sa.select(_awaited.item_id))
        left = conn.scalars(sa.select(_item.id).where(is_awaited, ~_IS_ACTIVE))
        count(conn, dict.fromkeys(left), now)

        stages = (Stage.PRICE_CHECK, Stage.MODEL_READ)
        idle = sa.select(_item.id).where(is_awaited, ~_has_work(_LIVE, stages))
        if lost := conn.scalars(idle.where(~_has_work([WorkStatus.DEAD], stages))).all():
            message = "Some of its checks were lost from the queue. They count as failed."
            losers = _run.id.in_(
                sa.select(_awaited.run_id).where(_awaited.item_id == _any_of(lost))
            )
            conn.execute(scheduler_runs.update().where(losers).values(error_message=message))
        count(conn, dict.fromkeys(conn.scalars(idle), False), now)

        conn.execute(
            scheduler_runs.update()
            .where(_IS_RUNNING, ~sa.exists().where(_awaited.run_id == _run.id))
            .values(
                status=RunStatus.FAILED,
                completed_at=now,
                items_failed=_run.items_total - _run.items_success,
                error_message="Its list of items was lost. Those left count as failed.",
            )
        )
        return len(running - set(conn.scalars(sa.select(_run.id).where(_IS_RUNNING))))


def _any_of(ids: Collection[int]) -> sa.ColumnElement[bool]:
    """One parameter, where IN would take one for each id."""
    return sa.any_(sa.literal(list(ids), ARRAY(sa.BigInteger)))


def _newest_running(conn: sa.Connection, condition: sa.ColumnElement[bool]) -> int | None:
    newest: int | None = conn.scalar(sa.select(sa.func.max(_run.id)).where(_IS_RUNNING, condition))
    return newest


def _has_work(
    statuses: Collection[WorkStatus],
    stages: Collection[Stage] = (Stage.PRICE_CHECK,),
    key: sa.ColumnElement[int] = _item.id,
) -> sa.Exists:
    work = work_items.c
    return sa.exists().where(work.stage.in_(stages), work.key == key, work.status.in_(statuses))


def _enrol(
    conn: sa.Connection,
    wanted: sa.ColumnElement[bool],
    round_id: int | None,
    now: datetime,
    run_id: str | None,
) -> int:
    """No list of the items passes through here, since there may be a million."""
    is_new = round_id is None
    if round_id is None:
        opened = {"started_at": now, "status": RunStatus.RUNNING, "dagster_run_id": run_id}
        round_id = conn.execute(scheduler_runs.insert().returning(_run.id), opened).scalar_one()
    size = sa.select(sa.func.count()).where(_awaited.run_id == round_id)
    size_before = conn.execute(size).scalar_one()

    # One statement, so that the round and the queue get the very same items.
    taken = _in_turn(wanted).cte("taken").prefix_with("MATERIALIZED")
    members = sa.select(taken.c.key, sa.literal(round_id, sa.BigInteger))
    listed = awaited_checks.insert().from_select(["item_id", "run_id"], members).cte("listed")
    # Work under way is not touched: its owner may hold its row while waiting for our lock.
    idle = sa.select(taken).where(~_has_work(_LIVE, key=taken.c.key)).add_cte(listed)
    enqueue_from(conn, Stage.PRICE_CHECK, idle, only_if_idle=True)

    added = conn.execute(size).scalar_one() - size_before
    if is_new and not added:
        conn.execute(scheduler_runs.delete().where(_run.id == round_id))
        return 0
    grown = _run.items_total + added
    conn.execute(scheduler_runs.update().where(_run.id == round_id).values(items_total=grown))

    is_in_it = sa.exists().where(_awaited.item_id == _item.id, _awaited.run_id == round_id)
    dead = conn.scalars(
        tracked_items.update()
        .where(is_in_it, _has_work([WorkStatus.DEAD]))
        .values(outcome=CheckOutcome.FAILED, reason=DEAD_REASON, last_checked_at=now)
        .returning(_item.id)
    )
    count(conn, dict.fromkeys(dead, False), now)
    return added


def _in_turn(wanted: sa.ColumnElement[bool]) -> sa.Select[int, str, int]:
    """The items as work: one group of sites after another, and within it the sites by turns."""
    group = (sa.func.dense_rank().over(order_by=_item.domain_id) - 1) // _SITES_AT_A_TIME
    turn = sa.func.row_number().over(partition_by=_item.domain_id, order_by=_item.id)
    ranked = (
        sa.select(_item.id, domains.c.site, group.label("site_group"), turn.label("turn"))
        .join_from(tracked_items, domains)
        .where(wanted)
        .subquery()
    )
    priority = sa.func.dense_rank().over(order_by=(ranked.c.site_group, ranked.c.turn))
    return sa.select(
        ranked.c.id.label("key"), ranked.c.site.label("lane"), priority.label("priority")
    )
