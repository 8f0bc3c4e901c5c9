"""What every route works with."""

import threading
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Annotated

from fastapi import Depends
from starlette.requests import Request

from pipeline_defs.dashboard.throttle import Throttle
from pipeline_defs.db.database import Database
from pipeline_defs.settings import Settings
from pipeline_defs.upkeep.scheduler import Scheduler, SchedulerStatus

# Each holds a database connection for as long as it lasts, and the pages need the others.
_DOWNLOADS_AT_ONCE = 3


@dataclass(frozen=True)
class Backend:
    settings: Settings
    db: Database
    scheduler: Scheduler
    download_slots: threading.Semaphore = field(
        default_factory=lambda: threading.Semaphore(_DOWNLOADS_AT_ONCE)
    )
    throttle: Throttle = field(default_factory=Throttle)

    @cached_property
    def glance(self) -> SchedulerStatus:
        """The scheduler as Postgres knows it, read once a request."""
        return self.scheduler.status(ask_dagster=False)


def backend_of(request: Request) -> Backend:
    """A copy for this request, so that nothing is cached beyond it."""
    backend: Backend = request.app.state.backend
    return replace(backend)


Served = Annotated[Backend, Depends(backend_of)]
