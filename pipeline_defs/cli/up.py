"""`pricetrail up`."""

import tempfile
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from pipeline_defs.cli.session import DemoOption, configure, ignore_signals, interrupt_on_signals
from pipeline_defs.errors import InputError
from pipeline_defs.startup import lasting_objects

if TYPE_CHECKING:
    from pipeline_defs.db.database import Database
    from pipeline_defs.settings import Settings

LOOPBACK = "127.0.0.1"

HostOption = Annotated[
    str, typer.Option(help="The address to listen on. Beyond loopback, set PRICETRAIL_TOKEN.")
]


def up(
    port: Annotated[int, typer.Option(min=1, max=65535, help="The dashboard's port.")] = 8000,
    dagster_port: Annotated[int, typer.Option(min=1, max=65535, help="Dagster's port.")] = 3000,
    host: HostOption = LOOPBACK,
    demo: DemoOption = False,
) -> None:
    """Run the dashboard, and Dagster's UI and daemon, until Ctrl-C or SIGTERM."""
    interrupt_on_signals()
    with suppress(KeyboardInterrupt), ExitStack() as stack:
        with lasting_objects():
            from pipeline_defs.cli.serving import listen, serve_dashboard, serve_ui
            from pipeline_defs.dashboard.access import require_token
            from pipeline_defs.logs import get_logger

        log = get_logger(__name__)
        # Whoever reaches Dagster's UI can run code, so it stays on loopback whatever `host` is.
        dagster_url = f"http://{LOOPBACK}:{dagster_port}"
        settings = configure(demo).model_copy(update={"dagster_url": dagster_url})
        require_token(settings, host)
        db = _open_alone(stack, settings)
        listener = stack.enter_context(listen(host, port, "--port"))
        ui_listener = stack.enter_context(listen(LOOPBACK, dagster_port, "--dagster-port"))
        with lasting_objects():
            from pipeline_defs.orchestration.instance import open_instance
            from pipeline_defs.orchestration.internals import webserver_app
            from pipeline_defs.orchestration.services import Services
            from pipeline_defs.orchestration.supervisor import Supervisor

        sockets = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="pricetrail-")))
        services = Services(settings, sockets / "code")
        instance = stack.enter_context(open_instance(settings, for_ui=True))
        supervisor = Supervisor(settings, db, instance, services)
        stack.callback(log.info, "stopped")
        stack.callback(supervisor.stop)
        stack.callback(ignore_signals)
        # Each of Dagster's processes loads while this one builds an application.
        supervisor.start_code_server()
        if settings.demo:
            _serve_demo(stack, settings, db)
        serve_dashboard(stack, settings, db, listener)
        supervisor.start_daemon()
        serve_ui(stack, settings, db, webserver_app(instance, services.workspace()), ui_listener)
        stack.callback(log.info, "stopping: letting go of leases")
        stack.callback(ignore_signals)
        typer.echo(f"Dashboard: http://{host}:{port}\nDagster:   {dagster_url}")
        supervisor.watch()


def _open_alone(stack: ExitStack, settings: "Settings") -> "Database":
    """The database, which no other `up` may be using: two daemons would fire every tick twice."""
    from pipeline_defs.db.database import open_database
    from pipeline_defs.db.locks import ProcessLock
    from pipeline_defs.db.server import PrivateServer
    from pipeline_defs.intake.config import configured_sources

    configured_sources(settings)  # A wrong SHEETS_CONFIG is refused now, not at every tick.
    if settings.database_url is None:
        stack.callback(PrivateServer(settings.home).stop_if_unused)
    db = stack.enter_context(closing(open_database(settings)))
    lock = ProcessLock(db.engine, "up")
    stack.callback(lock.release)
    if not lock.acquire():
        raise InputError("Another `pricetrail up` is running on this database. Stop it first.")
    return db


def _serve_demo(stack: ExitStack, settings: "Settings", db: "Database") -> None:
    from pipeline_defs.demo.history import play_history
    from pipeline_defs.demo.sites import serve_sample
    from pipeline_defs.intake.sources import check_sheets, remember_sources

    play_history(settings)
    workbook = stack.enter_context(serve_sample(settings))
    remember_sources(db, check_sheets(settings, [str(workbook)]))
