"""Keeps a site's tracked pages in step with its company.

A site is checked only while an active company has it, and a page that is named in a `Pricing page`
cell is pinned for as long as the cell names it.
"""

from collections.abc import Collection
from datetime import datetime

import sqlalchemy as sa

from pipeline_defs.config.stages import Stage
from pipeline_defs.db.tables.catalog import ItemKind, ItemState, tracked_items
from pipeline_defs.db.tables.companies import (
    IS_ACTIVE,
    DomainStatus,
    companies,
    domains,
    listed_pages,
)
from pipeline_defs.links.sites import site_of, website_url
from pipeline_defs.links.tracked_urls import ensure_item
from pipeline_defs.work.queue import enqueue, enqueue_from

_OUT_OF_USE = "Its site is no active company's website."


# A site with tracked pages is not moved by a redirect, so its home page is read first.
_NOT_READY = (DomainStatus.PENDING, DomainStatus.RETIRED, DomainStatus.REDIRECTED)

_item, _listed = tracked_items.c, listed_pages.c


def sync_site(conn: sa.Connection, domain_id: int) -> None:
    """Resumes the site's checks if an active company has it, and else retires them."""
    is_active = conn.scalar(sa.select(IS_ACTIVE).where(companies.c.domain_id == domain_id))
    if is_active:
        _resume(conn, domain_id)
    else:
        # A pinned page stays active when its site loses its company, but not when that is archived.
        _retire(conn, domain_id, spare_pinned=is_active is None)


def _resume(conn: sa.Connection, domain_id: int) -> None:
    is_it = domains.c.id == domain_id
    revived = conn.scalar(
        domains.update()
        .where(is_it, domains.c.status == DomainStatus.RETIRED)
        .values(status=DomainStatus.PENDING, reason=None)
        .returning(domains.c.id)
    )
    if revived:
        conn.execute(
            tracked_items.update()
            .where(_item.domain_id == domain_id, _item.retired_reason == _OUT_OF_USE)
            .where(_item.state == ItemState.RETIRED)
            .values(state=ItemState.ACTIVE, retired_reason=None)
        )
    unread = sa.select(domains.c.id.label("key"), domains.c.site.label("lane")).where(
        is_it, domains.c.status == DomainStatus.PENDING
    )
    # If the home page is being read now, it need not be read again afterwards.
    enqueue_from(conn, Stage.DOMAIN, unread, only_if_idle=True)


def _retire(conn: sa.Connection, domain_id: int, *, spare_pinned: bool) -> None:
    conn.execute(
        domains.update()
        .where(domains.c.id == domain_id, domains.c.status != DomainStatus.REDIRECTED)
        .values(status=DomainStatus.RETIRED, reason="It is no active company's website.")
    )
    conn.execute(
        tracked_items.update()
        .where(_item.domain_id == domain_id, _item.state == ItemState.ACTIVE)
        .where(~_item.pinned if spare_pinned else sa.true())
        .values(state=ItemState.RETIRED, retired_reason=_OUT_OF_USE)
    )


def unpin_others(conn: sa.Connection, company_id: int, urls: Collection[str] = ()) -> None:
    """Unpins the pages that were pinned for the company's cells, except these URLs."""
    gone = listed_pages.delete().where(_listed.company_id == company_id, _listed.url.not_in(urls))
    rows = conn.execute(gone.returning(_listed.item_id, _listed.was_pinned)).all()
    if ids := [row.item_id for row in rows if not row.was_pinned]:
        is_free = _item.id.not_in(sa.select(_listed.item_id))
        conn.execute(tracked_items.update().where(_item.id.in_(ids), is_free).values(pinned=False))


def pin_new(
    conn: sa.Connection, company_id: int, domain_id: int, urls: Collection[str], now: datetime
) -> None:
    """Pins each page only once, so that the user can still unpin, pause or exclude it."""
    domain = conn.execute(domains.select().where(domains.c.id == domain_id)).one()
    if domain.status in _NOT_READY:
        return
    done = conn.scalars(sa.select(_listed.url).where(_listed.company_id == company_id))
    for url in sorted(set(urls).difference(done)):
        item = ensure_item(conn, domain_id, website_url(url) or url, ItemKind.PRICING, now)
        if item.domain_id != domain_id:  # It is tracked as another company's.
            continue
        row = {"company_id": company_id, "url": url, "item_id": item.id, "was_pinned": item.pinned}
        conn.execute(listed_pages.insert(), row)
        if item.state in (ItemState.ACTIVE, ItemState.RETIRED):
            conn.execute(
                tracked_items.update()
                .where(_item.id == item.id)
                .values(pinned=True, state=ItemState.ACTIVE, kind=ItemKind.PRICING)
                .values(retired_at=None, retired_reason=None)
            )
        if item.state is ItemState.RETIRED:
            enqueue(conn, Stage.PRICE_CHECK, item.id, lane=site_of(url))
