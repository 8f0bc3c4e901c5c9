"""The two kinds of process that the trial injects faults into, and a way to kill Postgres."""

import multiprocessing
import subprocess
import sys
from abc import ABC, abstractmethod
from contextlib import suppress
from functools import cache
from pathlib import Path

import psutil

from benchmarks.faults import steps
from pipeline_defs.config.settings import Settings
from pipeline_defs.config.stages import Stage
from pipeline_defs.db.server import PrivateServer
from pipeline_defs.orchestration.jobs import asset_of
from pipeline_defs.orchestration.project import build_definitions

WORKER_PREFIX = "worker-"

# What the stages import late is loaded once too, before the forks.
_PRELOADED = [
    steps.__name__,
    "apprise",
    "pipeline_defs.clients.gemini.api",
    "pipeline_defs.clients.sheets.google",
]


class Process(ABC):
    def __init__(self, name: str, pid: int, log: Path) -> None:
        self.name, self.pid, self.log = name, pid, log

    @abstractmethod
    def exit_code(self) -> int | None:
        """None while it runs."""

    @abstractmethod
    def wait(self) -> None:
        """Until it has ended."""

    def signal(self, number: int) -> None:
        if self.exit_code() is None:
            with suppress(psutil.NoSuchProcess):
                psutil.Process(self.pid).send_signal(number)


class LightWorker(Process):
    """Forked after the imports, so that it starts in a moment. Its name is its run id."""

    def __init__(self, number: int, step: str, settings: Settings, logs: Path) -> None:
        name, log = f"{WORKER_PREFIX}{number}", logs / f"{number:04}-{step}.log"
        context = multiprocessing.get_context("forkserver")
        context.set_forkserver_preload(_PRELOADED)
        self._process = context.Process(target=steps.work, args=(step, settings, name, log))
        self._process.start()
        super().__init__(name, self._process.pid, log)

    def exit_code(self) -> int | None:
        return self._process.exitcode

    def wait(self) -> None:
        self._process.join()


@cache
def _asset_of(step: str) -> str:
    if step == steps.INTAKE:
        return "classified_queue"
    (key,) = asset_of(Stage(step)).resolve(build_definitions(Settings()).resolve_asset_graph())
    return key.to_user_string()


class Command(Process):
    """`pricetrail run`, up to the step's asset."""

    def __init__(self, number: int, step: str | None, logs: Path) -> None:
        command = [sys.executable, "-m", "pipeline_defs", "run"]
        if step:
            command += ["--until", _asset_of(step)]
        log = logs / f"{number:04}-{step or 'all'}-run.log"
        with log.open("w") as file:
            self._process = subprocess.Popen(command, stdout=file, stderr=file)
        super().__init__("pricetrail run", self._process.pid, log)

    def exit_code(self) -> int | None:
        return self._process.poll()

    def wait(self) -> None:
        self._process.wait()


def kill_postgres(server: PrivateServer) -> None:
    """All of the trial's server at once, so that no part of it sees another go."""
    postmaster = server.process()
    assert postmaster is not None, "it has just answered"
    postmaster.suspend()
    family = [postmaster, *postmaster.children()]
    for action in (psutil.Process.suspend, psutil.Process.kill):
        for member in family:
            with suppress(psutil.NoSuchProcess):
                action(member)
