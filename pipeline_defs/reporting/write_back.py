"""Writes outcomes, current prices and the comparison to Google Sheets that have write-back on."""

import hashlib
from collections import Counter
from collections.abc import Sequence
from typing import Any

import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import insert

from pipeline_defs.clients.sheets.cells import flat
from pipeline_defs.clients.sheets.client import SheetsClient
from pipeline_defs.clients.sheets.grid import COMPARISON_TAB, LINKS_TAB, PRICES_TAB, SheetError
from pipeline_defs.db.database import Database
from pipeline_defs.db.locks import Lock, lock_key
from pipeline_defs.db.tables.companies import companies
from pipeline_defs.db.tables.intake import link_sightings, sheet_entries, sources
from pipeline_defs.db.tables.reporting import sheet_reports
from pipeline_defs.reporting.comparison import FIELDS, compare
from pipeline_defs.reporting.outcomes import link_outcomes
from pipeline_defs.reporting.prices import latest_prices
from pipeline_defs.runtime.logs import get_logger
from pipeline_defs.runtime.redaction import source_label

log = get_logger(__name__)

# A Google Sheet holds ten million cells, and most of them are the user's.
MAX_ROWS = 100_000

_LINK_HEADER = ("Tab", "Row", "Link", "Company", "Website", "Outcome", "Reason", "What to do")
_PRICE_HEADER = {
    "company": "Company",
    "name": "Offer",
    "sku": "SKU",
    "amount": "Price",
    "currency": "Currency",
    "starting_at": "Starting at",
    "period": "Period",
    "billed": "Billed",
    "per_seat": "Per seat",
    "unit": "Unit",
    "list_amount": "List price",
    "availability": "Availability",
    "page_url": "Page",
    "checked_at": "Checked",
    "kind": "Kind",
    "one_time": "One-time",
    "symbol": "Symbol",
    "includes": "Includes",
}
_COMPARISON_HEADER = [name.replace("_", " ").capitalize() for name in FIELDS]

Table = list[Sequence[object]]


def write_reports(db: Database, sheets: SheetsClient, currency: str) -> Counter[str]:
    """Counts the sources as `written`, `unchanged` or `failed`."""
    with db.begin() as conn:
        wanted = conn.execute(
            sa.select(sources.c.id, sources.c.location).where(sources.c.write_back)
        ).all()
    # Two writers would interleave their rows. A session's lock needs no open transaction.
    key = lock_key(Lock.WRITE_BACK)
    with db.engine.connect().execution_options(isolation_level="AUTOCOMMIT") as guard:
        guard.execute(sa.select(sa.func.pg_advisory_lock(key)))
        try:
            return Counter(_write_sheet(db, sheets, currency, *source) for source in wanted)
        finally:
            guard.execute(sa.select(sa.func.pg_advisory_unlock(key)))


def _write_sheet(
    db: Database, sheets: SheetsClient, currency: str, source_id: int, location: str
) -> str:
    with db.begin() as conn:
        links, prices = _links(conn, location), _prices(conn, location)
        compared = compare(conn, currency, company_ids=_companies_in(location))
        tabs: dict[str, Table] = {
            LINKS_TAB: [_LINK_HEADER, *_capped(links)],
            PRICES_TAB: [list(_PRICE_HEADER.values()), *_capped(prices)],
            COMPARISON_TAB: [_COMPARISON_HEADER, *([*each.fields().values()] for each in compared)],
        }
        digest = hashlib.sha256(repr(tabs).encode()).hexdigest()
        known = sa.select(sheet_reports.c.digest).where(sheet_reports.c.source_id == source_id)
        if conn.scalar(known) == digest:
            return "unchanged"
        # A write that is cut short leaves the tabs holding neither the old nor the new.
        _record(conn, source_id, digest=None)
    try:
        sheets.write_results(location, tabs)
    except SheetError as error:
        log.warning("results not written back", source=source_label(location), error=str(error))
        db.transact(_record, source_id, error=str(error))
        return "failed"
    counts = {"link_count": len(links), "price_count": len(prices)}
    db.transact(_record, source_id, digest=digest, written_at=db.now(), error=None, **counts)
    return "written"


def _in_sheet(location: str) -> sa.ColumnElement[bool]:
    place = link_sightings.c
    return (place.source == source_label(location)) & place.removed_at.is_(None)


def _links(conn: sa.Connection, location: str) -> Table:
    """One line for each sheet row that has a link, in the sheet's order."""
    link, place = link_outcomes().c, link_sightings.c
    rows = conn.execute(
        sa.select(
            *place["tab", "row"], *link["url", "company", "website", "outcome", "reason", "mend"]
        )
        .where(link.link_id == place.link_id, _in_sheet(location))
        .order_by(place.month, place.tab, place.row, link.link_id)
    )
    return [tuple(row) for row in rows]


def _companies_in(location: str) -> sa.Select[Any]:
    """A sheet gets only its own companies, since other sheets may belong to other teams."""
    return sa.select(sheet_entries.c.company_id).where(
        sheet_entries.c.id == link_sightings.c.link_id, _in_sheet(location)
    )


def _prices(conn: sa.Connection, location: str) -> Table:
    latest = latest_prices().where(companies.c.id.in_(_companies_in(location)))
    query = latest.with_only_columns(*(latest.selected_columns[name] for name in _PRICE_HEADER))
    return [tuple(map(flat, row)) for row in conn.execute(query)]


def _capped(rows: Table) -> Table:
    if len(rows) <= MAX_ROWS:
        return rows
    return [*rows[:MAX_ROWS], [f"And {len(rows) - MAX_ROWS:,} more: see `pricetrail export`."]]


def _record(conn: sa.Connection, /, source_id: int, **values: Any) -> None:
    statement = insert(sheet_reports).values(source_id=source_id, **values)
    conn.execute(statement.on_conflict_do_update(index_elements=["source_id"], set_=values))
