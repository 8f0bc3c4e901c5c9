"""Sites that are down or on hold."""

from typing import Annotated

from fastapi import APIRouter, Query

from pipeline_defs.dashboard.backend import Served
from pipeline_defs.dashboard.queries import sites
from pipeline_defs.dashboard.queries.records import Page, Paging, Record
from pipeline_defs.work.rate_limits import clear_backoffs

router = APIRouter(prefix="/api", tags=["Operations"])


class Lifted(Record):
    lifted: int


@router.get("/outages")
def list_outages(
    backend: Served, wanted: Annotated[sites.OutageFilter, Query()]
) -> Page[sites.Outage]:
    """The sites that are down, longest first."""
    return backend.db.transact(sites.list_outages, wanted)


@router.get("/holds")
def list_holds(backend: Served, paging: Annotated[Paging, Query()]) -> Page[sites.Hold]:
    """The sites that have asked not to be requested for a while."""
    return backend.db.transact(sites.list_holds, paging)


@router.post("/holds/lift")
def lift_holds(backend: Served, site: str | None = None) -> Lifted:
    """Lifts every hold, or one site's, and queues the checks that it kept back."""
    return Lifted(lifted=backend.db.transact(clear_backoffs, site))
