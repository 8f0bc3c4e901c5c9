"""The Tracked items pages and their API: the pages that are checked daily, and their controls."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from decimal import Decimal
from enum import StrEnum

import sqlalchemy as sa
from fastapi import Response
from pydantic import Field
from sqlalchemy.dialects.postgresql import distinct_on

from pipeline_defs.catalog import controls
from pipeline_defs.config.stages import Stage
from pipeline_defs.dashboard.routes.item_prices import PaidRange, paid_ranges
from pipeline_defs.dashboard.routes.item_search import ItemFilter, OutcomeGroup, find_items
from pipeline_defs.dashboard.routes.offers import (
    IS_ADD_ON,
    LATEST_OFFERS,
    BestReading,
    OfferRecord,
    SnapshotFilter,
    fetch_best_reading,
    fetch_price_points,
    list_offers,
    list_snapshots,
)
from pipeline_defs.dashboard.web.charts import price_chart
from pipeline_defs.dashboard.web.context import Context
from pipeline_defs.dashboard.web.formats import page_name, short_url
from pipeline_defs.dashboard.web.pages import FromForm, PageRouter, go_back, go_to, render
from pipeline_defs.dashboard.web.records import (
    Amount,
    FromQuery,
    Id,
    Paged,
    PageNumber,
    PageSize,
    Paging,
    Record,
    RequestBody,
    Select,
    api_router,
    fetch,
    get_or_404,
    not_found,
    page_of,
)
from pipeline_defs.db.tables.catalog import CheckOutcome, ItemKind, ItemState, tracked_items
from pipeline_defs.db.tables.companies import companies, domains
from pipeline_defs.db.tables.tracking import offers
from pipeline_defs.db.tables.work import WorkStatus, work_items
from pipeline_defs.reporting.prices import COMPANY, COMPANY_ID, IS_OFFERED
from pipeline_defs.runtime.errors import InputError
from pipeline_defs.tracking.history import corrections
from pipeline_defs.tracking.history.proof import latest_version_id
from pipeline_defs.upkeep.scheduler import SchedulerState

api, pages = api_router("Items and prices"), PageRouter()

_item = tracked_items.c
_TREND_LENGTH = timedelta(days=30)
_CHARTS_PER_PAGE = 12


class ItemAction(StrEnum):
    PAUSE = "pause"
    RESUME = "resume"
    EXCLUDE = "exclude"
    PIN = "pin"
    UNPIN = "unpin"


# What each action does, and the notice that follows the item's name.
_ACTIONS = {
    ItemAction.PAUSE: (controls.pause, "is paused. It keeps its history."),
    ItemAction.RESUME: (controls.resume, "is tracked again."),
    ItemAction.EXCLUDE: (controls.exclude, "is excluded. To undo that, filter by Excluded."),
    ItemAction.PIN: (controls.pin, "is pinned, so it stays tracked whatever it shows."),
    ItemAction.UNPIN: (controls.unpin, "is no longer pinned."),
}


class NewUrl(RequestBody):
    url: str
    """A home page, to track the site; or any other page, to track that one."""


class TrackedUrl(Record):
    url: str
    item_id: int | None
    """Null for a whole site, whose pages have yet to be chosen."""


class ItemRecord(Record):
    id: int
    page_url: str
    title: str | None
    company: str
    company_id: int | None
    site: str
    kind: ItemKind
    state: ItemState
    pinned: bool
    retired_reason: str | None
    outcome: CheckOutcome | None
    reason: str | None
    last_checked_at: datetime | None
    last_priced_at: datetime | None
    """The last check that found an offer."""
    next_check_at: datetime | None
    """Null unless the item is active and the scheduler is running."""
    is_queued: bool
    """A check has been asked for, and has not ended."""
    price: OfferRecord | None
    """The offer that a shopper sees first. It is never an add-on."""
    offer_count: int
    trend: list[Amount]
    """That offer's amounts in the last 30 days, oldest first."""
    paid_range: PaidRange | None
    """Null unless it is a pricing page with a paid offer."""


class RejectionRecord(Record):
    """An amount that was marked wrong, and that checks do not store while the page shows it."""

    offer_id: int
    name: str | None
    amount: Amount
    currency: str | None
    symbol: str | None


class ItemDetail(ItemRecord):
    rejections: list[RejectionRecord]
    best_reading: BestReading | None
    """Null unless the page's last reading was doubtful."""
    version_id: int | None
    """The saved version of the page as it was last seen."""


