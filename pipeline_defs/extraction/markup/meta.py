"""The product in Open Graph and Twitter meta tags."""

from decimal import Decimal

from pipeline_defs.extraction.currencies import currency_code
from pipeline_defs.extraction.document import Document
from pipeline_defs.extraction.markup.values import (
    Product,
    Variant,
    amount_of,
    availability_of,
    text_of,
)
from pipeline_defs.extraction.offers import Method, Offer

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
