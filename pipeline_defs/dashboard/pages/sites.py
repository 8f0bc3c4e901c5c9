"""The button that lifts a hold on a site."""

from fastapi import APIRouter, Request, Response

from pipeline_defs.dashboard.api import sites as api
from pipeline_defs.dashboard.backend import Served
from pipeline_defs.dashboard.notices import Notice, go_back

router = APIRouter()


@router.post("/holds/lift")
def lift_holds(request: Request, backend: Served, site: str | None = None) -> Response:
    is_lifted = api.lift_holds(backend, site).lifted
    text = "Lifted. The checks that waited are queued." if is_lifted else "The hold had ended."
    return go_back(request, Notice(text))
