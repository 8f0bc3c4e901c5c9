"""Reads the variant tables of Shopify, WooCommerce, Squarespace and Magento.

Their schema.org data usually gives only one of a product's prices.
"""

from collections.abc import Iterator
from decimal import Decimal
from itertools import islice

from pipeline_defs.extraction.document import Document
from pipeline_defs.extraction.markup.json_text import value_at
from pipeline_defs.extraction.markup.values import (
    MAX_OFFERS,
    Variant,
    amount_of,
    full_name,
    text_of,
)
from pipeline_defs.extraction.offers import Availability, Method, Offer

_Object = dict[str, object]
_HEAD_BYTES = 40_000
_SHOPIFY_KEYS = frozenset({"compare_at_price", "public_title", "option1", "inventory_management"})
_MAX_TABLES = 8
_MAX_TABLE_BYTES = 400_000


def read_platform_variants(document: Document, name: str | None) -> list[Variant]:
    """The main product's variants, or none. `name` is that product's."""
    classes = document.body.attributes.get("class") or ""
    # The body's classes settle most pages, which saves a search of the whole source.
    if "woocommerce" in classes:
        read = _woocommerce
    elif "catalog-product-view" in classes:
        read = _magento
    elif "sqs-" in classes or "collection-type-products" in classes:
        read = _squarespace
    elif "/products/" in document.address.path or b"hopify" in document.html[:_HEAD_BYTES]:
        read = _shopify
    elif "single-product" in classes or len(document.html) < _HEAD_BYTES:
        read = _woocommerce if b"data-product_variations" in document.html else _shopify
    else:
        return []
    return list(islice(read(document, name), MAX_OFFERS))


def _values_after(document: Document, opening: bytes) -> Iterator[object]:
    """The JSON values that follow each occurrence of `opening` in the HTML."""
    position = 0
    for _ in range(_MAX_TABLES):
        position = document.html.find(opening, position)
        if position < 0:
            return
        position += len(opening)
        # Most tables are short, and decoding the rest of the page for each would be slow.
        for length in (_MAX_TABLE_BYTES // 20, _MAX_TABLE_BYTES):
            text = document.html[position : position + length].decode(errors="replace").lstrip()
            if value := value_at(text)[0]:
                yield value
                break


def _objects(value: object) -> list[_Object]:
    entries = list(value.values()) if isinstance(value, dict) else value
    return [e for e in entries if isinstance(e, dict)] if isinstance(entries, list) else []


def _at(value: object, *path: str) -> object:
    for key in path:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def _variant(
    *,
    name: str | None,
    sku: object,
    amount: Decimal,
    regular: Decimal | None,
    in_stock: object,
    keys: tuple[str, ...],
) -> Variant:
    stock = Availability.IN_STOCK if in_stock else Availability.OUT_OF_STOCK
    offer = Offer(
        name=name,
        sku=text_of(sku),
        amount=amount,
        list_amount=regular if regular and regular > amount else None,
        availability=stock if isinstance(in_stock, bool) else None,
        method=Method.EMBEDDED_STATE,
        evidence=f"variant price: {amount:f}",
    )
    return Variant(offer=offer, keys=keys)


def _shopify(document: Document, name: str | None) -> Iterator[Variant]:
    """Shopify's analytics list the page's variants. The theme's copy adds stock and list prices."""
    if b'"variants":' not in document.html:
        return
    own = next(_values_after(document, b"var meta = "), None)
    rows = _objects(_at(own, "product", "variants"))
    ids = [row.get("id") for row in rows]
    for table in map(_objects, _values_after(document, b'"variants":')):
        is_own = table and (table[0].get("id") in ids if ids else _is_named(table[0], name))
        if is_own and len(table) >= len(rows) and _is_shopifys(table[0], document, bool(rows)):
            rows = table
            break
    for row in rows:
        if amount := _shopify_amount(row.get("price"), document):
            title = text_of(row.get("public_title", row.get("title")))
            yield _variant(
                name=full_name(name, title),
                sku=row.get("sku"),
                amount=amount,
                regular=_shopify_amount(row.get("compare_at_price"), document),
                in_stock=row.get("available"),
                keys=(text_of(row.get("id")) or "",),
            )


def _is_shopifys(row: _Object, document: Document, must_add_stock: bool) -> bool:
    """Other shops have a "variants" list too, and theirs is not in cents."""
    if must_add_stock:
        return "available" in row
    return not _SHOPIFY_KEYS.isdisjoint(row) or ("name" in row and b"Shopify" in document.html)


def _is_named(row: _Object, name: str | None) -> bool:
    own = text_of(row.get("name"))
    return not own or not name or own.casefold().startswith(name.casefold())


def _shopify_amount(value: object, document: Document) -> Decimal | None:
    # Whole numbers are hundredths, even in currencies that have no cents.
    amount = amount_of(value, document.locale, None)
    return amount.scaleb(-2) if amount and isinstance(value, int) else amount


def _woocommerce(document: Document, name: str | None) -> Iterator[Variant]:
    form = document.tree.css_first("form[data-product_variations]")
    table = form.attributes["data-product_variations"] if form is not None else None
    for row in _objects(value_at((table or "").lstrip())[0]):
        attributes = row.get("attributes")
        chosen = attributes if isinstance(attributes, dict) else {}
        choices = {key: text for key, value in chosen.items() if (text := text_of(value))}
        if amount := amount_of(row.get("display_price"), document.locale, None):
            query = "&".join(f"{key}={value}" for key, value in choices.items())
            yield _variant(
                name=full_name(name, " / ".join(choices.values())),
                sku=row.get("sku"),
                amount=amount,
                regular=amount_of(row.get("display_regular_price"), document.locale, None),
                in_stock=row.get("is_in_stock"),
                keys=(text_of(row.get("variation_id")) or "", f"?{query}"),
            )


def _squarespace(document: Document, name: str | None) -> Iterator[Variant]:
    context = next(_values_after(document, b"SQUARESPACE_CONTEXT = "), None)
    for row in _objects(_at(context, "product", "variants")):
        regular, sale = (
            amount_of(_at(row, key, "decimalValue"), document.locale, None)
            for key in ("price", "salePrice")
        )
        attributes = row.get("attributes")
        choices = map(text_of, attributes.values()) if isinstance(attributes, dict) else iter(())
        stock = _at(row, "stock", "unlimited") or _at(row, "stock", "quantity")
        if amount := (sale if row.get("onSale") else None) or regular:
            yield _variant(
                name=full_name(name, " / ".join(filter(None, choices))),
                sku=row.get("sku"),
                amount=amount,
                regular=regular,
                in_stock=None if stock is None else bool(stock),
                keys=(text_of(row.get("id")) or "",),
            )


def _magento(document: Document, name: str | None) -> Iterator[Variant]:
    config = next(_values_after(document, b'"jsonConfig":'), None) or next(
        _values_after(document, b'"spConfig":'), None
    )
    labels: dict[str, list[str]] = {}
    for attribute in _objects(_at(config, "attributes")):
        for option in _objects(attribute.get("options")):
            products = option.get("products")
            for product in products if isinstance(products, list) else ():
                labels.setdefault(text_of(product) or "", []).append(
                    text_of(option.get("label")) or ""
                )
    for product, choices in labels.items():
        final, old = (
            amount_of(_at(config, "optionPrices", product, key, "amount"), document.locale, None)
            for key in ("finalPrice", "oldPrice")
        )
        if final:
            yield _variant(
                name=full_name(name, " / ".join(choices[:5])),
                sku=_at(config, "sku", product),
                amount=final,
                regular=old,
                in_stock=None,
                keys=(product,),
            )
