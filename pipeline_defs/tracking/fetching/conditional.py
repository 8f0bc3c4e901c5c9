"""Fetches a page with a conditional request, as far as its site's 304s can be believed.

A few of each shop's unmodified pages are read whole every day. If one has new prices, the shop
is listed in `stale_caches` and is sent no more conditional requests.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import date, datetime, timedelta

import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import insert

from pipeline_defs.clients.web.client import WebClient
from pipeline_defs.clients.web.response import Response, SiteBusyError
from pipeline_defs.config.stages import Stage
from pipeline_defs.db.arrays import any_of
from pipeline_defs.db.database import Database
from pipeline_defs.db.tables.catalog import ItemKind, ItemState, tracked_items
from pipeline_defs.db.tables.web import stale_caches
from pipeline_defs.extraction.offers import Kind, Offer
from pipeline_defs.tracking.pages import TrackedPage
from pipeline_defs.work.queue import enqueue_from

# A sample can miss a stale page, and a new release may read a page better.
_LONGEST_TRUST = timedelta(days=7)
_SAMPLE_SIZE = 3
_SECOND_REQUEST_PATIENCE_SECS = 60
_item = tracked_items.c


@dataclass(frozen=True, slots=True)
class ConditionalResponse:
    response: Response
    # The page came whole, although by the site's word it is as it was at the last reading.
    is_said_unmodified: bool = False

    def shows_stale_cache(self, page: TrackedPage, offers: Sequence[Offer]) -> bool:
        return self.is_said_unmodified and _prices(offers) != _prices(page.standing_offers)


class ConditionalFetcher:
    def __init__(self, db: Database, web: WebClient) -> None:
        self._db = db
        self._web = web
        self._stale_sites: set[int] = set()
        self._samples: dict[tuple[int, date], set[int]] = {}

    def load(self, conn: sa.Connection, pages: Collection[TrackedPage]) -> None:
        """Looks up the sites of the pages about to be fetched, which any run may have listed."""
        if ids := {page.domain_id for page in pages if _has_validators(page)}:
            site = stale_caches.c.domain_id
            self._stale_sites.update(conn.scalars(sa.select(site).where(site == any_of(ids))))

    async def fetch(self, page: TrackedPage) -> ConditionalResponse:
        state = page.state
        if not _has_validators(page) or page.domain_id in self._stale_sites:
            return ConditionalResponse(await self._web.get(page.url))
        if state.read_at is None or self._db.now() - state.read_at >= _LONGEST_TRUST:
            response = await self._web.get(page.url)
            validators = (response.etag, response.last_modified)
            return ConditionalResponse(response, validators == (state.etag, state.last_modified))
        response = await self._web.get(page.url, etag=state.etag, last_modified=state.last_modified)
        if not response.not_modified:
            return ConditionalResponse(response)
        if response.url != state.read_url:
            # It now redirects elsewhere, and that page's age says nothing of ours.
            return ConditionalResponse(await self._get_again(page))
        if page.id not in await self._sample(page.domain_id):
            return ConditionalResponse(response)
        try:
            return ConditionalResponse(await self._get_again(page), is_said_unmodified=True)
        except SiteBusyError:
            # Waiting would start from the 304 again, for ever under a long Crawl-delay.
            return ConditionalResponse(response)

    async def _get_again(self, page: TrackedPage) -> Response:
        return await self._web.get(page.url, max_wait_secs=_SECOND_REQUEST_PATIENCE_SECS)

    async def _sample(self, domain_id: int) -> set[int]:
        key = (domain_id, self._db.now().date())
        if key not in self._samples:
            self._samples[key] = await self._db.atransact(_choose_sample, *key)
        return self._samples[key]


def distrust(conn: sa.Connection, page: TrackedPage, now: datetime) -> None:
    """Lists the page's site, and has its other pages read again, since their 304s may be false."""
    listed = insert(stale_caches).values(domain_id=page.domain_id, url=page.url, found_at=now)
    if conn.scalar(listed.on_conflict_do_nothing().returning(stale_caches.c.domain_id)):
        others = _active_items(page.domain_id).where(_item.id != page.id)
        enqueue_from(conn, Stage.PRICE_CHECK, others)


def _has_validators(page: TrackedPage) -> bool:
    """A pricing page's are never used: a site has few of them, and they matter most."""
    state = page.state
    return (
        bool(state.etag or state.last_modified)
        and page.kind is ItemKind.PRODUCT
        and all(offer.kind is Kind.PRODUCT for offer in page.standing_offers)
    )


def _choose_sample(conn: sa.Connection, domain_id: int, day: date) -> set[int]:
    """The pages to read in full on this day. They rotate, in the same order for every run."""
    ids = conn.scalars(_active_items(domain_id).order_by(_item.id)).all()
    first = day.toordinal() * _SAMPLE_SIZE
    return {item for place, item in enumerate(ids) if (place - first) % len(ids) < _SAMPLE_SIZE}


def _active_items(domain_id: int) -> sa.Select[int]:
    is_its_own = (_item.domain_id == domain_id) & (_item.state == ItemState.ACTIVE)
    return sa.select(_item.id.label("key")).where(is_its_own)


def _prices(offers: Sequence[Offer]) -> set[tuple[object, object]]:
    return {(offer.amount, offer.availability) for offer in offers}
