"""Finds the tracked item for a URL in any spelling, so that a page never has two histories."""

from datetime import datetime
from typing import Any

import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import insert

from pipeline_defs.db.tables.catalog import ItemKind, ItemState, pages, tracked_items
from pipeline_defs.db.tables.web import item_aliases
from pipeline_defs.links.sites import spellings_of, without_tracking

_item = tracked_items.c


def ensure_item(
    conn: sa.Connection, domain_id: int, url: str, kind: ItemKind, now: datetime
) -> sa.Row[*tuple[Any, ...]]:
    """The page's row of `tracked_items`. A new one starts retired, for the caller to activate."""
    url = _known_spelling(conn, domain_id, url)
    item = insert(tracked_items).values(
        domain_id=domain_id, url=url, kind=kind, state=ItemState.RETIRED, created_at=now
    )
    conn.execute(item.on_conflict_do_nothing(index_elements=["url"]))
    return conn.execute(tracked_items.select().where(_item.url == url)).one()


def _known_spelling(conn: sa.Connection, domain_id: int, url: str) -> str:
    """The URL of an item that moved from it or already has it, or else as the sitemap lists it."""
    spellings = spellings_of(url)
    is_its_item = _item.domain_id == domain_id
    moved = sa.select(item_aliases.c.url, _item.url).join(tracked_items).where(is_its_item)
    own = (
        sa.select(_item.url, _item.url).where(is_its_item).order_by(_item.state != ItemState.ACTIVE)
    )
    listed = sa.select(pages.c.url, pages.c.url).where(
        pages.c.domain_id == domain_id, pages.c.url.in_(spellings)
    )
    for addresses in (moved, own, listed):
        known: dict[str, str] = {}
        for address, current in conn.execute(addresses):
            known.setdefault(without_tracking(address), current)
        if found := next((known[each] for each in spellings if each in known), None):
            return found
    return url
