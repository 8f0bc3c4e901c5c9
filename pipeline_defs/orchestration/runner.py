"""`pricetrail run`: Dagster runs in this process, one after another, until no work is due."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import dagster as dg

from pipeline_defs.db.database import Database
from pipeline_defs.errors import InputError, PricetrailError
from pipeline_defs.intake.sources import was_any_read
from pipeline_defs.logs import redact
from pipeline_defs.orchestration import jobs, tags
from pipeline_defs.orchestration.liveness import reap_dead_runs
from pipeline_defs.orchestration.order import INTAKE_ASSETS, STAGE_ASSETS, Order, assets_until
from pipeline_defs.orchestration.project import build_definitions
from pipeline_defs.orchestration.schedules import month_tags
from pipeline_defs.settings import Settings
from pipeline_defs.stages import Stage
from pipeline_defs.work.queue import Backlog, backlogs

# Work that falls due within this time is waited for.
PATIENCE_SECS = 60
_POLL_SECS = 0.5
_ALL_BRIEFS = 1_000_000


@dataclass(frozen=True)
class Runner:
    settings: Settings
    db: Database
    instance: dg.DagsterInstance
    order: Order

    def run(self) -> dict[Stage, Backlog]:
        """Returns the work that it left."""
        ordered = assets_until(self.order.until)
        # Screenshots come last of all, so that no retry or confirming check waits for them.
        last = [name for name in ordered if name == STAGE_ASSETS[Stage.SCREENSHOT]]
        assets = [name for name in ordered if name not in last]
        after_intake = [name for name in assets if name not in INTAKE_ASSETS]
        reap_dead_runs(self.db, self.instance)
        # The first run waits for nothing, so that one slow site holds up no other's prices.
        opening = self._execute(assets if self.order.sources else after_intake, is_first=True)
        if after_intake and self._is_outage_of_sheets(opening):
            self._require(self._execute(after_intake, is_first=True))
        else:
            self._require(opening)
        for group in (assets, last):
            while first := self._wait_for_work(group):
                self._require(self._execute(group[group.index(first) :], is_first=False))
        self._require(opening)
        return self._backlogs(ordered)

    def _is_outage_of_sheets(self, result: dg.ExecuteInProcessResult) -> bool:
        """That must not cost the known sites a day's prices. A mistyped sheet fails at once."""
        return (
            result.get_failed_step_keys() == {INTAKE_ASSETS[0]}
            and isinstance(self._failure(result), PricetrailError)
            and self.db.transact(was_any_read, self.order.sources)
        )

    def _require(self, result: dg.ExecuteInProcessResult) -> None:
        if not result.success:
            raise self._failure(result)

    def _backlogs(self, assets: Sequence[str]) -> dict[Stage, Backlog]:
        found = self.db.transact(backlogs)
        return {stage: found[stage] for stage in found if STAGE_ASSETS[stage] in assets}

    def _wait_for_work(self, assets: Sequence[str]) -> str | None:
        """The first asset that has work due, once there is one; None if none is coming."""
        while True:
            reap_dead_runs(self.db, self.instance)
            pending = self._backlogs(assets)
            if due := [stage for stage, backlog in pending.items() if backlog.due]:
                return STAGE_ASSETS[due[0]]
            if not any(map(_is_worth_waiting_for, pending.values())):
                return None
            time.sleep(_POLL_SECS)

    @cached_property
    def _job(self) -> dg.JobDefinition:
        return build_definitions(self.settings).resolve_job_def(jobs.PIPELINE)

    def _execute(self, assets: Sequence[str], *, is_first: bool) -> dg.ExecuteInProcessResult:
        run_tags = {tags.COMMAND: "run", tags.PATIENCE_SECS: str(0 if is_first else PATIENCE_SECS)}
        if INTAKE_ASSETS[0] in assets:
            run_tags |= month_tags(self.order.months)
        return self._job.execute_in_process(
            run_config=self._run_config(assets, is_first),
            instance=self.instance,
            asset_selection=[dg.AssetKey(name) for name in assets],
            tags=run_tags,
            raise_on_error=False,
        )

    def _run_config(self, assets: Sequence[str], is_first: bool) -> dict[str, Any]:
        configs: dict[str, dict[str, Any]] = {
            "raw_sheet_rows": {
                "urls": list(self.order.sources),
                "month_filter": ",".join(self.order.months),
                "include_undated": False,
            },
            "price_snapshots": {"check_all": self.order.check_all and is_first},
            "company_briefs": {"max_jobs": _ALL_BRIEFS},
        }
        return {
            "ops": {name: {"config": config} for name, config in configs.items() if name in assets},
            # The command says what failed, in one message.
            "loggers": {"console": {"config": {"log_level": "CRITICAL"}}},
        }

    def _failure(self, result: dg.ExecuteInProcessResult) -> BaseException:
        failures = [event.step_failure_data for event in result.get_step_failure_events()]
        run = self.instance.get_run_by_id(result.run_id)
        if run and _was_interrupted(run):
            return KeyboardInterrupt()
        for failure in failures:
            if (known := failure.user_failure_data) and known.description:
                exit_code = known.metadata.get("exit_code")
                is_input = exit_code is None or exit_code.value == InputError.exit_code
                return (InputError if is_input else PricetrailError)(known.description)
        causes = [(each.error.cause or each.error).message for each in failures if each.error]
        cause = redact(causes[0].strip(), self.settings.secrets()) if causes else "it did not start"
        return PricetrailError(f"Dagster run {result.run_id} failed: {cause}")


def _was_interrupted(run: dg.DagsterRun) -> bool:
    """A signal between two steps fails the run, where one inside a step cancels it."""
    is_cut_short = run.tags.get(tags.FAILURE_REASON) == "UNEXPECTED_TERMINATION"
    return is_cut_short or run.status is dg.DagsterRunStatus.CANCELED


def _is_worth_waiting_for(backlog: Backlog) -> bool:
    """Work that another run holds may hand more on, or come back."""
    is_soon = backlog.next_due_secs is not None and backlog.next_due_secs <= PATIENCE_SECS
    return is_soon or backlog.processing > 0
