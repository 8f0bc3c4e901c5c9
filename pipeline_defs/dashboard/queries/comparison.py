"""The comparison as the dashboard and the API ask for it: filtered, sorted, with evidence."""

from collections.abc import Iterable
from enum import StrEnum
from typing import Any, Literal

import sqlalchemy as sa
from pydantic import Field

from pipeline_defs.dashboard.queries.records import Id, Paging, Record, fetch
from pipeline_defs.db.arrays import any_of
from pipeline_defs.db.tables.catalog import tracked_items
from pipeline_defs.db.tables.tracking import feature_lists, offers, price_snapshots
from pipeline_defs.reporting.comparison import ComparedCompany, compare
from pipeline_defs.reporting.prices import INCLUDES, PAGE_URL


class ComparisonSort(StrEnum):
    COMPANY = "company"
    GROUP = "group"
    ENTRY_MONTHLY = "entry_monthly"
    TOP_MONTHLY = "top_monthly"
    ANNUAL_DISCOUNT_PERCENT = "annual_discount_percent"
    FREE_TIER = "free_tier"
    TRIAL_DAYS = "trial_days"
    PER_SEAT = "per_seat"
    QUOTE_ONLY_TIER = "quote_only_tier"
    PRODUCTS = "products"
    MEDIAN_PRICE = "median_price"
    ON_SALE_PERCENT = "on_sale_percent"
    CHECKED_AT = "checked_at"


class ComparisonFilter(Paging):
    currency: str | None = Field(default=None, pattern="^[A-Za-z]{3}$")
    """By default, PRICETRAIL_CURRENCY."""
    group: str | None = Field(default=None, max_length=2048)
    """Our own company is part of every group."""
    company: list[Id] = Field(default=[], max_length=500)
    sort: ComparisonSort = ComparisonSort.ENTRY_MONTHLY
    order: Literal["asc", "desc"] = "asc"


class Evidence(Record):
    offer_id: int
    evidence: str
    includes: list[str]
    page_url: str


def sorted_comparison(
    conn: sa.Connection, wanted: ComparisonFilter, currency: str
) -> list[ComparedCompany]:
    """In either order, companies with no such figure come last: first those with paid plans."""
    found = compare(conn, currency, group=wanted.group, company_ids=wanted.company or None)

    def key(each: ComparedCompany) -> Any:
        value = each.fields()[wanted.sort]
        return value.casefold() if isinstance(value, str) else value

    known = [each for each in found if key(each) is not None]
    blank = [each for each in found if key(each) is None]
    known.sort(key=key, reverse=wanted.order == "desc")
    return known + sorted(blank, key=lambda each: not each.monthly_prices)


def evidence_for(conn: sa.Connection, shown: Iterable[ComparedCompany]) -> dict[int, Evidence]:
    """By offer, what the page said of each of these companies' plans."""
    plans = [plan for each in shown for plan in each.plans]
    ids = {price.offer_id for plan in plans for price in (plan.main, plan.annual) if price}
    query = (
        sa.select(offers.c.id.label("offer_id"), price_snapshots.c.evidence, INCLUDES, PAGE_URL)
        .join_from(offers, price_snapshots, price_snapshots.c.id == offers.c.latest_snapshot_id)
        .join(tracked_items, tracked_items.c.id == offers.c.item_id)
        .outerjoin_from(price_snapshots, feature_lists)
        .where(offers.c.id == any_of(ids))
    )
    return {each.offer_id: each for each in fetch(conn, Evidence, query)}
