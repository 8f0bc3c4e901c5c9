"""Loads companies' plans, and gives what each costs per month in one currency."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime
from decimal import Decimal
from typing import NamedTuple

import sqlalchemy as sa

from pipeline_defs.db.tables.catalog import tracked_items
from pipeline_defs.db.tables.companies import companies
from pipeline_defs.db.tables.tracking import offers, price_snapshots
from pipeline_defs.extraction.offers import Kind
from pipeline_defs.reporting.exchange_rates import ExchangeRates
from pipeline_defs.reporting.plans import (
    Plan,
    group_into_plans,
    resolve_currency,
    rounded,
)

_offer, _snapshot, _company = offers.c, price_snapshots.c, companies.c


class Price(NamedTuple):
    """An offer with its last good snapshot. A tuple, since a comparison loads thousands."""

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
    plan: Plan[Price]


def load_prices(conn: sa.Connection, where: sa.ColumnElement[bool]) -> dict[int, list[Price]]:
    """By company, its offers other than products, in the order of its pages."""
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
        prices[company_id].append(Price(*resolve_currency(currency, symbol, chosen), symbol, *rest))
    return prices


def plans_of(prices: Sequence[Price]) -> list[Plan[Price]]:
    """Rates pair up only within a page. A plan that another page repeats counts once."""
    pages = defaultdict(list)
    for price in prices:
        pages[price.item_id].append(price)
    plans: dict[object, Plan[Price]] = {}
    for plan in (plan for page in pages.values() for plan in group_into_plans(page)):
        if (key := _rate(plan.main)) not in plans or plan.annual:
            plans[key] = plan
    # A home page often gives only the lower, annual rate, which is no cheaper plan.
    annual = {_rate(p.annual) for p in plans.values() if p.annual and p.annual_discount_percent}
    return [p for key, p in plans.items() if key not in annual or p.annual_discount_percent]


def _rate(price: Price) -> tuple[object, ...]:
    return price.name, price.amount, price.currency, price.period


def monthly_prices(
    plans: Sequence[Plan[Price]], rates: ExchangeRates, currency: str | None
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
