"""The Compare page, plans side by side, and the forms that steer them."""

from datetime import timedelta
from typing import Annotated

from fastapi import APIRouter, Form, Query, Request, Response

from pipeline_defs.dashboard import comparison_charts as charts
from pipeline_defs.dashboard.api import comparison as api
from pipeline_defs.dashboard.backend import Served
from pipeline_defs.dashboard.notices import Notice, go_back
from pipeline_defs.dashboard.queries.companies import list_groups
from pipeline_defs.dashboard.queries.comparison import (
    ComparisonFilter,
    evidence_for,
    sorted_comparison,
)
from pipeline_defs.dashboard.queries.records import Body, Id, PageNumber, Paging, page_in
from pipeline_defs.dashboard.rendering import render
from pipeline_defs.reporting.comparison import rank_own
from pipeline_defs.reporting.exchange_rates import newest_rates
from pipeline_defs.reporting.trends import entry_prices, price_indices

router = APIRouter()

_MOST_SIDE_BY_SIDE = 5
_SHOPS_PER_PAGE = 10
_CHARTED = timedelta(days=365)
_RANKED = ("entry_monthly", "top_monthly", "annual_discount_percent", "median_price")


class _ComparisonView(ComparisonFilter):
    shop_page: PageNumber = 1


class _Own(Body):
    company_id: Id


class _Settings(Body):
    groups: str = ""
    currency: str | None = None
    is_own: bool = False


@router.get("/compare")
def compare(
    request: Request, backend: Served, wanted: Annotated[_ComparisonView, Query()]
) -> Response:
    currency, now = (wanted.currency or backend.settings.currency).upper(), backend.db.now()
    with backend.db.begin() as conn:
        found = sorted_comparison(conn, wanted, currency)
        own = next((each for each in found if each.row.is_own), None)
        vendors = page_in([each for each in found if not each.shop], wanted)
        shop_paging = Paging(page=wanted.shop_page, per_page=_SHOPS_PER_PAGE)
        shops = page_in([each for each in found if each.shop], shop_paging)
        # Our own company is in the charts, whichever page of the table it is on.
        charted = {
            each.row.company_id: each
            for each in (*vendors.items, own)
            if each and each.row.entry_monthly
        }
        entries = entry_prices(conn, charted, currency, now - _CHARTED)
        indices = price_indices(conn, [s.row.company_id for s in shops.items], now - _CHARTED)
        evidence, rates = evidence_for(conn, vendors.items), newest_rates(conn)
        groups = list_groups(conn)
    rows = [each.row for each in found]
    return render(
        request,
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
        entry_chart=charts.line_chart(rows, entries, now, charts.log_axis),
        indices=indices,
        index_chart=charts.line_chart(rows, indices, now, charts.linear_axis),
    )


@router.get("/compare/plans")
def side_by_side(
    request: Request, backend: Served, wanted: Annotated[ComparisonFilter, Query()]
) -> Response:
    currency = (wanted.currency or backend.settings.currency).upper()
    is_valid = 0 < len(set(wanted.company)) <= _MOST_SIDE_BY_SIDE
    with backend.db.begin() as conn:
        chosen = sorted_comparison(conn, wanted, currency) if is_valid else []
        evidence = evidence_for(conn, chosen)
    return render(request, "side_by_side.html", chosen=chosen, evidence=evidence, currency=currency)


@router.post("/compare/own")
def mark_own(request: Request, backend: Served, own: Annotated[_Own, Form()]) -> Response:
    api.change_company_settings(backend, own.company_id, api.CompanySettings(is_own=True))
    return go_back(request, Notice("That company is now your own, and is part of every group."))


@router.post("/companies/{company_id}/settings")
def change_settings(
    request: Request, backend: Served, company_id: Id, typed: Annotated[_Settings, Form()]
) -> Response:
    new = api.CompanySettings(
        groups=typed.groups.split(","), currency=typed.currency, is_own=typed.is_own
    )
    api.change_company_settings(backend, company_id, new)
    return go_back(request, Notice("The company's settings are saved."))
