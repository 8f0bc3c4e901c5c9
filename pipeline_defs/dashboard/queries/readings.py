"""The review queue: pages whose last reading was too doubtful to store."""

from typing import Any

import sqlalchemy as sa

from pipeline_defs.dashboard.queries.history import BestReading
from pipeline_defs.dashboard.queries.records import (
    Page,
    Paging,
    Record,
    count_rows,
    fetch,
    fetch_page,
)
from pipeline_defs.db.tables.catalog import tracked_items
from pipeline_defs.db.tables.tracking import check_states
from pipeline_defs.reporting.prices import (
    COMPANY,
    COMPANY_ID,
    IS_TRACKED,
    ITEMS,
    PAGE_URL,
)

_item, _state = tracked_items.c, check_states.c


class DoubtfulPage(Record):
    item_id: int
    page_url: str
    title: str | None
    company: str
    company_id: int | None
    reason: str | None
    best_reading: BestReading


def list_queue(conn: sa.Connection, paging: Paging) -> Page[DoubtfulPage]:
    return fetch_page(conn, DoubtfulPage, _queue().order_by(_item.id), paging)


def count_queue(conn: sa.Connection) -> int:
    return count_rows(conn, _queue())


def queue_from(conn: sa.Connection, item_id: int, limit: int) -> list[DoubtfulPage]:
    """That item, or the next if it has left the queue; then the rest, round to the start."""
    return fetch(conn, DoubtfulPage, _queue().order_by(_item.id < item_id, _item.id).limit(limit))


def item_before(conn: sa.Connection, item_id: int) -> int | None:
    """The one before it in the queue. The last comes before the first."""
    ids = _queue().with_only_columns(_item.id).order_by(_item.id >= item_id, _item.id.desc())
    return conn.scalars(ids.limit(1)).first()


def _queue() -> sa.Select[*tuple[Any, ...]]:
    return (
        sa.select(_item.id.label("item_id"), PAGE_URL, _item.title, COMPANY, COMPANY_ID)
        .add_columns(_item.reason, _state.best_reading)
        .select_from(ITEMS.join(check_states, _state.item_id == _item.id))
        # A JSON null is not SQL's.
        .where(sa.func.jsonb_typeof(_state.best_reading) == "object", IS_TRACKED)
    )
