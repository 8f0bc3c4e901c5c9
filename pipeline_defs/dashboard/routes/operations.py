"""The Overview, Runs, Incidents and Model calls pages, their API, and the scheduler's controls."""

from datetime import datetime
from http import HTTPStatus
from typing import Any

import sqlalchemy as sa
from fastapi import Response
from fastapi.responses import PlainTextResponse

from pipeline_defs.clients.gemini.client import why_model_is_off
from pipeline_defs.dashboard.routes.changes import (
    ChangeFilter,
    ChangeRecord,
    list_changes,
    matching_changes,
)
from pipeline_defs.dashboard.routes.corrections import REVIEW_QUEUE
from pipeline_defs.dashboard.routes.item_search import count_unread
from pipeline_defs.dashboard.web.context import Context
from pipeline_defs.dashboard.web.pages import PageRouter, render
from pipeline_defs.dashboard.web.records import (
    FromQuery,
    Paged,
    Paging,
    Record,
    api_router,
    count_rows,
    fetch_page,
)
from pipeline_defs.db.tables.model import CallResult, Purpose, model_calls
from pipeline_defs.db.tables.tracking import ChangeKind, price_changes, scheduler_runs
from pipeline_defs.db.tables.upkeep import incidents
from pipeline_defs.reporting.outcomes import STEP_LABELS, Outcome, Step, funnel
from pipeline_defs.runtime.errors import PricetrailError
from pipeline_defs.upkeep.metrics import prometheus_text
from pipeline_defs.upkeep.scheduler import RunNowStatus, SchedulerRun, SchedulerStatus
from pipeline_defs.work.quota import is_todays_call, model_use_today

api, pages = api_router("Operations", prefix=""), PageRouter()

_RECENT_CHANGES = 8
_OPEN_INCIDENTS = 5


class HealthRecord(Record):
    ok: bool
    reasons: list[str]
    """What is wrong. Where a token is set, only a request that sends it gets them."""


class RunRecord(SchedulerRun, Record):
    """A round of price checks."""

    dagster_url: str | None
    """Null for the view token."""


class IncidentFilter(Paging):
    include_closed: bool = False


class IncidentRecord(Record):
    id: int
    kind: str
    subject: str
    message: str
    opened_at: datetime
    closed_at: datetime | None


class ModelCallFilter(Paging):
    today: bool = False
    """Only those that count towards today's quota."""


class ModelCallRecord(Record):
    id: int
    purpose: Purpose
    model: str
    started_at: datetime
    result: CallResult | None
    input_tokens: int | None
    output_tokens: int | None
    duration_secs: float | None


class ModelUseRecord(Record):
    """Since midnight in California, when Gemini's daily quota restarts."""

    calls: int
    budget: int
    tokens: int
    resets_at: datetime
    held_reason: str | None
    """Why no call is made at present."""


class OverviewRecord(Record):
    funnel: dict[Step, int]
    """How many links have reached each step."""
    outcomes: dict[Outcome, int]
    recent_changes: list[ChangeRecord]
    changes_in_7_days: dict[ChangeKind, int]
    unread_items: int
    """Active items whose last check failed, or found no price that it could store."""
    readings_to_review: int
    open_incidents: Paged[IncidentRecord]
    model_use: ModelUseRecord


@api.get("/api/scheduler/status")
def scheduler_status(ctx: Context) -> SchedulerStatus:
    """The state of the daily check. `next_run_at` is null unless the state is `running`."""
    return ctx.redacted(ctx.scheduler.status())


def _run_now_notice(status: RunNowStatus) -> str:
    if status.started:
        return "Every active item is being checked."
    return "A run is already under way, so no other was started."


@api.post("/api/scheduler/run-now")
@pages.form("/scheduler/run-now", _run_now_notice)
def run_now(ctx: Context) -> RunNowStatus:
    """Checks every active item. While that runs, asking again gives `started: false`."""
    return ctx.scheduler.run_now()


@api.post("/api/scheduler/pause")
@pages.form("/scheduler/pause", "Price checks are paused.")
def pause_scheduler(ctx: Context) -> SchedulerStatus:
    """Stops new and queued checks until it is resumed, across restarts too."""
    return ctx.scheduler.pause()


@api.post("/api/scheduler/resume")
@pages.form("/scheduler/resume", "Price checks are resumed.")
def resume_scheduler(ctx: Context) -> SchedulerStatus:
    """Resumes checks after a pause."""
    return ctx.scheduler.resume()


