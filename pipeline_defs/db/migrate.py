"""Brings a database up to the schema that this code expects."""

import importlib
import pkgutil
from collections.abc import Callable
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from pipeline_defs.db import tables
from pipeline_defs.db.locks import Lock, lock_until_commit
from pipeline_defs.db.tables.base import metadata
from pipeline_defs.runtime.errors import InputError

VERSION_TABLE = "pricetrail_version"
_MIGRATIONS = Path(__file__).parent / "migrations"


def declared_schema() -> sa.MetaData:
    """Every table, as the modules in db/tables declare it."""
    for module in pkgutil.iter_modules(tables.__path__, f"{tables.__name__}."):
        importlib.import_module(module.name)
    return metadata


def known_revisions() -> list[str]:
    """Oldest first. A migration's file name starts with its revision."""
    return sorted(path.name.partition("_")[0] for path in _MIGRATIONS.glob("versions/[0-9]*.py"))


def current_revision(conn: sa.Connection) -> str | None:
    if conn.scalar(sa.select(sa.func.to_regclass(VERSION_TABLE))) is None:
        return None
    return conn.scalar(
        sa.select(sa.column("version_num", sa.Text)).select_from(sa.table(VERSION_TABLE))
    )


def migrate(engine: sa.Engine, back_up: Callable[[str], None]) -> None:
    """Applies what is missing in one transaction, while other processes wait.

    It first calls `back_up` with the revision of a database that is about to change.
    """
    known = known_revisions()
    with engine.begin() as conn:
        if current_revision(conn) == known[-1]:
            return
    with engine.begin() as conn:
        lock_until_commit(conn, Lock.MIGRATIONS)
        revision = current_revision(conn)
        if revision is not None and revision not in known:
            raise InputError(
                f"The database was written by a newer Pricetrail (its schema is {revision}, and "
                f"this version knows up to {known[-1]}). Upgrade Pricetrail to open it."
            )
        if revision is not None and revision != known[-1]:
            back_up(revision)
        upgrade(conn)


def upgrade(conn: sa.Connection, revision: str = "head") -> None:
    # Alembic takes a quarter of a second to import, and most starts have nothing to migrate.
    from alembic import command
    from alembic.config import Config

    config = Config(attributes={"connection": conn})
    config.set_main_option("script_location", str(_MIGRATIONS).replace("%", "%%"))
    command.upgrade(config, revision)


def add_columns(table: str, *columns: sa.Column[Any]) -> None:
    """For use in a migration."""
    from alembic import op

    for column in columns:
        op.add_column(table, column)
