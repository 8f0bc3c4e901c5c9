"""Confirmed changes to offers and pages, newest first."""

from datetime import datetime, timedelta
from http import HTTPStatus
from typing import Any

import sqlalchemy as sa
from pydantic import Field
from starlette.exceptions import HTTPException

from pipeline_defs.dashboard.queries.items import offer_mentions, page_mentions, search_words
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
    window,
)
from pipeline_defs.db.tables.catalog import tracked_items
from pipeline_defs.db.tables.companies import companies
from pipeline_defs.db.tables.tracking import ChangeKind, offers, price_changes
from pipeline_defs.extraction.offers import Kind
from pipeline_defs.reporting.prices import CHANGE_HOLDS, CHANGES, IS_ARCHIVED, confirmed_changes

_change = price_changes.c
_NEWEST_FIRST = (_change.changed_at.desc(), _change.id.desc())


class ChangeFilter(Paging):
    q: str | None = Field(default=None, max_length=2048)
    """Words that must all stand in the offer's name or SKU, the title, the URL or the company."""
    kind: ChangeKind | None = None
    company: Id | None = None
    item: Id | None = None
    days: int | None = Field(default=None, ge=1, le=36500)
    """Only those of the last so many days."""


class Change(Record):
    id: int
    kind: ChangeKind
    name: str | None
    old_amount: Amount | None
    new_amount: Amount | None
    currency: str | None
    old_currency: str | None
    """Set only where the currency changed."""
    period: str | None
    billed: str | None
    per_seat: bool
    unit: str | None
    offer_kind: Kind | None
    one_time: bool
    symbol: str | None
    changed_at: datetime
    old_text: str | None
    """The former name, the lines that left the page, or the evidence for the old amount."""
    new_text: str | None
    note: str | None
    """A person's own."""
    old_version_id: int | None
    new_version_id: int | None
    offer_id: int | None
    """Null for `page_changed`, which is of no one offer."""
    item_id: int
    title: str | None
    page_url: str
    company: str
    company_id: int | None


def list_changes(conn: sa.Connection, wanted: ChangeFilter, now: datetime) -> Page[Change]:
    matches = matching_changes(wanted, now)
    ids = conn.scalars(window(matches.order_by(*_NEWEST_FIRST), wanted)).all()
    return page_of(describe_changes(conn, list(ids)), count_rows(conn, matches), wanted)


def get_change(conn: sa.Connection, change_id: int) -> Change:
    """An alert's link outlives its change, so one that was retracted says so."""
    retracted = sa.select(_change.note).where(_change.id == change_id, ~CHANGE_HOLDS)
    for note in conn.scalars(retracted):
        message = "A correction has retracted this change. It is listed under Corrections."
        message += f" Undo it to bring back the change and its note: “{note}”" if note else ""
        raise HTTPException(HTTPStatus.GONE, message)
    return found(describe_changes(conn, [change_id]), "change", change_id)


def set_note(conn: sa.Connection, change_id: int, note: str | None) -> Change:
    """The update comes first: it waits for a replay, and is rolled back if that retracts it."""
    conn.execute(price_changes.update().where(_change.id == change_id).values(note=note))
    return get_change(conn, change_id)


def latest_changes(conn: sa.Connection, limit: int, now: datetime) -> list[Change]:
    newest = matching_changes(ChangeFilter(), now).order_by(*_NEWEST_FIRST).limit(limit)
    return describe_changes(conn, list(conn.scalars(newest)))


def matching_changes(wanted: ChangeFilter, now: datetime) -> sa.Select[*tuple[Any, ...]]:
    """Their ids. Other tables are joined only where a filter needs them."""
    query = sa.select(_change.id).where(CHANGE_HOLDS)
    if wanted.kind:
        query = query.where(_change.kind == wanted.kind)
    for word in search_words(wanted.q):
        pages = sa.select(tracked_items.c.id).where(page_mentions(word)).correlate(None)
        named = sa.select(offers.c.id).where(offer_mentions(word)).correlate(None)
        query = query.where(_change.item_id.in_(pages) | _change.offer_id.in_(named))
    if wanted.days:
        query = query.where(_change.changed_at >= now - timedelta(days=wanted.days))
    if wanted.company or wanted.item:
        query = query.select_from(CHANGES)
    else:
        archived = sa.select(tracked_items.c.id).where(IS_ARCHIVED).correlate(None)
        query = query.where(_change.item_id.not_in(archived))
    if wanted.company:
        query = query.where(companies.c.id == wanted.company)
    if wanted.item:
        query = query.where(tracked_items.c.id == wanted.item)
    return query


def count_by_kind(conn: sa.Connection, days: int, now: datetime) -> dict[ChangeKind, int]:
    recent = matching_changes(ChangeFilter(days=days), now)
    counted = recent.with_only_columns(_change.kind, sa.func.count()).group_by(_change.kind)
    return dict.fromkeys(ChangeKind, 0) | dict(conn.execute(counted).all())


def describe_changes(conn: sa.Connection, ids: list[int]) -> list[Change]:
    query = confirmed_changes().where(_change.id.in_(ids))
    return fetch(conn, Change, query.order_by(*_NEWEST_FIRST))
