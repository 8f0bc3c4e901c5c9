"""The Changes and Report pages and their API: confirmed changes, notes, and saved pages.

A change is shown with the versions of its page that were saved before and after it.
"""

from collections.abc import Sequence
from datetime import date, datetime, timedelta
from difflib import SequenceMatcher
from http import HTTPStatus
from typing import Annotated

import sqlalchemy as sa
from fastapi import HTTPException, Response
from fastapi.responses import HTMLResponse
from pydantic import BeforeValidator, Field, StringConstraints

from pipeline_defs.dashboard.routes.item_search import offer_mentions, page_mentions, search_words
from pipeline_defs.dashboard.web.context import Context
from pipeline_defs.dashboard.web.pages import PageRouter, render
from pipeline_defs.dashboard.web.records import (
    Amount,
    FromQuery,
    Id,
    Input,
    Paged,
    Paging,
    Record,
    RequestBody,
    SearchText,
    Select,
    api_router,
    count_rows,
    fetch,
    first_or_404,
    not_found,
    one_page,
    page_of,
)
from pipeline_defs.db.tables.catalog import tracked_items
from pipeline_defs.db.tables.companies import companies
from pipeline_defs.db.tables.tracking import ChangeKind, offers, price_changes
from pipeline_defs.extraction.offers import Kind
from pipeline_defs.reporting.prices import CHANGES, IS_ARCHIVED, IS_NOT_RETRACTED, confirmed_changes
from pipeline_defs.reporting.report.contents import build_report
from pipeline_defs.reporting.report.output import render_article, render_file
from pipeline_defs.tracking.history.proof import SavedLine, SavedPage, load_version

api, pages = api_router("Changes and evidence"), PageRouter()

_change = price_changes.c
_NEWEST_FIRST = (_change.changed_at.desc(), _change.id.desc())
_LINES_OF_CONTEXT = 3


class ChangeFilter(Paging):
    q: SearchText | None = None
    """Words that must all appear in the offer's name or SKU, the title, the URL or the company."""
    kind: ChangeKind | None = None
    company: Id | None = None
    item: Id | None = None
    days: int | None = Field(default=None, ge=1, le=36500)
    """Only those of the last so many days."""


class ChangeRecord(Record):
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
    """A note that a person added."""
    old_version_id: int | None
    new_version_id: int | None
    offer_id: int | None
    """Null for `page_changed`, which is about the whole page."""
    item_id: int
    title: str | None
    page_url: str
    company: str
    company_id: int | None


class VersionRecord(Record):
    """A page as a check saved it."""

    id: int
    item_id: int
    url: str
    seen_at: datetime
    """When it was first seen."""
    has_screenshot: bool
    lines: list[SavedLine]
    """Each line's `amounts` are their starts and ends in `text`, in Unicode code points."""


class DiffBlock(Record):
    """Lines of an earlier version, and the lines that replace them in a later one."""

    is_changed: bool
    before: list[SavedLine]
    after: list[SavedLine]


class ChangeDetail(ChangeRecord):
    before: VersionRecord | None
    """Null if no version of the page was kept from before the change."""
    after: VersionRecord | None
    differences: list[list[DiffBlock]]
    """Each place where the two differ, with a few unchanged lines around it."""


class NewNote(RequestBody):
    note: Annotated[
        str,
        StringConstraints(strip_whitespace=True, min_length=1, max_length=2000),
        # A form sends each line break as two characters.
        BeforeValidator(lambda text: text.replace("\r\n", "\n") if isinstance(text, str) else text),
    ]
    """Plain text."""


class ReportPeriod(Input):
    since: date | None = None
    """The first day. Without it, the last seven days."""


@api.get("/changes")
def list_changes(ctx: Context, wanted: FromQuery[ChangeFilter]) -> Paged[ChangeRecord]:
    """Confirmed changes, newest first."""
    matches = matching_changes(wanted, ctx.db.now())
    with ctx.db.begin() as conn:
        ids = conn.scalars(one_page(matches.order_by(*_NEWEST_FIRST), wanted)).all()
        return page_of(fetch_changes(conn, ids), count_rows(conn, matches), wanted)


@api.get("/changes/{change_id}")
def get_change(ctx: Context, change_id: Id) -> ChangeDetail:
    """One change, with its page before and after. One that was retracted answers 410."""
    change = ctx.db.transact(_fetch_change, change_id)
    before, after = (
        get_version(ctx, version_id) if version_id else None
        for version_id in (change.old_version_id, change.new_version_id)
    )
    differences = _differences(before.lines, after.lines) if before and after else []
    return ChangeDetail(**dict(change), before=before, after=after, differences=differences)


@api.put("/changes/{change_id}/note")
@pages.form("/changes/{change_id}/note", "The note is saved.")
def set_note(ctx: Context, change_id: Id, new: NewNote) -> ChangeRecord:
    """Adds a note to a change, or replaces it. Reports and exports include it."""
    return ctx.db.transact(_store_note, change_id, new.note)


