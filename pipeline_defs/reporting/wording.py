"""Amounts, dates and other people's text, as plain text that is safe to send."""

import re
from datetime import datetime
from decimal import Decimal
from itertools import takewhile
from operator import eq

# Controls and line breaks could forge a line of ours, and bidirectional marks reverse an amount.
_UNSAFE = re.compile("[\\s\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]+")
_LONGEST_NAME = 100
_WORDS_OF_CONTEXT = 3


def one_line(text: str, longest: int = _LONGEST_NAME) -> str:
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


def counted(count: int, noun: str, plural: str = "") -> str:
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {plural or f'{noun}s'}"


def money(amount: Decimal, currency: str | None, symbol: str | None = None) -> str:
    """With the currency's code where it is known, else with the page's sign. Never rounded."""
    whole, _, fraction = f"{amount:,f}".partition(".")
    fraction = fraction.rstrip("0")
    digits = f"{whole}.{fraction:0<2}" if fraction else whole
    sign = one_line(currency or symbol or "")
    return f"{digits} {sign}" if sign[:1].isalpha() else f"{sign}{digits}"
