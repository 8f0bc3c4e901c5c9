"""The one entry point: a parsed page in, its offers out."""

import re
from dataclasses import replace

from pipeline_defs.extraction import page_kinds
from pipeline_defs.extraction.buy_box.roles import Role
from pipeline_defs.extraction.document import Document
from pipeline_defs.extraction.offers import Method, PageOutcome, Reading
from pipeline_defs.extraction.plans.gate import is_named_for_pricing
from pipeline_defs.extraction.prices import prices_of
from pipeline_defs.extraction.product_page import ProductPage, read_product_page

_CATALOGUE_NUMBER = re.compile(r"\d{5}")
_NEVER_THE_PRICE = (Role.OTHER_PRODUCT, Role.CHARGE, Role.SAVING)
_DETAILS = {Role.CHARGE, Role.SAVING, Role.STRUCK, Role.FORMER, Role.REGULAR, Role.NET, Role.UNIT}


def read_page(document: Document) -> Reading:
    """Read the prices on a page, or say why there are none."""
    product = read_product_page(document)
    # An error page may recommend products, but has no markup for one that is named as it is.
    if not (product.offers and product.has_markup) and page_kinds.is_not_found(document):
        return _nothing(document, PageOutcome.GONE, "The page says that it does not exist.")
    plans = None if _is_plainly_a_product(document, product) else _read_plans(document, product)
    if plans and _plans_win(document, plans, product):
        return plans
    if not product.offers:
        return _explain_absence(document, product)
    return _priced(document, product)


def _read_plans(document: Document, product: ProductPage) -> Reading | None:
    # Its patterns take a while to compile, and `inspect page` on a shop's page has no use for them.
    from pipeline_defs.extraction.plans.reader import read_plans

    has_clear_price = bool(product.offers) and not product.doubtful
    is_for_sale = has_clear_price and product.box.has_buy_button()
    sells_one_thing = is_for_sale or page_kinds.claims_to_be_a_product(document)
    plans = read_plans(document, sells_one_thing=sells_one_thing)
    return plans and replace(plans, is_pricing_page=True)


def _priced(document: Document, product: ProductPage) -> Reading:
    return Reading(
        outcome=PageOutcome.PRICED,
        offers=product.offers,
        title=document.title,
        confidence=product.confidence,
        doubtful=product.doubtful,
    )


def _is_plainly_a_product(document: Document, product: ProductPage) -> bool:
    """Software firms mark their pricing pages up as products too, but have no stock and no cart."""
    if not product.offers:
        return False
    if product.has_markup and _CATALOGUE_NUMBER.search(document.address.path):
        return True
    is_product = page_kinds.claims_to_be_a_product(document)
    if is_named_for_pricing(document):
        # Shops put "prices" in their titles for the search engines.
        return is_product and product.box.has_cart_control()
    first = product.offers[0]
    if product.has_markup and (first.sku or first.method in (Method.META, Method.MICRODATA)):
        return True
    is_stated = product.has_markup or first.method is not Method.BUY_BOX
    if is_product and is_stated:
        return True
    box = product.box
    if product.shown and box.says_add_to_cart():
        return True
    return box.has_cart_control() or (not product.doubtful and box.sells_at_one_price())


def _plans_win(document: Document, plans: Reading, product: ProductPage) -> bool:
    if not product.offers:
        return True
    if is_named_for_pricing(document) and not product.stated:
        # One amount picked from a pricing page would pass for the whole answer.
        return True
    amounts = {offer.amount for offer in plans.offers}
    recur = any(offer.period for offer in plans.offers)
    if product.stated:
        # A shop's table of sellers or of warranties is laid out like plans too.
        is_about_plans = is_named_for_pricing(document) or not product.shown
        return (recur and is_about_plans) or (
            len(amounts) > 1 and product.offers[0].amount in amounts
        )
    if not product.doubtful and not recur and (plans.doubtful or _are_details(plans, product)):
        return False
    return bool(plans.offers)


def _are_details(plans: Reading, product: ProductPage) -> bool:
    """A shop's filters, and its rows of list price, saving and postage, look like price lists."""
    price = product.offers[0].amount
    amounts = [offer.amount for offer in plans.offers]
    if price not in amounts:
        return True
    other = next((amount for amount in amounts if amount != price), None)
    sightings = (s for s in product.box.scan.sightings if s.amount == other)
    return any(s.role in _DETAILS or s.ends_range for s in sightings)


def _explain_absence(document: Document, product: ProductPage) -> Reading:
    opening = page_kinds.opening_text(document)
    if page_kinds.is_challenge(document, opening):
        return _nothing(document, PageOutcome.BLOCKED, "The site answered with a bot challenge.")
    if page_kinds.is_script_shell(document, opening):
        return _nothing(document, PageOutcome.NEEDS_JS, "The page is drawn by its scripts.")
    if product.is_listing or page_kinds.is_listing(document):
        return _nothing(document, PageOutcome.NO_PRICE, "The page lists several products.")
    if page_kinds.is_article(document):
        return _nothing(document, PageOutcome.NO_PRICE, "The page is an article.")

    box = product.box
    sells = (
        product.has_markup or page_kinds.claims_to_be_a_product(document) or box.has_buy_button()
    )
    if sells and page_kinds.awaits_price(document):
        return _nothing(document, PageOutcome.NEEDS_JS, "The price is filled in by a script.")
    if sells and any(sighting.role not in _NEVER_THE_PRICE for sighting in box.scan.sightings):
        reason = "The page shows amounts, but none is clearly the product's price."
        return _nothing(document, PageOutcome.NO_PRICE, reason, doubtful=True)
    if any(each.is_money for each in prices_of(document).candidates):
        reason = "The page shows amounts, but none seems to be the price of what it sells."
        return _nothing(document, PageOutcome.NO_PRICE, reason)
    return _nothing(document, PageOutcome.NO_PRICE, "The page shows no price.")


def _nothing(
    document: Document, outcome: PageOutcome, reason: str, doubtful: bool = False
) -> Reading:
    return Reading(outcome=outcome, title=document.title, reason=reason, doubtful=doubtful)
