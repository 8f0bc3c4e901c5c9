"""Fetches a page, and tells whether it is unchanged since its last reading.

A product page is unchanged if its site answers a conditional request with 304, or if its content
digest is the same. Either way it is read in full at least once a week.

Some servers answer 304 wrongly, so a few of each shop's pages are also fetched in full every day.
If one has new prices, the shop is listed in `stale_caches` and gets no more conditional requests.
"""

from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, datetime, timedelta

import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import insert

from pipeline_defs.clients.web.client import WebClient
from pipeline_defs.clients.web.response import Response, SiteBusyError
from pipeline_defs.config.settings import Settings
from pipeline_defs.config.stages import Stage
from pipeline_defs.db.bulk import any_of
from pipeline_defs.db.database import Database
from pipeline_defs.db.tables.catalog import ItemKind, ItemState, tracked_items
from pipeline_defs.db.tables.web import stale_caches
from pipeline_defs.extraction.offers import MARKUP, Kind, Offer
from pipeline_defs.tracking.checks import FetchInfo
from pipeline_defs.tracking.fetching.content_digest import ContentDigester, header_shows, is_noise
from pipeline_defs.tracking.history.edits import reader_version
from pipeline_defs.tracking.pages import TrackedPage
from pipeline_defs.work.queue import enqueue_from

# A sample can miss a stale page, and a new release may read a page better.
_MAX_READING_AGE = timedelta(days=7)
_SAMPLE_SIZE = 3
_MAX_SECOND_WAIT_SECS = 60
_item = tracked_items.c


@dataclass(frozen=True, slots=True)
class ConditionalResponse:
    response: Response
    source: FetchInfo
    # The stored prices still hold, so the page need not be read.
    is_unchanged: bool
    # The page came in full, although its site says that it has not been modified.
    is_said_unmodified: bool

    def shows_stale_cache(self, page: TrackedPage, offers: Sequence[Offer]) -> bool:
        return self.is_said_unmodified and _prices(offers) != _prices(page.current_offers)


class ConditionalFetcher:
    def __init__(self, db: Database, settings: Settings, web: WebClient) -> None:
        self._db = db
        self._web = web
        self._digester = ContentDigester()
        self._always_asks_model = settings.model_use == "always"
        self._stale_sites: set[int] = set()
        self._samples: dict[tuple[int, date], set[int]] = {}

    def load(self, conn: sa.Connection, pages: Collection[TrackedPage]) -> None:
        """Looks up the sites of the pages about to be fetched, which any run may have listed."""
        if ids := {page.domain_id for page in pages if _has_validators(page)}:
            site = stale_caches.c.domain_id
            self._stale_sites.update(conn.scalars(sa.select(site).where(site == any_of(ids))))

    async def fetch(self, page: TrackedPage) -> ConditionalResponse:
        response, is_said_unmodified = await self._get(page)
        digest = self._digest(page, response)
        source = FetchInfo(
            url=response.url,
            fetched_at=self._db.now(),
            etag=response.etag,
            last_modified=response.last_modified,
            content_digest=digest,
        )
        has_same_content = (
            digest is not None
            and digest == page.state.content_digest
            and not self._is_reading_due(page)
            and _digest_covers_offers(page, response.body)
        )
        is_unchanged = response.not_modified or has_same_content
        return ConditionalResponse(response, source, is_unchanged, is_said_unmodified)

    def _digest(self, page: TrackedPage, response: Response) -> str | None:
        # What a redirect means depends on the other items too, so it is judged at each check.
        is_own_page = response.url == page.url and not response.not_modified
        if self._always_asks_model or not (is_own_page and _is_product(page)):
            return None
        context = f"{reader_version()} {response.url} {response.content_type}"
        return self._digester.digest(response.body, context)

    def _is_reading_due(self, page: TrackedPage) -> bool:
        read_at = page.state.read_at
        return read_at is None or self._db.now() - read_at >= _MAX_READING_AGE

    async def _get(self, page: TrackedPage) -> tuple[Response, bool]:
        """The reply, and whether it is a full page that its site calls unmodified."""
        state = page.state
        if not _has_validators(page) or page.domain_id in self._stale_sites:
            return await self._web.get(page.url), False
        if self._is_reading_due(page):
            response = await self._web.get(page.url)
            validators = (response.etag, response.last_modified)
            return response, validators == (state.etag, state.last_modified)
        response = await self._web.get(page.url, etag=state.etag, last_modified=state.last_modified)
        if not response.not_modified:
            return response, False
        if response.url != state.read_url:
            # It now redirects elsewhere, and that page's age says nothing of ours.
            return await self._get_again(page), False
        if page.id in await self._sample(page.domain_id):
            # Waiting would start from the 304 again, for ever under a long Crawl-delay.
            with suppress(SiteBusyError):
                return await self._get_again(page), True
        return response, False

    async def _get_again(self, page: TrackedPage) -> Response:
        return await self._web.get(page.url, max_wait_secs=_MAX_SECOND_WAIT_SECS)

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


def _is_product(page: TrackedPage) -> bool:
    """Pricing pages are always read in full: a site has few of them, and they matter most."""
    kinds = (offer.kind for offer in page.current_offers)
    return page.kind is ItemKind.PRODUCT and all(kind is Kind.PRODUCT for kind in kinds)


def _has_validators(page: TrackedPage) -> bool:
    return bool(page.state.etag or page.state.last_modified) and _is_product(page)


def _digest_covers_offers(page: TrackedPage, html: bytes) -> bool:
    """The digest keeps all markup. A price in the text may stand in a part that it drops."""
    offers = page.current_offers
    is_all_markup = not (page.state.answer or page.state.taught) and all(
        offer.method in MARKUP and not (is_noise(offer.sku or "") or is_noise(offer.name or ""))
        for offer in offers
    )
    return is_all_markup and not header_shows(html, (o.amount for o in offers if o.amount))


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