@api.delete("/changes/{change_id}/note", status_code=HTTPStatus.NO_CONTENT)
@pages.form("/changes/{change_id}/note/remove", "The note is removed.")
def remove_note(ctx: Context, change_id: Id) -> None:
    """Removes a change's note."""
    ctx.db.transact(_store_note, change_id, None)


@api.get("/report", response_class=HTMLResponse)
def get_report(ctx: Context, wanted: FromQuery[ReportPeriod]) -> Response:
    """The same file as `pricetrail report` writes."""
    report = build_report(ctx.db, ctx.settings, wanted.since)
    name = f"pricetrail-report-{report.until:%Y-%m-%d}.html"
    download = {"Content-Disposition": f'attachment; filename="{name}"'}
    return HTMLResponse(render_file(report, ctx.settings.public_url), headers=download)


@api.get("/page-versions/{version_id}")
def get_version(ctx: Context, version_id: Id) -> VersionRecord:
    """A saved page's text, with the position of each amount."""
    page = _saved_page(ctx, version_id)
    return VersionRecord(
        id=page.id,
        item_id=page.item_id,
        url=page.url,
        seen_at=page.seen_at,
        has_screenshot=page.screenshot is not None,
        lines=page.lines,
    )


@api.get("/page-versions/{version_id}/html", response_class=Response)
def get_saved_html(ctx: Context, version_id: Id) -> Response:
    """A saved page's HTML, as a download of plain text, so that no browser runs it."""
    html = _saved_page(ctx, version_id).html
    download = {"Content-Disposition": f'attachment; filename="page-{version_id}.html.txt"'}
    return Response(html, media_type="text/plain", headers=download)


@api.get("/page-versions/{version_id}/screenshot", response_class=Response)
def get_screenshot(ctx: Context, version_id: Id) -> Response:
    """A saved page's screenshot, as JPEG. Only a pricing page has one."""
    screenshot = _saved_page(ctx, version_id).screenshot
    if screenshot is None:
        raise HTTPException(
            HTTPStatus.NOT_FOUND, "No screenshot was taken of this version of the page."
        )
    return Response(screenshot, media_type="image/jpeg")


@pages.get("/changes")
def changes_page(ctx: Context, wanted: FromQuery[ChangeFilter]) -> Response:
    changes = list_changes(ctx, wanted)
    return render(ctx, "changes.html", changes=changes, wanted=wanted, kinds=ChangeKind)


@pages.get("/changes/{change_id}")
def change_page(ctx: Context, change_id: Id) -> Response:
    return render(ctx, "change.html", change=get_change(ctx, change_id))


@pages.get("/report")
def report_page(ctx: Context, wanted: FromQuery[ReportPeriod]) -> Response:
    found = build_report(ctx.db, ctx.settings, wanted.since)
    article = render_article(found, dashboard_url="")
    return render(ctx, "report.html", report=found, article=article, since=wanted.since)


def matching_changes(wanted: ChangeFilter, now: datetime) -> Select:
    """Selects the changes' ids. Other tables are joined only where a filter needs them."""
    query = sa.select(_change.id).where(IS_NOT_RETRACTED)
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


def fetch_changes(conn: sa.Connection, ids: Sequence[int]) -> list[ChangeRecord]:
    query = confirmed_changes().where(_change.id.in_(ids))
    return fetch(conn, ChangeRecord, query.order_by(*_NEWEST_FIRST))


def _fetch_change(conn: sa.Connection, change_id: int) -> ChangeRecord:
    """An alert's link outlives its change, so one that was retracted says so."""
    retracted = sa.select(_change.note).where(_change.id == change_id, ~IS_NOT_RETRACTED)
    for note in conn.scalars(retracted):
        message = "A correction has retracted this change. It is listed under Corrections."
        message += f" Undo it to bring back the change and its note: “{note}”" if note else ""
        raise HTTPException(HTTPStatus.GONE, message)
    return first_or_404(fetch_changes(conn, [change_id]), "change", change_id)


def _store_note(conn: sa.Connection, change_id: int, note: str | None) -> ChangeRecord:
    """The update comes first: it waits for a replay, and is rolled back if that retracts it."""
    conn.execute(price_changes.update().where(_change.id == change_id).values(note=note))
    return _fetch_change(conn, change_id)


def _saved_page(ctx: Context, version_id: int) -> SavedPage:
    page = ctx.db.transact(load_version, version_id)
    if page is None:
        raise not_found("page version", version_id)
    return page


def _differences(old: list[SavedLine], new: list[SavedLine]) -> list[list[DiffBlock]]:
    matcher = SequenceMatcher(None, [line.text for line in old], [line.text for line in new])
    return [
        [
            DiffBlock(is_changed=tag != "equal", before=old[i1:i2], after=new[j1:j2])
            for tag, i1, i2, j1, j2 in group
        ]
        for group in matcher.get_grouped_opcodes(_LINES_OF_CONTEXT)
    ]
