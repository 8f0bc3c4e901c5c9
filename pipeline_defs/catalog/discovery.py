"""The first step of a site's read: find a sitemap, from robots.txt or at the usual paths."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import timedelta
from functools import partial
from urllib.parse import urljoin

import sqlalchemy as sa

from pipeline_defs.catalog import reads
from pipeline_defs.catalog.faults import deserves_retry, refusal_of
from pipeline_defs.catalog.files import SITES_AT_ONCE, Fetched, FileFetcher
from pipeline_defs.catalog.formats.listing import listed_url
from pipeline_defs.catalog.listings import save_file
from pipeline_defs.catalog.reads import Read, SitemapFile
from pipeline_defs.catalog.site import OUT_OF_USE, Site, load_sites
from pipeline_defs.clients.web.client import WebClient
from pipeline_defs.clients.web.response import FetchError, SiteBusyError
from pipeline_defs.config.settings import Settings
from pipeline_defs.config.stages import Stage
from pipeline_defs.db.database import Database
from pipeline_defs.db.tables.catalog import (
    CatalogOutcome,
    SitemapStatus,
    catalog_reads,
    site_catalogs,
)
from pipeline_defs.db.tables.companies import domains
from pipeline_defs.work.handler import Done, Handler, Item, Result, Retry, Wait
from pipeline_defs.work.queue import enqueue, enqueue_from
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
# Under a day, so that a daily run that starts a little early still finds it due.
_READ_AGAIN_AFTER = timedelta(hours=23)
_TRY_AGAIN_AFTER = timedelta(hours=3)  # A short outage should not cost a new site a whole day.


def discover_sitemaps(worker: Worker, web: WebClient) -> Counter[str]:
    enqueue_due(worker.db, worker.settings)
    return worker.drain(_Discovery(worker.db, web), clients=[web], concurrency=SITES_AT_ONCE)


def enqueue_due(db: Database, settings: Settings) -> int:
    """Queue the sites that were last read a day ago, and are not being read."""
    catalog, now = site_catalogs.c, db.now()
    was_down = catalog.outcome == CatalogOutcome.UNREACHABLE
    is_due = (catalog.read_at <= now - _READ_AGAIN_AFTER) | (
        was_down & (catalog.read_at <= now - _TRY_AGAIN_AFTER)
    )
    due = (
        sa.select(domains.c.id.label("key"), domains.c.site.label("lane"))
        .join(site_catalogs)
        .where(is_due, domains.c.status.not_in(OUT_OF_USE))
        .where(~sa.exists().where(catalog_reads.c.domain_id == domains.c.id))
    )
    return db.transact(enqueue_from, Stage.DOMAIN_SITEMAP, due, only_if_idle=True)


@dataclass(frozen=True)
class _Subject:
    site: Site
    read: Read | None


class _Discovery(Handler[_Subject]):
    """Each turn makes one request and stores what it learned, so that a wait loses nothing."""

    stage = Stage.DOMAIN_SITEMAP

    def __init__(self, db: Database, web: WebClient) -> None:
        self._db = db
        self._web = web
        self._files = FileFetcher(web)

    def load(self, conn: sa.Connection, keys: Sequence[int]) -> Mapping[int, _Subject]:
        sites = load_sites(conn, keys)
        return {key: _Subject(site, reads.load_read(conn, key)) for key, site in sites.items()}

    async def handle(self, item: Item, subject: _Subject) -> Result:
        site, read = subject.site, subject.read
        try:
            if read is None:
                return await self._begin(item, site)
            if read.discovered or read.files_read:
                return Done("found", partial(_hand_over, site=site))
            if read.next_file and read.files_failed < reads.MAX_FAILED_FILES:
                fetched = await self._files.fetch(site, read.next_file, item)
                return self._after(site, fetched)
            if read.guesses_tried < len(USUAL_PATHS):
                return await self._guess(item, site, read)
        except SiteBusyError as busy:
            return Wait(busy.wait_secs, str(busy))
        except FetchError as error:
            return Retry(error.reason)
        outcome = read.refusal or CatalogOutcome.NO_SITEMAP
        return Done(outcome, partial(_hand_over, site=site), failed=read.refusal is not None)

    def give_up(self, conn: sa.Connection, key: int, error: str) -> None:
        reads.end_read(conn, key, self._db.now(), CatalogOutcome.UNREACHABLE, error)

    async def _begin(self, item: Item, site: Site) -> Result:
        try:
            robots = await self._web.robots(site.url)
        except FetchError as error:
            if deserves_retry(error, item):
                raise
            outcome = refusal_of(error) or CatalogOutcome.UNREACHABLE
            end = partial(reads.end_read, domain_id=site.id, now=self._db.now(), outcome=outcome)
            return Done(outcome, partial(end, reason=error.reason), failed=True)
        urls = (listed_url(text, site.url) for text in robots.sitemaps)
        named = [url for url in urls if url and not url.endswith("/robots.txt")]
        return Wait(0, "its sitemaps", partial(reads.begin_read, site=site, named=named))

    def _after(self, site: Site, fetched: Fetched) -> Result:
        def store(conn: sa.Connection) -> None:
            save_file(conn, site, fetched, self._db.now())
            if is_found:
                _hand_over(conn, site)

        is_found = fetched.status in reads.WAS_READ
        return Done("found", store) if is_found else Wait(0, "its next sitemap", store)

    async def _guess(self, item: Item, site: Site, read: Read) -> Result:
        url = urljoin(site.url, USUAL_PATHS[read.guesses_tried])
        fetched = None
        if url not in read.roots:
            fetched = await self._files.fetch(site, SitemapFile(url, guessed=True), item)
            if fetched.status in reads.WAS_READ:
                return self._after(site, fetched)
        return Wait(0, "its next sitemap", partial(_note_miss, site=site, read=read, miss=fetched))


def _note_miss(conn: sa.Connection, site: Site, read: Read, miss: Fetched | None) -> None:
    tried = read.guesses_tried + 1
    # Many sites forbid or wall off `*.php` and `/pub/`, which says nothing of their sitemap.
    if miss and miss.problem and miss.status is SitemapStatus.FAILED:
        if tried == 1 or miss.refusal is None:
            reads.note_problem(conn, site.id, miss.problem, miss.refusal)
        if read.refusal and miss.refusal is not CatalogOutcome.DISALLOWED:
            tried = len(USUAL_PATHS)  # Turned away twice.
    reads.update_read(conn, site.id, guesses_tried=tried)


def _hand_over(conn: sa.Connection, site: Site) -> None:
    reads.update_read(conn, site.id, discovered=True)
    enqueue(conn, Stage.SITEMAP_IMPORT, site.id, lane=site.name)
