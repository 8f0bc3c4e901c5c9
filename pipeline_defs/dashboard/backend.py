"""What every route works with."""

import threading
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import PurePath
from typing import Annotated, TypeVar

import sqlalchemy as sa
from fastapi import Depends
from starlette.requests import Request

from pipeline_defs.config.settings import Settings
from pipeline_defs.dashboard.access import Role
from pipeline_defs.dashboard.queries.records import Page, Record
from pipeline_defs.dashboard.throttle import Throttle
from pipeline_defs.db.database import Database
from pipeline_defs.db.tables.intake import sources
from pipeline_defs.upkeep.scheduler import Scheduler, SchedulerGlance

# Each holds a database connection for as long as it lasts, and the pages need the others.
_DOWNLOADS_AT_ONCE = 3
_Record = TypeVar("_Record", bound=Record)


@dataclass(frozen=True)
class Backend:
    settings: Settings
    db: Database
    scheduler: Scheduler
    download_slots: threading.Semaphore = field(
        default_factory=lambda: threading.Semaphore(_DOWNLOADS_AT_ONCE)
    )
    throttle: Throttle = field(default_factory=Throttle)
    # Who sent the request.
    is_owner: bool = False

    def without_folders(self, records: Sequence[_Record]) -> list[_Record]:
        """For anyone but the owner, each source's path becomes its file name, in messages too."""
        if self.is_owner:
            return list(records)
        with self.db.begin() as conn:
            labels = sorted(conn.scalars(sa.select(sources.c.label)), key=len, reverse=True)

        def shorten(text: str) -> str:
            for label in labels:
                text = text.replace(label, PurePath(label).name)
            return text

        return [
            record.model_copy(update={name: shorten(v) for name, v in record if type(v) is str})
            for record in records
        ]

    def page_without_folders(self, page: Page[_Record]) -> Page[_Record]:
        return page.model_copy(update={"items": self.without_folders(page.items)})

    @cached_property
    def glance(self) -> SchedulerGlance:
        """The scheduler as Postgres knows it, read once a request."""
        return self.scheduler.glance()


def backend_of(request: Request) -> Backend:
    """A copy for this request, so that nothing is cached beyond it."""
    backend: Backend = request.app.state.backend
    return replace(backend, is_owner=getattr(request.state, "role", None) is Role.OWNER)


Served = Annotated[Backend, Depends(backend_of)]
