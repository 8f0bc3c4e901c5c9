"""The products that markup describes, and lenient parsers for their amounts and texts."""

import html
import re
from decimal import Decimal
from functools import lru_cache
from typing import NamedTuple

from pipeline_defs.extraction.currencies import PageLocale, decimal_mark, minor_digits
from pipeline_defs.extraction.money import find_money, parse_amount
from pipeline_defs.extraction.offers import Availability, Offer
from pipeline_defs.extraction.text import tidy

# No page has more variants than this that a person would track.
MAX_OFFERS = 250
_MAX_TEXT_LENGTH = 200
_MACHINE_NUMBER = re.compile(r"[0-9]{1,12}(?:\.([0-9]{1,30}))?")
# Java prints ten million as 1.0E7, and that is an everyday price in rupiah or dong.
_WITH_EXPONENT = re.compile(r"[0-9]++(?:\.[0-9]++)?[eE][+-]?[0-9]++")
_LEADING_NUMBER = re.compile(r"(?:\W{0,2}|\w{1,4}\.? )\d[\d.,'\s]*+(?![-_%])")
_ONE_GROUP = re.compile(r"[1-9][0-9]{0,2}\.[0-9]{3}")
_CENTS_UNUSED = frozenset({"ARS", "COP", "HUF", "IDR"})
_AVAILABILITY_WORDS = (
    (Availability.PREORDER, re.compile(r"preorder|presale|backorder")),
    (Availability.OUT_OF_STOCK, re.compile(r"outofstock|soldout|discontinued|unavailable|^oos$")),
    (Availability.IN_STOCK, re.compile(r"instock|limited|onlineonly|instoreonly|^available|made")),
)


class Variant(NamedTuple):
    """An offer as markup states it."""

    offer: Offer
    # The ids and URLs by which an address can select it.
    keys: tuple[str, ...] = ()
    # The top of a price range, where the offer is its bottom.
    high_amount: Decimal | None = None
    # Its amount is a whole number from a source that does not say in what unit.
    may_be_cents: bool = False

    @property
    def amount(self) -> Decimal:
        assert self.offer.amount is not None, "a variant is only made from a price"
        return self.offer.amount


class Product(NamedTuple):
    """A product as markup states it. It may be the page's own, or one that is only advertised."""

    name: str | None = None
    sku: str | None = None
    url: str | None = None
    availability: Availability | None = None
    variants: tuple[Variant, ...] = ()
    # It is an entry of a list, or is attached to another product.
    listed: bool = False
    # It is taken for the page's own only because its source has no other.
    assumed: bool = False
    # Its source describes the page as a whole, so its name is only the page's title.
    whole_page: bool = False

    @property
    def offers(self) -> tuple[Offer, ...]:
        return tuple(variant.offer for variant in self.variants)


def amount_of(value: object, locale: PageLocale, currency: str | None) -> Decimal | None:
    """A positive amount. Zero is how shops mark a price as missing."""
    if isinstance(value, Decimal):
        return value or None
    if isinstance(value, bool) or not isinstance(value, str | int | float):
        return None
    if not isinstance(value, str) and not 0 < value < 10**12:
        return None
    text = f"{Decimal(repr(value)):f}" if isinstance(value, float) else str(value).strip()[:80]
    if _WITH_EXPONENT.fullmatch(text):
        return amount_of(float(text), locale, currency)
    if plain := _MACHINE_NUMBER.fullmatch(text):
        decimals = plain[1] or ""
        if isinstance(value, str) and _is_grouped(text, locale, currency):
            return Decimal(text.replace(".", ""))
        return _without_noise(Decimal(text), len(decimals), currency) or None
    if text.startswith("-"):
        return None
    text = html.unescape(text)
    found = find_money(text, locale)
    if found:
        return found[0].amount or None
    return (parse_amount(text, locale, currency) or None) if _LEADING_NUMBER.match(text) else None


def _is_grouped(text: str, locale: PageLocale, currency: str | None) -> bool:
    """Whether the dot in "24.990" marks thousands, as in markup filled in from the page's text."""
    if not _ONE_GROUP.fullmatch(text) or minor_digits(currency) > 2:
        return False
    if minor_digits(currency) == 0 or currency in _CENTS_UNUSED:
        return True
    # "19.990" euros is how a database with three decimals prints 19.99.
    return not text.endswith("0") and decimal_mark(locale.language, locale.region) == ","


def _without_noise(amount: Decimal, decimals: int, currency: str | None) -> Decimal:
    """Round away floating-point error: 34.992001 is 34.99, while 0.0042 is a real price."""
    if decimals <= 2:
        return amount
    if amount < Decimal("0.1"):
        return round(amount, 8).normalize()
    return round(amount, max(2, minor_digits(currency)))


def text_of(value: object) -> str | None:
    """A short clean string, from a string, a whole number or the first of a list."""
    if value is None:
        return None
    if isinstance(value, list) and value:
        value = value[0]
    if isinstance(value, dict):
        value = value.get("@value") or value.get("name")
    if isinstance(value, int) and not isinstance(value, bool) and abs(value) < 10**30:
        return str(value)
    if not isinstance(value, str):
        return None
    return tidy(html.unescape(value[: 2 * _MAX_TEXT_LENGTH]))[:_MAX_TEXT_LENGTH] or None


def full_name(product: str | None, variant: str | None) -> str | None:
    """A variant's name, with its product's in front unless it is there already."""
    if not variant or variant == "Default Title":
        return product
    if not product or product.casefold() in variant.casefold():
        return variant
    return f"{product} - {variant}"


def availability_of(value: object) -> Availability | None:
    """Parse any of schema.org's and Open Graph's values for stock."""
    if isinstance(value, dict):
        value = value.get("@id") or value.get("name")
    return _availability_in(text_of(value) or "")


@lru_cache(maxsize=256)
def _availability_in(text: str) -> Availability | None:
    word = re.sub(r"[^a-z]", "", text.rpartition("/")[2].lower())
    return next((state for state, words in _AVAILABILITY_WORDS if words.search(word)), None)
