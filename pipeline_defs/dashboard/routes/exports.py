"""The Downloads page and its API: exports as files, and the sheets that the data comes from."""

import threading
from collections.abc import Generator
from datetime import date, datetime
from http import HTTPStatus

import sqlalchemy as sa
from fastapi import HTTPException, Response
from fastapi.responses import StreamingResponse
from pydantic import Field
from starlette.types import Receive, Scope, Send

from pipeline_defs.dashboard.web.context import Context
from pipeline_defs.dashboard.web.pages import PageRouter, render
from pipeline_defs.dashboard.web.records import (
    FromQuery,
    Input,
    Listed,
    Record,
    Select,
    api_router,
    fetch,
)
from pipeline_defs.db.tables.companies import CompanyState, companies
from pipeline_defs.db.tables.intake import sources
from pipeline_defs.db.tables.reporting import sheet_reports
from pipeline_defs.reporting.exports.kinds import MEDIA_TYPES, ExportFormat, ExportKind
from pipeline_defs.reporting.exports.streams import stream_export

api, pages = api_router("Sheets and exports"), PageRouter()

_CONTENTS = {
    ExportKind.COMPARISON: "Each company's entry and top plan per month, in one currency.",
    ExportKind.PRICES: "Each offer's latest price, with its method and evidence.",
    ExportKind.CHANGES: "Every confirmed change, with the old and the new amount.",
    ExportKind.HISTORY: "Every price ever read. It can be large.",
    ExportKind.LINKS: "Each link from your sheets, with its outcome.",
    ExportKind.COMPANIES: "Each company, with its website.",
    ExportKind.ITEMS: "The pages that are checked, and how their last check ended.",
    ExportKind.PAGES: "Every page found, and why any was left out.",
    ExportKind.RUNS: "Each round of checks, with its totals.",
}
_FORMATS = {ExportFormat.XLSX: "Excel", ExportFormat.CSV: "CSV", ExportFormat.JSONL: "JSON lines"}


class SourceRecord(Record):
    id: int
    location: str
    """A file's path, or a Google Sheet's label: its address would give access to it."""
    title: str | None
    write_back: bool
    last_read_at: datetime | None
    error: str | None
    """Why the last read failed."""
    notices: list[str]
    """What the last read skipped or was unsure of."""
    written_at: datetime | None
    write_error: str | None


class ExportOptions(Input):
    format: ExportFormat = ExportFormat.CSV
    since: date | None = None
    """Only rows from this day on."""
    company: str | None = Field(default=None, max_length=500)
    """Only the rows of the company with this name or id."""
    currency: str | None = Field(default=None, max_length=20)
    """The comparison's currency. By default, PRICETRAIL_CURRENCY."""


class _Download(StreamingResponse):
    """Takes a slot and a database connection, and releases both even if the client disconnects."""

    def __init__(self, chunks: Generator[bytes, None, None], slots: threading.Semaphore) -> None:
        super().__init__(chunks)
        self._chunks = chunks
        self._slots = slots

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if not self._slots.acquire(blocking=False):
            message = "Too many downloads are under way. Try again when one has ended."
            raise HTTPException(HTTPStatus.TOO_MANY_REQUESTS, message)
        try:
            await super().__call__(scope, receive, send)
        finally:
            self._chunks.close()
            self._slots.release()


@api.get("/exports/{what}", response_class=StreamingResponse)
def export(ctx: Context, what: ExportKind, wanted: FromQuery[ExportOptions]) -> Response:
    """The same file as `pricetrail export` writes."""
    chunks = stream_export(
        ctx.db,
        ctx.settings,
        what,
        wanted.format,
        wanted.since,
        wanted.company,
        wanted.currency,
        with_folders=ctx.is_owner,
    )
    response = _Download(chunks, ctx.backend.download_slots)
    name = f"pricetrail-{what}-{ctx.db.now():%Y-%m-%d}.{wanted.format}"
    response.headers["Content-Type"] = MEDIA_TYPES[wanted.format]
    response.headers["Content-Disposition"] = f'attachment; filename="{name}"'
    return response


@api.get("/sources")
def list_sources(ctx: Context) -> Listed[SourceRecord]:
    """The spreadsheets that are read, and whether results are written back to them."""
    return Listed(items=ctx.redacted(ctx.db.transact(fetch, SourceRecord, select_sources())))


@pages.get("/downloads")
def downloads_page(ctx: Context) -> Response:
    query = sa.select(companies.c.name).where(companies.c.state != CompanyState.MERGED)
    with ctx.db.begin() as conn:
        names = sorted(conn.scalars(query.distinct()), key=str.casefold)
    return render(
        ctx,
        "downloads.html",
        contents=_CONTENTS,
        formats=_FORMATS,
        names=[(name, name) for name in names],
        sources=list_sources(ctx).items,
    )


def select_sources() -> Select:
    return (
        sa.select(*sources.c["id", "title", "write_back", "last_read_at", "error", "notices"])
        .add_columns(sources.c.label.label("location"), sheet_reports.c.written_at)
        .add_columns(sheet_reports.c.error.label("write_error"))
        .outerjoin_from(sources, sheet_reports)
        .order_by(sources.c.id)
    )
