"""Compares companies' current prices: one row per company, per month and in one currency."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import date, datetime
from decimal import Decimal
from typing import Any, NamedTuple

import sqlalchemy as sa

from pipeline_defs.db.tables.catalog import tracked_items
from pipeline_defs.db.tables.companies import IS_ACTIVE, companies
from pipeline_defs.db.tables.tracking import check_states, offers, page_versions, price_snapshots
from pipeline_defs.errors import InputError
from pipeline_defs.extraction.offers import Kind
from pipeline_defs.reporting.exchange_rates import ExchangeRates, newest_rates
from pipeline_defs.reporting.outcomes import company_outcomes
from pipeline_defs.reporting.plans import (
    Plan,
    group_into_plans,
    per_month,
    resolve_currency,
    rounded,
)
from pipeline_defs.reporting.prices import IS_CURRENT, OFFERS
from pipeline_defs.reporting.shops import ShopSummary, shop_summaries

_item, _offer, _snapshot, _company = tracked_items.c, offers.c, price_snapshots.c, companies.c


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
    """A paid recurring plan, and what it costs per month in its comparison's currency."""

    amount: Decimal
    plan: Plan[Price]


class Trial(NamedTuple):
    days: int
    evidence: str


class PricingPage(NamedTuple):
    url: str
    trial: Trial | None


@dataclass(frozen=True, slots=True, kw_only=True)
class Comparison:
    """One company's row. Its `currency` is the one asked for, unless its own has no rate."""

    company_id: int
    company: str
    groups: Sequence[str]
    is_own: bool
    currency: str | None
    is_comparable: bool
    rate_date: date | None
    plans: Sequence[Plan[Price]]
    # Cheapest first.
    monthly_prices: Sequence[MonthlyPrice]
    # The offer that stands for the company: its entry plan's, or else its first.
    lead: Price | None
    page: PricingPage | None
    shop: ShopSummary | None
    reason: str | None
    note: str | None

    @property
    def entry(self) -> MonthlyPrice | None:
        return self.monthly_prices[0] if self.monthly_prices else None

    @property
    def top(self) -> MonthlyPrice | None:
        return self.monthly_prices[-1] if self.monthly_prices else None

    def fields(self) -> dict[str, Any]:
        """The row as the export, the API and write-back give it. What is not known is None."""
        entry, top, plans, shop = self.entry, self.top, self.plans, self.shop
        rate = entry.plan.main if entry else None
        trial = self.page.trial if self.page else None
        dated = self.lead or shop
        values = (
            *(self.company, self.company_id, ", ".join(self.groups) or None, self.is_own),
            *(self.currency, self.rate_date),
            *((rate.name, entry.amount) if entry and rate else (None, None)),
            *((top.plan.main.name, top.amount) if top else (None, None)),
            entry.plan.annual_discount_percent if entry else None,
            any(plan.is_free for plan in plans) if plans else None,
            any(plan.main.per_seat for plan in plans) if plans else None,
            any(plan.is_quote_only for plan in plans) if plans else None,
            trial.days if trial else None,
            *((rate.amount, rate.currency, rate.period, rate.billed) if rate else (None,) * 4),
            rate.is_currency_assumed if rate else None,
            *((shop.products, shop.median_price, shop.on_sale_percent) if shop else (None,) * 3),
            *(self.reason, self.note, self.page.url if self.page else None),
            dated.checked_at if dated else None,
        )
        return dict(zip(FIELDS, values, strict=True))


FIELDS = (
    *("company", "company_id", "group", "is_own", "currency", "rate_date"),
    *("entry_plan", "entry_monthly", "top_plan", "top_monthly", "annual_discount_percent"),
    *("free_tier", "per_seat", "quote_only_tier", "trial_days"),
    *("entry_amount", "entry_currency", "entry_period", "entry_billed", "currency_assumed"),
    *("products", "median_price", "on_sale_percent", "reason", "note", "page_url", "checked_at"),
)


def compare(
    conn: sa.Connection,
    currency: str,
    *,
    group: str | None = None,
    company_ids: Collection[int] | sa.Select[Any] | None = None,
) -> list[Comparison]:
    """Each active company, by name. Our own company is part of every group."""
    rates, currency = newest_rates(conn), currency.strip().upper()
    if currency not in rates.per_euro:
        raise InputError(
            f"The European Central Bank gives no rate for {currency[:20]!r}. "
            f"Compare in one of {', '.join(sorted(rates.per_euro))}."
        )
    is_wanted = IS_ACTIVE
    if group:
        is_wanted &= _company.groups.contains([group]) | _company.is_own
    if company_ids is not None:
        is_wanted &= _company.id.in_(company_ids)
    prices, pages = load_prices(conn, is_wanted & IS_CURRENT), _pricing_pages(conn, is_wanted)
    shops = shop_summaries(conn, is_wanted, rates, currency)
    outcomes = company_outcomes().c
    found = conn.execute(
        sa.select(*_company["id", "name", "groups", "is_own"], outcomes.reason)
        .where(outcomes.company_id == _company.id, is_wanted)
        .order_by(sa.func.lower(_company.name), _company.id)
    )
    return [
        _comparison(row, prices.get(row.id, ()), pages, shops.get(row.id), rates, currency)
        for row in found
    ]


