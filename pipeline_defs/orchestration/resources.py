"""Dagster resources: the database, the run's queue worker, and a client for each outside service.

A field has the name of its setting. A secret is an `EnvVar`, so Dagster never stores or shows it.
"""

import atexit
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Self, TypeVar

import dagster as dg
from pydantic import Field, SecretStr

from pipeline_defs.clients.gemini.client import GeminiClient
from pipeline_defs.clients.places import PlacesClient
from pipeline_defs.clients.sheets.client import SheetsClient
from pipeline_defs.clients.web.client import WebClient
from pipeline_defs.clients.wikidata import WikidataClient
from pipeline_defs.config.settings import Settings
from pipeline_defs.db.database import Database, open_database
from pipeline_defs.orchestration import tags
from pipeline_defs.orchestration.runs.liveness import run_lock
from pipeline_defs.orchestration.runs.stopping import StopCondition, interruptible
from pipeline_defs.work.worker import Worker

_T = TypeVar("_T")

# Waiting this long for a site's rate limit or a backoff costs less than another run would.
_MAX_WAIT_SECS = 10

_databases: dict[tuple[object, ...], Database] = {}


def shared_database(settings: Settings) -> Database:
    """One connection pool a process, since sensors tick every few seconds."""
    if settings.database_key not in _databases:
        _databases[settings.database_key] = db = open_database(settings)
        atexit.register(db.close)
    return _databases[settings.database_key]


class _Resource(dg.ConfigurableResource[_T]):
    defaults: dg.ResourceDependency[Settings]

    @classmethod
    def from_settings(cls, settings: Settings, **dependencies: Any) -> Self:
        fields = {name: _field(name, value) for name, value in settings if name in cls.model_fields}
        return cls(defaults=settings, **fields, **dependencies)

    def settings(self) -> Settings:
        """The project's settings, with this resource's fields in place of theirs."""
        fields = {name: value for name, value in self if name in Settings.model_fields}
        return Settings.model_validate(dict(self.defaults) | fields)


class PostgresResource(_Resource["PostgresResource"]):
    """The product's database, migrated on first use."""

    database_url: str | None = Field(default=None, description="Without it, the private server.")

    def database(self) -> Database:
        return shared_database(self.settings())


class WorkerResource(_Resource[Worker]):
    """Drains the queue for one run. Every step takes it: its lock shows that the run is alive."""

    postgres: dg.ResourceDependency[PostgresResource]
    lease_secs: float = Field(description="How long a claim on work lasts unless it is renewed.")
    fetch_concurrency: int = Field(description="How many items a stage works on at once.")

    @contextmanager
    def yield_for_execution(self, context: dg.InitResourceContext) -> Iterator[Worker]:
        db, settings = self.postgres.database(), self.settings()
        run, instance, log = context.run, context.instance, context.log
        if not (run and instance and log):
            raise dg.DagsterInvariantViolationError("A worker exists only within a run.")
        max_wait_secs = float(run.tags.get(tags.MAX_WAIT_SECS, _MAX_WAIT_SECS))
        should_stop = StopCondition(db, instance, run.run_id, log)
        with run_lock(db, instance, run.run_id), interruptible(instance, run.run_id):
            yield Worker(db, settings, run.run_id, max_wait_secs, should_stop=should_stop)


class SheetsResource(_Resource["SheetsResource"]):
    """Spreadsheet files, and Google Sheets by service account, API key or shared link."""

    google_application_credentials: str | None = Field(default=None, description="A key's path.")
    google_sheets_api_key: str | None = None

    def client(self) -> SheetsClient:
        return SheetsClient(self.settings())


class WebResource(_Resource["WebResource"]):
    """Websites, within their robots.txt and the rate limit that all runs share."""

    postgres: dg.ResourceDependency[PostgresResource]
    host_delay_secs: float = Field(description="The minimum time between two requests to a site.")
    proxy: str | None = None

    def client(self) -> WebClient:
        return WebClient(self.settings(), self.postgres.database())


class GeminiResource(_Resource["GeminiResource"]):
    """Gemini, within the quota that all runs share. Without a key it is never asked."""

    postgres: dg.ResourceDependency[PostgresResource]
    gemini_api_key: str | None = None
    gemini_model: str
    gemini_rpm: int = Field(description="Requests a minute.")
    gemini_rpd: int = Field(description="Requests a day.")

    def client(self) -> GeminiClient:
        return GeminiClient(self.settings(), self.postgres.database())


class WikidataResource(_Resource["WikidataResource"]):
    """Wikidata, which knows the official websites of many companies."""

    postgres: dg.ResourceDependency[PostgresResource]
    wikidata_contact: str | None = Field(default=None, description="Sent in the User-Agent.")

    def client(self) -> WikidataClient:
        return WikidataClient(self.settings(), self.postgres.database())


class PlacesResource(_Resource["PlacesResource"]):
    """Google Places, for leads to companies' websites. Without a key it is never asked."""

    postgres: dg.ResourceDependency[PostgresResource]
    google_maps_api_key: str | None = None
    places_monthly_limit: int

    def client(self) -> PlacesClient:
        return PlacesClient(self.settings(), self.postgres.database())


def build_resources(settings: Settings, overrides: Mapping[str, object]) -> dict[str, object]:
    postgres = overrides.get("postgres") or PostgresResource.from_settings(settings)
    return {
        "postgres": postgres,
        "worker": WorkerResource.from_settings(settings, postgres=postgres),
        "sheets": SheetsResource.from_settings(settings),
        "web": WebResource.from_settings(settings, postgres=postgres),
        "gemini": GeminiResource.from_settings(settings, postgres=postgres),
        "wikidata": WikidataResource.from_settings(settings, postgres=postgres),
        "places": PlacesResource.from_settings(settings, postgres=postgres),
        # Assets hand nothing to each other, so nothing needs a folder.
        "io_manager": dg.mem_io_manager,
        **overrides,
    }


def export_secrets(settings: Settings) -> None:
    """`EnvVar` reads only the environment, and settings also come from `.env`."""
    for name, value in settings:
        if isinstance(value, SecretStr):
            os.environ[_variable(name)] = value.get_secret_value()


def _field(name: str, value: object) -> object:
    if isinstance(value, SecretStr):
        return dg.EnvVar(_variable(name))
    return str(value) if isinstance(value, Path) else value


def _variable(name: str) -> str:
    return str(Settings.model_fields[name].alias)
