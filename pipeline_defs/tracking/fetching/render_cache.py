"""Caches each pricing page's last rendering, for as long as its inputs are unchanged.

The inputs are its HTML, and the scripts and data that hold its prices. Their digests ignore what
changes with every request, such as tokens, dates and banners.
"""

import re
import zlib
from collections.abc import Collection, Iterator
from datetime import timedelta
from decimal import Decimal
from http import HTTPStatus
from typing import Any
from urllib.parse import urlsplit

import sqlalchemy as sa

from pipeline_defs.clients.browser.client import Rendered
from pipeline_defs.clients.browser.network import Resource
from pipeline_defs.clients.web.client import WebClient
from pipeline_defs.clients.web.response import FetchError, Response
from pipeline_defs.db import bulk
from pipeline_defs.db.database import Database
from pipeline_defs.db.tables.tracking import page_renderings
from pipeline_defs.extraction.assisted.fingerprint import digest, mask_volatile
from pipeline_defs.extraction.document import Document
from pipeline_defs.extraction.lines import Line
from pipeline_defs.extraction.pricing.prices import prices_of
from pipeline_defs.links.sites import site_of
from pipeline_defs.tracking.reading import FetchedPage

# An hour short of a week, since a daily check may come a little earlier than the last.
_LIFETIME = timedelta(days=7, hours=-1)
# Asking for more costs the site about as much as a rendering does.
_MAX_SOURCES = 8
_BANNER_TAGS = frozenset({"nav", "footer", "aside", "dialog"})
_BANNER_MARK = re.compile(r"banner|announce|cookie|consent|promo|notice|ticker|top-?bar")
# A number that stands alone, and is too short for an id or a timestamp.
_NUMBER = re.compile(r"(?<![\w./+-])\d{1,7}(?:\.\d{1,6})?(?![\w=]|[.+-]\w)")
_TIME = re.compile(r"\d{4}-\d\d-\d\d(?:[T ][\d:.+Z]{5,20})?|\b\d\d:\d\d:\d\d\b|\b\d{10,13}\b")
_ABOUT_PRICES = re.compile(
    r"pric|prei[sx]|prix|amount|cost|plan|month|annual|year|[€£]|\$\d", re.IGNORECASE
)
# Where frameworks and hand-written switches keep the other side's amounts.
_DATA_ATTRIBUTES = ("data-", "x-", "v-", ":", "on", "props")
# A bundler names a file after its content, so that a change gives it a new address.
_HASHED_NAME = re.compile(r"[./_-](?=[a-zA-Z_]*\d)\w{8,}(?:\.\w+){1,2}$")
_MAX_DATA_BYTES = 200_000


class RenderCache:
    def __init__(self, db: Database, web: WebClient) -> None:
        self._db = db
        self._web = web

    async def get(self, fetched: FetchedPage) -> Rendered | None:
        """The last rendering, if it is recent and neither the page nor its data has changed."""
        row = await self._db.atransact(_load, fetched.page.id)
        if row is None or fetched.source.fetched_at - row.rendered_at >= _LIFETIME:
            return None
        # A surprising price must be confirmed by a fresh rendering.
        if fetched.page.state.unconfirmed or row.digest != page_digest(fetched.document):
            return None
        for url, cached in row.sources.items():
            if await self._digest_now(url) != cached:
                return None
        return Rendered(row.url, zlib.decompress(row.packed_html).decode())

    async def put(
        self, fetched: FetchedPage, rendered: Rendered, amounts: Collection[Decimal]
    ) -> None:
        """Keeps nothing for a page whose data cannot be asked for again cheaply and safely."""
        sources = price_sources(rendered, amounts)
        digests = {each.response.url: source_digest(each.response) for each in sources}
        if len(digests) > _MAX_SOURCES or any(each.method != "GET" for each in sources):
            await self._db.atransact(_remove, fetched.page.id)
            return
        values = {
            "digest": page_digest(fetched.document),
            "sources": digests,
            "url": rendered.url,
            "rendered_at": fetched.source.fetched_at,
            "packed_html": zlib.compress(rendered.html.encode(errors="replace")),
        }
        await self._db.atransact(bulk.upsert, page_renderings, item_id=fetched.page.id, **values)

    async def _digest_now(self, url: str) -> str | None:
        try:
            await self._web.check(url)
            response = await self._web.fetch_raw(url)
        except FetchError:
            return None
        return source_digest(response) if response.status == HTTPStatus.OK else None


def _load(conn: sa.Connection, item_id: int) -> sa.Row[*tuple[Any, ...]] | None:
    return conn.execute(
        page_renderings.select().where(page_renderings.c.item_id == item_id)
    ).first()


def _remove(conn: sa.Connection, item_id: int) -> None:
    conn.execute(page_renderings.delete().where(page_renderings.c.item_id == item_id))


def page_digest(document: Document) -> str:
    """Of the page's text, its scripts' addresses, and the numbers in its scripts and attributes."""
    prices = prices_of(document)
    start = next((heading.index for heading in document.page.headings), 0)
    texts = [
        mask_volatile(line.text)
        for line in document.page.lines
        if line.index >= start and not _is_in_banner(line)
    ]
    # No blanking may touch an amount, and a hero section may be called a banner too.
    amounts = [(each.amount, each.symbol) for each in prices.candidates if each.is_money]
    addresses = [script.attrs.get("src") for script in document.scripts]
    numbers = [_NUMBER.findall(_TIME.sub("", code)) for code in _inline_code(document)]
    return digest(
        [document.url, texts, amounts, list(filter(None, addresses)), *filter(None, numbers)]
    )


def price_sources(rendered: Rendered, amounts: Collection[Decimal]) -> list[Resource]:
    """The replies that can change a page's prices while its HTML stays the same."""
    site = site_of(rendered.url)
    own = [each for each in rendered.resources if site_of(each.response.url) == site]
    scripts = [each for each in own if each.is_script and _may_change_prices(each.response)]
    data = [each for each in rendered.resources if not each.is_script]
    # Payment services count in cents.
    numbers = {*amounts, *(amount * 100 for amount in amounts)}
    priced = [each for each in data if _mentions(each.response, numbers)]
    # Where no reply has a shown amount, the page may work its prices out from any.
    return scripts + (priced or [each for each in own if not each.is_script and each.response.body])


def source_digest(response: Response) -> str:
    text = _text_of(response)
    is_data = len(text) <= _MAX_DATA_BYTES and "script" not in (response.content_type or "")
    timeless = _TIME.sub("", text)
    return digest([mask_volatile(timeless), _NUMBER.findall(timeless)] if is_data else [text])


def _is_in_banner(line: Line) -> bool:
    return any(
        box.tag in _BANNER_TAGS or (len(box.span) <= 8 and _BANNER_MARK.search(box.marks))
        for box in line.box.lineage()
    )


def _inline_code(document: Document) -> Iterator[str]:
    yield from filter(_ABOUT_PRICES.search, (script.text() for script in document.scripts))
    for box in document.page.boxes:
        for name, value in box.attributes.items():
            if value and name.startswith(_DATA_ATTRIBUTES):
                yield value


def _may_change_prices(script: Response) -> bool:
    is_hashed = _HASHED_NAME.search(urlsplit(script.url).path)
    return not is_hashed and bool(_ABOUT_PRICES.search(_text_of(script)))


def _mentions(response: Response, numbers: Collection[Decimal]) -> bool:
    return any(Decimal(found[0]) in numbers for found in _NUMBER.finditer(_text_of(response)))


def _text_of(response: Response) -> str:
    return response.body.decode(errors="replace")
