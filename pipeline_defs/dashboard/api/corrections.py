"""The review queue, and the corrections that a person can make and undo."""

from collections.abc import Callable
from datetime import datetime
from typing import Annotated

from fastapi import APIRouter, Query

from pipeline_defs.dashboard.backend import Served
from pipeline_defs.dashboard.queries import corrections as queries
from pipeline_defs.dashboard.queries import history, items, readings
from pipeline_defs.dashboard.queries.corrections import Correction, CorrectionFilter
from pipeline_defs.dashboard.queries.records import Body, Id, Page, Paging
from pipeline_defs.runtime.errors import InputError
from pipeline_defs.tracking.history import corrections
from pipeline_defs.tracking.history.records import OfferFields

router = APIRouter(prefix="/api", tags=["Review and corrections"])


class Join(Body):
    into: Id
    """The offer of the same item under which the history goes on."""


@router.get("/reading-reviews")
def list_reading_reviews(
    backend: Served, paging: Annotated[Paging, Query()]
) -> Page[readings.DoubtfulPage]:
    """The pages whose last reading was too doubtful to store."""
    return backend.db.transact(readings.list_queue, paging)


@router.post("/tracked-items/{item_id}/reading/accept")
def accept_reading(backend: Served, item_id: Id, checked_at: datetime | None = None) -> Correction:
    """Stores the item's doubtful reading, and reads the page that way from now on.

    With the reading's `checked_at`, it is refused if a later check has replaced that reading.
    """
    with backend.db.begin() as conn:
        items.require_item(conn, item_id)
        reading = history.best_reading(conn, item_id)
        if checked_at and reading and reading.checked_at != checked_at:
            raise InputError("The page has been read again since. Look at its new reading first.")
        made = corrections.accept_reading(conn, item_id, backend.db.now())
        return queries.get_correction(conn, made)


@router.post("/tracked-items/{item_id}/offers/add")
def add_offer(backend: Served, item_id: Id, fields: OfferFields) -> Correction:
    """Adds an offer that the page shows. Later checks read its amount from the same place."""
    with backend.db.begin() as conn:
        items.require_item(conn, item_id)
        made = corrections.add_offer(conn, item_id, fields, backend.db.now())
        return queries.get_correction(conn, made)


@router.post("/offers/{offer_id}/fix")
def fix_offer(backend: Served, offer_id: Id, fields: OfferFields) -> Correction:
    """Corrects the fields that the body has. A null clears one."""
    return _correct_offer(backend, corrections.fix_offer, offer_id, fields)


@router.post("/offers/{offer_id}/ignore")
def ignore_offer(backend: Served, offer_id: Id) -> Correction:
    """Takes an offer, with its history and its changes, out of every view."""
    return _correct_offer(backend, corrections.ignore_offer, offer_id)


@router.post("/offers/{offer_id}/join")
def join_offers(backend: Served, offer_id: Id, join: Join) -> Correction:
    """Says that two offers are one."""
    return _correct_offer(backend, corrections.join_offers, offer_id, join.into)


@router.get("/corrections")
def list_corrections(
    backend: Served, wanted: Annotated[CorrectionFilter, Query()]
) -> Page[Correction]:
    """Every correction, newest first. Prices marked wrong are among them."""
    return backend.db.transact(queries.list_corrections, wanted)


@router.post("/corrections/{correction_id}/undo")
def undo_correction(backend: Served, correction_id: Id) -> Correction:
    """Derives the item's offers and changes again without it. Undoing twice changes nothing."""
    with backend.db.begin() as conn:
        queries.get_correction(conn, correction_id)
        corrections.undo(conn, correction_id, backend.db.now())
        return queries.get_correction(conn, correction_id)


def _correct_offer(
    backend: Served, correct: Callable[..., int], offer_id: int, *details: object
) -> Correction:
    with backend.db.begin() as conn:
        history.item_of_offer(conn, offer_id)
        return queries.get_correction(conn, correct(conn, offer_id, *details, backend.db.now()))
