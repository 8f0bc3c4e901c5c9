"""Prices over time: each company's entry price, and each shop's price index.

Both follow confirmed changes, so a corrected misreading is no move. All days are converted at the
newest exchange rates, so a move in a rate is none either.
"""

from collections import defaultdict
from collections.abc import Collection, Sequence
from datetime import datetime
from decimal import Decimal
from itertools import groupby
from typing import Any

import sqlalchemy as sa

from pipeline_defs.db.tables.companies import companies
from pipeline_defs.db.tables.tracking import ChangeKind, offers, price_changes
from pipeline_defs.extraction.offers import Kind
from pipeline_defs.reporting.comparison import Price, load_prices, monthly_prices, plans_of
from pipeline_defs.reporting.exchange_rates import ExchangeRates, newest_rates
from pipeline_defs.reporting.prices import (
    CHANGE_HOLDS,
    CHANGES,
    IS_CURRENT,
    IS_SHOWN,
    IS_TRACKED,
    OFFERS,
)

# In time order. Each value stands until the next; None is a time with no price.
Trend = list[tuple[datetime, Decimal | None]]

_offer, _change = offers.c, price_changes.c
# Pandas would guess another type for a column that holds no time.
_TIME = "datetime64[us, UTC]"
_MOVES = (ChangeKind.PRICE_UP, ChangeKind.PRICE_DOWN)
_REPRICINGS = (*_MOVES, ChangeKind.NOW_QUOTE_ONLY, ChangeKind.CURRENCY_CHANGED)
_LISTINGS = (ChangeKind.OFFER_ADDED, ChangeKind.OFFER_WITHDRAWN)


def entry_prices(
    conn: sa.Connection, company_ids: Collection[int], currency: str, since: datetime
) -> dict[int, Trend]:
    """By company, from `since` or from its first check."""
    is_wanted = companies.c.id.in_(company_ids) & IS_TRACKED & IS_SHOWN & (_offer.kind == Kind.PLAN)
    changes = defaultdict(list)
    for change in conn.execute(
        sa.select(companies.c.id.label("company_id"), price_changes)
        .select_from(CHANGES)
        .where(is_wanted, CHANGE_HOLDS, _change.changed_at > since)
        .where(_change.kind.in_([*_REPRICINGS, *_LISTINGS]))
        .order_by(_change.changed_at.desc(), _change.id.desc())
    ):
        changes[change.company_id].append(change)
    known, rates = load_prices(conn, is_wanted), newest_rates(conn)
    current_ids = sa.func.array_agg(_offer.id).filter(IS_CURRENT)
    starts = conn.execute(
        sa.select(companies.c.id, sa.func.min(_offer.first_seen_at).label("at"))
        .add_columns(current_ids.label("current"))
        .select_from(OFFERS)
        .where(is_wanted)
        .group_by(companies.c.id)
    )
    return {
        start.id: _undo_changes(
            known[start.id],
            set(start.current or ()),
            changes[start.id],
            max(start.at, since),
            rates,
            currency,
        )
        for start in starts
    }


def _undo_changes(
    known: Sequence[Price],
    listed: set[int],
    changes: Sequence[sa.Row[*tuple[Any, ...]]],
    start: datetime,
    rates: ExchangeRates,
    currency: str,
) -> Trend:
    """Steps back from today's plans through the changes, which come newest first."""
    prices = {price.offer_id: price for price in known}

    def entry_price() -> Decimal | None:
        plans = plans_of([price for price in prices.values() if price.offer_id in listed])
        return next((each.amount for each in monthly_prices(plans, rates, currency)), None)

    trend: Trend = []
    for changed_at, of_one_check in groupby(changes, lambda change: change.changed_at):
        trend.append((changed_at, entry_price()))
        for change in of_one_check:
            if change.kind == ChangeKind.OFFER_ADDED:
                listed.discard(change.offer_id)
            elif change.kind == ChangeKind.OFFER_WITHDRAWN:
                listed.add(change.offer_id)
            if change.old_amount is not None and (price := prices.get(change.offer_id)):
                old_currency = change.old_currency or price.currency
                prices[price.offer_id] = price._replace(
                    amount=change.old_amount, currency=old_currency
                )
    trend.append((start, entry_price()))
    return [next(alike) for _, alike in groupby(reversed(trend), lambda point: point[1])]


def price_indices(
    conn: sa.Connection, company_ids: Collection[int], since: datetime
) -> dict[int, Trend]:
    """By shop, a chained Jevons index that is 100 at `since`, or at the shop's first check.

    Each day multiplies it by the geometric mean of new price over old, across the products then
    on offer. So a product that comes or goes does not move it.
    """
    if not company_ids:
        return {}
    import pandas as pd

    is_wanted = companies.c.id.in_(company_ids) & IS_SHOWN
    is_wanted &= (_offer.kind == Kind.PRODUCT) & (_offer.position == 0)
    shop = companies.c.id.label("shop")
    listed = sa.select(shop, *_offer["first_seen_at", "withdrawn_at"]).select_from(OFFERS)
    products = pd.read_sql(listed.where(is_wanted), conn, dtype={"withdrawn_at": _TIME})
    ratio = (_change.new_amount / _change.old_amount).label("ratio")
    moves = pd.read_sql(
        sa.select(shop, _change.changed_at, ratio)
        .select_from(CHANGES)
        .where(is_wanted, CHANGE_HOLDS, _change.kind.in_(_MOVES), _change.changed_at > since)
        .where(_change.old_amount > 0, _change.new_amount > 0)
        .order_by(_change.changed_at),
        conn,
        dtype={"changed_at": _TIME},
    )
    indices: dict[int, Trend] = {}
    for shop_id in map(int, products.shop.unique()):
        its_products, its_moves = products[products.shop == shop_id], moves[moves.shop == shop_id]
        added, withdrawn = (
            its_products[column].dropna().sort_values().searchsorted(its_moves.changed_at)
            for column in ("first_seen_at", "withdrawn_at")
        )
        steps = its_moves.ratio.astype(float) ** (1 / (added - withdrawn).clip(1))
        levels = its_moves.assign(level=100 * steps.cumprod())
        daily = levels.groupby(levels.changed_at.dt.date).tail(1)
        start = max(its_products.first_seen_at.min(), since)
        points = [(start, 100), *zip(daily.changed_at, daily.level, strict=True)]
        indices[shop_id] = [(when, Decimal(f"{level:.1f}")) for when, level in points]
    return indices
