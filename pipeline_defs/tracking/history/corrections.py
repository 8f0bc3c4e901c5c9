"""A user's corrections of a page's prices: accept, add, fix, ignore, join, mark wrong and undo.

Each is stored as a record, and the item's history is then replayed. Every function runs in the
caller's transaction, returns the correction's id unless it says otherwise, and raises `InputError`
for an invalid request.
"""

from collections.abc import Mapping
from dataclasses import replace
from datetime import datetime
from decimal import Decimal
from itertools import groupby
from typing import Any

import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import insert

from pipeline_defs.config.stages import Stage
from pipeline_defs.db.tables.catalog import ItemKind, ItemState, tracked_items
from pipeline_defs.db.tables.tracking import (
    CorrectionKind,
    check_states,
    checks,
    corrections,
    offers,
    price_snapshots,
)
from pipeline_defs.db.tables.work import work_items
from pipeline_defs.extraction.offers import Kind, Method, Offer
from pipeline_defs.links.sites import site_of
from pipeline_defs.runtime.errors import InputError
from pipeline_defs.tracking import teaching
from pipeline_defs.tracking.history.comparison import (
    Comparison,
    compare,
    entry_for,
    in_their_old_order,
)
from pipeline_defs.tracking.history.identity import Match, identity_of
from pipeline_defs.tracking.history.records import Details, Edit, EditKind, OfferFields
from pipeline_defs.tracking.history.storage import replay
from pipeline_defs.tracking.model import recipes
from pipeline_defs.tracking.teaching import LastSeen, locate
from pipeline_defs.work.queue import enqueue, retry_dead

_FIRST_IN_QUEUE = -1
_correction, _snapshot = corrections.c, price_snapshots.c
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
    enqueue(conn, Stage.PRICE_CHECK, item_id, lane=site_of(url), priority=_FIRST_IN_QUEUE)
    return True


def accept_reading(conn: sa.Connection, item_id: int, now: datetime) -> int:
    """Stores the item's doubtful reading as its prices."""
    _lock_item(conn, item_id)
    seen = LastSeen.load(conn, item_id)
    if not (read := seen.doubtful_offers):
        raise InputError("This page has no reading to accept. Add its offers instead.")
    comparison = compare(seen.page.offers, read, {}, seen.edits(read), is_confirmed=True)
    listed = ", ".join(
        f"{offer.name or 'an offer'} at {_display(offer.amount)}" for offer in read[:5]
    )
    summary = f"Accepted {listed}{' and more' * (len(read) > 5)}."
    details = Details(item_before=teaching.item_before(conn, item_id))
    correction_id = _store(conn, item_id, CorrectionKind.ACCEPT, None, summary, details, now)
    teaching.store_reading(conn, seen, comparison, correction_id, now)
    teaching.reteach(conn, item_id)
    return correction_id


def add_offer(conn: sa.Connection, item_id: int, fields: OfferFields, now: datetime) -> int:
    """Stores an offer that the reader missed, and teaches later checks to read it."""
    _lock_item(conn, item_id)
    seen, given = LastSeen.load(conn, item_id), fields.given()
    page = seen.page
    if not fields.name or "amount" not in given:
        raise InputError('An offer needs a name and an amount, which is null for "contact sales".')
    kind = Kind.PLAN if page.kind is ItemKind.PRICING else Kind.PRODUCT
    typed = replace(Offer(amount=None, kind=kind, method=Method.TYPED, evidence=""), **given)
    offer = locate(seen.version.documents[-1], typed, page.current_offers)
    identity = identity_of(offer)
    same = [each for each in page.offers if each.identity == identity]
    if any(each.is_current for each in same):
        raise InputError(f"The page already has {offer.name} on these terms. Fix that offer.")
    entry = entry_for(Match(offer, identity, next(iter(same), None)), 0)
    # A form sends its empty fields too, and those must not clear what the page says.
    fixes = {k: v for k, v in given.items() if v and k != "amount" and v != getattr(offer, k)}
    details = Details(fixes=OfferFields(**fixes), item_before=teaching.item_before(conn, item_id))
    summary = f"Added {fields.name} at {_display(fields.amount)}."
    # The offer's id is known only once its check is stored, which needs the correction's.
    correction_id = _store(conn, item_id, CorrectionKind.ADD, None, summary, details, now)
    comparison = Comparison(entries=in_their_old_order([entry], page.offers))
    teaching.store_reading(conn, seen, comparison, correction_id, now)
    is_its_check = (checks.c.item_id == item_id) & (checks.c.correction_id == correction_id)
    added = conn.scalar(
        sa.select(offers.c.id)
        .join_from(offers, price_snapshots, _snapshot.offer_id == offers.c.id)
        .join(checks, checks.c.id == _snapshot.check_id)
        .where(offers.c.item_id == item_id, is_its_check)
    )
    conn.execute(corrections.update().filter_by(id=correction_id).values(offer_id=added))
    replay(conn, item_id, now)
    teaching.reteach(conn, item_id)
    return correction_id


