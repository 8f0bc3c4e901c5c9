"""Tracked items: searched, sorted and paged."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from decimal import Decimal
from enum import StrEnum
from typing import Any, Literal

import sqlalchemy as sa
from pydantic import Field
from sqlalchemy.dialects.postgresql import distinct_on

from pipeline_defs.config.stages import Stage
from pipeline_defs.dashboard.queries.history import IS_ADD_ON, Offer, select_offers, trusted_points
from pipeline_defs.dashboard.queries.item_prices import PaidRange, paid_ranges, with_price_key
from pipeline_defs.dashboard.queries.records import (
    Amount,
    Id,
    Page,
    Paging,
    Record,
    count_rows,
    fetch,
    found,
    page_of,
    rows_with_total,
    window,
)
from pipeline_defs.db.tables.base import Text
from pipeline_defs.db.tables.catalog import CheckOutcome, ItemKind, ItemState, tracked_items
from pipeline_defs.db.tables.companies import companies, domains
from pipeline_defs.db.tables.tracking import offers
from pipeline_defs.db.tables.work import WorkStatus, work_items
from pipeline_defs.reporting.prices import (
    COMPANY,
    COMPANY_ID,
    IS_ARCHIVED,
    IS_ON_SALE,
    IS_SHOWN,
    IS_TRACKED,
)
from pipeline_defs.tracking.checks import SUCCESSES

_item = tracked_items.c
_MOST_WORDS = 8
_TREND_LENGTH = timedelta(days=30)
# For this transaction. A late page sorts every item, which would spill to disk in the usual 4 MB.
# Parallel workers cost more than they save, and the best plan depends on the filters' values.
_TUNE_FOR_SORTING = sa.text("""
    SELECT set_config('work_mem', '32MB', true),
        set_config('max_parallel_workers_per_gather', '0', true),
        set_config('plan_cache_mode', 'force_custom_plan', true)
""")


class OutcomeGroup(StrEnum):
    SUCCEEDED = "succeeded"
    FAILING = "failing"
    UNCHECKED = "unchecked"
    # It is active, and its last check failed or found no price that it could store.
    UNREAD = "unread"


class ItemSort(StrEnum):
    STORE = "store"
    PRODUCT = "product"
    PRICE = "price"
    OUTCOME = "outcome"
    LAST_CHECKED = "last_checked"


class ItemFilter(Paging):
    q: str | None = Field(default=None, max_length=2048)
    """Words that must all stand in the title, the URL, the company, or an offer's name or SKU."""
    company: Id | None = None
    kind: ItemKind | None = None
    state: ItemState | Literal["all"] | None = None
    """Without it, the active and the paused."""
    outcome: CheckOutcome | OutcomeGroup | None = None
    sort: ItemSort = ItemSort.STORE
    order: Literal["asc", "desc"] = "asc"


class Item(Record):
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
    price: Offer | None
    """The offer that a shopper sees first. It is never an add-on."""
    offer_count: int
    trend: list[Amount]
    """That offer's amounts in the last 30 days, oldest first."""
    paid_range: PaidRange | None
    """Null unless it is a pricing page with a paid offer."""


@dataclass(frozen=True)
class Timetable:
    now: datetime
    # None unless the scheduler is running.
    next_run_at: datetime | None


def list_items(conn: sa.Connection, wanted: ItemFilter, timetable: Timetable) -> Page[Item]:
    """Sorts bare ids, and only then reads the one page's details."""
    matches = sa.select(_item.id).where(*_conditions(wanted))
    conn.execute(_TUNE_FOR_SORTING)
    ordered = _sorted(conn, matches, wanted)
    if wanted.q:
        rows, total = rows_with_total(conn, ordered, wanted)
    else:
        rows, total = conn.execute(window(ordered, wanted)).all(), count_rows(conn, matches)
    return page_of(_details(conn, [row.id for row in rows], timetable), total, wanted)


def get_item(conn: sa.Connection, item_id: int, timetable: Timetable) -> Item:
    return found(_details(conn, [item_id], timetable), "tracked item", item_id)


def count_unread(conn: sa.Connection) -> int:
    wanted = ItemFilter(outcome=OutcomeGroup.UNREAD)
    return count_rows(conn, sa.select(_item.id).where(*_conditions(wanted)))


def require_item(conn: sa.Connection, item_id: int) -> None:
    known = conn.scalars(sa.select(_item.id).where(_item.id == item_id))
    found(known.all(), "tracked item", item_id)


def _conditions(wanted: ItemFilter) -> list[sa.ColumnElement[bool]]:
    conditions = [_mentions(word) for word in search_words(wanted.q)]
    if wanted.company:
        conditions.append(_item.domain_id.in_(_domains_of(companies.c.id == wanted.company)))
    elif not wanted.state:
        conditions.append(~IS_ARCHIVED)
    if wanted.kind:
        conditions.append(_item.kind == wanted.kind)
    if wanted.state != "all":
        conditions.append(_item.state == wanted.state if wanted.state else IS_TRACKED)
    if wanted.outcome:
        conditions.append(_ended_as(wanted.outcome))
    return conditions