def load_prices(conn: sa.Connection, where: sa.ColumnElement[bool]) -> dict[int, list[Price]]:
    """By company, its offers other than products, in the order of its pages."""
    rows = conn.execute(
        sa.select(
            *(_company.id, _company.currency, _snapshot.currency, _snapshot.symbol),
            _snapshot.amount,
            *_offer["id", "item_id", "name", "kind", "period", "billed", "per_seat", "unit"],
            *(_offer.one_time, _snapshot.starting_at, _snapshot.checked_at),
        )
        .select_from(OFFERS.join(price_snapshots, _snapshot.id == _offer.latest_snapshot_id))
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
        key = (plan.main.name, plan.main.amount, plan.main.currency, plan.main.period)
        if key not in plans or plan.annual:
            plans[key] = plan
    return list(plans.values())


def monthly_prices(
    plans: Sequence[Plan[Price]], rates: ExchangeRates, currency: str | None
) -> list[MonthlyPrice]:
    """The paid recurring plans that can be given in the currency, cheapest first."""
    prices = []
    for plan in plans:
        amount = per_month(plan.main)
        if amount and plan.main.currency != currency:
            amount = rates.convert(amount, plan.main.currency, currency) if currency else None
        if amount:
            prices.append(MonthlyPrice(rounded(amount, currency), plan))
    return sorted(prices, key=lambda price: price.amount)


def _pricing_pages(
    conn: sa.Connection, is_wanted: sa.ColumnElement[bool]
) -> dict[int, PricingPage]:
    version, state = page_versions.c, check_states.c
    is_seen = (version.item_id == _item.id) & (version.digest == state.seen_digest)
    has_plans = sa.exists().where(_offer.item_id == _item.id, _offer.kind != Kind.PRODUCT)
    rows = conn.execute(
        sa.select(_item.id, _item.url, version.trial_days, version.trial_evidence)
        .join_from(tracked_items, companies, _company.domain_id == _item.domain_id)
        .outerjoin(check_states, state.item_id == _item.id)
        .outerjoin(page_versions, is_seen)
        .where(is_wanted, has_plans)
    )
    return {
        item_id: PricingPage(url, Trial(days, evidence) if days else None)
        for item_id, url, days, evidence in rows
    }


def _comparison(
    company: sa.Row[*tuple[Any, ...]],
    prices: Sequence[Price],
    pages: dict[int, PricingPage],
    shop: ShopSummary | None,
    rates: ExchangeRates,
    asked: str,
) -> Comparison:
    plans = plans_of(prices)
    recurring = [plan.main for plan in plans if per_month(plan.main)]
    sources = [price.currency for price in recurring] or ([shop.source_currency] if shop else [])
    lacking = [code for code in sources if code not in rates.per_euro]
    is_comparable = not sources or len(lacking) < len(sources)
    currency = asked if is_comparable else lacking[0]
    monthly = monthly_prices(plans, rates, currency)
    lead = monthly[0].plan.main if monthly else next(iter(prices), None)
    is_converted = any(code != asked and code in rates.per_euro for code in sources)
    # A company that has prices has a reason only if they are stale.
    notes = [_no_rate(lacking[0]) if lacking else None, company.reason if monthly else None]
    return Comparison(
        company_id=company.id,
        company=company.name,
        groups=company.groups,
        is_own=company.is_own,
        currency=currency,
        is_comparable=is_comparable,
        rate_date=rates.day if is_converted else None,
        plans=plans,
        monthly_prices=monthly,
        lead=lead,
        page=pages.get(lead.item_id) if lead else None,
        shop=None if monthly else shop,
        reason=None if monthly else _why_no_plan(prices, shop) or company.reason or _NO_PRICE,
        note=" ".join(filter(None, notes)) or None,
    )


_NO_PRICE = "No tracked page shows a price."


def _no_rate(currency: str | None) -> str:
    if currency is None:
        return "Not converted: the page does not say which currency it means."
    return f"Not converted: the European Central Bank gives no rate for {currency}."


def _why_no_plan(prices: Sequence[Price], shop: ShopSummary | None) -> str | None:
    """What a company with prices has in place of a paid recurring plan."""
    if shop:
        return "A shop: it sells products, not plans."
    paid = [price for price in prices if price.amount]
    plans = [price for price in paid if price.kind == Kind.PLAN]
    reasons = {
        "Its prices are paid once.": plans and all(price.one_time for price in plans),
        "It charges by the hour or the day.": any(price.period for price in plans),
        "Its page does not say how often its prices are paid.": plans,
        "It charges by usage.": any(price.kind == Kind.USAGE for price in paid),
        "It gives prices only on request.": any(price.amount is None for price in prices),
        "Only its add-ons have a price.": paid,
        "Its plans are all free.": prices,
    }
    return next((reason for reason, holds in reasons.items() if holds), None)
