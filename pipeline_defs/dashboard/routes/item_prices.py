"""The price that represents an item in a list, and the sorting of items by that price.

A pricing page is represented by the range of its paid plans, and any other by its first offer.
"""

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from decimal import Decimal
from functools import lru_cache
from itertools import chain
from typing import Any, NamedTuple, TypeVar

import numpy as np
import sqlalchemy as sa
from numpy.typing import NDArray
from sqlalchemy.dialects.postgresql import aggregate_order_by, distinct_on

from pipeline_defs.dashboard.routes.offers import IS_ADD_ON, OFFER_ORDER
from pipeline_defs.dashboard.web.records import Amount, Record
from pipeline_defs.db.bulk import any_of
from pipeline_defs.db.tables.catalog import ItemKind, tracked_items
from pipeline_defs.db.tables.companies import companies
from pipeline_defs.db.tables.tracking import offers
from pipeline_defs.extraction.offers import Billing, Kind, Period
from pipeline_defs.reporting.exchange_rates import ExchangeRates, newest_rates
from pipeline_defs.reporting.plans import (
    Priced,
    group_into_plans,
    load_prices,
    per_month,
    resolve_currency,
    rounded,
)
from pipeline_defs.reporting.prices import IS_OFFERED

_item, _offer = tracked_items.c, offers.c
_IS_PAID = IS_OFFERED & ~IS_ADD_ON & (_offer.latest_amount > 0) & (_item.kind == ItemKind.PRICING)
# Any currency with a rate gives the same order.
_SORT_CURRENCY = "EUR"
_P = TypeVar("_P", bound=Priced)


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


class _Rate(NamedTuple):
    """As much of an offer as sorting needs."""

    amount: Decimal
    currency: str | None
    period: str | None
    one_time: bool
    name: str | None = None
    kind: str = Kind.PRODUCT
    billed: str | None = None
    per_seat: bool = False
    unit: str | None = None


def paid_ranges(conn: sa.Connection, item_ids: Sequence[int]) -> dict[int, PaidRange]:
    pages, ranges = defaultdict(list), {}
    for price in chain.from_iterable(load_prices(conn, _item.id.in_(item_ids) & _IS_PAID).values()):
        pages[price.item_id].append(price)
    for item_id, paid in pages.items():
        low, high = _lowest_and_highest(paid)
        ends = {"low": _amount(low), "high": _amount(high)}
        terms = _terms(low) | {"terms_differ": _terms(low) != _terms(high)}
        ranges[item_id] = PaidRange.model_validate(low._asdict() | ends | terms)
    return ranges


def sort_by_price(conn: sa.Connection, items: sa.Select[int], descending: bool) -> list[int]:
    """The items' ids, by price in one currency and per month. Those with no price come last.

    For 100,000 items, NumPy does this faster than Postgres can join and sort them.
    """
    ids = np.sort(_array(conn.scalar(items.with_only_columns(_as_text(_item.id))), int))
    # The arrays are indexed by item id. The queries leave out any item that is added meanwhile.
    last_id = conn.scalar(sa.select(sa.func.max(_item.id))) or 0
    prices, has_offer = np.full(last_id + 1, np.nan), np.full(last_id + 1, False)
    rates = newest_rates(conn)

    def fill(is_wanted: sa.ColumnElement[bool]) -> None:
        for item_ids, amounts in _converted(conn, is_wanted & (_offer.item_id <= last_id), rates):
            prices[item_ids], has_offer[item_ids] = amounts, True

    # This is nearly every item's first offer. Only the other items need their offers ordered.
    fill((_offer.position == 0) & IS_OFFERED & ~IS_ADD_ON)
    firsts = (
        sa.select(_offer.id)
        .where(_offer.item_id == any_of(ids[~has_offer[ids]].tolist()))
        .where(_offer.latest_snapshot_id.is_not(None), ~IS_ADD_ON)
        .ext(distinct_on(_offer.item_id))
        .order_by(_offer.item_id, *OFFER_ORDER)
    )
    fill(_offer.id.in_(firsts.correlate(None)))
    for item_id, chosen, paid in conn.execute(_pricing_pages().where(_item.id <= last_id)).all():
        if paid:
            prices[item_id] = _in_sort_currency(*_entry_price(paid, chosen), rates)
    order = np.argsort(-prices[ids] if descending else prices[ids], kind="stable")
    return list(ids[order].tolist())


