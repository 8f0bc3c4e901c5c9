"""Keeps Dagster's code server and daemon running for `pricetrail up`, and stops them cleanly."""

import signal
import time
from collections.abc import Iterable
from contextlib import suppress

import dagster as dg
import psutil
from sqlalchemy.exc import OperationalError

from pipeline_defs.db.database import Database
from pipeline_defs.orchestration import internals, tags
from pipeline_defs.orchestration.processes.services import ChildProcesses, DagsterServices
from pipeline_defs.orchestration.runs.liveness import end_if_unlocked, reap_dead_runs
from pipeline_defs.runtime.errors import PricetrailError
from pipeline_defs.runtime.logs import get_logger
from pipeline_defs.upkeep.scheduler import stop_beating

log = get_logger(__name__)

_RESTART_SECS = 15
# Well within the 20 s that stopping may take.
_RUNS_STOP_SECS = 9

_Status = dg.DagsterRunStatus


class Supervisor:
    """The caller must ensure that a database has only one supervisor at a time.

    It manages the processes even while Postgres is down. The next start then cleans up the runs.
    """

    def __init__(
        self,
        db: Database,
        instance: dg.DagsterInstance,
        services: DagsterServices,
        children: ChildProcesses,
    ) -> None:
        self._db, self._instance, self._services, self._children = db, instance, services, children
        self._daemon = services.daemon()

    def end_orphaned_runs(self) -> None:
        """Ends the runs whose processes `ChildProcesses.kill_all` has killed."""
        self._db.transact(stop_beating)
        for run in self._launched_runs():
            self._db.transact(end_if_unlocked, self._instance, run)

    def start_daemon(self) -> None:
        """Waits for the code server, which the caller has started."""
        reap_dead_runs(self._db, self._instance)
        while not (self._services.code_socket and self._services.code_socket.exists()):
            if self._children.started[self._services.code_server()].poll() is not None:
                raise PricetrailError("Dagster could not load the definitions; see above.")
            time.sleep(0.1)
        self._children.spawn(self._daemon)

    def watch(self) -> None:
        """Restarts, after a delay, any process that has died. It never returns."""
        while True:
            time.sleep(0.5)
            for service, child in self._children.started.items():
                if child.poll() is not None:
                    log.error("process ended", service=service.name, exit_code=child.returncode)
                    with suppress(OperationalError):
                        self._db.transact(stop_beating)
                    time.sleep(_RESTART_SECS)
                    self._children.spawn(service)

    def stop(self) -> None:
        """First the daemon, which launches runs, then the runs, which release their leases."""
        try:
            if daemon := self._children.started.get(self._daemon):
                # Dagster resumes a killed tick, but fails an interrupted one, with a traceback.
                daemon.kill()
            with suppress(OperationalError):
                self._db.transact(stop_beating)
                for run in self._launched_runs():
                    internals.cancel_run(self._instance, run.run_id, "Pricetrail is stopping.")
            # The code server starts each run with `multiprocessing`.
            processes = self._children.find_all()
            stop_runs(p for p in processes if "--multiprocessing-fork" in p.info["cmdline"])
        finally:
            self._children.kill_all()
            with suppress(OperationalError):
                self.end_orphaned_runs()

    def _launched_runs(self) -> list[dg.DagsterRun]:
        """The runs whose processes are ours: not a command's, and not on a Celery worker."""
        if self._services.settings.celery_broker_url:
            return []
        launched = dg.RunsFilter(statuses=[_Status.STARTING, _Status.STARTED, _Status.CANCELING])
        runs = [record.dagster_run for record in self._instance.get_run_records(launched)]
        return [run for run in runs if tags.COMMAND not in run.tags]


def stop_runs(processes: Iterable[psutil.Process]) -> None:
    """A run with no connection yet holds nothing, and Ctrl-C in its imports would be noisy."""
    signalled = list(processes)
    for process in signalled:
        with suppress(psutil.NoSuchProcess):
            process.send_signal(signal.SIGINT if process.net_connections("all") else signal.SIGKILL)
    deadline = time.monotonic() + _RUNS_STOP_SECS
    while any(map(_is_alive, signalled)) and time.monotonic() < deadline:
        time.sleep(0.05)


def _is_alive(process: psutil.Process) -> bool:
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
