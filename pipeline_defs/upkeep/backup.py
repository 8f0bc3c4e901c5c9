"""Dumps the product's tables to one file, and restores them.

The file is a zip of each table's COPY text and a manifest. Unlike pg_dump's, it needs no programs
that match the server's version, and restoring it runs no SQL that it brought along.
"""

import json
import os
import shutil
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import psycopg
import sqlalchemy as sa
from psycopg import sql

from pipeline_defs.db.database import Database
from pipeline_defs.db.locks import lock_until_commit
from pipeline_defs.db.migrate import VERSION_TABLE, current_revision, known_revisions, upgrade
from pipeline_defs.db.schema import declared_schema
from pipeline_defs.errors import InputError
from pipeline_defs.upkeep.heartbeat import is_beating, stop_beating

_MANIFEST = "pricetrail.json"
# A database that has only ever idled has rows in these, and still counts as empty.
_HOUSEKEEPING = {"scheduler_state", "metric_samples", "incidents"}


def write_backup(db: Database, path: Path) -> int:
    """Writes one consistent snapshot, whatever is running, and returns its number of rows."""
    draft = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        draft.touch(mode=0o600)
        with (
            db.engine.connect().execution_options(isolation_level="REPEATABLE READ") as conn,
            zipfile.ZipFile(draft, "w", zipfile.ZIP_DEFLATED, compresslevel=3) as archive,
        ):
            tables = [_dump(conn, table, archive) for table in declared_schema().sorted_tables]
            manifest = {"revision": current_revision(conn), "tables": tables}
            archive.writestr(_MANIFEST, json.dumps(manifest, indent=1))
        draft.replace(path)
    except OSError as error:
        raise InputError(f"{path} cannot be written: {error.strerror}.") from error
    finally:
        if draft.exists():
            draft.unlink()
    return sum(table["rows"] for table in tables)


def restore_backup(db: Database, path: Path, *, overwrite: bool) -> int:
    """Replaces all the product's data in one transaction, and returns the number of rows."""
    with _reading(path) as archive, db.begin() as conn:
        manifest = json.loads(archive.read(_MANIFEST))
        if manifest["revision"] not in known_revisions():
            raise InputError(f"{path} was written by a newer Pricetrail. Upgrade to restore it.")
        lock_until_commit(conn, "migrations")
        if is_beating(conn):
            raise InputError("The scheduler is running on this database. Stop it, then restore.")
        if not overwrite and _holds_data(conn):
            raise InputError(
                "The database already holds data, which a restore would replace. "
                "Back it up first, then add --force."
            )
        # The rows go into the schema that they came from, and are migrated from there.
        conn.execute(sa.text("DROP VIEW linkedin_links"))
        declared_schema().drop_all(conn)
        conn.execute(sa.text(f"DROP TABLE {VERSION_TABLE}"))
        upgrade(conn, manifest["revision"])
        rows = sum(_load(conn, table, archive) for table in manifest["tables"])
        upgrade(conn)
        stop_beating(conn)  # The heartbeat in the file was another daemon's.
    return rows


@contextmanager
def _reading(path: Path) -> Iterator[zipfile.ZipFile]:
    try:
        with zipfile.ZipFile(path) as archive:
            yield archive
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from error
    except (
        *(zipfile.BadZipFile, zlib.error, EOFError, KeyError, TypeError, ValueError),
        *(psycopg.DataError, psycopg.IntegrityError, psycopg.ProgrammingError),
    ) as error:
        raise InputError(
            f"{path} is damaged, or is not a Pricetrail backup. Nothing was changed."
        ) from error


def _holds_data(conn: sa.Connection) -> bool:
    tables = [t for t in declared_schema().sorted_tables if t.name not in _HOUSEKEEPING]
    return any(conn.scalar(sa.select(sa.exists().select_from(table))) for table in tables)


def _dump(conn: sa.Connection, table: sa.Table, archive: zipfile.ZipFile) -> dict[str, Any]:
    columns = [column.name for column in table.columns if column.computed is None]
    with _cursor(conn) as cursor, archive.open(table.name, "w", force_zip64=True) as file:
        with cursor.copy(_copy(table.name, columns) + sql.SQL("TO STDOUT")) as copy:
            for chunk in copy:
                file.write(chunk)
        return {"name": table.name, "columns": columns, "rows": cursor.rowcount}


def _load(conn: sa.Connection, table: dict[str, Any], archive: zipfile.ZipFile) -> int:
    name = table["name"]
    with _cursor(conn) as cursor, archive.open(name) as file:
        with cursor.copy(_copy(name, table["columns"]) + sql.SQL("FROM STDIN")) as copy:
            shutil.copyfileobj(file, copy)
        rows = cursor.rowcount
    if "id" in table["columns"]:
        _continue_ids(conn, name)
    return rows


def _continue_ids(conn: sa.Connection, name: str) -> None:
    if sequence := conn.scalar(sa.select(sa.func.pg_get_serial_sequence(name, "id"))):
        highest = sa.func.max(sa.table(name, sa.column("id")).c.id)
        conn.execute(sa.select(sa.func.setval(sequence, highest)))


def _copy(table: str, columns: list[str]) -> sql.Composed:
    names = sql.SQL(", ").join(map(sql.Identifier, columns))
    return sql.SQL("COPY {} ({}) ").format(sql.Identifier(table), names)


def _cursor(conn: sa.Connection) -> psycopg.Cursor[Any]:
    driver = conn.connection.driver_connection
    assert isinstance(driver, psycopg.Connection)
    return driver.cursor()
