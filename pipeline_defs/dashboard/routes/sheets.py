"""The Sheets pages: add a sheet by link or upload, preview it, choose its columns and tabs.

A form names a sheet only by an id, ours or Google's, so it cannot point at a file of the server.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from http import HTTPStatus
from typing import Annotated, Literal

from fastapi import APIRouter, Depends, Form, HTTPException, Path, Response
from pydantic import BaseModel, Field
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import UploadFile

from pipeline_defs.clients.dagster_api import DagsterUnavailableError
from pipeline_defs.clients.sheets.client import SheetsClient
from pipeline_defs.clients.sheets.grid import Spreadsheet, too_large
from pipeline_defs.clients.sheets.locations import UPLOAD, google_id, google_location, locate
from pipeline_defs.dashboard.web.access import require_owner
from pipeline_defs.dashboard.web.context import Context
from pipeline_defs.dashboard.web.pages import FromForm, go_to, remember_form, render
from pipeline_defs.dashboard.web.records import FromQuery, Id
from pipeline_defs.intake import uploads
from pipeline_defs.intake.config import Source, named_sources
from pipeline_defs.intake.headers import ColumnRole
from pipeline_defs.intake.reading import preview_tab
from pipeline_defs.intake.sources import (
    all_sources,
    choose_columns,
    choose_month,
    forget_source,
    locked_source,
    source_location,
    source_states,
    with_choices,
)
from pipeline_defs.intake.tabs import MonthCalendar
from pipeline_defs.runtime.errors import InputError

# Not a PageRouter, which would read an upload's whole body before its size is checked.
pages = APIRouter(include_in_schema=False, dependencies=[Depends(require_owner)])

_NO_COLUMN = "-"
_FORM_OVERHEAD_BYTES = 4096
_Name = Annotated[str, Field(max_length=200, pattern=r"^[^\x00]*$")]


class _Choices(BaseModel):
    """A column's name or letter, `-` for none, "" to detect it, or absent for no change."""

    tab: _Name | None = None
    company: _Name | None = None
    website: _Name | None = None
    pricing_page: _Name | None = None
    group: _Name | None = None
    title: _Name | None = None
    notes: _Name | None = None

    def applied_to(self, earlier: Mapping[ColumnRole, str]) -> dict[ColumnRole, str]:
        if all(getattr(self, role) is None for role in ColumnRole):
            return dict(earlier)
        chosen = {role: name for role in ColumnRole if (name := getattr(self, role))}
        return {role: "" if name == _NO_COLUMN else name for role, name in chosen.items()}


@dataclass(frozen=True)
class _Opened:
    source: Source
    sheet: Spreadsheet
    is_known: bool
    draft_id: int | None


def _open(
    ctx: Context,
    kind: Literal["source", "google", "upload"],
    key: Annotated[str, Path(pattern=r"^[A-Za-z0-9_-]{1,100}$")],
) -> _Opened:
    db, draft_id = ctx.db, None
    if kind != "google" and not re.fullmatch(r"\d{1,18}", key):
        raise HTTPException(HTTPStatus.NOT_FOUND)
    if kind == "upload":
        draft_id = int(key)
        location, sheet = uploads.open_draft(db, draft_id)
    else:
        location = google_location(key) if kind == "google" else _location(ctx, int(key))
        sheet = uploads.open_source(db, SheetsClient(ctx.settings), location)
    [source] = named_sources(ctx.settings, [location])
    known = [each.location for each in all_sources(db, ctx.settings)]
    return _Opened(source, sheet, location in known, draft_id)


Opened = Annotated[_Opened, Depends(_open)]


@pages.get("/sheets")
def sheets_page(ctx: Context) -> Response:
    calendar = _calendar(ctx)
    return render(
        ctx,
        "sheets.html",
        sheets=source_states(ctx.db, ctx.settings),
        months=[(month, month) for month in reversed(calendar.months)],
        this_month=calendar.months[-2:][0],
        limit_mib=uploads.MAX_UPLOAD_BYTES // 2**20,
    )


