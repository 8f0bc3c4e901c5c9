"""Steering the daily check, and what monitors ask."""

from http import HTTPStatus

from fastapi import APIRouter, Request, Response
from fastapi.responses import PlainTextResponse

from pipeline_defs.dashboard.backend import Served
from pipeline_defs.dashboard.queries.records import Record
from pipeline_defs.upkeep.health import problems
from pipeline_defs.upkeep.metrics import prometheus_text
from pipeline_defs.upkeep.scheduler import RunNowStatus, SchedulerStatus

router = APIRouter(tags=["Scheduler"])


class Health(Record):
    ok: bool
    reasons: list[str]
    """What is wrong. Where a token is set, they are told only to those who send it."""


@router.get("/api/scheduler/status")
def scheduler_status(backend: Served) -> SchedulerStatus:
    """The state of the daily check. `next_run_at` is null unless the state is `running`."""
    return backend.scheduler.status()


@router.post("/api/scheduler/run-now")
def run_now(backend: Served) -> RunNowStatus:
    """Checks every active item. While that goes on, asking again gives `started: false`."""
    return backend.scheduler.run_now()


@router.post("/api/scheduler/pause")
def pause_scheduler(backend: Served) -> SchedulerStatus:
    """Stops new and queued checks until it is resumed, across restarts too."""
    return backend.scheduler.pause()


@router.post("/api/scheduler/resume")
def resume_scheduler(backend: Served) -> SchedulerStatus:
    """Lets checks go on after a pause."""
    return backend.scheduler.resume()


@router.head("/healthz", include_in_schema=False)
@router.get("/healthz", responses={503: {"model": Health}})
def health(backend: Served, request: Request, response: Response) -> Health:
    """200, or 503 with the reasons. It needs no token."""
    reasons = problems(backend.scheduler)
    response.status_code = HTTPStatus.SERVICE_UNAVAILABLE if reasons else HTTPStatus.OK
    return Health(ok=not reasons, reasons=reasons if request.state.role else [])


@router.get("/metrics", response_class=PlainTextResponse)
def metrics(backend: Served) -> Response:
    """Queue depths, outcomes and model use, as Prometheus text."""
    return PlainTextResponse(prometheus_text(backend.db), media_type="text/plain; version=0.0.4")
