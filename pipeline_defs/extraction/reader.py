"""The entry point of price reading: decides what kind of page this is, and returns its offers.

Every page is first read as a product page, which is cheap. A logistic regression then decides
whether it could be a pricing page, and only then is it also read for plans.
"""

import re
from collections.abc import Callable
from dataclasses import replace
from itertools import islice

from pipeline_defs.extraction import page_kinds, trained
from pipeline_defs.extraction.document import Document
from pipeline_defs.extraction.lexicon import has_word, words
from pipeline_defs.extraction.offers import Availability, Method, PageOutcome, Reading
from pipeline_defs.extraction.product.reader import ProductPage, read_product_page
from pipeline_defs.extraction.product.roles import PriceRole
from pipeline_defs.extraction.trained import Features

_NEVER_THE_PRICE = (PriceRole.OTHER_PRODUCT, PriceRole.CHARGE, PriceRole.SAVING)
_SURELY_A_SHOP = 0.9
_LISTING = "The page lists several products."
_RATE = re.compile(r"/ ?(?:mo|month|year|Monat|mois|mes|月|年)(?: ?<|\s)".encode())
_TITLE_SEPARATOR = re.compile(r" [-–—|•·] ")
_WORD = re.compile(r"[^\W\d]+")
_CATALOGUE_NUMBER = re.compile(r"\d{5}")
_CART_LINK = re.compile(rb"/(?:cart|basket|warenkorb|panier|carrito|carrello|koszyk)\b")
_HEAD_BYTES = 400_000
# Each reads more of the page, so they are computed in this order, while the answer is open.
_COSTLY_FEATURES: dict[str, Callable[[ProductPage], bool]] = {
    "add_to_cart": lambda page: page.box.says_add_to_cart(),
    "stock": lambda page: bool(page.offers) and page.box.availability is not None,
    "sold_out": lambda page: page.box.availability is Availability.OUT_OF_STOCK,
    "cart_control": lambda page: page.box.has_cart_control,
    "cart_link": lambda page: bool(_CART_LINK.search(page.box.scan.document.html, 0, _HEAD_BYTES)),
    "one_price": lambda page: page.box.sells_at_one_price(),
}


def read_page(document: Document) -> Reading:
    """Read the prices on a page, or say why there are none."""
    product = read_product_page(document)
    # An error page may recommend products, but has no markup for a product of its own.
    if not (product.offers and product.has_markup) and page_kinds.is_not_found(document):
        return _nothing(document, PageOutcome.GONE, "The page says that it does not exist.")
    reading = _read_product(document, product)
    chance = _shop_chance(document, product)
    # A buy box that is sure of its price is right more often than a reading of plans.
    is_a_shop = chance >= (0.15 if product.shown and not product.doubtful else 0.5)
    if chance >= _SURELY_A_SHOP or (is_a_shop and not _mentions_rates(document)):
        return reading
    # Imported here because NumPy and the trees are slow to load, and shops' pages need neither.
    from pipeline_defs.extraction.pricing.reader import read_plans

    plans = read_plans(document)
    if is_a_shop:
        # Software firms mark their pages up as shops do, but shops have no rival monthly rates.
        return plans if len({o.amount for o in plans.offers if o.period}) > 1 else reading
    if plans.offers or (plans.is_pricing_page and product.offers):
        return plans
    if reading.outcome is PageOutcome.NO_PRICE and not reading.doubtful:
        reason = _kind_of_page(document, product) or plans.reason
        return replace(plans, reason=reason, is_listing=reading.is_listing)
    return replace(reading, is_pricing_page=plans.is_pricing_page)


