"""Measures how complete and plausible the stored prices are, for Dagster's asset checks."""

from dataclasses import dataclass
from datetime import datetime, timedelta

import sqlalchemy as sa

from pipeline_defs.db.tables.catalog import CheckOutcome, ItemKind, ItemState, tracked_items
from pipeline_defs.db.tables.companies import IS_ACTIVE, WebsiteStatus, companies
from pipeline_defs.db.tables.tracking import ChangeKind, check_states, offers, price_changes

# A day, and the twelve hours that its checks may take.
STALE_AFTER = timedelta(hours=36)

_item, _change = tracked_items.c, price_changes.c
_IS_TRACKED = _item.state == ItemState.ACTIVE


@dataclass(frozen=True)
class Share:
    count: int
    total: int

    @property
    def percent(self) -> float:
        return 100 * self.count / self.total if self.total else 0.0


def companies_with_website(conn: sa.Connection) -> Share:
    is_searched = companies.c.website_status != WebsiteStatus.SEARCHING
    return _share(conn, companies.c.domain_id.is_not(None), IS_ACTIVE & is_searched)


def pricing_pages_read(conn: sa.Connection) -> Share:
    is_read = _item.outcome.in_([CheckOutcome.PRICED, CheckOutcome.QUOTE_ONLY])
    is_checked = _item.outcome.is_not(None) & (_item.outcome != CheckOutcome.WAITING_FOR_MODEL)
    return _share(conn, is_read, _IS_TRACKED & (_item.kind == ItemKind.PRICING) & is_checked)


def pages_awaiting_review(conn: sa.Connection) -> Share:
    is_doubtful = sa.func.jsonb_typeof(check_states.c.best_reading) == "object"
    return _share(
        conn, _item.id.in_(sa.select(check_states.c.item_id).where(is_doubtful)), _IS_TRACKED
    )


def pages_with_stale_prices(conn: sa.Connection, now: datetime) -> Share:
    has_offer = sa.exists().where(offers.c.item_id == _item.id, offers.c.withdrawn_at.is_(None))
    return _share(conn, _item.last_priced_at < now - STALE_AFTER, _IS_TRACKED & has_offer)


def websites_with_changes(conn: sa.Connection, now: datetime) -> Share:
    """Of the websites with prices, those on which one moved or was withdrawn in the last day."""
    changed = sa.select(_change.item_id).where(
        _change.kind.in_([ChangeKind.PRICE_UP, ChangeKind.PRICE_DOWN, ChangeKind.OFFER_WITHDRAWN]),
        _change.changed_at > now - timedelta(days=1),
        _change.retracted_at.is_(None),
        ~_change.is_quiet,
    )
    websites = sa.func.count(_item.domain_id.distinct())
    both = sa.select(websites.filter(_item.id.in_(changed)), websites)
    return Share(*conn.execute(both.where(_IS_TRACKED, _item.last_priced_at.is_not(None))).one())


def _share(
    conn: sa.Connection, part: sa.ColumnElement[bool], whole: sa.ColumnElement[bool]
) -> Share:
    both = sa.select(sa.func.count().filter(part), sa.func.count()).where(whole)
    return Share(*conn.execute(both).one())
