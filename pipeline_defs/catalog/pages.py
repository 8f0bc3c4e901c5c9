"""Reads and writes the `pages` table, which holds every known URL of a site.

A site may have a million pages, so a row is written only when something about it changes.
"""

from collections.abc import Iterable, Sequence
from datetime import datetime
from enum import StrEnum

import psycopg
import sqlalchemy as sa

from pipeline_defs.db.bulk import any_of
from pipeline_defs.db.tables.catalog import pages
from pipeline_defs.links.sites import spellings_of

_BATCH_ROWS = 20_000

_STAGING = 'CREATE TEMP TABLE IF NOT EXISTS new_pages (url text COLLATE "C") ON COMMIT DROP'
_MERGE = """
    INSERT INTO pages (domain_id, url, sitemap_id, first_seen_at)
    SELECT :domain_id, url, :sitemap_id, :now FROM new_pages
    ON CONFLICT (domain_id, url) DO UPDATE
    SET gone_at = NULL, sitemap_id = excluded.sitemap_id
    WHERE pages.gone_at IS NOT NULL
        OR pages.sitemap_id = ANY(CAST(:outranks AS bigint[]))
        OR (pages.sitemap_id IS NULL AND excluded.sitemap_id IS NOT NULL)
"""

_page = pages.c


class LeftOut(StrEnum):
    """Why a page is not tracked, as stored in `pages.left_out`."""

    HOME_PAGE = "home_page"
    CATEGORY = "category"
    ARTICLE = "article"
    CART_OR_ACCOUNT = "cart_or_account"
    COMPANY_PAGE = "company_page"
    NOT_A_WEB_PAGE = "not_a_web_page"
    OTHER_LOCALE = "other_locale"
    ALIAS = "alias"
    NOT_IN_PRODUCT_SITEMAP = "not_in_product_sitemap"
    NO_PRODUCTS_OF_THIS_SHAPE = "no_products_of_this_shape"
    NOT_SAMPLED = "not_looked_at"
    NO_OFFER = "no_offer"
    KEPT_SHOWING_NO_PRICE = "kept_showing_no_price"
    GONE = "gone"
    NO_LONGER_LISTED = "no_longer_listed"
    DISALLOWED = "disallowed"
    OVER_LIMIT = "over_limit"
    EXCLUDED = "excluded"


def is_live_page(domain_id: int) -> sa.ColumnElement[bool]:
    return (_page.domain_id == domain_id) & _page.gone_at.is_(None)


def add_pages(
    conn: sa.Connection,
    domain_id: int,
    urls: Sequence[str],
    now: datetime,
    sitemap_id: int | None = None,
    outranks: Sequence[int] = (),
) -> int:
    """Adds or restores pages, given distinct, printable URLs. Returns the number of rows written.

    A page belongs to the sitemap that first listed it, unless that is one of `outranks`.
    """
    if not urls:
        return 0
    conn.execute(sa.text(_STAGING))
    driver = conn.connection.driver_connection
    assert isinstance(driver, psycopg.Connection)
    with driver.cursor() as cursor, cursor.copy("COPY new_pages FROM STDIN") as copy:
        copy.write("\n".join(urls).replace("\\", "\\\\") + "\n")
    values = {"domain_id": domain_id, "sitemap_id": sitemap_id, "now": now}
    written = conn.execute(sa.text(_MERGE), {**values, "outranks": list(outranks)}).rowcount
    conn.execute(sa.text("TRUNCATE new_pages"))
    return written


def update_pages(conn: sa.Connection, page_ids: Sequence[int], **values: object) -> None:
    """Sets columns, and skips the rows that already have those values."""
    differs = sa.or_(*(_page[name].is_distinct_from(value) for name, value in values.items()))
    for start in range(0, len(page_ids), _BATCH_ROWS):
        in_batch = _page.id == any_of(page_ids[start : start + _BATCH_ROWS])
        conn.execute(pages.update().where(in_batch, differs).values(values))


def mark_gone(conn: sa.Connection, domain_id: int, listed: Iterable[str], now: datetime) -> None:
    """Marks every page of the site as gone, except those listed."""
    # Hashes take half the memory of the URLs, and at 64 bits a collision only keeps a page.
    still_there = set(map(hash, listed))
    after = ""
    while rows := live_pages(conn, domain_id, after):
        after = rows[-1].url
        gone = [row.id for row in rows if hash(row.url) not in still_there]
        update_pages(conn, gone, gone_at=now)


def live_pages(conn: sa.Connection, domain_id: int, after: str) -> Sequence[sa.Row[int, str, int]]:
    """The batch of pages whose URLs sort next after `after`: their id, URL and sitemap id."""
    return conn.execute(
        sa.select(_page.id, _page.url, _page.sitemap_id)
        .where(is_live_page(domain_id), _page.url > after)
        .order_by(_page.url)
        .limit(_BATCH_ROWS)
    ).all()


def as_listed(conn: sa.Connection, domain_id: int, urls: Iterable[str]) -> list[str]:
    """Each URL as a sitemap last spelled it, if one did, so that a page has only one row."""
    wanted = {url: spellings_of(url) for url in urls}
    listed = conn.scalars(
        sa.select(_page.url)
        .where(_page.domain_id == domain_id, _page.sitemap_id.is_not(None))
        .where(_page.url.in_([each for spellings in wanted.values() for each in spellings]))
        .order_by(_page.gone_at.is_not(None), _page.id.desc())
    ).all()
    return [next((each for each in listed if each in wanted[url]), url) for url in wanted]


def has_any_page(conn: sa.Connection, domain_id: int, urls: Iterable[str]) -> bool:
    """Whether one of the URLs, in any spelling, is a live page of the site."""
    is_one = _page.url.in_([each for url in urls for each in spellings_of(url)])
    return bool(conn.scalar(sa.select(sa.exists().where(is_live_page(domain_id), is_one))))
