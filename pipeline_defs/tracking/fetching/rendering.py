"""Decides when a page needs the browser, and whether its rendering or its HTML is read."""

from dataclasses import replace
from decimal import Decimal

from pipeline_defs.clients.browser.chromium import BrowserUnavailableError
from pipeline_defs.clients.browser.client import Browser, Rendered
from pipeline_defs.clients.web.client import WebClient
from pipeline_defs.clients.web.response import FetchError, Response
from pipeline_defs.db.database import Database
from pipeline_defs.extraction.document import Document, parse_page
from pipeline_defs.extraction.offers import Billing, Method, PageOutcome, Reading
from pipeline_defs.extraction.pricing.prices import prices_of
from pipeline_defs.extraction.pricing.switches import BILLING_ATTRIBUTE
from pipeline_defs.extraction.reader import read_page
from pipeline_defs.tracking.checks import FetchInfo
from pipeline_defs.tracking.fetching.redirects import why_gone
from pipeline_defs.tracking.fetching.render_cache import RenderCache
from pipeline_defs.tracking.reading import FetchedPage

_NO_CLEARER = "The browser showed the page less clearly than its HTML does."
_PARTLY_RENDERED = "Part of the page did not load in the browser in time."
_ONE_SIDED = "Its billing switch changed no price in the browser."


class Renderer:
    def __init__(self, db: Database, web: WebClient, browser: Browser) -> None:
        self._browser = browser
        self._cache = RenderCache(db, web)

    async def complete(self, fetched: FetchedPage, response: Response) -> FetchedPage:
        """The page to read: as fetched, or as rendered. Its state says if it is incomplete.

        Raises as the web client does if rendering fails, and the HTML has no reading to offer.
        """
        if not _needs_browser(fetched):
            return _with_incomplete_reason(fetched, None)
        if cached := await self._cache.get(fetched):
            return _better(fetched, _read_rendering(cached, fetched), cached)
        try:
            rendered = await self._browser.render(
                response,
                lambda so_far: _has_sure_price(_read_rendering(so_far, fetched).reading),
                clicks_controls=fetched.is_pricing_page,
            )
        except BrowserUnavailableError as error:
            return _with_incomplete_reason(fetched, str(error))
        except FetchError as error:
            if not (fetched.reading.offers or fetched.reading.doubtful):
                raise
            return _with_incomplete_reason(fetched, error.reason)
        in_browser = _read_rendering(rendered, fetched)
        chosen = _better(fetched, in_browser, rendered)
        amounts = shown_amounts(in_browser.document)
        # A rendering that has lost what an earlier one showed is tried again at the next check.
        has_lost_offers = chosen.page.state.why_incomplete and any(
            offer.amount not in amounts for offer in chosen.page.rendered_offers
        )
        if in_browser.is_pricing_page and not (rendered.is_partial or has_lost_offers):
            await self._cache.put(fetched, rendered, amounts)
        return chosen


def _needs_browser(fetched: FetchedPage) -> bool:
    reading = fetched.reading
    if reading.outcome in (PageOutcome.BLOCKED, PageOutcome.GONE):
        return False
    if reading.outcome is PageOutcome.NEEDS_JS:
        return True
    if not fetched.is_pricing_page:
        return False
    # Going back to the HTML would withdraw the offers that it lacks.
    if reading.is_one_sided or fetched.page.rendered_offers:
        return True
    # A script may show other amounts than its data holds, such as after a discount.
    is_shown = any(offer.amount and offer.method is not Method.JSON_LD for offer in reading.offers)
    return not (is_shown and _has_sure_price(reading)) and _has_scripts_or_styles(fetched.document)


def _has_scripts_or_styles(document: Document) -> bool:
    drawing = "script:not([type*=json]), style, link[rel~=stylesheet]"
    return document.tree.css_first(drawing) is not None


def _has_sure_price(reading: Reading) -> bool:
    # A price of 0 may be the placeholder that a script has yet to fill.
    return not reading.doubtful and any(offer.amount for offer in reading.offers)


def _read_rendering(rendered: Rendered, fetched: FetchedPage) -> FetchedPage:
    # Scripts fetch new prices for a page that is itself unmodified, so no ETag is cached.
    source = FetchInfo(url=rendered.url, fetched_at=fetched.source.fetched_at)
    document = parse_page(rendered.html, rendered.url)
    reading = read_page(document)
    if reading.outcome is PageOutcome.NEEDS_JS:
        reason = "No price could be read, even after the page's scripts have run."
        reading = replace(reading, outcome=PageOutcome.NO_PRICE, reason=reason)
    return FetchedPage(fetched.page, source, document, reading, fetched.document)


def _better(fetched: FetchedPage, in_browser: FetchedPage, rendered: Rendered) -> FetchedPage:
    if _is_worse(in_browser, fetched):
        return _with_incomplete_reason(fetched, _NO_CLEARER)
    offers, earlier = in_browser.reading.offers, fetched.page.rendered_offers
    has_both_terms = all(f'{BILLING_ATTRIBUTE}="{term}"' in rendered.html for term in Billing)
    why, unseen = None, []
    if rendered.is_partial:
        why, unseen = _PARTLY_RENDERED, list(earlier)
    elif in_browser.reading.is_one_sided and not has_both_terms:
        terms = {offer.billed for offer in offers}
        why, unseen = _ONE_SIDED, [offer for offer in earlier if offer.billed not in terms]
    rates = {(offer.amount, offer.billed) for offer in fetched.reading.offers}
    # The model may find offers that our own reader does not, so all new amounts count.
    amounts = shown_amounts(in_browser.document) - shown_amounts(fetched.document)
    added = (offer for offer in offers if (offer.amount, offer.billed) not in rates)
    amounts |= {offer.amount for offer in (*unseen, *added) if offer.amount}
    state = replace(in_browser.page.state, rendered_only=sorted(map(str, amounts)) or None)
    return _with_incomplete_reason(
        replace(in_browser, page=replace(in_browser.page, state=state)), why
    )


def _is_worse(in_browser: FetchedPage, fetched: FetchedPage) -> bool:
    if not fetched.reading.offers:
        return False
    offers = in_browser.reading.offers
    if not offers or why_gone(in_browser.page, in_browser.source.url, offers):
        return True
    return _has_sure_price(fetched.reading) and not _has_sure_price(in_browser.reading)


def shown_amounts(document: Document) -> set[Decimal]:
    shown = (each for each in prices_of(document).candidates if not each.box.hidden)
    return {each.amount for each in shown if each.is_written and each.amount}


def _with_incomplete_reason(chosen: FetchedPage, why_incomplete: str | None) -> FetchedPage:
    """An incomplete reading is never reused, since the browser may work at the next check."""
    if why_incomplete is None and chosen.page.state.why_incomplete is None:
        return chosen
    state = replace(chosen.page.state, why_incomplete=why_incomplete)
    source = chosen.source.without_validators() if why_incomplete else chosen.source
    return replace(chosen, page=replace(chosen.page, state=state), source=source)
