"""`pricetrail serve`: the parts of `up` one at a time, for a container each."""

import os
import signal
from contextlib import ExitStack, suppress
from typing import TYPE_CHECKING, Annotated, NoReturn

import typer

from pipeline_defs.cli.session import connect, interrupt_on_signals
from pipeline_defs.cli.up import LOOPBACK, HostOption
from pipeline_defs.errors import InputError, PricetrailError

if TYPE_CHECKING:
    from pipeline_defs.orchestration.services import Service, Services

_Port = Annotated[int, typer.Option(min=1, max=65535)]
_Check = Annotated[bool, typer.Option("--check", help="Start nothing; exit 0 if it is running.")]


def dashboard(host: HostOption = LOOPBACK, port: _Port = 8000) -> None:
    """The dashboard and its API. It finds Dagster at PRICETRAIL_DAGSTER_URL."""
    from pipeline_defs.cli.serving import listen, serve_dashboard

    interrupt_on_signals()
    with suppress(KeyboardInterrupt), connect(demo=False) as (settings, db), ExitStack() as stack:
        serve_dashboard(stack, settings, db, stack.enter_context(listen(host, port, "--port")))
        signal.pause()


def webserver(host: HostOption = LOOPBACK, port: _Port = 3000) -> None:
    """Dagster's UI and GraphQL API, behind the dashboard's guards."""
    from pipeline_defs.cli.serving import listen, serve_ui
    from pipeline_defs.dashboard.access import require_token
    from pipeline_defs.orchestration.instance import open_instance
    from pipeline_defs.orchestration.internals import webserver_app
    from pipeline_defs.orchestration.services import Services

    interrupt_on_signals()
    with suppress(KeyboardInterrupt), connect(demo=False) as (settings, db), ExitStack() as stack:
        require_token(settings, host)
        listener = stack.enter_context(listen(host, port, "--port"))
        workspace = Services(settings).workspace()
        instance = stack.enter_context(open_instance(settings, for_ui=True))
        serve_ui(stack, settings, db, webserver_app(instance, workspace), listener)
        signal.pause()


def daemon(check: _Check = False) -> None:
    """Dagster's daemon, which keeps the schedules and sensors. Run exactly one."""
    from pipeline_defs.upkeep.heartbeat import is_beating

    if not check:
        _become(_services().daemon())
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
    _become(services.worker_ping() if check else services.worker(concurrency))


def _services() -> "Services":
    from pipeline_defs.orchestration.services import Services

    # Connecting first turns a wrong setting or an absent database into one clear message.
    with connect(demo=False) as (settings, _):
        return Services(settings)


def _become(service: "Service") -> NoReturn:
    interrupt_on_signals()
    os.chdir(service.folder)
    os.execv(service.command[0], service.command)
