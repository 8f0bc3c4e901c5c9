"""Runs one step of one day, and injects faults into the processes while they work on it."""

import itertools
import signal
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from random import Random
from typing import TypeVar

import sqlalchemy as sa
import tenacity

from benchmarks.faults.processes import WORKER_PREFIX, Command, LightWorker, Process, kill_postgres
from benchmarks.faults.steps import CORRECTIONS, INTAKE, LOST_DATABASE, REFUSED_LATE_RESULT
from pipeline_defs.config.settings import Settings
from pipeline_defs.config.stages import Stage
from pipeline_defs.db.database import Database
from pipeline_defs.db.server import PrivateServer
from pipeline_defs.work.leases import recover_expired
from pipeline_defs.work.queue import backlogs

_T = TypeVar("_T")

_POLL_SECS = 0.005
_LONGEST_STEP_SECS = 300
# Work that is interrupted on all five attempts is rightly dead, and its price would be missing.
_LAST_ATTEMPT_INTERRUPTED = 2
# These leave a site for the next day if its fault comes on the third attempt.
_INTERRUPTED_ONLY_ONCE = (Stage.DOMAIN_SITEMAP, Stage.SITEMAP_IMPORT, Stage.PAGE_CURATION)
# Steps with no queue are caught by their locks on these tables.
_WRITTEN_TABLES = {
    INTAKE: ("raw_sheet_rows", "sheet_entries", "link_events"),
    CORRECTIONS: ("corrections",),
}

_IN_FLIGHT = sa.text("""
    SELECT run_id, max(attempts) FROM work_items
    WHERE stage = :stage AND status = 'processing' AND in_flight AND lease_expires_at > now()
    GROUP BY run_id
""")
_IS_WRITING = sa.text("""
    SELECT EXISTS (
        SELECT FROM pg_locks WHERE relation = to_regclass(:table) AND mode = 'RowExclusiveLock'
    )
""")


class Fault(StrEnum):
    KILL = "kill -9"
    FREEZE = "frozen past its lease"
    RESTART = "Postgres restarted"
    CRASH = "Postgres killed"


@dataclass(frozen=True)
class Injection:
    step: str
    fault: Fault
    is_on_command: bool = False


class StuckError(Exception):
    """A step did not end."""


