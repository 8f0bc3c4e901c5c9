"""The list of changes, and each change's before and after."""

from typing import Annotated

from fastapi import APIRouter, Query, Request, Response

from pipeline_defs.dashboard.api import changes as api
from pipeline_defs.dashboard.backend import Served
from pipeline_defs.dashboard.queries.changes import ChangeFilter
from pipeline_defs.dashboard.queries.records import Id
from pipeline_defs.dashboard.rendering import render
from pipeline_defs.db.tables.tracking import ChangeKind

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
