"""Prices over time: each company's entry price, and each shop's price index.

Both follow confirmed changes, so a corrected misreading is no move. All days are converted at the
newest exchange rates, so a move in a rate is none either.
"""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Collection, Sequence
from datetime import datetime
from decimal import Decimal
from itertools import groupby
from typing import Any

import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import aggregate_order_by

from pipeline_defs.db.arrays import any_of
from pipeline_defs.db.tables.companies import companies
from pipeline_defs.db.tables.tracking import ChangeKind, offers, price_changes
from pipeline_defs.extraction.offers import Kind
from pipeline_defs.reporting.exchange_rates import ExchangeRates, newest_rates
from pipeline_defs.reporting.monthly_prices import Price, load_prices, monthly_prices, plans_of
from pipeline_defs.reporting.prices import (
    CHANGE_HOLDS,
    CHANGES,
    IS_CURRENT,
    IS_SHOWN,
    IS_TRACKED,
    OFFERS,
    is_item_of,
)

# In time order. Each value stands until the next; None is a time with no price.
Trend = list[tuple[datetime, Decimal | None]]

_offer, _change = offers.c, price_changes.c
_MOVES = (ChangeKind.PRICE_UP, ChangeKind.PRICE_DOWN)
_REPRICINGS = (*_MOVES, ChangeKind.NOW_QUOTE_ONLY, ChangeKind.CURRENCY_CHANGED)
_LISTINGS = (ChangeKind.OFFER_ADDED, ChangeKind.OFFER_WITHDRAWN)


def entry_prices(
    conn: sa.Connection, company_ids: Collection[int], currency: str, since: datetime
) -> dict[int, Trend]:
    """By company, from `since` or from its first check."""
    is_wanted = is_item_of(companies.c.id.in_(company_ids)) & IS_TRACKED
    is_wanted &= IS_SHOWN & (_offer.kind == Kind.PLAN)
    current_ids = sa.func.array_agg(_offer.id).filter(IS_CURRENT)
    starts = conn.execute(
        sa.select(companies.c.id, sa.func.min(_offer.first_seen_at).label("at"))
        .add_columns(sa.func.array_agg(_offer.id).label("offer_ids"), current_ids.label("current"))
        .select_from(OFFERS)
        .where(is_wanted)
        .group_by(companies.c.id)
    ).all()
    # By id from here on, so that the companies' pages are searched only once.
    is_theirs = _offer.id == any_of(offer_id for start in starts for offer_id in start.offer_ids)
    changes = defaultdict(list)
    for change in conn.execute(
        sa.select(companies.c.id.label("company_id"), price_changes)
        .select_from(CHANGES)
        .where(is_theirs, CHANGE_HOLDS, _change.changed_at > since)
        .where(_change.kind.in_([*_REPRICINGS, *_LISTINGS]))
        .order_by(_change.changed_at.desc(), _change.id.desc())
    ):
        changes[change.company_id].append(change)
    known, rates = load_prices(conn, is_theirs), newest_rates(conn)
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
    is_wanted = companies.c.id.in_(company_ids) & IS_SHOWN
    is_wanted &= (_offer.kind == Kind.PRODUCT) & (_offer.position == 0)
    added, withdrawn = (
        sa.func.array_agg(aggregate_order_by(time, time)).filter(time.is_not(None))
        for time in _offer["first_seen_at", "withdrawn_at"]
    )
    shops = sa.select(companies.c.id, added, withdrawn).select_from(OFFERS).where(is_wanted)
    moves = defaultdict(list)
    for shop_id, changed_at, ratio in conn.execute(
        sa.select(companies.c.id, _change.changed_at, _change.new_amount / _change.old_amount)
        .select_from(CHANGES)
        .where(is_wanted, CHANGE_HOLDS, _change.kind.in_(_MOVES), _change.changed_at > since)
        .where(_change.old_amount > 0, _change.new_amount > 0)
        .order_by(_change.changed_at)
    ):
        moves[shop_id].append((changed_at, float(ratio)))
    return {
        shop_id: [(max(first[0], since), Decimal("100.0")), *_chain(moves[shop_id], first, last)]
        for shop_id, first, last in conn.execute(shops.group_by(companies.c.id))
    }


def _chain(
    moves: Sequence[tuple[datetime, float]],
    added: Sequence[datetime],
    withdrawn: Sequence[datetime] | None,
) -> Trend:
    """The index after each day's last move. All three arguments are in time order."""
    level, daily = 100.0, {}
    for changed_at, ratio in moves:
        on_offer = bisect_left(added, changed_at) - bisect_left(withdrawn or (), changed_at)
        level *= ratio ** (1 / max(on_offer, 1))
        daily[changed_at.date()] = changed_at, level
    return [(when, Decimal(f"{value:.1f}")) for when, value in daily.values()]
