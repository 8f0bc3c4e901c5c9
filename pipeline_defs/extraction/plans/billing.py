"""Turns the prices of one plan into one offer for each billing term."""

import re
from dataclasses import dataclass, replace
from decimal import Decimal

from pipeline_defs.extraction.offers import Billing, Kind, Offer, Period
from pipeline_defs.extraction.plans.cards import Card
from pipeline_defs.extraction.plans.page import PricePage
from pipeline_defs.extraction.plans.prices import Price
from pipeline_defs.extraction.plans.switches import panel_term
from pipeline_defs.extraction.plans.terms import (
    Terms,
    billing_in,
    names_another_term,
    other_words,
    read_terms,
)
from pipeline_defs.extraction.plans.vocabulary import INSTALMENTS, LATER_PRICE, words
from pipeline_defs.extraction.text import excerpt

_MAX_PRICES_IN_PLAN = 12
# A year's price is between five and thirteen times the monthly one.
_MONTHS_PAID_IN_A_YEAR = (5, 13)
_MOST_MONTHS_PAID = 36
_DISCOUNT = re.compile(r"\d+ ?%(?: off)?", re.IGNORECASE)
_PARTS_OF: dict[tuple[Period | None, Period | None], Decimal] = {
    (Period.DAY, Period.MONTH): Decimal(30),
    (Period.DAY, Period.YEAR): Decimal(365),
    (Period.WEEK, Period.MONTH): Decimal("4.3"),
    (Period.WEEK, Period.YEAR): Decimal(52),
}
_SUM = words("billed charged total")
# Monthly equivalents are rounded, often to a whole number.
_ROUNDING = Decimal("0.04")


@dataclass(slots=True, eq=False)
class _Rate:
    card: Card
    price: Price
    amount: Decimal
    terms: Terms


def stated_terms(page: PricePage, price: Price, caption: str = "") -> Terms:
    """The terms that words state, beside a price or in the headings of its table."""
    if not caption:
        return page.terms_of(price)
    return read_terms(f"{caption} ; {price.before}", page.wording(price)[1])


def implied_billing(page: PricePage, price: Price) -> Billing | None:
    """The billing term of a monthly rate, from the panel it is in or the switch above it."""
    if _has_another_term(page, price):
        return None
    panel = panel_term(price.box)
    has_switch = page.switches.over(price.row) is not None
    shown = None if price.box.hidden else page.switches.shown_term(price.row)
    # With no switch, a class such as "monthly-price" may mean no more than "per month".
    if panel is Billing.ANNUALLY or (panel and has_switch and shown is None):
        return panel
    return shown


def _has_another_term(page: PricePage, price: Price) -> bool:
    """Whether a rate is billed neither monthly nor annually, which no `Billing` can say."""
    rows = [row for row in page.outline.after(price.row, 2) if not page.has_money(row)]
    return names_another_term(" ".join([price.after, *(row.text[:60] for row in rows)]))


def former_amount(page: PricePage, price: Price) -> Decimal | None:
    """The struck amount that stands next to a price."""
    index = price.row.index
    for near in (index, index - 1, index + 1):
        on_row = page.by_row.get(near, [])[:_MAX_PRICES_IN_PLAN]
        if near != index and not all(other.is_former for other in on_row):
            continue
        for other in on_row:
            is_close = any(box.holds(other.box) for box in price.box.lineage(4))
            is_shown = other.box.hidden == price.box.hidden
            if (
                other.is_former
                and is_close
                and is_shown
                and (other.amount or 0) > (price.amount or 0)
            ):
                return other.amount
    return None


