"""A site's pages. A row is written when its URL comes and when it goes, never for staying."""

from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime

import psycopg
import sqlalchemy as sa

from pipeline_defs.db.arrays import any_of
from pipeline_defs.db.tables.catalog import pages

_ROWS_AT_ONCE = 20_000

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


def add_pages(
    conn: sa.Connection,
    domain_id: int,
    urls: Sequence[str],
    now: datetime,
    sitemap_id: int | None = None,
    outranks: Sequence[int] = (),
) -> int:
    """Add distinct, printable URLs, or bring them back. Returns the number of rows written.

    A page stays with the sitemap that first listed it, unless that is one of `outranks`.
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


def mark_gone(conn: sa.Connection, domain_id: int, listed: Iterable[str], now: datetime) -> None:
    """Mark the pages that a complete read did not list."""
    # Hashes take half the memory of the URLs, and at 64 bits a collision only keeps a page.
    still_there = set(map(hash, listed))
    after = ""
    while rows := live_pages(conn, domain_id, after):
        after = rows[-1].url
        if gone := [row.id for row in rows if hash(row.url) not in still_there]:
            conn.execute(pages.update().where(is_one_of(gone)).values(gone_at=now))


def live_pages(conn: sa.Connection, domain_id: int, after: str) -> Sequence[sa.Row[int, str, int]]:
    """The next batch, in order of URL: each page's id, URL and sitemap id."""
    page = pages.c
    return conn.execute(
        sa.select(page.id, page.url, page.sitemap_id)
        .where(page.domain_id == domain_id, page.url > after, page.gone_at.is_(None))
        .order_by(page.url)
        .limit(_ROWS_AT_ONCE)
    ).all()


def is_one_of(page_ids: Sequence[int]) -> sa.ColumnElement[bool]:
    """As one array, since a statement takes only 65,535 parameters."""
    return pages.c.id == any_of(page_ids)


def in_batches(page_ids: Sequence[int]) -> Iterator[Sequence[int]]:
    for start in range(0, len(page_ids), _ROWS_AT_ONCE):
        yield page_ids[start : start + _ROWS_AT_ONCE]
