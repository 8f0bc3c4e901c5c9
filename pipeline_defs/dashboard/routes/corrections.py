"""The Review and Correct pages and their API: doubtful readings, and corrections to offers."""

import re
from collections.abc import Callable
from datetime import datetime
from decimal import Decimal

import sqlalchemy as sa
from fastapi import Depends, Response
from pydantic import ValidationError

from pipeline_defs.dashboard.routes.changes import VersionRecord, get_version
from pipeline_defs.dashboard.routes.items import get_item
from pipeline_defs.dashboard.routes.offers import BestReading, fetch_best_reading, list_offers
from pipeline_defs.dashboard.web.access import require_owner
from pipeline_defs.dashboard.web.context import Context
from pipeline_defs.dashboard.web.pages import FromForm, PageRouter, go_back, go_to, render
from pipeline_defs.dashboard.web.records import (
    FromQuery,
    Id,
    Paged,
    PageNumber,
    Paging,
    Record,
    RequestBody,
    api_router,
    count_rows,
    fetch,
    fetch_page,
    first_or_404,
)
from pipeline_defs.db.tables import tracking as tables
from pipeline_defs.db.tables.catalog import tracked_items
from pipeline_defs.db.tables.tracking import CorrectionKind, check_states, offers
from pipeline_defs.extraction.offers import Billing, Kind, Period
from pipeline_defs.reporting.prices import COMPANY, COMPANY_ID, IS_TRACKED, ITEMS, PAGE_URL
from pipeline_defs.runtime.errors import InputError
from pipeline_defs.tracking.history import corrections
from pipeline_defs.tracking.history.proof import latest_version_id
from pipeline_defs.tracking.history.records import OfferFields

api, pages = api_router("Review and corrections"), PageRouter()

_QUEUE_SHOWN = 20
_CORRECTIONS_SHOWN = 10
_AROUND_AN_AMOUNT = " \u00a0$€£¥₹"
# By whether a comma is the decimal mark. "1,299" fits neither: it is 1299 here and 1.299 there.
_SPELLINGS = {
    False: re.compile(r"\d*\.?\d+|\d{1,3}(,\d{3})+\.\d+|\d{1,3}(,\d{3}){2,}"),
    True: re.compile(r"(\d+|\d{1,3}(\.\d{3})+),\d\d?|0,\d+"),
}
_item, _correction = tracked_items.c, tables.corrections.c
_CORRECTIONS = (
    sa.select(*_correction["id", "kind", "summary", "made_at", "undone_at", "offer_id", "item_id"])
    .add_columns(_item.title, PAGE_URL, COMPANY, COMPANY_ID)
    .select_from(ITEMS.join(tables.corrections, _correction.item_id == _item.id))
)
REVIEW_QUEUE = (
    sa.select(_item.id.label("item_id"), PAGE_URL, _item.title, COMPANY, COMPANY_ID)
    .add_columns(_item.reason, check_states.c.best_reading)
    .select_from(ITEMS.join(check_states, check_states.c.item_id == _item.id))
    # A JSON null is not SQL's NULL.
    .where(sa.func.jsonb_typeof(check_states.c.best_reading) == "object", IS_TRACKED)
)


class DoubtfulPage(Record):
    item_id: int
    page_url: str
    title: str | None
    company: str
    company_id: int | None
    reason: str | None
    best_reading: BestReading


class CorrectionFilter(Paging):
    item: Id | None = None


class CorrectionRecord(Record):
    id: int
    kind: CorrectionKind
    summary: str
    made_at: datetime
    undone_at: datetime | None
    offer_id: int | None
    item_id: int
    title: str | None
    page_url: str
    company: str
    company_id: int | None


class JoinTarget(RequestBody):
    into: Id
    """The offer of the same item under which the history continues."""