def offers_of(page: PricePage, cards: list[Card]) -> tuple[list[Offer], bool]:
    """The offers of the cards that share a name, and whether some price was left unexplained."""
    rates = [
        _Rate(card, price, price.amount, stated_terms(page, price, card.captions.get(price, "")))
        for card in cards
        for price in card.prices
        if price.is_money and price.amount is not None
    ][:_MAX_PRICES_IN_PLAN]
    if not rates:
        return [_offer(page, cards[0], cards[0].prices[0], Terms())], False
    # "Billed at $900 a year" explains the rate on show, even from a tooltip above it.
    rates.sort(key=lambda rate: (rate.price.box.hidden, bool(_SUM.search(rate.price.before))))
    # A zero among real prices is a trial, or is yet to be filled in by a script.
    rates = [rate for rate in rates if rate.amount] or rates[:1]
    rates = [rate for rate in rates if not LATER_PRICE.search(rate.price.before)] or rates
    rates = [rate for rate in rates if not _is_remark(rate)] or rates
    rates = [rate for rate in rates if _is_same_money(rate.price, rates[0].price)]
    struck = rates.pop(0) if _is_struck_by_style(page, rates) else None
    main = rates[0]
    if main.terms.period is None:
        rates = [main, *(rate for rate in rates[1:] if not INSTALMENTS.search(rate.price.after))]
    _share_terms(rates)
    _settle_billing(page, rates)
    kept: list[_Rate] = []
    is_doubtful = False
    for rate in rates:
        if any(_restates(rate, other) or _spreads(rate, other) for other in kept):
            continue
        if not kept or _is_another_term(rate, kept):
            kept.append(rate)
        elif rate.terms == main.terms and not main.terms.starting_at:
            is_doubtful = True
    offers = [_offer(page, rate.card, rate.price, rate.terms) for rate in kept]
    if struck:
        offers[0] = replace(offers[0], list_amount=struck.amount)
    return [replace(offer, currency=main.price.currency) for offer in offers], is_doubtful


def _is_same_money(price: Price, main: Price) -> bool:
    """A card may say "$10 USD" once and plain "$" after that."""
    if price.currency and main.currency:
        return price.currency == main.currency
    signs = {price.sign, main.sign}
    return len(signs) == 1 or not price.sign or ("$" in signs and signs.isdisjoint("€£¥₹"))


def _is_remark(rate: _Rate) -> bool:
    """Whether an amount is of something else, as in "$5,000 in monthly sales"."""
    price = rate.price
    if price.row is rate.card.name.row or (price is rate.card.prices[0] and rate.terms.period):
        return False
    rest = price.after.strip() or price.row.text[price.end :]
    return len(other_words(rest)) > 1 and not billing_in(f"{price.before} {price.after}")


def _is_struck_by_style(page: PricePage, rates: list[_Rate]) -> bool:
    """Whether a bare amount leads straight to a lower rate, as in "$15 $9/mo"."""
    if len(rates) < 2:
        return False
    first, second = rates[:2]
    is_bare = first.terms == Terms() and not other_words(_DISCOUNT.sub("", first.price.after))
    return (
        is_bare
        and second.amount < first.amount <= _MONTHS_PAID_IN_A_YEAR[0] * second.amount
        and 0 <= second.price.row.index - first.price.row.index <= 2
        and (second.terms.period is not None or second.price.row.index - first.price.row.index <= 1)
        and not second.price.box.hidden
        and (not second.terms.unit or second.price.row is first.price.row)
        and second.price.before.strip().lower() not in ("(", "or", "(or")
        and panel_term(first.price.box) is panel_term(second.price.box)
    )


def _share_terms(rates: list[_Rate]) -> None:
    """Give a price the period and seats that only its neighbour spells out."""
    model = next((rate for rate in rates if rate.terms.period), None)
    for rate in rates:
        if model is None or rate.terms.period or rate.terms.unit != model.terms.unit:
            continue
        period = model.terms.period
        if period is Period.MONTH and _is_a_year_of(rate, model):
            period = Period.YEAR
        elif period is Period.YEAR and _is_a_year_of(model, rate):
            period = Period.MONTH
        elif not model.amount / 2 <= rate.amount <= model.amount * 2:
            continue
        billed = Billing.ANNUALLY if period is Period.YEAR else rate.terms.billed
        rate.terms = replace(rate.terms, period=period, billed=billed)
    if rates[0].terms.per_seat:
        for rate in rates:
            rate.terms = replace(rate.terms, per_seat=True)


