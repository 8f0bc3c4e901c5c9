"""The long-running commands: `up`, and `serve`, which runs one part of `up` in a container."""

import os
import signal
import tempfile
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, NoReturn

import typer

from pipeline_defs.cli.session import (
    DemoOption,
    configure,
    connect,
    ignore_signals,
    interrupt_on_signals,
)
from pipeline_defs.runtime.errors import InputError, PricetrailError
from pipeline_defs.runtime.startup import gc_frozen

if TYPE_CHECKING:
    from pipeline_defs.config.settings import Settings
    from pipeline_defs.db.database import Database
    from pipeline_defs.orchestration.processes.services import (
        ChildProcesses,
        DagsterServices,
        ServiceCommand,
    )

_LOOPBACK = "127.0.0.1"

_Host = Annotated[
    str, typer.Option(help="The address to listen on. Beyond loopback, set PRICETRAIL_TOKEN.")
]
_Port = Annotated[int, typer.Option(min=1, max=65535)]
_Check = Annotated[bool, typer.Option("--check", help="Start nothing; exit 0 if it is running.")]


def up(
    port: Annotated[int, typer.Option(min=1, max=65535, help="The dashboard's port.")] = 8000,
    dagster_port: Annotated[int, typer.Option(min=1, max=65535, help="Dagster's port.")] = 3000,
    host: _Host = _LOOPBACK,
    demo: DemoOption = False,
) -> None:
    """Run the dashboard, and Dagster's UI and daemon, until Ctrl-C or SIGTERM."""
    interrupt_on_signals()
    with suppress(KeyboardInterrupt), ExitStack() as stack:
        with gc_frozen():
            from pipeline_defs.cli.http import listen, serve_dashboard, serve_ui
            from pipeline_defs.dashboard.web.access import require_token
            from pipeline_defs.runtime.logs import get_logger

        log = get_logger(__name__)
        # Whoever reaches Dagster's UI can run code, so it stays on loopback whatever `host` is.
        dagster_url = f"http://{_LOOPBACK}:{dagster_port}"
        settings = configure(demo).model_copy(update={"dagster_url": dagster_url})
        require_token(settings, host)
        db = _open_exclusively(stack, settings)
        listener = stack.enter_context(listen(host, port, "--port"))
        ui_listener = stack.enter_context(listen(_LOOPBACK, dagster_port, "--dagster-port"))
        # Each of Dagster's processes takes seconds to load, so it starts as early as it can.
        services, children = _start_code_server(stack, settings, db)
        with gc_frozen():
            from pipeline_defs.orchestration.internals import webserver_app
            from pipeline_defs.orchestration.processes.supervisor import Supervisor
            from pipeline_defs.orchestration.storage import open_instance

        instance = stack.enter_context(open_instance(settings, for_ui=True))
        supervisor = Supervisor(db, instance, services, children)
        stack.callback(log.info, "stopped")
        stack.callback(supervisor.stop)
        stack.callback(ignore_signals)
        supervisor.end_orphaned_runs()
        if settings.demo:
            _serve_demo(stack, settings, db)
        supervisor.start_daemon()
        serve_dashboard(stack, settings, db, listener)
        serve_ui(stack, settings, db, webserver_app(instance, services.workspace()), ui_listener)
        stack.callback(log.info, "stopping: releasing leases")
        stack.callback(ignore_signals)
        typer.echo(f"Dashboard: http://{host}:{port}\nDagster:   {dagster_url}")
        supervisor.watch()


def down(demo: DemoOption = False) -> None:
    """Stop the private Postgres. Any command starts it again."""
    from pipeline_defs.db.server import PrivateServer

    was_running = PrivateServer(configure(demo).home).stop()
    typer.echo(f"The private Postgres {'has stopped' if was_running else 'is not running'}.")


def dashboard(host: _Host = _LOOPBACK, port: _Port = 8000) -> None:
    """The dashboard and its API. It finds Dagster at PRICETRAIL_DAGSTER_URL."""
    from pipeline_defs.cli.http import listen, serve_dashboard

    interrupt_on_signals()
    with suppress(KeyboardInterrupt), connect(demo=False) as (settings, db), ExitStack() as stack:
        serve_dashboard(stack, settings, db, stack.enter_context(listen(host, port, "--port")))
        signal.pause()


