"""Compares companies' current prices: one row per company, per month and in one currency.

A company with a paid recurring plan is compared by its plans. Any other that sells products is a
shop, and is compared by its median price.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import date, datetime
from decimal import ROUND_HALF_UP, Decimal
from statistics import median
from typing import Any, NamedTuple

import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import distinct_on

from pipeline_defs.db.bulk import any_found, any_of
from pipeline_defs.db.tables.catalog import ItemKind, tracked_items
from pipeline_defs.db.tables.companies import IS_ACTIVE, companies
from pipeline_defs.db.tables.tracking import check_states, offers, page_versions, price_snapshots
from pipeline_defs.extraction.currencies import currency_code
from pipeline_defs.extraction.offers import Kind
from pipeline_defs.extraction.pricing.trials import Trial
from pipeline_defs.reporting.exchange_rates import ExchangeRates, newest_rates
from pipeline_defs.reporting.outcomes import company_outcomes
from pipeline_defs.reporting.page_status import HAS_OFFERS, first_unread_page
from pipeline_defs.reporting.plans import (
    MonthlyPrice,
    OfferPrice,
    Plan,
    load_prices,
    monthly_prices,
    per_month,
    plans_of,
    resolve_currency,
    rounded,
)
from pipeline_defs.reporting.prices import IS_CURRENT, OFFERS, is_item_of
from pipeline_defs.runtime.errors import InputError

_item, _offer, _snapshot, _company = tracked_items.c, offers.c, price_snapshots.c, companies.c
_Row = sa.Row[*tuple[Any, ...]]


class _PricingPage(NamedTuple):
    url: str
    trial: Trial | None
    is_stale: bool


@dataclass(kw_only=True)
class ComparisonRow:
    """A company as the export, the API and write-back give it. What is not known is None."""

    company: str
    company_id: int
    group: str | None
    is_own: bool
    # The currency that was asked for. An amount that cannot be converted to it is None.
    currency: str
    rate_date: date | None
    entry_plan: str | None = None
    entry_monthly: Decimal | None = None
    top_plan: str | None = None
    top_monthly: Decimal | None = None
    annual_discount_percent: Decimal | None = None
    free_tier: bool | None = None
    per_seat: bool | None = None
    quote_only_tier: bool | None = None
    trial_days: int | None = None
    # The entry plan as its page gives it.
    entry_amount: Decimal | None = None
    entry_currency: str | None = None
    entry_period: str | None = None
    entry_billed: str | None = None
    currency_assumed: bool | None = None
    # Only for a shop.
    products: int | None = None
    median_price: Decimal | None = None
    on_sale_percent: Decimal | None = None
    # The median as its pages give it.
    median_amount: Decimal | None = None
    median_currency: str | None = None
    reason: str | None = None
    note: str | None = None
    page_url: str | None = None
    checked_at: datetime | None = None


FIELDS = tuple(ComparisonRow.__annotations__)


@dataclass(frozen=True, slots=True)
class ComparedCompany:
    """A company's row, with the plans that its figures come from."""

    row: ComparisonRow
    plans: Sequence[Plan[OfferPrice]]
    # Cheapest first. In the company's own currency if none can be converted.
    monthly_prices: Sequence[MonthlyPrice]
    trial: Trial | None
    shop: bool

    def fields(self) -> dict[str, Any]:
        return vars(self.row)


def compare(
    conn: sa.Connection,
    currency: str,
    *,
    group: str | None = None,
    company_ids: Collection[int] | sa.Select[Any] | None = None,
) -> list[ComparedCompany]:
    """Each active company, sorted by name. The user's own company is part of every group."""
    rates, currency = newest_rates(conn), currency.strip().upper()
    if currency_code(currency) != currency:
        raise InputError(f"{currency[:20]!r} is not a currency's code, like USD or EUR.")
    is_wanted = IS_ACTIVE
    if group:
        is_wanted &= _company.groups.contains([group]) | _company.is_own
    if company_ids is not None:
        is_wanted &= _company.id.in_(company_ids)
    with_offers = sa.select(_offer.item_id).where(_offer.kind != Kind.PRODUCT).distinct()
    prices = load_prices(conn, is_wanted & IS_CURRENT & (_item.id == any_found(with_offers)))
    pages = _pricing_pages(conn, {price.item_id for own in prices.values() for price in own})
    found = conn.execute(
        sa.select(*_company["id", "name", "groups", "is_own"])
        .where(is_wanted)
        .order_by(sa.func.lower(_company.name), _company.id)
    ).all()
    without_plans = [row.id for row in found if not any(map(_is_paid_plan, prices.get(row.id, ())))]
    shops = _shop_totals(conn, _company.id == any_of(without_plans))
    compared = [
        _compare_company(row, prices.get(row.id, ()), pages, shops.get(row.id), rates, currency)
        for row in found
    ]
    _explain_unpriced(conn, [each.row for each in compared if each.row.checked_at is None])
    partly_priced = (each for each in compared if not (each.monthly_prices or each.shop))
    _explain_unread(conn, [each.row for each in partly_priced if each.row.checked_at])
    return compared


