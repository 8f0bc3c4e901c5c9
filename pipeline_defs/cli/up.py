"""`pricetrail up`."""

import tempfile
import time
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from pipeline_defs.cli.session import DemoOption, configure, ignore_signals, interrupt_on_signals
from pipeline_defs.errors import InputError
from pipeline_defs.startup import lasting_objects

if TYPE_CHECKING:
    from pipeline_defs.db.database import Database
    from pipeline_defs.orchestration.supervisor import Supervisor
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
            from pipeline_defs.cli.serving import listen, serving
            from pipeline_defs.dashboard.app import create_app
            from pipeline_defs.logs import get_logger
            from pipeline_defs.upkeep.scheduler import Scheduler

        log = get_logger(__name__)
        # Dagster's UI has no login, so it stays on loopback whatever the dashboard does.
        dagster_url = f"http://{LOOPBACK}:{dagster_port}"
        settings = configure(demo).model_copy(update={"dagster_url": dagster_url})
        db = _open_alone(stack, settings)
        app = create_app(settings, db, Scheduler(settings, db), host)
        listener = stack.enter_context(listen(host, port, "--port"))
        supervisor = _supervisor(stack, settings, db, dagster_port)
        listen(LOOPBACK, dagster_port, "--dagster-port").close()
        if settings.demo:
            _serve_demo(stack, settings, db)
        stack.enter_context(serving(app, listener))
        stack.callback(log.info, "stopped")
        stack.callback(supervisor.stop)
        stack.callback(log.info, "stopping: letting go of leases")
        stack.callback(ignore_signals)
        supervisor.start()
        typer.echo(f"Dashboard: http://{host}:{port}\nDagster:   {dagster_url}")
        while True:
            time.sleep(0.5)
            supervisor.revive()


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


def _supervisor(
    stack: ExitStack, settings: "Settings", db: "Database", dagster_port: int
) -> "Supervisor":
    from pipeline_defs.orchestration.instance import open_instance, write_dagster_home
    from pipeline_defs.orchestration.services import Services
    from pipeline_defs.orchestration.storage import close_engines
    from pipeline_defs.orchestration.supervisor import Supervisor

    stack.callback(close_engines)
    instance = stack.enter_context(open_instance(settings))
    sockets = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="pricetrail-")))
    services = Services(settings, write_dagster_home(settings), sockets / "code")
    hosts = [services.daemon(), services.webserver(LOOPBACK, dagster_port)]
    supervisor = Supervisor(settings, db, instance, services, hosts)
    supervisor.clear_leftovers()
    return supervisor


def _serve_demo(stack: ExitStack, settings: "Settings", db: "Database") -> None:
    from pipeline_defs.demo.history import play_history
    from pipeline_defs.demo.sites import serve_sample
    from pipeline_defs.intake.sources import check_sheets, remember_sources

    play_history(settings)
    workbook = stack.enter_context(serve_sample(settings))
    remember_sources(db, check_sheets(settings, [str(workbook)]))