class OfferForm(RequestBody):
    """The form that adds or fixes an offer. A field that is left empty or unticked is cleared."""

    name: str | None = None
    amount: str = ""
    currency: str = ""
    period: Period | None = None
    billed: Billing | None = None
    per_seat: bool = False
    unit: str | None = None
    one_time: bool = False
    kind: Kind

    def offer_fields(self) -> OfferFields:
        read = {
            "amount": _parse_amount(self.amount),
            "currency": self.currency.strip().upper() or None,
        }
        try:
            return OfferFields.model_validate(dict(self) | read)
        except ValidationError as error:
            first = error.errors()[0]
            reason = first["msg"].removeprefix("Value error, ")
            raise InputError(f"{str(first['loc'][0]).capitalize()}: {reason}.") from None


def _notice(correction: CorrectionRecord) -> str:
    return f"{correction.summary} You can undo it under Corrections."


@api.get("/reading-reviews")
def list_reading_reviews(ctx: Context, paging: FromQuery[Paging]) -> Paged[DoubtfulPage]:
    """The pages whose last reading was too doubtful to store."""
    return ctx.db.transact(fetch_page, DoubtfulPage, REVIEW_QUEUE.order_by(_item.id), paging)


@api.post("/tracked-items/{item_id}/reading/accept")
def accept_reading(
    ctx: Context, item_id: Id, checked_at: datetime | None = None
) -> CorrectionRecord:
    """Stores the item's doubtful reading, and reads the page that way from now on.

    With the reading's `checked_at`, it is refused if a later check has replaced that reading.
    """
    with ctx.begin_for(tracked_items, item_id) as conn:
        reading = fetch_best_reading(conn, item_id)
        if checked_at and reading and reading.checked_at != checked_at:
            raise InputError("The page has been read again since. Look at its new reading first.")
        made = corrections.accept_reading(conn, item_id, ctx.db.now())
        return _fetch_correction(conn, made)


@api.post("/tracked-items/{item_id}/offers/add")
def add_offer(ctx: Context, item_id: Id, fields: OfferFields) -> CorrectionRecord:
    """Adds an offer that the page shows. Later checks read its amount from the same place."""
    with ctx.begin_for(tracked_items, item_id) as conn:
        made = corrections.add_offer(conn, item_id, fields, ctx.db.now())
        return _fetch_correction(conn, made)


@api.post("/offers/{offer_id}/fix")
def fix_offer(ctx: Context, offer_id: Id, fields: OfferFields) -> CorrectionRecord:
    """Corrects the fields that the body has. A null clears one."""
    return _correct_offer(ctx, corrections.fix_offer, offer_id, fields)


@api.post("/offers/{offer_id}/ignore")
@pages.form("/offers/{offer_id}/ignore", _notice)
def ignore_offer(ctx: Context, offer_id: Id) -> CorrectionRecord:
    """Takes an offer, with its history and its changes, out of every view."""
    return _correct_offer(ctx, corrections.ignore_offer, offer_id)


@api.post("/offers/{offer_id}/join")
@pages.form("/offers/{offer_id}/join", _notice)
def join_offers(ctx: Context, offer_id: Id, join: JoinTarget) -> CorrectionRecord:
    """Says that two offers are one."""
    return _correct_offer(ctx, corrections.join_offers, offer_id, join.into)


@api.get("/corrections")
def list_corrections(ctx: Context, wanted: FromQuery[CorrectionFilter]) -> Paged[CorrectionRecord]:
    """Every correction, newest first. Prices marked wrong are among them."""
    query = _CORRECTIONS.order_by(_correction.id.desc())
    if wanted.item:
        query = query.where(_correction.item_id == wanted.item)
    return ctx.db.transact(fetch_page, CorrectionRecord, query, wanted)


@api.post("/corrections/{correction_id}/undo")
@pages.form("/corrections/{correction_id}/undo", lambda undone: f"Undone: {undone.summary}")
def undo_correction(ctx: Context, correction_id: Id) -> CorrectionRecord:
    """Derives the item's offers and changes again without it. Undoing twice changes nothing."""
    with ctx.db.begin() as conn:
        _fetch_correction(conn, correction_id)
        corrections.undo(conn, correction_id, ctx.db.now())
        return _fetch_correction(conn, correction_id)


