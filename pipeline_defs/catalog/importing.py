"""The rest of a site's read: its other sitemap files, its links, and which pages have gone."""

import asyncio
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass
from datetime import datetime
from functools import partial
from itertools import chain

import sqlalchemy as sa

from pipeline_defs.catalog import reads
from pipeline_defs.catalog.curation.items import follow_moved_pages, tracked_besides
from pipeline_defs.catalog.faults import deserves_retry, refusal_of
from pipeline_defs.catalog.files import SITES_AT_ONCE, FileFetcher
from pipeline_defs.catalog.formats.listing import MAX_URLS
from pipeline_defs.catalog.listings import TOO_MANY_URLS, digest_of, listed_urls, save_file
from pipeline_defs.catalog.navigation import (
    as_listed,
    is_walk_due,
    load_navigation,
    save_navigation,
)
from pipeline_defs.catalog.pages import add_pages, mark_gone
from pipeline_defs.catalog.reads import Read
from pipeline_defs.catalog.site import Site, load_sites, lock_site
from pipeline_defs.catalog.walk import Walk, lacks_menu
from pipeline_defs.clients.browser.chromium import BrowserUnavailableError
from pipeline_defs.clients.browser.client import Browser
from pipeline_defs.clients.web.client import WebClient
from pipeline_defs.clients.web.response import Failure, FetchError, SiteBusyError
from pipeline_defs.config.stages import Stage
from pipeline_defs.db.database import Database
from pipeline_defs.db.tables.catalog import (
    CatalogOutcome,
    SitemapStatus,
    pages,
    site_catalogs,
    sitemap_listings,
    sitemaps,
)
from pipeline_defs.extraction.document import Document, parse_page
from pipeline_defs.work.handler import Done, Handler, Item, Result, Retry, Wait
from pipeline_defs.work.queue import enqueue
from pipeline_defs.work.worker import Worker

_file = sitemaps.c


def import_sitemaps(worker: Worker, web: WebClient) -> Counter[str]:
    browser = Browser(worker.settings, web)
    handler = _Import(worker.db, web, browser)
    return worker.drain(handler, clients=[web, browser], concurrency=SITES_AT_ONCE)


@dataclass(frozen=True)
class _Subject:
    site: Site
    read: Read
    is_walk_due: bool


class _Import(Handler[_Subject]):
    """Each turn reads one file and stores it, so that a huge site takes turns with the others."""

    stage = Stage.SITEMAP_IMPORT

    def __init__(self, db: Database, web: WebClient, browser: Browser) -> None:
        self._browser = browser
        self._db = db
        self._web = web
        self._files = FileFetcher(web)

    def load(self, conn: sa.Connection, keys: Sequence[int]) -> Mapping[int, _Subject]:
        return {
            key: _Subject(site, read, is_walk_due(conn, key, self._db.now()))
            for key, site in load_sites(conn, keys).items()
            if (read := reads.load_read(conn, key)) and read.discovered
        }

    async def handle(self, item: Item, subject: _Subject) -> Result:
        site, read, now = subject.site, subject.read, self._db.now()
        walk = Walk(**read.walk) if read.walk else Walk([site.url], [])
        try:
            if read.next_file and (problem := _reason_to_stop(read)):
                stop = partial(reads.abandon_files, domain_id=site.id, problem=problem)
                return Wait(0, "its pages", stop)
            if read.next_file:
                fetched = await self._files.fetch(site, read.next_file, item)
                save = partial(save_file, site=site, fetched=fetched, now=now)
                return Wait(0, "its next sitemap", save)
            if walk.next_url and _needs_walk(subject):
                return await self._open(item, subject, walk, walk.next_url)
        except SiteBusyError as busy:
            return Wait(busy.wait_secs, str(busy))
        except FetchError as error:
            return Retry(error.reason)
        outcome, _ = _outcome(read, walk)
        finish = partial(_finish, site=site, read=read, walk=walk, now=now)
        return Done(outcome, finish, failed=outcome is read.refusal)

    def give_up(self, conn: sa.Connection, key: int, error: str) -> None:
        reads.end_read(conn, key, self._db.now(), CatalogOutcome.UNREACHABLE, error)

    async def _open(self, item: Item, subject: _Subject, walk: Walk, url: str) -> Result:
        site, has_sitemap, fault = subject.site, bool(subject.read.urls_listed), None
        try:
            page = await self._page(site, url, is_home=walk.is_at_home)
            walked = await asyncio.to_thread(walk.after_page, site, page, has_sitemap=has_sitemap)
        except FetchError as error:
            # Only the links of a site with no sitemap decide which of its pages exist.
            if not (has_sitemap or walk.to_search):
                fault = error
            if (fault or walk.is_at_home) and deserves_retry(error, item):
                raise
            walked = walk.after_failure(site, is_missing=error.kind is Failure.GONE)

        def store(conn: sa.Connection) -> None:
            reads.update_read(conn, site.id, walk=asdict(walked))
            if fault and walk.is_at_home:
                reads.note_problem(conn, site.id, fault.reason, refusal_of(fault))
            elif fault and fault.kind not in (Failure.GONE, Failure.DISALLOWED):
                reads.note_problem(conn, site.id, fault.reason)

        return Wait(0, "the next of its home page's links", store)

    async def _page(self, site: Site, url: str, *, is_home: bool) -> Document:
        response = await self._web.get(url)
        page = await asyncio.to_thread(
            parse_page, response.body, response.url, response.content_type
        )
        if is_home and await asyncio.to_thread(lacks_menu, site, page):
            # Without a browser there are still the sitemap and the usual paths.
            with suppress(BrowserUnavailableError, FetchError):
                drawn = await self._browser.render(
                    response,
                    lambda so_far: not lacks_menu(site, parse_page(so_far.html, so_far.url)),
                )
                return parse_page(drawn.html, drawn.url)
        return page


