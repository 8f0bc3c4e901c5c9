"""The stage that turns a site's pages into tracked items.

It fetches the sample pages that the choice asks for and chooses again, until the choice asks for
no more or the day's samples are used up. Samples are cached in the `pages` table.
"""

import asyncio
import time
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from datetime import datetime, timedelta
from functools import partial

import sqlalchemy as sa

from pipeline_defs.catalog.curation.choice import Choice
from pipeline_defs.catalog.curation.groups import CandidatePage, group_pages
from pipeline_defs.catalog.curation.items import load_slots, save_items
from pipeline_defs.catalog.page_types import SHOWS_PLANS, SHOWS_PRICES, PageType, classify_page
from pipeline_defs.catalog.pages import has_any_page, live_pages, update_pages
from pipeline_defs.catalog.site import (
    LinkType,
    Website,
    enqueue_sites,
    load_sites,
    lock_site,
    should_retry,
)
from pipeline_defs.catalog.urls import (
    PageRole,
    absolute_url,
    identity_of,
    role_of,
    sitemap_role,
    split_url,
    url_role,
)
from pipeline_defs.clients.web.client import WebClient
from pipeline_defs.clients.web.response import Failure, FetchError, Response, SiteBusyError
from pipeline_defs.config.stages import Stage
from pipeline_defs.db.database import Database
from pipeline_defs.db.tables.catalog import CatalogOutcome, pages, site_catalogs, sitemaps
from pipeline_defs.extraction.document import parse_page
from pipeline_defs.work.handler import Done, Handler, Item, Result, Retry, Wait
from pipeline_defs.work.queue import enqueue
from pipeline_defs.work.worker import Worker

# After this long the choice so far is stored, so that its checks can start.
_TIME_BUDGET_SECS = 60
# Going back to the queue means grouping the pages again, which on a large site takes longer.
_MAX_RATE_LIMIT_WAIT_SECS = 30
_SPARE_SAMPLES = 60  # A day, besides two for each slot.
_TODAY = timedelta(hours=20)
_SAMPLE_LIFETIME = timedelta(days=30)
_VALID_ONLY_TODAY = (PageType.UNCLEAR, PageType.GONE, PageType.DISALLOWED)  # May be transient.
_TYPE_BY_FAILURE = {Failure.GONE: PageType.GONE, Failure.DISALLOWED: PageType.DISALLOWED}


def curate_pages(worker: Worker, web: WebClient) -> Counter[str]:
    """Curates the queued sites, and those that were last curated under another limit."""
    limit = worker.settings.max_items_per_site
    worker.db.transact(enqueue_sites, Stage.PAGE_CURATION, site_catalogs.c.item_limit != limit)
    return worker.drain(_Curation(worker.db, web, limit), clients=[web])


class _Draft:
    """What a site's choice is made from. New samples are added while the stage works."""

    def __init__(
        self, db: Database, site: Website, limit: int, allows: Callable[[str], bool]
    ) -> None:
        self.site, self.loaded_at = site, db.now()
        self.slots = db.transact(load_slots, site.id, self.loaded_at)
        self._cached, sampled_today = db.transact(_load_samples, site.id, self.loaded_at)
        self.new_samples: dict[int, PageType] = {}
        self._sample_budget = 2 * limit + _SPARE_SAMPLES - sampled_today
        pricing_links = dict.fromkeys(site.company_urls(site.pricing_links), LinkType.PRICING)
        navigation = site.navigation | pricing_links
        grouped = group_pages(_live_pages(db, site.id), navigation, self.slots, limit)
        self._choose = partial(Choice, site, grouped, self.slots, limit=limit, allows=allows)

    def choose(self) -> Choice:
        return self._choose(self._cached | self.new_samples)

    def to_sample(self) -> list[CandidatePage]:
        """The pages that the choice asks for, within today's budget."""
        left = self._sample_budget - len(self.new_samples)
        return self.choose().to_sample[:left] if left > 0 else []


