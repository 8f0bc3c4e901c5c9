"""A quick look at a page, to tell what sort it is. Reading its prices is a later stage's job."""

import re
from collections import Counter
from collections.abc import Iterator
from enum import StrEnum
from itertools import islice

import orjson
from selectolax.lexbor import LexborHTMLParser, LexborNode

from pipeline_defs.extraction.document import Document
from pipeline_defs.extraction.money import find_money
from pipeline_defs.extraction.offers import PageOutcome
from pipeline_defs.extraction.reader import read_page


class Look(StrEnum):
    PRODUCT = "product"
    PLANS = "plans"
    UNCLEAR = "unclear"  # Blocked, failing, or built by scripts. Its checks will say which.
    LISTING = "listing"
    ARTICLE = "article"
    NO_OFFER = "no_offer"
    ALIAS = "alias"
    GONE = "gone"
    DISALLOWED = "disallowed"


_PERIOD = re.compile(
    r"(?i)(?:/|\b(?:per|pro|par|por|al|a)\s)\s?"
    r"(?:mo|month|monat|mois|mese?|maand|yr|year|jahr|user|seat)\b"
)
_BUY = re.compile(
    r"(?i)add to (?:cart|bag|basket|trolley)|buy (?:it )?now|in den (?:warenkorb|einkaufswagen)"
    r"|ajouter au panier|a[ñn]adir a(?:l carrito| la cesta)|aggiungi al carrello|in winkelwagen"
    r"|adicionar ao carrinho|do koszyka|в корзину|カートに"
)
_PRICING_TITLE = re.compile(
    r"(?i)\b(?:pricing|plans|prices|price list|preise|tarif[se]|precios|prezzi|preços|prijzen)\b"
)
_PRODUCT_TYPES = ("Product", "ProductGroup", "IndividualProduct", "ProductModel", "Car", "Vehicle")
_ARTICLE_TYPES = ("Article", "BlogPosting", "NewsArticle", "TechArticle", "Recipe")
_LISTING_TYPES = ("CollectionPage", "ItemList", "SearchResultsPage", "OfferCatalog")
# The classes that the shop platforms put on <body>.
_PRODUCT_BODY = re.compile(
    r"\b(?:catalog-product-view|single-product|template-product|page-product|is-ctl-product)\b"
)
_LISTING_BODY = re.compile(
    r"\b(?:catalog-category-view|tax-product_cat|post-type-archive-product|template-collection"
    r"|page-category|is-ctl-navigation)\b"
)
_MAX_CARD_CHARS = 2000
_MIN_LISTED = 3
_MAX_CARD_DEPTH = 8


def look_at(page: Document) -> Look:
    return _by_markup(page.tree) or _by_content(page)


def _by_markup(tree: LexborHTMLParser) -> Look | None:
    body_classes = (tree.body.attributes.get("class") if tree.body else None) or ""
    if _PRODUCT_BODY.search(body_classes):
        return Look.PRODUCT
    if _LISTING_BODY.search(body_classes):
        return Look.LISTING
    types = Counter(_declared_types(tree))
    products = sum(types[name] for name in _PRODUCT_TYPES)
    open_graph = tree.css_first('meta[property="og:type"]')
    og_type = (open_graph.attributes.get("content") if open_graph else None) or ""
    if og_type.lower() in ("product", "og:product", "product.item") or products == 1:
        return Look.PRODUCT
    if tree.css_first('meta[property="product:price:amount"], meta[property="og:price:amount"]'):
        return Look.PRODUCT
    if any(types[name] for name in _LISTING_TYPES) and products != 2:
        return Look.LISTING
    is_article = any(types[name] for name in _ARTICLE_TYPES) and not products
    return Look.ARTICLE if is_article and not _speaks_of_pricing(tree, "title, h1") else None


def _by_content(page: Document) -> Look:
    prices = list(islice(_prices_below_heading(page), _MIN_LISTED))
    reading = read_page(page)
    if sum(offer.period is not None for offer in reading.offers) >= 2:
        return Look.PLANS
    has_rates = len(prices) >= 2 and len(_PERIOD.findall(page.text)) >= 2
    if has_rates and _speaks_of_pricing(page.tree, "title, h1, h2, h3"):
        return Look.PLANS
    # With no heading to go by, the first prices may be a sidebar's.
    is_sure = page.tree.css_first("h1") or reading.outcome is not PageOutcome.PRICED
    if is_sure and len(prices) >= _MIN_LISTED and _is_in_card(prices[0], page):
        return Look.LISTING
    can_buy = _BUY.search(page.text) is not None
    if reading.outcome is PageOutcome.PRICED or (prices and can_buy):
        return Look.PRODUCT
    if prices or can_buy or reading.doubtful or reading.outcome is not PageOutcome.NO_PRICE:
        return Look.UNCLEAR
    return Look.NO_OFFER


def _prices_below_heading(page: Document) -> Iterator[LexborNode]:
    """Those above it, or in the footer, are on every page: the cart's total, free delivery."""
    is_below = page.tree.css_first("h1") is None
    for node in page.body.traverse(include_text=True):
        if node.tag == "footer" and node.parent == page.body:
            return
        is_below = is_below or node.tag == "h1"
        parent = node.parent if is_below and node.tag == "-text" else None
        if parent and parent.tag not in ("script", "style") and _has_money(node.text_content, page):
            yield parent


def _is_in_card(price: LexborNode, page: Document) -> bool:
    """Whether a price is in one of a row of priced cards, each linking to a page of its own."""
    node = price
    for _ in range(_MAX_CARD_DEPTH):
        parent = node.parent
        if parent is None or node.css_first("h1"):
            return False
        alike = islice((other for other in parent.iter() if other.tag == node.tag), 50)
        links = {
            link.attributes.get("href")
            for other in alike
            if (link := other.css_first("a[href]")) and _has_money(other.text(separator=" "), page)
        }
        if len(links) >= _MIN_LISTED:
            return True
        node = parent
    return False


def _has_money(text: str | None, page: Document) -> bool:
    return bool(text and find_money(text[:_MAX_CARD_CHARS], page.locale))


def _speaks_of_pricing(tree: LexborHTMLParser, headings: str) -> bool:
    return any(_PRICING_TITLE.search(node.text()) for node in tree.css(headings))


def _declared_types(tree: LexborHTMLParser) -> Iterator[str]:
    """The types of the page's outermost JSON-LD and microdata items."""
    for script in tree.css('script[type="application/ld+json"]'):
        try:
            yield from _outer_types(orjson.loads(script.text()))
        except orjson.JSONDecodeError:
            # Broken JSON-LD is common, and the first type in it is the outermost.
            yield from re.findall(r'"@type"\s*:\s*"(\w+)"', script.text())[:1]
    for node in tree.css("[itemtype]"):
        yield (node.attributes.get("itemtype") or "").rpartition("/")[2]


def _outer_types(data: object) -> Iterator[str]:
    pending = [data]
    while pending:
        item = pending.pop()
        if isinstance(item, list):
            pending.extend(item)
        elif isinstance(item, dict):
            pending.extend((item.get("@graph"), item.get("mainEntity")))
            names = item.get("@type")
            for name in names if isinstance(names, list) else [names]:
                yield str(name).rpartition("/")[2]
