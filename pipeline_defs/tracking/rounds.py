"""Finds the items that are due, queues their checks, and counts them in a `scheduler_runs` row.

Such a row is a round. `awaited_checks` lists the items that it has yet to count. An item leaves the
list in the transaction that stores its check, so it counts once, even if runs are killed. One
advisory lock orders all changes to the lists; a transaction that stores checks takes it last.

Items are added in batches, a transaction each, so that a large round blocks no check and fits in a
sensor's time limit. An item that was not reached is still due, or lies beyond its round's
`enrol_after`, and the next caller adds it.
"""

import math
import time
from collections.abc import Collection, Mapping, Sequence
from datetime import datetime

import sqlalchemy as sa

from pipeline_defs.config.settings import Settings
from pipeline_defs.config.stages import Stage
from pipeline_defs.db.bulk import ANY_KEY, any_of
from pipeline_defs.db.database import Database
from pipeline_defs.db.locks import Lock, lock_until_commit
from pipeline_defs.db.tables.catalog import CheckOutcome, ItemState, tracked_items
from pipeline_defs.db.tables.companies import domains
from pipeline_defs.db.tables.tracking import RunStatus, awaited_checks, scheduler_runs
from pipeline_defs.db.tables.work import WorkStatus, work_items
from pipeline_defs.tracking import retries
from pipeline_defs.work.daily import latest_tick
from pipeline_defs.work.queue import enqueue_from

DEAD_REASON = "Checking this page keeps crashing. `pricetrail retry` tries it again."

_ITEMS_AT_A_TIME = 20_000
# A search for due items reads all items, so one serves several steps.
_STEPS_A_SEARCH = 10
# Dagster stops a sensor after 60 s.
_SENSOR_BUDGET_SECS = 10
_BOTH_STAGES = (Stage.PRICE_CHECK, Stage.MODEL_READ)
_item, _run, _awaited = tracked_items.c, scheduler_runs.c, awaited_checks.c
_IS_ACTIVE = _item.state == ItemState.ACTIVE
_IS_RUNNING = _run.status == sa.literal_column("'running'")
_IS_ENROLLING = _run.enrol_after.is_not(None)

