"""Opens the Dagster instance, with its history in Pricetrail's database and its logs in the home.

dagster.yaml names the classes here, because YAML cannot say "DATABASE_URL, or else start the
private server", nor "under PRICETRAIL_HOME". Users' copies of it rely on this module's path.
"""

from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from copy import copy
from typing import Any

import dagster as dg
import sqlalchemy as sa
from dagster_postgres import DagsterPostgresStorage, PostgresRunStorage, PostgresScheduleStorage
from packaging.version import Version
from sqlalchemy.dialects import plugins

from pipeline_defs.config.settings import Settings, load_settings
from pipeline_defs.db.database import database_url, open_database, restart_server_if_down
from pipeline_defs.db.locks import Lock, lock_until_commit
from pipeline_defs.orchestration.internals import (
    ConfigurableClass,
    ConfigurableClassData,
    DagsterStorage,
    LocalComputeLogManager,
    set_pool_limit,
)
from pipeline_defs.orchestration.processes.services import NO_COMPUTE_LOGS, write_dagster_home

# A schema of its own, so that Dagster's migrations and ours never meet.
SCHEMA = "pricetrail_dagster"

_storages: dict[tuple[object, ...], DagsterPostgresStorage] = {}
_engines: list[sa.Engine] = []


@contextmanager
def open_instance(settings: Settings, *, for_ui: bool = False) -> Iterator[dg.DagsterInstance]:
    """The instance that `run`, `up` and `dagster dev` share.

    Only the UI gets compute logs: for a run in this process they would capture the terminal.
    """
    overrides = {} if for_ui else {"compute_logs": NO_COMPUTE_LOGS}
    home = write_dagster_home(settings)
    try:
        with dg.DagsterInstance.local_temp(str(home), overrides) as instance:
            size_extraction_pool(instance, settings)
            yield instance
    finally:
        _storages.clear()
        while _engines:
            _engines.pop().dispose()


def size_extraction_pool(instance: dg.DagsterInstance, settings: Settings) -> None:
    """YAML can give a pool a default limit only, so the setting is applied here."""
    set_pool_limit(instance, "extraction", settings.max_concurrent_extractions)


class PricetrailStorage(DagsterStorage[dg.DagsterInstance], ConfigurableClass):
    """dagster-postgres, on the product's database.

    Dagster opens an instance for each sensor tick, so a process connects once and shares that.
    """

    def __init__(self, settings: Settings, inst_data: ConfigurableClassData | None = None) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        if settings.database_key not in _storages:
            _storages[settings.database_key] = _open(settings)
        stock = _storages[settings.database_key]
        # Copies, since each can belong to one instance only.
        self._runs = copy(stock.run_storage)
        self._events = copy(stock.event_log_storage)
        self._schedules = copy(stock.schedule_storage)
        self._inst_data = inst_data

    @classmethod
    def config_type(cls) -> dict[str, Any]:
        return {}

    @classmethod
    def from_config_value(
        cls, inst_data: ConfigurableClassData | None, config_value: Mapping[str, Any]
    ) -> "PricetrailStorage":
        return cls(load_settings(), inst_data)

    @property
    def inst_data(self) -> ConfigurableClassData | None:
        return self._inst_data

    @property
    def run_storage(self) -> Any:
        return self._runs

    @property
    def event_log_storage(self) -> Any:
        return self._events

    @property
    def schedule_storage(self) -> Any:
        return self._schedules


class PricetrailComputeLogs(LocalComputeLogManager):
    """Keeps runs' output in the home. Bare `dagster dev` would use a folder that it deletes."""

    @classmethod
    def config_type(cls) -> dict[str, Any]:
        return {}

    @classmethod
    def from_config_value(
        cls, inst_data: ConfigurableClassData | None, config_value: object
    ) -> "PricetrailComputeLogs":
        return cls(str(load_settings().data_folder / "dagster" / "storage"), inst_data=inst_data)


class EnginePlugin(sa.engine.CreateEnginePlugin):
    """Gives each engine that dagster-postgres makes a pool, and the schema.

    The schema is set after connecting, since PgBouncer refuses it as a start-up option.
    """

    def __init__(self, url: sa.URL, kwargs: dict[str, Any]) -> None:
        # Room for the daemon's threads, which all wake together. A run opens only what it uses.
        kwargs.update(poolclass=sa.QueuePool, pool_size=4, max_overflow=24, pool_pre_ping=True)

    def update_url(self, url: sa.URL) -> sa.URL:
        return url

    def engine_created(self, engine: sa.Engine) -> None:
        # First, because SQLAlchemy's own listener reads the default schema.
        sa.event.listen(engine, "connect", _set_up_session, insert=True)
        restart_server_if_down(engine, load_settings())
        _engines.append(engine)


def _set_up_session(connection: sa.engine.interfaces.DBAPIConnection, _: object) -> None:
    connection.cursor().execute(f"SET search_path = {SCHEMA}; SET TIME ZONE 'UTC'")
    connection.commit()


def _open(settings: Settings) -> DagsterPostgresStorage:
    plugins.register(SCHEMA, __name__, EnginePlugin.__name__)
    # Dagster's NOTIFY fails with psycopg 3.
    url = database_url(settings).set(drivername="postgresql+psycopg2")
    text = url.update_query_dict({"plugin": SCHEMA}).render_as_string(hide_password=False)
    with closing(open_database(settings)) as db, db.begin() as conn:
        _prepare_schema(conn, text)
    return DagsterPostgresStorage(text, should_autocreate_tables=False)


def _prepare_schema(conn: sa.Connection, url: str) -> None:
    """Creates or upgrades Dagster's tables. The schema's comment says which Dagster last did."""
    lock_until_commit(conn, Lock.DAGSTER_SCHEMA)
    written_by = conn.scalar(
        sa.select(sa.func.obj_description(sa.func.to_regnamespace(SCHEMA), "pg_namespace"))
    )
    if written_by and Version(written_by) >= Version(dg.__version__):
        return
    with conn.engine.begin() as other:
        if not written_by and not _holds_runs(other):
            # Dagster creates its tables one by one, and a kill may have left some of them.
            other.execute(sa.schema.DropSchema(SCHEMA, cascade=True, if_exists=True))
        other.execute(sa.schema.CreateSchema(SCHEMA, if_not_exists=True))
    DagsterPostgresStorage(url)  # Creates what is missing.
    if written_by:
        PostgresRunStorage(url).upgrade()
        PostgresScheduleStorage(url).migrate()
    conn.execute(sa.text(f"COMMENT ON SCHEMA {SCHEMA} IS '{dg.__version__}'"))
    for engine in _engines:
        engine.dispose()


def _holds_runs(conn: sa.Connection) -> bool:
    runs = sa.table("runs", schema=SCHEMA)
    exists = sa.inspect(conn).has_table(runs.name, SCHEMA)
    return exists and bool(conn.scalar(sa.select(sa.exists().select_from(runs))))