class _Curation(Handler[Website]):
    stage = Stage.PAGE_CURATION

    def __init__(self, db: Database, web: WebClient, limit: int) -> None:
        self._db = db
        self._web = web
        self._limit = limit
        # Grouping is pure Python, so more threads would only starve the event loop.
        self._grouping = asyncio.Semaphore(2)

    def load(self, conn: sa.Connection, keys: Sequence[int]) -> Mapping[int, Website]:
        return load_sites(conn, keys)

    async def handle(self, item: Item, site: Website) -> Result:
        try:
            allows = await self._robots_rules(site)
        except SiteBusyError as busy:
            return Wait(busy.wait_secs, str(busy))
        async with self._grouping:
            draft = await asyncio.to_thread(_Draft, self._db, site, self._limit, allows)
        try:
            is_final = await self._sample_all(item, draft)
            wait_secs, reason = 0.0, "more samples of its pages"
        except SiteBusyError as busy:
            is_final, wait_secs, reason = False, busy.wait_secs, str(busy)
        except FetchError as error:
            return Retry(error.reason)
        choice = draft.choose()
        store = partial(self._store, draft=draft, choice=choice, is_final=is_final)
        if not is_final:
            return Wait(wait_secs, reason, store)
        return Done("chosen" if choice.items else "none_chosen", store)

    async def _robots_rules(self, site: Website) -> Callable[[str], bool]:
        try:
            return (await self._web.robots(site.url)).allows
        except FetchError:
            # An outage must not change the choice. Each check obeys robots.txt in any case.
            return lambda _: True

    async def _sample_all(self, item: Item, draft: _Draft) -> bool:
        """Samples pages until the choice needs no more. False if the time budget ends first."""
        deadline = time.monotonic() + _TIME_BUDGET_SECS
        while wanted := draft.to_sample():
            for page in wanted:
                if time.monotonic() > deadline:
                    return False
                draft.new_samples[page.id] = await self._sample(item, draft.site, page)
        return True

    async def _sample(self, item: Item, site: Website, page: CandidatePage) -> PageType:
        """Raises SiteBusyError, and FetchError only if the whole site seems to be down."""
        try:
            response = await self._web.get(page.url, max_wait_secs=_MAX_RATE_LIMIT_WAIT_SECS)
        except FetchError as error:
            if should_retry(error, item) and error.kind is not Failure.SERVER_ERROR:
                raise
            return _TYPE_BY_FAILURE.get(error.kind, PageType.UNCLEAR)
        if role_of(page.parts) is not PageRole.HOME and url_role(response.url) is PageRole.HOME:
            return PageType.GONE  # Shops redirect a deleted page to the home page.
        page_type, urls = await asyncio.to_thread(_classify, response)
        own = identity_of(page.parts)
        others = [
            url
            for url in site.company_urls(urls)
            if identity_of(parts := split_url(url)) != own and role_of(parts) is not PageRole.HOME
        ]
        if page_type in SHOWS_PLANS:
            # Only a pricing page is sure to be chosen instead, so that the plans are not lost.
            others = [url for url in others if url_role(url) is PageRole.PRICING]
        may_be_alias = page_type in SHOWS_PRICES and bool(others)
        if may_be_alias and await self._db.atransact(has_any_page, site.id, others):
            return PageType.ALIAS
        return page_type

    def _store(self, conn: sa.Connection, draft: _Draft, choice: Choice, is_final: bool) -> None:
        site, now = draft.site, self._db.now()
        lock_site(conn, site.id)
        for page_type in set(draft.new_samples.values()):
            ids = [page_id for page_id, each in draft.new_samples.items() if each is page_type]
            update_pages(conn, ids, look=page_type, looked_at=now)
        is_in_use = site.id in load_sites(conn, [site.id])
        if not is_in_use or load_slots(conn, site.id, draft.loaded_at) != draft.slots:
            # A user changed something meanwhile, which this choice would overwrite.
            enqueue(conn, Stage.PAGE_CURATION, site.id, lane=site.name)
            return
        for left_out, ids in choice.page_ids_by_reason().items():
            update_pages(conn, ids, left_out=left_out)
        save_items(conn, site, draft.slots, choice.items, now)
        if not is_final:
            return
        update = site_catalogs.update().where(site_catalogs.c.domain_id == site.id)
        conn.execute(update.values(curated_at=now, item_limit=self._limit))
        if choice.is_all_disallowed:
            reason = "The site's robots.txt forbids the pages that might show prices."
            conn.execute(update.values(outcome=CatalogOutcome.DISALLOWED, reason=reason))


def _live_pages(db: Database, domain_id: int) -> Iterator[tuple[int, str, PageRole]]:
    """Reads each batch in its own transaction, so that no connection is held during grouping."""
    with db.begin() as conn:
        files = conn.execute(
            sa.select(sitemaps.c.id, sitemaps.c.url).filter_by(domain_id=domain_id)
        )
        roles = {file.id: sitemap_role(file.url) for file in files}
    after = ""
    while rows := db.transact(live_pages, domain_id, after):
        after = rows[-1].url
        for page_id, url, sitemap_id in rows:
            yield page_id, url, roles.get(sitemap_id, PageRole.UNKNOWN)


def _load_samples(
    conn: sa.Connection, domain_id: int, now: datetime
) -> tuple[dict[int, PageType], int]:
    """The samples that have not expired, by page id, and how many were taken today."""
    page = pages.c
    rows = conn.execute(
        sa.select(page.id, page.look, (page.looked_at > now - _TODAY).label("is_today"))
        .where(page.domain_id == domain_id)
        .where(page.looked_at > now - _SAMPLE_LIFETIME)
    ).all()
    valid = [row for row in rows if row.is_today or row.look not in _VALID_ONLY_TODAY]
    return {row.id: PageType(row.look) for row in valid}, sum(row.is_today for row in rows)


def _classify(response: Response) -> tuple[PageType, list[str]]:
    """The page's type, and its final and canonical URLs."""
    content_type = response.content_type or "text/html"
    if content_type.startswith(("image/", "video/", "audio/", "application/pdf")):
        return PageType.NO_OFFER, []
    document = parse_page(response.body, response.url, response.content_type)
    canonical = absolute_url(document.canonical_url or "", response.url)
    return classify_page(document), [response.url, *([canonical] if canonical else [])]
