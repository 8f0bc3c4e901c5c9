"""What every route works with."""

import threading
from dataclasses import dataclass, field
from typing import Annotated

from fastapi import Depends
from starlette.requests import Request

from pipeline_defs.db.database import Database
from pipeline_defs.settings import Settings
from pipeline_defs.upkeep.scheduler import Scheduler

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


def backend_of(request: Request) -> Backend:
    backend: Backend = request.app.state.backend
    return backend


Served = Annotated[Backend, Depends(backend_of)]
