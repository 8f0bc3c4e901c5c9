"""Stores a group of checks, in the same few statements however large the group."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, field

import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import insert

from pipeline_defs.db.tables.base import storable
from pipeline_defs.db.tables.catalog import tracked_items
from pipeline_defs.db.tables.tracking import (
    ChangeKind,
    check_states,
    feature_lists,
    offers,
    page_versions,
    price_changes,
    price_snapshots,
)
from pipeline_defs.tracking import bulk
from pipeline_defs.tracking.changes import Entry
from pipeline_defs.tracking.checks import Check
from pipeline_defs.tracking.pages import STATE_COLUMNS, KnownOffer


def record(conn: sa.Connection, checks: Sequence[Check]) -> list[Check]:
    """Stores the checks, and returns those stored.

    A check is left out if its page was written after it began, by another check or by a user's
    correction, since it was compared with offers that no longer stand.
    """
    if not checks:
        return []
    current = bulk.revise_rows(conn, check_states, [_state_row(check) for check in checks])
    stored = [check for check in checks if check.page.id in current]
    bulk.update_rows(conn, tracked_items, [_item_row(check) for check in stored])

    _keep_versions(conn, stored)

    entries = [(check, entry) for check in stored for entry in check.comparison.entries]
    offer_ids = iter(bulk.next_ids(conn, offers, sum(not entry.known for _, entry in entries)))
    snapshot_ids = bulk.next_ids(conn, price_snapshots, len(entries))
    reworded = sum(_has_new_features(entry) for _, entry in entries)
    rows = _HistoryRows(iter(bulk.next_ids(conn, feature_lists, reworded)))
    for (check, entry), snapshot_id in zip(entries, snapshot_ids, strict=True):
        rows.add_entry(
            check, entry, entry.known.id if entry.known else next(offer_ids), snapshot_id
        )
    for check in stored:
        rows.add_withdrawals(check)
    bulk.update_rows(conn, offers, rows.seen_offers)
    bulk.update_rows(conn, offers, rows.withdrawn_offers)
    bulk.insert_rows(conn, offers, rows.new_offers)
    bulk.insert_rows(conn, feature_lists, rows.feature_lists)
    bulk.insert_rows(conn, price_snapshots, rows.snapshots)
    bulk.insert_rows(conn, price_changes, rows.changes)
    return stored


def _keep_versions(conn: sa.Connection, checks: Sequence[Check]) -> None:
    rows = [{"item_id": c.page.id, **asdict(c.new_version)} for c in checks if c.new_version]
    if rows:
        statement = insert(page_versions)
        replaced = page_versions.c.item_id.in_([row["item_id"] for row in rows])
        conn.execute(page_versions.delete().where(replaced))
        conn.execute(statement, rows)


def _state_row(check: Check) -> bulk.Row:
    state = check.page.state
    return {"item_id": check.page.id} | {name: getattr(state, name) for name in STATE_COLUMNS}


def _item_row(check: Check) -> bulk.Row:
    page = check.page
    return {
        "id": page.id,
        "title": page.title,
        "outcome": check.outcome,
        "reason": check.reason,
        "last_checked_at": page.last_checked_at,
        "last_priced_at": page.last_priced_at,
        "days_without_price": page.days_without_price,
    }


def _has_new_features(entry: Entry) -> bool:
    includes = entry.offer.includes
    return bool(includes) and not (entry.known and entry.known.offer.includes == includes)


@dataclass
class _HistoryRows:
    feature_list_ids: Iterator[int]
    feature_lists: list[bulk.Row] = field(default_factory=list)
    new_offers: list[bulk.Row] = field(default_factory=list)
    seen_offers: list[bulk.Row] = field(default_factory=list)
    withdrawn_offers: list[bulk.Row] = field(default_factory=list)
    snapshots: list[bulk.Row] = field(default_factory=list)
    changes: list[bulk.Row] = field(default_factory=list)

    def add_entry(self, check: Check, entry: Entry, offer_id: int, snapshot_id: int) -> None:
        offer = entry.offer
        row = {
            "id": offer_id,
            "identity": entry.identity,
            "position": entry.position,
            "name": offer.name,
            "sku": offer.sku,
            "currency": offer.currency,
            "period": offer.period,
            "billed": offer.billed,
            "per_seat": offer.per_seat,
            "unit": offer.unit,
            "kind": offer.kind,
            "one_time": offer.one_time,
            "symbol": offer.symbol,
            "latest_snapshot_id": snapshot_id,
            "latest_amount": offer.amount,
            "withdrawn_at": None,
            "is_dropped": False,
            "sold_out": entry.sold_out,
            "rejected_amount": None,
        }
        if entry.known:
            self.seen_offers.append(row)
        else:
            origin = {"item_id": check.page.id, "first_seen_at": check.checked_at}
            self.new_offers.append({**row, **origin})
        self.snapshots.append(
            {
                "id": snapshot_id,
                "offer_id": offer_id,
                "checked_at": check.checked_at,
                "amount": offer.amount,
                "currency": offer.currency,
                "list_amount": offer.list_amount,
                "starting_at": offer.starting_at,
                "availability": offer.availability,
                "method": offer.method,
                "evidence": offer.evidence,
                "symbol": offer.symbol,
                "feature_list_id": self._feature_list_id(entry),
            }
        )
        now = {"snapshot_id": snapshot_id, "new_amount": offer.amount, "currency": offer.currency}
        for kind in entry.changes:
            self.changes.append({**_change_row(check, kind, offer_id, entry.before), **now})

    def _feature_list_id(self, entry: Entry) -> int | None:
        """A plan's features are stored again only when their wording changes."""
        if not _has_new_features(entry):
            return entry.known.feature_list_id if entry.known and entry.offer.includes else None
        list_id = next(self.feature_list_ids)
        lines = [storable(line) for line in entry.offer.includes]
        self.feature_lists.append({"id": list_id, "lines": lines})
        return list_id

    def add_withdrawals(self, check: Check) -> None:
        comparison = check.comparison
        for known in (*comparison.withdrawn, *comparison.superseded, *comparison.dropped):
            row = {"id": known.id, "withdrawn_at": check.checked_at}
            self.withdrawn_offers.append({**row, "is_dropped": known in comparison.dropped})
        for known in comparison.withdrawn:
            self.changes.append(_change_row(check, ChangeKind.OFFER_WITHDRAWN, known.id, known))


def _change_row(
    check: Check, kind: ChangeKind, offer_id: int, before: KnownOffer | None
) -> bulk.Row:
    currency = before.offer.currency if before else None
    return {
        "item_id": check.page.id,
        "offer_id": offer_id,
        "kind": kind,
        "changed_at": check.checked_at,
        "old_snapshot_id": before.snapshot_id if before else None,
        "old_amount": before.offer.amount if before else None,
        "old_currency": currency if kind is ChangeKind.CURRENCY_CHANGED else None,
        "snapshot_id": None,
        "new_amount": None,
        "currency": currency,
    }
