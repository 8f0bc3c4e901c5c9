"""Decides when a page needs the browser, and whether its rendering or its HTML is read."""

from dataclasses import replace

from pipeline_defs.clients.browser.chromium import BrowserUnavailableError
from pipeline_defs.clients.browser.client import Browser
from pipeline_defs.clients.browser.visit import Rendered
from pipeline_defs.clients.web.client import WebClient
from pipeline_defs.clients.web.response import Response
from pipeline_defs.db.database import Database
from pipeline_defs.extraction.document import parse_page
from pipeline_defs.extraction.offers import PageOutcome
from pipeline_defs.extraction.reader import read_page
from pipeline_defs.tracking.checks import Source
from pipeline_defs.tracking.findings import Look


class Renderer:
    def __init__(self, db: Database, web: WebClient, browser: Browser) -> None:
        self._db = db
        self._web = web
        self._browser = browser

    async def complete(self, look: Look, response: Response) -> Look:
        if look.reading.outcome is not PageOutcome.NEEDS_JS:
            return look

        def look_at(rendered: Rendered) -> Look:
            # Scripts fetch new prices for a page that is itself unmodified, so no ETag is kept.
            source = Source(url=rendered.url, fetched_at=look.source.fetched_at)
            document = parse_page(rendered.html, rendered.url)
            return Look(look.page, source, document, read_page(document), look.document)

        def shows_price(rendered: Rendered) -> bool:
            reading = look_at(rendered).reading
            # A price of 0 may be the placeholder that a script has yet to fill.
            return not reading.doubtful and any(offer.amount for offer in reading.offers)

        try:
            drawn = look_at(await self._browser.render(response, shows_price))
        except BrowserUnavailableError as error:
            reading = replace(look.reading, reason=f"{look.reading.reason} {error}")
            return replace(look, reading=reading)
        if drawn.reading.outcome is not PageOutcome.NEEDS_JS:
            return drawn
        reason = "The page shows no price, even after its scripts have run."
        return replace(
            drawn, reading=replace(drawn.reading, outcome=PageOutcome.NO_PRICE, reason=reason)
        )