def _converted(
    conn: sa.Connection, is_wanted: sa.ColumnElement[bool], rates: ExchangeRates
) -> Iterator[tuple[NDArray[Any], NDArray[Any]]]:
    """Offers' item ids and converted monthly amounts, for each set of terms that occurs."""
    with_currency = (
        sa.select(companies.c.currency, _as_text(_item.id))
        .join_from(companies, tracked_items, _item.domain_id == companies.c.domain_id)
        .where(companies.c.currency.is_not(None))
        .group_by(companies.c.currency)
    )
    chosen = {currency: _array(ids, int) for currency, ids in conn.execute(with_currency)}
    terms = _offer["currency", "symbol", "period", "one_time"]
    amount = sa.func.coalesce(_offer.latest_amount, Decimal("NaN"))
    groups = sa.select(*terms, _as_text(_offer.item_id), _as_text(amount)).group_by(*terms)
    for *key, ids, amounts in conn.execute(groups.where(is_wanted)):
        currency, symbol, period, one_time = key
        item_ids = _array(ids, int)
        factors = np.empty(len(item_ids))
        monthly = per_month(_Rate(Decimal(1), currency, period, one_time)) or Decimal(1)
        for code, its_items in [(None, item_ids), *chosen.items()]:
            resolved, _ = resolve_currency(currency, symbol, code)
            factors[np.isin(item_ids, its_items)] = _in_sort_currency(monthly, resolved, rates)
        yield item_ids, _array(amounts, float) * factors


def _pricing_pages() -> sa.Select[int, str | None, str]:
    """Each pricing page's id, its company's currency, and its paid offers as JSON text."""
    fields = (sa.cast(_offer.latest_amount, sa.Text), _offer.symbol, *_offer[_Rate._fields[1:]])
    in_order = aggregate_order_by(sa.func.json_build_array(*fields), _offer.position, _offer.id)
    paid = sa.select(sa.cast(sa.func.json_agg(in_order), sa.Text)).where(
        _offer.item_id == _item.id, _offer.kind != Kind.PRODUCT, _IS_PAID
    )
    return (
        sa.select(_item.id, companies.c.currency, paid.scalar_subquery())
        .outerjoin_from(tracked_items, companies, companies.c.domain_id == _item.domain_id)
        .where(_item.kind == ItemKind.PRICING)
    )


@lru_cache(maxsize=20_000)
def _entry_price(offers_json: str, company_currency: str | None) -> tuple[Decimal, str | None]:
    """Cached, since few pages change between requests, and pairing their plans is slow."""
    paid = [
        _Rate(Decimal(amount), resolve_currency(currency, symbol, company_currency)[0], *terms)
        for amount, symbol, currency, *terms in json.loads(offers_json)
    ]
    lowest, _ = _lowest_and_highest(paid)
    return _amount(lowest), lowest.currency


def _lowest_and_highest(paid: Sequence[_P]) -> tuple[_P, _P]:
    """Of the recurring plans. If there are none, of the offers on the same terms as the first."""
    recurring = [plan.main for plan in group_into_plans(paid) if plan.per_month]
    alike = recurring or [price for price in paid if _terms(price) == _terms(paid[0])]
    alike = [price for price in alike if price.currency == alike[0].currency]
    return min(alike, key=_amount), max(alike, key=_amount)


def _amount(price: Priced) -> Decimal:
    monthly = per_month(price)
    # A small usage rate keeps all of its digits.
    if monthly and price.period != Period.MONTH:
        return rounded(monthly, price.currency)
    return price.amount or Decimal(0)


def _terms(price: Priced) -> dict[str, object]:
    """As they apply to `_amount`."""
    return {
        "period": Period.MONTH if per_month(price) else price.period,
        "billed": Billing.ANNUALLY if price.period == Period.YEAR else price.billed,
        "per_seat": price.per_seat,
        "unit": price.unit,
        "one_time": price.one_time,
    }


def _in_sort_currency(amount: Decimal, currency: str | None, rates: ExchangeRates) -> float:
    converted = rates.convert(amount, currency, _SORT_CURRENCY)
    return np.nan if converted is None else float(converted)


def _as_text(numbers: sa.ColumnElement[Any]) -> sa.ColumnElement[str]:
    """A whole column as one text, which is far quicker to fetch than a row for each number."""
    return sa.func.string_agg(sa.cast(numbers, sa.Text), " ")


def _array(numbers: str | None, kind: type) -> NDArray[Any]:
    return np.fromstring(numbers or "", kind, sep=" ")