def _is_paid_plan(price: OfferPrice) -> bool:
    return price.kind == Kind.PLAN and bool(per_month(price))


def _explain_unpriced(conn: sa.Connection, rows: Sequence[ComparisonRow]) -> None:
    outcomes = company_outcomes(tuple(row.company_id for row in rows)).c
    reasons = dict(conn.execute(sa.select(outcomes.company_id, outcomes.reason)).all())
    for row in rows:
        row.reason = reasons.get(row.company_id) or "No tracked page shows a price."


def _explain_unread(conn: sa.Connection, rows: Sequence[ComparisonRow]) -> None:
    """Replaces a reason like "only on request" where a paid plan may have gone unread."""
    by_id = {row.company_id: row for row in rows}
    unread = first_unread_page(_company.domain_id, _item.kind == ItemKind.PRICING)
    pages = conn.execute(sa.select(_company.id, unread).where(_company.id == any_of(by_id)))
    for company_id, url in pages:
        if url:
            by_id[company_id].reason = f"No paid plan is stored, but {url} was not read in full."


def _pricing_pages(conn: sa.Connection, item_ids: Collection[int]) -> dict[int, _PricingPage]:
    version, state = page_versions.c, check_states.c
    is_seen = (version.item_id == _item.id) & (version.digest == state.seen_digest)
    rows = conn.execute(
        sa.select(_item.id, _item.url, _item.outcome, version.trial_days, version.trial_evidence)
        .outerjoin_from(tracked_items, check_states)
        .outerjoin(page_versions, is_seen)
        .where(_item.id == any_of(item_ids))
    )
    return {
        item_id: _PricingPage(
            url, Trial(days, evidence) if days else None, outcome not in HAS_OFFERS
        )
        for item_id, url, outcome, days, evidence in rows
    }


def _shop_totals(conn: sa.Connection, is_wanted: sa.ColumnElement[bool]) -> dict[int, _Row]:
    """By company id. The median is of the products in the shop's most common currency.

    A product counts once, at its first variant. Postgres does the aggregation, which spares loading
    every product into pandas and keeps the median an exact decimal.
    """
    product = (
        sa.select(
            _company.id,
            _company.currency.label("chosen"),
            *_snapshot["amount", "list_amount", "currency", "symbol", "checked_at"],
        )
        .select_from(OFFERS.join(price_snapshots, _snapshot.id == _offer.latest_snapshot_id))
        .where(is_item_of(is_wanted))
        .where(IS_CURRENT, _offer.kind == Kind.PRODUCT, _snapshot.amount > 0)
        .ext(distinct_on(_offer.item_id))
        .order_by(_offer.item_id, _offer.position)
        .subquery()
    ).c
    # percentile_cont would pass through floats.
    middle = sa.func.percentile_disc(0.5)
    median = (middle.within_group(product.amount) + middle.within_group(product.amount.desc())) / 2
    count, on_sale = sa.func.count(), sa.func.count().filter(product.list_amount > product.amount)
    rows = conn.execute(
        sa.select(
            *product["id", "currency"],
            sa.func.mode().within_group(product.symbol).label("symbol"),
            product.chosen,
            median.label("median"),
            sa.func.sum(count).over(partition_by=product.id).label("products"),
            sa.func.sum(on_sale).over(partition_by=product.id).label("on_sale"),
            sa.func.max(product.checked_at).label("checked_at"),
        )
        .group_by(*product["id", "chosen", "currency"])
        .order_by(count)
    )
    return {row.id: row for row in rows}


