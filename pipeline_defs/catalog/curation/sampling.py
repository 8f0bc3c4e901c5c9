"""Fetching the pages that a choice wants a look at, and remembering what they were."""

import asyncio
from collections.abc import Mapping
from datetime import datetime, timedelta

import sqlalchemy as sa

from pipeline_defs.catalog.curation.look import SHOWS_PLANS, Look, look_at
from pipeline_defs.catalog.curation.survey import Candidate
from pipeline_defs.catalog.curation.urls import Role, identity_of, role_of, split_url
from pipeline_defs.catalog.faults import deserves_retry
from pipeline_defs.catalog.formats.listing import listed_url
from pipeline_defs.catalog.pages import is_one_of
from pipeline_defs.catalog.site import Site
from pipeline_defs.clients.web.client import WebClient
from pipeline_defs.clients.web.response import Failure, FetchError, Response
from pipeline_defs.db.database import Database
from pipeline_defs.db.tables.catalog import pages
from pipeline_defs.extraction.document import parse_page
from pipeline_defs.links.sites import spellings_of
from pipeline_defs.work.handler import Item

_LOOK_LASTS = timedelta(days=30)
_TODAY = timedelta(hours=20)
# Coming back means surveying the site again, which for a large one costs more than waiting.
_PATIENCE_SECS = 30
_LOOK_OF_FAILURE = {Failure.GONE: Look.GONE, Failure.DISALLOWED: Look.DISALLOWED}

_page = pages.c


def load_looks(conn: sa.Connection, domain_id: int, now: datetime) -> tuple[dict[int, Look], int]:
    """The looks that still hold, by page id, and how many were taken today."""
    rows = conn.execute(
        sa.select(_page.id, _page.look, _page.looked_at).where(
            _page.domain_id == domain_id, _page.looked_at > now - _LOOK_LASTS
        )
    ).all()
    today = [row for row in rows if row.looked_at > now - _TODAY]
    # A look that failed says nothing of tomorrow.
    held = [row for row in rows if row.look not in (Look.UNCLEAR, Look.GONE, Look.DISALLOWED)]
    return {row.id: Look(row.look) for row in (*held, *today)}, len(today)


def save_looks(conn: sa.Connection, looks: Mapping[int, Look], now: datetime) -> None:
    for look in set(looks.values()):
        ids = [page_id for page_id in looks if looks[page_id] is look]
        conn.execute(pages.update().where(is_one_of(ids)).values(look=look, looked_at=now))


async def take_look(db: Database, web: WebClient, site: Site, page: Candidate, item: Item) -> Look:
    """Raises SiteBusyError, and FetchError only where the whole site seems to be down."""
    try:
        response = await web.get(page.url, max_wait_secs=_PATIENCE_SECS)
    except FetchError as error:
        if deserves_retry(error, item) and error.kind is not Failure.SERVER_ERROR:
            raise
        return _LOOK_OF_FAILURE.get(error.kind, Look.UNCLEAR)
    if role_of(page.parts) is not Role.HOME and role_of(split_url(response.url)) is Role.HOME:
        return Look.GONE  # Shops send visitors from a deleted page to the home page.
    look, names = await asyncio.to_thread(_read, response)
    own = identity_of(page.parts)
    others = [
        url
        for url in site.company_urls(names)
        if identity_of(parts := split_url(url)) != own and role_of(parts) is not Role.HOME
    ]
    if look in SHOWS_PLANS:
        # Any other page might not be chosen in its stead, and the prices would be lost.
        others = [url for url in others if role_of(split_url(url)) is Role.PRICING]
    is_priced = look is Look.PRODUCT or look in SHOWS_PLANS
    if is_priced and others and await db.atransact(_lists_any, site.id, others):
        return Look.ALIAS
    return look


def _read(response: Response) -> tuple[Look, list[str]]:
    """What the page is, and the URLs that it goes by."""
    content_type = response.content_type or "text/html"
    if content_type.startswith(("image/", "video/", "audio/", "application/pdf")):
        return Look.NO_OFFER, []
    document = parse_page(response.body, response.url, response.content_type)
    canonical = listed_url(document.canonical_url or "", response.url)
    return look_at(document), [response.url, *([canonical] if canonical else [])]


def _lists_any(conn: sa.Connection, domain_id: int, urls: list[str]) -> bool:
    is_one = _page.url.in_([each for url in urls for each in spellings_of(url)])
    is_listed = (_page.domain_id == domain_id) & is_one & _page.gone_at.is_(None)
    return bool(conn.scalar(sa.select(sa.exists().where(is_listed))))
