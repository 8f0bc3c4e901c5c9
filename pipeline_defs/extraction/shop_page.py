"""Tells a shop's page or an article from a page that may list plans or services.

A trained model decides. Most of its signs cost little once the buy box has been read.
"""

import re
from collections.abc import Callable

from pipeline_defs.extraction import page_kinds, trained
from pipeline_defs.extraction.buy_box.reader import BuyBox
from pipeline_defs.extraction.buy_box.roles import Role
from pipeline_defs.extraction.document import Document
from pipeline_defs.extraction.lexicon import words
from pipeline_defs.extraction.offers import Availability, Method
from pipeline_defs.extraction.product_page import ProductPage
from pipeline_defs.extraction.trained import Features

_CATALOGUE_NUMBER = re.compile(r"\d{5}")
_CART_LINK = re.compile(rb"/(?:cart|basket|warenkorb|panier|carrito|carrello|koszyk)\b")
_CART_LINK_BYTES = 400_000
# Each searches much of the page. Together they cost nearly as much as reading its price.
_COSTLY_SIGNS: dict[str, Callable[[BuyBox], bool]] = {
    "cart_control": BuyBox.has_cart_control,
    "cart_link": lambda box: bool(_CART_LINK.search(box.scan.document.html, 0, _CART_LINK_BYTES)),
    "one_price": BuyBox.sells_at_one_price,
}


def shop_chance(document: Document, product: ProductPage, enough: float) -> float:
    """The chance, or a lower bound of it once that is `enough`."""
    model, signs = trained.load("shop_page"), _cheap_signs(document, product)
    at_worst = {name: model["weights"][name] < 0 for name in _COSTLY_SIGNS}
    if (least := trained.logistic(model, signs | at_worst)) >= enough:
        return least
    return trained.logistic(model, signs | _costly_signs(product.box))


def shop_features(document: Document, product: ProductPage) -> Features:
    return _cheap_signs(document, product) | _costly_signs(product.box)


def _costly_signs(box: BuyBox) -> Features:
    return {name: sign(box) for name, sign in _COSTLY_SIGNS.items()}


def _cheap_signs(document: Document, product: ProductPage) -> Features:
    box, first = product.box, next(iter(product.offers), None)
    path, pricing = document.address.path.lower(), words("plans.pricing")
    rates = {each.amount for each in box.scan.sightings if each.role is Role.INSTALMENT}
    title = re.split(r" [-–—|•·] ", (document.title or "").lower())
    heading = box.heading.text.lower() if box.heading else ""
    is_product = page_kinds.claims_to_be_a_product(document)
    is_rate = bool(first and first.amount in rates)
    availability = box.availability()
    return {
        "has_offer": first is not None,
        "sure_offer": first is not None and not product.doubtful and not is_rate,
        "shown": product.shown and not is_rate,
        "has_markup": product.has_markup,
        "sku": bool(first and first.sku),
        "shop_markup": bool(first and first.method in (Method.META, Method.MICRODATA)),
        "stock": availability is not None and first is not None,
        "sold_out": availability is Availability.OUT_OF_STOCK,
        "product_address": is_product,
        "catalogue_number": bool(_CATALOGUE_NUMBER.search(path)),
        "listing": page_kinds.is_listing(document),
        "goods_in_cards": product.is_listing and box.cards_shown() > 0,
        "add_to_cart": box.says_add_to_cart(),
        "unpriced_product": first is None and is_product and not rates,
        "price_beside_name": box.leads_with_its_price(),
        "article": page_kinds.is_article(document),
        "dated": "article:published_time" in document.meta,
        "long_address": min(len(re.findall(r"[^\W\d]+", path)), 8) / 4,
        "article_title": min(len(words("plans.article").findall(title[0])), 2),
        "home_page": not path.strip("/"),
        "pricing_address": bool(pricing.search(path[-24:])),
        # Shops put "prices" in their long titles for the search engines.
        "pricing_title": any(len(part) < 30 and pricing.search(part) for part in title),
        "pricing_heading": len(heading) < 40 and bool(pricing.search(heading)),
        "offer_is_a_rate": is_rate,
        "rates": min(len(rates), 3),
    }
