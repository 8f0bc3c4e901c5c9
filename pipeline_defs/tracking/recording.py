"""Writes a group of checks and updates their offers, in a fixed number of statements."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import ARRAY

from pipeline_defs.db import bulk
from pipeline_defs.db.tables import tracking as tables
from pipeline_defs.db.tables.base import storable
from pipeline_defs.db.tables.catalog import tracked_items
from pipeline_defs.extraction.pricing.trials import read_trial
from pipeline_defs.tracking.checks import Check
from pipeline_defs.tracking.history.comparison import Entry
from pipeline_defs.tracking.history.derivation import Filing, derive
from pipeline_defs.tracking.history.records import (
    EDITS,
    Amendments,
    CheckRecord,
    Snapshot,
    label_values,
    labels_of,
    load_amendments,
)
from pipeline_defs.tracking.history.storage import change_row, offer_rows
from pipeline_defs.tracking.pages import STATE_COLUMNS
from pipeline_defs.tracking.versions import NewVersion

# `%b` sends the pages in binary. To parse them from an array's text was half of Postgres's work.
_KEEP_VERSION = """
    INSERT INTO page_versions
        (item_id, digest, url, seen_at, text, packed_html, trial_days, trial_evidence)
    VALUES (%s, %s, %s, %s, %s, %b, %s, %s) ON CONFLICT DO NOTHING
"""
_VERSION_IDS = sa.text("""
    SELECT item_id, id FROM page_versions
    JOIN unnest(:item_ids, :digests) AS given (item_id, digest) USING (item_id, digest)
