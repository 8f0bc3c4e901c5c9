"""The product's database, and the queue in it."""

from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from datetime import datetime

import dagster as dg
from pydantic import PrivateAttr

from pipeline_defs.db.database import Database, open_database
from pipeline_defs.logs import configure_logging
from pipeline_defs.orchestration import tags
from pipeline_defs.orchestration.liveness import run_lock
from pipeline_defs.settings import Settings, load_settings
from pipeline_defs.stages import Stage
from pipeline_defs.work.holds import PAUSED_STAGES, paused_since
from pipeline_defs.work.worker import Worker

# Staying this long for a site's pace or a back-off costs less than another run would.
_PATIENCE_SECS = 10

# Sensors tick every few seconds, all in one process. They keep their connections.
_sensor_databases: dict[tuple[object, ...], Database] = {}


class PostgresResource(dg.ConfigurableResource["PostgresResource"]):
    """Postgres at DATABASE_URL, or else the private server, started and migrated on first use."""

    _settings: Settings = PrivateAttr()
    _database: Database = PrivateAttr()
    _run: dg.RunRecord | None = PrivateAttr(default=None)

    @contextmanager
    def yield_for_execution(self, context: dg.InitResourceContext) -> Iterator["PostgresResource"]:
        self._settings = load_settings()
        configure_logging(self._settings)
        with ExitStack() as stack:
            if context.run and context.instance:
                self._database = stack.enter_context(closing(open_database(self._settings)))
                self._run = context.instance.get_run_record_by_id(context.run.run_id)
                stack.enter_context(run_lock(self._database, context.instance, context.run.run_id))
            else:
                self._database = sensor_database(self._settings)
            yield self

    def settings(self) -> Settings:
        return self._settings

    def database(self) -> Database:
        return self._database

    def worker(self) -> Worker:
        if self._run is None:
            return Worker(self._database, self._settings)
        record = self._run

        def is_held(stage: Stage) -> bool:
            return stage in PAUSED_STAGES and _holds(self._database.transact(paused_since), record)

        run = record.dagster_run
        patience_secs = float(run.tags.get(tags.PATIENCE_SECS, _PATIENCE_SECS))
        return Worker(self._database, self._settings, run.run_id, patience_secs, is_held=is_held)


def close_sensor_databases() -> None:
    while _sensor_databases:
        _sensor_databases.popitem()[1].close()


def sensor_database(settings: Settings) -> Database:
    if settings.database_key not in _sensor_databases:
        _sensor_databases[settings.database_key] = open_database(settings)
    return _sensor_databases[settings.database_key]


def _holds(paused_at: datetime | None, record: dg.RunRecord) -> bool:
    """Pause holds every run but those that a person ordered after it."""
    run_tags = record.dagster_run.tags
    if paused_at is None or tags.COMMAND in run_tags:
        return False
    is_automatic = tags.SCHEDULE in run_tags or tags.SENSOR in run_tags
    return is_automatic or record.create_timestamp < paused_at
