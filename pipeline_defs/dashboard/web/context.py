"""What a route is given to work with: the settings, the database, the scheduler and the caller."""

import re
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, is_dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, TypeVar, cast

import sqlalchemy as sa
from fastapi import Depends, Request
from pydantic import BaseModel

from pipeline_defs.config.settings import Settings
from pipeline_defs.dashboard.web.access import AccessRole, PasswordChecker
from pipeline_defs.dashboard.web.records import get_or_404
from pipeline_defs.db.database import Database
from pipeline_defs.db.tables.intake import sources
from pipeline_defs.upkeep.scheduler import Scheduler, SchedulerSummary

# Each download keeps a database connection until it ends, and the pages need the others.
_DOWNLOADS_AT_ONCE = 3
# A quoted path may have spaces. The look-behind keeps the paths of URLs out.
_ABSOLUTE_PATH = re.compile(r"""(?<=['"])/[^'"\n]+(?=['"])|(?<![\w./:-])(?:/[^\s/'"`]+){2,}""")
_T = TypeVar("_T")


@dataclass(frozen=True)
class Backend:
    """The state that all requests share."""

    settings: Settings
    db: Database
    scheduler: Scheduler
    download_slots: threading.Semaphore = field(
        default_factory=lambda: threading.Semaphore(_DOWNLOADS_AT_ONCE)
    )
    passwords: PasswordChecker = field(default_factory=PasswordChecker)


class RequestContext:
    """One request, and the backend that serves it."""

    def __init__(self, request: Request) -> None:
        self.request = request
        self.backend: Backend = request.app.state.backend
        self.settings: Settings = self.backend.settings
        self.db: Database = self.backend.db
        self.scheduler: Scheduler = self.backend.scheduler

    @property
    def is_owner(self) -> bool:
        return self.request.state.role is AccessRole.OWNER

    @cached_property
    def schedule(self) -> SchedulerSummary:
        """The scheduler's state as Postgres has it, read once for each request."""
        return self.scheduler.summary()

    @contextmanager
    def begin_for(self, table: sa.Table, row_id: int) -> Iterator[sa.Connection]:
        """A transaction about one row. The request gets 404 if there is no such row."""
        with self.db.begin() as conn:
            get_or_404(conn, table.c.id, row_id)
            yield conn

    def redacted(self, value: _T) -> _T:
        """A message, or a record that holds messages, as the caller may see it.

        Errors quote the server's files and Dagster's address. Anyone but the owner gets only a
        file's name, and a setting's name in place of its value.
        """
        if self.is_owner:
            return value
        with self.db.begin() as conn:
            public = {label: Path(label).name for label in conn.scalars(sa.select(sources.c.label))}
        for name, private in {
            "PRICETRAIL_HOME": self.settings.home,
            "PRICETRAIL_BACKUP_DIR": self.settings.backup_dir,
            "PRICETRAIL_DAGSTER_URL": self.settings.dagster_url,
            "PRICETRAIL_DAGSTER_PUBLIC_URL": self.settings.dagster_public_url,
        }.items():
            if private:
                public[str(private)] = name
        longest_first = "|".join(map(re.escape, sorted(public, key=len, reverse=True)))
        known = re.compile(rf"(?<![\w./])(?:{longest_first})(?!\w)")

        def redact(text: str) -> str:
            return _ABSOLUTE_PATH.sub(_file_name, known.sub(lambda found: public[found[0]], text))

        return cast(_T, _map_texts(redact, value))


Context = Annotated[RequestContext, Depends()]


def _file_name(found: re.Match[str]) -> str:
    """A price's "/seat/month" is no path, so the first folder must exist on this machine."""
    path = Path(found[0])
    top_folders = {folder.name for folder in Path("/").iterdir()}
    return path.name if top_folders.intersection(path.parts[1:2]) else found[0]


def _map_texts(change: Callable[[str], str], value: Any) -> Any:
    if type(value) is str:  # Not a member of a StrEnum.
        return change(value)
    if isinstance(value, list | tuple):
        return type(value)(_map_texts(change, each) for each in value)
    if isinstance(value, BaseModel):
        return value.model_copy(update={name: _map_texts(change, each) for name, each in value})
    if is_dataclass(value) and not isinstance(value, type):
        return replace(value, **{name: _map_texts(change, v) for name, v in vars(value).items()})
    return value
