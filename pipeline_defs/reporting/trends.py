"""Computes prices over time for charts: each company's entry price, and each shop's price index.

Both follow confirmed changes, so a corrected misreading does not show as a move. Every day is
converted at the newest exchange rates, so a change in a rate does not either.
"""

from collections import defaultdict
from collections.abc import Collection, Sequence
from datetime import datetime
from decimal import Decimal
from itertools import groupby
from typing import Any

import pandas as pd
import sqlalchemy as sa

from pipeline_defs.db.bulk import any_of
from pipeline_defs.db.tables.companies import companies
from pipeline_defs.db.tables.tracking import ChangeKind, offers, price_changes
from pipeline_defs.extraction.offers import Kind
from pipeline_defs.reporting.change_kinds import KIND_STYLES, RISES_AND_CUTS
from pipeline_defs.reporting.exchange_rates import ExchangeRates, newest_rates
from pipeline_defs.reporting.plans import OfferPrice, load_prices, monthly_prices, plans_of
from pipeline_defs.reporting.prices import (
    CHANGES,
    IS_CURRENT,
    IS_NOT_RETRACTED,
    IS_SHOWN,
    IS_TRACKED,
    OFFERS,
    is_item_of,
)

# In time order. Each value applies until the next; None is a time with no price.
Trend = list[tuple[datetime, Decimal | None]]

_offer, _change = offers.c, price_changes.c
_REPRICINGS = [kind for kind, style in KIND_STYLES.items() if style.shows == "move"]
_LISTINGS = (ChangeKind.OFFER_ADDED, ChangeKind.OFFER_WITHDRAWN)


def entry_prices(
    conn: sa.Connection, company_ids: Collection[int], currency: str, since: datetime
) -> dict[int, Trend]:
    """The cheapest paid plan per month, by company id, from `since` or the first check."""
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
        .where(is_theirs, IS_NOT_RETRACTED, _change.changed_at > since)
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
    known: Sequence[OfferPrice],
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
    """By company id, a chained Jevons index that is 100 at `since`, or at the shop's first check.

    Each day multiplies it by the geometric mean of new price over old, across the products then
    on offer. So adding or withdrawing a product does not move it. It is a ratio and not an amount,
    so floats are precise enough.
    """
    rows = conn.execute(_index_events(company_ids, since)).all()
    if not rows:
        return {}
    events = pd.DataFrame(rows, columns=["shop", "time", "added", "ratio"])
    events["time"] = pd.to_datetime(events["time"], utc=True)
    on_offer = events.groupby("shop")["added"].cumsum().clip(lower=1)
    factors = events["ratio"].astype(float) ** (1 / on_offer)
    events["level"] = 100 * factors.groupby(events["shop"]).cumprod()
    moves = events[events["added"] == 0]
    daily = moves.groupby(["shop", moves["time"].dt.date]).tail(1)

    firsts = events.drop_duplicates("shop")
    points = pd.concat([firsts.assign(level=100), daily])[["shop", "time", "level"]]
    trends: dict[int, Trend] = defaultdict(list)
    for shop, time, level in points.itertuples(index=False):
        trends[shop].append((max(time.to_pydatetime(), since), Decimal(f"{level:.1f}")))
    return dict(trends)


def _index_events(company_ids: Collection[int], since: datetime) -> sa.Select[*tuple[Any, ...]]:
    """In time order: the shop, the time, the change in its number of products, a price's ratio."""
    is_wanted = companies.c.id.in_(company_ids) & IS_SHOWN
    is_wanted &= (_offer.kind == Kind.PRODUCT) & (_offer.position == 0)
    ratio = _change.new_amount / _change.old_amount
    moves = (
        sa.select(companies.c.id, _change.changed_at.label("time"), sa.literal(0), ratio)
        .select_from(CHANGES)
        .where(is_wanted, IS_NOT_RETRACTED, _change.kind.in_(RISES_AND_CUTS))
        .where(_change.changed_at > since, _change.old_amount > 0, _change.new_amount > 0)
    )
    # A product counts from just after the check that added it until the one that withdrew it.
    listings = (
        sa.select(companies.c.id, time, sa.literal(added), sa.literal(1))
        .select_from(OFFERS)
        .where(is_wanted, time.is_not(None))
        for time, added in ((_offer.first_seen_at, 1), (_offer.withdrawn_at, -1))
    )
    events = sa.union_all(moves, *listings).subquery()
    _, time, added, _ = events.c
    return events.select().order_by(time, added != 0)
