"""Products in the state that a page hands to its scripts (Next.js, Nuxt, Redux and the like).

Such state has no standard, so a product is any object with a name and a price under one of the
usual keys. The caller keeps only one that is named as the page is.
"""

import re
from collections.abc import Iterator
from decimal import Decimal
from functools import lru_cache
from itertools import islice

from pipeline_defs.extraction.currencies import PageLocale, currency_code, minor_digits
from pipeline_defs.extraction.document import Document
from pipeline_defs.extraction.lexicon import anywhere, listed
from pipeline_defs.extraction.markup.json_text import salvage, value_at
from pipeline_defs.extraction.markup.values import (
    MAX_OFFERS,
    Product,
    Variant,
    amount_of,
    full_name,
    text_of,
)
from pipeline_defs.extraction.offers import Availability, Method, Offer

_Object = dict[str, object]

_PRICE_KEYS = (*listed("shops.main-price-keys"), *listed("shops.other-price-keys"))
_INNER_KEYS = (*_PRICE_KEYS, *listed("shops.amount-keys"))
_ASSIGNMENT = re.compile(r"""[=(]\s?(?=\{\s*"|\[\s*\{\s*")|JSON\.parse\((?=")""")
_FLIGHT_CHUNK = re.compile(r'__next_f\.push\(\[1,\s?(?=")')
_FLIGHT_ROW = re.compile(r"^[0-9a-f]{1,5}:(?=[\[{])", re.MULTILINE)
_PRICE_FIELD = re.compile(r"""[pP]rice['"]?\s*:\s*['"]?\d""")
_PLAIN_WORD = re.compile(r"[A-Za-z0-9]+")
_MAX_LITERAL_LENGTH = 8000
_CONTAINERS = (dict, list)
_MAX_OBJECTS = 40_000
_MAX_VALUES_PER_SCRIPT = 40
_MAX_SCRIPT_LENGTH = 3_000_000


def read_state(document: Document, names: list[str]) -> list[Product]:
    """Every object in the page's scripts that looks like a priced product.

    `names` are the page's names for itself. They save reading scripts about other things.
    """
    longest = (max(_PLAIN_WORD.findall(name), key=len, default="") for name in names)
    words = {form for word in longest for form in (word, word.title(), word.lower())}
    products: list[Product] = []
    for item, is_listed in islice(_objects(list(_states(document, words))), _MAX_OBJECTS):
        if len(products) < 200 and (product := _product(item, is_listed, document.locale)):
            products.append(product)
    return products


def _states(document: Document, words: set[str]) -> Iterator[object]:
    flight: list[str] = []
    for script in document.scripts:
        kind = (script.attrs.get("type") or "").lower()
        text = script.text()[:_MAX_SCRIPT_LENGTH]
        if chunk := _FLIGHT_CHUNK.search(text, 0, 200):
            flight.append(str(value_at(text, chunk.end())[0] or ""))
        elif (
            "rice" not in text
            or "ld+json" in kind
            or (words and not any(word in text for word in words))
        ):
            continue
        elif "json" in kind:
            value = value_at(text.lstrip())[0]
            yield _unflattened(value) if script.id == "__NUXT_DATA__" else value
        else:
            values = list(_values_after(_ASSIGNMENT, text, _MAX_VALUES_PER_SCRIPT))
            # Analytics tags are written as JavaScript rather than JSON.
            is_literal = (
                not values and len(text) < _MAX_LITERAL_LENGTH and _PRICE_FIELD.search(text)
            )
            yield salvage(text) if is_literal else values
    # Next.js's app router streams its state as numbered rows, cut anywhere into chunks.
    yield from _values_after(_FLIGHT_ROW, "".join(flight), 10 * _MAX_VALUES_PER_SCRIPT)


def _unflattened(table: object) -> object:
    """Nuxt writes its state as one list, in which every member is the index of its value."""
    if not isinstance(table, list):
        return None

    def resolve(item: _Object, depth: int) -> _Object:
        members = (
            (key, index) for key, index in islice(item.items(), 60) if isinstance(index, int)
        )
        values = ((key, table[index]) for key, index in members if 0 <= index < len(table))
        return {
            key: resolve(value, depth - 1) if isinstance(value, dict) else value
            for key, value in values
            if not isinstance(value, list)
            and (
                not isinstance(value, dict)
                or (depth and key.lower().replace("_", "") in _INNER_KEYS)
            )
        }

    priced = (item for item in table if isinstance(item, dict) and "rice" in " ".join(item))
    return [resolve(item, 2) for item in islice(priced, 200)]


