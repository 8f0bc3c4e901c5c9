"""The overview, and the machinery's own records."""

from datetime import datetime
from typing import Annotated

from fastapi import APIRouter, Query

from pipeline_defs.config.stages import Stage
from pipeline_defs.dashboard.backend import Served
from pipeline_defs.dashboard.queries import changes, items, operations, readings
from pipeline_defs.dashboard.queries.records import Id, Page, Paging, Record
from pipeline_defs.db.tables.tracking import ChangeKind
from pipeline_defs.reporting.outcomes import Outcome, Step, funnel
from pipeline_defs.work.queue import retry_dead
from pipeline_defs.work.quota import model_use_today

router = APIRouter(prefix="/api", tags=["Operations"])

_RECENT_CHANGES = 8
_OPEN_INCIDENTS = 5


class ModelUse(Record):
    """Since midnight in California, when Gemini's daily quota restarts."""

    calls: int
    budget: int
    tokens: int
    resets_at: datetime
    held_reason: str | None
    """Why no call is made at present."""


class Overview(Record):
    funnel: dict[Step, int]
    """How many links have reached each step."""
    outcomes: dict[Outcome, int]
    recent_changes: list[changes.Change]
    changes_in_7_days: dict[ChangeKind, int]
    unread_items: int
    """Active items whose last check failed, or found no price that it could store."""
    readings_to_review: int
    open_incidents: Page[operations.Incident]
    model_use: ModelUse


class Retried(Record):
    retried: int


@router.get("/overview")
def overview(backend: Served) -> Overview:
    """The funnel from links to prices, recent changes, open incidents and today's model use."""
    now = backend.db.now()
    incidents = list_incidents(backend, operations.IncidentFilter(per_page=_OPEN_INCIDENTS))
    with backend.db.begin() as conn:
        counted = funnel(conn)
        return Overview(
            funnel=dict(counted.steps),
            outcomes=dict(counted.outcomes),
            recent_changes=changes.latest_changes(conn, _RECENT_CHANGES, now),
            changes_in_7_days=changes.count_by_kind(conn, 7, now),
            unread_items=items.count_unread(conn),
            readings_to_review=readings.count_queue(conn),
            open_incidents=incidents,
            model_use=ModelUse.model_validate(model_use_today(conn, backend.settings)),
        )


@router.get("/runs")
def list_runs(backend: Served, paging: Annotated[Paging, Query()]) -> Page[operations.Run]:
    """The rounds of price checks, newest first."""
    return backend.db.transact(operations.list_runs, paging, backend.scheduler)


@router.get("/incidents")
def list_incidents(
    backend: Served, wanted: Annotated[operations.IncidentFilter, Query()]
) -> Page[operations.Incident]:
    """Incidents, newest first."""
    return backend.page_without_folders(backend.db.transact(operations.list_incidents, wanted))


@router.get("/model-calls")
def list_model_calls(
    backend: Served, wanted: Annotated[operations.ModelCallFilter, Query()]
) -> Page[operations.ModelCall]:
    """Requests to Gemini, newest first."""
    return backend.db.transact(operations.list_model_calls, wanted)


@router.get("/dead-work")
def list_dead_work(
    backend: Served, paging: Annotated[Paging, Query()]
) -> Page[operations.DeadWork]:
    """Work that failed on every attempt."""
    return backend.db.transact(operations.list_dead_work, paging, backend.scheduler)


@router.post("/dead-work/retry")
def retry_all(backend: Served, stage: Stage | None = None) -> Retried:
    """Gives all dead work, or one stage's, a fresh set of attempts."""
    return Retried(retried=backend.db.transact(retry_dead, stage=stage))


@router.post("/dead-work/{work_id}/retry")
def retry_one(backend: Served, work_id: Id) -> Retried:
    """Gives one piece of dead work a fresh set of attempts."""
    return Retried(retried=backend.db.transact(retry_dead, ids=[work_id]))
