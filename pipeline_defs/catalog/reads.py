"""Where a site's read has got to. It lives in Postgres, so that any run can go on with it."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import insert

from pipeline_defs.catalog.curation.urls import Role, sitemap_role
from pipeline_defs.catalog.site import Site, fits_index, lock_site
from pipeline_defs.db.tables.catalog import (
    CatalogOutcome,
    SitemapStatus,
    catalog_reads,
    pages,
    site_catalogs,
    sitemap_listings,
    sitemaps,
)

MAX_FILES = 2000
MAX_DEPTH = 4  # Indexes above a file.
MAX_FAILED_FILES = 10  # After these the site is taken to be down, and the rest are not asked for.
WAS_READ = (SitemapStatus.READ, SitemapStatus.PARTIAL)

_file = sitemaps.c
# So that a limit or an outage cuts off a site's blog, and not its products.
_READING_ORDER = {Role.PRODUCT: 0, Role.UNKNOWN: 1, Role.CATEGORY: 2, Role.ARTICLE: 3}


@dataclass(frozen=True)
class SitemapFile:
    url: str
    depth: int = 0
    guessed: bool = False
    etag: str | None = None
    last_modified: str | None = None


@dataclass(frozen=True)
class Read:
    discovered: bool
    guesses_tried: int
    refusal: CatalogOutcome | None
    problem: str | None
    walk: dict[str, Any] | None
    next_file: SitemapFile | None
    roots: frozenset[str]  # The files at depth 0 that this read has come to.
    files_read: int
    files_failed: int
    urls_listed: int  # By the files read so far.
    urls_remembered: int  # By any file, when it was last read.


def load_read(conn: sa.Connection, domain_id: int) -> Read | None:
    row = conn.execute(catalog_reads.select().where(catalog_reads.c.domain_id == domain_id)).first()
    if row is None:
        return None
    was_read, is_reached = _file.status.in_(WAS_READ), _file.status != SitemapStatus.UNLISTED
    roots, files_read, files_failed, listed, remembered = conn.execute(
        sa.select(
            sa.func.array_agg(_file.url).filter(_file.depth == 0, is_reached),
            sa.func.count().filter(was_read),
            sa.func.count().filter(_file.status == SitemapStatus.FAILED),
            sa.func.sum(_file.url_count).filter(was_read),
            sa.func.sum(_file.url_count),
        ).where(_file.domain_id == domain_id)
    ).one()
    return Read(
        discovered=row.discovered,
        guesses_tried=row.guesses_tried,
        refusal=row.refusal,
        problem=row.problem,
        walk=row.walk,
        next_file=_next_file(conn, domain_id),
        roots=frozenset(roots or ()),
        files_read=files_read,
        files_failed=files_failed,
        urls_listed=listed or 0,
        urls_remembered=remembered or 0,
    )


def _next_file(conn: sa.Connection, domain_id: int) -> SitemapFile | None:
    listing = sitemap_listings.c
    row = conn.execute(
        sa.select(_file.url, _file.depth, _file.guessed, listing.etag, listing.last_modified)
        .select_from(sitemaps.outerjoin(sitemap_listings))
        .where(_file.domain_id == domain_id, _file.status == SitemapStatus.PENDING)
        .order_by(_file.depth, _file.id)
        .limit(1)
    ).first()
    return SitemapFile(*row) if row else None


def begin_read(conn: sa.Connection, site: Site, named: Sequence[str]) -> None:
    """Start from the sitemaps that robots.txt names, and from one that was guessed."""
    lock_site(conn, site.id)
    page_count = sa.select(sa.func.count()).where(
        pages.c.domain_id == site.id, pages.c.gone_at.is_(None)
    )
    conn.execute(
        catalog_reads.insert().values(domain_id=site.id, page_count=page_count.scalar_subquery())
    )
    is_kept = _file.guessed & _file.kind.is_not(None)
    if not named:
        # An error page in place of robots.txt names none, while those that it named still stand.
        has_listing = sa.exists().where(sitemap_listings.c.sitemap_id == _file.id)
        is_kept |= (_file.depth == 0) & has_listing
    status = sa.case((is_kept, SitemapStatus.PENDING.value), else_=SitemapStatus.UNLISTED.value)
    conn.execute(sitemaps.update().where(_file.domain_id == site.id).values(status=status))
    queue_files(conn, site.id, named, depth=0)


def queue_files(conn: sa.Connection, domain_id: int, urls: Sequence[str], depth: int) -> None:
    """Queue those that this read has not come across, which is what ends a loop."""
    if not urls:
        return
    reached = set(
        conn.scalars(
            sa.select(_file.url).where(
                _file.domain_id == domain_id, _file.status != SitemapStatus.UNLISTED
            )
        )
    )
    new = [url for url in dict.fromkeys(urls) if url not in reached and fits_index(url)]
    room = max(0, MAX_FILES - len(reached))
    if new and depth > MAX_DEPTH:
        note_problem(conn, domain_id, f"Its sitemap indexes nest more than {MAX_DEPTH} deep.")
        return
    if len(new) > room:
        note_problem(conn, domain_id, f"It has more than {MAX_FILES:,} sitemap files.")
    new.sort(key=lambda url: _READING_ORDER[sitemap_role(url)])
    if rows := [{"domain_id": domain_id, "url": url, "depth": depth} for url in new[:room]]:
        again = {"status": SitemapStatus.PENDING, "depth": depth, "guessed": False}
        upsert = insert(sitemaps).on_conflict_do_update(
            index_elements=["domain_id", "url"], set_=again
        )
        conn.execute(upsert, rows)


def abandon_files(conn: sa.Connection, domain_id: int, problem: str) -> None:
    conn.execute(
        sitemaps.update()
        .where(_file.domain_id == domain_id, _file.status == SitemapStatus.PENDING)
        .values(status=SitemapStatus.FAILED, problem=problem)
    )
    note_problem(conn, domain_id, problem)


def update_read(conn: sa.Connection, domain_id: int, **values: object) -> None:
    conn.execute(
        catalog_reads.update().where(catalog_reads.c.domain_id == domain_id).values(**values)
    )


def note_problem(
    conn: sa.Connection, domain_id: int, problem: str, refusal: CatalogOutcome | None = None
) -> None:
    """Make the read a partial one. It is explained by its first refusal, else its first problem."""
    read = catalog_reads.c
    conn.execute(
        catalog_reads.update()
        .where(read.domain_id == domain_id, (read.refusal if refusal else read.problem).is_(None))
        .values(problem=problem, refusal=refusal)
    )


def end_read(
    conn: sa.Connection,
    domain_id: int,
    now: datetime,
    outcome: CatalogOutcome,
    reason: str | None,
    fingerprint: str | None = None,
) -> None:
    """Only a complete read has a fingerprint."""
    values = {
        "outcome": outcome,
        "reason": reason,
        "read_at": now,
        "complete": fingerprint is not None,
        "fingerprint": fingerprint,
    }
    statement = insert(site_catalogs).values(domain_id=domain_id, **values)
    conn.execute(statement.on_conflict_do_update(index_elements=["domain_id"], set_=values))
    conn.execute(catalog_reads.delete().where(catalog_reads.c.domain_id == domain_id))
