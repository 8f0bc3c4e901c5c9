"""Connects to Pricetrail's database, migrates it, and runs transactions on it."""

import asyncio
import json
import re
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from datetime import datetime
from decimal import Decimal
from functools import partial
from typing import Any, Concatenate, ParamSpec, TypeVar

import sqlalchemy as sa
import tenacity

from pipeline_defs.config.settings import Settings
from pipeline_defs.db.backup import back_up_before_migrating
from pipeline_defs.db.migrate import migrate
from pipeline_defs.db.server import PrivateServer
from pipeline_defs.db.tables.base import storable
from pipeline_defs.runtime.clock import Clock, system_clock
from pipeline_defs.runtime.errors import InputError
from pipeline_defs.runtime.redaction import redact

_P = ParamSpec("_P")
_T = TypeVar("_T")

# An error at connection time has no SQLSTATE, only its text.
_RESTARTING = re.compile("the database system is|terminating connection|closed the connection")
# An escaped NUL, which jsonb refuses, but not a backslash followed by the letters "u0000".
_JSON_NUL = re.compile(r"(?<!\\)((?:\\\\)*)(?:\\u0000)+")


@dataclass(frozen=True)
class Database:
    """The product's tables, and the clock that dates their rows."""

    engine: sa.Engine
    clock: Clock = system_clock

    def now(self) -> datetime:
        return self.clock()

    def begin(self) -> AbstractContextManager[sa.Connection]:
        """A transaction, committed unless the block raises. Do no slow work inside it."""
        return self.engine.begin()

    def transact(
        self,
        work: Callable[Concatenate[sa.Connection, _P], _T],
        *args: _P.args,
        **kwargs: _P.kwargs,
    ) -> _T:
        """Calls `work(connection, ...)` in a transaction of its own."""
        with self.begin() as conn:
            return work(conn, *args, **kwargs)

    async def atransact(
        self,
        work: Callable[Concatenate[sa.Connection, _P], _T],
        *args: _P.args,
        **kwargs: _P.kwargs,
    ) -> _T:
        """`transact`, off the event loop."""
        return await asyncio.to_thread(lambda: self.transact(work, *args, **kwargs))

    def close(self) -> None:
        self.engine.dispose()


def database_url(settings: Settings) -> sa.URL:
    """Where the data lives, with no driver named. Starts the private server if need be."""
    if settings.database_url is None:
        name = "pricetrail_demo" if settings.demo else "pricetrail"
        return PrivateServer(settings.home).ensure(name)
    try:
        return sa.make_url(settings.database_url.get_secret_value()).set(drivername="postgresql")
    except (sa.exc.ArgumentError, ValueError):
        raise InputError(
            "DATABASE_URL cannot be read. Write it like postgresql://user:secret@host:5432/name."
        ) from None


def open_database(settings: Settings, clock: Clock = system_clock) -> Database:
    """The database, reachable and migrated. The caller closes it."""
    url = database_url(settings)
    engine = sa.create_engine(
        url.set(drivername="postgresql+psycopg"),
        connect_args={"connect_timeout": 10, "application_name": "pricetrail"},
        pool_pre_ping=True,
        pool_size=4,
        max_overflow=6,
        pool_timeout=120,
        json_serializer=_to_json,
        hide_parameters=True,
    )
    sa.event.listen(engine, "connect", _set_up_session)
    restart_server_if_down(engine, settings)
    try:
        _migrate_with_retries(engine, settings)
    except sa.exc.DBAPIError as error:
        engine.dispose()
        cause = redact(str(error.orig).strip().splitlines()[0], settings.secrets())
        place = url.set(drivername="postgresql", query={}).render_as_string(hide_password=True)
        raise InputError(
            f"The database at {place} cannot be used: {cause}. Check that it is running and that "
            "DATABASE_URL is right, or unset DATABASE_URL to use the private server."
        ) from None
    except BaseException:
        engine.dispose()
        raise
    return Database(engine, clock)


def _is_restart(error: BaseException) -> bool:
    """As opposed to a refused connection or a wrong password, which waiting would not fix."""
    if not isinstance(error, sa.exc.OperationalError):
        return False
    return error.connection_invalidated or bool(_RESTARTING.search(str(error.orig)))


@tenacity.retry(
    retry=tenacity.retry_if_exception(_is_restart),
    wait=tenacity.wait_fixed(1),
    stop=tenacity.stop_after_delay(30),
    reraise=True,
)
def _migrate_with_retries(engine: sa.Engine, settings: Settings) -> None:
    migrate(engine, partial(back_up_before_migrating, engine, settings))


def restart_server_if_down(engine: sa.Engine, settings: Settings) -> None:
    """Nothing else supervises the private server, so whoever finds it gone starts it again."""

    def connect(dialect: sa.Dialect, _: object, args: list[Any], options: dict[str, Any]) -> object:
        try:
            return dialect.connect(*args, **options)
        except dialect.loaded_dbapi.OperationalError:
            database_url(settings)
            return dialect.connect(*args, **options)

    if settings.database_url is None:
        sa.event.listen(engine, "do_connect", connect)


def _set_up_session(connection: sa.engine.interfaces.DBAPIConnection, _: object) -> None:
    # Compiling one of our wide queries takes Postgres longer than running it.
    connection.cursor().execute("SET TIME ZONE 'UTC'; SET jit = off")
    connection.commit()


def _as_text(value: object) -> str:
    """Amounts are stored as text, since a JSON float would round them."""
    if isinstance(value, Decimal | datetime):
        return str(value)
    raise TypeError(f"{type(value).__name__} cannot be stored as JSON")


def _to_json(value: object) -> str:
    text = storable(json.dumps(value, ensure_ascii=False, default=_as_text))
    # The pattern costs several times as much as writing the text.
    return _JSON_NUL.sub(r"\1", text) if r"\u0000" in text else text
