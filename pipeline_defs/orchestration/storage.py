"""Keeps Dagster's runs, events and schedules in the product's Postgres. See dagster.yaml."""

from collections.abc import Mapping
from contextlib import closing
from typing import Any

import dagster as dg
import sqlalchemy as sa
from dagster._serdes import ConfigurableClassData
from dagster_postgres import DagsterPostgresStorage, PostgresRunStorage
from packaging.version import Version

from pipeline_defs.db.database import database_url, open_database, revive_server_for
from pipeline_defs.db.locks import lock_until_commit
from pipeline_defs.settings import Settings, load_settings

# A schema of its own, so that Dagster's migrations and ours never meet.
SCHEMA = "pricetrail_dagster"

_engines: dict[tuple[object, ...], sa.Engine] = {}


class PricetrailStorage(DagsterPostgresStorage):
    """YAML cannot say "DATABASE_URL, or else start a server", so this class takes no config."""

    @classmethod
    def config_type(cls) -> dict[str, Any]:
        return {}

    @classmethod
    def from_config_value(
        cls, inst_data: ConfigurableClassData | None, config_value: Mapping[str, Any]
    ) -> "PricetrailStorage":
        engine = _engine(load_settings())
        storage = cls(_text(engine.url), should_autocreate_tables=False, inst_data=inst_data)
        # Dagster connects anew for each query, and builds its storage anew for each sensor tick.
        # One pool a process halves what an idle daemon and its database cost.
        for part in (storage.run_storage, storage.event_log_storage, storage.schedule_storage):
            vars(part)["_engine"] = engine
        return storage


def close_engines() -> None:
    while _engines:
        _engines.popitem()[1].dispose()


def _engine(settings: Settings) -> sa.Engine:
    if settings.database_key not in _engines:
        url = database_url(settings).set(drivername="postgresql+psycopg2")
        options = f"{url.query.get('options', '')} -c search_path={SCHEMA} -c timezone=UTC"
        url = url.update_query_dict({"options": options.strip()})
        with closing(open_database(settings)) as db, db.begin() as conn:
            _prepare_schema(conn, url)
        engine = sa.create_engine(
            url, isolation_level="AUTOCOMMIT", pool_pre_ping=True, pool_size=2, max_overflow=30
        )
        revive_server_for(engine, settings)
        _engines[settings.database_key] = engine
    return _engines[settings.database_key]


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
    conn.execute(sa.text(f"COMMENT ON SCHEMA {SCHEMA} IS '{dg.__version__}'"))


def _holds_runs(conn: sa.Connection) -> bool:
    runs = sa.table("runs", schema=SCHEMA)
    exists = sa.inspect(conn).has_table(runs.name, SCHEMA)
    return exists and bool(conn.scalar(sa.select(sa.exists().select_from(runs))))


def _text(url: sa.URL) -> str:
    return url.render_as_string(hide_password=False)
