"""What a user can do about a price: have it checked now, or mark it wrong."""

from datetime import datetime
from typing import Any

import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import insert

from pipeline_defs.db.tables.catalog import ItemState, tracked_items
from pipeline_defs.db.tables.tracking import (
    ChangeKind,
    check_states,
    offers,
    price_changes,
    price_snapshots,
)
from pipeline_defs.db.tables.work import work_items
from pipeline_defs.sites import site_of
from pipeline_defs.stages import Stage
from pipeline_defs.tracking import recipes
from pipeline_defs.tracking.changes import is_sold_out, price_change
from pipeline_defs.work.queue import enqueue, retry_dead

_AHEAD_OF_THE_ROUND = -1
_snapshot, _change = price_snapshots.c, price_changes.c
_Row = sa.Row[*tuple[Any, ...]]


def check_now(conn: sa.Connection, item_id: int) -> bool:
    """Puts the item first in the queue, even if its work was dead. False if it is not active."""
    item = tracked_items.c
    url = conn.scalar(sa.select(item.url).where(item.id == item_id, item.state == ItemState.ACTIVE))
    if url is None:
        return False
    work = work_items.c
    is_ours = (work.key == item_id) & work.stage.in_([Stage.PRICE_CHECK, Stage.MODEL_READ])
    retry_dead(conn, ids=conn.scalars(sa.select(work.id).where(is_ours)).all())
    enqueue(conn, Stage.PRICE_CHECK, item_id, lane=site_of(url), priority=_AHEAD_OF_THE_ROUND)
    return True


def mark_wrong(
    conn: sa.Connection, snapshot_id: int, now: datetime, *, with_repeats: bool = False
) -> int | None:
    """Takes a snapshot out of the history, and has its page read afresh.

    `with_repeats` takes the unbroken run of snapshots at that amount. Returns the item's id, or
    None if there is no such snapshot. Marking twice changes nothing.
    """
    snapshot = _find(conn, snapshot_id)
    if snapshot is None:
        return None
    item_id: int = snapshot.item_id
    if snapshot.marked_wrong_at is None:
        _begin_afresh(conn, item_id)
        history = _good_history(conn, snapshot.offer_id)
        if places := [n for n, each in enumerate(history) if each.id == snapshot_id]:
            start, end = places[0], places[0] + 1
            while with_repeats and start and history[start - 1].amount == snapshot.amount:
                start -= 1
            while with_repeats and end < len(history) and history[end].amount == snapshot.amount:
                end += 1
            _take_out(conn, history[:start], history[start:end], history[end:], now)
    return item_id


def accept_again(conn: sa.Connection, offer_id: int) -> None:
    """Lets checks store the amount that was marked wrong, for a user who marked it by mistake."""
    item_id = conn.scalar(sa.select(offers.c.item_id).where(offers.c.id == offer_id))
    if item_id is not None:
        _begin_afresh(conn, item_id)
        conn.execute(offers.update().where(offers.c.id == offer_id).values(rejected_amount=None))


def _find(conn: sa.Connection, snapshot_id: int) -> _Row | None:
    query = sa.select(price_snapshots, offers.c.item_id).join_from(price_snapshots, offers)
    return conn.execute(query.where(_snapshot.id == snapshot_id)).one_or_none()


def _begin_afresh(conn: sa.Connection, item_id: int) -> None:
    """Forgets every short cut to the page's prices, and voids a check that is under way."""
    # The queue's row first and the state's second, as a check that is being stored locks them.
    check_now(conn, item_id)
    recipes.forget(conn, item_id)
    forgotten = dict.fromkeys(("etag", "last_modified", "unconfirmed", "answer"), sa.null())
    conn.execute(
        insert(check_states)
        .values(item_id=item_id, revision=1)
        .on_conflict_do_update(
            index_elements=["item_id"], set_={"revision": check_states.c.revision + 1, **forgotten}
        )
    )


def _good_history(conn: sa.Connection, offer_id: int) -> list[_Row]:
    good = price_snapshots.select().where(
        _snapshot.offer_id == offer_id, _snapshot.marked_wrong_at.is_(None)
    )
    return list(conn.execute(good.order_by(_snapshot.checked_at, _snapshot.id)))


def _take_out(
    conn: sa.Connection, earlier: list[_Row], wrong: list[_Row], later: list[_Row], now: datetime
) -> None:
    ids, offer_id = [each.id for each in wrong], wrong[0].offer_id
    conn.execute(price_snapshots.update().where(_snapshot.id.in_(ids)).values(marked_wrong_at=now))
    # A change of currency is filed under the page's other offer.
    item_id = sa.select(offers.c.item_id).where(offers.c.id == offer_id).scalar_subquery()
    conn.execute(
        price_changes.update()
        .where(_change.offer_id.in_(sa.select(offers.c.id).where(offers.c.item_id == item_id)))
        .where(_change.snapshot_id.in_(ids) | _change.old_snapshot_id.in_(ids))
        .where(_change.retracted_at.is_(None))
        .values(retracted_at=now)
    )
    sold_out = None
    for each in (*earlier, *later):
        sold_out = is_sold_out(each.availability, sold_out)
    values: dict[str, object] = {"sold_out": sold_out}
    if not later:
        values["latest_snapshot_id"] = earlier[-1].id if earlier else None
        values["latest_amount"] = earlier[-1].amount if earlier else None
        values["rejected_amount"] = wrong[-1].amount
        if _restore_former_currency(conn, offer_id, ids):
            values["withdrawn_at"] = now
    elif earlier:
        _bridge(conn, earlier[-1], later[0])
    conn.execute(offers.update().where(offers.c.id == offer_id).values(values))


def _restore_former_currency(conn: sa.Connection, offer_id: int, wrong_ids: list[int]) -> bool:
    """If the wrong price had replaced one in another currency, that offer stands again."""
    replaced = sa.select(_change.old_snapshot_id).where(
        _change.offer_id == offer_id,
        _change.snapshot_id.in_(wrong_ids),
        _change.kind == ChangeKind.CURRENCY_CHANGED,
    )
    former = offers.c.id.in_(sa.select(_snapshot.offer_id).where(_snapshot.id.in_(replaced)))
    # The page may have been reordered since, and no two offers may share a place.
    position = conn.scalar(sa.select(offers.c.position).where(offers.c.id == offer_id))
    restore = offers.update().where(former).values(withdrawn_at=None, position=position)
    return bool(conn.execute(restore).rowcount)


def _bridge(conn: sa.Connection, old: _Row, new: _Row) -> None:
    """Records the real move, if there was one, between the good prices on either side."""
    if kind := price_change(old.amount, new.amount):
        conn.execute(
            price_changes.insert().values(
                item_id=sa.select(offers.c.item_id)
                .where(offers.c.id == new.offer_id)
                .scalar_subquery(),
                offer_id=new.offer_id,
                kind=kind,
                old_snapshot_id=old.id,
                old_amount=old.amount,
                snapshot_id=new.id,
                new_amount=new.amount,
                currency=new.currency,
                changed_at=new.checked_at,
            )
        )
