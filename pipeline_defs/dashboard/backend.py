"""What every route works with."""

import threading
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Annotated

from fastapi import Depends
from starlette.requests import Request

from pipeline_defs.dashboard.access import Role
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
    # Of the request. Anyone else is told a file's name, but not its folder.
    is_owner: bool = False

    @cached_property
    def glance(self) -> SchedulerStatus:
        """The scheduler as Postgres knows it, read once a request."""
        return self.scheduler.status(ask_dagster=False)


def backend_of(request: Request) -> Backend:
    """A copy for this request, so that nothing is cached beyond it."""
    backend: Backend = request.app.state.backend
    return replace(backend, is_owner=getattr(request.state, "role", None) is Role.OWNER)


Served = Annotated[Backend, Depends(backend_of)]
