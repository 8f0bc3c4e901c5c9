"""The sites that cannot be checked at present: those that are down, and those on hold."""

from datetime import datetime

import sqlalchemy as sa

from pipeline_defs.dashboard.queries.dismissals import EntryKind, is_dismissed
from pipeline_defs.dashboard.queries.records import Page, Paging, Record, fetch_page
from pipeline_defs.db.tables.catalog import ItemState, tracked_items
from pipeline_defs.db.tables.companies import companies, domains
from pipeline_defs.db.tables.web import IS_LONG_OUTAGE, IS_OPEN_OUTAGE, site_outages, site_paces
from pipeline_defs.work.rate_limits import IS_BACKING_OFF


class OutageFilter(Paging):
    only_long: bool = False


class Outage(Record):
    id: int
    company_id: int | None
    site: str
    reason: str
    started_at: datetime
    last_seen_at: datetime
    is_long: bool
    """It has lasted 30 days, so the site's prices are no longer current."""


class Hold(Record):
    site: str
    held_until: datetime
    status: int | None
    """The HTTP status with which the site asked for it."""


def list_outages(
    conn: sa.Connection, wanted: OutageFilter, *, undismissed: bool = False
) -> Page[Outage]:
    item, outage = tracked_items.c, site_outages.c
    is_checked = sa.exists().where(item.domain_id == domains.c.id, item.state == ItemState.ACTIVE)
    query = (
        sa.select(domains.c.site, *outage["id", "reason", "started_at", "last_seen_at"])
        .add_columns(IS_LONG_OUTAGE.label("is_long"), companies.c.id.label("company_id"))
        .join_from(site_outages, domains)
        .outerjoin(companies, companies.c.domain_id == domains.c.id)
        .where(IS_LONG_OUTAGE if wanted.only_long else IS_OPEN_OUTAGE, is_checked)
    )
    if undismissed:
        query = query.where(~is_dismissed(EntryKind.OUTAGE))
    return fetch_page(conn, Outage, query.order_by(outage.id), wanted)


def list_holds(conn: sa.Connection, paging: Paging, *, undismissed: bool = False) -> Page[Hold]:
    pace = site_paces.c
    query = sa.select(pace.site, pace.held_until, pace.held_by_status.label("status"))
    if undismissed:
        query = query.where(~is_dismissed(EntryKind.HOLD))
    latest_first = query.where(IS_BACKING_OFF).order_by(pace.held_until.desc(), pace.site)
    return fetch_page(conn, Hold, latest_first, paging)
