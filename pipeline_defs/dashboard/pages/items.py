"""The tracked items, and one item's prices."""

from datetime import timedelta
from typing import Annotated

from fastapi import APIRouter, Form, Query, Request, Response
from pydantic import Field

from pipeline_defs.dashboard.api import items as api
from pipeline_defs.dashboard.backend import Served
from pipeline_defs.dashboard.charts import chart
from pipeline_defs.dashboard.formats import short_url
from pipeline_defs.dashboard.notices import Notice, go_back, go_to
from pipeline_defs.dashboard.queries.companies import company_name
from pipeline_defs.dashboard.queries.history import SnapshotFilter, trusted_points
from pipeline_defs.dashboard.queries.items import ItemFilter, OutcomeGroup
from pipeline_defs.dashboard.queries.records import Id, PageNumber, Paging
from pipeline_defs.dashboard.rendering import render
from pipeline_defs.dashboard.wording import page_name
from pipeline_defs.db.tables.catalog import CheckOutcome, ItemState
from pipeline_defs.upkeep.scheduler import SchedulerState

router = APIRouter()

_CHARTS_PER_PAGE = 12
_DECIDED = {
    api.Decision.PAUSE: "is paused. It keeps its place and its history.",
    api.Decision.RESUME: "is tracked again.",
    api.Decision.EXCLUDE: "is excluded. To undo that, filter the items by the state Excluded.",
    api.Decision.PIN: "is pinned, so it keeps its place whatever it shows.",
    api.Decision.UNPIN: "is no longer pinned.",
}


class _ItemView(SnapshotFilter):
    per_page: int = Field(default=20, ge=1, le=500)
    offers_page: PageNumber = 1
    days: int = Field(default=90, ge=1, le=3650)


@router.get("/items")
def items(request: Request, backend: Served, wanted: Annotated[ItemFilter, Query()]) -> Response:
    return render(
        request,
        "items.html",
        items=api.list_items(backend, wanted),
        wanted=wanted,
        company=wanted.company and backend.db.transact(company_name, wanted.company),
        state=backend.glance.state,
        outcomes=[*OutcomeGroup, *CheckOutcome],
        states=ItemState,
    )


@router.post("/items")
def track(backend: Served, new: Annotated[api.NewUrl, Form()]) -> Response:
    tracked = api.track_url(backend, new)
    if tracked.item_id:
        return go_to(f"/items/{tracked.item_id}", Notice("This page is now tracked."))
    text = f"{short_url(tracked.url)} is now tracked. Its pages appear here once it has been read."
    return go_to("/items", Notice(text))


@router.get("/items/{item_id}")
def item(
    request: Request, backend: Served, item_id: Id, wanted: Annotated[_ItemView, Query()]
) -> Response:
    shown = api.get_item(backend, item_id)
    paging = Paging(page=wanted.offers_page, per_page=_CHARTS_PER_PAGE)
    offers = api.list_offers(backend, item_id, paging)
    ids = [offer.offer_id for offer in offers.items]
    points = backend.db.transact(trusted_points, ids, backend.db.now() - timedelta(wanted.days))
    return render(
        request,
        "item.html",
        item=shown,
        offers=offers,
        charts={offer_id: chart(points[offer_id]) for offer_id in ids},
        snapshots=api.list_snapshots(backend, item_id, wanted),
        wanted=wanted,
        state=backend.glance.state,
    )


@router.post("/items/{item_id}/check-now")
def check_now(request: Request, backend: Served, item_id: Id) -> Response:
    name = _name(api.check_now(backend, item_id))
    return go_back(request, Notice(f"{name} is first in the queue.{_hold_up(backend)}"))


@router.post("/items/{item_id}/{decision}")
def decide(request: Request, backend: Served, item_id: Id, decision: api.Decision) -> Response:
    name = _name(api.decide(backend, item_id, decision))
    return go_back(request, Notice(f"{name} {_DECIDED[decision]}"))


@router.post("/snapshots/{snapshot_id}/mark-wrong")
def mark_wrong(
    request: Request,
    backend: Served,
    snapshot_id: Id,
    with_repeats: Annotated[bool, Form()] = False,
) -> Response:
    api.mark_wrong(backend, snapshot_id, with_repeats)
    text = "That price is out of charts and alerts, and the page's next check reads it afresh."
    return go_back(request, Notice(text + _hold_up(backend)))


@router.post("/offers/{offer_id}/accept-again")
def accept_again(request: Request, backend: Served, offer_id: Id) -> Response:
    api.accept_again(backend, offer_id)
    return go_back(request, Notice("The mark is undone, and checks store that amount again."))


def _name(item: api.ItemDetail) -> str:
    return page_name(item.title, item.page_url, item.company)


def _hold_up(backend: Served) -> str:
    state = backend.glance.state
    if state is SchedulerState.RUNNING:
        return ""
    return f" Nothing is checked while the scheduler is {state}."
