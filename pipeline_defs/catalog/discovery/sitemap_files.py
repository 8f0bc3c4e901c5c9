"""Fetches one sitemap file, and stores how it differs from the last time that it was read."""

import asyncio
import hashlib
import zlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from itertools import chain

import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import insert

from pipeline_defs.catalog.discovery import reads
from pipeline_defs.catalog.discovery.reads import SitemapFile
from pipeline_defs.catalog.discovery.sitemap_parser import (
    MAX_URLS,
    TOO_LARGE,
    Listing,
    parse_sitemap,
)
from pipeline_defs.catalog.pages import add_pages, mark_gone
from pipeline_defs.catalog.site import Website, lock_site, should_retry
from pipeline_defs.catalog.urls import PageRole, fits_index, sitemap_role
from pipeline_defs.clients.web.client import WebClient
from pipeline_defs.clients.web.response import SITEMAP_LIMITS, Failure, FetchError, Response
from pipeline_defs.db.tables.catalog import (
    CatalogOutcome,
    SitemapStatus,
    catalog_reads,
    pages,
    site_catalogs,
    sitemap_listings,
    sitemaps,
)
from pipeline_defs.work.handler import Item

TOO_MANY_URLS = f"It lists more than {MAX_URLS:,} URLs, and the rest are not read."
# The failures that concern the whole site. With any other, it answered but had no such file.
REFUSALS = {
    Failure.BLOCKED: CatalogOutcome.BLOCKED,
    Failure.DISALLOWED: CatalogOutcome.DISALLOWED,
    Failure.NO_SUCH_HOST: CatalogOutcome.UNREACHABLE,
    Failure.UNREACHABLE: CatalogOutcome.UNREACHABLE,
    Failure.TIMED_OUT: CatalogOutcome.UNREACHABLE,
    Failure.SERVER_ERROR: CatalogOutcome.UNREACHABLE,
    Failure.REFUSED_ADDRESS: CatalogOutcome.UNREACHABLE,
}

# Each may take 50 MiB. With two, one huge file does not keep every other site waiting.
_MAX_CONCURRENT_PARSES = 2
# An index often names a deleted file for ever. After this long, that no longer fails the read.
_DELETED_AFTER = timedelta(days=7)

_file, _listing = sitemaps.c, sitemap_listings.c


@dataclass(frozen=True)
class FetchedFile:
    file: SitemapFile
    status: SitemapStatus
    listing: Listing | None = None  # With the site's own URLs only. None if failed or unchanged.
    problem: str | None = None
    refusal: CatalogOutcome | None = None
    final_url: str | None = None  # After redirects. None if it failed.
    etag: str | None = None
    last_modified: str | None = None


class FileFetcher:
    """Fetches sitemap files, and parses them off the event loop."""

    def __init__(self, web: WebClient) -> None:
        self._web = web
        self._parsing = asyncio.Semaphore(_MAX_CONCURRENT_PARSES)

    async def fetch(self, site: Website, file: SitemapFile, item: Item) -> FetchedFile:
        """Raises SiteBusyError, and FetchError only if the request should be retried."""
        try:
            response = await self._web.get(
                file.url, etag=file.etag, last_modified=file.last_modified, limits=SITEMAP_LIMITS
            )
        except FetchError as error:
            if should_retry(error, item):
                raise
            refusal = REFUSALS.get(error.kind)
            may_exist = refusal or error.kind is Failure.TOO_LARGE
            status = SitemapStatus.FAILED if may_exist else SitemapStatus.MISSING
            return FetchedFile(file, status, problem=error.reason, refusal=refusal)
        if response.not_modified:
            return FetchedFile(file, SitemapStatus.READ, final_url=response.url)
        async with self._parsing:
            return await asyncio.to_thread(_parse, site, file, response)