def _mentions_rates(document: Document) -> bool:
    """Whether the HTML has two rates such as "/month". This is far cheaper than reading plans."""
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
    """The outcome and reason for a page on which no product price was found."""
    opening = page_kinds.opening_text(document)
    if page_kinds.is_challenge(document, opening):
        return _nothing(document, PageOutcome.BLOCKED, "The site answered with a bot challenge.")
    if page_kinds.is_script_shell(document, opening):
        return _nothing(document, PageOutcome.NEEDS_JS, "The page is drawn by its scripts.")
    if kind := _kind_of_page(document, product):
        return replace(_nothing(document, PageOutcome.NO_PRICE, kind), is_listing=kind == _LISTING)

    box = product.box
    sells = (
        product.has_markup or page_kinds.claims_to_be_a_product(document) or box.has_buy_button()
    )
    if sells and page_kinds.awaits_price(document):
        return _nothing(document, PageOutcome.NEEDS_JS, "The price is filled in by a script.")
    if sells and any(mention.role not in _NEVER_THE_PRICE for mention in box.scan.mentions):
        reason = "The page shows amounts, but none is clearly the product's price."
        return replace(
            _nothing(document, PageOutcome.NO_PRICE, reason), confidence=0, doubtful=True
        )
    return _nothing(document, PageOutcome.NO_PRICE, "No price stands beside the product's name.")


def _kind_of_page(document: Document, product: ProductPage) -> str | None:
    if product.is_listing or page_kinds.is_listing(document):
        return _LISTING
    return "The page is an article." if page_kinds.is_article(document) else None


def _nothing(document: Document, outcome: PageOutcome, reason: str) -> Reading:
    return Reading(outcome=outcome, title=document.title, reason=reason)


def _shop_chance(document: Document, product: ProductPage) -> float:
    """The chance that the page is a shop's or an article, or a lower bound if that is sure."""
    model, features = trained.load("shop_page"), _cheap_features(document, product)
    # Each costly feature has its least favourable value until it is computed.
    features |= {name: model["weights"][name] < 0 for name in _COSTLY_FEATURES}
    for name, feature in _COSTLY_FEATURES.items():
        if (least := trained.logistic(model, features)) >= _SURELY_A_SHOP:
            return least
        features[name] = feature(product)
    return trained.logistic(model, features)


def shop_features(document: Document, product: ProductPage) -> Features:
    """All inputs of the model that tells a shop's page or an article from a pricing page."""
    cheap = _cheap_features(document, product)
    return cheap | {name: feature(product) for name, feature in _COSTLY_FEATURES.items()}


def _cheap_features(document: Document, product: ProductPage) -> Features:
    box, first = product.box, next(iter(product.offers), None)
    path = document.address.path.lower()
    rates = {each.amount for each in box.scan.mentions if each.role is PriceRole.INSTALMENT}
    title = _TITLE_SEPARATOR.split((document.title or "").lower())
    heading = box.heading.text.lower() if box.heading else ""
    is_product = page_kinds.claims_to_be_a_product(document)
    is_rate = bool(first and first.amount in rates)
    return {
        "has_offer": first is not None,
        "sure_offer": first is not None and not product.doubtful and not is_rate,
        "shown": product.shown and not is_rate,
        "has_markup": product.has_markup,
        "sku": bool(first and first.sku),
        "shop_markup": bool(first and first.method in (Method.META, Method.MICRODATA)),
        "product_address": is_product,
        "catalogue_number": bool(_CATALOGUE_NUMBER.search(path)),
        "listing": page_kinds.is_listing(document),
        "goods_in_cards": product.is_listing and box.cards_shown() > 0,
        "unpriced_product": first is None and is_product and not rates,
        "price_beside_name": box.leads_with_its_price(),
        "article": page_kinds.is_article(document),
        "dated": "article:published_time" in document.meta,
        "long_address": min(len(_WORD.findall(path)), 8) / 4,
        "article_title": min(len(words("plans.article").findall(title[0])), 2),
        "home_page": not path.strip("/"),
        "pricing_address": has_word("plans.pricing", path[-24:]),
        # Shops put "prices" in their long titles for the search engines.
        "pricing_title": any(len(part) < 30 and has_word("plans.pricing", part) for part in title),
        "pricing_heading": len(heading) < 40 and has_word("plans.pricing", heading),
        "offer_is_a_rate": is_rate,
        "rates": min(len(rates), 3),
    }
