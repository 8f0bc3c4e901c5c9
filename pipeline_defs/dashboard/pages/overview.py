"""The overview with its scheduler panel, and the machinery's lists."""

from typing import Annotated

from fastapi import APIRouter, Query, Request, Response

from pipeline_defs.clients.gemini.client import why_model_is_off
from pipeline_defs.dashboard.api import operations as api
from pipeline_defs.dashboard.backend import Served
from pipeline_defs.dashboard.notices import Notice, go_to
from pipeline_defs.dashboard.queries.items import count_unread
from pipeline_defs.dashboard.queries.operations import IncidentFilter, ModelCallFilter
from pipeline_defs.dashboard.queries.records import Paging
from pipeline_defs.dashboard.rendering import render
from pipeline_defs.reporting.outcomes import STEP_LABELS

router = APIRouter()


@router.api_route("/", methods=["GET", "HEAD"])
def overview(request: Request, backend: Served) -> Response:
    return render(
        request,
        "overview.html",
        scheduler=backend.scheduler.status(),
        overview=api.overview(backend),
        step_labels=STEP_LABELS,
        model_off_reason=why_model_is_off(backend.settings),
    )


@router.get("/scheduler")
def panel(request: Request, backend: Served) -> Response:
    status, unread = backend.scheduler.status(), backend.db.transact(count_unread)
    return render(request, "scheduler.html", is_fragment=True, scheduler=status, unread=unread)


@router.post("/scheduler/run-now")
def run_now(backend: Served) -> Response:
    if backend.scheduler.run_now().started:
        return go_to("/", Notice("Every active item is being checked."))
    return go_to("/", Notice("A run is already under way, so no other was started."))


@router.post("/scheduler/pause")
def pause(backend: Served) -> Response:
    backend.scheduler.pause()
    return go_to("/", Notice("Price checks are on hold."))


@router.post("/scheduler/resume")
def resume(backend: Served) -> Response:
    backend.scheduler.resume()
    return go_to("/", Notice("Price checks go on."))


@router.get("/runs")
def runs(request: Request, backend: Served, paging: Annotated[Paging, Query()]) -> Response:
    return render(request, "runs.html", runs=api.list_runs(backend, paging))


@router.get("/incidents")
def incidents(
    request: Request, backend: Served, wanted: Annotated[IncidentFilter, Query()]
) -> Response:
    found = api.list_incidents(backend, wanted)
    return render(request, "incidents.html", incidents=found, wanted=wanted)


@router.get("/model-calls")
def model_calls(
    request: Request, backend: Served, wanted: Annotated[ModelCallFilter, Query()]
) -> Response:
    calls = api.list_model_calls(backend, wanted)
    return render(request, "model_calls.html", calls=calls, wanted=wanted)
