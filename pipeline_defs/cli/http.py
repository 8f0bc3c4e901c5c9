"""Serves the dashboard and Dagster's UI from threads, so that the main thread gets the signals."""

import gc
import socket
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager

import uvicorn
from starlette.types import ASGIApp

from pipeline_defs.config.settings import Settings
from pipeline_defs.db.database import Database
from pipeline_defs.runtime.errors import InputError
from pipeline_defs.runtime.startup import gc_frozen
from pipeline_defs.upkeep.scheduler import Scheduler

_STOP_SECS = 2
# A comparison holds about 100,000 objects, and by default Python collects after every 700.
_OBJECTS_PER_COLLECTION = 200_000


def serve_dashboard(
    stack: ExitStack, settings: Settings, db: Database, listener: socket.socket
) -> None:
    with gc_frozen():
        from pipeline_defs.dashboard.app import create_app

        app = create_app(settings, db, Scheduler(settings, db), listener.getsockname()[0])
    gc.set_threshold(_OBJECTS_PER_COLLECTION)
    stack.enter_context(serving(app, listener))


def serve_ui(
    stack: ExitStack,
    settings: Settings,
    db: Database,
    ui: AbstractContextManager[ASGIApp],
    listener: socket.socket,
) -> None:
    """The guard calls Dagster's application directly, so there is no port behind it."""
    with gc_frozen():
        from pipeline_defs.dashboard.web.context import Backend
        from pipeline_defs.dashboard.web.guards import DagsterGuard

        app = stack.enter_context(ui)
    guarded = DagsterGuard(app, Backend(settings, db, Scheduler(settings, db)))
    stack.enter_context(serving(guarded, listener))


def listen(host: str, port: int, option: str) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family)
    except OSError as error:
        cause = (error.strerror or "").partition(" (while")[0]
        raise InputError(
            f"Cannot listen on {host}:{port}: {cause}. Choose another port with {option}."
        ) from error


@contextmanager
def serving(app: ASGIApp, listener: socket.socket) -> Iterator[None]:
    config = uvicorn.Config(
        app, log_config=None, access_log=False, timeout_graceful_shutdown=_STOP_SECS
    )
    server = uvicorn.Server(config)
    thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
    thread.start()
    try:
        yield
    finally:
        server.should_exit = True
        thread.join(_STOP_SECS + 1)