class _ItemView(SnapshotFilter):
    per_page: PageSize = 20
    offers_page: PageNumber = 1
    days: int = Field(default=90, ge=1, le=3650)


@api.get("/tracked-items")
def list_items(ctx: Context, wanted: FromQuery[ItemFilter]) -> Paged[ItemRecord]:
    """Tracked items, each with its first offer's latest price."""
    next_run_at = ctx.schedule.next_run_at
    with ctx.db.begin() as conn:
        ids, total = find_items(conn, wanted)
        return page_of(_fetch_items(conn, ids, ctx.db.now(), next_run_at), total, wanted)


@api.post("/tracked-items")
def track_url(ctx: Context, new: NewUrl) -> TrackedUrl:
    """Tracks a site or a page. Doing so twice changes nothing."""
    tracked = ctx.db.transact(controls.track_url, new.url, ctx.db.now())
    return TrackedUrl.model_validate(tracked)


@api.get("/tracked-items/{item_id}")
def get_item(ctx: Context, item_id: Id) -> ItemDetail:
    """One item."""
    next_run_at, offer = ctx.schedule.next_run_at, offers.c
    rejections = (
        sa.select(offer.id.label("offer_id"), offer.rejected_amount.label("amount"))
        .add_columns(*offer["name", "currency", "symbol"])
        .where(offer.item_id == item_id, offer.rejected_amount.is_not(None))
        .order_by(offer.position)
    )
    with ctx.begin_for(tracked_items, item_id) as conn:
        [item] = _fetch_items(conn, [item_id], ctx.db.now(), next_run_at)
        return ItemDetail(
            **dict(item),
            rejections=fetch(conn, RejectionRecord, rejections),
            best_reading=fetch_best_reading(conn, item_id),
            version_id=latest_version_id(conn, item_id),
        )


@api.post("/tracked-items/{item_id}/check-now")
def check_now(ctx: Context, item_id: Id) -> ItemDetail:
    """Puts an active item first in the queue."""
    with ctx.begin_for(tracked_items, item_id) as conn:
        if not corrections.check_now(conn, item_id):
            raise InputError("Only an active item can be checked. Resume it first.")
    return get_item(ctx, item_id)


@api.post("/tracked-items/{item_id}/{decision}")
def decide(ctx: Context, item_id: Id, decision: ItemAction) -> ItemDetail:
    """Pauses, resumes, excludes, pins or unpins an item.

    A paused item still counts towards its site's limit of tracked pages, and an excluded one does
    not. A pinned item is never retired.
    """
    with ctx.begin_for(tracked_items, item_id) as conn:
        act, _ = _ACTIONS[decision]
        act(conn, item_id)
    return get_item(ctx, item_id)


@api.post("/snapshots/{snapshot_id}/mark-wrong")
def mark_wrong(ctx: Context, snapshot_id: Id, with_repeats: bool = False) -> ItemDetail:
    """Keeps a price out of charts and alerts, and has its page read again from scratch.

    With `with_repeats`, it also marks the adjacent checks that found the same amount.
    """
    item_id = ctx.db.transact(
        corrections.mark_wrong, snapshot_id, ctx.db.now(), with_repeats=with_repeats
    )
    if item_id is None:
        raise not_found("snapshot", snapshot_id)
    return get_item(ctx, item_id)


@api.post("/offers/{offer_id}/accept-again")
@pages.form("/offers/{offer_id}/accept-again", "The mark is undone. That amount is stored again.")
def accept_again(ctx: Context, offer_id: Id) -> ItemDetail:
    """Undoes the marks that keep checks from storing the amount that the page shows."""
    with ctx.db.begin() as conn:
        item_id = get_or_404(conn, offers.c.item_id, offer_id)
        corrections.accept_again(conn, offer_id, ctx.db.now())
    return get_item(ctx, item_id)


@pages.get("/items")
def items_page(ctx: Context, wanted: FromQuery[ItemFilter]) -> Response:
    return render(
        ctx,
        "items.html",
        items=list_items(ctx, wanted),
        wanted=wanted,
        company=wanted.company and ctx.db.transact(get_or_404, companies.c.name, wanted.company),
        state=ctx.schedule.state,
        outcomes=[*OutcomeGroup, *CheckOutcome],
        states=ItemState,
    )


