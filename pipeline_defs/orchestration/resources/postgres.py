"""The product's database, and the queue in it."""

from collections.abc import Iterator
from contextlib import closing, contextmanager

import dagster as dg
from pydantic import PrivateAttr

from pipeline_defs.db.database import Database, open_database
from pipeline_defs.logs import configure_logging
from pipeline_defs.settings import Settings, load_settings
from pipeline_defs.work.worker import Worker


class PostgresResource(dg.ConfigurableResource["PostgresResource"]):
    """Postgres at DATABASE_URL, or else the private server, started and migrated on first use."""

    _settings: Settings = PrivateAttr()
    _database: Database = PrivateAttr()
    _run_id: str | None = PrivateAttr()

    @contextmanager
    def yield_for_execution(self, context: dg.InitResourceContext) -> Iterator["PostgresResource"]:
        self._settings = load_settings()
        self._run_id = context.run.run_id if context.run else None
        configure_logging(self._settings)
        with closing(open_database(self._settings)) as self._database:
            yield self

    def settings(self) -> Settings:
        return self._settings

    def database(self) -> Database:
        return self._database

    def worker(self) -> Worker:
        return Worker(self._database, self._settings, self._run_id)
