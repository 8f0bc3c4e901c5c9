"""The engine of `pricetrail run`: executes Dagster runs in this process until no work is due."""

import time
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

import dagster as dg

from pipeline_defs.config.settings import Settings
from pipeline_defs.config.stages import Stage
from pipeline_defs.db.database import Database
from pipeline_defs.intake.sources import was_any_read
from pipeline_defs.orchestration import jobs, tags
from pipeline_defs.orchestration.internals import asset_names
from pipeline_defs.orchestration.partitions import select_months
from pipeline_defs.orchestration.project import load_definitions
from pipeline_defs.orchestration.runs.liveness import reap_dead_runs
from pipeline_defs.orchestration.runs.retries import failure_cause
from pipeline_defs.runtime.errors import InputError, PricetrailError
from pipeline_defs.runtime.redaction import redact
from pipeline_defs.work.queue import Backlog, backlogs

# Work that falls due within this time is waited for.
_MAX_WAIT_SECS = 60
_POLL_SECS = 0.5
_READ_SHEETS = "raw_sheet_rows"


@dataclass(frozen=True)
class RunOptions:
    """What the command was asked for. With no sources, only the assets after intake run."""

    sources: Sequence[str]
    months: Sequence[str]
    until: str | None
    check_all: bool


class Runner:
    def __init__(
        self, settings: Settings, db: Database, instance: dg.DagsterInstance, options: RunOptions
    ) -> None:
        self._settings, self._db, self._instance = settings, db, instance
        self._options = options
        self._definitions = load_definitions(settings)
        self._job = self._definitions.resolve_job_def(jobs.pipeline.name)
        self._asset_of = {stage: self._names(jobs.asset_of(stage)).pop() for stage in Stage}

    def run(self) -> dict[Stage, Backlog]:
        """Returns the work that is left in the queue."""
        wanted = self._wanted_assets()
        # Screenshots come last of all, so that no retry or confirming check waits for them.
        last = wanted & {self._asset_of[Stage.SCREENSHOT]}
        assets = wanted - last
        after_intake = assets - self._names(jobs.INTAKE)
        reap_dead_runs(self._db, self._instance)
        # The first run waits for nothing, so that one slow site holds up no other's prices.
        failure = self._execute(assets if self._options.sources else after_intake, is_first=True)
        if failure and not (after_intake and self._is_sheet_outage(failure)):
            raise self._error(failure)
        if failure:
            self._execute_or_raise(after_intake, is_first=True)
        for group in (assets, last):
            while due := self._wait_for_work(group):
                self._execute_or_raise(
                    group & self._names(dg.AssetSelection.assets(*due).downstream())
                )
        if failure:
            raise self._error(failure)
        return self._backlogs(wanted)

    def _names(self, selection: dg.AssetSelection) -> set[str]:
        return asset_names(self._definitions, selection)

    def _wanted_assets(self) -> set[str]:
        known, until = self._names(jobs.PIPELINE), self._options.until
        if until is None:
            return known
        if until not in known:
            choices = ", ".join(sorted(known))
            raise InputError(f"{until!r} is not an asset of the pipeline. Choose from {choices}.")
        return known & self._names(dg.AssetSelection.assets(until).upstream())

    def _is_sheet_outage(self, result: dg.ExecuteInProcessResult) -> bool:
        """Whether only a sheet that worked before failed. Known sites are then still checked."""
        return (
            {event.step_key for event in result.all_events if event.is_step_failure}
            == {_READ_SHEETS}
            and isinstance(self._error(result), PricetrailError)
            and self._db.transact(was_any_read, self._options.sources)
        )

    def _backlogs(self, assets: Collection[str]) -> dict[Stage, Backlog]:
        found = self._db.transact(backlogs)
        return {stage: found[stage] for stage in found if self._asset_of[stage] in assets}

    def _wait_for_work(self, assets: Collection[str]) -> set[str]:
        """Waits until some of the assets have work due, and returns them. Empty if none will."""
        while True:
            reap_dead_runs(self._db, self._instance)
            pending = self._backlogs(assets)
            due = {self._asset_of[stage] for stage, backlog in pending.items() if backlog.due}
            if due or not any(map(_is_worth_waiting_for, pending.values())):
                return due
            time.sleep(_POLL_SECS)

    def _execute_or_raise(self, assets: Collection[str], *, is_first: bool = False) -> None:
        if failure := self._execute(assets, is_first=is_first):
            raise self._error(failure)

    def _execute(
        self, assets: Collection[str], *, is_first: bool
    ) -> dg.ExecuteInProcessResult | None:
        """The result, if the run failed."""
        if not assets:
            return None
        run_tags = {tags.COMMAND: "run", tags.MAX_WAIT_SECS: str(0 if is_first else _MAX_WAIT_SECS)}
        configs: dict[str, dict[str, Any]] = {
            "price_snapshots": {"check_all": self._options.check_all and is_first}
        }
        if _READ_SHEETS in assets:
            month_tags, config = select_months(self._options.months)
            run_tags |= month_tags
            configs[_READ_SHEETS] = config | {
                "urls": list(self._options.sources),
                "include_undated": False,
            }
        result = self._job.execute_in_process(
            run_config={
                "ops": {name: {"config": configs[name]} for name in configs if name in assets},
                # The command says what failed, in one message.
                "loggers": {"console": {"config": {"log_level": "CRITICAL"}}},
            },
            instance=self._instance,
            asset_selection=[dg.AssetKey(name) for name in assets],
            tags=run_tags,
            raise_on_error=False,
        )
        return None if result.success else result

    def _error(self, result: dg.ExecuteInProcessResult) -> BaseException:
        run = self._instance.get_run_by_id(result.run_id)
        if run and _was_interrupted(run):
            return KeyboardInterrupt()
        failures = [event for event in result.all_events if event.is_step_failure]
        cause = failure_cause(failures[0]) if failures else "it did not start"
        known = failures[0].step_failure_data.user_failure_data if failures else None
        if known and "exit_code" in known.metadata:
            is_input = known.metadata["exit_code"].value == InputError.exit_code
            return (InputError if is_input else PricetrailError)(cause)
        cause = redact(cause, self._settings.secrets())
        return PricetrailError(f"Dagster run {result.run_id} failed: {cause}")


def _was_interrupted(run: dg.DagsterRun) -> bool:
    """A signal that Dagster raises just outside a step's body fails the run, not cancels it."""
    is_cut_short = run.tags.get(tags.FAILURE_REASON) == "UNEXPECTED_TERMINATION"
    canceled = (dg.DagsterRunStatus.CANCELING, dg.DagsterRunStatus.CANCELED)
    return is_cut_short or run.status in canceled


def _is_worth_waiting_for(backlog: Backlog) -> bool:
    """Work that another run has claimed may enqueue more, or return to the queue."""
    is_soon = backlog.next_due_secs is not None and backlog.next_due_secs <= _MAX_WAIT_SECS
    return is_soon or backlog.processing > 0
