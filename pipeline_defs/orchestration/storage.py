"""Keeps Dagster's runs, events and schedules in the product's Postgres. See dagster.yaml.

Dagster's own storage connects anew for each query, and is built anew for each sensor tick. With a
dozen sensors that alone is a tenth of a core, so here each process keeps one pool.
"""

from collections.abc import Mapping
from contextlib import closing
from copy import copy
from dataclasses import dataclass
from typing import Any

import dagster as dg
import sqlalchemy as sa
from dagster._core.storage.base_storage import DagsterStorage
from dagster._core.storage.event_log.schema import AssetKeyTable, SqlEventLogStorageMetadata
from dagster._serdes import ConfigurableClass, ConfigurableClassData
from dagster_postgres import (
    DagsterPostgresStorage,
    PostgresEventLogStorage,
    PostgresRunStorage,
    PostgresScheduleStorage,
)
from packaging.version import Version

from pipeline_defs.db.database import database_url, open_database, revive_server_for
from pipeline_defs.db.locks import lock_until_commit
from pipeline_defs.settings import Settings, load_settings

# A schema of its own, so that Dagster's migrations and ours never meet.
SCHEMA = "pricetrail_dagster"


# Dagster asks Postgres's catalog, at every poll and tick, whether its newer tables and columns
# exist. `_prepare_schema` has seen to that, so the next three classes answer at once.


class _RunStorage(PostgresRunStorage):
    def has_run_stats_index_cols(self) -> bool:
        return True

    def has_backfill_id_column(self) -> bool:
        return True


class _EventLogStorage(PostgresEventLogStorage):
    has_default_pool_limit_col = True

    def has_table(self, table_name: str) -> bool:
        return table_name in SqlEventLogStorageMetadata.tables

    def _has_asset_key_col_on_connection(self, conn: sa.Connection, column_name: str) -> bool:
        return column_name in AssetKeyTable.columns


class _ScheduleStorage(PostgresScheduleStorage):
    def has_instigators_table(self) -> bool:
        return True

    def _has_instigators_table(self, conn: sa.Connection) -> bool:
        return True

    def has_built_index(self, migration_name: str) -> bool:
        return True


@dataclass(frozen=True)
class _Parts:
    engine: sa.Engine
    runs: PostgresRunStorage
    events: PostgresEventLogStorage
    schedules: PostgresScheduleStorage


_opened: dict[tuple[object, ...], _Parts] = {}


class PricetrailStorage(DagsterStorage[dg.DagsterInstance], ConfigurableClass):
    """YAML cannot say "DATABASE_URL, or else start a server", so this class takes no config."""

    def __init__(self, settings: Settings, inst_data: ConfigurableClassData | None = None) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        if settings.database_key not in _opened:
            _opened[settings.database_key] = _open(settings)
        parts = _opened[settings.database_key]
        # Copies, since each part can belong to one instance only.
        self._parts = _Parts(
            parts.engine, copy(parts.runs), copy(parts.events), copy(parts.schedules)
        )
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
    def run_storage(self) -> PostgresRunStorage:
        return self._parts.runs

    @property
    def event_log_storage(self) -> PostgresEventLogStorage:
        return self._parts.events

    @property
    def schedule_storage(self) -> PostgresScheduleStorage:
        return self._parts.schedules


def close_engines() -> None:
    while _opened:
        _opened.popitem()[1].engine.dispose()


def _open(settings: Settings) -> _Parts:
    url = database_url(settings).set(drivername="postgresql+psycopg2")
    options = f"{url.query.get('options', '')} -c search_path={SCHEMA} -c timezone=UTC"
    url = url.update_query_dict({"options": options.strip()})
    with closing(open_database(settings)) as db, db.begin() as conn:
        _prepare_schema(conn, url)
    # Room for the daemon's threads, which all wake together. A run opens only what it uses.
    engine = sa.create_engine(
        url, isolation_level="AUTOCOMMIT", pool_pre_ping=True, pool_size=8, max_overflow=24
    )
    revive_server_for(engine, settings)
    parts = _Parts(
        engine,
        _RunStorage(_text(url), should_autocreate_tables=False),
        _EventLogStorage(_text(url), should_autocreate_tables=False),
        _ScheduleStorage(_text(url), should_autocreate_tables=False),
    )
    for part in (parts.runs, parts.events, parts.schedules):
        vars(part)["_engine"] = engine
    return parts


def _prepare_schema(conn: sa.Connection, url: sa.URL) -> None:
    """Creates or upgrades Dagster's tables. The schema's comment says which Dagster last did."""
    lock_until_commit(conn, SCHEMA)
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
    DagsterPostgresStorage(_text(url))  # Creates what is missing.
    if written_by:
        PostgresRunStorage(_text(url)).upgrade()
        PostgresScheduleStorage(_text(url)).migrate()
    conn.execute(sa.text(f"COMMENT ON SCHEMA {SCHEMA} IS '{dg.__version__}'"))


def _holds_runs(conn: sa.Connection) -> bool:
    runs = sa.table("runs", schema=SCHEMA)
    exists = sa.inspect(conn).has_table(runs.name, SCHEMA)
    return exists and bool(conn.scalar(sa.select(sa.exists().select_from(runs))))


def _text(url: sa.URL) -> str:
    return url.render_as_string(hide_password=False)
