"""What the words on a switch or a tab mean, and which side of a switch its amounts give away."""

import re
from collections.abc import Sequence
from decimal import Decimal

from pipeline_defs.extraction.currencies import SIGNS, PageLocale
from pipeline_defs.extraction.lexicon import any_of, words
from pipeline_defs.extraction.money import find_money
from pipeline_defs.extraction.offers import Billing
from pipeline_defs.extraction.terms import other_words, term_named

# Never pressed, since it may buy something.
_ACTION = "action"
# No tab: it shows the same offers in another currency, with tax, or on a term that is not tracked.
_OTHER_VIEW = "other view"
_MAX_OTHER_WORDS = 4
_ONE = rf"(?:{any_of('terms.paying')}\s)?(?:{any_of('terms.per')}|1\s?|by\s(?:the\s)?)?"
_PERIODS = {
    Billing.MONTHLY: re.compile(rf"{_ONE}{any_of('terms.month')}"),
    Billing.ANNUALLY: re.compile(rf"{_ONE}{any_of('terms.year')}|12\s?{any_of('terms.month')}\w?"),
}
# As in "Yearly (get 2 months free)".
_INCENTIVE = re.compile(r"\s?(?:\(|[-–—:,·]\s|-\d|\bget\s(?:\d|two\b|one\b)).*")
# What annual billing costs beside monthly billing: by the month, and for the whole year.
_ANNUAL_RATIOS = ((Decimal("0.4"), Decimal(1)), (Decimal(5), Decimal(13)))


def meaning_of(label: str) -> str | None:
    """A billing term, or why the label is no tab. None if it may be a tab."""
    text = label.lower()
    core = _INCENTIVE.sub("", text)
    if words("plans.action").search(core):
        return _ACTION
    if not core or words("terms.other-billing").search(core):
        return _OTHER_VIEW
    term = term_named(core) or next((t for t, p in _PERIODS.items() if p.fullmatch(core)), None)
    if term is None:
        is_currency = SIGNS.keys() & re.split(r"[\s()]+", label)
        return _OTHER_VIEW if is_currency or words("shops.tax").search(text) else None
    is_label = len(other_words(core)) <= _MAX_OTHER_WORDS and not text.endswith("?")
    return term if is_label else _OTHER_VIEW


def term_by_amounts(prices: Sequence[str], others: Sequence[str]) -> Billing | None:
    """The term of `prices`, if the first amount in which the two sides differ tells it."""
    pairs = zip(_amounts(prices), _amounts(others), strict=False)
    ratio = next((ours / theirs for ours, theirs in pairs if ours != theirs), None)
    if ratio is None:
        return None
    for low, high in _ANNUAL_RATIOS:
        if low < ratio <= high:
            return Billing.ANNUALLY
        if low < 1 / ratio <= high:
            return Billing.MONTHLY
    return None


def _amounts(prices: Sequence[str]) -> list[Decimal]:
    rates = (price for price in prices if not words("plans.saving").search(price.lower()))
    found = (money for price in rates for money in find_money(price, PageLocale())[:1])
    return [money.amount for money in found if money.amount]
