"""The product's database, and the queue in it."""

from collections.abc import Iterator
from contextlib import closing, contextmanager

import dagster as dg
from pydantic import PrivateAttr

from pipeline_defs.db.database import Database, open_database
from pipeline_defs.logs import configure_logging
from pipeline_defs.orchestration import tags
from pipeline_defs.orchestration.holding import RunHolds
from pipeline_defs.orchestration.liveness import run_lock
from pipeline_defs.settings import Settings, load_settings
from pipeline_defs.work.worker import Worker

# Staying this long for a site's pace or a back-off costs less than another run would.
_PATIENCE_SECS = 10

# Sensors tick every few seconds, all in one process. They keep their connections.
_sensor_databases: dict[tuple[object, ...], Database] = {}


class PostgresResource(dg.ConfigurableResource["PostgresResource"]):
    """Postgres at DATABASE_URL, or else the private server, started and migrated on first use."""

    _worker: Worker = PrivateAttr()

    @contextmanager
    def yield_for_execution(self, context: dg.InitResourceContext) -> Iterator["PostgresResource"]:
        settings, run, instance = load_settings(), context.run, context.instance
        configure_logging(settings)
        if run is None or instance is None:
            self._worker = Worker(sensor_database(settings), settings)
            yield self
            return
        with closing(open_database(settings)) as db, run_lock(db, instance, run.run_id):
            patience_secs = float(run.tags.get(tags.PATIENCE_SECS, _PATIENCE_SECS))
            is_held = RunHolds(db, instance, run.run_id)
            self._worker = Worker(db, settings, run.run_id, patience_secs, is_held=is_held)
            yield self

    def settings(self) -> Settings:
        return self._worker.settings

    def database(self) -> Database:
        return self._worker.db

    def worker(self) -> Worker:
        return self._worker


def close_sensor_databases() -> None:
    while _sensor_databases:
        _sensor_databases.popitem()[1].close()


def sensor_database(settings: Settings) -> Database:
    if settings.database_key not in _sensor_databases:
        _sensor_databases[settings.database_key] = open_database(settings)
    return _sensor_databases[settings.database_key]