""").bindparams(
    sa.bindparam("item_ids", type_=ARRAY(sa.BigInteger)),
    sa.bindparam("digests", type_=ARRAY(sa.Text)),
)


def record(conn: sa.Connection, checks: Sequence[Check]) -> list[Check]:
    """Stores the checks, and returns those stored.

    A check is left out if its page was written after it began, by another check or by a user's
    correction, since it was compared with offers that no longer stand.
    """
    if not checks:
        return []
    current = bulk.revise_rows(conn, tables.check_states, [_state_row(each) for each in checks])
    stored = [check for check in checks if check.page.id in current]
    bulk.update_rows(conn, tracked_items, [_item_row(check) for check in stored])
    version_ids, amendments = _keep_versions(conn, stored), load_amendments(conn, current)
    rows = _Rows(conn, stored)
    for check in stored:
        rows.add(check, version_ids.get(check.page.id), amendments[check.page.id])
    rows.write(conn)
    return stored


def _keep_versions(conn: sa.Connection, checks: Sequence[Check]) -> dict[int, int]:
    """By item, the id of the version that its check saw."""
    if rows := [_version_row(c.page.id, c.new_version) for c in checks if c.new_version]:
        conn.exec_driver_sql(_KEEP_VERSION, rows)
    digests = {check.page.id: check.version_digest for check in checks if check.version_digest}
    found = conn.execute(_VERSION_IDS, {"item_ids": [*digests], "digests": [*digests.values()]})
    return {row.item_id: row.id for row in found}


def _version_row(item_id: int, new: NewVersion) -> tuple[object, ...]:
    text = new.text and storable(new.text)
    trial = read_trial((text or "").splitlines()) or (None, None)
    return item_id, new.digest, storable(new.url), new.seen_at, text, list(new.packed_html), *trial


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


def _has_new_description(entry: Entry) -> bool:
    known = entry.known
    was = known and (known.identity, known.position, label_values(known.offer))
    return was != (entry.identity, entry.position, label_values(entry.offer))


class _Rows:
    """The rows that a group of checks adds."""

    def __init__(self, conn: sa.Connection, checks: Sequence[Check]) -> None:
        entries = [entry for check in checks for entry in check.comparison.entries]
        # In the order in which they may be inserted.
        counts = {
            tables.checks: len(checks),
            tables.offers: sum(not entry.known for entry in entries),
            tables.offer_descriptions: sum(map(_has_new_description, entries)),
            tables.feature_lists: sum(map(_has_new_features, entries)),
            tables.price_snapshots: len(entries),
            tables.price_changes: 0,
        }
        self._ids: dict[sa.Table, Iterator[int]] = {
            table: iter(bulk.next_ids(conn, table, count)) for table, count in counts.items()
        }
        self._new: dict[sa.Table, list[bulk.Row]] = {table: [] for table in counts}
        self._changed_offers: list[bulk.Row] = []

    def add(self, check: Check, version_id: int | None, amendments: Amendments) -> None:
        page, record = check.page, self._record(check, version_id)
        history = derive([record], amendments, page.offers)
        for snapshot in record.snapshots:
            row = _snapshot_row(snapshot, record, history.filings[snapshot.id])
            self._new[tables.price_snapshots].append(row)
        is_quiet = {"is_quiet": check.correction_id is not None}
        self._new[tables.price_changes] += (
            change_row(change, page.id) | is_quiet for change in history.changes
        )
        before: dict[object, object] = {each.id: each for each in page.offers}
        after: dict[object, object] = {each.id: each for each in history.offers.values()}
        for row in offer_rows(history.offers.values(), amendments) if after != before else ():
            if row["id"] not in before:
                self._new[tables.offers].append({**row, "item_id": page.id})
            elif row["withdrawn_at"] is None or after[row["id"]] != before[row["id"]]:
                self._changed_offers.append(row)

    def write(self, conn: sa.Connection) -> None:
        bulk.update_rows(conn, tables.offers, self._changed_offers)
        for table, rows in self._new.items():
            bulk.insert_rows(conn, table, rows)

    def _record(self, check: Check, version_id: int | None) -> CheckRecord:
        entries = check.comparison.entries
        snapshots = list(map(self._snapshot, entries))
        edits = tuple(
            replace(edit, offer_id=snapshot.read_as)
            for entry, snapshot in zip(entries, snapshots, strict=True)
            for edit in entry.edits
        ) + tuple(check.comparison.edits)
        stored_edits = EDITS.dump_python(edits, mode="json", exclude_none=True)
        shared = {"checked_at": check.checked_at, "correction_id": check.correction_id}
        row = {
            "item_id": check.page.id,
            "outcome": check.outcome,
            "reason": check.reason,
            "read_by": check.page.state.read_by if entries else None,
            "version_id": version_id,
            "edits": stored_edits or None,
        }
        return CheckRecord(
            id=self._insert(tables.checks, row | shared),
            checked_at=check.checked_at,
            version_id=version_id,
            correction_id=check.correction_id,
            snapshots=snapshots,
            edits=edits,
        )

    def _snapshot(self, entry: Entry) -> Snapshot:
        """An offer's name, terms and features are stored again only when they are reworded."""
        known, offer = entry.known, entry.offer
        read_as = known.read_as if known else next(self._ids[tables.offers])
        if known and not _has_new_description(entry):
            description_id = known.description_id
        else:
            place = {"offer_id": read_as, "identity": entry.identity, "position": entry.position}
            description_id = self._insert(tables.offer_descriptions, labels_of(offer) | place)
        list_id = known.feature_list_id if known and offer.includes else None
        if _has_new_features(entry):
            list_id = self._insert(
                tables.feature_lists, {"lines": [*map(storable, offer.includes)]}
            )
        return Snapshot(
            id=next(self._ids[tables.price_snapshots]),
            read_as=read_as,
            description_id=description_id,
            identity=entry.identity,
            position=entry.position,
            offer=offer,
            feature_list_id=list_id,
        )

    def _insert(self, table: sa.Table, row: bulk.Row) -> int:
        row_id = next(self._ids[table])
        self._new[table].append({"id": row_id, **row})
        return row_id


def _snapshot_row(snapshot: Snapshot, check: CheckRecord, filing: Filing) -> bulk.Row:
    offer = snapshot.offer
    return {
        "id": snapshot.id,
        "check_id": check.id,
        "checked_at": check.checked_at,
        "description_id": snapshot.description_id,
        "feature_list_id": snapshot.feature_list_id,
        "offer_id": filing.offer_id,
        "currency": filing.currency,
        "amount": offer.amount,
        "list_amount": offer.list_amount,
        "starting_at": offer.starting_at,
        "availability": offer.availability,
        "method": offer.method,
        "evidence": offer.evidence,
        "symbol": offer.symbol,
    }