@pages.post("/sheets/link", dependencies=[Depends(remember_form)])
def add_link(ctx: Context, link: Annotated[str, Form(max_length=2000)]) -> Response:
    sheet_id = google_id(locate(link)) if "docs.google.com/" in link.lower() else None
    if sheet_id is None:
        raise InputError("That is not the link of a Google Sheet. Upload any other spreadsheet.")
    _open(ctx, "google", sheet_id)  # A refusal is shown beside the form, with what was typed.
    return go_to(f"/sheets/google/{sheet_id}")


@pages.post("/sheets/upload")
async def upload(ctx: Context) -> Response:
    """Reads the form itself, since FastAPI would store all of it before its size is checked."""
    length = ctx.request.headers.get("content-length", "")
    if not length.isdecimal() or "transfer-encoding" in ctx.request.headers:
        raise HTTPException(HTTPStatus.LENGTH_REQUIRED)
    if int(length) > uploads.MAX_UPLOAD_BYTES + _FORM_OVERHEAD_BYTES:
        raise too_large(uploads.MAX_UPLOAD_BYTES)
    async with ctx.request.form(max_files=1) as form:
        file = form.get("file")
        if not isinstance(file, UploadFile) or not file.filename:
            raise InputError("Choose a file to upload.")
        name, content = file.filename, await file.read()
    draft_id = await run_in_threadpool(uploads.store_draft, ctx.db, name, content)
    return go_to(f"/sheets/upload/{draft_id}")


@pages.post("/sheets/{source_id:int}/tabs")
def set_month(
    ctx: Context, source_id: Id, tab: FromForm[_Name], month: FromForm[_Name | None] = None
) -> Response:
    location = _location(ctx, source_id)
    with locked_source(ctx.db, location) as conn:
        choose_month(conn, location, tab, month, _calendar(ctx))
    done = f"The tab is filed under {month}." if month else "The tab's name sets its month."
    return _read_again(ctx, location, done)


@pages.post("/sheets/{source_id:int}/remove")
def remove(ctx: Context, source_id: Id) -> Response:
    forget_source(ctx.db, ctx.settings, _location(ctx, source_id))
    return go_to("/sheets", "The sheet is no longer read. Its companies are kept.")


@pages.get("/sheets/{kind}/{key}")
def preview_page(ctx: Context, opened: Opened, wanted: FromQuery[_Choices]) -> Response:
    source = ctx.db.transact(with_choices, opened.source)
    source = replace(source, columns={**wanted.applied_to(source.columns), **opened.source.columns})
    shown = preview_tab(source, opened.sheet, wanted.tab, _calendar(ctx))
    return render(
        ctx,
        "sheet_preview.html",
        opened=opened,
        preview=shown,
        roles=list(ColumnRole),
        chosen={role: name or _NO_COLUMN for role, name in source.columns.items()},
        replaces=opened.is_known and opened.draft_id and source.location.removeprefix(UPLOAD),
    )


@pages.post("/sheets/{kind}/{key}")
def save(ctx: Context, opened: Opened, wanted: FromForm[_Choices]) -> Response:
    location = opened.source.location
    with locked_source(ctx.db, location) as conn:
        if opened.draft_id:
            uploads.keep_draft(conn, opened.draft_id, location)
        choose_columns(conn, location, wanted.applied_to({}), remember=not opened.is_known)
    return _read_again(ctx, location, "Saved." if opened.is_known else "The sheet is added.")


def _read_again(ctx: Context, location: str, done: str) -> Response:
    try:
        ctx.scheduler.read_sheet(location)
    except DagsterUnavailableError:
        later = "Dagster is not running, so it will be read by the next `pricetrail run`."
        return go_to("/sheets", f"{done} {later}")
    return go_to("/sheets", f"{done} It is being read now.")


def _location(ctx: Context, source_id: int) -> str:
    if location := source_location(ctx.db, ctx.settings, source_id):
        return location
    raise HTTPException(HTTPStatus.NOT_FOUND)


def _calendar(ctx: Context) -> MonthCalendar:
    return MonthCalendar(ctx.settings.first_month, ctx.db.now().date())
