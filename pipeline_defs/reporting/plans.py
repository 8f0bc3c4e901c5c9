"""Groups offers into plans, and computes what each plan costs per month in one currency.

This is plain Python and not pandas: amounts must stay exact decimals, which pandas cannot
vectorize, and pairing a plan's monthly and annual rates depends on the order of the page.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from datetime import datetime
from decimal import ROUND_HALF_UP, Decimal
from functools import cache, lru_cache
from typing import Generic, NamedTuple, Protocol, TypeVar

import sqlalchemy as sa

from pipeline_defs.db.tables.catalog import tracked_items
from pipeline_defs.db.tables.companies import companies
from pipeline_defs.db.tables.tracking import offers, price_snapshots
from pipeline_defs.extraction.currencies import SIGNS, minor_digits
from pipeline_defs.extraction.lexicon import words
from pipeline_defs.extraction.offers import Billing, Kind, Period
from pipeline_defs.reporting.exchange_rates import ExchangeRates

# A rate per day or hour is paid only when used, so it has no monthly amount.
PAYMENTS_PER_YEAR: dict[str | None, int] = {Period.WEEK: 52, Period.MONTH: 12, Period.YEAR: 1}
_TENTH = Decimal("0.1")
_offer, _snapshot, _company = offers.c, price_snapshots.c, companies.c


class Priced(Protocol):
    """Anything with an offer's name, amount and terms."""

    @property
    def name(self) -> str | None: ...
    @property
    def amount(self) -> Decimal | None: ...
    @property
    def currency(self) -> str | None: ...
    @property
    def period(self) -> str | None: ...
    @property
    def billed(self) -> str | None: ...
    @property
    def per_seat(self) -> bool: ...
    @property
    def unit(self) -> str | None: ...
    @property
    def kind(self) -> str: ...
    @property
    def one_time(self) -> bool: ...


_P = TypeVar("_P", bound=Priced, covariant=True)


class Plan(NamedTuple, Generic[_P]):
    """One plan, with its offer on each billing term.

    `main` is the offer on monthly billing if there is one, and otherwise the plan's only offer.
    `annual` is the offer on annual billing, which may be `main` itself.
    """

    main: _P
    # Of `main`, unrounded. None unless it is paid and recurs.
    per_month: Decimal | None = None
    annual: _P | None = None
    # What annual billing saves, to one decimal. None unless the page gives both rates.
    annual_discount_percent: Decimal | None = None

    @property
    def is_free(self) -> bool:
        return self.main.amount == 0

    @property
    def is_free_tier(self) -> bool:
        """Free, and not merely for a trial."""
        return self.is_free and not words("trials.trial").search((self.main.name or "").lower())

    @property
    def is_quote_only(self) -> bool:
        return self.main.amount is None


def per_month(offer: Priced) -> Decimal | None:
    """The unrounded amount per month, or None if the offer does not recur."""
    payments = PAYMENTS_PER_YEAR.get(offer.period)
    if offer.amount is None or offer.one_time or payments is None:
        return None
    return offer.amount if payments == 12 else offer.amount * payments / 12


def group_into_plans(offers: Iterable[_P], kind: Kind = Kind.PLAN) -> list[Plan[_P]]:
    """The offers of one kind, in their order, with each plan's monthly and annual rates joined."""
    plans: list[Plan[_P]] = []
    unpaired: dict[tuple[object, ...], list[int]] = {}
    annual_periods: dict[object, str | None] = {}
    seen_unpaid: set[tuple[object, ...]] = set()
    for offer in offers:
        if offer.kind != kind:
            continue
        if not (amount := per_month(offer)):
            # A page with a billing toggle shows its free and quote-only plans on both terms.
            if offer.amount or not offer.name or (offer.name, offer.amount) not in seen_unpaid:
                plans.append(Plan(offer))
            seen_unpaid.add((offer.name, offer.amount))
            continue
        is_annual = offer.period == Period.YEAR or offer.billed == Billing.ANNUALLY
        key = (_name_without_term(offer.name), offer.currency, offer.per_seat, offer.unit)
        # "$7 a month, billed annually" and "$84 a year" are one rate, stated twice.
        if is_annual and annual_periods.setdefault(key, offer.period) != offer.period:
            continue
        # Tiers that share a name pair up in their order.
        if waiting := unpaired.get((key, not is_annual)):
            place = waiting.pop(0)
            this, other = Plan(offer, amount), plans[place]
            plans[place] = _on_both_terms(other, this) if is_annual else _on_both_terms(this, other)
        else:
            unpaired.setdefault((key, is_annual), []).append(len(plans))
            plans.append(Plan(offer, amount, offer if is_annual else None))
    return plans


def _on_both_terms(monthly: Plan[_P], annual: Plan[_P]) -> Plan[_P]:
    full, reduced, discount = monthly.per_month, annual.per_month, None
    if full and reduced and reduced <= full:
        discount = ((1 - reduced / full) * 100).quantize(_TENTH, ROUND_HALF_UP)
    return Plan(monthly.main, full, annual.main, discount)