@pages.get("/review")
def review_page(ctx: Context, item: Id = 1) -> Response:
    """Shows the queue from `item` on, wrapping around at its end.

    A reviewed item leaves the queue, so the same address then shows the next one.
    """
    from_item = REVIEW_QUEUE.order_by(_item.id < item, _item.id).limit(_QUEUE_SHOWN)
    with ctx.db.begin() as conn:
        queue, total = fetch(conn, DoubtfulPage, from_item), count_rows(conn, REVIEW_QUEUE)
        shown = queue[0].item_id if queue else item
        previous = conn.scalar(REVIEW_QUEUE.order_by(_item.id >= shown, _item.id.desc()).limit(1))
    version = _latest_version(ctx, shown) if queue else None
    return render(ctx, "review.html", queue=queue, total=total, previous=previous, version=version)


@pages.get("/items/{item_id}/correct", dependencies=[Depends(require_owner)])
def correct_page(ctx: Context, item_id: Id, page: PageNumber = 1) -> Response:
    made = CorrectionFilter(item=item_id, per_page=_CORRECTIONS_SHOWN)
    return render(
        ctx,
        "correct.html",
        item=get_item(ctx, item_id),
        offers=list_offers(ctx, item_id, Paging(page=page)),
        version=_latest_version(ctx, item_id),
        corrections=list_corrections(ctx, made),
        periods=Period,
        billings=Billing,
        kinds=Kind,
    )


@pages.get("/corrections")
def corrections_page(ctx: Context, wanted: FromQuery[CorrectionFilter]) -> Response:
    found = list_corrections(ctx, wanted)
    return render(ctx, "corrections.html", corrections=found, wanted=wanted)


@pages.post("/items/{item_id}/reading/accept")
def accept_form(
    ctx: Context, item_id: Id, checked_at: FromForm[datetime], then_correct: FromForm[bool] = False
) -> Response:
    notice = _notice(accept_reading(ctx, item_id, checked_at))
    return go_to(f"/items/{item_id}/correct", notice) if then_correct else go_back(ctx, notice)


@pages.form("/items/{item_id}/offers/add", _notice)
def add_offer_form(ctx: Context, item_id: Id, form: OfferForm) -> CorrectionRecord:
    return add_offer(ctx, item_id, form.offer_fields())


@pages.form("/offers/{offer_id}/fix", _notice)
def fix_offer_form(ctx: Context, offer_id: Id, form: OfferForm) -> CorrectionRecord:
    return fix_offer(ctx, offer_id, form.offer_fields())


def _correct_offer(
    ctx: Context, correct: Callable[..., int], offer_id: int, *details: object
) -> CorrectionRecord:
    with ctx.begin_for(offers, offer_id) as conn:
        return _fetch_correction(conn, correct(conn, offer_id, *details, ctx.db.now()))


def _fetch_correction(conn: sa.Connection, correction_id: int) -> CorrectionRecord:
    rows = fetch(conn, CorrectionRecord, _CORRECTIONS.where(_correction.id == correction_id))
    return first_or_404(rows, "correction", correction_id)


def _latest_version(ctx: Context, item_id: int) -> VersionRecord | None:
    version_id = ctx.db.transact(latest_version_id, item_id)
    return get_version(ctx, version_id) if version_id else None


def _parse_amount(typed: str) -> Decimal | None:
    if not typed.strip():
        return None
    digits = typed.strip(_AROUND_AN_AMOUNT).replace(" ", "")
    for has_decimal_comma, spelling in _SPELLINGS.items():
        if spelling.fullmatch(digits):
            grouping = "." if has_decimal_comma else ","
            return Decimal(digits.replace(grouping, "").replace(",", "."))
    raise InputError(
        f"{typed[:40]!r} is not clear as an amount. Write it like 1299 or 1299.50, "
        "or leave it empty for a price on request."
    )