def _parse(site: Website, file: SitemapFile, response: Response) -> FetchedFile:
    listing = parse_sitemap(response.body, response.url)
    problem = listing.problem and f"{file.url}: {listing.problem}"
    if listing.kind is None:
        status = SitemapStatus.FAILED if listing.problem == TOO_LARGE else SitemapStatus.MISSING
        return FetchedFile(file, status, problem=problem)
    own = replace(listing, urls=tuple(site.own_urls(listing.urls)))
    fetched = FetchedFile(file, SitemapStatus.READ, own, final_url=response.url)
    if problem:  # No ETag is kept, so that the next read fetches it in full.
        return replace(fetched, status=SitemapStatus.PARTIAL, problem=problem)
    return replace(fetched, etag=response.etag, last_modified=response.last_modified)


def save_file(conn: sa.Connection, domain_id: int, fetched: FetchedFile, now: datetime) -> None:
    """Adds the file's new pages, and queues the files that it names. It removes nothing."""
    lock_site(conn, domain_id)
    sitemap_id, missing_since = _save_status(conn, domain_id, fetched, now)
    if fetched.problem and not (missing_since and now - missing_since >= _DELETED_AFTER):
        reads.note_problem(conn, domain_id, fetched.problem, fetched.refusal)
    if fetched.final_url is None:
        return
    if fetched.final_url != fetched.file.url and fits_index(fetched.final_url):
        _mark_duplicate(conn, domain_id, fetched.final_url, fetched.file.depth)
    if fetched.listing:
        _save_listing(conn, domain_id, sitemap_id, fetched, fetched.listing, now)
    children = conn.scalar(sa.select(_listing.children).where(_listing.sitemap_id == sitemap_id))
    reads.queue_files(conn, domain_id, children or (), fetched.file.depth + 1)


def remove_unlisted(
    conn: sa.Connection, domain_id: int, linked: Sequence[str], now: datetime
) -> str:
    """After a complete read, marks as gone the pages that are neither in a file nor `linked`.

    Returns a fingerprint of all that is listed. While that stays the same, no page is compared.
    """
    _forget_unread_files(conn, domain_id)
    files = conn.execute(
        sa.select(_file.id, _listing.digest)
        .join(sitemap_listings)
        .where(_file.domain_id == domain_id)
        .order_by(_file.id)
    ).all()
    fingerprint = digest_of(*(file.digest for file in files), *linked)
    last = conn.execute(site_catalogs.select().filter_by(domain_id=domain_id)).first()
    if last and last.fingerprint != fingerprint:
        listed = chain.from_iterable(_stored_urls(conn, file.id) for file in files)
        mark_gone(conn, domain_id, chain(linked, listed), now)
    return fingerprint


def digest_of(*parts: str) -> str:
    digest = hashlib.sha256()
    for part in parts:
        digest.update(part.encode() + b"\0")
    return digest.hexdigest()


def _save_status(
    conn: sa.Connection, domain_id: int, fetched: FetchedFile, now: datetime
) -> sa.Row[int, datetime | None]:
    """Returns the file's id, and since when it has been missing."""
    file, is_missing = fetched.file, fetched.status is SitemapStatus.MISSING
    values: dict[str, object] = {
        "status": fetched.status,
        "problem": fetched.problem,
        "read_at": now,
        "depth": file.depth,
        "guessed": file.guessed,
    }
    if fetched.listing:
        values["kind"] = fetched.listing.kind
    since = sa.func.coalesce(_file.missing_since, now) if is_missing else None
    statement = (
        insert(sitemaps)
        .values(domain_id=domain_id, url=file.url, **values)
        .on_conflict_do_update(
            index_elements=["domain_id", "url"], set_={**values, "missing_since": since}
        )
    )
    return conn.execute(statement.returning(_file.id, _file.missing_since)).one()


def _mark_duplicate(conn: sa.Connection, domain_id: int, url: str, depth: int) -> None:
    """Keeps the target of a redirect from being fetched again under its own URL."""
    status = {"status": SitemapStatus.DUPLICATE}
    conn.execute(
        insert(sitemaps)
        .values(domain_id=domain_id, url=url, depth=depth, **status)
        .on_conflict_do_update(
            index_elements=["domain_id", "url"],
            set_=status,
            where=_file.status.in_([SitemapStatus.PENDING, SitemapStatus.UNLISTED]),
        )
    )


