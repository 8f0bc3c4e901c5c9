"""The API for a tracked item's offers and their price history."""

from collections import defaultdict
from collections.abc import Collection
from datetime import datetime
from typing import Literal

import sqlalchemy as sa

from pipeline_defs.dashboard.web.charts import PricePoint
from pipeline_defs.dashboard.web.context import Context
from pipeline_defs.dashboard.web.records import (
    Amount,
    FromQuery,
    Id,
    Paged,
    Paging,
    Record,
    api_router,
    fetch,
    fetch_page,
)
from pipeline_defs.db.tables.catalog import ItemKind, tracked_items
from pipeline_defs.db.tables.companies import companies
from pipeline_defs.db.tables.tracking import check_states, feature_lists, offers, price_snapshots
from pipeline_defs.extraction.offers import Kind
from pipeline_defs.reporting.prices import INCLUDES, IS_CURRENT, IS_SHOWN

api = api_router("Items and prices")

_offer, _snapshot = offers.c, price_snapshots.c
_MOST_PLANS = 100
IS_ADD_ON = _offer.kind == Kind.ADD_ON
# Those on sale first, in the order of the page, with add-ons last.
OFFER_ORDER = (_offer.withdrawn_at.desc(), IS_ADD_ON, _offer.position, _offer.id)
_PRICES = sa.select(
    _offer.id.label("offer_id"),
    _snapshot.id.label("snapshot_id"),
    *_offer["name", "sku", "kind", "period", "billed", "per_seat", "unit", "one_time"],
    *_snapshot["amount", "currency", "symbol", "list_amount", "starting_at", "availability"],
    *_snapshot["method", "evidence", "checked_at"],
    INCLUDES,
)
# Each offer with its latest price.
LATEST_OFFERS = (
    _PRICES.add_columns(*_offer["item_id", "withdrawn_at", "is_dropped"])
    .add_columns(IS_CURRENT.label("is_current"))
    .join_from(offers, price_snapshots, _snapshot.id == _offer.latest_snapshot_id)
    .outerjoin(feature_lists)
    .join(tracked_items, tracked_items.c.id == _offer.item_id)
    .order_by(_offer.item_id, *OFFER_ORDER)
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


class _StoredPrice(ReadOffer):
    """A reading of an offer that was stored."""

    offer_id: int
    snapshot_id: int
    checked_at: datetime


class OfferRecord(_StoredPrice):
    """An offer, with its newest price that is not marked wrong."""

    item_id: int
    is_current: bool
    """It is on sale, on a page that is still tracked: `export prices` lists it."""
    withdrawn_at: datetime | None
    is_dropped: bool
    """At `withdrawn_at` it left the reading, with no change: the page may still show it."""


class SnapshotRecord(_StoredPrice):
    marked_wrong_at: datetime | None


class SnapshotFilter(Paging):
    offer: Id | None = None


@api.get("/tracked-items/{item_id}/offers")
def list_offers(ctx: Context, item_id: Id, paging: FromQuery[Paging]) -> Paged[OfferRecord]:
    """An item's offers in the order of its page, and then those that were withdrawn."""
    with ctx.begin_for(tracked_items, item_id) as conn:
        return fetch_page(conn, OfferRecord, LATEST_OFFERS.where(_offer.item_id == item_id), paging)


@api.get("/tracked-items/{item_id}/history")
def list_snapshots(
    ctx: Context, item_id: Id, wanted: FromQuery[SnapshotFilter]
) -> Paged[SnapshotRecord]:
    """Every price read for an item, newest first, with its method and evidence."""
    query = (
        _PRICES.add_columns(_snapshot.marked_wrong_at)
        .join_from(offers, price_snapshots, _snapshot.offer_id == _offer.id)
        .outerjoin(feature_lists)
        .where(_offer.item_id == item_id, IS_SHOWN)
        .order_by(_snapshot.checked_at.desc(), _offer.position, _snapshot.id.desc())
    )
    if wanted.offer:
        query = query.where(_offer.id == wanted.offer)
    with ctx.begin_for(tracked_items, item_id) as conn:
        return fetch_page(conn, SnapshotRecord, query, wanted)


def fetch_plans(
    conn: sa.Connection, company_id: int, is_wanted: sa.ColumnElement[bool]
) -> list[OfferRecord]:
    """The current offers of a company's pricing pages."""
    item = tracked_items.c
    query = LATEST_OFFERS.join(companies, companies.c.domain_id == item.domain_id).where(
        companies.c.id == company_id, item.kind == ItemKind.PRICING, IS_CURRENT, is_wanted
    )
    return fetch(conn, OfferRecord, query.limit(_MOST_PLANS))


def fetch_best_reading(conn: sa.Connection, item_id: int) -> BestReading | None:
    state = check_states.c
    kept = conn.scalar(sa.select(state.best_reading).where(state.item_id == item_id))
    return BestReading.model_validate(kept) if kept else None


def fetch_price_points(
    conn: sa.Connection, offer_ids: Collection[int], since: datetime
) -> defaultdict[int, list[PricePoint]]:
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
        points[offer_id].append(PricePoint(*point))
    return points
