"""The review queue, the page on which an item's offers are corrected, and the corrections made."""

from datetime import datetime
from typing import Annotated

from fastapi import APIRouter, Depends, Form, Query, Request, Response

from pipeline_defs.dashboard.access import require_owner
from pipeline_defs.dashboard.api import corrections as api
from pipeline_defs.dashboard.api.items import get_item, list_offers
from pipeline_defs.dashboard.backend import Served
from pipeline_defs.dashboard.notices import Notice, go_back, go_to
from pipeline_defs.dashboard.offer_form import OfferForm
from pipeline_defs.dashboard.queries import readings
from pipeline_defs.dashboard.queries.corrections import Correction, CorrectionFilter
from pipeline_defs.dashboard.queries.records import Id, PageNumber, Paging
from pipeline_defs.dashboard.queries.versions import latest_version
from pipeline_defs.dashboard.rendering import render
from pipeline_defs.extraction.offers import Billing, Kind, Period

router = APIRouter()

_QUEUE_SHOWN = 20
_CORRECTIONS_SHOWN = 10


@router.get("/review")
def review(request: Request, backend: Served, item: Id = 1) -> Response:
    """A reading that is dealt with leaves the queue, so its address then shows the next."""
    with backend.db.begin() as conn:
        queue = readings.queue_from(conn, item, _QUEUE_SHOWN)
        shown = queue[0].item_id if queue else item
        return render(
            request,
            "review.html",
            queue=queue,
            total=readings.count_queue(conn),
            previous=readings.item_before(conn, shown),
            version=latest_version(conn, shown) if queue else None,
        )


@router.get("/items/{item_id}/correct", dependencies=[Depends(require_owner)])
def correct(request: Request, backend: Served, item_id: Id, page: PageNumber = 1) -> Response:
    made = CorrectionFilter(item=item_id, per_page=_CORRECTIONS_SHOWN)
    return render(
        request,
        "correct.html",
        item=get_item(backend, item_id),
        offers=list_offers(backend, item_id, Paging(page=page)),
        version=backend.db.transact(latest_version, item_id),
        corrections=api.list_corrections(backend, made),
        periods=Period,
        billings=Billing,
        kinds=Kind,
    )


@router.get("/corrections")
def corrections(
    request: Request, backend: Served, wanted: Annotated[CorrectionFilter, Query()]
) -> Response:
    found = api.list_corrections(backend, wanted)
    return render(request, "corrections.html", corrections=found, wanted=wanted)


@router.post("/items/{item_id}/reading/accept")
def accept(
    request: Request,
    backend: Served,
    item_id: Id,
    checked_at: Annotated[datetime, Form()],
    then_correct: Annotated[bool, Form()] = False,
) -> Response:
    notice = _told(api.accept_reading(backend, item_id, checked_at))
    return go_to(f"/items/{item_id}/correct", notice) if then_correct else go_back(request, notice)


@router.post("/items/{item_id}/offers/add")
def add(
    request: Request, backend: Served, item_id: Id, form: Annotated[OfferForm, Form()]
) -> Response:
    return go_back(request, _told(api.add_offer(backend, item_id, form.offer_fields())))


@router.post("/offers/{offer_id}/fix")
def fix(
    request: Request, backend: Served, offer_id: Id, form: Annotated[OfferForm, Form()]
) -> Response:
    return go_back(request, _told(api.fix_offer(backend, offer_id, form.offer_fields())))


@router.post("/offers/{offer_id}/ignore")
def ignore(request: Request, backend: Served, offer_id: Id) -> Response:
    return go_back(request, _told(api.ignore_offer(backend, offer_id)))


@router.post("/offers/{offer_id}/join")
def join(
    request: Request, backend: Served, offer_id: Id, form: Annotated[api.Join, Form()]
) -> Response:
    return go_back(request, _told(api.join_offers(backend, offer_id, form)))


@router.post("/corrections/{correction_id}/undo")
def undo(request: Request, backend: Served, correction_id: Id) -> Response:
    undone = api.undo_correction(backend, correction_id)
    return go_back(request, Notice(f"Undone: {undone.summary}"))


def _told(correction: Correction) -> Notice:
    return Notice(f"{correction.summary} You can undo it under Corrections.")