@lru_cache(maxsize=4096)
def _name_without_term(name: str | None) -> str:
    """So that "Pro (monthly)" and "Pro Annual" are one plan."""
    text = (name or "").lower()
    for term in ("billed-monthly", "billed-annually", "monthly", "yearly", "one-term"):
        text = words(f"terms.{term}").sub("", text)
    return "".join(letter for letter in text if letter.isalnum() or letter == "+")


def resolve_currency(
    currency: str | None, symbol: str | None, company_currency: str | None = None
) -> tuple[str | None, bool]:
    """The offer's currency, and whether it is only assumed.

    The currency that a user set for the company applies to any sign that can mean it.
    """
    meanings = SIGNS.get(symbol or "", ())
    if company_currency and (company_currency in meanings or not (currency or meanings)):
        return company_currency, False
    if currency is None and symbol in ("$", "＄"):
        return "USD", True
    return currency, False


def rounded(amount: Decimal, currency: str | None) -> Decimal:
    """To the currency's smallest unit, but never so far that a price becomes zero."""
    result = amount.quantize(_smallest_unit(currency), ROUND_HALF_UP)
    return result or amount.quantize(Decimal(1).scaleb(amount.adjusted() - 1), ROUND_HALF_UP)


@cache
def _smallest_unit(currency: str | None) -> Decimal:
    return Decimal(1).scaleb(-minor_digits(currency))


class OfferPrice(NamedTuple):
    """An offer with its latest valid snapshot. A tuple, since a comparison loads thousands."""

    currency: str | None
    is_currency_assumed: bool
    symbol: str | None
    amount: Decimal | None
    offer_id: int
    item_id: int
    name: str | None
    kind: str
    period: str | None
    billed: str | None
    per_seat: bool
    unit: str | None
    one_time: bool
    starting_at: bool
    checked_at: datetime


class MonthlyPrice(NamedTuple):
    """A paid recurring plan, and what it costs per month."""

    amount: Decimal
    currency: str | None
    plan: Plan[OfferPrice]


def load_prices(conn: sa.Connection, where: sa.ColumnElement[bool]) -> dict[int, list[OfferPrice]]:
    """The offers other than products, by company id and in page order."""
    rows = conn.execute(
        sa.select(
            *(_company.id, _company.currency, _snapshot.currency, _snapshot.symbol),
            _snapshot.amount,
            *_offer["id", "item_id", "name", "kind", "period", "billed", "per_seat", "unit"],
            *(_offer.one_time, _snapshot.starting_at, _snapshot.checked_at),
        )
        .outerjoin_from(tracked_items, companies, _company.domain_id == tracked_items.c.domain_id)
        .join(offers, _offer.item_id == tracked_items.c.id)
        .join(price_snapshots, _snapshot.id == _offer.latest_snapshot_id)
        .where(where, _offer.kind != Kind.PRODUCT)
        .order_by(_offer.item_id, _offer.position, _offer.id)
    )
    prices = defaultdict(list)
    for company_id, chosen, currency, symbol, *rest in rows.all():
        prices[company_id].append(
            OfferPrice(*resolve_currency(currency, symbol, chosen), symbol, *rest)
        )
    return prices


def plans_of(prices: Sequence[OfferPrice]) -> list[Plan[OfferPrice]]:
    """A company's plans. Rates pair up only within a page, and a repeated plan counts once."""
    pages = defaultdict(list)
    for price in prices:
        pages[price.item_id].append(price)
    plans: dict[object, Plan[OfferPrice]] = {}
    for plan in (plan for page in pages.values() for plan in group_into_plans(page)):
        if (key := _rate(plan.main)) not in plans or plan.annual:
            plans[key] = plan
    # A home page often gives only the lower, annual rate, which is no cheaper plan.
    annual = {_rate(p.annual) for p in plans.values() if p.annual and p.annual_discount_percent}
    return [p for key, p in plans.items() if key not in annual or p.annual_discount_percent]


def _rate(price: OfferPrice) -> tuple[object, ...]:
    return price.name, price.amount, price.currency, price.period


def monthly_prices(
    plans: Sequence[Plan[OfferPrice]], rates: ExchangeRates, currency: str | None
) -> list[MonthlyPrice]:
    """The paid recurring plans that can be given in the currency, cheapest first.

    A plan that is sold in the currency counts at that price, whatever it costs in other regions.
    """
    local = {p.main.name for p in plans if p.main.currency == currency and p.per_month}
    prices = []
    for plan in plans:
        amount = plan.per_month
        if amount and plan.main.currency != currency:
            if currency is None or (plan.main.name and plan.main.name in local):
                continue
            amount = rates.convert(amount, plan.main.currency, currency)
        if amount:
            prices.append(MonthlyPrice(rounded(amount, currency), currency, plan))
    return sorted(prices, key=lambda price: price.amount)
