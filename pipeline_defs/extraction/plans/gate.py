"""Tells cheaply whether a page may hold plans, before its text is read.

One search of a shop page's HTML costs a tenth of parsing it, so the checks go from the address
to the meta tags to a few elements, and only a page that passes them all is searched.
"""

import re
from enum import Enum, auto

from pipeline_defs.extraction.document import Document
from pipeline_defs.extraction.plans import vocabulary

_PRICING_NAME = vocabulary.any_of(
    "pricing prices plans rates fees packages memberships? subscriptions? price_?list tariffs",
    "preise preisliste tarife tarifs? tarification abonnements? precios planes tarifas pre[cç]os",
    "planos prezzi piani listino prijzen tarieven priser cennik cen[ií]k hinnasto цены тарифы",
)
_PRICING_PATH = re.compile(
    rf"/(?:[\w-]{{0,30}}pricing|(?:\w{{1,12}}-){{0,2}}{_PRICING_NAME})(?:[-_]\w{{1,12}}){{0,2}}"
    r"(?:\.\w+|/[\w-]*)?/?$",
    re.IGNORECASE,
)
_PRICING_TITLE = re.compile(
    rf"\bpricing\b|(?:^|[|:–—·-] )(?:our |unsere |nos )?{_PRICING_NAME}"
    r"(?:$| [|:–—·&-]| and | und )",
    re.IGNORECASE,
)
_SHOP_PATH = re.compile(r"/(?:collections|product-category|category|categories|dp|pdp|itm)/")
_ARTICLE_PATH = re.compile(
    r"/(?:blogs?|news|articles?|posts?|guides?|reviews?|magazine?|ratgeber|forums?|threads"
    r"|20\d\d)/."
)
_ARTICLE_TITLE = re.compile(
    r"\b\d+ (?:best|top|cheapest)\b|\b(?:top|best) \d+\b|^how (?:much|to)\b|\breview(?::| \(?20)"
    r"|\bbest\b.{0,60}\b(?:in|of|for) 20\d\d|\b(?:cost|pricing|price) guide\b",
    re.IGNORECASE,
)
_OFFERING_PATH = re.compile(r"/(?:services?|solutions?|products?|features?)(?:/|$)")
_ARTICLE_TYPE = re.compile(r'"(?:BlogPosting|NewsArticle)"')
_STOCKED_PRODUCT = re.compile(r'"(?:sku|gtin\d*|mpn|itemCondition)"')
_CART = re.compile(r"add to (?:cart|bag|basket|trolley)|warenkorb|au panier|al carrito|корзину")
_RATE = re.compile(
    rb"/ ?(?:mo|month|Mo|Month|MO|yr|year|Year|user|seat|hour|hr|Monat|mois|mes|mese|maand)[ <\n*,]"
)
_PER_MONTH = {
    "de": b"ro Monat",
    "fr": b"par mois",
    "es": b"al mes",
    "it": b"al mese",
    "nl": b"er maand",
    "pt": "por mês".encode(),
}
_CART_LINK = 'a[href*="cart" i],a[href*="basket" i],a[href*="checkout" i],form[action*="cart" i]'
_MAX_ELEMENTS = 300
_FEWEST_TIERS = 3
# An article's address is a whole headline.
_MAX_HYPHENS = 4


class PageKind(Enum):
    # Its address or title says that it is about prices.
    PRICING = auto()
    # It may have a pricing section, as home and feature pages do.
    MIXED = auto()
    OTHER = auto()


def is_named_for_pricing(document: Document) -> bool:
    """Whether the page's address or title says that it is about prices. Costs microseconds."""
    return bool(
        _PRICING_PATH.search(document.address.path[-300:])
        or _PRICING_TITLE.search(document.title or "")
    )


def page_kind(document: Document, sells_one_thing: bool = False) -> PageKind:
    path = document.address.path[-300:]
    if path.rstrip("/").endswith("/pricing") and not _ARTICLE_PATH.search(path):
        return PageKind.PRICING
    if _ARTICLE_PATH.search(path) or _SHOP_PATH.search(path):
        return PageKind.OTHER
    if _has_product_price(document):
        return PageKind.OTHER
    markup = "".join(document.json_ld)
    # Firms dress their own pages as articles for the search engines.
    may_be_article = path.strip("/") and not _OFFERING_PATH.search(path)
    if may_be_article and (
        _ARTICLE_TITLE.search(document.title or "") or _ARTICLE_TYPE.search(markup)
    ):
        return PageKind.OTHER
    if is_named_for_pricing(document):
        return PageKind.PRICING
    if _sells_goods(document, markup):
        return PageKind.OTHER
    is_unlikely = _is_shop_or_blog(document, markup, sells_one_thing)
    is_worth_reading = not is_unlikely or _has_pricing_section(document)
    return PageKind.MIXED if is_worth_reading else PageKind.OTHER


def _has_product_price(document: Document) -> bool:
    return "product:price:amount" in document.meta or "og:price:amount" in document.meta


def _sells_goods(document: Document, markup: str) -> bool:
    """Software firms mark their pages up as products too, but have no stock and no cart."""
    is_typed = "product" in document.meta.get("og:type", "").lower()
    if '"Product"' in markup and (is_typed or _STOCKED_PRODUCT.search(markup)):
        return "AggregateOffer" not in markup or is_typed or _has_cart(document)
    if document.tree.css_first('[itemtype$="/Product"] [itemprop="offers"]'):
        return True
    return (is_typed or '"Product"' in markup) and _has_cart(document)


def _is_shop_or_blog(document: Document, markup: str, sells_one_thing: bool) -> bool:
    """Site builders give a cart and the article type to any page, so one on services is neither."""
    if vocabulary.SERVICES.search(f"{document.address.path[-300:]} {document.title}"):
        return False
    if (
        document.meta.get("og:type") == "article"
        and document.address.path.count("-") > _MAX_HYPHENS
    ):
        return True
    if sells_one_thing or '"Product"' in markup:
        return True
    return bool(document.tree.css_first(_CART_LINK)) or _has_cart(document)


def _has_cart(document: Document) -> bool:
    buttons = document.tree.tags("button")[:_MAX_ELEMENTS]
    return any(_CART.search(button.text(strip=True)[:80].lower()) for button in buttons)


def _has_pricing_section(document: Document) -> bool:
    headings = document.tree.css("h1,h2,h3,h4")[:_MAX_ELEMENTS]
    text = "\n".join(heading.text(separator=" ").strip()[:100] for heading in headings)
    if vocabulary.PRICING.search(text):
        return True
    if len({tier.lower() for tier in vocabulary.TIER.findall(text)}) >= _FEWEST_TIERS:
        return True
    if _PER_MONTH.get(document.language or "", b"er month") in document.html:
        return True
    return bool(_RATE.search(document.html))
