"""The pages of links and companies, and the forms that change a company."""

from typing import Annotated

from fastapi import APIRouter, Depends, Form, Query, Request, Response
from pydantic import Field

from pipeline_defs.companies.mentions import name_or_website
from pipeline_defs.companies.review import WebsiteTakenError
from pipeline_defs.dashboard.access import require_owner
from pipeline_defs.dashboard.api import companies as api
from pipeline_defs.dashboard.api.items import list_items
from pipeline_defs.dashboard.backend import Served
from pipeline_defs.dashboard.notices import Notice, go_back, go_to
from pipeline_defs.dashboard.queries.companies import CompanyFilter, list_groups
from pipeline_defs.dashboard.queries.items import ItemFilter, ItemSort
from pipeline_defs.dashboard.queries.links import LinkFilter
from pipeline_defs.dashboard.queries.records import Id, Input
from pipeline_defs.dashboard.queries.timeline import TimelineFilter
from pipeline_defs.dashboard.rendering import render
from pipeline_defs.db.tables.catalog import ItemKind
from pipeline_defs.reporting.outcomes import STEP_LABELS, Outcome

router = APIRouter()

_PRODUCTS_SHOWN = 10
_MATCHES_SHOWN = 20


class _LinksView(LinkFilter):
    with_rows: bool = True


class _CompanyView(TimelineFilter):
    per_page: int = Field(default=25, ge=1, le=500)


class _MergeView(Input):
    into: Id | None = None
    q: str | None = Field(default=None, max_length=2048)


@router.get("/links")
def links(request: Request, backend: Served, wanted: Annotated[_LinksView, Query()]) -> Response:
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
    groups = backend.db.transact(list_groups)
    return render(request, "companies.html", companies=found, groups=groups, wanted=wanted)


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
        pricing_pages=list_items(backend, ItemFilter(company=company_id, kind=ItemKind.PRICING)),
        wanted=wanted,
    )


@router.post("/companies")
def add_company(backend: Served, typed: Annotated[api.NameOrWebsite, Form()]) -> Response:
    name, website = name_or_website(typed.company)
    added = api.add_company(backend, api.NewCompany(name=name, website=website)).company_id
    return go_to(f"/companies/{added}", Notice("The company is tracked."))


@router.post("/companies/{company_id}/website")
def choose_website(
    request: Request, backend: Served, company_id: Id, chosen: Annotated[api.Website, Form()]
) -> Response:
    try:
        api.choose_website(backend, company_id, api.Website(website=chosen.website, merge=False))
    except WebsiteTakenError as taken:
        asking = f"/companies/{company_id}/merge?into={taken.owner_id}"
        return go_to(asking, Notice(f"{taken} Nothing has been changed yet."))
    return go_back(request, Notice("The website is set, and no later scan will change it."))


@router.post("/companies/{company_id}/website/reject")
def reject_website(
    request: Request, backend: Served, company_id: Id, rejected: Annotated[api.Rejected, Form()]
) -> Response:
    api.reject_website(backend, company_id, rejected)
    return go_back(request, Notice("That site will not be taken for this company's again."))


@router.post("/companies/{company_id}/name")
def rename(
    request: Request, backend: Served, company_id: Id, new: Annotated[api.Name, Form()]
) -> Response:
    api.rename_company(backend, company_id, new)
    return go_back(request, Notice("The company is renamed, and no row will change its name."))


@router.post("/companies/{company_id}/archive")
def archive(request: Request, backend: Served, company_id: Id) -> Response:
    api.archive_company(backend, company_id)
    return go_back(request, Notice("The company is archived. Its history is kept."))


@router.post("/companies/{company_id}/restore")
def restore(request: Request, backend: Served, company_id: Id) -> Response:
    api.restore_company(backend, company_id)
    return go_back(request, Notice("The company is checked again."))


@router.post("/companies/{company_id}/pages")
def add_page(
    request: Request, backend: Served, company_id: Id, new: Annotated[api.NewPage, Form()]
) -> Response:
    api.add_page(backend, company_id, new)
    return go_back(request, Notice("The page is tracked, and will be checked shortly."))


@router.get("/companies/{company_id}/merge", dependencies=[Depends(require_owner)])
def ask_to_merge(
    request: Request, backend: Served, company_id: Id, wanted: Annotated[_MergeView, Query()]
) -> Response:
    matches = api.list_companies(backend, CompanyFilter(q=wanted.q, per_page=_MATCHES_SHOWN))
    return render(
        request,
        "merge.html",
        company=api.get_company(backend, company_id),
        other=api.get_company(backend, wanted.into) if wanted.into else None,
        matches=[each for each in matches.items if each.id != company_id],
        wanted=wanted,
    )


@router.post("/companies/{company_id}/merge")
def merge(backend: Served, company_id: Id, merger: Annotated[api.Merger, Form()]) -> Response:
    api.merge_company(backend, company_id, merger)
    return go_to(f"/companies/{merger.into}", Notice("The two are now one. This page can undo it."))


@router.post("/companies/{company_id}/unmerge")
def undo_merge(backend: Served, company_id: Id) -> Response:
    api.undo_merge(backend, company_id)
    return go_to(f"/companies/{company_id}", Notice("The merge is undone."))
