"""Pins the pages that a company's `Pricing page` cells name, for as long as they name them."""

from collections.abc import Collection
from datetime import datetime

import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import insert

from pipeline_defs.config.stages import Stage
from pipeline_defs.db.tables.catalog import ItemKind, ItemState, tracked_items
from pipeline_defs.db.tables.companies import DomainStatus, domains, listed_pages
from pipeline_defs.db.tables.web import item_aliases
from pipeline_defs.links.sites import site_of, spellings_of, website_url
from pipeline_defs.work.queue import enqueue

# A site with tracked pages is not moved by a redirect, so its home page is read first.
_NOT_READY = (DomainStatus.PENDING, DomainStatus.RETIRED, DomainStatus.REDIRECTED)

_item, _listed = tracked_items.c, listed_pages.c


def unpin_others(conn: sa.Connection, company_id: int, urls: Collection[str] = ()) -> None:
    """Leaves the pages that no cell names any more to curation."""
    gone = listed_pages.delete().where(_listed.company_id == company_id, _listed.url.not_in(urls))
    rows = conn.execute(gone.returning(_listed.item_id, _listed.was_pinned)).all()
    if ids := [row.item_id for row in rows if not row.was_pinned]:
        is_free = _item.id.not_in(sa.select(_listed.item_id))
        conn.execute(tracked_items.update().where(_item.id.in_(ids), is_free).values(pinned=False))


def pin_new(
    conn: sa.Connection, company_id: int, domain_id: int, urls: Collection[str], now: datetime
) -> None:
    """Each page is pinned once, so that a person can still unpin, pause or exclude it."""
    domain = conn.execute(domains.select().where(domains.c.id == domain_id)).one()
    if domain.status in _NOT_READY:
        return
    done = conn.scalars(sa.select(_listed.url).where(_listed.company_id == company_id))
    for url in sorted(set(urls).difference(done)):
        item = _ensure_item(conn, domain_id, website_url(url) or url, now)
        if item.domain_id != domain_id:  # It is tracked as another company's.
            continue
        row = {"company_id": company_id, "url": url, "item_id": item.id, "was_pinned": item.pinned}
        conn.execute(listed_pages.insert(), row)
        if item.state in (ItemState.ACTIVE, ItemState.RETIRED):
            pinned = {"pinned": True, "state": ItemState.ACTIVE, "kind": ItemKind.PRICING}
            afresh = {"retired_at": None, "retired_reason": None}
            conn.execute(tracked_items.update().where(_item.id == item.id).values(pinned | afresh))
        if item.state is ItemState.RETIRED:
            enqueue(conn, Stage.PRICE_CHECK, item.id, lane=site_of(url))


def _ensure_item(
    conn: sa.Connection, domain_id: int, url: str, now: datetime
) -> sa.Row[*tuple[object, ...]]:
    """A known spelling of the URL is kept, so that one page never has two histories."""
    spellings = spellings_of(url)
    moved_from = sa.select(item_aliases.c.item_id).where(item_aliases.c.url.in_(spellings))
    is_it = (_item.domain_id == domain_id) & (_item.url.in_(spellings) | _item.id.in_(moved_from))
    url = conn.scalar(sa.select(_item.url).where(is_it).order_by(_item.state)) or url
    new = insert(tracked_items).values(
        domain_id=domain_id, url=url, kind=ItemKind.PRICING, state=ItemState.RETIRED, created_at=now
    )
    conn.execute(new.on_conflict_do_nothing())
    return conn.execute(tracked_items.select().where(_item.url == url)).one()
