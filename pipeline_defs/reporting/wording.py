"""Formats amounts, percentages, dates and untrusted text as plain text."""

import re
from datetime import datetime
from decimal import Decimal
from functools import lru_cache
from itertools import takewhile
from operator import eq

from babel.numbers import get_currency_precision, get_currency_symbol

# Line breaks could forge a line of a message, and bidirectional marks could reverse an amount.
_UNSAFE = re.compile("[\\s\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]+")
_LONGEST_NAME = 100
_WORDS_OF_CONTEXT = 3


def one_line(text: str, longest: int = _LONGEST_NAME) -> str:
    """The text on one line, without control characters, and truncated to `longest`."""
    line = _UNSAFE.sub(" ", text).strip()
    return line if len(line) <= longest else f"{line[: longest - 1]}…"


def excerpts(old: str | None, new: str | None, longest: int) -> tuple[str, str]:
    """Two texts on one line each. Long ones start near their first difference, so that it shows."""
    before, after = ("; ".join((text or "").splitlines()).split() for text in (old, new))
    alike = sum(1 for _ in takewhile(bool, map(eq, before, after)))
    if alike > _WORDS_OF_CONTEXT and max(len(old or ""), len(new or "")) > longest:
        before, after = (["…", *words[alike - _WORDS_OF_CONTEXT :]] for words in (before, after))
    return one_line(" ".join(before), longest), one_line(" ".join(after), longest)


def day(moment: datetime) -> str:
    """In the moment's own time zone."""
    return f"{moment.day} {moment:%b %Y}"


def counted(count: int, noun: str = "", plural: str = "") -> str:
    """Like `1 page` or `1,200 pages`."""
    word = noun if count == 1 or not noun else plural or f"{noun}s"
    return f"{count:,} {word}".rstrip()


def percent(value: Decimal) -> str:
    """Like `12.5%` or `20%`."""
    return f"{value:,.1f}".removesuffix(".0") + "%"


def percent_change(old: Decimal | None, new: Decimal | None, minus: str = "−") -> str | None:
    """Like `+20%`. None unless a paid price changed to another amount."""
    if not old or new is None or old == new:
        return None
    size = abs(new - old) / abs(old) * 100
    return ("+" if new > old else minus) + ("<0.1%" if size < Decimal("0.05") else percent(size))


def money(amount: Decimal, currency: str | None, symbol: str | None = None) -> str:
    """For messages, like `12 USD`. The page's sign stands in for an unknown currency."""
    whole, _, fraction = f"{amount:,f}".partition(".")
    fraction = fraction.rstrip("0")
    digits = f"{whole}.{fraction:0<2}" if fraction else whole
    sign = one_line(currency or symbol or "")
    return f"{digits} {sign}" if sign[:1].isalpha() else f"{sign}{digits}"


def price_tag(
    amount: Decimal | None, currency: str | None = None, symbol: str | None = None
) -> str:
    """For the dashboard and the report, like `$12.00`. Never rounded: 0.000015 keeps its digits."""
    if amount is None:
        return "Contact sales"
    own_digits = len(f"{amount:f}".partition(".")[2].rstrip("0"))
    sign, digits = _sign_and_digits(currency, symbol)
    return f"{sign}{amount:,.{max(own_digits, digits)}f}"


@lru_cache(maxsize=256)
def _sign_and_digits(currency: str | None, symbol: str | None) -> tuple[str, int]:
    sign = get_currency_symbol(currency, locale="en") if currency else one_line(symbol or "")
    gap = "\u00a0" if sign[-1:].isalpha() else ""
    return sign + gap, get_currency_precision(currency or "")
