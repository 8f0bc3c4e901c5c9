"""Changes, notes on them, their report, and the saved pages that prove them."""

from datetime import date
from http import HTTPStatus
from typing import Annotated

from fastapi import APIRouter, HTTPException, Query, Response
from fastapi.responses import HTMLResponse
from pydantic import BeforeValidator, StringConstraints

from pipeline_defs.dashboard.backend import Served
from pipeline_defs.dashboard.queries import changes, versions
from pipeline_defs.dashboard.queries.records import Body, Id, Input, Page
from pipeline_defs.reporting.report.contents import build_report
from pipeline_defs.reporting.report.output import render_file

router = APIRouter(prefix="/api", tags=["Changes and their proof"])


class ChangeDetail(changes.Change):
    before: versions.Version | None
    """Null if no version of the page was kept from before the change."""
    after: versions.Version | None
    differences: list[list[versions.Passage]]
    """Each place where the two differ, with a few unchanged lines around it."""


class Note(Body):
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


@router.get("/changes")
def list_changes(
    backend: Served, wanted: Annotated[changes.ChangeFilter, Query()]
) -> Page[changes.Change]:
    """Confirmed changes, newest first."""
    return backend.db.transact(changes.list_changes, wanted, backend.db.now())


@router.get("/changes/{change_id}")
def get_change(backend: Served, change_id: Id) -> ChangeDetail:
    """One change, with its page before and after. One that was retracted answers 410."""
    with backend.db.begin() as conn:
        change = changes.get_change(conn, change_id)
        before = versions.version_if_kept(conn, change.old_version_id)
        after = versions.version_if_kept(conn, change.new_version_id)
    differences = versions.differences(before, after) if before and after else []
    return ChangeDetail(**dict(change), before=before, after=after, differences=differences)


@router.put("/changes/{change_id}/note")
def set_note(backend: Served, change_id: Id, new: Note) -> changes.Change:
    """Adds a person's own note to a change, or replaces it. Reports and exports give it."""
    return backend.db.transact(changes.set_note, change_id, new.note)


@router.delete("/changes/{change_id}/note", status_code=HTTPStatus.NO_CONTENT)
def remove_note(backend: Served, change_id: Id) -> None:
    """Removes a change's note."""
    backend.db.transact(changes.set_note, change_id, None)


@router.get("/report", response_class=HTMLResponse)
def get_report(backend: Served, wanted: Annotated[ReportPeriod, Query()]) -> Response:
    """The same file as `pricetrail report` writes."""
    report = build_report(backend.db, backend.settings, wanted.since)
    name = f"pricetrail-report-{report.until:%Y-%m-%d}.html"
    download = {"Content-Disposition": f'attachment; filename="{name}"'}
    return HTMLResponse(render_file(report, backend.settings.public_url), headers=download)


@router.get("/page-versions/{version_id}")
def get_version(backend: Served, version_id: Id) -> versions.Version:
    """A saved page's text, with the place of each amount."""
    return backend.db.transact(versions.get_version, version_id)


@router.get("/page-versions/{version_id}/html", response_class=Response)
def get_saved_html(backend: Served, version_id: Id) -> Response:
    """A saved page's HTML, as a download of plain text, so that no browser runs it."""
    html = backend.db.transact(versions.saved_page, version_id).html
    download = {"Content-Disposition": f'attachment; filename="page-{version_id}.html.txt"'}
    return Response(html, media_type="text/plain", headers=download)


@router.get("/page-versions/{version_id}/screenshot", response_class=Response)
def get_screenshot(backend: Served, version_id: Id) -> Response:
    """A saved page's screenshot, as JPEG. Only a pricing page has one."""
    screenshot = backend.db.transact(versions.saved_page, version_id).screenshot
    if screenshot is None:
        raise HTTPException(
            HTTPStatus.NOT_FOUND, "No screenshot was taken of this version of the page."
        )
    return Response(screenshot, media_type="image/jpeg")