def _settle_billing(page: PricePage, rates: list[_Rate]) -> None:
    monthly = [rate for rate in rates if rate.terms.period is Period.MONTH and rate.amount]
    yearly = [rate for rate in rates if rate.terms.period is Period.YEAR]
    amounts = sorted({rate.amount for rate in monthly})
    stated = {rate.amount: rate.terms.billed for rate in monthly if rate.terms.billed}
    is_pair = len(amounts) == 2 and amounts[1] <= 2 * amounts[0]
    has_two_terms = bool(stated) or any(
        page.switches.over(rate.price.row) or panel_term(rate.price.box) for rate in monthly
    )
    for rate in monthly:
        if _has_another_term(page, rate.price):
            continue
        billed = rate.terms.billed or stated.get(rate.amount)
        if billed is None and is_pair and has_two_terms:
            # Paying for a year is never the dearer way.
            billed = Billing.ANNUALLY if rate.amount == amounts[0] else Billing.MONTHLY
        elif billed is None and any(_is_twelve_times(year, rate) for year in yearly):
            billed = Billing.ANNUALLY if _shown_together(rate, yearly) else Billing.MONTHLY
        elif billed is None and any(_is_a_year_of(year, rate) for year in yearly):
            billed = Billing.MONTHLY
        rate.terms = replace(rate.terms, billed=billed or implied_billing(page, rate.price))


def _shown_together(rate: _Rate, yearly: list[_Rate]) -> bool:
    """Whether a yearly sum explains a monthly rate, rather than being offered instead of it."""
    return any(
        year.price.box.hidden == rate.price.box.hidden
        and abs(year.price.row.index - rate.price.row.index) <= 3
        and not rate.card.captions
        and " or " not in f" {year.price.row.text.lower()}"
        for year in yearly
    )


def _is_a_year_of(year: _Rate, month: _Rate) -> bool:
    fewest, most = _MONTHS_PAID_IN_A_YEAR
    return fewest * month.amount <= year.amount <= most * month.amount


def _is_twelve_times(year: _Rate, month: _Rate) -> bool:
    return abs(year.amount - 12 * month.amount) <= _ROUNDING * year.amount


def _restates(rate: _Rate, other: _Rate) -> bool:
    if rate.amount == other.amount:
        return rate.terms.billed in (None, other.terms.billed) or other.terms.billed is None
    return rate.terms.billed is not None and rate.terms.billed is other.terms.billed


def _spreads(rate: _Rate, other: _Rate) -> bool:
    """Whether a rate is another divided up to look small, as "about $0.33 a day" is."""
    parts = _PARTS_OF.get((rate.terms.period, other.terms.period))
    return parts is not None and abs(rate.amount * parts - other.amount) <= other.amount / 10


def _is_another_term(rate: _Rate, kept: list[_Rate]) -> bool:
    terms = rate.terms
    is_for_a_team = kept[0].terms.per_seat and rate.amount > _MOST_MONTHS_PAID * kept[0].amount
    return (
        bool(terms.billed or terms.period)
        and not is_for_a_team
        and terms.unit == kept[0].terms.unit
        and terms.per_seat == kept[0].terms.per_seat
        and all((terms.period, terms.billed) != (k.terms.period, k.terms.billed) for k in kept)
    )


def _offer(page: PricePage, card: Card, price: Price, terms: Terms) -> Offer:
    before, after = page.wording(price) if price.is_money else ("", "")
    stated = f"{before[-40:]}{price.row.text[price.start : price.end]}{after}".replace(" ; ", " ")
    name = card.name.text
    return Offer(
        name=excerpt(name),
        amount=price.amount,
        currency=price.currency,
        list_amount=former_amount(page, price) if price.is_money else None,
        period=terms.period,
        billed=terms.billed,
        per_seat=terms.per_seat,
        unit=terms.unit,
        starting_at=terms.starting_at,
        kind=Kind.PLAN,
        symbol=price.sign or None,
        method=card.method,
        evidence=excerpt(stated if name in stated else f"{name}: {stated}"),
    )
