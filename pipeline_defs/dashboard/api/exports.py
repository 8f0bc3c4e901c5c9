"""Exports as downloads, and the sheets that they come from."""

import threading
from collections.abc import Generator
from datetime import date
from http import HTTPStatus
from typing import Annotated

from fastapi import APIRouter, HTTPException, Query, Response
from fastapi.responses import StreamingResponse
from pydantic import Field
from starlette.types import Receive, Scope, Send

from pipeline_defs.dashboard.backend import Served
from pipeline_defs.dashboard.queries import operations
from pipeline_defs.dashboard.queries.records import Input, Record
from pipeline_defs.reporting.exports.kinds import MEDIA_TYPES, ExportFormat, ExportKind
from pipeline_defs.reporting.exports.streams import stream_export

router = APIRouter(prefix="/api", tags=["Sheets and exports"])


class Sources(Record):
    items: list[operations.Source]


class ExportOptions(Input):
    format: ExportFormat = ExportFormat.CSV
    since: date | None = None
    """Only rows from this day on."""
    company: str | None = Field(default=None, max_length=500)
    """Only the rows of the company with this name or id."""
    currency: str | None = Field(default=None, max_length=20)
    """Of the comparison. By default, PRICETRAIL_CURRENCY."""


class _Download(StreamingResponse):
    """Holds a slot and a database connection, and lets go of both even if the client hangs up."""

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


@router.get("/exports/{what}", response_class=StreamingResponse)
def export(
    backend: Served, what: ExportKind, wanted: Annotated[ExportOptions, Query()]
) -> Response:
    """The same file as `pricetrail export` writes."""
    chunks = stream_export(
        backend.db,
        backend.settings,
        what,
        wanted.format,
        wanted.since,
        wanted.company,
        wanted.currency,
        with_folders=backend.is_owner,
    )
    response = _Download(chunks, backend.download_slots)
    name = f"pricetrail-{what}-{backend.db.now():%Y-%m-%d}.{wanted.format}"
    response.headers["Content-Type"] = MEDIA_TYPES[wanted.format]
    response.headers["Content-Disposition"] = f'attachment; filename="{name}"'
    return response


@router.get("/sources")
def list_sources(backend: Served) -> Sources:
    """The spreadsheets that are read, and whether results are written back to them."""
    return Sources(items=backend.without_folders(backend.db.transact(operations.list_sources)))
