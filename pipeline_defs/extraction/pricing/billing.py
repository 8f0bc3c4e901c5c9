"""Infers the period and billing term of a plan's rates where the words beside them do not say."""

from dataclasses import dataclass, replace
from decimal import Decimal

from pipeline_defs.extraction.currencies import SIGNS
from pipeline_defs.extraction.lexicon import words
from pipeline_defs.extraction.offers import Billing, Period
from pipeline_defs.extraction.pricing.candidates import Candidate, Origin
from pipeline_defs.extraction.pricing.prices import Prices
from pipeline_defs.extraction.pricing.scoring import Scored
from pipeline_defs.extraction.pricing.switches import clicked_term, panel_term
from pipeline_defs.extraction.pricing.terms import PERIOD_OF, Terms, term_named

# A year's price is between five and thirteen times the monthly one.
_MONTHS_PAID_IN_A_YEAR = (5, 13)
# Monthly equivalents are rounded, often to a whole number.
_ROUNDING = Decimal("0.04")
_NEAR_LINES = 3
# "About $1 a day" is a rate divided up to look small.
_PARTS_OF: dict[tuple[Period | None, Period | None], int] = {
    (Period.DAY, Period.MONTH): 30,
    (Period.DAY, Period.YEAR): 365,
    (Period.WEEK, Period.YEAR): 52,
}


@dataclass(slots=True, eq=False)
class Rate:
    """One price of a plan, while its name and terms are being worked out."""

    scored: Scored
    name: str
    terms: Terms
    is_named_by_table: bool = False

    @property
    def price(self) -> Candidate:
        return self.scored.price

    @property
    def amount(self) -> Decimal:
        return self.price.amount or Decimal(0)

    def set(self, **terms: object) -> None:
        self.terms = replace(self.terms, **terms)  # type: ignore[arg-type]


def settle(prices: Prices, rates: list[Rate]) -> list[Rate]:
    """Complete the terms of a plan's rates, and drop those that restate a likelier one."""
    paid = [rate for rate in rates if rate.amount]
    _share_terms(prices, paid)
    for rate, billed in [(r, _billing(prices, r, paid)) for r in paid]:
        rate.set(billed=billed)
    kept: list[Rate] = []
    for rate in paid:
        if not any(_restates(rate, other) for other in kept):
            kept.append(rate)
    return kept


def _share_terms(prices: Prices, rates: list[Rate]) -> None:
    """Give a rate the period and seats that only its neighbour, or its panel, spells out."""
    for rate in rates:
        if rate.price.origin is Origin.ATTRIBUTE and rate.terms.period is Period.YEAR:
            # "data-yearly" holds either the year's sum or its monthly rate.
            rate.set(period=None)
    model = next((rate for rate in rates if rate.terms.period), None)
    for rate in rates:
        if not (rate.terms.period or rate.terms.one_time):
            rate.set(period=_period_beside(rate, model) if model else _period_around(prices, rate))
    for rate in rates:
        # A script rewrites "/month" when it shows the year's sum.
        is_annual = (
            rate.terms.period is Period.MONTH and _side(prices, rate.price) is Billing.ANNUALLY
        )
        if is_annual and any(_is_a_year_of(rate, other) for other in rates):
            rate.set(period=Period.YEAR)
        if model and rate.terms.unit == model.terms.unit:
            rate.set(per_seat=rate.terms.per_seat or model.terms.per_seat)


def _period_around(prices: Prices, rate: Rate) -> Period | None:
    # "Pay month to month" in a footnote does not make a set-up fee or a rate per word monthly.
    has_sides = prices.switches.over(rate.price.line) or panel_term(rate.price.box)
    side = _side(prices, rate.price) if has_sides else clicked_term(rate.price.box)
    if term := _length_named(rate) or side or rate.terms.billed or term_named(rate.name):
        return PERIOD_OF[term]
    return None if rate.terms.unit else prices.noted_period


def _length_named(rate: Rate) -> Billing | None:
    """The term of "12 Months Plan". "Router with 1 year warranty" has none."""
    names = (
        term
        for term in Billing
        if words(f"terms.one-{PERIOD_OF[term]}").fullmatch(rate.name.lower())
    )
    return next(names, None)


