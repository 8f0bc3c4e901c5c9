"""Configures and starts Dagster's long-running processes: its code server, daemon and workers.

It does not import Dagster, which takes seconds, so that a command can start them at once.
"""

import hashlib
import os
import socket
import subprocess
import sys
import tempfile
import time
import zlib
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil
import yaml

from pipeline_defs.config.settings import DOTENV_IS_READ, Settings, read_variables

_MODULE = "pipeline_defs.definitions"
# As in workspace.yaml. Dagster stores each schedule's state, and so Pause, under this name.
_LOCATION = "pricetrail"
_CELERY = (sys.executable, "-m", "celery", "--app", "dagster_celery.app")
_CELERY_LAUNCHER = {
    "module": "dagster_celery.launcher",
    "class": "CeleryRunLauncher",
    # Celery itself reads CELERY_BROKER_URL and CELERY_RESULT_BACKEND, so neither is written down.
    "config": {"default_queue": "dagster"},
}
# Every process that we start inherits this variable. It finds them all again, even the orphans
# of a supervisor that was killed.
_MARK = "PRICETRAIL_SUPERVISED"
NO_COMPUTE_LOGS = {
    "module": "pipeline_defs.orchestration.internals",
    "class": "NoOpComputeLogManager",
}


@dataclass(frozen=True)
class ServiceCommand:
    name: str
    command: tuple[str, ...]
    folder: Path


class DagsterServices:
    """With a `code_socket`, one code server serves them all. Without, Dagster starts its own.

    Either way it listens on a unix socket, never on a port.
    """

    def __init__(self, settings: Settings, code_socket: Path | None = None) -> None:
        self.settings, self.code_socket = settings, code_socket
        self._home = write_dagster_home(settings)
        style = "json" if settings.log_format == "json" else "colored"
        self._logging = ("--log-level", "warning", "--log-format", style)
        # One for each home on each machine.
        self._node = f"pricetrail-{zlib.crc32(bytes(self._home)):x}@{socket.gethostname()}"
        _export_settings(settings, self._home)

    def code_server(self) -> ServiceCommand:
        """It starts the runs, so it keeps the working directory for the user's relative paths."""
        command = (sys.executable, "-m", "dagster", "api", "grpc", "-m", _MODULE, *self._logging)
        place = ("--socket", str(self.code_socket), "--location-name", _LOCATION)
        return ServiceCommand(
            "code server", (*command, *place, "--empty-working-directory"), Path.cwd()
        )

    def daemon(self) -> ServiceCommand:
        command = (sys.executable, "-m", "dagster._daemon", "run", *self._logging)
        # Dagster lets a `.env` in the daemon's folder override the environment.
        folder = self._home if self.code_socket else Path.cwd()
        return ServiceCommand("daemon", (*command, "--workspace", str(self.workspace())), folder)

    def worker(self, concurrency: int) -> ServiceCommand:
        command = (*_CELERY, "worker", "--queues", "dagster", "--hostname", self._node)
        # A worker that took runs ahead of its free processes would leave others idle.
        load = ("--concurrency", str(concurrency), "--prefetch-multiplier", "1")
        # Imported before it forks, so that its processes share one copy.
        code = ("--include", "pipeline_defs.orchestration.project")
        return ServiceCommand(
            "worker", (*command, *load, *code, "--loglevel", "warning"), Path.cwd()
        )

    def worker_ping(self) -> ServiceCommand:
        target = ("--destination", self._node, "--timeout", "10")
        return ServiceCommand("ping", (*_CELERY, "inspect", "ping", *target), Path.cwd())

    def workspace(self) -> Path:
        """The file that tells the daemon and the UI where the definitions are."""
        if self.code_socket:
            path = self.code_socket.with_name("workspace.yaml")
            kind, place = "grpc_server", {"socket": str(self.code_socket)}
        else:
            path = self._home / "workspace.yaml"
            kind, place = "python_module", {"module_name": _MODULE}
        _write_yaml(path, {"load_from": [{kind: place | {"location_name": _LOCATION}}]})
        return path


class ChildProcesses:
    """The processes that `up` starts for one database, and all their descendants."""

    def __init__(self, home: Path, database: str) -> None:
        self._mark = hashlib.sha256(f"{home} {database}".encode()).hexdigest()
        self.started: dict[ServiceCommand, subprocess.Popen[bytes]] = {}

    def spawn(self, service: ServiceCommand) -> None:
        self.started[service] = subprocess.Popen(
            service.command,
            cwd=service.folder,
            env={**os.environ, _MARK: self._mark},
            stdin=subprocess.DEVNULL,
            stdout=sys.stderr,
            # Out of reach of Ctrl-C, so that they stop in our order.
            start_new_session=True,
        )

    def find_all(self) -> list[psutil.Process]:
        processes = psutil.process_iter(["environ", "cmdline"], ad_value={})
        return [each for each in processes if each.info["environ"].get(_MARK) == self._mark]

    def kill_all(self) -> None:
        while found := self.find_all():
            for process in found:
                with suppress(psutil.NoSuchProcess):
                    process.kill()
            time.sleep(0.05)
        for child in self.started.values():
            child.wait()


def write_dagster_home(settings: Settings) -> Path:
    """A DAGSTER_HOME with the project's dagster.yaml in it, set for Celery if there is a broker."""
    config = yaml.safe_load((Path(__file__).parents[1] / "dagster.yaml").read_text())
    if settings.celery_broker_url:
        # Workers share no folder with the UI, so their output stays on their own standard error.
        config |= {"run_launcher": _CELERY_LAUNCHER, "compute_logs": NO_COMPUTE_LOGS}
    home = settings.data_folder / "dagster"
    home.mkdir(mode=0o700, parents=True, exist_ok=True)
    _write_yaml(home / "dagster.yaml", config)
    return home


def _write_yaml(path: Path, content: object) -> None:
    """Renamed into place, since another command or container may be reading or writing it."""
    with tempfile.NamedTemporaryFile("w", dir=path.parent, delete=False) as draft:
        yaml.safe_dump(content, draft)
    Path(draft.name).replace(path)


def _export_settings(settings: Settings, dagster_home: Path) -> None:
    """For Dagster here and in child processes: `.env`, and absolute paths."""
    os.environ.update(read_variables() | dict(os.environ))
    for name, field in Settings.model_fields.items():
        if isinstance(value := getattr(settings, name), Path):
            os.environ[str(field.alias)] = str(value)
    os.environ.update({"DAGSTER_HOME": str(dagster_home), DOTENV_IS_READ: "1"})
    if broker := settings.celery_broker_url:
        # Run monitoring asks the backend how each run is, and fails one that it cannot find.
        backend = settings.celery_result_backend or broker
        os.environ["CELERY_RESULT_BACKEND"] = backend.get_secret_value()
