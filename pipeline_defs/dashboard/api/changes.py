"""Changes, and the saved pages that prove them."""

from http import HTTPStatus
from typing import Annotated

from fastapi import APIRouter, HTTPException, Query, Response

from pipeline_defs.dashboard.backend import Served
from pipeline_defs.dashboard.queries import changes, versions
from pipeline_defs.dashboard.queries.records import Id, Page

router = APIRouter(prefix="/api", tags=["Changes and their proof"])


class ChangeDetail(changes.Change):
    before: versions.Version | None
    """Null if no version of the page was kept from before the change."""
    after: versions.Version | None
    differences: list[list[versions.Passage]]
    """Each place where the two differ, with a few unchanged lines around it."""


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