class FaultInjector:
    def __init__(self, settings: Settings, db: Database, random: Random, logs: Path) -> None:
        self.injected: Counter[Injection] = Counter()
        self.exits: Counter[int] = Counter()
        self.crashes: list[str] = []
        self._settings, self._db, self._dice, self._logs = settings, db, random, logs
        self._numbers = itertools.count()
        self._workers: list[Process] = []
        self._dead_runs: set[str] = set()
        self._step, self._deadline, self._has_ended_once = INTAKE, 0.0, False

    def play(self, step: str, injections: list[Injection]) -> None:
        """Injects the faults for as long as the step has work, and sees that work to its end."""
        self._begin(step)
        for injection in sorted(injections, key=lambda each: not each.is_on_command):
            if step == INTAKE:  # The sheet can always be read again.
                self._has_ended_once = False
            if injection.is_on_command:  # It has the work to itself, or none would be left for it.
                self._wait_until(lambda: not self._workers)
                if self._is_known_to_be_over():
                    break
                self._workers.append(Command(next(self._numbers), step, self._logs))
            if found := self._catch_at_work(injection):
                self._inject(injection, *found)
        self._wait_until(lambda: not self._fill_workers())

    def run_undisturbed(self) -> None:
        self._begin(INTAKE)
        self._workers.append(Command(next(self._numbers), None, self._logs))
        self._wait_until(lambda: not self._workers)

    def close(self) -> None:
        for process in self._workers:
            process.signal(signal.SIGKILL)
            process.wait()

    def _begin(self, step: str) -> None:
        self._step, self._has_ended_once = step, False
        self._deadline = time.monotonic() + _LONGEST_STEP_SECS

    def _is_known_to_be_over(self) -> bool:
        """Other steps queue their own work, but only price checks leave any for these two."""
        is_handed_work = self._step in (Stage.MODEL_READ, Stage.SCREENSHOT)
        if self._step == INTAKE or not (self._has_ended_once or is_handed_work):
            return False
        return not self._ask(backlogs)[Stage(self._step)].unfinished

    def _catch_at_work(self, injection: Injection) -> tuple[Process, str] | None:
        """A process that has been stopped in the middle of work, and its run's id."""
        table = self._dice.choice(_WRITTEN_TABLES.get(self._step, ("",)))
        # Intake's transactions and the companies' batches last only milliseconds.
        longest_delay_secs = 0.01 if self._step in (*_WRITTEN_TABLES, Stage.COMPANY) else 0.08
        delay_secs = self._dice.uniform(0, longest_delay_secs)
        while self._workers if injection.is_on_command else self._fill_workers():
            if found := self._at_work(injection, table):
                time.sleep(delay_secs)
                found[0].signal(signal.SIGSTOP)
                time.sleep(_POLL_SECS)  # For a commit that it had already sent.
                if self._at_work(injection, table, only=found[0]):
                    return found
                found[0].signal(signal.SIGCONT)
                delay_secs /= 2
            self._pause(_POLL_SECS)
        return None

    def _at_work(
        self, injection: Injection, table: str, only: Process | None = None
    ) -> tuple[Process, str] | None:
        workers = [
            each for each in self._workers if only in (None, each) and each.exit_code() is None
        ]
        if self._step in _WRITTEN_TABLES:
            is_writing = self._ask(lambda conn: conn.scalar(_IS_WRITING, {"table": table}))
            return (workers[0], workers[0].name) if workers and is_writing else None
        attempts = dict(
            self._ask(lambda conn: conn.execute(_IN_FLIGHT, {"stage": self._step}).all())
        )
        last = 1 if self._step in _INTERRUPTED_ONLY_ONCE else _LAST_ATTEMPT_INTERRUPTED
        near_last_attempt = {run_id for run_id, most in attempts.items() if most > last}
        if near_last_attempt and injection.fault in (Fault.RESTART, Fault.CRASH):
            return None
        for process, run_id in itertools.product(
            workers, attempts.keys() - near_last_attempt - self._dead_runs
        ):
            is_dagsters = not run_id.startswith(WORKER_PREFIX)
            if run_id == process.name or (is_dagsters and isinstance(process, Command)):
                return process, run_id
        return None

    def _inject(self, injection: Injection, victim: Process, run_id: str) -> None:
        self.injected[injection] += 1
        if injection.fault is Fault.KILL:
            victim.signal(signal.SIGKILL)
            victim.wait()
            self._workers.remove(victim)
            self._dead_runs.add(run_id)
            # As the watchdog would. The other leases are left to run out.
            if self._dice.random() < 0.8 and isinstance(victim, LightWorker):
                self._ask(lambda conn: recover_expired(conn, run_id))
        elif injection.fault is Fault.FREEZE:
            # It wakes with a result for work that another has done since.
            wake_at = time.monotonic() + self._settings.lease_secs + 1
            self._wait_until(lambda: self._fill_workers() and time.monotonic() > wake_at)
            victim.signal(signal.SIGCONT)
        else:
            victim.signal(signal.SIGCONT)
            server = PrivateServer(self._settings.home)
            # Whoever next finds the private server gone starts it again.
            kill_postgres(server) if injection.fault is Fault.CRASH else server.stop()
            if injection.is_on_command:
                self._wait_until(lambda: not self._workers)

    def _fill_workers(self) -> bool:
        """Starts workers while there is work for them, and says whether the step goes on."""
        if self._step in _WRITTEN_TABLES:  # One at a time, since a lock does not say whose it is.
            size, is_due, is_open = 1, False, False
        else:
            backlog = self._ask(backlogs)[Stage(self._step)]
            size, is_due, is_open = 2, backlog.due > 0, backlog.unfinished > 0
        while len(self._workers) < size and (is_due or not self._has_ended_once):
            number = next(self._numbers)
            self._workers.append(LightWorker(number, self._step, self._settings, self._logs))
        return is_open or bool(self._workers)

    def _wait_until(self, condition: Callable[[], bool]) -> None:
        while not condition():
            self._pause(10 * _POLL_SECS)

    def _pause(self, secs: float) -> None:
        if time.monotonic() > self._deadline:
            raise StuckError(f"{self._step} did not end within {_LONGEST_STEP_SECS} s.")
        time.sleep(secs)
        for process in list(self._workers):
            if (code := process.exit_code()) is not None:
                self._workers.remove(process)
                self.exits[code] += 1
                self._has_ended_once |= code != LOST_DATABASE
                if code not in (0, LOST_DATABASE, REFUSED_LATE_RESULT):
                    log_tail = process.log.read_text(errors="replace").strip()[-300:]
                    self.crashes.append(f"{process.log.name} exited {code}: {log_tail}")

    @tenacity.retry(
        retry=tenacity.retry_if_exception_type(sa.exc.OperationalError),
        wait=tenacity.wait_fixed(0.1),
        stop=tenacity.stop_after_delay(60),
        reraise=True,
    )
    def _ask(self, question: Callable[[sa.Connection], _T]) -> _T:
        return self._db.transact(question)
