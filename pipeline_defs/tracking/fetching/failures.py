"""Decides whether a check that did not get its page waits, is retried or fails.

It also tells a site's outage from a missing page, and keeps `site_outages`. A failure is an outage
only if the home page fails too, and so do two other tracked pages, since some sites have no home
page.
"""

import asyncio
import time
from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import partial
from http import HTTPStatus

import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import insert

from pipeline_defs.clients.web.client import BACKOFF_STATUSES, MAX_BACKOFFS, WebClient
from pipeline_defs.clients.web.response import Failure, FetchError, SiteBusyError
from pipeline_defs.db.bulk import any_of
from pipeline_defs.db.database import Database
from pipeline_defs.db.tables.catalog import CheckOutcome, ItemState, tracked_items
from pipeline_defs.db.tables.web import IS_OPEN_OUTAGE, LONG_OUTAGE, site_outages
from pipeline_defs.extraction.document import parse_page
from pipeline_defs.extraction.page_kinds import is_holding_page, is_not_found
from pipeline_defs.links.sites import home_of, site_of
from pipeline_defs.tracking.checks import Observation
from pipeline_defs.tracking.fetching import redirects
from pipeline_defs.tracking.pages import TrackedPage
from pipeline_defs.tracking.reading import FetchedPage
from pipeline_defs.tracking.retries import DeferredRetry
from pipeline_defs.work.daily import next_tick
from pipeline_defs.work.handler import Item, Retry, Store, Wait
from pipeline_defs.work.rate_limits import current_backoff
from pipeline_defs.work.worker import Worker

# Three backoffs of this length still leave time in the day to report the site as blocked.
_LONGEST_WAIT = timedelta(hours=2)
# A site that has been down this long gets one request a check. A flaky one keeps its retries.
_NO_RETRIES_AFTER = timedelta(minutes=5)
# No use retrying within seconds, but this is how a restarting server or a lost network looks.
_DOWN_FOR_NOW = (Failure.UNREACHABLE, Failure.NO_SUCH_HOST)
_OUTCOMES = {
    Failure.BLOCKED: CheckOutcome.BLOCKED,
    Failure.DISALLOWED: CheckOutcome.DISALLOWED,
    Failure.GONE: CheckOutcome.GONE,
}
_OTHER_PAGES_ASKED = 2
_PROBE_CACHE_SECS = 120
_MAX_WAIT_SECS = 120
# The site is there and has refused us, or we never asked.
_NO_SIGN_OF_AN_OUTAGE = (
    Failure.BLOCKED,
    Failure.DISALLOWED,
    Failure.REFUSED_ADDRESS,
    Failure.TOO_LARGE,
    Failure.BAD_URL,
)
_item, _outage = tracked_items.c, site_outages.c


@dataclass(frozen=True, slots=True)
class FailedCheck:
    outcome: CheckOutcome
    reason: str
    retry: DeferredRetry | None = None
    follow_up: Store | None = None


class FailurePolicy:
    def __init__(self, worker: Worker, web: WebClient) -> None:
        self._db = worker.db
        self._settings = worker.settings
        self._probe = _SiteProbe(worker.db, web)

    async def after_error(
        self, item: Item, page: TrackedPage, error: FetchError
    ) -> Retry | FailedCheck:
        may_retry = error.transient and not item.is_last_attempt
        if may_retry and await self._time_down(page) < _NO_RETRIES_AFTER:
            return Retry(error.reason)
        if _may_be_an_outage(error) and (reason := await self._probe.why_down(page)):
            return await self._in_outage(page, reason)
        is_transient = (
            error.transient or error.kind in _DOWN_FOR_NOW or error.status in BACKOFF_STATUSES
        )
        retry = DeferredRetry(site_of(page.url)) if is_transient else None
        return FailedCheck(_OUTCOMES.get(error.kind, CheckOutcome.FAILED), error.reason, retry)

    async def while_busy(self, page: TrackedPage, busy: SiteBusyError) -> Wait | FailedCheck:
        """Waits for a rate-limited site, unless its backoff is long or is one of many in a row."""
        backoff, now = await self._db.atransact(current_backoff, busy.site), self._db.now()
        longest = min(_LONGEST_WAIT, next_tick(self._settings, now) - now)
        if backoff is None or (
            backoff.count <= MAX_BACKOFFS and backoff.wait_secs < longest.total_seconds()
        ):
            return Wait(busy.wait_secs, busy.site)
        retry = DeferredRetry(busy.site, timedelta(seconds=backoff.wait_secs))
        if backoff.is_for_maintenance:
            return await self._in_outage(page, f"{busy.site} answers HTTP 503.", retry)
        reason = f"{busy.site} answers HTTP 429, and is on hold. `pricetrail retry` lifts the hold."
        return FailedCheck(CheckOutcome.BLOCKED, reason, retry)

    async def hidden_outage(
        self, fetched: FetchedPage, observation: Observation | None
    ) -> FailedCheck | None:
        """Detects an outage in which the site answers HTTP 200, but not with the page."""
        if _is_in_place_of_the_page(fetched, observation) and (
            reason := await self._probe.why_down(fetched.page)
        ):
            return await self._in_outage(fetched.page, reason)
        return None

    async def _in_outage(
        self, page: TrackedPage, reason: str, retry: DeferredRetry | None = None
    ) -> FailedCheck:
        """Ends the check as `failed`, which withdraws no offer and never retires a page."""
        now = self._db.now()
        is_long = await self._time_down(page) >= LONG_OUTAGE
        return FailedCheck(
            CheckOutcome.FAILED,
            f"The whole site is down. {reason}",
            None if is_long else retry or DeferredRetry(site_of(page.url)),
            partial(_note_outage, domain_id=page.domain_id, reason=reason, now=now),
        )

    async def _time_down(self, page: TrackedPage) -> timedelta:
        since = await self._db.atransact(_down_since, page.domain_id)
        return self._db.now() - since if since else timedelta()


