"""Finds the products in schema.org items, whether they came from JSON-LD, microdata or RDFa."""

import re
from collections.abc import Iterator
from decimal import Decimal
from functools import lru_cache
from itertools import islice

from pipeline_defs.extraction.currencies import PageLocale, currency_code
from pipeline_defs.extraction.document import Document, cached_per_document
from pipeline_defs.extraction.lexicon import anywhere
from pipeline_defs.extraction.markup.json_text import parse_json
from pipeline_defs.extraction.markup.values import (
    MAX_OFFERS,
    Product,
    Variant,
    amount_of,
    availability_of,
    full_name,
    text_of,
)
from pipeline_defs.extraction.offers import Method, Offer

# Keys are lower-case, without their vocabulary's prefix.
Item = dict[str, object]

_PRODUCT_TYPES = frozenset(
    {"product", "productgroup", "productmodel", "individualproduct", "someproducts", "vehicle"}
    | {"car", "motorcycle", "book", "softwareapplication", "videogame", "course", "drug"}
)
_OFFER_TYPES = frozenset({"offer", "aggregateoffer"})
_LIST_KEYS = frozenset(
    {"itemlistelement", "isrelatedto", "issimilarto", "isaccessoryorsparepartfor", "haspart"}
    | {"isconsumablefor", "makesoffer", "hasoffercatalog", "itemreviewed", "mentions"}
)
# These hold no other product, or only one that is read with its parent.
_SKIPPED_KEYS = frozenset(
    {"review", "reviews", "image", "brand", "breadcrumb", "isvariantof", "shippingdetails"}
)
_LIST_PRICE_TYPES = ("listprice", "strikethrough", "msrp", "srp", "regular")
_CONTAINERS = (dict, list)
_MAX_ITEMS = 5000
_MAX_PRODUCTS = 80
_MENTIONS_A_PRODUCT = re.compile(r"[Pp]roduct|[Oo]ffer|[Pp]rice")


def types_of(item: Item) -> set[str]:
    """The item's types, in lower case and without their vocabulary."""
    value = item.get("@type") or item.get("type")
    names = value if isinstance(value, list) else [value]
    return {short_name(name) for name in names if isinstance(name, str)}


@lru_cache(maxsize=2048)
def short_name(name: str) -> str:
    """`http://schema.org/Product` and `schema:Product` are both `product`."""
    return name.rstrip("/ ").rpartition("/")[2].rpartition(":")[2].rpartition("#")[2].lower()