# Lists are compared by EXCEPT. A round outgrows its tables' statistics in seconds, and a join that
# is planned on those can take quadratic time.
_TICK = sa.bindparam("tick", type_=_run.started_at.type)
_ACTIVE = sa.select(_item.id).where(_IS_ACTIVE)
_DUE = _ACTIVE.where(_item.last_checked_at.is_(None) | (_item.last_checked_at < _TICK))
_AWAITED = sa.select(_awaited.item_id)
_FIRST_TODAY = sa.select(sa.func.min(_run.id)).where(_run.started_at >= _TICK).scalar_subquery()
_AWAITED_TODAY = _AWAITED.where(_awaited.run_id >= _FIRST_TODAY)
_UNLISTED = _DUE.except_(_AWAITED_TODAY).order_by("id")
_UNLISTED_AMONG = _DUE.where(_item.id == ANY_KEY).except_(
    _AWAITED_TODAY.where(_awaited.item_id == ANY_KEY)
)
_LIST = sa.text("""
    INSERT INTO awaited_checks (item_id, run_id) SELECT unnest(CAST(:items AS bigint[])), :round
""")
_COUNT = sa.text("""
    WITH ended AS (
        DELETE FROM awaited_checks WHERE item_id = ANY(CAST(:items AS bigint[]))
            AND run_id <= coalesce(CAST(:last_round AS bigint), run_id)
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
LIVE = (WorkStatus.QUEUED, WorkStatus.PROCESSING)
# Enough to keep many workers busy at one request a second per site, and few enough that a site's
# connection is still open, and its robots.txt still cached, at its next request.
_SITES_AT_A_TIME = 500
# More than a site can be asked in a day.
_PRIORITIES_PER_GROUP = 100_000


def enqueue_due(db: Database, settings: Settings) -> int:
    """`take_due`, within a sensor's time budget. The run that the sensor launches does the rest."""
    return take_due(db, settings, budget_secs=_SENSOR_BUDGET_SECS)


def take_due(
    db: Database, settings: Settings, run_id: str | None = None, budget_secs: float = math.inf
) -> int:
    """Adds the items that are due to the day's running round, or a new one. Returns how many.

    It also resumes a `start_round` that was killed, and queues the retries that are due.
    """
    now, give_up_at = db.now(), time.monotonic() + budget_secs
    tick, limit = latest_tick(settings, now), _STEPS_A_SEARCH * _ITEMS_AT_A_TIME
    taken = _take_rest(db, give_up_at)
    db.transact(retries.enqueue_due, now)
    while True:
        ids = db.transact(_find_unlisted, tick, limit)
        for start in range(0, len(ids), _ITEMS_AT_A_TIME):
            step = ids[start : start + _ITEMS_AT_A_TIME]
            taken += db.transact(_enrol_unlisted, step, tick, now, run_id)
            if time.monotonic() >= give_up_at:
                return taken
        if len(ids) < limit:
            return taken


def start_round(db: Database, settings: Settings, run_id: str | None = None) -> int:
    """Opens a round of every active item, due or not. Returns how many items it added.

    A round that has not counted anything yet is joined, so that asking twice gives one round.
    """
    now = db.now()
    is_todays = _run.started_at >= latest_tick(settings, now)
    may_join = sa.and_(is_todays, _run.items_success + _run.items_failed == 0)
    with db.begin() as conn:
        if conn.scalar(_ACTIVE.limit(1)) is None:
            return 0
        lock_until_commit(conn, Lock.ROUNDS)
        round_id = _newest_running(conn, may_join) or _open(conn, now, run_id)
        conn.execute(scheduler_runs.update().where(_run.id == round_id).values(enrol_after=0))
    return _take_rest(db, math.inf)


def _take_rest(db: Database, give_up_at: float) -> int:
    """Resumes adding items to the rounds that `start_round` opened."""
    taken = 0
    while db.transact(_newest_running, _IS_ENROLLING):
        taken += db.transact(_take_step, db.now())
        if time.monotonic() >= give_up_at:
            break
    return taken


def _take_step(conn: sa.Connection, now: datetime) -> int:
    _lock_for_many(conn)
    unfinished = sa.select(_run.id, _run.enrol_after).where(_IS_RUNNING, _IS_ENROLLING)
    if (run := conn.execute(unfinished.order_by(_run.id)).first()) is None:
        return 0
    rest = _ACTIVE.where(_item.id > run.enrol_after).order_by(_item.id)
    step = conn.scalars(rest.limit(_ITEMS_AT_A_TIME)).all()
    after = step[-1] if len(step) == _ITEMS_AT_A_TIME else None
    conn.execute(scheduler_runs.update().where(_run.id == run.id).values(enrol_after=after))
    in_it = _AWAITED.where(_awaited.item_id == any_of(step), _awaited.run_id == run.id)
    if ids := set(step).difference(conn.scalars(in_it)):
        _enrol(conn, ids, run.id, now)
    _end_if_counted(conn, [run.id], now)
    return len(ids)


def admit(
    conn: sa.Connection, keys: Sequence[int], tick: datetime, now: datetime, run_id: str | None
) -> None:
    """Makes sure that the due items among these are in a round before they are checked."""
    if conn.scalar(_UNLISTED_AMONG, {"tick": tick, "keys": list(keys)}) is not None:
        # With others that are due, or the round would end with these few.
        others = _find_unlisted(conn, tick, _ITEMS_AT_A_TIME)
        _enrol_unlisted(conn, [*keys, *others], tick, now, run_id)


def adopt(conn: sa.Connection, run_id: str) -> None:
    """Names the Dagster run in the rounds that a sensor opened for it."""
    unnamed = _IS_RUNNING & _run.dagster_run_id.is_(None)
    lock_until_commit(conn, Lock.ROUNDS)
    conn.execute(scheduler_runs.update().where(unnamed).values(dagster_run_id=run_id))


def count(
    conn: sa.Connection,
    results: Mapping[int, bool | None],
    now: datetime,
    last_round: int | None = None,
) -> None:
    """Counts items in the rounds that await them. True is a success, and None removes the item."""
    if not results:
        return
    lock_until_commit(conn, Lock.ROUNDS)
    values = {
        "last_round": last_round,
        "items": list(results),
        "succeeded": [item for item, result in results.items() if result],
        "failed": [item for item, result in results.items() if result is False],
    }
    if over := [row.id for row in conn.execute(_COUNT, values) if row.is_over]:
        _end_if_counted(conn, over, now)


def _end_if_counted(conn: sa.Connection, round_ids: Sequence[int], now: datetime) -> None:
    status = sa.case((_run.error_message.is_(None), "completed"), else_="failed")
    is_counted = _run.items_success + _run.items_failed >= _run.items_total
    conn.execute(
        scheduler_runs.update()
        .where(_run.id.in_(round_ids), is_counted, ~_IS_ENROLLING)
        .values(status=status, completed_at=now)
    )


def count_late(
    conn: sa.Connection, results: Mapping[int, bool], tick: datetime, now: datetime
) -> None:
    """`count`, for pages fetched before the daily tick. They are queued again for today's round."""
    if not results:
        return
    lock_until_commit(conn, Lock.ROUNDS)
    count(conn, results, now, last_round=_newest_running(conn, _run.started_at < tick) or 0)
    if ids := conn.scalars(_AWAITED.where(_awaited.item_id == any_of(results))).all():
        _enqueue_round_robin(conn, ids)


def has_running_round(conn: sa.Connection) -> bool:
    return _newest_running(conn, sa.true()) is not None


def close_stale_rounds(db: Database) -> int:
    """Stops rounds from waiting for checks that will never come, and counts the rounds closed."""
    now = db.now()
    with db.begin() as conn:
        if not has_running_round(conn):
            return 0
        # The search reads every awaited item, so it is done before checks are locked out.
        suspects = sa.select(_item.id).where(_item.id == any_of(_find_stale(conn)))
        _lock_for_many(conn)
        running = set(conn.scalars(sa.select(_run.id).where(_IS_RUNNING)))
        count(conn, dict.fromkeys(conn.scalars(suspects.where(~_IS_ACTIVE))), now)

        idle = suspects.where(~_has_work(LIVE, _BOTH_STAGES))
        if lost := conn.scalars(idle.where(~_has_work([WorkStatus.DEAD], _BOTH_STAGES))).all():
            message = "Some of its checks were lost from the queue. They count as failed."
            losers = _run.id.in_(sa.select(_awaited.run_id).where(_awaited.item_id == any_of(lost)))
            conn.execute(scheduler_runs.update().where(losers).values(error_message=message))
        count(conn, dict.fromkeys(conn.scalars(idle), False), now)

        conn.execute(
            scheduler_runs.update()
            .where(_IS_RUNNING, ~_IS_ENROLLING, ~sa.exists().where(_awaited.run_id == _run.id))
            .values(
                status=RunStatus.FAILED,
                completed_at=now,
                items_failed=_run.items_total - _run.items_success,
                error_message="Its list of items was lost. Those left count as failed.",
            )
        )
        return len(running - set(conn.scalars(sa.select(_run.id).where(_IS_RUNNING))))


def _find_stale(conn: sa.Connection) -> Sequence[int]:
    """The awaited items that are no longer active, or have no work to come."""
    work = work_items.c
    live = sa.select(work.key).where(work.stage.in_(_BOTH_STAGES), work.status.in_(LIVE))
    left = sa.select(_item.id).where(~_IS_ACTIVE).intersect(_AWAITED)
    return [*conn.scalars(left), *conn.scalars(_AWAITED.except_(live))]


def _find_unlisted(conn: sa.Connection, tick: datetime, limit: int) -> Sequence[int]:
    """The first items that are due, and that no round since the tick awaits."""
    return conn.scalars(_UNLISTED.limit(limit), {"tick": tick}).all()


def _lock_for_many(conn: sa.Connection) -> None:
    # A plan that was kept from when these tables were empty would read them whole for each item.
    conn.execute(sa.text("SET LOCAL plan_cache_mode = force_custom_plan"))
    lock_until_commit(conn, Lock.ROUNDS)


def _newest_running(conn: sa.Connection, condition: sa.ColumnElement[bool]) -> int | None:
    newest: int | None = conn.scalar(sa.select(sa.func.max(_run.id)).where(_IS_RUNNING, condition))
    return newest


def _enrol_unlisted(
    conn: sa.Connection, keys: Sequence[int], tick: datetime, now: datetime, run_id: str | None
) -> int:
    """Enrols those of the items that no other caller has enrolled meanwhile."""
    _lock_for_many(conn)
    if ids := conn.scalars(_UNLISTED_AMONG, {"tick": tick, "keys": list(keys)}).all():
        round_id = _newest_running(conn, _run.started_at >= tick) or _open(conn, now, run_id)
        _enrol(conn, ids, round_id, now)
    return len(ids)


def _open(conn: sa.Connection, now: datetime, run_id: str | None) -> int:
    opened = {"started_at": now, "status": RunStatus.RUNNING, "dagster_run_id": run_id}
    round_id: int = conn.execute(scheduler_runs.insert().returning(_run.id), opened).scalar_one()
    return round_id


def _enrol(conn: sa.Connection, item_ids: Collection[int], round_id: int, now: datetime) -> None:
    grown = _run.items_total + len(item_ids)
    conn.execute(scheduler_runs.update().where(_run.id == round_id).values(items_total=grown))
    _enqueue_round_robin(conn, item_ids)
    dead = conn.scalars(
        tracked_items.update()
        .where(_item.id == any_of(item_ids), _has_work([WorkStatus.DEAD]))
        .values(outcome=CheckOutcome.FAILED, reason=DEAD_REASON, last_checked_at=now)
        .returning(_item.id)
    ).all()
    # Or the checks of the foreign keys would be planned anew for each row.
    conn.execute(sa.text("SET LOCAL plan_cache_mode = DEFAULT"))
    conn.execute(_LIST, {"items": list(item_ids), "round": round_id})
    count(conn, dict.fromkeys(dead, False), now)


def _has_work(
    statuses: Collection[WorkStatus], stages: Collection[Stage] = (Stage.PRICE_CHECK,)
) -> sa.ColumnElement[bool]:
    """One look-up by key for each item.

    As a round opens, the statistics still say that no work is queued. Given an EXISTS, Postgres
    would then go through all queued work for each item.
    """
    work = work_items.c
    found = sa.select(sa.func.count().filter(work.status.in_(statuses)))
    return found.where(work.stage.in_(stages), work.key == _item.id).scalar_subquery() > 0


def _enqueue_round_robin(conn: sa.Connection, item_ids: Collection[int]) -> None:
    """Queues checks so that sites alternate, one group of sites after another.

    A site's group does not depend on `item_ids`, so a round may be queued in parts.
    """
    place = sa.func.row_number().over(order_by=domains.c.id) - 1
    sites = (
        sa.select(domains.c.id, domains.c.site, (place // _SITES_AT_A_TIME).label("site_group"))
        .where(sa.exists().where(_item.domain_id == domains.c.id))
        .cte("sites")
        .prefix_with("MATERIALIZED")
    )
    rank = sa.func.row_number().over(partition_by=_item.domain_id, order_by=_item.id)
    priority = sites.c.site_group * _PRIORITIES_PER_GROUP + rank
    idle = (
        sa.select(_item.id.label("key"), sites.c.site.label("lane"), priority.label("priority"))
        .join_from(tracked_items, sites, sites.c.id == _item.domain_id)
        # Work under way is not touched: its owner may hold its row while waiting for our lock.
        .where(_item.id == any_of(item_ids), ~_has_work(LIVE))
    )
    enqueue_from(conn, Stage.PRICE_CHECK, idle, only_if_idle=True)