def _reason_to_stop(read: Read) -> str | None:
    if read.urls_listed >= MAX_URLS:
        return TOO_MANY_URLS
    if read.files_failed >= reads.MAX_FAILED_FILES:
        return f"It was not asked for, since {reads.MAX_FAILED_FILES} other sitemaps had failed."
    return None


def _needs_walk(subject: _Subject) -> bool:
    """Daily for a site with no sitemap, but not for one whose sitemaps merely failed today."""
    read = subject.read
    if read.urls_listed:
        return subject.is_walk_due
    return not (read.problem and read.urls_remembered)


def _outcome(read: Read, walk: Walk) -> tuple[CatalogOutcome, str | None]:
    if read.urls_listed:
        return CatalogOutcome.LISTED, read.problem
    if read.refusal:
        return read.refusal, read.problem
    if read.files_read:
        reason = "Its sitemaps list no page of its own."
    else:
        reason = "No sitemap was found, from its robots.txt or at the usual paths."
    if len(walk.found) > 1:
        reason += " Its home page's links are used instead."
    return CatalogOutcome.NO_SITEMAP, f"{reason} {read.problem}" if read.problem else reason


def _finish(conn: sa.Connection, site: Site, read: Read, walk: Walk, now: datetime) -> None:
    lock_site(conn, site.id)
    # A home page that failed today says nothing of what it links to.
    offered = dict(walk.navigation) if walk.has_seen_home else load_navigation(conn, site.id)
    linked = [*offered, *site.company_urls(site.pricing_links)]
    linked = as_listed(conn, site.id, linked) if read.urls_listed else linked + walk.found
    linked = sorted(set(linked))
    add_pages(conn, site.id, linked, now)
    fingerprint = None
    if read.problem is None:
        _forget_unread_files(conn, site.id)
        if not read.urls_listed:
            # A walk sees only part of a site, so a tracked page's own checks must say if it went.
            linked += tracked_besides(conn, site.id, linked)
        digests = sa.select(sitemap_listings.c.digest).join(sitemaps)
        digests = digests.where(_file.domain_id == site.id).order_by(_file.id)
        fingerprint = digest_of(*conn.scalars(digests), *linked)
        last = conn.execute(
            site_catalogs.select().where(site_catalogs.c.domain_id == site.id)
        ).first()
        if last and last.fingerprint != fingerprint:
            mark_gone(conn, site.id, chain(linked, listed_urls(conn, site.id)), now)
    follow_moved_pages(conn, site.id)
    reads.end_read(conn, site.id, now, *_outcome(read, walk), fingerprint)
    if walk.has_seen_home:
        save_navigation(conn, site.id, walk.navigation, now)
    enqueue(conn, Stage.PAGE_CURATION, site.id, lane=site.name)


def _forget_unread_files(conn: sa.Connection, domain_id: int) -> None:
    """A file's row stays while a page names it: its name says what that page is."""
    is_unread = (_file.domain_id == domain_id) & (_file.status != SitemapStatus.READ)
    unread = sa.select(_file.id).where(is_unread)
    conn.execute(sitemap_listings.delete().where(sitemap_listings.c.sitemap_id.in_(unread)))
    conn.execute(sitemaps.update().where(is_unread).values(url_count=0, guessed=False))
    unlisted = set(conn.scalars(unread.where(_file.status == SitemapStatus.UNLISTED)))
    if unlisted:
        named = sa.select(pages.c.sitemap_id).where(pages.c.domain_id == domain_id).distinct()
        conn.execute(sitemaps.delete().where(_file.id.in_(unlisted - set(conn.scalars(named)))))