class SchemaReader:
    """Reads the products out of one page's items."""

    def __init__(self, roots: list[object], locale: PageLocale, method: Method) -> None:
        self._roots = roots
        self._locale = locale
        self._method = method
        self._by_id: dict[str, Item] = {}
        # References can make a small page describe an endless number of offers.
        self._visits_left = 4 * _MAX_ITEMS

    def products(self) -> list[Product]:
        found = list(islice(self._walk(), _MAX_ITEMS))
        for item, _ in found:
            if isinstance(identifier := item.get("@id"), str) and len(item) > 2:
                self._by_id[identifier] = item | self._by_id.get(identifier, {})
        variants = {id(part) for item, _ in found for part in self._items(item.get("hasvariant"))}
        products = [
            (item, listed)
            for item, listed in found
            if types_of(item) & _PRODUCT_TYPES and id(item) not in variants
        ]
        # Lists' entries go last, so that the limit never cuts off the page's own product.
        products.sort(key=lambda entry: entry[1])
        read = [self._product(item, listed) for item, listed in products[:_MAX_PRODUCTS]]
        if not any(product.variants for product in read):
            read += self._products_of_loose_offers(found)
        return read

    def _walk(self) -> Iterator[tuple[Item, bool]]:
        """Every item in document order, and whether it is an entry of some list."""
        stack: list[tuple[object, bool]] = [(root, False) for root in reversed(self._roots)]
        while stack:
            value, listed = stack.pop()
            if isinstance(value, list):
                stack.extend((entry, listed) for entry in reversed(value))
            elif isinstance(value, dict):
                _shorten_keys(value)
                yield value, listed
                stack.extend(
                    (child, listed or key in _LIST_KEYS)
                    for key, child in reversed(value.items())
                    if isinstance(child, _CONTAINERS) and key not in _SKIPPED_KEYS
                )

    def _items(self, value: object) -> list[Item]:
        """A property's values as items, with references followed."""
        if value is None or self._visits_left <= 0:
            return []
        entries = value if isinstance(value, list) else [value]
        if entries and isinstance(entries[0], list):
            entries = entries[0]
        items = []
        for entry in entries[:MAX_OFFERS]:
            self._visits_left -= 1
            reference = entry.get("@id") if isinstance(entry, dict) and len(entry) <= 2 else entry
            if isinstance(reference, str) and reference in self._by_id:
                items.append(self._by_id[reference])
            elif isinstance(entry, dict):
                _shorten_keys(entry)
                # PHP writes a list with gaps as an object: {"0": {...}}.
                numbered = [v for k, v in entry.items() if k.isdigit() and isinstance(v, dict)]
                items.extend(numbered or [entry])
        return items

    def _product(self, item: Item, listed: bool) -> Product:
        name, sku = text_of(item.get("name")), _sku_of(item)
        variants: list[Variant] = []
        for part in self._items(item.get("hasvariant")) or self._items(item.get("model")):
            variants += self._variants(part, _variant_name(part, name), _sku_of(part))
        variants = variants or self._variants(item, name, sku)
        offers = self._items(item.get("offers"))
        return Product(
            name=name,
            sku=sku,
            url=_url_of(item) or next(map(_url_of, offers), None),
            availability=next((availability_of(o.get("availability")) for o in offers), None),
            variants=tuple(variants[:MAX_OFFERS]),
            listed=listed,
        )

    def _products_of_loose_offers(self, found: list[tuple[Item, bool]]) -> list[Product]:
        """Offers that point to their product, or that a template left outside it."""
        products: list[Product] = []
        for item, listed in found:
            if types_of(item) & _OFFER_TYPES and len(products) < _MAX_PRODUCTS:
                offered = next(iter(self._items(item.get("itemoffered"))), {})
                product = self._product(offered | {"offers": item}, listed)
                products.append(product)
        return products

    def _variants(self, product: Item, name: str | None, sku: str | None) -> list[Variant]:
        offers = self._items(product.get("offers") or product.get("offer")) or [product]
        pairs = []
        for offer in offers:
            parts = self._items(offer.get("offers"))
            priced = [part for part in parts if "price" in part or "pricespecification" in part]
            pairs += [(part, offer) for part in priced or [offer]]
        pairs = [pair for pair in pairs if not _is_for_members(pair[0])] or pairs
        variants = []
        # New goods come before used ones, whichever the page lists first.
        for offer, parent in sorted(pairs[:MAX_OFFERS], key=lambda pair: _is_used(pair[0])):
            offered = next(iter(self._items(offer.get("itemoffered"))), {})
            own_name = text_of(offer.get("name")) or text_of(offered.get("name"))
            whole_name = full_name(name, own_name if len(pairs) > 1 or not name else None)
            own_sku = _sku_of(offer) or _sku_of(offered) or sku
            if variant := self._variant(offer, parent, product, whole_name, own_sku):
                variants.append(variant)
        return variants

    def _variant(
        self, offer: Item, parent: Item, product: Item, name: str | None, sku: str | None
    ) -> Variant | None:
        specifications = self._items(offer.get("pricespecification"))
        stated = (item.get("pricecurrency") or item.get("currency") for item in (offer, parent))
        in_specifications = (item.get("pricecurrency") for item in specifications)
        currency = next(
            filter(None, (currency_code(text_of(c)) for c in (*stated, *in_specifications))), None
        )
        selling, listed = self._specified_prices(specifications, currency)
        low = self._amount(offer.get("lowprice"), currency)
        high = self._amount(offer.get("highprice"), currency)
        price = self._amount(offer.get("price"), currency)
        for_members = (item.get("price") for item in specifications if _is_for_members(item))
        if price in (None, listed, *(self._amount(value, currency) for value in for_members)):
            price = selling or (price and (listed or price))
        amount = price or low or listed
        if amount is None:
            return None
        is_range = price is None and high is not None and high > amount
        field = "price" if price else "lowPrice"
        keys = (_url_of(offer), _url_of(product), text_of(product.get("productid")))
        return Variant(
            offer=Offer(
                name=name,
                sku=sku,
                amount=amount,
                currency=currency,
                list_amount=listed if listed and listed > amount else None,
                starting_at=is_range,
                availability=availability_of(offer.get("availability", parent.get("availability"))),
                method=self._method,
                evidence=f"{field}: {amount:f} {currency or ''}".strip(),
            ),
            keys=tuple(filter(None, keys)),
            high_amount=high if high and high > amount else None,
        )

    def _specified_prices(
        self, specifications: list[Item], currency: str | None
    ) -> tuple[Decimal | None, Decimal | None]:
        """The selling price and the list price, in whichever order they are given."""
        selling, listed = [], []
        for item in specifications:
            amount = self._amount(item.get("price") or item.get("minprice"), currency)
            kind = (text_of(item.get("pricetype")) or "").lower()
            if amount is None or _is_conditional(item):
                continue
            if any(word in kind for word in _LIST_PRICE_TYPES):
                listed.append(amount)
            else:
                # A price per kilo is a last resort.
                selling.append(("referencequantity" in item, amount))
        best = min(selling, key=lambda entry: entry[0])[1] if selling else None
        return best, listed[0] if listed else None

    def _amount(self, value: object, currency: str | None) -> Decimal | None:
        if value is None:
            return None
        if isinstance(value, list) and value:
            value = value[0]
        if isinstance(value, dict):
            value = value.get("@value") or value.get("value") or value.get("price")
        return amount_of(value, self._locale, currency)


