"""Lets a user track, pin, exclude or pause a page. Curation never overrides these decisions."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime

import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import insert
from yarl import URL

from pipeline_defs.catalog.curation.items import REACTIVATED
from pipeline_defs.catalog.pages import LeftOut
from pipeline_defs.catalog.site import OUT_OF_USE, lock_site
from pipeline_defs.catalog.urls import PageRole, fits_index, url_role
from pipeline_defs.config.stages import Stage
from pipeline_defs.db.tables.catalog import ItemKind, ItemState, pages, site_catalogs, tracked_items
from pipeline_defs.db.tables.companies import (
    CompanyState,
    DomainStatus,
    WebsiteStatus,
    companies,
    domains,
)
from pipeline_defs.links.sites import home_of, is_linkedin, site_of, website_url, without_tracking
from pipeline_defs.links.tracked_urls import ensure_item
from pipeline_defs.runtime.errors import InputError
from pipeline_defs.work.queue import enqueue

_item = tracked_items.c


@dataclass(frozen=True)
class TrackedTarget:
    """The site or page that a user's URL led to."""

    url: str
    domain_id: int
    item_id: int | None  # None for a whole site.


def track_url(
    conn: sa.Connection, text: str, now: datetime, *, as_page: bool = False
) -> TrackedTarget:
    """Tracks the whole site if the URL is its home page. Otherwise pins just that page."""
    url = _validated_url(text)
    domain_id = _ensure_site(conn, url, now)
    if not as_page and url_role(url) is PageRole.HOME:
        conn.execute(
            domains.update()
            .where(domains.c.id == domain_id, domains.c.status.in_(OUT_OF_USE))
            .values(status=DomainStatus.PENDING, redirects_to_id=None)
        )
        enqueue(conn, Stage.DOMAIN, domain_id, lane=site_of(url))
        return TrackedTarget(home_of(url), domain_id, None)
    return track_page(conn, domain_id, url, now)


def track_page(conn: sa.Connection, domain_id: int, text: str, now: datetime) -> TrackedTarget:
    """Pins a page as one of this site's, whichever host it is on."""
    lock_site(conn, domain_id)
    url = _validated_url(text)
    kind = ItemKind.PRICING if url_role(url) is PageRole.PRICING else ItemKind.PRODUCT
    item = ensure_item(conn, domain_id, url, kind, now)
    pin(conn, item.id)
    return TrackedTarget(item.url, domain_id, item.id)


def pin(conn: sa.Connection, item_id: int) -> None:
    """Checks the page daily whatever it shows. It does not count towards the site's limit."""
    _change(conn, item_id, {**REACTIVATED, "pinned": True})


def unpin(conn: sa.Connection, item_id: int) -> None:
    """Lets curation decide about the page again."""
    _change(conn, item_id, {"pinned": False})


def exclude(conn: sa.Connection, item_id: int) -> None:
    """Keeps the page from being chosen, and frees its slot. Its history is kept."""
    _change(conn, item_id, {"state": ItemState.EXCLUDED, "pinned": False})


def pause(conn: sa.Connection, item_id: int) -> None:
    """Stops the page's checks, but keeps its slot."""
    _change(conn, item_id, {"state": ItemState.PAUSED})


def resume(conn: sa.Connection, item_id: int) -> None:
    """Checks a paused, excluded or retired page again, for as long as curation keeps it."""
    _change(conn, item_id, REACTIVATED)


def _validated_url(text: str) -> str:
    url = website_url(text)
    if url is None or not fits_index(url):
        raise InputError(
            f"{text[:200]!r} is not a web address. "
            "Give a site like acme.example, or a page like https://acme.example/pricing."
        )
    if is_linkedin(URL(url).raw_host or ""):
        raise InputError(
            "LinkedIn is never requested. Put the link in a sheet, or give the company's own site."
        )
    return without_tracking(url)


def _change(conn: sa.Connection, item_id: int, values: Mapping[str, object]) -> None:
    before = conn.execute(
        sa.select(tracked_items, domains.c.site).join(domains).where(_item.id == item_id)
    ).first()
    if before is None:
        raise InputError(f"There is no tracked item {item_id}.")
    state = values.get("state")
    if state is ItemState.ACTIVE:
        _refuse_if_archived(conn, before.domain_id)
    lock_site(conn, before.domain_id)
    conn.execute(tracked_items.update().where(_item.id == item_id).values(values))
    if state is not None:
        conn.execute(
            pages.update()
            .where(pages.c.domain_id == before.domain_id, pages.c.url == before.url)
            .values(left_out=LeftOut.EXCLUDED if state is ItemState.EXCLUDED else None)
        )
    if state is ItemState.ACTIVE and before.state is not ItemState.ACTIVE:
        enqueue(conn, Stage.PRICE_CHECK, item_id, lane=before.site)
    # Before its first read ends, a site has no pages to choose from. That read queues a curation.
    if conn.scalar(sa.select(sa.exists().where(site_catalogs.c.domain_id == before.domain_id))):
        enqueue(conn, Stage.PAGE_CURATION, before.domain_id, lane=before.site)


def _ensure_site(conn: sa.Connection, url: str, now: datetime) -> int:
    """Returns the site's domain id. If it has no company, creates one named after it."""
    site = site_of(url)
    domain = insert(domains).values(site=site, url=home_of(url), created_at=now)
    conn.execute(domain.on_conflict_do_nothing(index_elements=["site"]))
    domain_id: int = conn.execute(
        sa.select(domains.c.id).where(domains.c.site == site)
    ).scalar_one()
    company = insert(companies).values(
        name=site,
        name_key=site,
        domain_id=domain_id,
        website_status=WebsiteStatus.CHOSEN,
        is_added=True,
        created_at=now,
    )
    conn.execute(company.on_conflict_do_nothing())
    _refuse_if_archived(conn, domain_id)
    unused = companies.update().filter_by(domain_id=domain_id, state=CompanyState.UNUSED)
    conn.execute(unused.values(state=CompanyState.ACTIVE, is_added=True))
    return domain_id


def _refuse_if_archived(conn: sa.Connection, domain_id: int) -> None:
    archived = sa.select(companies.c.name).filter_by(
        domain_id=domain_id, state=CompanyState.ARCHIVED
    )
    if name := conn.scalar(archived):
        raise InputError(f"{name} is archived. Bring it back on its page first.")