@pages.get("/items/{item_id}")
def item_page(ctx: Context, item_id: Id, wanted: FromQuery[_ItemView]) -> Response:
    shown = get_item(ctx, item_id)
    paging = Paging(page=wanted.offers_page, per_page=_CHARTS_PER_PAGE)
    offers = list_offers(ctx, item_id, paging)
    ids = [offer.offer_id for offer in offers.items]
    points = ctx.db.transact(fetch_price_points, ids, ctx.db.now() - timedelta(wanted.days))
    return render(
        ctx,
        "item.html",
        item=shown,
        offers=offers,
        charts={offer_id: price_chart(points[offer_id]) for offer_id in ids},
        snapshots=list_snapshots(ctx, item_id, wanted),
        wanted=wanted,
        state=ctx.schedule.state,
    )


@pages.post("/items")
def track_form(ctx: Context, new: FromForm[NewUrl]) -> Response:
    tracked = track_url(ctx, new)
    if tracked.item_id:
        return go_to(f"/items/{tracked.item_id}", "This page is now tracked.")
    text = f"{short_url(tracked.url)} is now tracked. Its pages appear here once it has been read."
    return go_to("/items", text)


@pages.post("/items/{item_id}/check-now")
def check_now_form(ctx: Context, item_id: Id) -> Response:
    return _go_back_to_wait(ctx, f"{item_name(check_now(ctx, item_id))} is first in the queue.")


@pages.post("/items/{item_id}/{decision}")
def decide_form(ctx: Context, item_id: Id, decision: ItemAction) -> Response:
    _, notice = _ACTIONS[decision]
    return go_back(ctx, f"{item_name(decide(ctx, item_id, decision))} {notice}")


@pages.post("/snapshots/{snapshot_id}/mark-wrong")
def mark_wrong_form(
    ctx: Context, snapshot_id: Id, with_repeats: FromForm[bool] = False
) -> Response:
    mark_wrong(ctx, snapshot_id, with_repeats)
    return _go_back_to_wait(ctx, "That price is out of charts and alerts. The page is read again.")


def item_name(item: ItemRecord) -> str:
    return page_name(item.title, item.page_url, item.company)


def _go_back_to_wait(ctx: Context, notice: str) -> Response:
    """After a check was queued. The notice also says if none can run."""
    if ctx.schedule.state is not SchedulerState.RUNNING:
        notice += f" Nothing is checked while the scheduler is {ctx.schedule.state}."
    return go_back(ctx, notice)


def _fetch_items(
    conn: sa.Connection, ids: Sequence[int], now: datetime, next_run_at: datetime | None
) -> list[ItemRecord]:
    their_offers = LATEST_OFFERS.where(offers.c.item_id.in_(ids), ~IS_ADD_ON)
    leading = their_offers.ext(distinct_on(offers.c.item_id))
    prices = {offer.item_id: offer for offer in fetch(conn, OfferRecord, leading)}
    ranges = paid_ranges(conn, ids)
    charted = [offer.offer_id for offer in prices.values()]
    charted += [paid.offer_id for paid in ranges.values()]
    points = fetch_price_points(conn, charted, now - _TREND_LENGTH)

    def trend(offer_id: int) -> list[Decimal]:
        return [point.amount for point in points[offer_id] if point.amount is not None]

    items = {}
    for row in conn.execute(_select_items().where(_item.id.in_(ids))):
        price, paid = prices.get(row.id), ranges.get(row.id)
        items[row.id] = ItemRecord(
            **row._asdict(),
            next_check_at=next_run_at if row.state is ItemState.ACTIVE else None,
            price=price,
            trend=trend(price.offer_id) if price else [],
            paid_range=paid.model_copy(update={"trend": trend(paid.offer_id)}) if paid else None,
        )
    return [items[item_id] for item_id in ids if item_id in items]


def _select_items() -> Select:
    on_sale = sa.select(sa.func.count()).where(offers.c.item_id == _item.id, IS_OFFERED)
    unfinished = sa.select(sa.func.count()).where(
        work_items.c.stage == Stage.PRICE_CHECK,
        work_items.c.key == _item.id,
        work_items.c.status.in_([WorkStatus.QUEUED, WorkStatus.PROCESSING]),
    )
    return sa.select(
        *_item["id", "title", "kind", "state", "pinned", "retired_reason"],
        *_item["outcome", "reason", "last_checked_at", "last_priced_at"],
        _item.url.label("page_url"),
        domains.c.site,
        COMPANY,
        COMPANY_ID,
        on_sale.scalar_subquery().label("offer_count"),
        (unfinished.scalar_subquery() > 0).label("is_queued"),
    ).select_from(tracked_items.join(domains).outerjoin(companies))
