"""The two stages of a site's read: finding its first sitemap, and importing all of its pages.

Each call of a handler makes one request, stores the result and goes back to the queue. So a rate
limit loses no progress, and a huge site does not hold up the others.
"""

import asyncio
from abc import abstractmethod
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict
from datetime import datetime, timedelta
from functools import partial
from urllib.parse import urljoin

import sqlalchemy as sa

from pipeline_defs.catalog.curation.items import follow_moved_pages, tracked_besides
from pipeline_defs.catalog.discovery import reads
from pipeline_defs.catalog.discovery.crawl import Crawl, lacks_menu
from pipeline_defs.catalog.discovery.reads import ReadProgress, SitemapFile
from pipeline_defs.catalog.discovery.sitemap_files import (
    REFUSALS,
    TOO_MANY_URLS,
    FetchedFile,
    FileFetcher,
    remove_unlisted,
    save_file,
)
from pipeline_defs.catalog.discovery.sitemap_parser import MAX_URLS
from pipeline_defs.catalog.pages import add_pages, as_listed
from pipeline_defs.catalog.site import Website, enqueue_sites, load_sites, lock_site, should_retry
from pipeline_defs.catalog.urls import absolute_url
from pipeline_defs.clients.browser.chromium import BrowserUnavailableError
from pipeline_defs.clients.browser.client import Browser
from pipeline_defs.clients.web.client import WebClient
from pipeline_defs.clients.web.response import Failure, FetchError, SiteBusyError
from pipeline_defs.config.settings import Settings
from pipeline_defs.config.stages import Stage
from pipeline_defs.db.database import Database
from pipeline_defs.db.tables.catalog import (
    CatalogOutcome,
    SitemapStatus,
    catalog_reads,
    site_catalogs,
)
from pipeline_defs.extraction.document import Document, parse_page
from pipeline_defs.work.handler import Done, Handler, Item, Result, Retry, Wait
from pipeline_defs.work.queue import enqueue
from pipeline_defs.work.worker import Worker

USUAL_PATHS = (
    "/sitemap.xml",
    "/sitemap_index.xml",  # Yoast
    "/wp-sitemap.xml",  # WordPress
    "/xmlsitemap.php",  # BigCommerce
    "/1_index_sitemap.xml",  # PrestaShop
    "/pub/sitemap.xml",  # Magento
    "/sitemap/sitemap.xml",
    "/sitemap.xml.gz",
    "/sitemap.txt",
)
_CONCURRENT_SITES = 16
# Under a day, so that a daily run that starts a little early still finds the site due.
_READ_INTERVAL = timedelta(hours=23)
_RETRY_INTERVAL = timedelta(hours=3)  # A short outage should not cost a new site a whole day.
# For a site with a sitemap, which reports new pages daily. Menus change far less often.
_CRAWL_INTERVAL = timedelta(days=7)

_Subject = tuple[Website, ReadProgress | None]  # None if no read of the site is under way.


def enqueue_due(db: Database, settings: Settings) -> int:
    """Queues the sites that were last read a day ago, and are not being read now."""
    catalog, now = site_catalogs.c, db.now()
    was_down = catalog.outcome == CatalogOutcome.UNREACHABLE
    is_due = (catalog.read_at <= now - _READ_INTERVAL) | (
        was_down & (catalog.read_at <= now - _RETRY_INTERVAL)
    )
    is_being_read = sa.exists().where(catalog_reads.c.domain_id == catalog.domain_id)
    return db.transact(enqueue_sites, Stage.DOMAIN_SITEMAP, is_due & ~is_being_read)


def discover_sitemaps(worker: Worker, web: WebClient) -> Counter[str]:
    enqueue_due(worker.db, worker.settings)
    return worker.drain(_Discovery(worker.db, web), clients=[web], concurrency=_CONCURRENT_SITES)


def import_sitemaps(worker: Worker, web: WebClient) -> Counter[str]:
    browser = Browser(worker.settings, web)
    handler = _Import(worker.db, web, browser)
    return worker.drain(handler, clients=[web, browser], concurrency=_CONCURRENT_SITES)


class _ReadStage(Handler[_Subject]):
    def __init__(self, db: Database, web: WebClient) -> None:
        self._db = db
        self._web = web
        self._files = FileFetcher(web)

    def load(self, conn: sa.Connection, keys: Sequence[int]) -> Mapping[int, _Subject]:
        sites = load_sites(conn, keys)
        return {key: (site, reads.load_read(conn, key)) for key, site in sites.items()}

    async def handle(self, item: Item, subject: _Subject) -> Result:
        try:
            return await self._step(item, *subject)
        except SiteBusyError as busy:
            return Wait(busy.wait_secs, str(busy))
        except FetchError as error:
            return Retry(error.reason)

    @abstractmethod
    async def _step(self, item: Item, site: Website, read: ReadProgress | None) -> Result:
        """Makes the read's next request, if it has one."""

    def give_up(self, conn: sa.Connection, key: int, error: str) -> None:
        reads.end_read(conn, key, self._db.now(), CatalogOutcome.UNREACHABLE, error)


