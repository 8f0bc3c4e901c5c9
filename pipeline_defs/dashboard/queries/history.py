"""An item's offers, and the prices read for them."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime
from decimal import Decimal
from typing import Literal

import sqlalchemy as sa

from pipeline_defs.dashboard.queries.records import (
    Amount,
    Id,
    Page,
    Paging,
    Record,
    fetch,
    fetch_page,
    found,
)
from pipeline_defs.db.tables.catalog import ItemKind, tracked_items
from pipeline_defs.db.tables.companies import companies
from pipeline_defs.db.tables.tracking import check_states, feature_lists, offers, price_snapshots
from pipeline_defs.extraction.offers import Kind
from pipeline_defs.reporting.prices import INCLUDES, IS_CURRENT, IS_SHOWN

_offer, _snapshot = offers.c, price_snapshots.c
_MOST_PLANS = 100
IS_ADD_ON = _offer.kind == Kind.ADD_ON
# Those on sale first, in the order of the page, with add-ons last.
OFFER_ORDER = (_offer.withdrawn_at.desc(), IS_ADD_ON, _offer.position, _offer.id)
_TERMS = _offer["name", "sku", "kind", "period", "billed", "per_seat", "unit", "one_time"]
_READING = (
    _snapshot.amount,
    _snapshot.currency,
    _snapshot.symbol,
    INCLUDES,
    _snapshot.list_amount,
    _snapshot.starting_at,
    _snapshot.availability,
    _snapshot.method,
    _snapshot.evidence,
    _snapshot.checked_at,
)


class ReadOffer(Record):
    """An offer, as one check read it."""

    name: str | None
    sku: str | None
    kind: Kind
    amount: Amount | None
    """Null for "contact sales"."""
    currency: str | None
    symbol: str | None
    """The currency as the page writes it."""
    list_amount: Amount | None
    period: str | None
    billed: str | None
    per_seat: bool
    unit: str | None
    one_time: bool
    includes: list[str]
    """A plan's limits and features, as the page's own lines."""
    starting_at: bool
    availability: str | None
    method: str
    evidence: str


class BestReading(Record):
    """What a check read but was too unsure of. None of it is stored as a price."""

    checked_at: datetime
    confidence: float
    """From 0 to 1: the chance that every offer is right."""
    offers: list[ReadOffer]
    stored: Literal[False] = False


class Price(ReadOffer):
    """A reading of an offer that was stored."""

    offer_id: int
    snapshot_id: int
    checked_at: datetime


class Offer(Price):
    """An offer, with its newest price that is not marked wrong."""

    item_id: int
    is_current: bool
    """It is on sale, on a page that is still tracked: `export prices` lists it."""
    withdrawn_at: datetime | None
    is_dropped: bool
    """At `withdrawn_at` it left the reading, with no change: the page may still show it."""


class Snapshot(Price):
    marked_wrong_at: datetime | None


class Rejection(Record):
    """An amount that was marked wrong, and that checks do not store while the page shows it."""

    offer_id: int
    name: str | None
    amount: Amount
    currency: str | None
    symbol: str | None


class SnapshotFilter(Paging):
    offer: Id | None = None


@dataclass(frozen=True, slots=True)
class Point:
    checked_at: datetime
    amount: Decimal | None
    availability: str | None


def select_offers() -> sa.Select[*tuple[object, ...]]:
    return (
        _select_prices()
        .add_columns(
            *_offer["item_id", "withdrawn_at", "is_dropped"], IS_CURRENT.label("is_current")
        )
        .join_from(offers, price_snapshots, _snapshot.id == _offer.latest_snapshot_id)
        .outerjoin(feature_lists)
        .join(tracked_items, tracked_items.c.id == _offer.item_id)
        .order_by(_offer.item_id, *OFFER_ORDER)
    )


def list_offers(conn: sa.Connection, item_id: int, paging: Paging) -> Page[Offer]:
    return fetch_page(conn, Offer, select_offers().where(_offer.item_id == item_id), paging)


def list_plans(conn: sa.Connection, company_id: int, *, add_ons: bool = False) -> list[Offer]:
    """What the company's pricing pages offer at present: either their add-ons, or the rest."""
    item = tracked_items.c
    plans = (
        select_offers()
        .join(companies, companies.c.domain_id == item.domain_id)
        .where(companies.c.id == company_id, item.kind == ItemKind.PRICING, IS_CURRENT)
        .where(IS_ADD_ON if add_ons else ~IS_ADD_ON)
    )
    return fetch(conn, Offer, plans.limit(_MOST_PLANS))


def list_snapshots(conn: sa.Connection, item_id: int, wanted: SnapshotFilter) -> Page[Snapshot]:
    query = (
        _select_prices()
        .add_columns(_snapshot.marked_wrong_at)
        .join_from(offers, price_snapshots, _snapshot.offer_id == _offer.id)
        .outerjoin(feature_lists)
        .where(_offer.item_id == item_id, IS_SHOWN)
        .order_by(_snapshot.checked_at.desc(), _offer.position, _snapshot.id.desc())
    )
    if wanted.offer:
        query = query.where(_offer.id == wanted.offer)
    return fetch_page(conn, Snapshot, query, wanted)


def list_rejections(conn: sa.Connection, item_id: int) -> list[Rejection]:
    rejected = _offer.rejected_amount
    query = sa.select(
        _offer.id.label("offer_id"),
        _offer.name,
        rejected.label("amount"),
        *_offer["currency", "symbol"],
    ).where(_offer.item_id == item_id, rejected.is_not(None))
    return fetch(conn, Rejection, query.order_by(_offer.position))


def best_reading(conn: sa.Connection, item_id: int) -> BestReading | None:
    state = check_states.c
    kept = conn.scalar(sa.select(state.best_reading).where(state.item_id == item_id))
    return BestReading.model_validate(kept) if kept else None


def item_of_offer(conn: sa.Connection, offer_id: int) -> int:
    owners = conn.scalars(sa.select(_offer.item_id).where(_offer.id == offer_id))
    item_id: int = found(owners.all(), "offer", offer_id)
    return item_id


def trusted_points(
    conn: sa.Connection, offer_ids: Collection[int], since: datetime
) -> defaultdict[int, list[Point]]:
    """Each offer's prices in time order, without those marked wrong."""
    query = (
        sa.select(
            _snapshot.offer_id, _snapshot.checked_at, _snapshot.amount, _snapshot.availability
        )
        .where(_snapshot.offer_id.in_(offer_ids), _snapshot.marked_wrong_at.is_(None))
        .where(_snapshot.checked_at >= since)
        .order_by(_snapshot.checked_at, _snapshot.id)
    )
    points = defaultdict(list)
    for offer_id, *point in conn.execute(query):
        points[offer_id].append(Point(*point))
    return points


def _select_prices() -> sa.Select[*tuple[object, ...]]:
    ids = (_offer.id.label("offer_id"), _snapshot.id.label("snapshot_id"))
    return sa.select(*ids, *_TERMS, *_READING)