def _is_in_place_of_the_page(fetched: FetchedPage, observation: Observation | None) -> bool:
    page, seen = fetched.page, (observation or fetched.reading).offers
    if seen and redirects.is_same_place(page.url, fetched.source.url):
        return False
    if is_holding_page(fetched.document) or redirects.why_gone(page, fetched.source.url, seen):
        return True
    if observation is None or observation.is_in_doubt:
        return False
    has_lost_price = observation.outcome is CheckOutcome.NO_PRICE and bool(page.current_offers)
    return has_lost_price or observation.outcome is CheckOutcome.GONE


def _may_be_an_outage(error: FetchError) -> bool:
    # A site that is put behind a password answers 401.
    return error.kind not in _NO_SIGN_OF_AN_OUTAGE or error.status == HTTPStatus.UNAUTHORIZED


class _SiteProbe:
    """Tests whether a site is down, once for all its pages that fail at about the same time."""

    def __init__(self, db: Database, web: WebClient) -> None:
        self._db = db
        self._web = web
        self._locks: dict[int, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._cache: dict[int, tuple[float, str | None]] = {}

    async def why_down(self, page: TrackedPage) -> str | None:
        """What is wrong with the home page, if the site of this failing page is down."""
        async with self._locks[page.domain_id]:
            expires_at, reason = self._cache.get(page.domain_id, (0, None))
            if expires_at <= time.monotonic():
                reason = await self._probe(page)
                self._cache[page.domain_id] = (time.monotonic() + _PROBE_CACHE_SECS, reason)
            return reason

    async def _probe(self, page: TrackedPage) -> str | None:
        reason = await self._error_at(home_of(page.url))
        if reason is None:
            return None
        for url in await self._db.atransact(_last_priced_besides, page):
            if await self._error_at(url) is None:
                return None
        return reason

    async def _error_at(self, url: str) -> str | None:
        try:
            response = await self._web.get(url, max_wait_secs=_MAX_WAIT_SECS)
        except SiteBusyError as busy:
            backoff = await self._db.atransact(current_backoff, busy.site)
            return f"{url} answers HTTP 503." if backoff and backoff.is_for_maintenance else None
        except FetchError as error:
            return error.reason if _may_be_an_outage(error) else None
        document = parse_page(response.body, response.url, response.content_type)
        if is_holding_page(document):
            return f"{url} shows a holding page."
        return f"{url} says that it does not exist." if is_not_found(document) else None


def _last_priced_besides(conn: sa.Connection, page: TrackedPage) -> list[str]:
    others = sa.select(_item.url).where(
        _item.domain_id == page.domain_id, _item.id != page.id, _item.state == ItemState.ACTIVE
    )
    in_order = others.order_by(_item.last_priced_at.desc().nulls_last(), _item.id)
    return list(conn.scalars(in_order.limit(_OTHER_PAGES_ASKED)))


def _down_since(conn: sa.Connection, domain_id: int) -> datetime | None:
    start = sa.select(_outage.started_at).where(_outage.domain_id == domain_id, IS_OPEN_OUTAGE)
    since: datetime | None = conn.scalar(start)
    return since


def _note_outage(conn: sa.Connection, domain_id: int, reason: str, now: datetime) -> None:
    """Opens the site's outage, or notes that it goes on."""
    seen = {"reason": reason, "last_seen_at": now}
    statement = insert(site_outages).values(domain_id=domain_id, started_at=now, **seen)
    conn.execute(
        statement.on_conflict_do_update(
            index_elements=["domain_id"], index_where=IS_OPEN_OUTAGE, set_=seen
        )
    )


def end_outages(conn: sa.Connection, domain_ids: Collection[int], now: datetime) -> None:
    if domain_ids:
        theirs = site_outages.update().where(_outage.domain_id == any_of(domain_ids))
        conn.execute(theirs.where(IS_OPEN_OUTAGE).values(ended_at=now))
