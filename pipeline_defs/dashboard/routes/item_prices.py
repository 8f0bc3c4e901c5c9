"""The price that represents an item in a list: a pricing page's paid range, and the sort key."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal
from itertools import chain
from typing import Any

import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import JSONB

from pipeline_defs.dashboard.routes.offers import IS_ADD_ON, OFFER_ORDER
from pipeline_defs.dashboard.web.records import Amount, Record
from pipeline_defs.db.arrays import any_of
from pipeline_defs.db.tables.catalog import ItemKind, tracked_items
from pipeline_defs.db.tables.companies import companies
from pipeline_defs.db.tables.tracking import offers
from pipeline_defs.extraction.offers import Billing, Period
from pipeline_defs.reporting.exchange_rates import ExchangeRates, newest_rates
from pipeline_defs.reporting.plans import (
    OfferPrice,
    group_into_plans,
    load_prices,
    per_month,
    resolve_currency,
    rounded,
)
from pipeline_defs.reporting.prices import IS_ON_SALE

_item, _offer = tracked_items.c, offers.c
# Any currency with a rate gives the same order.
_SORT_CURRENCY = "EUR"


class PaidRange(Record):
    """From a pricing page's cheapest paid plan to its priciest, per month where they recur."""

    low: Amount
    high: Amount
    starting_at: bool
    currency: str | None
    symbol: str | None
    is_currency_assumed: bool
    period: str | None
    billed: str | None
    per_seat: bool
    unit: str | None
    one_time: bool
    """This field and the four before it are the cheapest plan's terms."""
    terms_differ: bool
    """The priciest plan has other terms."""
    offer_id: int
    """The cheapest plan's offer."""
    trend: Sequence[Amount] = ()
    """That offer's amounts in the last 30 days, oldest first."""


@dataclass(frozen=True, slots=True)
class _Span:
    low: Decimal
    high: Decimal
    cheapest: OfferPrice
    priciest: OfferPrice


def paid_ranges(conn: sa.Connection, item_ids: Sequence[int]) -> dict[int, PaidRange]:
    return {
        item_id: PaidRange.model_validate(
            span.cheapest._asdict()
            | _terms(span.cheapest)
            | {"low": span.low, "high": span.high}
            | {"terms_differ": _terms(span.cheapest) != _terms(span.priciest)}
        )
        for item_id, span in _spans(conn, _item.id.in_(item_ids)).items()
    }


def with_price_key(
    conn: sa.Connection, items: sa.Select[int]
) -> tuple[sa.Select[int], sa.ColumnElement[Any]]:
    """The query, and each item's price in one currency, per month if it recurs.

    The key is null where the currency has no rate.
    """
    rates = newest_rates(conn)
    lows = {
        item_id: _sortable(span.low, span.cheapest.currency, rates)
        for item_id, span in _spans(conn, sa.true()).items()
    }
    # Looked up for the few pricing pages, where a join would handle every item.
    ranges, item_key = sa.literal(lows, JSONB), sa.cast(_item.id, sa.Text)
    has_range = (_item.kind == ItemKind.PRICING) & ranges.has_key(item_key)
    value = sa.cast(_offer.latest_amount, sa.Double) * _factor(conn, rates)
    shown = sa.select(value).where(
        _offer.item_id == _item.id, _offer.latest_snapshot_id.is_not(None), ~IS_ADD_ON
    )
    key = sa.case(
        (has_range, sa.cast(ranges.op("->>")(item_key), sa.Double)),
        (_offer.id.is_not(None), value),
        # The join is quick. Only an item that it leaves without an offer is looked up.
        else_=shown.order_by(*OFFER_ORDER).limit(1).correlate(tracked_items).scalar_subquery(),
    )
    is_first = (_offer.item_id == _item.id) & (_offer.position == 0) & IS_ON_SALE & ~IS_ADD_ON
    return items.outerjoin(offers, is_first), key


def _spans(conn: sa.Connection, is_wanted: sa.ColumnElement[bool]) -> dict[int, _Span]:
    is_paid = IS_ON_SALE & ~IS_ADD_ON & (_offer.latest_amount > 0)
    prices = load_prices(conn, is_wanted & is_paid & (_item.kind == ItemKind.PRICING))
    pages = defaultdict(list)
    for price in chain.from_iterable(prices.values()):
        pages[price.item_id].append(price)
    return {item_id: _span(paid) for item_id, paid in pages.items()}


def _span(paid: Sequence[OfferPrice]) -> _Span:
    """Of the recurring plans. Failing those, of the offers on the same terms as the first."""
    recurring = [plan.main for plan in group_into_plans(paid) if plan.per_month]
    alike = recurring or [price for price in paid if _terms(price) == _terms(paid[0])]
    alike = [price for price in alike if price.currency == alike[0].currency]
    cheapest, priciest = min(alike, key=_amount), max(alike, key=_amount)
    return _Span(_amount(cheapest), _amount(priciest), cheapest, priciest)


def _amount(price: OfferPrice) -> Decimal:
    monthly = per_month(price)
    # A small usage rate keeps all of its digits.
    if monthly and price.period != Period.MONTH:
        return rounded(monthly, price.currency)
    return price.amount or Decimal(0)


def _terms(price: OfferPrice) -> dict[str, object]:
    """As they apply to `_amount`."""
    return {
        "period": Period.MONTH if per_month(price) else price.period,
        "billed": Billing.ANNUALLY if price.period == Period.YEAR else price.billed,
        "per_seat": price.per_seat,
        "unit": price.unit,
        "one_time": price.one_time,
    }


def _factor(conn: sa.Connection, rates: ExchangeRates) -> sa.ColumnElement[float]:
    """What 1 is worth on an offer's terms. Python works it out for the few terms that occur."""
    chosen = sa.select(companies.c.currency, sa.func.array_agg(companies.c.domain_id))
    chosen = chosen.where(companies.c.currency.is_not(None)).group_by(companies.c.currency)
    sites_by_currency = conn.execute(chosen).all()
    terms = _offer["currency", "symbol", "period", "one_time"]
    commonest_first = sa.select(*terms, sa.literal(Decimal(1)).label("amount")).group_by(*terms)
    cases: list[tuple[sa.ColumnElement[bool], float | None]] = [(sa.false(), 0.0)]
    for row in conn.execute(commonest_first.order_by(sa.func.count().desc())):
        applies = sa.and_(*(column == value for column, value in zip(terms, row, strict=False)))
        amount = per_month(row) or row.amount
        usual, _ = resolve_currency(row.currency, row.symbol)
        for code, sites in sites_by_currency:
            if resolve_currency(row.currency, row.symbol, code)[0] != usual:
                is_theirs = _item.domain_id == any_of(sites)
                cases.append((applies & is_theirs, _sortable(amount, code, rates)))
        cases.append((applies, _sortable(amount, usual, rates)))
    return sa.cast(sa.case(*cases), sa.Double)


def _sortable(amount: Decimal, currency: str | None, rates: ExchangeRates) -> float | None:
    """Floats sort faster."""
    converted = rates.convert(amount, currency, _SORT_CURRENCY)
    return None if converted is None else float(converted)
