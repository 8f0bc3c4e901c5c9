"""The one entry point: a parsed page in, its offers out."""

import re
from dataclasses import replace
from itertools import islice

from pipeline_defs.extraction import page_kinds
from pipeline_defs.extraction.buy_box.roles import Role
from pipeline_defs.extraction.document import Document
from pipeline_defs.extraction.offers import PageOutcome, Reading
from pipeline_defs.extraction.product_page import ProductPage, read_product_page
from pipeline_defs.extraction.shop_page import shop_chance

_NEVER_THE_PRICE = (Role.OTHER_PRODUCT, Role.CHARGE, Role.SAVING)
_SURELY_A_SHOP = 0.9
_RATE = re.compile(r"/ ?(?:mo|month|year|Monat|mois|mes|月|年)(?: ?<|\s)".encode())


def read_page(document: Document) -> Reading:
    """Read the prices on a page, or say why there are none."""
    product = read_product_page(document)
    # An error page may recommend products, but has no markup for one that is named as it is.
    if not (product.offers and product.has_markup) and page_kinds.is_not_found(document):
        return _nothing(document, PageOutcome.GONE, "The page says that it does not exist.")
    reading = _read_product(document, product)
    chance = shop_chance(document, product, enough=_SURELY_A_SHOP)
    # A buy box that is sure of its price is right more often than a reading of plans.
    is_a_shop = chance >= (0.15 if product.shown and not product.doubtful else 0.5)
    if chance >= _SURELY_A_SHOP or (is_a_shop and not _speaks_of_rates(document)):
        return reading
    # It loads NumPy and the trees, which a shop's page has no use for.
    from pipeline_defs.extraction.pricing.reader import read_plans

    plans = read_plans(document)
    if is_a_shop:
        # Software firms mark their pages up as shops do, but shops have no rival monthly rates.
        return plans if len({o.amount for o in plans.offers if o.period}) > 1 else reading
    if plans.offers or (plans.is_pricing_page and product.offers):
        return plans
    if reading.outcome is PageOutcome.NO_PRICE and not reading.doubtful:
        return replace(plans, reason=_kind_of_page(document, product) or plans.reason)
    return replace(reading, is_pricing_page=plans.is_pricing_page)


def _speaks_of_rates(document: Document) -> bool:
    """A search of the source costs a hundredth of reading the page for plans."""
    return sum(1 for _ in islice(_RATE.finditer(document.html), 2)) == 2


def _read_product(document: Document, product: ProductPage) -> Reading:
    if not product.offers:
        return _explain_absence(document, product)
    return Reading(
        outcome=PageOutcome.PRICED,
        offers=product.offers,
        title=document.title,
        confidence=product.confidence,
        doubtful=product.doubtful,
    )


def _explain_absence(document: Document, product: ProductPage) -> Reading:
    opening = page_kinds.opening_text(document)
    if page_kinds.is_challenge(document, opening):
        return _nothing(document, PageOutcome.BLOCKED, "The site answered with a bot challenge.")
    if page_kinds.is_script_shell(document, opening):
        return _nothing(document, PageOutcome.NEEDS_JS, "The page is drawn by its scripts.")
    if kind := _kind_of_page(document, product):
        return _nothing(document, PageOutcome.NO_PRICE, kind)

    box = product.box
    sells = (
        product.has_markup or page_kinds.claims_to_be_a_product(document) or box.has_buy_button()
    )
    if sells and page_kinds.awaits_price(document):
        return _nothing(document, PageOutcome.NEEDS_JS, "The price is filled in by a script.")
    if sells and any(sighting.role not in _NEVER_THE_PRICE for sighting in box.scan.sightings):
        reason = "The page shows amounts, but none is clearly the product's price."
        return replace(
            _nothing(document, PageOutcome.NO_PRICE, reason), confidence=0, doubtful=True
        )
    return _nothing(document, PageOutcome.NO_PRICE, "No price stands beside the product's name.")


def _kind_of_page(document: Document, product: ProductPage) -> str | None:
    if product.is_listing or page_kinds.is_listing(document):
        return "The page lists several products."
    return "The page is an article." if page_kinds.is_article(document) else None


def _nothing(document: Document, outcome: PageOutcome, reason: str) -> Reading:
    return Reading(outcome=outcome, title=document.title, reason=reason)
