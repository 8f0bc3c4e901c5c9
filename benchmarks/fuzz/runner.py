"""Runs cases in a child process, so that a hang or a crash in C is a find like any other."""

import multiprocessing
import resource
import signal
import sys
import time
import traceback
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from multiprocessing.connection import Connection
from pathlib import Path
from random import Random

import psutil

from benchmarks.fuzz.mutations import mutate
from benchmarks.fuzz.targets import Target


@dataclass(frozen=True)
class Caps:
    """For one case. Memory is what it may add to the process, and is capped only on Linux."""

    cpu_secs: float = 5
    cpu_secs_per_mb: float = 8
    memory_mb: int = 512


@dataclass(frozen=True)
class Fuzzing:
    target: Target
    inputs: Sequence[bytes]
    seed: int
    caps: Caps = Caps()

    def case(self, number: int) -> tuple[bytes, Random]:
        dice = Random(f"{self.seed}:{number}")
        return mutate(dice, self.inputs), dice


@dataclass
class Report:
    cases: int = 0
    cpu_secs: float = 0
    slowest_secs: float = 0
    # The numbers of the cases that failed, by how they did.
    finds: dict[str, list[int]] = field(default_factory=dict)

    def add(self, fault: str | None, secs: float) -> None:
        if fault:
            self.finds.setdefault(fault, []).append(self.cases)
        self.cases += 1
        self.cpu_secs += secs
        self.slowest_secs = max(self.slowest_secs, secs)


def fuzz(fuzzing: Fuzzing, cases: int) -> Report:
    report, context = Report(), multiprocessing.get_context("fork")
    while report.cases < cases:
        receiver, sender = context.Pipe(duplex=False)
        child = context.Process(target=_try, args=(fuzzing, range(report.cases, cases), sender))
        child.start()
        sender.close()
        with receiver, suppress(EOFError):
            while True:
                report.add(*receiver.recv())
        child.join()
        if child.exitcode == -signal.SIGPROF:
            report.add("passed the cap on time", 0)
        elif child.exitcode:
            report.add(f"ended the process with {child.exitcode}", 0)
    return report


def _try(fuzzing: Fuzzing, numbers: range, results: Connection) -> None:
    caps = fuzzing.caps
    if sys.platform == "linux":
        most = psutil.Process().memory_info().vms + caps.memory_mb * 2**20
        resource.setrlimit(resource.RLIMIT_AS, (most, most))
    for number in numbers:
        data, dice = fuzzing.case(number)
        began, fault = time.process_time(), None
        # Nothing handles the timer's signal, so it ends the process wherever that is.
        signal.setitimer(signal.ITIMER_PROF, caps.cpu_secs + caps.cpu_secs_per_mb * len(data) / 1e6)
        try:
            fuzzing.target.read(data, dice)
        except Exception as error:
            place = traceback.extract_tb(error.__traceback__)[-1]
            fault = f"{type(error).__name__} at {Path(place.filename).name}:{place.lineno}"
            fault += f" ({error})" * isinstance(error, AssertionError)
        signal.setitimer(signal.ITIMER_PROF, 0)
        results.send((fault, time.process_time() - began))