def _shorten_keys(item: Item) -> None:
    entries = [(short_name(key), value) for key, value in item.items()]
    item.clear()
    item.update(entries)


def _is_conditional(specification: Item) -> bool:
    """A members' price, an instalment or a delivery charge."""
    component = (text_of(specification.get("pricecomponenttype")) or "").lower()
    return (
        _is_for_members(specification)
        or "installment" in component
        or "deliverychargespecification" in types_of(specification)
    )


def _is_for_members(item: Item) -> bool:
    name = (text_of(item.get("name")) or "").lower()
    return "validformembertier" in item or bool(anywhere("shops.members-caption").fullmatch(name))


def _is_used(offer: Item) -> bool:
    condition = (text_of(offer.get("itemcondition")) or "").lower()
    return any(word in condition for word in ("used", "refurbished", "damaged"))


def _sku_of(item: Item) -> str | None:
    return text_of(item.get("sku"))


def _url_of(item: Item) -> str | None:
    url = item.get("url") or item.get("@id")
    return url[:2000] if isinstance(url, str) else None


def _variant_name(variant: Item, group_name: str | None) -> str | None:
    name = text_of(variant.get("name"))
    if name in (None, group_name):
        traits = (text_of(variant.get(key)) for key in ("color", "size", "material", "pattern"))
        name = " / ".join(filter(None, traits))
    return full_name(group_name, name)


@cached_per_document
def read_json_ld(document: Document) -> list[Product]:
    """The products in JSON-LD. Each block is parsed alone, so a broken one spoils no other."""
    roots = [parse_json(block) for block in document.json_ld if _MENTIONS_A_PRODUCT.search(block)]
    return SchemaReader(roots, document.locale, Method.JSON_LD).products()
