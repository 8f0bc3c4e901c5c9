"""Stores the pages that a site's navigation offers, as its last walk found them."""

from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta

import sqlalchemy as sa

from pipeline_defs.catalog.links import Link
from pipeline_defs.db.tables.catalog import pages, site_catalogs
from pipeline_defs.links.sites import spellings_of

# For a site with a sitemap, which tells of new pages daily. Menus change far less often.
_WALK_AGAIN_AFTER = timedelta(days=7)

_catalog = site_catalogs.c


def load_navigation(conn: sa.Connection, domain_id: int) -> dict[str, Link]:
    """The likeliest pricing page first."""
    stored = conn.scalar(sa.select(_catalog.navigation).where(_catalog.domain_id == domain_id))
    return {url: Link(link) for url, link in stored or ()}


def save_navigation(
    conn: sa.Connection, domain_id: int, navigation: Sequence[tuple[str, str]], now: datetime
) -> None:
    update = site_catalogs.update().where(_catalog.domain_id == domain_id)
    conn.execute(update.values(navigation=navigation, walked_at=now))


def is_walk_due(conn: sa.Connection, domain_id: int, now: datetime) -> bool:
    is_recent = _catalog.walked_at > now - _WALK_AGAIN_AFTER
    return not conn.scalar(sa.select(is_recent).where(_catalog.domain_id == domain_id))


def as_listed(conn: sa.Connection, domain_id: int, urls: Iterable[str]) -> list[str]:
    """Each URL as a sitemap last spelled it, if one did, so that a page has one row."""
    wanted = {url: spellings_of(url) for url in urls}
    listed = conn.scalars(
        sa.select(pages.c.url)
        .where(pages.c.domain_id == domain_id, pages.c.sitemap_id.is_not(None))
        .where(pages.c.url.in_([each for spellings in wanted.values() for each in spellings]))
        .order_by(pages.c.gone_at.is_not(None), pages.c.id.desc())
    ).all()
    return [next((each for each in listed if each in wanted[url]), url) for url in wanted]
