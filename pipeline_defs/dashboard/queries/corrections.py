"""The corrections that people have made, newest first."""

from datetime import datetime
from typing import Any

import sqlalchemy as sa

from pipeline_defs.dashboard.queries.records import (
    Id,
    Page,
    Paging,
    Record,
    fetch,
    fetch_page,
    found,
)
from pipeline_defs.db.tables.catalog import tracked_items
from pipeline_defs.db.tables.tracking import CorrectionKind, corrections
from pipeline_defs.reporting.prices import COMPANY, COMPANY_ID, ITEMS, PAGE_URL

_correction = corrections.c


class CorrectionFilter(Paging):
    item: Id | None = None


class Correction(Record):
    id: int
    kind: CorrectionKind
    summary: str
    made_at: datetime
    undone_at: datetime | None
    offer_id: int | None
    item_id: int
    title: str | None
    page_url: str
    company: str
    company_id: int | None


def list_corrections(conn: sa.Connection, wanted: CorrectionFilter) -> Page[Correction]:
    query = _select().order_by(_correction.id.desc())
    if wanted.item:
        query = query.where(_correction.item_id == wanted.item)
    return fetch_page(conn, Correction, query, wanted)


def get_correction(conn: sa.Connection, correction_id: int) -> Correction:
    rows = fetch(conn, Correction, _select().where(_correction.id == correction_id))
    return found(rows, "correction", correction_id)


def _select() -> sa.Select[*tuple[Any, ...]]:
    return (
        sa.select(*_correction["id", "kind", "summary", "made_at", "undone_at"])
        .add_columns(*_correction["offer_id", "item_id"])
        .add_columns(tracked_items.c.title, PAGE_URL, COMPANY, COMPANY_ID)
        .select_from(ITEMS.join(corrections, _correction.item_id == tracked_items.c.id))
    )
