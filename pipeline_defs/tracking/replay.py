"""Derives an item's history afresh from its records, and brings the stored rows into line."""

from collections import defaultdict
from collections.abc import Hashable, Mapping
from dataclasses import asdict
from datetime import datetime
from typing import Any

import sqlalchemy as sa

from pipeline_defs.db.tables.tracking import (
    ChangeKind,
    checks,
    feature_lists,
    offer_descriptions,
    offers,
    price_changes,
    price_snapshots,
)
from pipeline_defs.tracking import bulk
from pipeline_defs.tracking.amendments import load_amendments
from pipeline_defs.tracking.derivation import Change, Filing, derive
from pipeline_defs.tracking.derived_rows import AS_READ, change_row, offer_as_read, offer_rows
from pipeline_defs.tracking.records import EDITS, CheckRecord, Snapshot

_snapshot, _change = price_snapshots.c, price_changes.c
_BETWEEN_AMOUNTS = (ChangeKind.PRICE_UP, ChangeKind.PRICE_DOWN, ChangeKind.PRICE_TEST)


def replay(conn: sa.Connection, item_id: int, now: datetime) -> None:
    """The caller holds the item's row of `check_states`, so that no check is stored meanwhile."""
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
    """The item's checks in order, and how each of their snapshots is filed at present."""
    query = (
        sa.select(*AS_READ, *_snapshot["check_id", "offer_id", "marked_wrong_at"])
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
                offer=offer_as_read(row),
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


def _reconcile(conn: sa.Connection, item_id: int, changes: list[Change], now: datetime) -> None:
    """A change that survives keeps its row. No other is deleted, since an undo may revive it."""
    query = price_changes.select().where(_change.item_id == item_id)
    # A row that stands is preferred to a retracted twin.
    rows = conn.execute(query.order_by(_change.retracted_at.is_(None), _change.id)).mappings().all()
    stored = {_key(dict(row)): row for row in rows}
    kept, added = {}, []
    for row in (change_row(change, item_id) for change in changes):
        if twin := stored.pop(_key(row), None):
            kept[twin["id"]] = row | {"id": twin["id"], "retracted_at": None}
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
    stood = {row["id"] for row in rows if row["retracted_at"] is None}
    for old in rows:
        if old["note"] and old["id"] in stood and old["id"] not in kept:
            _hand_on_note(conn, old, stood)


def _hand_on_note(conn: sa.Connection, old: sa.RowMapping, stood_before: set[int]) -> None:
    """Moves a retracted change's note to the change that this replay put in its place, if any.

    That is the same offer's change at the same check, or else its nearest move to the same amount.
    """
    is_same_check = _change.check_id.is_not_distinct_from(old["check_id"])
    is_same_kind = _change.kind == old["kind"]
    is_same_amount = _change.new_amount.is_not_distinct_from(old["new_amount"])
    successor = (
        sa.select(_change.id)
        .where(_change.item_id == old["item_id"], _change.offer_id == old["offer_id"])
        .where(_change.retracted_at.is_(None), _change.note.is_(None))
        .where(_change.id.not_in(stood_before))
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
    """What makes it the same change. A withdrawal stays true whatever the last good price was."""
    subject = row["snapshot_id"] or ("offer", row["offer_id"])
    old_amount = row["old_amount"] if row["kind"] in _BETWEEN_AMOUNTS else None
    return row["check_id"], row["kind"], subject, old_amount
