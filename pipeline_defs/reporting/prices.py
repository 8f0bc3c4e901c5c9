"""SQL joins and conditions that define the current prices and the confirmed changes.

The dashboard, the API, exports, write-back, alerts and briefs all select through these, so that
they agree.
"""

from datetime import datetime
from typing import Any

import sqlalchemy as sa

from pipeline_defs.config.settings import Settings
from pipeline_defs.db.bulk import any_found
from pipeline_defs.db.tables.catalog import ItemState, tracked_items
from pipeline_defs.db.tables.companies import CompanyState, DomainStatus, companies, domains
from pipeline_defs.db.tables.tracking import feature_lists, offers, price_changes, price_snapshots
from pipeline_defs.db.tables.web import SITES_LONG_DOWN
from pipeline_defs.work.daily import next_tick
from pipeline_defs.work.pause import is_paused

# A page that was added by hand may belong to no company; its site is shown instead.
COMPANY = sa.func.coalesce(companies.c.name, domains.c.site).label("company")
COMPANY_ID = companies.c.id.label("company_id")
PAGE_URL = tracked_items.c.url.label("page_url")

ITEMS = tracked_items.join(domains, domains.c.id == tracked_items.c.domain_id).outerjoin(
    companies, companies.c.domain_id == tracked_items.c.domain_id
)
OFFERS = ITEMS.join(offers, offers.c.item_id == tracked_items.c.id)
CHANGES = ITEMS.join(price_changes, price_changes.c.item_id == tracked_items.c.id).outerjoin(
    offers, offers.c.id == price_changes.c.offer_id
)

_item, _offer, _snapshot, _change = tracked_items.c, offers.c, price_snapshots.c, price_changes.c
_SITES_OF_NO_COMPANY = (
    sa.select(domains.c.id).where(domains.c.status == DomainStatus.RETIRED).correlate(None)
)
IS_ARCHIVED = _item.domain_id.in_(
    sa.select(companies.c.domain_id)
    .where(companies.c.state == CompanyState.ARCHIVED, companies.c.domain_id.is_not(None))
    .correlate(None)
)
# A user asked for a pinned page, so it stays tracked even if its site is rejected.
IS_TRACKED = _item.state.in_([ItemState.ACTIVE, ItemState.PAUSED]) & (
    (_item.pinned & ~IS_ARCHIVED) | _item.domain_id.not_in(_SITES_OF_NO_COMPANY)
)
IS_OFFERED = _offer.withdrawn_at.is_(None) & _offer.latest_snapshot_id.is_not(None)
# Needs `offers` joined to `tracked_items`.
IS_CURRENT = IS_TRACKED & IS_OFFERED & _item.domain_id.not_in(SITES_LONG_DOWN)
# An offer that a user ignored, or joined to another, has no history of its own.
IS_SHOWN = ~_offer.is_ignored & _offer.joined_to_id.is_(None)
IS_NOT_RETRACTED = _change.retracted_at.is_(None)

# Needs `price_snapshots` outer-joined to `feature_lists`.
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
    COMPANY_ID,
    _offer.id.label("offer_id"),
)


def is_item_of(is_wanted: sa.ColumnElement[bool]) -> sa.ColumnElement[bool]:
    """Selects the items of the companies that meet the condition."""
    return _item.domain_id == any_found(sa.select(companies.c.domain_id).where(is_wanted))


def latest_prices() -> sa.Select[Any]:
    """The latest valid price of each current offer, ordered by company and page."""
    return (
        sa.select(*_PRICE_FIELDS)
        .select_from(OFFERS.join(price_snapshots, _snapshot.id == _offer.latest_snapshot_id))
        .outerjoin_from(price_snapshots, feature_lists)
        .where(IS_CURRENT)
        .order_by(sa.func.lower(COMPANY), tracked_items.c.url, _offer.position, _offer.id)
    )


def price_history() -> sa.Select[Any]:
    """Every snapshot that is not marked wrong, in insertion order, which needs no sort."""
    return (
        sa.select(*_PRICE_FIELDS)
        .select_from(OFFERS.join(price_snapshots, _snapshot.offer_id == _offer.id))
        .outerjoin_from(price_snapshots, feature_lists)
        .where(_snapshot.marked_wrong_at.is_(None), IS_SHOWN)
        .order_by(_snapshot.id)
    )


def confirmed_changes() -> sa.Select[Any]:
    """Every change that is not retracted, with its offer, page and company."""
    return (
        sa.select(
            *_change["id", "kind", "old_amount", "new_amount", "currency", "old_currency"],
            *_change["changed_at", "offer_id", "old_text", "new_text"],
            *_change["old_version_id", "new_version_id", "note"],
            *_offer["name", "sku", "period", "billed", "unit", "symbol"],
            # A change to the page as a whole has no offer.
            *(
                sa.func.coalesce(flag, False).label(flag.name)
                for flag in _offer["per_seat", "one_time"]
            ),
            _offer.kind.label("offer_kind"),
            _item.id.label("item_id"),
            _item.title,
            PAGE_URL,
            COMPANY,
            COMPANY_ID,
        )
        .select_from(CHANGES)
        .where(IS_NOT_RETRACTED)
    )


def next_check_at(conn: sa.Connection, settings: Settings, now: datetime) -> datetime | None:
    """When the active items are next checked; None while nothing would start that check."""
    if not settings.scheduler_enabled or is_paused(conn):
        return None
    return next_tick(settings, now)
