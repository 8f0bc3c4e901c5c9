"""The stage that turns a site's pages into tracked items."""

import asyncio
import time
from collections import ChainMap, Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import datetime

import sqlalchemy as sa

from pipeline_defs.catalog.curation.choice import Choice, Policy, choose
from pipeline_defs.catalog.curation.items import Places, load_places, save_choice
from pipeline_defs.catalog.curation.look import Look
from pipeline_defs.catalog.curation.sampling import load_looks, save_looks, take_look
from pipeline_defs.catalog.curation.survey import Known, Reason, Survey, survey_pages
from pipeline_defs.catalog.curation.urls import Role, role_of, split_url
from pipeline_defs.catalog.links import Link
from pipeline_defs.catalog.navigation import load_navigation
from pipeline_defs.catalog.pages import live_pages
from pipeline_defs.catalog.site import OUT_OF_USE, Site, load_sites, lock_site
from pipeline_defs.clients.web.client import WebClient
from pipeline_defs.clients.web.response import FetchError, SiteBusyError
from pipeline_defs.config.stages import Stage
from pipeline_defs.db.database import Database
from pipeline_defs.db.tables.catalog import CatalogOutcome, site_catalogs, sitemaps
from pipeline_defs.db.tables.companies import domains
from pipeline_defs.work.handler import Done, Handler, Item, Result, Retry, Wait
from pipeline_defs.work.queue import enqueue, enqueue_from
from pipeline_defs.work.worker import Worker

# After this long the choice so far is stored, so that its checks can start.
_TURN_SECS = 60
_SPARE_LOOKS = 60


def curate_pages(worker: Worker, web: WebClient) -> Counter[str]:
    limit = worker.settings.max_items_per_site
    under_another_limit = (
        sa.select(domains.c.id.label("key"), domains.c.site.label("lane"))
        .join(site_catalogs)
        .where(site_catalogs.c.item_limit != limit, domains.c.status.not_in(OUT_OF_USE))
    )
    worker.db.transact(enqueue_from, Stage.PAGE_CURATION, under_another_limit, only_if_idle=True)
    return worker.drain(_Curation(worker.db, web, limit), clients=[web])


@dataclass
class _Draft:
    """A site's choice, while looks at its pages refine it."""

    site: Site
    made_at: datetime
    places: Places
    survey: Survey
    old_looks: dict[int, Look]
    looks_left: int
    new_looks: dict[int, Look] = field(default_factory=dict)

    def choose(self, policy: Policy) -> Choice:
        return choose(self.survey, ChainMap(self.new_looks, self.old_looks), policy)


class _Curation(Handler[Site]):
    stage = Stage.PAGE_CURATION

    def __init__(self, db: Database, web: WebClient, limit: int) -> None:
        self._db = db
        self._web = web
        self._limit = limit
        # Surveys are pure Python: more at once would only take the interpreter from the loop.
        self._surveying = asyncio.Semaphore(2)

    def load(self, conn: sa.Connection, keys: Sequence[int]) -> Mapping[int, Site]:
        return load_sites(conn, keys)

    async def handle(self, item: Item, subject: Site) -> Result:
        async with self._surveying:
            draft = await asyncio.to_thread(self._draft, subject)
        try:
            policy = await self._policy(draft)
        except SiteBusyError as busy:
            return Wait(busy.wait_secs, str(busy))
        try:
            is_final = await self._look_around(item, draft, policy)
            wait_secs, reason = 0.0, "a look at more of its pages"
        except SiteBusyError as busy:
            is_final, wait_secs, reason = False, busy.wait_secs, str(busy)
        except FetchError as error:
            return Retry(error.reason)
        choice = draft.choose(policy)

        def store(conn: sa.Connection) -> None:
            self._store(conn, draft, choice, is_final)

        if not is_final:
            return Wait(wait_secs, reason, store)
        return Done("chosen" if choice.pricing or choice.products else "none_chosen", store)

    def _draft(self, site: Site) -> _Draft:
        now = self._db.now()
        with self._db.begin() as conn:
            places = load_places(conn, site.id, now)
            looks, looks_today = load_looks(conn, site.id, now)
            navigation = load_navigation(conn, site.id)
        navigation |= dict.fromkeys(site.company_urls(site.pricing_links), Link.PRICING)
        known = Known(places.tracked, navigation, places.settled)
        survey = survey_pages(self._pages(site), known, self._limit)
        looks_left = 2 * self._limit + _SPARE_LOOKS - looks_today
        return _Draft(site, now, places, survey, looks, looks_left)

    def _pages(self, site: Site) -> Iterator[tuple[int, str, str | None]]:
        files = sa.select(sitemaps.c.id, sitemaps.c.url).where(sitemaps.c.domain_id == site.id)
        with self._db.begin() as conn:
            sitemap_urls = {row.id: row.url for row in conn.execute(files)}
        after = ""
        while rows := self._db.transact(live_pages, site.id, after):
            after = rows[-1].url
            for page_id, url, sitemap_id in rows:
                yield page_id, url, sitemap_urls.get(sitemap_id)

    async def _policy(self, draft: _Draft) -> Policy:
        site = draft.site
        limit = max(0, self._limit - draft.places.taken)
        gone = (Reason.GONE, Reason.NO_LONGER_LISTED, Reason.ALIAS)
        settled = [url for url, reason in draft.places.settled.items() if reason not in gone]
        kept = (url for url, reason in draft.places.settled.items() if reason is None)
        has_pricing = any(role_of(split_url(url)) is Role.PRICING for url in kept)
        policy = Policy(limit, site.language, site.platform, settled, has_pricing)
        # An outage must not change the choice. Each check obeys robots.txt in any case.
        with suppress(FetchError):
            return replace(policy, allows=(await self._web.robots(site.url)).allows)
        return policy

    async def _look_around(self, item: Item, draft: _Draft, policy: Policy) -> bool:
        """Look at pages until the choice wants no more. False if this turn ends first."""
        deadline = time.monotonic() + _TURN_SECS
        while draft.looks_left > 0 and (wanted := draft.choose(policy).wanted):
            for page in wanted[: draft.looks_left]:
                if time.monotonic() > deadline:
                    return False
                look = await take_look(self._db, self._web, draft.site, page, item)
                draft.new_looks[page.id] = look
                draft.looks_left -= 1
        return True

    def _store(self, conn: sa.Connection, draft: _Draft, choice: Choice, is_final: bool) -> None:
        site, now = draft.site, self._db.now()
        lock_site(conn, site.id)
        save_looks(conn, draft.new_looks, now)
        is_in_use = site.id in load_sites(conn, [site.id])
        if not is_in_use or load_places(conn, site.id, draft.made_at) != draft.places:
            # A person decided something meanwhile, and this choice does not know of it.
            enqueue(conn, Stage.PAGE_CURATION, site.id, lane=site.name)
            return
        save_choice(conn, site, draft.places, draft.survey, choice, now)
        if not is_final:
            return
        update = site_catalogs.update().where(site_catalogs.c.domain_id == site.id)
        conn.execute(update.values(curated_at=now, item_limit=self._limit))
        if not (choice.pricing or choice.products) and Reason.DISALLOWED in choice.reasons.values():
            reason = "The site's robots.txt forbids the pages that might show prices."
            conn.execute(update.values(outcome=CatalogOutcome.DISALLOWED, reason=reason))
