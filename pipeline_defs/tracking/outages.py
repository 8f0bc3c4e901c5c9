"""Tells a site that is down from a page that has gone, and keeps `site_outages`.

A page's failure is an outage only if the home page fails too. Some sites have no home page, so
one of their other tracked pages that still answers also shows that the site is up.
"""

import asyncio
import time
from collections import defaultdict
from collections.abc import Collection
from datetime import datetime
from http import HTTPStatus

import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import insert

from pipeline_defs.clients.web.client import WebClient
from pipeline_defs.clients.web.failures import Failure, FetchError, SiteBusyError
from pipeline_defs.db.arrays import any_of
from pipeline_defs.db.database import Database
from pipeline_defs.db.tables.catalog import ItemState, tracked_items
from pipeline_defs.db.tables.fetching import IS_OPEN_OUTAGE, site_outages
from pipeline_defs.extraction.document import parse_page
from pipeline_defs.extraction.holding_pages import is_holding_page
from pipeline_defs.extraction.page_kinds import is_not_found
from pipeline_defs.sites import home_of
from pipeline_defs.tracking.pages import TrackedPage
from pipeline_defs.work.site_holds import hold_on

_OTHER_PAGES_ASKED = 2
_VERDICT_SECS = 120
_PATIENCE_SECS = 120
# The site is there and has refused us, or we never asked.
_NO_SIGN_OF_AN_OUTAGE = (
    Failure.BLOCKED,
    Failure.DISALLOWED,
    Failure.REFUSED_ADDRESS,
    Failure.TOO_LARGE,
    Failure.BAD_URL,
)
_item, _outage = tracked_items.c, site_outages.c


def may_be_an_outage(error: FetchError) -> bool:
    # A site that is put behind a password answers 401.
    return error.kind not in _NO_SIGN_OF_AN_OUTAGE or error.status == HTTPStatus.UNAUTHORIZED


class SiteProbe:
    """Asks whether a site is down, once for all its pages that fail at about the same time."""

    def __init__(self, db: Database, web: WebClient) -> None:
        self._db = db
        self._web = web
        self._locks: dict[int, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._verdicts: dict[int, tuple[float, str | None]] = {}

    async def why_down(self, page: TrackedPage) -> str | None:
        """What is wrong with the home page, if the site of this failing page is down."""
        async with self._locks[page.domain_id]:
            expires_at, reason = self._verdicts.get(page.domain_id, (0, None))
            if expires_at <= time.monotonic():
                reason = await self._probe(page)
                self._verdicts[page.domain_id] = (time.monotonic() + _VERDICT_SECS, reason)
            return reason

    async def _probe(self, page: TrackedPage) -> str | None:
        reason = await self._fault_of(home_of(page.url))
        if reason is None:
            return None
        for url in await self._db.atransact(_last_priced_besides, page):
            if await self._fault_of(url) is None:
                return None
        return reason

    async def _fault_of(self, url: str) -> str | None:
        try:
            response = await self._web.get(url, patience_secs=_PATIENCE_SECS)
        except SiteBusyError as busy:
            hold = await self._db.atransact(hold_on, busy.site)
            return f"{url} answers HTTP 503." if hold and hold.is_for_maintenance else None
        except FetchError as error:
            return error.reason if may_be_an_outage(error) else None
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


def down_since(conn: sa.Connection, domain_id: int) -> datetime | None:
    start = sa.select(_outage.started_at).where(_outage.domain_id == domain_id, IS_OPEN_OUTAGE)
    since: datetime | None = conn.scalar(start)
    return since


def note(conn: sa.Connection, domain_id: int, reason: str, now: datetime) -> None:
    """Opens the site's outage, or notes that it goes on."""
    seen = {"reason": reason, "last_seen_at": now}
    statement = insert(site_outages).values(domain_id=domain_id, started_at=now, **seen)
    conn.execute(
        statement.on_conflict_do_update(
            index_elements=["domain_id"], index_where=IS_OPEN_OUTAGE, set_=seen
        )
    )


def end(conn: sa.Connection, domain_ids: Collection[int], now: datetime) -> None:
    if domain_ids:
        theirs = site_outages.update().where(_outage.domain_id == any_of(domain_ids))
        conn.execute(theirs.where(IS_OPEN_OUTAGE).values(ended_at=now))
