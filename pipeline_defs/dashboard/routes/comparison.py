"""The Compare pages and their API: companies' prices side by side, in one currency."""

from collections.abc import Iterable, Sequence
from datetime import timedelta
from enum import StrEnum
from typing import Any, Literal, TypeVar

import sqlalchemy as sa
from fastapi import Response
from pydantic import Field

from pipeline_defs.companies import controls
from pipeline_defs.dashboard.routes.companies import CompanyId, list_groups
from pipeline_defs.dashboard.web import charts
from pipeline_defs.dashboard.web.context import Context
from pipeline_defs.dashboard.web.pages import PageRouter, render
from pipeline_defs.dashboard.web.records import (
    FromQuery,
    Id,
    Paged,
    PageNumber,
    Paging,
    RequestBody,
    SearchText,
    api_router,
    page_of,
)
from pipeline_defs.db.bulk import any_of
from pipeline_defs.db.tables.catalog import tracked_items
from pipeline_defs.db.tables.companies import companies
from pipeline_defs.db.tables.tracking import feature_lists, offers, price_snapshots
from pipeline_defs.reporting.comparison import ComparedCompany, ComparisonRow, compare, rank_own
from pipeline_defs.reporting.exchange_rates import newest_rates
from pipeline_defs.reporting.prices import INCLUDES, PAGE_URL
from pipeline_defs.reporting.trends import entry_prices, price_indices

api, pages = api_router("Comparison"), PageRouter()

_MOST_SIDE_BY_SIDE = 5
_SHOPS_PER_PAGE = 10
_CHARTED = timedelta(days=365)
_RANKED = ("entry_monthly", "top_monthly", "annual_discount_percent", "median_price")
_T = TypeVar("_T")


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
    group: SearchText | None = None
    """Our own company is part of every group."""
    company: list[Id] = Field(default=[], max_length=500)
    sort: ComparisonSort = ComparisonSort.ENTRY_MONTHLY
    order: Literal["asc", "desc"] = "asc"


class CompanySettings(RequestBody):
    groups: list[str] | None = None
    """They replace those of its rows. With an empty list, its rows decide again."""
    currency: str | None = None
    """The currency that a sign such as `$` means on its pages. With null, they decide again."""
    is_own: bool | None = None
    """Only one company is our own."""


class _ComparisonView(ComparisonFilter):
    shop_page: PageNumber = 1


class _Own(RequestBody):
    company_id: Id


class _Settings(RequestBody):
    groups: str = ""
    currency: str | None = None
    is_own: bool = False


@api.get("/comparison")
def list_comparison(ctx: Context, wanted: FromQuery[ComparisonFilter]) -> Paged[ComparisonRow]:
    """One row per company, as in `pricetrail export comparison`."""
    found = ctx.db.transact(_sorted_comparison, wanted, _currency(ctx, wanted))
    return _paginate([each.row for each in found], wanted)


@api.post("/companies/{company_id}/settings")
def change_company_settings(ctx: Context, company_id: Id, new: CompanySettings) -> CompanyId:
    """Sets a company's groups, its currency, or that it is our own. Omitted fields stay."""
    with ctx.begin_for(companies, company_id) as conn:
        if new.groups is not None:
            controls.set_groups(conn, company_id, new.groups, ctx.db.now())
        if "currency" in new.model_fields_set:
            controls.set_currency(conn, company_id, new.currency)
        if new.is_own is not None:
            controls.set_own(conn, company_id, new.is_own)
    return CompanyId(company_id=company_id)


@pages.form("/compare/own", "That company is now your own, and is part of every group.")
def mark_own_form(ctx: Context, own: _Own) -> None:
    change_company_settings(ctx, own.company_id, CompanySettings(is_own=True))


@pages.form("/companies/{company_id}/settings", "The company's settings are saved.")
def settings_form(ctx: Context, company_id: Id, typed: _Settings) -> None:
    groups = typed.groups.split(",")
    new = CompanySettings(groups=groups, currency=typed.currency, is_own=typed.is_own)
    change_company_settings(ctx, company_id, new)


@pages.get("/compare")
def compare_page(ctx: Context, wanted: FromQuery[_ComparisonView]) -> Response:
    currency, now = _currency(ctx, wanted), ctx.db.now()
    with ctx.db.begin() as conn:
        found = _sorted_comparison(conn, wanted, currency)
        own = next((each for each in found if each.row.is_own), None)
        vendors = _paginate([each for each in found if not each.shop], wanted)
        shop_paging = Paging(page=wanted.shop_page, per_page=_SHOPS_PER_PAGE)
        shops = _paginate([each for each in found if each.shop], shop_paging)
        # Our own company is in the charts, whichever page of the table it is on.
        charted = {
            each.row.company_id: each
            for each in (*vendors.items, own)
            if each and each.row.entry_monthly
        }
        entries = entry_prices(conn, charted, currency, now - _CHARTED)
        indices = price_indices(conn, [s.row.company_id for s in shops.items], now - _CHARTED)
        evidence, rates = _evidence_for(conn, vendors.items), newest_rates(conn)
        groups = list_groups(conn)
    rows = [each.row for each in found]
    return render(
        ctx,
        "compare.html",
        wanted=wanted,
        currency=currency,
        rates=rates,
        groups=groups,
        vendors=vendors,
        shops=shops,
        own=own,
        ranks={field: rank for field in _RANKED if (rank := rank_own(rows, field))},
        evidence=evidence,
        charted=charted.values(),
        price_axis=charts.log_axis([p.amount for c in charted.values() for p in c.monthly_prices]),
        entry_chart=charts.trend_chart(rows, entries, now, charts.log_axis),
        indices=indices,
        index_chart=charts.trend_chart(rows, indices, now, charts.linear_axis),
    )


@pages.get("/compare/plans")
def side_by_side_page(ctx: Context, wanted: FromQuery[ComparisonFilter]) -> Response:
    currency = _currency(ctx, wanted)
    is_valid = 0 < len(set(wanted.company)) <= _MOST_SIDE_BY_SIDE
    with ctx.db.begin() as conn:
        chosen = _sorted_comparison(conn, wanted, currency) if is_valid else []
        evidence = _evidence_for(conn, chosen)
    return render(ctx, "side_by_side.html", chosen=chosen, evidence=evidence, currency=currency)


def _currency(ctx: Context, wanted: ComparisonFilter) -> str:
    return (wanted.currency or ctx.settings.currency).upper()


def _paginate(rows: Sequence[_T], paging: Paging) -> Paged[_T]:
    return page_of(rows[paging.offset : paging.offset + paging.per_page], len(rows), paging)


def _sorted_comparison(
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


def _evidence_for(conn: sa.Connection, shown: Iterable[ComparedCompany]) -> dict[int, Any]:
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
    return {each.offer_id: each for each in conn.execute(query)}
