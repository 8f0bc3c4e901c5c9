"""Searches, filters and sorts tracked items. It is tuned for 100,000 of them."""

from collections.abc import Sequence
from enum import StrEnum
from typing import Any, Literal

import sqlalchemy as sa

from pipeline_defs.dashboard.routes.item_prices import sort_by_price
from pipeline_defs.dashboard.web.records import (
    Id,
    Paging,
    SearchText,
    count_rows,
    one_page,
    rows_with_total,
)
from pipeline_defs.db.tables.base import Text
from pipeline_defs.db.tables.catalog import CheckOutcome, ItemKind, ItemState, tracked_items
from pipeline_defs.db.tables.companies import companies
from pipeline_defs.db.tables.tracking import offers
from pipeline_defs.reporting.prices import IS_ARCHIVED, IS_SHOWN, IS_TRACKED
from pipeline_defs.tracking.checks import SUCCESSES

_item = tracked_items.c
_MOST_WORDS = 8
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
    q: SearchText | None = None
    """Words that must all appear in the title, the URL, the company, or an offer's name or SKU."""
    company: Id | None = None
    kind: ItemKind | None = None
    state: ItemState | Literal["all"] | None = None
    """Without it, the active and the paused."""
    outcome: CheckOutcome | OutcomeGroup | None = None
    sort: ItemSort = ItemSort.STORE
    order: Literal["asc", "desc"] = "asc"


def find_items(conn: sa.Connection, wanted: ItemFilter) -> tuple[Sequence[int], int]:
    """The ids on the wanted page, and the number of all matches. Bare ids are quick to sort."""
    matches = matching_items(wanted)
    conn.execute(_TUNE_FOR_SORTING)
    if wanted.sort is ItemSort.PRICE:
        ids = sort_by_price(conn, matches, descending=wanted.order == "desc")
        return ids[wanted.offset : wanted.offset + wanted.per_page], len(ids)
    ordered = _sorted(matches, wanted)
    if wanted.q:
        rows, total = rows_with_total(conn, ordered, wanted)
        return [row.id for row in rows], total
    return conn.scalars(one_page(ordered, wanted)).all(), count_rows(conn, matches)


def count_unread(conn: sa.Connection) -> int:
    return count_rows(conn, matching_items(ItemFilter(outcome=OutcomeGroup.UNREAD)))


def matching_items(wanted: ItemFilter) -> sa.Select[int]:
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
        conditions.append(_has_outcome(wanted.outcome))
    return sa.select(_item.id).where(*conditions)


def search_words(text: str | None) -> list[str]:
    return (text or "").split()[:_MOST_WORDS]


def page_mentions(word: str) -> sa.ColumnElement[bool]:
    """Whether the word appears in an item's title, its URL or its company's name."""
    is_named = companies.c.name.icontains(word, autoescape=True)
    return _item.domain_id.in_(_domains_of(is_named)) | _contains(word, _item.title, _item.url)


def offer_mentions(word: str) -> sa.ColumnElement[bool]:
    return IS_SHOWN & _contains(word, offers.c.name, offers.c.sku)


def _mentions(word: str) -> sa.ColumnElement[bool]:
    return page_mentions(word) | _item.id.in_(
        sa.select(offers.c.item_id).where(offer_mentions(word)).correlate(None)
    )


def _contains(word: str, *columns: sa.ColumnElement[Any]) -> sa.ColumnElement[bool]:
    if word.isascii():
        lowered = sa.literal(word.lower(), Text)
        return sa.or_(*(sa.func.strpos(_ascii_lower(each), lowered) > 0 for each in columns))
    return sa.or_(*(each.icontains(word, autoescape=True) for each in columns))


def _ascii_lower(text: sa.ColumnElement[Any]) -> sa.ColumnElement[str]:
    """Several times as fast to lower-case and to sort as with a language's collation."""
    return sa.func.lower(text.collate("C"), type_=Text)


def _domains_of(is_wanted: sa.ColumnElement[bool]) -> sa.Select[int]:
    return sa.select(companies.c.domain_id).where(is_wanted).correlate(None)


def _has_outcome(outcome: CheckOutcome | OutcomeGroup) -> sa.ColumnElement[bool]:
    match outcome:
        case OutcomeGroup.SUCCEEDED:
            return _item.outcome.in_(SUCCESSES)
        case OutcomeGroup.FAILING:
            return _item.outcome.not_in([*SUCCESSES, CheckOutcome.WAITING_FOR_MODEL])
        case OutcomeGroup.UNREAD:
            gave_none = _has_outcome(OutcomeGroup.FAILING) | _has_outcome(CheckOutcome.NO_PRICE)
            return gave_none & (_item.state == ItemState.ACTIVE)
        case OutcomeGroup.UNCHECKED:
            return _item.outcome.is_(None)
    return _item.outcome == outcome


def _sorted(query: sa.Select[int], wanted: ItemFilter) -> sa.Select[int]:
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
        case ItemSort.PRODUCT:
            key = _ascii_lower(_item.title)
        case ItemSort.OUTCOME:
            key = _item.outcome
        case ItemSort.LAST_CHECKED:
            key = _item.last_checked_at
    direction = sa.desc if wanted.order == "desc" else sa.asc
    return query.order_by(direction(key).nulls_last(), _item.id)