def fix_offer(conn: sa.Connection, offer_id: int, fields: OfferFields, now: datetime) -> int:
    """Changes an offer's fields. Unchanged values are ignored, so a form may send them all."""
    offer = _lock_offer(conn, offer_id)
    shown = {**offer._mapping, "amount": offer.latest_amount}
    fixes = {name: value for name, value in fields.given().items() if value != shown[name]}
    if not fixes:
        raise InputError("Nothing was changed.")
    changed = ", ".join(f"{k.replace('_', ' ')} to {_display(v, k)}" for k, v in fixes.items())
    summary = f"Set {_name(offer)}'s {changed}."
    if "amount" in fixes:
        return _fix_amount(conn, offer, fixes, summary, now)
    details = Details(fixes=OfferFields(**fixes))
    return _store(conn, offer.item_id, CorrectionKind.FIX, offer_id, summary, details, now)


def ignore_offer(conn: sa.Connection, offer_id: int, now: datetime) -> int:
    """Takes an offer and its changes out of every view."""
    offer = _lock_offer(conn, offer_id)
    summary = f"Ignored {_name(offer)}."
    return _store(conn, offer.item_id, CorrectionKind.IGNORE, offer_id, summary, Details(), now)


def join_offers(conn: sa.Connection, offer_id: int, into_offer_id: int, now: datetime) -> int:
    """Merges two offers of one page. Their history continues under `into_offer_id`."""
    offer, into = _lock_offer(conn, offer_id), _lock_offer(conn, into_offer_id)
    if offer.id == into.id or offer.item_id != into.item_id:
        raise InputError("Only two different offers of one page can be joined.")
    if len({offer.currency, into.currency} - {None}) > 1:
        raise InputError("These offers are in different currencies. Fix the wrong one first.")
    summary, details = f"Joined {_name(offer)} to {_name(into)}.", Details(joined_to=into.id)
    return _store(conn, offer.item_id, CorrectionKind.JOIN, offer_id, summary, details, now)


def mark_wrong(
    conn: sa.Connection, snapshot_id: int, now: datetime, *, with_repeats: bool = False
) -> int | None:
    """Takes a snapshot out of the history, and has its page read again from scratch.

    `with_repeats` takes the unbroken run of snapshots at that amount. Returns the item's id, or
    None if there is no such snapshot. Marking twice changes nothing.
    """
    query = sa.select(
        *_snapshot["offer_id", "amount", "marked_wrong_at"], *offers.c["item_id", "name"]
    )
    query = query.join_from(price_snapshots, offers).where(_snapshot.id == snapshot_id)
    if (snapshot := conn.execute(query).first()) is None:
        return None
    item_id: int = snapshot.item_id
    if snapshot.marked_wrong_at is None:
        _lock_item(conn, item_id)
        recipes.forget(conn, item_id)
        conn.execute(check_states.update().filter_by(item_id=item_id).values(answer=sa.null()))
        snapshot = conn.execute(query).one()
    if snapshot.marked_wrong_at is None:
        wrong = _streak_ids(conn, snapshot.offer_id, snapshot_id) if with_repeats else [snapshot_id]
        summary = f"Marked {_display(snapshot.amount)} wrong for {_name(snapshot)}."
        kind = CorrectionKind.MARK_WRONG
        _store(conn, item_id, kind, snapshot.offer_id, summary, Details(wrong=wrong), now)
    return item_id


def accept_again(conn: sa.Connection, offer_id: int, now: datetime) -> None:
    """Undoes the marks on an offer's latest snapshots, for a user who made them by mistake."""
    latest = conn.scalar(sa.select(offers.c.latest_snapshot_id).where(offers.c.id == offer_id))
    marks = corrections.select().where(
        _correction.offer_id == offer_id, _correction.kind == CorrectionKind.MARK_WRONG
    )
    for mark in conn.execute(marks).all():
        if max(Details.model_validate(mark.details).wrong) > (latest or 0):
            undo(conn, mark.id, now)


def undo(conn: sa.Connection, correction_id: int, now: datetime) -> int:
    """Returns the item's id. Undoing twice changes nothing."""
    is_this = _correction.id == correction_id
    if (correction := conn.execute(corrections.select().where(is_this)).first()) is None:
        raise InputError(f"There is no correction {correction_id}.")
    item_id: int = correction.item_id
    _lock_item(conn, item_id)
    undoing = corrections.update().where(is_this, _correction.undone_at.is_(None))
    last = conn.scalar(sa.select(sa.func.max(checks.c.id)).where(checks.c.item_id == item_id))
    details = correction.details | {"last_check_id": last or 0}
    if conn.execute(undoing.values(undone_at=now, details=details)).rowcount:
        replay(conn, item_id, now)
        if before := Details.model_validate(correction.details).item_before:
            teaching.put_back(conn, item_id, correction_id, before)
            teaching.reteach(conn, item_id)
    return item_id


