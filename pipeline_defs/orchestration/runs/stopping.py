"""Stops a run early: when checks are paused, its time budget is spent, or it is interrupted."""

import logging
import os
import signal
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field

import dagster as dg
from dagster_postgres.utils import DagsterPostgresException

from pipeline_defs.config.stages import Stage
from pipeline_defs.db.database import Database
from pipeline_defs.orchestration import internals, tags
from pipeline_defs.work.pause import PAUSED_STAGES, paused_since

_GRACE_SECS = 1


@dataclass(frozen=True)
class StopCondition:
    """Whether a stage must stop claiming work. The run's worker asks about once a second."""

    db: Database
    instance: dg.DagsterInstance
    run_id: str
    log: logging.Logger
    _began: dict[Stage, float] = field(default_factory=dict)

    def __call__(self, stage: Stage) -> bool:
        try:
            record = self.instance.get_run_record_by_id(self.run_id)
        except DagsterPostgresException:
            return False  # The drain waits for Postgres by itself.
        # Terminate cannot signal a run in another container, or one inside a command.
        if record is None or record.dagster_run.status is not dg.DagsterRunStatus.STARTED:
            return True
        if stage in PAUSED_STAGES and self._is_paused(record):
            self.log.warning(f"Price checks are paused, so {stage.name} work waits for Resume.")
            return True
        budget_secs = float(record.dagster_run.tags.get(tags.TIME_BUDGET_SECS, "inf"))
        began = self._began.setdefault(stage, time.monotonic())
        return time.monotonic() - began > budget_secs

    def _is_paused(self, record: dg.RunRecord) -> bool:
        """Pause stops every run except those that a person launched after it."""
        run, paused_at = record.dagster_run, self.db.transact(paused_since)
        if paused_at is None or tags.COMMAND in run.tags:
            return False
        # A re-execution inherits the tags of the schedule or sensor that launched its parent.
        is_automatic = not run.parent_run_id and run.tags.keys() & {tags.SCHEDULE, tags.SENSOR}
        return bool(is_automatic) or record.create_timestamp < paused_at


@contextmanager
def interruptible(instance: dg.DagsterInstance, run_id: str) -> Iterator[None]:
    """Lets SIGINT and SIGTERM also end a run that waits for a pool slot or a retry.

    Between steps, Dagster replaces their handlers and defers them until a step starts. So a
    thread watches for them on Python's wakeup file, and interrupts with another signal.
    """
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    (reader, writer), ended = os.pipe(), threading.Event()

    def interrupt_between_steps(*_: object) -> None:
        try:
            dg.OpExecutionContext.get()  # The step was interrupted itself, and is releasing leases.
        except dg.DagsterInvariantViolationError:
            if not ended.is_set():
                ended.set()
                raise KeyboardInterrupt from None

    def watch(main_thread: int) -> None:
        with os.fdopen(reader, "rb", buffering=0) as signals:
            while number := signals.read(1):
                while number[0] in (signal.SIGINT, signal.SIGTERM) and not ended.wait(_GRACE_SECS):
                    internals.cancel_run(instance, run_id, "Interrupted.")
                    signal.pthread_kill(main_thread, signal.SIGUSR2)

    watcher = threading.Thread(target=watch, args=[threading.get_ident()], daemon=True)
    watcher.start()
    os.set_blocking(writer, False)
    with ExitStack() as undo:
        previous = signal.signal(signal.SIGUSR2, interrupt_between_steps)
        undo.callback(signal.signal, signal.SIGUSR2, previous)
        undo.callback(watcher.join)
        undo.callback(os.close, writer)
        undo.callback(signal.set_wakeup_fd, signal.set_wakeup_fd(writer))
        undo.callback(ended.set)
        yield
