"""Kills, restarts, bad sites and outages, and then a count of every row. Exits 1 on a fault."""

import argparse
import sys
from collections import Counter
from pathlib import Path

from benchmarks.faults.injector import Fault, Injection
from benchmarks.faults.plans import full_plan, short_plan
from benchmarks.faults.steps import LOST_DATABASE, REFUSED_LATE_RESULT, STEPS
from benchmarks.faults.trial import Outcome, hold_trial
from pipeline_defs.cli.session import interrupt_on_signals

_EXAMPLES = 8


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.faults", description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--short", action="store_true", help="two days of four companies")
    parser.add_argument("--logs", type=Path, help="a folder to keep each process's log in")
    options = parser.parse_args()
    interrupt_on_signals()
    if options.logs:
        options.logs.mkdir(parents=True, exist_ok=True)
    plan = (short_plan if options.short else full_plan)(options.seed)
    outcome = hold_trial(plan, options.logs and options.logs.resolve())
    print(f"Seed {options.seed}, {outcome.days} days.\n")
    _print_injections(outcome.injected)
    _print_findings(outcome)
    has_passed = not outcome.problems and all(verdict.holds for verdict in outcome.verdicts)
    print(f"\n{'Passed' if has_passed else 'FAILED'}. The target is no row missing or surplus.")
    sys.exit(not has_passed)


def _print_injections(injected: Counter[Injection]) -> None:
    print(f"{Fault.KILL:16}{'worker':>8}{'run':>6}  Other faults")
    for step in STEPS:
        on_workers, on_runs = (
            injected[Injection(step, Fault.KILL, each)] for each in (False, True)
        )
        others = [
            injection.fault + " under `pricetrail run`" * injection.is_on_command
            for injection in injected.elements()
            if injection.step == step and injection.fault is not Fault.KILL
        ]
        print(f"{step:16}{on_workers:8}{on_runs:6}  {', '.join(others)}")


def _print_findings(outcome: Outcome) -> None:
    served = ", ".join(f"{fault}: {count}" for fault, count in sorted(outcome.served.items()))
    print(f"\nFaults served. {served}")
    print(f"Workers whose late results were refused: {outcome.exits[REFUSED_LATE_RESULT]}")
    print(f"Workers that lost the database and were started again: {outcome.exits[LOST_DATABASE]}")
    print(f"Messages that reached the webhook again: {outcome.repeated_messages}")
    print(f"\n{'Rows':16}{'true':>8}{'missing':>9}{'surplus':>9}")
    for verdict in outcome.verdicts:
        print(
            f"{verdict.name:16}{verdict.expected:8}{len(verdict.missing):9}{len(verdict.surplus):9}"
        )
        for label, rows in (("missing", verdict.missing), ("surplus", verdict.surplus)):
            for row in rows[:_EXAMPLES]:
                print(f"    {label}:", *row)
        if not verdict.sees_damage:
            print("    This check did not notice a row that was corrupted on purpose.")
    for problem in outcome.problems:
        print(problem)


if __name__ == "__main__":
    main()