def webserver(host: _Host = _LOOPBACK, port: _Port = 3000) -> None:
    """Dagster's UI and GraphQL API, behind the dashboard's guards."""
    from pipeline_defs.cli.http import listen, serve_ui
    from pipeline_defs.dashboard.web.access import require_token
    from pipeline_defs.orchestration.internals import webserver_app
    from pipeline_defs.orchestration.processes.services import DagsterServices
    from pipeline_defs.orchestration.storage import open_instance

    interrupt_on_signals()
    with suppress(KeyboardInterrupt), connect(demo=False) as (settings, db), ExitStack() as stack:
        require_token(settings, host)
        listener = stack.enter_context(listen(host, port, "--port"))
        workspace = DagsterServices(settings).workspace()
        instance = stack.enter_context(open_instance(settings, for_ui=True))
        serve_ui(stack, settings, db, webserver_app(instance, workspace), listener)
        signal.pause()


def daemon(check: _Check = False) -> None:
    """Dagster's daemon, which runs the schedules and sensors. Run exactly one."""
    from pipeline_defs.upkeep.scheduler import is_beating

    if not check:
        _exec(_services().daemon())
    with connect(demo=False) as (_, db):
        if not db.transact(is_beating):
            raise PricetrailError("The daemon has run no sensor lately.")


def worker(
    concurrency: Annotated[int, typer.Option(min=1, help="Runs at once.")] = 8,
    check: _Check = False,
) -> None:
    """A Celery worker that takes runs from CELERY_BROKER_URL. Run any number."""
    services = _services()
    if services.settings.celery_broker_url is None:
        raise InputError("A worker needs CELERY_BROKER_URL, such as redis://:secret@redis:6379/0.")
    _exec(services.worker_ping() if check else services.worker(concurrency))


def _services() -> "DagsterServices":
    from pipeline_defs.orchestration.processes.services import DagsterServices

    # Connecting first turns a wrong setting or an absent database into one clear message.
    with connect(demo=False) as (settings, _):
        return DagsterServices(settings)


def _exec(service: "ServiceCommand") -> NoReturn:
    interrupt_on_signals()
    os.chdir(service.folder)
    os.execv(service.command[0], service.command)


def _open_exclusively(stack: ExitStack, settings: "Settings") -> "Database":
    """The database, which no other `up` may be using: two daemons would fire every tick twice."""
    from pipeline_defs.db.database import open_database
    from pipeline_defs.db.locks import Lock, ProcessLock
    from pipeline_defs.db.server import PrivateServer
    from pipeline_defs.intake.config import configured_sources

    configured_sources(settings)  # A wrong SHEETS_CONFIG is refused now, not at every tick.
    if settings.database_url is None:
        stack.callback(PrivateServer(settings.home).stop_if_unused)
    db = stack.enter_context(closing(open_database(settings)))
    lock = ProcessLock(db.engine, Lock.UP)
    stack.callback(lock.release)
    if not lock.acquire():
        raise InputError("Another `pricetrail up` is running on this database. Stop it first.")
    return db


def _start_code_server(
    stack: ExitStack, settings: "Settings", db: "Database"
) -> tuple["DagsterServices", "ChildProcesses"]:
    from pipeline_defs.orchestration.processes.services import ChildProcesses, DagsterServices

    sockets = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="pricetrail-")))
    services = DagsterServices(settings, sockets / "code")
    children = ChildProcesses(settings.home, str(db.engine.url))
    children.kill_all()  # Those of an `up` that was killed.
    stack.callback(children.kill_all)
    children.spawn(services.code_server())
    return services, children


def _serve_demo(stack: ExitStack, settings: "Settings", db: "Database") -> None:
    from pipeline_defs.demo.history import play_history
    from pipeline_defs.demo.sites import serve_sample
    from pipeline_defs.intake.sources import check_sheets, remember_sources

    play_history(settings)
    workbook = stack.enter_context(serve_sample(settings))
    remember_sources(db, check_sheets(settings, [str(workbook)]))
