"""Plays the days in a Postgres of its own, and has the result judged."""

import math
import os
import sys
import time
from collections import Counter
from contextlib import ExitStack, closing
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path
from random import Random

import sqlalchemy as sa

from benchmarks.faults import audit
from benchmarks.faults.injector import FaultInjector, Injection, StuckError
from benchmarks.faults.plans import Plan
from benchmarks.faults.services import Services
from benchmarks.faults.sites import Websites
from benchmarks.faults.steps import CORRECTIONS, STEPS
from benchmarks.faults.truth import Ledger, true_ledger
from benchmarks.harness import scratch_database
from pipeline_defs.config.stages import Stage
from pipeline_defs.db.tables.base import metadata
from pipeline_defs.runtime.clock import system_clock

_MOST_DAYS = 14
# Dagster's runs are not cleared up in the first seconds after a restart of Postgres.
_SETTLED = "SELECT pg_sleep_until(pg_postmaster_start_time() + interval '11 seconds')"


@dataclass(frozen=True)
class Outcome:
    days: int
    injected: Counter[Injection]
    served: Counter[str]
    exits: Counter[int]
    verdicts: list[audit.Verdict]
    repeated_messages: int
    problems: list[str]


def hold_trial(plan: Plan, logs: Path | None) -> Outcome:
    with ExitStack() as stack:
        websites = stack.enter_context(closing(Websites(plan.story, plan.endless_drips)))
        services = Services(plan.story, websites, stack)
        variables = _variables(plan) | services.variables()
        settings, db = stack.enter_context(scratch_database(**variables))
        random = Random(plan.story.seed)
        injector = stack.enter_context(
            closing(FaultInjector(settings, db, random, logs or settings.home))
        )
        problems = []
        try:
            for day in range(_MOST_DAYS):
                db.transact(_age_by_a_day)
                websites.begin(day)
                services.begin(day)
                _play_day(plan, injector, day)
                is_over = day + 1 >= plan.days and injector.injected == Counter(plan.injections)
                if is_over or injector.crashes:
                    break
            if plan.has_commands:
                db.transact(lambda conn: conn.execute(sa.text(_SETTLED)))
                injector.run_undisturbed()
        except StuckError as error:
            problems.append(str(error))
        if not_injected := Counter(plan.injections) - injector.injected:
            problems.append(f"These injections found no work to interrupt: {list(not_injected)}")

        truth = true_ledger(plan.story, day, websites.origin)
        checks = audit.RESULTS + audit.LEFTOVERS + audit.DAGSTERS_LEFTOVERS * plan.has_commands
        verdicts = [db.transact(audit.judge, check, truth, day) for check in checks]
        repeats = len(services.messages) - len(set(services.messages))
        problems += injector.crashes + _delivery_problems(
            truth, services, injector.injected, repeats
        )
        served = websites.served + services.served
        return Outcome(
            day + 1, injector.injected, served, injector.exits, verdicts, repeats, problems
        )


def _variables(plan: Plan) -> dict[str, str]:
    # Small batches keep the work going for long enough to be interrupted more than once.
    batches = {f"{stage.name}_SCHEDULER_BATCH_SIZE": "4" for stage in Stage}
    # The test suite's network guard is on the path, and must reach the workers too.
    paths = [os.environ.get("PYTHONPATH"), str(Path(__file__).parents[2])]
    return batches | {
        "PYTHONPATH": os.pathsep.join(filter(None, paths)),
        "PRICETRAIL_FETCH_CONCURRENCY": "4",
        "PRICETRAIL_LEASE_SECS": str(plan.lease_secs),
        "PRICETRAIL_GUESS_WEBSITES": "false",
        "PRICETRAIL_SCREENSHOTS": "true",
        # No real day may begin while the trial runs.
        "SCHEDULER_HOUR": str(system_clock().hour),
        # A killed request keeps its slot for 75 s, which the trial would only sit out.
        "MAX_CONCURRENT_EXTRACTIONS": "200",
        "GEMINI_RPM": "100000",
        "GEMINI_RPD": "100000",
    }


def _play_day(plan: Plan, injector: FaultInjector, day: int) -> None:
    began = time.monotonic()
    left = list((Counter(plan.injections) - injector.injected).elements())
    plan.story.random("injections", day).shuffle(left)
    if day == plan.story.sheets_down_on:  # `pricetrail run` ends at a sheet that it cannot read.
        left = [injection for injection in left if not injection.is_on_command]
    if day == 0:  # No price has changed yet.
        left = [injection for injection in left if injection.step not in (CORRECTIONS, Stage.ALERT)]
    for step in STEPS:
        injections = [injection for injection in left if injection.step == step]
        # The last day is kept for those that miss.
        share = math.ceil(len(injections) / max(1, plan.days - 1 - day))
        injector.play(step, injections[:share])
    progress = f"{injector.injected.total()} of {len(plan.injections)} injections"
    print(f"Day {day + 1}: {progress}, {time.monotonic() - began:.0f} s", file=sys.stderr)


def _age_by_a_day(conn: sa.Connection) -> None:
    """`pricetrail run` goes by the real clock, so a day passes by moving all stored times back."""
    for table in metadata.sorted_tables:
        times = [column for column in table.c if isinstance(column.type, sa.DateTime)]
        if times:
            conn.execute(table.update().values({at: at - timedelta(days=1) for at in times}))


def _delivery_problems(
    truth: Ledger, services: Services, injected: Counter[Injection], repeats: int
) -> list[str]:
    """A webhook cannot share a transaction, so a fault just after sending repeats the message."""
    due = {(day, name) for day, name, _ in truth["alerts"]}
    received = {(day, title.partition(":")[0]) for day, title in services.messages}
    faults = sum(count for injection, count in injected.items() if injection.step == Stage.ALERT)
    problems = []
    if due != received:
        problems.append(f"The webhook's messages differ from the alerts in {due ^ received}.")
    if repeats > faults:
        problems.append(
            f"{repeats} messages came again, after only {faults} faults to their sender."
        )
    return problems
