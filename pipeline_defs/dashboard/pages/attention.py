"""The Needs attention page: what Pricetrail cannot mend by itself, with a form for each mend."""

from typing import Annotated

from fastapi import APIRouter, Form, Query, Request, Response

from pipeline_defs.dashboard.api import companies as api
from pipeline_defs.dashboard.api import operations
from pipeline_defs.dashboard.backend import Served
from pipeline_defs.dashboard.notices import Notice, go_back
from pipeline_defs.dashboard.queries import dismissals
from pipeline_defs.dashboard.queries.companies import list_without_rows
from pipeline_defs.dashboard.queries.links import LinkFilter
from pipeline_defs.dashboard.queries.operations import list_troubled_sources
from pipeline_defs.dashboard.queries.records import Body, Id, Input, PageNumber, Paging
from pipeline_defs.dashboard.queries.sites import OutageFilter, list_holds, list_outages
from pipeline_defs.dashboard.rendering import render
from pipeline_defs.reporting.wording import counted

router = APIRouter()

_ROWS_PER_SECTION = 10


class _AttentionView(Input):
    links_page: PageNumber = 1
    websites_page: PageNumber = 1
    companies_page: PageNumber = 1
    dead_page: PageNumber = 1
    outages_page: PageNumber = 1
    holds_page: PageNumber = 1


class _Entry(Body):
    kind: dismissals.EntryKind
    key: str


@router.get("/attention")
def attention(
    request: Request, backend: Served, wanted: Annotated[_AttentionView, Query()]
) -> Response:
    db, size = backend.db, _ROWS_PER_SECTION
    stopped = LinkFilter(
        needs_attention=True, with_rows=True, page=wanted.links_page, per_page=size
    )
    return render(
        request,
        "attention.html",
        sources=backend.without_folders(db.transact(list_troubled_sources)),
        links=api.list_links(backend, stopped),
        reviews=api.list_reviews(backend, Paging(page=wanted.websites_page, per_page=size)),
        without_rows=db.transact(
            list_without_rows, Paging(page=wanted.companies_page, per_page=size)
        ),
        dead=operations.list_dead_work(backend, Paging(page=wanted.dead_page, per_page=size)),
        outages=db.transact(
            list_outages, OutageFilter(only_long=True, page=wanted.outages_page), undismissed=True
        ),
        holds=db.transact(
            list_holds, Paging(page=wanted.holds_page, per_page=size), undismissed=True
        ),
        dismissed=db.transact(dismissals.is_any_dismissed),
    )


@router.post("/attention/dismiss")
def dismiss(request: Request, backend: Served, entry: Annotated[_Entry, Form()]) -> Response:
    backend.db.transact(dismissals.dismiss, entry.kind, entry.key)
    return go_back(request, Notice("Dismissed. It comes back if it changes."))


@router.post("/attention/restore")
def restore_dismissed(request: Request, backend: Served) -> Response:
    backend.db.transact(dismissals.restore_dismissed)
    return go_back(request, Notice("Dismissed entries are shown again."))


@router.post("/links/{link_id}/company")
def name_company(
    request: Request, backend: Served, link_id: Id, named: Annotated[api.NameOrWebsite, Form()]
) -> Response:
    api.name_company(backend, link_id, named)
    return go_back(request, Notice("The link has its company, and is on its way to prices."))


@router.post("/dead-work/retry")
def retry_all(request: Request, backend: Served) -> Response:
    return go_back(request, _retried(operations.retry_all(backend)))


@router.post("/dead-work/{work_id}/retry")
def retry_one(request: Request, backend: Served, work_id: Id) -> Response:
    return go_back(request, _retried(operations.retry_one(backend, work_id)))


def _retried(result: operations.Retried) -> Notice:
    return Notice(f"Queued {counted(result.retried, 'piece')} of work again.")
