"""Prices and their changes, with the page and the company that each belongs to."""

from datetime import datetime
from typing import Any

import sqlalchemy as sa

from pipeline_defs.daily import next_tick
from pipeline_defs.db.tables.catalog import ItemState, tracked_items
from pipeline_defs.db.tables.companies import companies, domains
from pipeline_defs.db.tables.tracking import feature_lists, offers, price_changes, price_snapshots
from pipeline_defs.settings import Settings
from pipeline_defs.work.holds import is_paused

# A page that was added by hand may belong to no company; its site then stands in.
COMPANY = sa.func.coalesce(companies.c.name, domains.c.site).label("company")
PAGE_URL = tracked_items.c.url.label("page_url")

ITEMS = tracked_items.join(domains, domains.c.id == tracked_items.c.domain_id).outerjoin(
    companies, companies.c.domain_id == tracked_items.c.domain_id
)
OFFERS = ITEMS.join(offers, offers.c.item_id == tracked_items.c.id)
CHANGES = OFFERS.join(price_changes, price_changes.c.offer_id == offers.c.id)

_offer, _snapshot = offers.c, price_snapshots.c
# Of a snapshot that is outer-joined to `feature_lists`.
INCLUDES = sa.func.coalesce(feature_lists.c.lines, sa.text("'{}'")).label("includes")
_PRICE_FIELDS = (
    COMPANY,
    _offer.name,
    _offer.sku,
    _snapshot.amount,
    _snapshot.currency,
    _snapshot.list_amount,
    _offer.period,
    _offer.billed,
    _offer.per_seat,
    _offer.unit,
    _snapshot.starting_at,
    _snapshot.availability,
    _snapshot.method,
    _snapshot.evidence,
    PAGE_URL,
    _snapshot.checked_at,
    _offer.kind,
    _offer.one_time,
    _snapshot.symbol,
    INCLUDES,
)


def latest_prices() -> sa.Select[Any]:
    """The last good price of each offer that is not withdrawn, by company and page."""
    return (
        sa.select(*_PRICE_FIELDS)
        .select_from(OFFERS.join(price_snapshots, _snapshot.id == _offer.latest_snapshot_id))
        .outerjoin_from(price_snapshots, feature_lists)
        .where(
            _offer.withdrawn_at.is_(None),
            _snapshot.marked_wrong_at.is_(None),
            tracked_items.c.state != ItemState.EXCLUDED,
        )
        .order_by(sa.func.lower(COMPANY), tracked_items.c.url, _offer.position, _offer.id)
    )


def price_history() -> sa.Select[Any]:
    """Every snapshot that is not marked wrong, in the order of storing, which needs no sort."""
    return (
        sa.select(*_PRICE_FIELDS)
        .select_from(OFFERS.join(price_snapshots, _snapshot.offer_id == _offer.id))
        .outerjoin_from(price_snapshots, feature_lists)
        .where(_snapshot.marked_wrong_at.is_(None))
        .order_by(_snapshot.id)
    )


def confirmed_changes() -> sa.Select[Any]:
    """Every change that is not retracted, oldest first."""
    change = price_changes.c
    return (
        sa.select(
            COMPANY,
            _offer.name,
            *change["kind", "old_amount", "new_amount", "currency"],
            *_offer["period", "billed", "per_seat", "unit", "sku"],
            PAGE_URL,
            change.changed_at,
        )
        .select_from(CHANGES)
        .where(change.retracted_at.is_(None))
        .order_by(change.changed_at, change.id)
    )


def next_check_at(conn: sa.Connection, settings: Settings, now: datetime) -> datetime | None:
    """When the active items are next checked; None while nothing would start that check."""
    if not settings.scheduler_enabled or is_paused(conn):
        return None
    return next_tick(settings, now)
