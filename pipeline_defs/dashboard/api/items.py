"""Tracked items, their prices, and what a person can decide about them."""

from enum import StrEnum
from typing import Annotated

from fastapi import APIRouter, Query

from pipeline_defs.catalog import controls
from pipeline_defs.dashboard.backend import Served
from pipeline_defs.dashboard.queries import history, items
from pipeline_defs.dashboard.queries.records import Body, Id, Page, Paging, Record, missing
from pipeline_defs.runtime.errors import InputError
from pipeline_defs.tracking.history import corrections, proof

router = APIRouter(prefix="/api", tags=["Items and prices"])


class Decision(StrEnum):
    PAUSE = "pause"
    RESUME = "resume"
    EXCLUDE = "exclude"
    PIN = "pin"
    UNPIN = "unpin"


_DECISIONS = {
    Decision.PAUSE: controls.pause,
    Decision.RESUME: controls.resume,
    Decision.EXCLUDE: controls.exclude,
    Decision.PIN: controls.pin,
    Decision.UNPIN: controls.unpin,
}


class NewUrl(Body):
    url: str
    """A home page, to track the site; or any other page, to track that one."""


class Tracked(Record):
    url: str
    item_id: int | None
    """Null for a whole site, whose pages have yet to be chosen."""


class ItemDetail(items.Item):
    rejections: list[history.Rejection]
    best_reading: history.BestReading | None
    """Null unless the page's last reading was doubtful."""
    version_id: int | None
    """The saved version of the page as it was last seen."""


@router.get("/tracked-items")
def list_items(backend: Served, wanted: Annotated[items.ItemFilter, Query()]) -> Page[items.Item]:
    """Tracked items, each with its first offer's latest price."""
    return backend.db.transact(items.list_items, wanted, _timetable(backend))


@router.post("/tracked-items")
def track_url(backend: Served, new: NewUrl) -> Tracked:
    """Tracks a site or a page. Doing so twice changes nothing."""
    tracked = backend.db.transact(controls.track_url, new.url, backend.db.now())
    return Tracked.model_validate(tracked)


@router.get("/tracked-items/{item_id}")
def get_item(backend: Served, item_id: Id) -> ItemDetail:
    """One item."""
    timetable = _timetable(backend)
    with backend.db.begin() as conn:
        item = items.get_item(conn, item_id, timetable)
        return ItemDetail(
            **dict(item),
            rejections=history.list_rejections(conn, item_id),
            best_reading=history.best_reading(conn, item_id),
            version_id=proof.latest_version_id(conn, item_id),
        )


@router.get("/tracked-items/{item_id}/offers")
def list_offers(
    backend: Served, item_id: Id, paging: Annotated[Paging, Query()]
) -> Page[history.Offer]:
    """An item's offers in the order of its page, and then those that were withdrawn."""
    with backend.db.begin() as conn:
        items.require_item(conn, item_id)
        return history.list_offers(conn, item_id, paging)


@router.get("/tracked-items/{item_id}/history")
def list_snapshots(
    backend: Served, item_id: Id, wanted: Annotated[history.SnapshotFilter, Query()]
) -> Page[history.Snapshot]:
    """Every price read for an item, newest first, with its method and evidence."""
    with backend.db.begin() as conn:
        items.require_item(conn, item_id)
        return history.list_snapshots(conn, item_id, wanted)


@router.post("/tracked-items/{item_id}/check-now")
def check_now(backend: Served, item_id: Id) -> ItemDetail:
    """Puts an active item first in the queue."""
    with backend.db.begin() as conn:
        items.require_item(conn, item_id)
        if not corrections.check_now(conn, item_id):
            raise InputError("Only an active item can be checked. Resume it first.")
    return get_item(backend, item_id)


@router.post("/tracked-items/{item_id}/{decision}")
def decide(backend: Served, item_id: Id, decision: Decision) -> ItemDetail:
    """A paused item keeps its place, an excluded one gives it up, and a pinned one never does."""
    with backend.db.begin() as conn:
        items.require_item(conn, item_id)
        _DECISIONS[decision](conn, item_id)
    return get_item(backend, item_id)


@router.post("/snapshots/{snapshot_id}/mark-wrong")
def mark_wrong(backend: Served, snapshot_id: Id, with_repeats: bool = False) -> ItemDetail:
    """Keeps a price out of charts and alerts, and has its page read afresh.

    With `with_repeats`, so too the checks before and after it that found the same amount.
    """
    item_id = backend.db.transact(
        corrections.mark_wrong, snapshot_id, backend.db.now(), with_repeats=with_repeats
    )
    if item_id is None:
        raise missing("snapshot", snapshot_id)
    return get_item(backend, item_id)


@router.post("/offers/{offer_id}/accept-again")
def accept_again(backend: Served, offer_id: Id) -> ItemDetail:
    """Undoes the marks that keep checks from storing the amount that the page shows."""
    with backend.db.begin() as conn:
        item_id = history.item_of_offer(conn, offer_id)
        corrections.accept_again(conn, offer_id, backend.db.now())
    return get_item(backend, item_id)


def _timetable(backend: Served) -> items.Timetable:
    return items.Timetable(backend.db.now(), backend.glance.next_run_at)