def _compare_company(
    company: _Row,
    prices: Sequence[OfferPrice],
    pages: dict[int, _PricingPage],
    shop: _Row | None,
    rates: ExchangeRates,
    asked: str,
) -> ComparedCompany:
    plans = plans_of(prices)
    recurring = [plan.main for plan in plans if plan.per_month]
    sources = [price.currency for price in recurring]
    if shop and not sources:
        sources = [resolve_currency(shop.currency, shop.symbol, shop.chosen)[0]]
    without_rate = [code for code in sources if not rates.can_convert(code, asked)]
    monthly = monthly_prices(plans, rates, asked)
    used = [price.plan.main.currency for price in monthly] or sources
    is_converted = any(code != asked and code not in without_rate for code in used)
    if recurring and not monthly:
        monthly = monthly_prices(plans, rates, without_rate[0])
    row = ComparisonRow(
        company=company.name,
        company_id=company.id,
        group=", ".join(company.groups) or None,
        is_own=company.is_own,
        currency=asked,
        rate_date=rates.day if is_converted else None,
        reason=None if monthly else _why_no_plan(prices, shop is not None),
        note=_no_rate(without_rate[0], asked) if without_rate else None,
    )
    trial = None
    if prices:
        lead = monthly[0].plan.main if monthly else prices[0]
        row.page_url, trial, is_stale = pages[lead.item_id]
        if is_stale:
            row.note = f"The last check found no price; these are older. {row.note or ''}".strip()
        row.checked_at, row.trial_days = lead.checked_at, trial.days if trial else None
    if plans:
        _add_plans(row, plans, monthly)
    if shop:
        _add_shop(row, shop, rates)
    return ComparedCompany(row, plans, monthly, trial, shop is not None)


def _add_shop(row: ComparisonRow, shop: _Row, rates: ExchangeRates) -> None:
    source, row.currency_assumed = resolve_currency(shop.currency, shop.symbol, shop.chosen)
    row.median_amount, row.median_currency = rounded(shop.median, source), source
    if converted := rates.convert(shop.median, source, row.currency):
        row.median_price = rounded(converted, row.currency)
    row.products, row.checked_at = int(shop.products), shop.checked_at
    share = 100 * shop.on_sale / shop.products
    row.on_sale_percent = share.quantize(Decimal("0.1"), ROUND_HALF_UP)


def _add_plans(
    row: ComparisonRow, plans: Sequence[Plan[OfferPrice]], monthly: Sequence[MonthlyPrice]
) -> None:
    row.free_tier = any(plan.is_free_tier for plan in plans)
    row.per_seat = any(plan.main.per_seat for plan in plans)
    row.quote_only_tier = any(plan.is_quote_only for plan in plans)
    if monthly:
        entry, top = monthly[0].plan, monthly[-1].plan
        if monthly[0].currency == row.currency:
            row.entry_monthly, row.top_monthly = monthly[0].amount, monthly[-1].amount
        else:
            row.reason = _no_rate(monthly[0].currency, row.currency)
        row.entry_plan, row.top_plan = entry.main.name, top.main.name
        row.annual_discount_percent = entry.annual_discount_percent
        row.entry_amount, row.entry_currency = entry.main.amount, entry.main.currency
        row.entry_period, row.entry_billed = entry.main.period, entry.main.billed
        row.currency_assumed = entry.main.is_currency_assumed


def _no_rate(currency: str | None, asked: str) -> str:
    if currency is None:
        return "Not converted: the page does not say which currency it means."
    return f"Not converted: the European Central Bank gives no rate from {currency} to {asked}."


def _why_no_plan(prices: Sequence[OfferPrice], is_shop: bool) -> str | None:
    """What a company with prices has in place of a paid recurring plan."""
    if is_shop:
        return "A shop: it sells products, not plans."
    paid = [price for price in prices if price.amount]
    plans = [price for price in paid if price.kind == Kind.PLAN]
    has_quote = any(price.amount is None and price.kind != Kind.ADD_ON for price in prices)
    has_free = any(price.amount == 0 and price.kind == Kind.PLAN for price in prices)
    reasons = {
        "Its prices are paid once.": plans and all(price.one_time for price in plans),
        "It charges by the hour or the day.": any(price.period for price in plans),
        "Its page does not say how often its prices are paid.": plans,
        "It charges by usage.": any(price.kind == Kind.USAGE for price in paid),
        "Only free plans and plans priced on request were found.": has_free and has_quote,
        "It gives prices only on request.": has_quote,
        "Only its add-ons have a price.": paid,
        "Only free plans were found.": has_free,
        "No plan was found.": prices,
    }
    return next((reason for reason, applies in reasons.items() if applies), None)


@dataclass(frozen=True, slots=True)
class Rank:
    """The place of the user's own company among the others, by one figure."""

    own: Decimal
    # 1 is the lowest. Equal figures share a place.
    place: int
    out_of: int
    median_of_others: Decimal


def rank_own(rows: Sequence[ComparisonRow], field: str) -> Rank | None:
    """None unless the user's own company and at least one other have the figure."""
    ours = next((row for row in rows if row.is_own), None)
    if ours is None or (own := getattr(ours, field)) is None:
        return None
    figures = (getattr(r, field) for r in rows if r is not ours)
    others = [figure for figure in figures if figure is not None]
    if not others:
        return None
    return Rank(own, 1 + sum(other < own for other in others), len(others) + 1, median(others))