def search_words(text: str | None) -> list[str]:
    return (text or "").split()[:_MOST_WORDS]


def page_mentions(word: str) -> sa.ColumnElement[bool]:
    """Of an item: the word stands in its title, its URL or its company's name."""
    is_named = companies.c.name.icontains(word, autoescape=True)
    return _item.domain_id.in_(_domains_of(is_named)) | _contains(word, _item.title, _item.url)


def offer_mentions(word: str) -> sa.ColumnElement[bool]:
    return IS_SHOWN & _contains(word, offers.c.name, offers.c.sku)


def _mentions(word: str) -> sa.ColumnElement[bool]:
    return page_mentions(word) | _item.id.in_(
        sa.select(offers.c.item_id).where(offer_mentions(word)).correlate(None)
    )


def _contains(word: str, *columns: sa.ColumnElement[Any]) -> sa.ColumnElement[bool]:
    text = sa.func.concat_ws(" ", *columns, type_=Text)
    if word.isascii():
        return sa.func.strpos(_ascii_lower(text), sa.literal(word.lower(), Text)) > 0
    return text.icontains(word, autoescape=True)


def _ascii_lower(text: sa.ColumnElement[Any]) -> sa.ColumnElement[str]:
    """Several times as fast to fold and to sort as by the rules of a language."""
    return sa.func.lower(text.collate("C"), type_=Text)


def _domains_of(is_wanted: sa.ColumnElement[bool]) -> sa.Select[int]:
    return sa.select(companies.c.domain_id).where(is_wanted).correlate(None)


def _ended_as(outcome: CheckOutcome | OutcomeGroup) -> sa.ColumnElement[bool]:
    match outcome:
        case OutcomeGroup.SUCCEEDED:
            return _item.outcome.in_(SUCCESSES)
        case OutcomeGroup.FAILING:
            return _item.outcome.not_in([*SUCCESSES, CheckOutcome.WAITING_FOR_MODEL])
        case OutcomeGroup.UNREAD:
            gave_none = _ended_as(OutcomeGroup.FAILING) | _ended_as(CheckOutcome.NO_PRICE)
            return gave_none & (_item.state == ItemState.ACTIVE)
        case OutcomeGroup.UNCHECKED:
            return _item.outcome.is_(None)
    return _item.outcome == outcome


def _sorted(conn: sa.Connection, query: sa.Select[int], wanted: ItemFilter) -> sa.Select[int]:
    key: sa.ColumnElement[Any]
    match wanted.sort:
        case ItemSort.STORE:
            # Ranks the few companies, so that the many items are sorted by a number.
            rank = sa.func.row_number().over(
                order_by=[sa.func.lower(companies.c.name), companies.c.id]
            )
            stores = sa.select(companies.c.domain_id, rank.label("rank")).subquery()
            query = query.outerjoin(stores, stores.c.domain_id == _item.domain_id)
            key = stores.c.rank
        case ItemSort.PRICE:
            query, key = with_price_key(conn, query)
        case ItemSort.PRODUCT:
            key = _ascii_lower(_item.title)
        case ItemSort.OUTCOME:
            key = _item.outcome
        case ItemSort.LAST_CHECKED:
            key = _item.last_checked_at
    direction = sa.desc if wanted.order == "desc" else sa.asc
    return query.order_by(direction(key).nulls_last(), _item.id)


def _details(conn: sa.Connection, ids: Sequence[int], timetable: Timetable) -> list[Item]:
    their_offers = select_offers().where(offers.c.item_id.in_(ids), ~IS_ADD_ON)
    leading = their_offers.ext(distinct_on(offers.c.item_id))
    prices = {offer.item_id: offer for offer in fetch(conn, Offer, leading)}
    ranges = paid_ranges(conn, ids)
    charted = [offer.offer_id for offer in prices.values()]
    charted += [paid.offer_id for paid in ranges.values()]
    points = trusted_points(conn, charted, timetable.now - _TREND_LENGTH)

    def trend(offer_id: int) -> list[Decimal]:
        return [point.amount for point in points[offer_id] if point.amount is not None]

    items = {}
    for row in conn.execute(_select_items().where(_item.id.in_(ids))):
        price, paid = prices.get(row.id), ranges.get(row.id)
        items[row.id] = Item(
            **row._asdict(),
            next_check_at=timetable.next_run_at if row.state is ItemState.ACTIVE else None,
            price=price,
            trend=trend(price.offer_id) if price else [],
            paid_range=paid.model_copy(update={"trend": trend(paid.offer_id)}) if paid else None,
        )
    return [items[item_id] for item_id in ids if item_id in items]


def _select_items() -> sa.Select[*tuple[Any, ...]]:
    on_sale = sa.select(sa.func.count()).where(offers.c.item_id == _item.id, IS_ON_SALE)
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
