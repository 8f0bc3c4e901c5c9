"""Reads a price's terms from the words around it: period, billing, seats, unit and "from"."""

import re
from dataclasses import dataclass
from functools import lru_cache

from pipeline_defs.extraction.lexicon import any_of, words
from pipeline_defs.extraction.offers import Billing, Period

_PERIODS = {period: words(f"terms.per-{period}") for period in Period}
_BILLINGS = {billing: words(f"terms.billed-{billing}") for billing in Billing}
_ADVERBS = {Billing.MONTHLY: words("terms.monthly"), Billing.ANNUALLY: words("terms.yearly")}
PERIOD_OF = {Billing.MONTHLY: Period.MONTH, Billing.ANNUALLY: Period.YEAR}
_ADVERTISEMENT = words("terms.advertisement")
_PER_SEAT = words("terms.per-seat")
_ONE_TIME = words("terms.one-time")
_STARTING = re.compile(rf"(?<!\w){any_of('terms.starting')}(?:\s(?:just|only|nur))?[\s:]*$")
_AND_UP = re.compile(r"\+(?!\s?\w)|\s(?:and|&) up\b|\s?(?:[-–—]|to)\s?(?:$|\d)|\s?[〜～]|から|起")
_UNIT = re.compile(
    r"(?:(?<!\d)/\s?|\b(?:per|pro|par|por|je)\s)"
    r"((?:\d[\d,.]*\s?[km]?\s|million\s|thousand\s)?"
    r"(?:(?:sq\.?|square|input|output|active|linear|additional|extra)\s)?[^\W\d][\w²³-]*|\d+\s\w+)",
    re.IGNORECASE,
)
_UNIT_LEAD = re.compile(r"^[\s,(*+]*(?:price\s)?")
_ALLOWANCE = re.compile(r"\d|unlimited|\b(?:one|two|once|twice)\b")
_LETTERS = re.compile(r"[^\W\d]{2,}")
_MAX_TERMS_LENGTH = 120
_PHRASES = (*_BILLINGS.values(), *_PERIODS.values(), _PER_SEAT, *_ADVERBS.values(), _ONE_TIME)


@dataclass(frozen=True, slots=True, kw_only=True)
class Terms:
    period: Period | None = None
    billed: Billing | None = None
    per_seat: bool = False
    unit: str | None = None
    starting_at: bool = False
    one_time: bool = False


@lru_cache(maxsize=4096)
def read_terms(before: str, after: str) -> Terms:
    """The terms that the words before and after an amount give it."""
    text = _ADVERTISEMENT.sub(" ", f"{after} ; {before}".lower())
    billed = billing_in(text)
    for pattern in _BILLINGS.values():
        text = pattern.sub(" ", text)
    stated = [
        (found.start(), period) for period, p in _PERIODS.items() if (found := p.search(text))
    ]
    period = min(stated)[1] if stated else None
    adverb = term_named(text)
    if adverb and period is None:
        period = PERIOD_OF[adverb]
    elif period is Period.MONTH:
        billed = billed or adverb
    if period is None and billed is Billing.MONTHLY:
        period = Period.MONTH
    if period is Period.YEAR and billed is None:
        billed = Billing.ANNUALLY
    return Terms(
        period=period,
        billed=billed,
        per_seat=bool(_PER_SEAT.search(text)),
        unit=_unit_in(text, f"{after} ; {before}"),
        starting_at=bool(_STARTING.search(before[-40:].lower()) or _AND_UP.match(after)),
        one_time=period is None and bool(_ONE_TIME.search(text)),
    )


def billing_in(text: str) -> Billing | None:
    """The billing term that a text spells out first, as "billed annually" does."""
    text = text.lower()
    if not any(pattern.search(text) for pattern in _BILLINGS.values()):
        return None
    text = _ADVERTISEMENT.sub(" ", text)
    stated = [(found.start(), term) for term, p in _BILLINGS.items() if (found := p.search(text))]
    return min(stated)[1] if stated else None


@lru_cache(maxsize=4096)
def term_named(text: str) -> Billing | None:
    """The one billing term that a short label, such as a tab's or a column's, names."""
    named = [term for term, pattern in _ADVERBS.items() if pattern.search(text.lower())]
    return named[0] if len(named) == 1 else None


@lru_cache(maxsize=4096)
def other_words(text: str) -> tuple[str, ...]:
    """The words of a text that neither state terms nor merely caption a price."""
    text = text.lower()
    for pattern in (*_PHRASES, _UNIT, words("plans.caption")):
        text = pattern.sub(" ", text)
    return tuple(_LETTERS.findall(text))


@lru_cache(maxsize=4096)
def states_terms(line: str) -> bool:
    """Whether a line of its own gives the terms of the price beside it, and is not a feature."""
    text = line.lower()
    # "500 emails per month" is an allowance.
    if len(text) > _MAX_TERMS_LENGTH or (text[:1].isdigit() and not billing_in(text)):
        return False
    # "Pro Plus" is a plan, and "pro Gerät" a unit.
    is_unit = _UNIT.match(text) and not line.startswith(("Pro ", "PRO "))
    if is_unit or _PER_SEAT.match(text) or _PERIODS[Period.MONTH].match(text):
        return True
    if any(pattern.search(text) for pattern in _BILLINGS.values()):
        return not words("plans.extra").search(text)
    is_adverb = any(p.match(text) for p in _ADVERBS.values()) and len(other_words(text)) < 1
    if is_adverb or _opens_with_a_period(text) or _ONE_TIME.match(text):
        return True
    is_worded = _STARTING.search(text) or any(pattern.search(text) for pattern in _PHRASES)
    return bool(is_worded) and not other_words(text)


def _opens_with_a_period(text: str) -> bool:
    """As "flat per month, cancel any time" does. "Unlimited calls per month" does not."""
    for period in (Period.MONTH, Period.YEAR):
        if found := _PERIODS[period].search(text):
            lead = text[: found.start()]
            return not _ALLOWANCE.search(lead) and len(other_words(lead)) <= 1
    return False


def _unit_in(text: str, as_written: str) -> str | None:
    for pattern in (_PER_SEAT, *_PERIODS.values()):
        text = pattern.sub(";", text)
    # Further on in a clause, "per" belongs to an allowance: "includes 3 calls per client".
    units = (_UNIT.match(_UNIT_LEAD.sub("", clause)) for clause in text.split(";"))
    unit = next((u[1][:40] for u in units if u and not words("plans.caption").fullmatch(u[1])), "")
    start = as_written.lower().find(unit)
    return (as_written[start : start + len(unit)] if start >= 0 else unit) or None