@api.head("/healthz", include_in_schema=False)
@api.get("/healthz", responses={503: {"model": HealthRecord}})
def health(ctx: Context, response: Response) -> HealthRecord:
    """200, or 503 with the reasons if the whole product has stopped. It needs no token."""
    try:
        reasons = list(scheduler_status(ctx).problems)
    except (sa.exc.DBAPIError, PricetrailError):
        reasons = ["The database cannot be reached."]
    response.status_code = HTTPStatus.SERVICE_UNAVAILABLE if reasons else HTTPStatus.OK
    return HealthRecord(ok=not reasons, reasons=reasons if ctx.request.state.role else [])


@api.get("/metrics", response_class=PlainTextResponse)
def metrics(ctx: Context) -> Response:
    """Queue depths, outcomes and model use, as Prometheus text."""
    return PlainTextResponse(prometheus_text(ctx.db), media_type="text/plain; version=0.0.4")


@api.get("/api/overview")
def overview(ctx: Context) -> OverviewRecord:
    """The funnel from links to prices, recent changes, open incidents and today's model use."""
    open_incidents = list_incidents(ctx, IncidentFilter(per_page=_OPEN_INCIDENTS))
    recent_changes = list_changes(ctx, ChangeFilter(per_page=_RECENT_CHANGES)).items
    this_week = matching_changes(ChangeFilter(days=7), ctx.db.now())
    kind = price_changes.c.kind
    with ctx.db.begin() as conn:
        links = funnel(conn)
        by_kind = conn.execute(this_week.with_only_columns(kind, sa.func.count()).group_by(kind))
        return OverviewRecord(
            funnel=dict(links.steps),
            outcomes=dict(links.outcomes),
            recent_changes=recent_changes,
            changes_in_7_days=dict.fromkeys(ChangeKind, 0) | dict(by_kind.all()),
            unread_items=count_unread(conn),
            readings_to_review=count_rows(conn, REVIEW_QUEUE),
            open_incidents=open_incidents,
            model_use=ModelUseRecord.model_validate(model_use_today(conn, ctx.settings)),
        )


@api.get("/api/runs")
def list_runs(ctx: Context, paging: FromQuery[Paging]) -> Paged[RunRecord]:
    """The rounds of price checks, newest first."""
    run = scheduler_runs.c
    query = sa.select(scheduler_runs, run_url(ctx, run.dagster_run_id)).order_by(run.id.desc())
    return ctx.redacted(ctx.db.transact(fetch_page, RunRecord, query, paging))


@api.get("/api/incidents")
def list_incidents(ctx: Context, wanted: FromQuery[IncidentFilter]) -> Paged[IncidentRecord]:
    """Incidents, newest first."""
    query = sa.select(incidents).order_by(incidents.c.id.desc())
    if not wanted.include_closed:
        query = query.where(incidents.c.closed_at.is_(None))
    return ctx.redacted(ctx.db.transact(fetch_page, IncidentRecord, query, wanted))


@api.get("/api/model-calls")
def list_model_calls(ctx: Context, wanted: FromQuery[ModelCallFilter]) -> Paged[ModelCallRecord]:
    """Requests to Gemini, newest first."""
    query = sa.select(model_calls).order_by(model_calls.c.id.desc())
    with ctx.db.begin() as conn:
        if wanted.today:
            query = query.where(is_todays_call(conn))
        return fetch_page(conn, ModelCallRecord, query, wanted)


@pages.api_route("/", methods=["GET", "HEAD"])
def overview_page(ctx: Context) -> Response:
    return render(
        ctx,
        "overview.html",
        scheduler=scheduler_status(ctx),
        overview=overview(ctx),
        step_labels=STEP_LABELS,
        model_off_reason=why_model_is_off(ctx.settings),
    )


@pages.get("/scheduler")
def scheduler_panel(ctx: Context) -> Response:
    status, unread = scheduler_status(ctx), ctx.db.transact(count_unread)
    return render(ctx, "scheduler.html", is_fragment=True, scheduler=status, unread=unread)


@pages.get("/runs")
def runs_page(ctx: Context, paging: FromQuery[Paging]) -> Response:
    return render(ctx, "runs.html", runs=list_runs(ctx, paging))


@pages.get("/incidents")
def incidents_page(ctx: Context, wanted: FromQuery[IncidentFilter]) -> Response:
    return render(ctx, "incidents.html", incidents=list_incidents(ctx, wanted), wanted=wanted)


@pages.get("/model-calls")
def model_calls_page(ctx: Context, wanted: FromQuery[ModelCallFilter]) -> Response:
    return render(ctx, "model_calls.html", calls=list_model_calls(ctx, wanted), wanted=wanted)


def run_url(ctx: Context, run_id: sa.ColumnElement[Any]) -> sa.Label[Any]:
    """A run's page in Dagster's UI, which only the owner can open."""
    url = sa.literal(ctx.scheduler.run_url("")).concat(run_id) if ctx.is_owner else sa.null()
    return url.label("dagster_url")