def _fix_amount(
    conn: sa.Connection, offer: _Row, fixes: Mapping[str, Any], summary: str, now: datetime
) -> int:
    """Stores the new amount, and marks the old one wrong unless the site has changed it."""
    seen = LastSeen.load(conn, offer.item_id)
    known = next(each for each in seen.page.offers if each.id == offer.id)
    others = [each.offer for each in seen.page.offers if each.is_current and each.id != offer.id]
    read = locate(seen.version.documents[-1], replace(known.offer, amount=fixes["amount"]), others)
    is_stale = known.is_current and known.version_id != seen.version_id
    is_shown = read.method is not Method.TYPED
    is_edit = is_stale and is_shown and seen.edits([*others, read]).removed(known)
    is_misread = known.is_current and not is_edit
    labels = {name: value for name, value in fixes.items() if name != "amount"}
    if read.name != known.offer.name:
        labels.setdefault("name", offer.name)
    details = Details(
        wrong=_streak_ids(conn, offer.id, offer.latest_snapshot_id) if is_misread else [],
        fixes=OfferFields(**labels),
        item_before=teaching.item_before(conn, offer.item_id),
    )
    correction_id = _store(conn, offer.item_id, CorrectionKind.FIX, offer.id, summary, details, now)
    edits = [Edit(EditKind.PRICE)] if is_edit else []
    entry = entry_for(Match(read, identity_of(read), known), known.position, edits)
    teaching.store_reading(conn, seen, Comparison(entries=[entry]), correction_id, now)
    teaching.reteach(conn, offer.item_id)
    return correction_id


def _store(
    conn: sa.Connection,
    item_id: int,
    kind: CorrectionKind,
    offer_id: int | None,
    summary: str,
    details: Details,
    now: datetime,
) -> int:
    statement = corrections.insert().values(
        item_id=item_id,
        kind=kind,
        offer_id=offer_id,
        summary=summary,
        details=details.model_dump(mode="json", exclude_unset=True),
        made_at=now,
    )
    correction_id: int = conn.execute(statement.returning(_correction.id)).scalar_one()
    replay(conn, item_id, now)
    return correction_id


def _lock_item(conn: sa.Connection, item_id: int) -> None:
    """Blocks other checks and corrections of the item, and makes a running check start over."""
    if not conn.scalar(sa.select(sa.exists().where(tracked_items.c.id == item_id))):
        raise InputError(f"There is no tracked item {item_id}.")
    # The queue's row is locked before the state's, in the same order as a check, to avoid deadlock.
    check_now(conn, item_id)
    forgotten = dict.fromkeys(("etag", "last_modified", "content_digest", "unconfirmed"), sa.null())
    conn.execute(
        insert(check_states)
        .values(item_id=item_id, revision=1)
        .on_conflict_do_update(
            index_elements=["item_id"], set_={"revision": check_states.c.revision + 1, **forgotten}
        )
    )


def _lock_offer(conn: sa.Connection, offer_id: int) -> _Row:
    query = offers.select().where(offers.c.id == offer_id)
    if (offer := conn.execute(query).first()) is None:
        raise InputError(f"There is no offer {offer_id}.")
    _lock_item(conn, offer.item_id)
    offer = conn.execute(query).one()
    if offer.is_ignored or offer.joined_to_id:
        raise InputError(f"{_name(offer)} is ignored, or joined to another. Undo that first.")
    return offer


def _streak_ids(conn: sa.Connection, offer_id: int, snapshot_id: int) -> list[int]:
    """The offer's consecutive valid snapshots that have this snapshot's amount."""
    good = sa.select(_snapshot.id, _snapshot.amount).where(
        _snapshot.offer_id == offer_id, _snapshot.marked_wrong_at.is_(None)
    )
    rows = conn.execute(good.order_by(_snapshot.id)).all()
    runs = ([row.id for row in run] for _, run in groupby(rows, lambda row: row.amount))
    return next(run for run in runs if snapshot_id in run)


def _name(offer: _Row) -> str:
    return str(offer.name or "the offer")


def _display(value: object, field: str = "amount") -> str:
    if value is None:
        return '"contact sales"' if field == "amount" else "none"
    if isinstance(value, bool):
        return "yes" if value else "no"
    return f"{value:f}" if isinstance(value, Decimal) else str(value)
