"""Reads the products that are marked up on HTML tags: microdata, RDFa, Open Graph and Twitter."""

import re
from collections.abc import Iterable
from decimal import Decimal
from itertools import islice

from selectolax.lexbor import LexborNode

from pipeline_defs.extraction.currencies import currency_code
from pipeline_defs.extraction.document import Document
from pipeline_defs.extraction.lines import visible_lines
from pipeline_defs.extraction.markup.schema_org import Item, SchemaReader, short_name
from pipeline_defs.extraction.markup.values import (
    Product,
    Variant,
    amount_of,
    availability_of,
    text_of,
)
from pipeline_defs.extraction.money import find_money, parse_amount
from pipeline_defs.extraction.offers import Method, Offer

_PRICES = frozenset({"price", "lowprice", "highprice", "minprice"})
_VALUES = _PRICES | frozenset(
    {"name", "sku", "url", "pricecurrency", "currency", "availability", "itemcondition"}
    | {"pricetype", "productid", "color", "size"}
)
# Items of these types are left empty.
_IRRELEVANT_TYPE = re.compile(
    r"Review$|Rating|Person|Breadcrumb|Navigation|Image|Organization|Brand"
)
_MAX_ELEMENTS = 4000
_SALE_KEYS = ("product:sale_price:amount", "og:sale_price:amount")
_PRICE_KEYS = (
    "product:price:amount",
    "og:price:amount",
    "og:product:price:amount",
    "product:price",
    "og:price",
)
_LIST_KEYS = ("product:original_price:amount", "og:price:standard_amount")
_CURRENCY_KEYS = ("product:price:currency", "og:price:currency", "og:product:price:currency")


def read_microdata(document: Document) -> list[Product]:
    return _read(document, "itemprop", "itemtype", "[itemprop], [itemtype]")


def read_rdfa(document: Document) -> list[Product]:
    """RDFa differs from microdata only in its attributes' names."""
    if b' typeof="' not in document.html:
        return []
    return _read(document, "property", "typeof", "body [property], [typeof]")


def _read(document: Document, name_key: str, type_key: str, selector: str) -> list[Product]:
    nodes = {node.mem_id: node for node in document.tree.css(selector)[:_MAX_ELEMENTS]}
    roots = _read_items(document, nodes.values(), name_key, type_key)
    return SchemaReader(roots, document.locale, Method.MICRODATA).products()


def _read_items(
    document: Document, nodes: Iterable[LexborNode], name_key: str, type_key: str
) -> list[object]:
    """Build the nested items that JSON-LD would hold for the same data."""
    # Templates often close the product's element early, and leave its price in no item at all.
    stray: Item = {"@type": "offer"}
    roots: list[object] = []
    scopes: dict[int, Item] = {}
    for node in nodes:
        attributes = node.attributes
        names = [short_name(name) for name in (attributes.get(name_key) or "").split()]
        if type_key in attributes:
            kinds = attributes[type_key] or ""
            item: Item = {"@type": kinds.split()}
            scopes[node.mem_id] = {} if _IRRELEVANT_TYPE.search(kinds) else item
            if not scopes[node.mem_id]:
                continue
            owner = _scope_around(node, scopes)
            if owner and (names or "offer" in kinds.lower()):
                _add(owner, names[0] if names else "offers", item)
            else:
                roots.append(item)
        for name in _VALUES.intersection(names):
            owner = scopes.get(node.mem_id) or _scope_around(node, scopes)
            owner = stray if owner is None else owner
            if owner and name not in owner and (value := _value_of(node, name, document)):
                owner[name] = value
    return [*roots, stray] if "price" in stray else roots


def _scope_around(node: LexborNode, scopes: dict[int, Item]) -> Item | None:
    parent = node.parent
    while parent is not None:
        if parent.mem_id in scopes:
            return scopes[parent.mem_id]
        parent = parent.parent
    return None


def _add(owner: Item, name: str, item: Item) -> None:
    values = owner.setdefault(name, [])
    if isinstance(values, list):
        values.append(item)


def _value_of(node: LexborNode, name: str, document: Document) -> object:
    attributes = node.attributes
    if content := attributes.get("content") or attributes.get("value"):
        return content
    if name in ("url", "availability", "itemcondition", "pricetype"):
        return attributes.get("href") or attributes.get("resource") or node.text(deep=False)
    text = " ".join(line.text for line in islice(visible_lines(node), 3))[:300]
    if name not in _PRICES:
        return text
    # The text is written for people, so "1.226" is read by the locale, not as a machine's number.
    found = find_money(text, document.locale)
    return found[0].amount if found else parse_amount(text, document.locale)


def read_meta(document: Document) -> list[Product]:
    """At most one product: meta tags describe the page as a whole."""
    meta = document.meta
    currency = next(filter(None, (currency_code(meta.get(key)) for key in _CURRENCY_KEYS)), None)
    keys = [*_SALE_KEYS, *_PRICE_KEYS]
    keys += [
        f"twitter:data{n}" for n in "12" if meta.get(f"twitter:label{n}", "").lower() == "price"
    ]
    stated: dict[str, Decimal] = {
        key: amount
        for key in (*keys, *_LIST_KEYS)
        if (amount := amount_of(meta.get(key), document.locale, currency))
    }
    key = next((key for key in keys if key in stated), None)
    if key is None:
        return []
    highest = max(
        amount for name, amount in stated.items() if not name.startswith("twitter") or name == key
    )
    offer = Offer(
        name=text_of(meta.get("og:title")),
        sku=text_of(meta.get("product:retailer_item_id")),
        amount=stated[key],
        currency=currency,
        list_amount=highest if highest > stated[key] else None,
        availability=availability_of(meta.get("product:availability", meta.get("og:availability"))),
        method=Method.META,
        evidence=f"{key}: {text_of(meta[key])} {currency or ''}".strip(),
    )
    return [
        Product(name=offer.name, sku=offer.sku, variants=(Variant(offer=offer),), whole_page=True)
    ]