def _values_after(opening: re.Pattern[str], text: str, limit: int) -> Iterator[object]:
    position = 0
    for _ in range(limit):
        if not (found := opening.search(text, position)):
            return
        value, position = value_at(text, found.end())
        if text.find("rice", found.end(), position) >= 0:
            yield value_at(value.lstrip())[0] if isinstance(value, str) else value


def _objects(states: list[object]) -> Iterator[tuple[_Object, bool]]:
    stack: list[tuple[object, bool]] = [(state, False) for state in reversed(states)]
    while stack:
        value, is_listed = stack.pop()
        if isinstance(value, list):
            stack += [(v, is_listed) for v in reversed(value) if isinstance(v, _CONTAINERS)]
        elif isinstance(value, dict):
            yield value, is_listed
            stack.extend(
                (child, is_listed or _holds_a_listing(key))
                for key, child in reversed(value.items())
                if child and isinstance(child, _CONTAINERS) and key != "variants"
            )


@lru_cache(maxsize=4096)
def _holds_a_listing(key: str) -> bool:
    return anywhere("shops.listing-keys").search(key.lower()) is not None


def _plain_keys(item: _Object) -> _Object:
    return {key.lower().replace("_", ""): value for key, value in item.items()}


def _first(item: _Object, entry: str) -> object:
    return next((item[key] for key in listed(entry) if item.get(key) is not None), None)


def _product(raw: _Object, is_listed: bool, locale: PageLocale) -> Product | None:
    joined_keys = " ".join(raw)
    if "rice" not in joined_keys and "ricing" not in joined_keys and "variants" not in raw:
        return None
    item = _plain_keys(raw)
    name = text_of(_first(item, "shops.name-keys"))
    if not name and item.keys().isdisjoint(listed("shops.main-price-keys")):
        return None
    parts = (_variant(part, name, locale) for part in _variant_objects(item.get("variants")))
    variants = tuple(filter(None, parts)) or tuple(filter(None, [_variant(item, name, locale)]))
    if not variants:
        return None
    return Product(name=name, sku=text_of(item.get("sku")), variants=variants, listed=is_listed)


def _variant_objects(value: object) -> list[_Object]:
    if isinstance(value, dict):
        value = value.get("nodes") or value.get("edges")
    entries = value[:MAX_OFFERS] if isinstance(value, list) else []
    objects = (entry.get("node", entry) for entry in entries if isinstance(entry, dict))
    return [_plain_keys(entry) for entry in objects if isinstance(entry, dict)]


def _variant(item: _Object, product_name: str | None, locale: PageLocale) -> Variant | None:
    price = _price(item, _PRICE_KEYS, locale, None)
    if price is None:
        return None
    amount, currency, key = price
    former = _price(item, listed("shops.list-price-keys"), locale, currency)
    in_stock = _first(item, "shops.stock-keys")
    stock = Availability.IN_STOCK if in_stock else Availability.OUT_OF_STOCK
    offer = Offer(
        name=full_name(product_name, text_of(_first(item, "shops.name-keys"))),
        sku=text_of(item.get("sku")),
        amount=amount,
        currency=currency,
        list_amount=former[0] if former and former[0] > amount else None,
        availability=stock if isinstance(in_stock, bool) else None,
        method=Method.EMBEDDED_STATE,
        evidence=f"{key}: {amount:f} {currency or ''}".strip(),
    )
    identifier = (text_of(item.get("id")) or "").rpartition("/")[2]
    return Variant(
        offer=offer,
        keys=(identifier,) if identifier else (),
        may_be_cents=isinstance(item.get(key), int)
        and "cent" not in key
        and minor_digits(currency) > 0,
    )


def _price(
    item: _Object, keys: tuple[str, ...], locale: PageLocale, currency: str | None, depth: int = 0
) -> tuple[Decimal, str | None, str] | None:
    """The amount, its currency and its key, through any wrappers such as `{"amount": ...}`."""
    stated = _first(item, "shops.currency-keys")
    currency = currency_code(stated.get("code") if isinstance(stated, dict) else stated) or currency
    for key in keys:
        value = item.get(key)
        if isinstance(value, list) and value:
            value = value[0]
        if isinstance(value, dict):
            inner = depth < 4 and _price(
                _plain_keys(value), _INNER_KEYS, locale, currency, depth + 1
            )
            if inner:
                return inner[0], inner[1], key
        elif amount := amount_of(value, locale, currency):
            return amount.scaleb(-_scale(item, key, value, currency)), currency, key
    return None


def _scale(item: _Object, key: str, value: object, currency: str | None) -> int:
    """How many of a whole number's digits are decimals."""
    if not str(value).isdigit():
        return 0
    digits = _first(item, "shops.scale-keys")
    if isinstance(digits, int) and 0 <= digits <= 4:
        return digits
    return minor_digits(currency) if "cent" in key else 0