class _Discovery(_ReadStage):
    """Tries the sitemaps that robots.txt names, and then the usual paths, until one can be read."""

    stage = Stage.DOMAIN_SITEMAP

    async def _step(self, item: Item, site: Website, read: ReadProgress | None) -> Result:
        if read is None:
            return await self._begin(item, site)
        if read.discovered or read.files_read:
            return Done("found", partial(_start_import, site=site))
        if read.next_file and read.files_failed < reads.MAX_FAILED_FILES:
            return self._save(site, await self._files.fetch(site, read.next_file, item))
        if read.guesses_tried < len(USUAL_PATHS):
            return await self._guess(item, site, read)
        outcome = read.refusal or CatalogOutcome.NO_SITEMAP
        return Done(outcome, partial(_start_import, site=site), failed=read.refusal is not None)

    async def _begin(self, item: Item, site: Website) -> Result:
        try:
            robots = await self._web.robots(site.url)
        except FetchError as error:
            if should_retry(error, item):
                raise
            outcome = REFUSALS.get(error.kind, CatalogOutcome.UNREACHABLE)
            end = partial(reads.end_read, domain_id=site.id, now=self._db.now(), outcome=outcome)
            return Done(outcome, partial(end, reason=error.reason), failed=True)
        urls = (absolute_url(text, site.url) for text in robots.sitemaps)
        named = [url for url in urls if url and not url.endswith("/robots.txt")]
        return Wait(0, "its sitemaps", partial(reads.begin_read, domain_id=site.id, named=named))

    async def _guess(self, item: Item, site: Website, read: ReadProgress) -> Result:
        url = urljoin(site.url, USUAL_PATHS[read.guesses_tried])
        fetched = None
        if url not in (read.roots or ()):
            fetched = await self._files.fetch(site, SitemapFile(url, guessed=True), item)
            if fetched.status in reads.WAS_READ:
                return self._save(site, fetched)
        return Wait(0, "its next sitemap", partial(_note_miss, site=site, read=read, miss=fetched))

    def _save(self, site: Website, fetched: FetchedFile) -> Result:
        is_found = fetched.status in reads.WAS_READ

        def store(conn: sa.Connection) -> None:
            save_file(conn, site.id, fetched, self._db.now())
            if is_found:
                _start_import(conn, site)

        return Done("found", store) if is_found else Wait(0, "its next sitemap", store)


def _note_miss(
    conn: sa.Connection, site: Website, read: ReadProgress, miss: FetchedFile | None
) -> None:
    tried = read.guesses_tried + 1
    if miss and miss.problem and miss.status is SitemapStatus.FAILED:
        # Many sites forbid or block `*.php` and `/pub/`, which says nothing about their sitemap.
        if tried == 1 or miss.refusal is None:
            reads.note_problem(conn, site.id, miss.problem, miss.refusal)
        if read.refusal and miss.refusal is not CatalogOutcome.DISALLOWED:
            tried = len(USUAL_PATHS)  # The site has refused twice, so stop guessing.
    reads.update_read(conn, site.id, guesses_tried=tried)


def _start_import(conn: sa.Connection, site: Website) -> None:
    reads.update_read(conn, site.id, discovered=True)
    enqueue(conn, Stage.SITEMAP_IMPORT, site.id, lane=site.name)