def _period_beside(rate: Rate, model: Rate) -> Period | None:
    if model.terms.period is Period.MONTH and _is_a_year_of(rate, model):
        return Period.YEAR
    if model.terms.period is Period.YEAR and _is_a_year_of(model, rate):
        return Period.MONTH
    return model.terms.period if model.amount / 2 <= rate.amount <= model.amount * 2 else None


def _billing(prices: Prices, rate: Rate, rates: list[Rate]) -> Billing | None:
    if rate.terms.period is not Period.MONTH:
        return Billing.ANNUALLY if rate.terms.period is Period.YEAR else rate.terms.billed
    if words("terms.other-billing").search(prices.wording(rate.price)[1].lower()):
        return None
    monthly = [other for other in rates if other.terms.period is Period.MONTH]
    low, high = min(r.amount for r in monthly), max(r.amount for r in monthly)
    is_pair = len({other.amount for other in monthly}) == 2 and high <= 2 * low
    has_switch = prices.switches.over(rate.price.line) is not None
    if is_pair and (has_switch or any(r.terms.billed or _side(prices, r.price) for r in monthly)):
        # Paying for a year is never more expensive.
        return Billing.ANNUALLY if rate.amount == low else Billing.MONTHLY
    stated = (other.terms.billed for other in (rate, *monthly) if other.amount == rate.amount)
    return (
        next(filter(None, stated), None)
        or _length_named(rate)
        or _by_yearly_sum(prices, rate)
        or _side(prices, rate.price)
    )


def _by_yearly_sum(prices: Prices, rate: Rate) -> Billing | None:
    """A sum beside a monthly rate either is twelve of it, or is offered instead of it."""
    index = rate.price.line.index
    for near in range(index - 1, index + _NEAR_LINES + 1):
        for other in prices.written.get(near, [])[:4]:
            terms, total = prices.terms_of(other), other.amount or 0
            if terms.billed is not Billing.ANNUALLY or other.is_struck or other is rate.price:
                continue
            if abs(total - 12 * rate.amount) <= _ROUNDING * total:
                is_choice = " or " in f" {other.line.text.lower()}"
                is_apart = is_choice or other.box.hidden != rate.price.box.hidden
                return Billing.MONTHLY if is_apart else Billing.ANNUALLY
            if rate.amount / 2 < total < rate.amount or 5 * rate.amount < total < 12 * rate.amount:
                return Billing.MONTHLY
    return None


def _side(prices: Prices, price: Candidate) -> Billing | None:
    """The billing term of the panel that a price is in, or of the switch above it."""
    if price.origin is Origin.ATTRIBUTE:
        return None
    panel, switch = panel_term(price.box), prices.switches.over(price.line)
    shown = None if price.box.hidden else prices.switches.shown_term(price.line)
    # With no switch, a class such as "monthly-price" may mean no more than "per month".
    is_telling = panel is Billing.ANNUALLY or (switch and shown is None)
    return clicked_term(price.box) or (panel if is_telling else None) or shown


def _is_a_year_of(year: Rate, month: Rate) -> bool:
    fewest, most = _MONTHS_PAID_IN_A_YEAR
    return fewest * month.amount <= year.amount <= most * month.amount


def _restates(rate: Rate, other: Rate) -> bool:
    """Whether a rate is the same again, in another currency, or over another span."""
    ours, theirs = rate.terms, other.terms
    if rate.amount == other.amount:
        return True
    own, first = (SIGNS.get(each.price.symbol or "") for each in (rate, other))
    if own and first and not {*own} & {*first}:
        return ours.period is theirs.period
    if parts := _PARTS_OF.get((ours.period, theirs.period)):
        return abs(rate.amount * parts - other.amount) <= other.amount / 10
    month, year = sorted((rate, other), key=lambda each: each.amount)
    is_annual = (
        ours.billed is theirs.billed is Billing.ANNUALLY and ours.period is not theirs.period
    )
    return is_annual and abs(year.amount - 12 * month.amount) <= _ROUNDING * year.amount
