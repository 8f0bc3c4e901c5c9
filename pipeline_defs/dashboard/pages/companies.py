"""Links, companies, and what needs a person's attention."""

from typing import Annotated

from fastapi import APIRouter, Form, Query, Request, Response
from pydantic import Field

from pipeline_defs.dashboard.api import companies as api
from pipeline_defs.dashboard.api import operations, sites
from pipeline_defs.dashboard.api.items import list_items
from pipeline_defs.dashboard.backend import Served
from pipeline_defs.dashboard.formats import count
from pipeline_defs.dashboard.notices import Notice, go_back, go_to
from pipeline_defs.dashboard.queries.companies import CompanyFilter
from pipeline_defs.dashboard.queries.items import ItemFilter, ItemSort
from pipeline_defs.dashboard.queries.links import LinkFilter
from pipeline_defs.dashboard.queries.operations import list_sources
from pipeline_defs.dashboard.queries.records import Id, Input, PageNumber, Paging
from pipeline_defs.dashboard.queries.sites import OutageFilter
from pipeline_defs.dashboard.queries.timeline import TimelineFilter
from pipeline_defs.dashboard.rendering import render
from pipeline_defs.db.tables.catalog import ItemKind
from pipeline_defs.reporting.funnel import STEP_LABELS
from pipeline_defs.reporting.outcomes import Outcome

router = APIRouter()

_PRODUCTS_SHOWN = 10
_ROWS_PER_SECTION = 10


class _CompanyView(TimelineFilter):
    per_page: int = Field(default=25, ge=1, le=500)


class _AttentionView(Input):
    links_page: PageNumber = 1
    websites_page: PageNumber = 1
    dead_page: PageNumber = 1
    outages_page: PageNumber = 1
    holds_page: PageNumber = 1


@router.get("/links")
def links(request: Request, backend: Served, wanted: Annotated[LinkFilter, Query()]) -> Response:
    return render(
        request,
        "links.html",
        links=api.list_links(backend, wanted),
        wanted=wanted,
        step_labels=STEP_LABELS,
        outcomes=Outcome,
    )


@router.get("/companies")
def companies(
    request: Request, backend: Served, wanted: Annotated[CompanyFilter, Query()]
) -> Response:
    found = api.list_companies(backend, wanted)
    return render(request, "companies.html", companies=found, wanted=wanted)


@router.get("/companies/{company_id}")
def company(
    request: Request, backend: Served, company_id: Id, wanted: Annotated[_CompanyView, Query()]
) -> Response:
    products = ItemFilter(
        company=company_id, kind=ItemKind.PRODUCT, sort=ItemSort.PRODUCT, per_page=_PRODUCTS_SHOWN
    )
    return render(
        request,
        "company.html",
        company=api.get_company(backend, company_id),
        events=api.list_events(backend, company_id, wanted),
        products=list_items(backend, products),
        wanted=wanted,
    )


@router.post("/companies/{company_id}/website")
def choose_website(
    request: Request, backend: Served, company_id: Id, chosen: Annotated[api.Website, Form()]
) -> Response:
    kept = api.choose_website(backend, company_id, chosen).company_id
    if kept != company_id:
        text = "Another company had that website, so the two are now one."
        return go_to(f"/companies/{kept}", Notice(text))
    return go_back(request, Notice("The website is set, and no later scan will change it."))


@router.post("/companies/{company_id}/website/reject")
def reject_website(
    request: Request, backend: Served, company_id: Id, rejected: Annotated[api.Rejected, Form()]
) -> Response:
    kept = api.reject_website(backend, company_id, rejected).company_id
    notice = Notice("That site will not be taken for this company's again.")
    return go_back(request, notice) if kept == company_id else go_to(f"/companies/{kept}", notice)


@router.get("/attention")
def attention(
    request: Request, backend: Served, wanted: Annotated[_AttentionView, Query()]
) -> Response:
    size = _ROWS_PER_SECTION
    stopped = LinkFilter(outcome="stopped", page=wanted.links_page, per_page=size)
    return render(
        request,
        "attention.html",
        unread=[source for source in backend.db.transact(list_sources) if source.error],
        links=api.list_links(backend, stopped),
        reviews=api.list_reviews(backend, Paging(page=wanted.websites_page, per_page=size)),
        dead=operations.list_dead_work(backend, Paging(page=wanted.dead_page, per_page=size)),
        outages=sites.list_outages(backend, OutageFilter(only_long=True, page=wanted.outages_page)),
        holds=sites.list_holds(backend, Paging(page=wanted.holds_page, per_page=size)),
    )


@router.post("/dead-work/retry")
def retry_all(request: Request, backend: Served) -> Response:
    return go_back(request, _retried(operations.retry_all(backend)))


@router.post("/dead-work/{work_id}/retry")
def retry_one(request: Request, backend: Served, work_id: Id) -> Response:
    return go_back(request, _retried(operations.retry_one(backend, work_id)))


def _retried(result: operations.Retried) -> Notice:
    return Notice(f"Queued {count(result.retried, 'piece')} of work again.")