class _Import(_ReadStage):
    """Reads the remaining sitemap files, crawls the navigation, and then ends the read."""

    stage = Stage.SITEMAP_IMPORT

    def __init__(self, db: Database, web: WebClient, browser: Browser) -> None:
        super().__init__(db, web)
        self._browser = browser

    async def _step(self, item: Item, site: Website, read: ReadProgress | None) -> Result:
        if not (read and read.discovered):
            return Done("obsolete")
        now = self._db.now()
        if read.next_file and (problem := _reason_to_stop(read)):
            stop = partial(reads.abandon_files, domain_id=site.id, problem=problem)
            return Wait(0, "its pages", stop)
        if read.next_file:
            fetched = await self._files.fetch(site, read.next_file, item)
            save = partial(save_file, domain_id=site.id, fetched=fetched, now=now)
            return Wait(0, "its next sitemap", save)
        crawl = Crawl(**read.walk) if read.walk else Crawl(to_open=[site.url])
        if crawl.next_url and _needs_crawl(site, read, now):
            return await self._crawl(item, site, crawl, crawl.next_url, bool(read.urls_listed))
        outcome, _ = _outcome(read, crawl)
        finish = partial(_finish, site=site, read=read, crawl=crawl, now=now)
        return Done(outcome, finish, failed=outcome is read.refusal)

    async def _crawl(
        self, item: Item, site: Website, crawl: Crawl, url: str, has_sitemap: bool
    ) -> Result:
        is_home, failure = crawl.is_at_home, None
        try:
            page = await self._fetch_page(site, url, is_home=is_home)
            await asyncio.to_thread(crawl.visit, site, page, has_sitemap=has_sitemap)
        except FetchError as error:
            # Links decide which pages exist only on a site with no sitemap.
            if not (has_sitemap or crawl.to_search):
                failure = error
            if (failure or is_home) and should_retry(error, item):
                raise
            crawl.skip(site, is_missing=error.kind is Failure.GONE)

        def store(conn: sa.Connection) -> None:
            reads.update_read(conn, site.id, walk=asdict(crawl))
            if failure and is_home:
                reads.note_problem(conn, site.id, failure.reason, REFUSALS.get(failure.kind))
            elif failure and failure.kind not in (Failure.GONE, Failure.DISALLOWED):
                reads.note_problem(conn, site.id, failure.reason)

        return Wait(0, "the next of its home page's links", store)

    async def _fetch_page(self, site: Website, url: str, *, is_home: bool) -> Document:
        response = await self._web.get(url)
        page = await asyncio.to_thread(
            parse_page, response.body, response.url, response.content_type
        )
        if is_home and await asyncio.to_thread(lacks_menu, site, page):
            # Without a browser there are still the sitemap and the usual paths.
            with suppress(BrowserUnavailableError, FetchError):
                rendered = await self._browser.render(
                    response,
                    lambda so_far: not lacks_menu(site, parse_page(so_far.html, so_far.url)),
                )
                return parse_page(rendered.html, rendered.url)
        return page


def _reason_to_stop(read: ReadProgress) -> str | None:
    if read.urls_listed >= MAX_URLS:
        return TOO_MANY_URLS
    if read.files_failed >= reads.MAX_FAILED_FILES:
        return f"It was not asked for, since {reads.MAX_FAILED_FILES} other sitemaps had failed."
    return None


def _needs_crawl(site: Website, read: ReadProgress, now: datetime) -> bool:
    """Weekly with a sitemap, and daily without, unless the site's sitemaps only failed today."""
    if read.urls_listed:
        return site.crawled_at is None or site.crawled_at <= now - _CRAWL_INTERVAL
    return not (read.problem and read.urls_remembered)


def _outcome(read: ReadProgress, crawl: Crawl) -> tuple[CatalogOutcome, str | None]:
    if read.urls_listed:
        return CatalogOutcome.LISTED, read.problem
    if read.refusal:
        return read.refusal, read.problem
    if read.files_read:
        reason = "Its sitemaps list no page of its own."
    else:
        reason = "No sitemap was found, from its robots.txt or at the usual paths."
    if len(crawl.found) > 1:
        reason += " Its home page's links are used instead."
    return CatalogOutcome.NO_SITEMAP, f"{reason} {read.problem}" if read.problem else reason


def _finish(
    conn: sa.Connection, site: Website, read: ReadProgress, crawl: Crawl, now: datetime
) -> None:
    """Adds the linked pages, removes those that have gone, and queues the site's curation."""
    lock_site(conn, site.id)
    # If the home page failed today, the links from the last crawl still count.
    navigation = dict(crawl.navigation) if crawl.has_seen_home else site.navigation
    linked = [*navigation, *site.company_urls(site.pricing_links)]
    linked = as_listed(conn, site.id, linked) if read.urls_listed else linked + crawl.found
    linked = sorted(set(linked))
    add_pages(conn, site.id, linked, now)
    fingerprint = None
    if read.problem is None:
        if not read.urls_listed:
            # A crawl sees only part of a site, so only its checks can show a tracked page is gone.
            linked += tracked_besides(conn, site.id, linked)
        fingerprint = remove_unlisted(conn, site.id, linked, now)
    follow_moved_pages(conn, site.id)
    reads.end_read(conn, site.id, now, *_outcome(read, crawl), fingerprint)
    if crawl.has_seen_home:
        update = site_catalogs.update().filter_by(domain_id=site.id)
        conn.execute(update.values(navigation=crawl.navigation, walked_at=now))
    enqueue(conn, Stage.PAGE_CURATION, site.id, lane=site.name)
