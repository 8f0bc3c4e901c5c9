"""The SCREENSHOT stage: takes a screenshot of each new version of a pricing page.

It renders the HTML that the check saved, since the site may be serving another version by now.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from functools import partial
from http import HTTPStatus

import sqlalchemy as sa
from multidict import CIMultiDict, CIMultiDictProxy

from pipeline_defs.clients.browser.chromium import BrowserUnavailableError
from pipeline_defs.clients.browser.client import PAGES_AT_ONCE, Browser, Rendered
from pipeline_defs.clients.web.client import WebClient
from pipeline_defs.clients.web.response import FetchError, Response, SiteBusyError
from pipeline_defs.config.stages import Stage
from pipeline_defs.db.tables.catalog import ItemState, tracked_items
from pipeline_defs.db.tables.tracking import page_versions
from pipeline_defs.extraction.document import parse_page
from pipeline_defs.extraction.pricing.prices import prices_of
from pipeline_defs.links.sites import site_of
from pipeline_defs.tracking.checks import Check
from pipeline_defs.tracking.fetching.rendering import shown_amounts
from pipeline_defs.tracking.pages import KeptVersion
from pipeline_defs.tracking.versions import SAVED_CONTENT_TYPE, PageVersion, line_key
from pipeline_defs.work.handler import Done, Handler, Item, Result, Retry, Wait
from pipeline_defs.work.queue import enqueue_from
from pipeline_defs.work.worker import Worker

_version = page_versions.c
_HEADERS = CIMultiDictProxy(CIMultiDict({"Content-Type": SAVED_CONTENT_TYPE}))


def request_screenshots(conn: sa.Connection, checks: Sequence[Check]) -> None:
    """Queues the versions of pricing pages that these checks have just stored."""
    for check in checks:
        if (new := check.new_version) and new.text is not None:
            wanted = sa.select(_version.id.label("key"), sa.literal(site_of(new.url)).label("lane"))
            is_new = (_version.item_id == check.page.id) & (_version.digest == new.digest)
            enqueue_from(
                conn, Stage.SCREENSHOT, wanted.where(is_new, _version.screenshot.is_(None))
            )


def take_screenshots(worker: Worker, web: WebClient) -> Counter[str]:
    browser = Browser(worker.settings, web)
    handler = Screenshots(web, browser)
    return worker.drain(handler, clients=[web, browser], concurrency=PAGES_AT_ONCE)


class Screenshots(Handler[KeptVersion]):
    stage = Stage.SCREENSHOT

    def __init__(self, web: WebClient, browser: Browser) -> None:
        self._web = web
        self._browser = browser

    def load(self, conn: sa.Connection, keys: Sequence[int]) -> Mapping[int, KeptVersion]:
        wanted = (
            sa.select(*_version["id", "digest", "url", "packed_html"])
            .join_from(page_versions, tracked_items)
            .where(_version.id.in_(keys), tracked_items.c.state == ItemState.ACTIVE)
        )
        return {row.id: KeptVersion(**row._asdict()) for row in conn.execute(wanted)}

    async def handle(self, item: Item, subject: KeptVersion) -> Result:
        version = PageVersion.unpack(subject)
        saved = Response(subject.url, HTTPStatus.OK, _HEADERS, version.documents[0].html)
        matches = partial(_matches_version, version)
        try:
            await self._web.wait_for_slot(subject.url)
            rendered = await self._browser.render(saved, matches, takes_screenshot=True)
        except BrowserUnavailableError:
            return Done("no_browser")
        except SiteBusyError as busy:
            return Wait(busy.wait_secs, str(busy))
        except FetchError as error:
            return _retry_or_skip(item, error.reason) if error.transient else Done("failed")
        if rendered.is_partial or rendered.screenshot is None:
            return _retry_or_skip(item, f"Part of {subject.url} could not be rendered.")
        if not matches(rendered):
            return Done("differs")
        store = page_versions.update().where(_version.id == subject.id)
        return Done("taken", lambda conn: conn.execute(store, {"screenshot": rendered.screenshot}))


def _retry_or_skip(item: Item, reason: str) -> Result:
    """Never leaves dead work for a person to look at: the text and the HTML are proof enough."""
    return Done("failed") if item.is_last_attempt else Retry(reason)


def _matches_version(version: PageVersion, rendered: Rendered) -> bool:
    """Whether it shows the version's prices and no others. Scripts may have fetched newer ones."""
    kept, document = version.documents[-1], parse_page(rendered.html, rendered.url)
    shown = shown_amounts(document)
    if shown - {price.amount for price in prices_of(kept).candidates}:
        return False
    if shown_amounts(kept) and not shown:
        return False
    # Where scripts drew the version, its limits and trials may come from fetched data too.
    figures = (line.text for line in document.page.lines if any(map(str.isdigit, line.text)))
    return not version.is_rendered or all(line_key(text) in version.line_counts for text in figures)
