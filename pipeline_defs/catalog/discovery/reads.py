"""Stores the progress of a site's read in Postgres, so that any run can continue it.

The rows of `sitemaps` with the status `pending` are the read's queue of files to fetch.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import insert

from pipeline_defs.catalog.pages import is_live_page
from pipeline_defs.catalog.site import lock_site
from pipeline_defs.catalog.urls import PageRole, fits_index, sitemap_role
from pipeline_defs.db.tables.catalog import (
    CatalogOutcome,
    SitemapStatus,
    catalog_reads,
    site_catalogs,
    sitemap_listings,
    sitemaps,
)

MAX_FILES = 2000
MAX_DEPTH = 4  # Of sitemap indexes above a file.
MAX_FAILED_FILES = 10  # After these the site is assumed to be down, and the rest are skipped.
WAS_READ = (SitemapStatus.READ, SitemapStatus.PARTIAL)

# Products come first, so that a limit or an outage cuts off a site's blog instead.
_READING_ORDER = (PageRole.PRODUCT, PageRole.UNKNOWN, PageRole.CATEGORY, PageRole.ARTICLE)

_read, _file, _listing = catalog_reads.c, sitemaps.c, sitemap_listings.c
_IS_REACHED = _file.status != SitemapStatus.UNLISTED


@dataclass(frozen=True)
class SitemapFile:
    url: str
    depth: int = 0
    guessed: bool = False  # Found at one of the usual paths, and not named by robots.txt.
    etag: str | None = None
    last_modified: str | None = None


@dataclass(frozen=True)
class ReadProgress:
    """A row of `catalog_reads`, with totals over the site's sitemap files."""

    discovered: bool  # The first stage is over.
    guesses_tried: int
    refusal: CatalogOutcome | None
    problem: str | None
    walk: dict[str, Any] | None  # The fields of a `Crawl`.
    files_read: int
    files_failed: int
    urls_listed: int  # By the files that this read has parsed so far.
    urls_remembered: int  # By all files, when each was last parsed.
    roots: list[str] | None  # The files at depth 0 that this read has reached.
    next_file: SitemapFile | None


def load_read(conn: sa.Connection, domain_id: int) -> ReadProgress | None:
    """None unless a read of the site is under way."""
    was_read = _file.status.in_(WAS_READ)
    row = conn.execute(
        sa.select(
            *_read["discovered", "guesses_tried", "refusal", "problem", "walk"],
            sa.func.count().filter(was_read).label("files_read"),
            sa.func.count().filter(_file.status == SitemapStatus.FAILED).label("files_failed"),
            sa.func.coalesce(sa.func.sum(_file.url_count).filter(was_read), 0).label("urls_listed"),
            sa.func.coalesce(sa.func.sum(_file.url_count), 0).label("urls_remembered"),
            sa.func.array_agg(_file.url).filter(_file.depth == 0, _IS_REACHED).label("roots"),
        )
        .outerjoin_from(catalog_reads, sitemaps, _file.domain_id == _read.domain_id)
        .where(_read.domain_id == domain_id)
        .group_by(_read.domain_id)
    ).first()
    if row is None:
        return None
    pending = conn.execute(
        sa.select(_file.url, _file.depth, _file.guessed, _listing.etag, _listing.last_modified)
        .outerjoin_from(sitemaps, sitemap_listings)
        .where(_file.domain_id == domain_id, _file.status == SitemapStatus.PENDING)
        .order_by(_file.depth, _file.id)
        .limit(1)
    ).first()
    return ReadProgress(**row._asdict(), next_file=SitemapFile(*pending) if pending else None)


def begin_read(conn: sa.Connection, domain_id: int, named: Sequence[str]) -> None:
    """Queues the sitemaps that robots.txt names, and any that an earlier read guessed."""
    lock_site(conn, domain_id)
    page_count = sa.select(sa.func.count()).where(is_live_page(domain_id)).scalar_subquery()
    conn.execute(catalog_reads.insert().values(domain_id=domain_id, page_count=page_count))
    is_kept = _file.guessed & _file.kind.is_not(None)
    if not named:
        # robots.txt may be an error page today, while the sitemaps that it named still exist.
        is_kept |= (_file.depth == 0) & sa.exists().where(_listing.sitemap_id == _file.id)
    status = sa.case((is_kept, SitemapStatus.PENDING.value), else_=SitemapStatus.UNLISTED.value)
    conn.execute(sitemaps.update().where(_file.domain_id == domain_id).values(status=status))
    queue_files(conn, domain_id, named, depth=0)


def queue_files(conn: sa.Connection, domain_id: int, urls: Sequence[str], depth: int) -> None:
    """Queues the files that this read has not reached yet, so a cycle of indexes ends."""
    if not urls:
        return
    reached = set(
        conn.scalars(sa.select(_file.url).where(_file.domain_id == domain_id, _IS_REACHED))
    )
    new = [url for url in dict.fromkeys(urls) if url not in reached and fits_index(url)]
    room = max(0, MAX_FILES - len(reached))
    if new and depth > MAX_DEPTH:
        note_problem(conn, domain_id, f"Its sitemap indexes nest more than {MAX_DEPTH} deep.")
        return
    if len(new) > room:
        note_problem(conn, domain_id, f"It has more than {MAX_FILES:,} sitemap files.")
    new.sort(key=lambda url: _READING_ORDER.index(sitemap_role(url)))
    if rows := [{"domain_id": domain_id, "url": url, "depth": depth} for url in new[:room]]:
        again = {"status": SitemapStatus.PENDING, "depth": depth, "guessed": False}
        upsert = insert(sitemaps).on_conflict_do_update(
            index_elements=["domain_id", "url"], set_=again
        )
        conn.execute(upsert, rows)


def abandon_files(conn: sa.Connection, domain_id: int, problem: str) -> None:
    """Marks the files that are still queued as failed."""
    conn.execute(
        sitemaps.update()
        .where(_file.domain_id == domain_id, _file.status == SitemapStatus.PENDING)
        .values(status=SitemapStatus.FAILED, problem=problem)
    )
    note_problem(conn, domain_id, problem)


def update_read(conn: sa.Connection, domain_id: int, **values: object) -> None:
    conn.execute(catalog_reads.update().where(_read.domain_id == domain_id).values(values))


def note_problem(
    conn: sa.Connection, domain_id: int, problem: str, refusal: CatalogOutcome | None = None
) -> None:
    """Marks the read as partial. Its first refusal is kept as the reason, or its first problem."""
    is_first = (_read.refusal if refusal else _read.problem).is_(None)
    update = catalog_reads.update().where(_read.domain_id == domain_id, is_first)
    conn.execute(update.values(problem=problem, refusal=refusal))


def end_read(
    conn: sa.Connection,
    domain_id: int,
    now: datetime,
    outcome: CatalogOutcome,
    reason: str | None,
    fingerprint: str | None = None,
) -> None:
    """Stores the outcome, and deletes the progress. Only a complete read has a fingerprint."""
    values = {
        "outcome": outcome,
        "reason": reason,
        "read_at": now,
        "complete": fingerprint is not None,
        "fingerprint": fingerprint,
    }
    statement = insert(site_catalogs).values(domain_id=domain_id, **values)
    conn.execute(statement.on_conflict_do_update(index_elements=["domain_id"], set_=values))
    conn.execute(catalog_reads.delete().where(_read.domain_id == domain_id))
