"""Loads and stores an item's derived offers and changes, and rebuilds them by a replay."""

from collections import defaultdict
from collections.abc import Collection, Hashable, Iterator, Mapping, Sequence
from dataclasses import asdict
from datetime import datetime
from typing import Any

import sqlalchemy as sa

from pipeline_defs.db import bulk
from pipeline_defs.db.bulk import ANY_KEY
from pipeline_defs.db.tables.tracking import (
    ChangeKind,
    checks,
    feature_lists,
    offer_descriptions,
    offers,
    price_changes,
    price_snapshots,
)
from pipeline_defs.extraction.offers import Availability, Billing, Kind, Method, Offer, Period
from pipeline_defs.tracking.history.derivation import DerivedChange, Filing, derive
from pipeline_defs.tracking.history.known import MEMORY, KnownOffer, Memory
from pipeline_defs.tracking.history.records import (
    EDITS,
    LABELS,
    UNPRICED,
    Amendments,
    CheckRecord,
    Snapshot,
    labels_of,
    load_amendments,
)

_offer, _description = offers.c, offer_descriptions.c
_snapshot, _change = price_snapshots.c, price_changes.c
# What `_offer_from` needs of a snapshot, its description and its feature list.
_OFFER_COLUMNS = (
    _description.id.label("description_id"),
    _description.offer_id.label("read_as"),
    *_description["identity", "position", *LABELS],
    _snapshot.id.label("snapshot_id"),
    *_snapshot["amount", "list_amount", "starting_at", "availability", "method", "evidence"],
    *_snapshot["symbol", "feature_list_id"],
    feature_lists.c.lines,
)
_KNOWN = (
    sa.select(
        *_offer["id", "item_id", "first_seen_at", "withdrawn_at", "is_dropped", "sold_out"],
        _offer.memory,
        checks.c.version_id,
        *_OFFER_COLUMNS,
    )
    .join_from(offers, offer_descriptions, _description.id == _offer.description_id)
    .outerjoin(
        price_snapshots,
        _snapshot.id == sa.func.coalesce(_offer.latest_snapshot_id, _offer.hidden_snapshot_id),
    )
    .outerjoin(feature_lists, feature_lists.c.id == _snapshot.feature_list_id)
    .outerjoin(checks, checks.c.id == _snapshot.check_id)
    .where(_offer.item_id == ANY_KEY)
    .order_by(_description.position, _offer.id)
)
_BETWEEN_AMOUNTS = (ChangeKind.PRICE_UP, ChangeKind.PRICE_DOWN, ChangeKind.PRICE_TEST)


def load_offers(conn: sa.Connection, item_ids: Sequence[int]) -> dict[int, list[KnownOffer]]:
    """The stored offers by item id, in the page's order."""
    known = defaultdict(list)
    for row in conn.execute(_KNOWN, {"keys": list(item_ids)}):
        known[row.item_id].append(
            KnownOffer(
                id=row.id,
                read_as=row.read_as,
                description_id=row.description_id,
                identity=row.identity,
                position=row.position,
                first_seen_at=row.first_seen_at,
                offer=_offer_from(row),
                snapshot_id=row.snapshot_id,
                version_id=row.version_id,
                feature_list_id=row.feature_list_id,
                withdrawn_at=row.withdrawn_at,
                is_dropped=row.is_dropped,
                sold_out=row.sold_out,
                memory=MEMORY.validate_python(row.memory) if row.memory else Memory(),
            )
        )
    return known


def _offer_from(row: sa.Row[*tuple[Any, ...]]) -> Offer:
    return Offer(
        name=row.name,
        sku=row.sku,
        amount=row.amount,
        currency=row.currency,
        list_amount=row.list_amount,
        period=row.period and Period(row.period),
        billed=row.billed and Billing(row.billed),
        per_seat=row.per_seat,
        unit=row.unit,
        starting_at=bool(row.starting_at),
        availability=row.availability and Availability(row.availability),
        kind=Kind(row.kind),
        one_time=row.one_time,
        symbol=row.symbol,
        includes=tuple(row.lines or ()),
        method=Method(row.method or UNPRICED.method),
        evidence=row.evidence or "",
    )


def offer_rows(known: Collection[KnownOffer], amendments: Amendments) -> Iterator[bulk.Row]:
    """Rows of `offers`, with corrections applied. Current offers get positions 0, 1, 2..."""

    def place(each: KnownOffer) -> tuple[bool, int, int]:
        return not each.is_current or amendments.hides(each.id), each.position, each.id

    for position, each in enumerate(sorted(known, key=place)):
        offer, is_hidden = amendments.fixed(each.id, each.offer), amendments.hides(each.id)
        memory, has_memory = each.memory, each.memory != Memory()
        yield labels_of(offer) | {
            "id": each.id,
            "identity": each.identity,
            "position": each.position if each.is_withdrawn else position,
            "symbol": offer.symbol,
            "latest_snapshot_id": None if is_hidden else each.snapshot_id,
            "hidden_snapshot_id": each.snapshot_id if is_hidden else None,
            "latest_amount": None if is_hidden else offer.amount,
            "first_seen_at": each.first_seen_at,
            "withdrawn_at": each.withdrawn_at,
            "is_dropped": each.is_dropped,
            "sold_out": each.sold_out,
            "rejected_amount": memory.rejected[-1] if memory.rejected else None,
            "is_ignored": each.id in amendments.ignored,
            "joined_to_id": amendments.joined.get(each.id),
            "description_id": each.description_id,
            "memory": MEMORY.dump_python(memory, mode="json") if has_memory else None,
        }