def _save_listing(
    conn: sa.Connection,
    domain_id: int,
    sitemap_id: int,
    fetched: FetchedFile,
    listing: Listing,
    now: datetime,
) -> None:
    is_this = _listing.sitemap_id == sitemap_id
    validators = {"etag": fetched.etag, "last_modified": fetched.last_modified}
    # One more than may be queued, so that `queue_files` still reports the limit.
    children = list(listing.sitemaps[: reads.MAX_FILES + 1])
    text = "\n".join(listing.urls)
    digest = digest_of(text, *children)
    if digest == conn.scalar(sa.select(_listing.digest).where(is_this)):
        conn.execute(sitemap_listings.update().where(is_this).values(validators))
        return
    before = set(_stored_urls(conn, sitemap_id))
    new = [url for url in listing.urls if url not in before]
    if refused := _add_within_limit(conn, domain_id, sitemap_id, fetched.file.url, new, now):
        # They are not stored as listed, so that they count as new once there is room.
        text = "\n".join(url for url in listing.urls if url not in refused)
        digest, validators = digest_of(text, *children), dict.fromkeys(validators)
    values = {"digest": digest, "urls": zlib.compress(text.encode(), 1), "children": children}
    statement = insert(sitemap_listings).values(sitemap_id=sitemap_id, **values, **validators)
    new_values = {name: statement.excluded[name] for name in (*values, *validators)}
    conn.execute(statement.on_conflict_do_update(index_elements=["sitemap_id"], set_=new_values))
    conn.execute(sitemaps.update().filter_by(id=sitemap_id).values(url_count=len(listing.urls)))


def _add_within_limit(
    conn: sa.Connection, domain_id: int, sitemap_id: int, url: str, new: list[str], now: datetime
) -> set[str]:
    """Adds the pages that the file at `url` newly lists. Returns those that exceed the limit."""
    if not new:
        return set()
    counted = sa.select(catalog_reads.c.page_count).filter_by(domain_id=domain_id)
    count = conn.execute(counted).scalar_one()
    room = max(0, MAX_URLS - count)
    outranks: list[int] = []
    if sitemap_role(url) is PageRole.PRODUCT:
        files = conn.execute(sa.select(_file.id, _file.url).where(_file.domain_id == domain_id))
        outranks = [file.id for file in files if sitemap_role(file.url) is not PageRole.PRODUCT]
    added = add_pages(conn, domain_id, new[:room], now, sitemap_id, outranks)
    reads.update_read(conn, domain_id, page_count=count + added)
    if len(new) > room:
        reads.note_problem(conn, domain_id, TOO_MANY_URLS)
    return set(new[room:])


def _stored_urls(conn: sa.Connection, sitemap_id: int) -> list[str]:
    packed = conn.scalar(sa.select(_listing.urls).where(_listing.sitemap_id == sitemap_id))
    return zlib.decompress(packed).decode().splitlines() if packed else []


def _forget_unread_files(conn: sa.Connection, domain_id: int) -> None:
    """Deletes their listings. A file's row stays while a page refers to it for its role."""
    is_unread = (_file.domain_id == domain_id) & (_file.status != SitemapStatus.READ)
    unread = sa.select(_file.id).where(is_unread)
    conn.execute(sitemap_listings.delete().where(_listing.sitemap_id.in_(unread)))
    conn.execute(sitemaps.update().where(is_unread).values(url_count=0, guessed=False))
    unlisted = set(conn.scalars(unread.where(_file.status == SitemapStatus.UNLISTED)))
    if unlisted:
        in_use = sa.select(pages.c.sitemap_id).where(pages.c.domain_id == domain_id).distinct()
        conn.execute(sitemaps.delete().where(_file.id.in_(unlisted - set(conn.scalars(in_use)))))
