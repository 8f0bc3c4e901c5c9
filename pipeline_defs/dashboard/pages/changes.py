"""The list of changes, their report, and each change's before and after with its note."""

from typing import Annotated

from fastapi import APIRouter, Form, Query, Request, Response

from pipeline_defs.dashboard.api import changes as api
from pipeline_defs.dashboard.backend import Served
from pipeline_defs.dashboard.notices import Notice, go_back
from pipeline_defs.dashboard.queries.changes import ChangeFilter
from pipeline_defs.dashboard.queries.records import Id
from pipeline_defs.dashboard.rendering import render
from pipeline_defs.db.tables.tracking import ChangeKind
from pipeline_defs.reporting.report.contents import build_report
from pipeline_defs.reporting.report.output import render_article

router = APIRouter()


@router.get("/changes")
def changes(
    request: Request, backend: Served, wanted: Annotated[ChangeFilter, Query()]
) -> Response:
    found = api.list_changes(backend, wanted)
    return render(request, "changes.html", changes=found, wanted=wanted, kinds=ChangeKind)


@router.get("/changes/{change_id}")
def change(request: Request, backend: Served, change_id: Id) -> Response:
    return render(request, "change.html", change=api.get_change(backend, change_id))


@router.post("/changes/{change_id}/note")
def set_note(
    request: Request, backend: Served, change_id: Id, new: Annotated[api.Note, Form()]
) -> Response:
    api.set_note(backend, change_id, new)
    return go_back(request, Notice("The note is saved."))


@router.post("/changes/{change_id}/note/remove")
def remove_note(request: Request, backend: Served, change_id: Id) -> Response:
    api.remove_note(backend, change_id)
    return go_back(request, Notice("The note is removed."))


@router.get("/report")
def report(
    request: Request, backend: Served, wanted: Annotated[api.ReportPeriod, Query()]
) -> Response:
    found = build_report(backend.db, backend.settings, wanted.since)
    article = render_article(found, dashboard_url="")
    return render(request, "report.html", report=found, article=article, since=wanted.since)