def change_row(change: DerivedChange, item_id: int) -> dict[str, object]:
    return {
        "item_id": item_id,
        "check_id": change.check_id,
        "offer_id": change.offer_id,
        "kind": change.kind,
        "changed_at": change.changed_at,
        "currency": change.currency,
        "old_currency": change.old_currency,
        "old_amount": change.old.amount,
        "old_text": change.old.evidence,
        "old_snapshot_id": change.old.snapshot_id,
        "old_version_id": change.old.version_id,
        "new_amount": change.new.amount,
        "new_text": change.new.evidence,
        "snapshot_id": change.new.snapshot_id,
        "new_version_id": change.new.version_id,
    }


def replay(conn: sa.Connection, item_id: int, now: datetime) -> None:
    """Derives the item's history from all its records, and updates the stored rows to match.

    The caller must lock the item's row of `check_states`, so that no check is stored meanwhile.
    """
    amendments = load_amendments(conn, [item_id])[item_id]
    records, filed = _load_checks(conn, item_id)
    history = derive(records, amendments)
    bulk.update_rows(conn, offers, list(offer_rows(history.offers.values(), amendments)))
    refiled = [
        {"id": snapshot_id, **asdict(filing)}
        for snapshot_id, filing in history.filings.items()
        if filing != filed[snapshot_id]
    ]
    bulk.update_rows(conn, price_snapshots, refiled)
    _reconcile(conn, item_id, history.changes, now)


def _load_checks(conn: sa.Connection, item_id: int) -> tuple[list[CheckRecord], dict[int, Filing]]:
    """The item's checks in order, and the present filing of each snapshot by its id."""
    query = (
        sa.select(*_OFFER_COLUMNS, *_snapshot["check_id", "offer_id", "marked_wrong_at"])
        .add_columns(_snapshot.currency.label("filed_currency"))
        .join_from(price_snapshots, offers, offers.c.id == _snapshot.offer_id)
        .join(offer_descriptions, offer_descriptions.c.id == _snapshot.description_id)
        .outerjoin(feature_lists, feature_lists.c.id == _snapshot.feature_list_id)
        .where(offers.c.item_id == item_id)
    )
    snapshots, filed = defaultdict(list), {}
    for row in conn.execute(query.order_by(_snapshot.id)):
        filed[row.snapshot_id] = Filing(row.offer_id, row.filed_currency, row.marked_wrong_at)
        snapshots[row.check_id].append(
            Snapshot(
                id=row.snapshot_id,
                read_as=row.read_as,
                description_id=row.description_id,
                identity=row.identity,
                position=row.position,
                offer=_offer_from(row),
                feature_list_id=row.feature_list_id,
            )
        )
    rows = conn.execute(checks.select().where(checks.c.item_id == item_id).order_by(checks.c.id))
    records = [
        CheckRecord(
            id=row.id,
            checked_at=row.checked_at,
            version_id=row.version_id,
            correction_id=row.correction_id,
            snapshots=snapshots[row.id],
            edits=EDITS.validate_python(row.edits or ()),
        )
        for row in rows
    ]
    return records, filed


def _reconcile(
    conn: sa.Connection, item_id: int, changes: list[DerivedChange], now: datetime
) -> None:
    """A change that survives keeps its id. Others are retracted, so an undo can restore them."""
    query = price_changes.select().where(_change.item_id == item_id)
    # Of two rows with one key, the one that is not retracted comes last and wins.
    rows = conn.execute(query.order_by(_change.retracted_at.is_(None), _change.id)).mappings().all()
    stored = {_key(dict(row)): row for row in rows}
    kept, added = {}, []
    for row in (change_row(change, item_id) for change in changes):
        if same := stored.pop(_key(row), None):
            kept[same["id"]] = row | {"id": same["id"], "retracted_at": None}
        else:
            added.append(row | {"is_quiet": True})
    retracted = [
        {"id": row["id"], "retracted_at": now, "is_quiet": True}
        for row in rows
        if row["id"] not in kept and row["retracted_at"] is None
    ]
    bulk.update_rows(conn, price_changes, list(kept.values()))
    bulk.update_rows(conn, price_changes, retracted)
    bulk.insert_rows(conn, price_changes, added)
    active = {row["id"] for row in rows if row["retracted_at"] is None}
    for old in rows:
        if old["note"] and old["id"] in active and old["id"] not in kept:
            _move_note(conn, old, active)


def _move_note(conn: sa.Connection, old: sa.RowMapping, active_before: set[int]) -> None:
    """Moves a retracted change's note to the change that replaced it in this replay, if any.

    That is the same offer's change at the same check, or else its nearest move to the same amount.
    """
    is_same_check = _change.check_id.is_not_distinct_from(old["check_id"])
    is_same_kind = _change.kind == old["kind"]
    is_same_amount = _change.new_amount.is_not_distinct_from(old["new_amount"])
    successor = (
        sa.select(_change.id)
        .where(_change.item_id == old["item_id"], _change.offer_id == old["offer_id"])
        .where(_change.retracted_at.is_(None), _change.note.is_(None))
        .where(_change.id.not_in(active_before))
        .where(is_same_check | (is_same_kind & is_same_amount))
        .order_by(is_same_check.desc(), is_same_kind.desc())
        .order_by(sa.func.abs(sa.extract("epoch", _change.changed_at - old["changed_at"])))
    )
    if new_id := conn.scalar(successor):
        notes: list[bulk.Row] = [
            {"id": old["id"], "note": None},
            {"id": new_id, "note": old["note"]},
        ]
        bulk.update_rows(conn, price_changes, notes)


def _key(row: Mapping[str, Any]) -> Hashable:
    """Identifies a change across replays. A withdrawal is the same whatever its old amount."""
    subject = row["snapshot_id"] or ("offer", row["offer_id"])
    old_amount = row["old_amount"] if row["kind"] in _BETWEEN_AMOUNTS else None
    return row["check_id"], row["kind"], subject, old_amount
