"""Keeps Dagster's processes running for `pricetrail up`, and stops them cleanly."""

import hashlib
import signal
import subprocess
import sys
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field

import dagster as dg
import psutil
import sqlalchemy as sa

from pipeline_defs.db.database import Database
from pipeline_defs.errors import PricetrailError
from pipeline_defs.logs import get_logger
from pipeline_defs.orchestration import tags
from pipeline_defs.orchestration.liveness import end_if_unlocked, reap_dead_runs
from pipeline_defs.orchestration.services import Service, Services
from pipeline_defs.settings import Settings
from pipeline_defs.upkeep.heartbeat import stop_beating

log = get_logger(__name__)

# Every process that we start inherits this variable. It finds them all again, even the orphans
# of a supervisor that was killed.
_MARK = "PRICETRAIL_SUPERVISED"
_RESTART_SECS = 15
# Together, well within the 20 s that stopping may take.
_HOSTS_STOP_SECS = 2
_RUNS_STOP_SECS = 9

_Status = dg.DagsterRunStatus


@dataclass
class Supervisor:
    """Only one may be at work on a database at a time; the caller sees to that."""

    settings: Settings
    db: Database
    instance: dg.DagsterInstance
    services: Services
    hosts: Sequence[Service]
    _children: dict[str, subprocess.Popen[bytes]] = field(default_factory=dict)
    _restart_at: dict[str, float] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.code_server = self.services.code_server()

    def clear_leftovers(self) -> None:
        """Ends the processes and runs that a killed predecessor left behind."""
        self._kill_all()
        self.db.transact(stop_beating)
        self._end_launched_runs()
        reap_dead_runs(self.db, self.instance)

    def start(self) -> None:
        self._spawn(self.code_server)
        self._wait_for_code_server()
        for service in self.hosts:
            self._spawn(service)

    def revive(self) -> None:
        """Starts again, after a rest, whatever has died."""
        for service in (self.code_server, *self.hosts):
            exit_code = self._children[service.name].poll()
            if exit_code is None:
                continue
            if service.name not in self._restart_at:
                log.error("process ended", service=service.name, exit_code=exit_code)
                self._restart_at[service.name] = time.monotonic() + _RESTART_SECS
                if service.name != "webserver":
                    with _if_the_database_answers():
                        self.db.transact(stop_beating)
            elif time.monotonic() >= self._restart_at[service.name]:
                del self._restart_at[service.name]
                self._spawn(service)

    def stop(self) -> None:
        """First whatever launches runs, then the runs, which let go of their leases."""
        try:
            hosts = [
                self._children[each.name] for each in self.hosts if each.name in self._children
            ]
            _interrupt([psutil.Process(h.pid) for h in hosts if h.poll() is None], _HOSTS_STOP_SECS)
            for host in hosts:
                host.kill()
            with _if_the_database_answers():
                self.db.transact(stop_beating)
                for run in self._launched_runs():
                    if run.status is not _Status.CANCELING:
                        self.instance.report_run_canceling(run, "Pricetrail is stopping.")
            stop_runs(filter(_is_run, self._marked()))
        finally:
            self._kill_all()
        with _if_the_database_answers():
            self.db.transact(stop_beating)
            self._end_launched_runs()

    def _spawn(self, service: Service) -> None:
        self._children[service.name] = subprocess.Popen(
            service.command,
            cwd=service.folder,
            env={**service.environment, _MARK: self._mark},
            stdin=subprocess.DEVNULL,
            stdout=sys.stderr,
            # Out of reach of Ctrl-C, so that they stop in our order.
            start_new_session=True,
        )

    def _wait_for_code_server(self) -> None:
        server = self._children[self.code_server.name]
        while not (self.services.code_socket and self.services.code_socket.exists()):
            if server.poll() is not None:
                raise PricetrailError("Dagster could not load the definitions; see above.")
            time.sleep(0.1)

    @property
    def _mark(self) -> str:
        return hashlib.sha256(f"{self.settings.home} {self.db.engine.url}".encode()).hexdigest()

    def _marked(self) -> list[psutil.Process]:
        return [
            process
            for process in psutil.process_iter(["environ"])
            if (process.info["environ"] or {}).get(_MARK) == self._mark
        ]

    def _kill_all(self) -> None:
        while marked := self._marked():
            for process in marked:
                with suppress(psutil.NoSuchProcess):
                    process.kill()
            time.sleep(0.05)
        for child in self._children.values():
            child.wait()

    def _launched_runs(self) -> list[dg.DagsterRun]:
        """The runs whose processes are ours: not a command's, and not on a Celery worker."""
        if self.settings.celery_broker_url:
            return []
        launched = dg.RunsFilter(statuses=[_Status.STARTING, _Status.STARTED, _Status.CANCELING])
        return [run for run in self.instance.get_runs(launched) if tags.COMMAND not in run.tags]

    def _end_launched_runs(self) -> None:
        for run in self._launched_runs():
            self.db.transact(end_if_unlocked, self.instance, run)


@contextmanager
def _if_the_database_answers() -> Iterator[None]:
    """Processes are looked after even with Postgres away. The next start clears up the rest."""
    try:
        yield
    except sa.exc.OperationalError:
        log.warning("the database cannot be reached")


def _is_run(process: psutil.Process) -> bool:
    """The code server starts each run with `multiprocessing`."""
    try:
        return "--multiprocessing-fork" in process.cmdline()
    except psutil.NoSuchProcess:
        return False


def stop_runs(processes: Iterable[psutil.Process]) -> None:
    """A run with no connection yet holds nothing, and Ctrl-C in its imports would be noisy."""
    begun = []
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            if process.net_connections("all"):
                begun.append(process)
            else:
                process.kill()
    _interrupt(begun, _RUNS_STOP_SECS)


def _interrupt(processes: Iterable[psutil.Process], wait_secs: float) -> None:
    waiting = list(processes)
    for process in waiting:
        with suppress(psutil.NoSuchProcess):
            process.send_signal(signal.SIGINT)
    deadline = time.monotonic() + wait_secs
    while any(map(_is_alive, waiting)) and time.monotonic() < deadline:
        time.sleep(0.05)


def _is_alive(process: psutil.Process) -> bool:
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
