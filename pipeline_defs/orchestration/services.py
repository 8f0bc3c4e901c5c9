"""The command lines and environment of Dagster's long-running processes."""

import os
import socket
import sys
import zlib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import yaml

from pipeline_defs.settings import DOTENV_IS_READ, Settings, read_variables

_MODULE = "pipeline_defs.definitions"
# As in workspace.yaml. Dagster files each schedule's state, and so Pause, under this name.
_LOCATION = "pricetrail"
_CELERY = ("celery", "--app", "dagster_celery.app")


@dataclass(frozen=True)
class Service:
    name: str
    arguments: tuple[str, ...]
    environment: Mapping[str, str]
    folder: Path

    @property
    def command(self) -> list[str]:
        return [sys.executable, "-m", *self.arguments]


@dataclass(frozen=True)
class Services:
    """With a `code_socket`, one code server serves them all; without, each starts its own."""

    settings: Settings
    dagster_home: Path
    code_socket: Path | None = None

    def code_server(self) -> Service:
        """It starts the runs, so it stays where the user's relative paths lead from."""
        arguments: tuple[str, ...] = (
            "dagster",
            "api",
            "grpc",
            "--socket",
            str(self.code_socket),
            "-m",
            _MODULE,
        )
        arguments += ("--empty-working-directory", "--location-name", _LOCATION)
        return Service("code server", arguments + self._logging(), self._environment(), Path.cwd())

    def daemon(self) -> Service:
        return self._host("daemon", "dagster._daemon", "run")

    def webserver(self, host: str, port: int) -> Service:
        options = ("--host", host, "--port", str(port), "--dagster-log-level", "warning")
        return self._host("webserver", "dagster_webserver", *options)

    def worker(self, concurrency: int) -> Service:
        arguments: tuple[str, ...] = (*_CELERY, "worker", "--queues", "dagster")
        # A worker that took runs ahead of its free processes would leave others idle.
        arguments += ("--concurrency", str(concurrency), "--prefetch-multiplier", "1")
        arguments += ("--hostname", self._worker_name(), "--loglevel", "warning")
        return Service("worker", arguments, self._environment(), Path.cwd())

    def worker_ping(self) -> Service:
        target = ("--destination", self._worker_name(), "--timeout", "10")
        return Service(
            "ping", (*_CELERY, "inspect", "ping", *target), self._environment(), Path.cwd()
        )

    def _worker_name(self) -> str:
        """One for each home on each machine."""
        return f"pricetrail-{zlib.crc32(bytes(self.dagster_home)):x}@{socket.gethostname()}"

    def _host(self, name: str, *arguments: str) -> Service:
        arguments += ("--workspace", str(self._write_workspace(name)), *self._logging())
        # Dagster lets a `.env` in these processes' folder override the environment.
        folder = self.dagster_home if self.code_socket else Path.cwd()
        return Service(name, arguments, self._environment(), folder)

    def _logging(self) -> tuple[str, ...]:
        style = "json" if self.settings.log_format == "json" else "colored"
        return ("--log-level", "warning", "--log-format", style)

    def _write_workspace(self, name: str) -> Path:
        location: dict[str, dict[str, str]] = (
            {"grpc_server": {"socket": str(self.code_socket), "location_name": _LOCATION}}
            if self.code_socket
            else {"python_module": {"module_name": _MODULE, "location_name": _LOCATION}}
        )
        path = self.dagster_home / f"workspace-{name}.yaml"
        path.write_text(yaml.safe_dump({"load_from": [location]}))
        return path

    def _environment(self) -> dict[str, str]:
        """Ours, with `.env` read into it and paths that hold in any folder."""
        paths = {
            str(field.alias): str(value)
            for name, field in Settings.model_fields.items()
            if isinstance(value := getattr(self.settings, name), Path)
        }
        dagster = {"DAGSTER_HOME": str(self.dagster_home), "DAGSTER_DISABLE_TELEMETRY": "1"}
        if broker := self.settings.celery_broker_url:
            # Run monitoring asks the backend how each run is, and fails one that it cannot find.
            backend = self.settings.celery_result_backend or broker
            dagster["CELERY_RESULT_BACKEND"] = backend.get_secret_value()
        return {**os.environ, **read_variables(), **paths, **dagster, DOTENV_IS_READ: "1"}
