"""Storing what a sitemap file lists, by how it differs from the last time."""

import hashlib
import zlib
from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta

import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import insert

from pipeline_defs.catalog.curation.urls import Role, sitemap_role
from pipeline_defs.catalog.files import Fetched
from pipeline_defs.catalog.formats.listing import MAX_URLS, Listing
from pipeline_defs.catalog.pages import add_pages
from pipeline_defs.catalog.reads import MAX_FILES, note_problem, queue_files, update_read
from pipeline_defs.catalog.site import Site, fits_index, lock_site
from pipeline_defs.db.tables.catalog import SitemapStatus, catalog_reads, sitemap_listings, sitemaps

TOO_MANY_URLS = f"It lists more than {MAX_URLS:,} URLs, and the rest are not read."

# An index often names a deleted file for ever. After this long, that is no longer a failed read.
_MISSING_FOR_GOOD = timedelta(days=7)

_file, _listing = sitemaps.c, sitemap_listings.c


def save_file(conn: sa.Connection, site: Site, fetched: Fetched, now: datetime) -> None:
    """Add the file's new pages, and queue the files that it names. Nothing is removed here."""
    lock_site(conn, site.id)
    sitemap_id, missing_since = _save_status(conn, site, fetched, now)
    if fetched.problem and not (missing_since and now - missing_since >= _MISSING_FOR_GOOD):
        note_problem(conn, site.id, fetched.problem, fetched.refusal)
    if fetched.final_url is None:
        return
    if fetched.final_url != fetched.file.url and fits_index(fetched.final_url):
        _mark_duplicate(conn, site, fetched.final_url, fetched.file.depth)
    if fetched.listing:
        _save_listing(conn, site, sitemap_id, fetched, fetched.listing, now)
    children = conn.scalar(sa.select(_listing.children).where(_listing.sitemap_id == sitemap_id))
    queue_files(conn, site.id, children or (), fetched.file.depth + 1)


def listed_urls(conn: sa.Connection, domain_id: int) -> Iterator[str]:
    """What the site's files list, a file at a time."""
    ids = sa.select(_file.id).join(sitemap_listings).where(_file.domain_id == domain_id)
    for sitemap_id in conn.scalars(ids).all():
        yield from _stored_urls(conn, sitemap_id)


def digest_of(*parts: str) -> str:
    digest = hashlib.sha256()
    for part in parts:
        digest.update(part.encode() + b"\0")
    return digest.hexdigest()


def _save_status(
    conn: sa.Connection, site: Site, fetched: Fetched, now: datetime
) -> tuple[int, datetime | None]:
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
        .values(domain_id=site.id, url=file.url, **values)
        .on_conflict_do_update(
            index_elements=["domain_id", "url"], set_={**values, "missing_since": since}
        )
    )
    row = conn.execute(statement.returning(_file.id, _file.missing_since)).one()
    return row.id, row.missing_since


def _mark_duplicate(conn: sa.Connection, site: Site, url: str, depth: int) -> None:
    status = {"status": SitemapStatus.DUPLICATE}
    conn.execute(
        insert(sitemaps)
        .values(domain_id=site.id, url=url, depth=depth, **status)
        .on_conflict_do_update(
            index_elements=["domain_id", "url"],
            set_=status,
            where=_file.status.in_([SitemapStatus.PENDING, SitemapStatus.UNLISTED]),
        )
    )


def _save_listing(
    conn: sa.Connection,
    site: Site,
    sitemap_id: int,
    fetched: Fetched,
    listing: Listing,
    now: datetime,
) -> None:
    is_this = _listing.sitemap_id == sitemap_id
    validators = {"etag": fetched.etag, "last_modified": fetched.last_modified}
    # One more than may be queued, so that the limit is still seen to be passed.
    children = list(listing.sitemaps[: MAX_FILES + 1])
    text = "\n".join(listing.urls)
    digest = digest_of(text, *children)
    if digest == conn.scalar(sa.select(_listing.digest).where(is_this)):
        conn.execute(sitemap_listings.update().where(is_this).values(validators))
        return
    before = set(_stored_urls(conn, sitemap_id))
    new = [url for url in listing.urls if url not in before]
    if refused := _add_within_limit(conn, site, sitemap_id, fetched.file.url, new, now):
        # Forgotten, so that they count as new when there is room.
        text = "\n".join(url for url in listing.urls if url not in refused)
        digest, validators = digest_of(text, *children), dict.fromkeys(validators)
    values = {"digest": digest, "urls": zlib.compress(text.encode(), 1), "children": children}
    statement = insert(sitemap_listings).values(sitemap_id=sitemap_id, **values, **validators)
    conn.execute(
        statement.on_conflict_do_update(
            index_elements=["sitemap_id"],
            set_={name: statement.excluded[name] for name in (*values, *validators)},
        )
    )
    conn.execute(
        sitemaps.update().where(_file.id == sitemap_id).values(url_count=len(listing.urls))
    )


def _add_within_limit(
    conn: sa.Connection, site: Site, sitemap_id: int, url: str, new: Sequence[str], now: datetime
) -> set[str]:
    """Add pages, and return those for which the site has no room."""
    if not new:
        return set()
    read = catalog_reads.c
    count = conn.execute(sa.select(read.page_count).where(read.domain_id == site.id)).scalar_one()
    room = max(0, MAX_URLS - count)
    outranks: list[int] = []
    if sitemap_role(url) is Role.PRODUCT:
        files = conn.execute(sa.select(_file.id, _file.url).where(_file.domain_id == site.id))
        outranks = [file.id for file in files if sitemap_role(file.url) is not Role.PRODUCT]
    added = add_pages(conn, site.id, new[:room], now, sitemap_id, outranks)
    update_read(conn, site.id, page_count=count + added)
    if len(new) > room:
        note_problem(conn, site.id, TOO_MANY_URLS)
    return set(new[room:])


def _stored_urls(conn: sa.Connection, sitemap_id: int) -> list[str]:
    packed = conn.scalar(sa.select(_listing.urls).where(_listing.sitemap_id == sitemap_id))
    return zlib.decompress(packed).decode().splitlines() if packed else []
