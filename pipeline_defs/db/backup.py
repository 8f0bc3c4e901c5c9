"""Writes the product's tables to one backup file, and loads a table from it.

The file is a zip of each table's COPY text and a manifest. Unlike pg_dump's, it needs no programs
that match the server's version, and restoring it runs no SQL that it brought along.
"""

import json
import os
import re
import shutil
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO
from uuid import uuid4

import psycopg
import sqlalchemy as sa
from psycopg import sql

from pipeline_defs.config.settings import Settings
from pipeline_defs.db.migrate import current_revision, declared_schema, known_revisions
from pipeline_defs.runtime.errors import InputError

MANIFEST = "pricetrail.json"
# A database that was never used has rows in these, and still counts as empty.
_HOUSEKEEPING = {
    "scheduler_state",
    "metric_samples",
    "incidents",
    "exchange_rates",
    "dashboard_sessions",
}
# Tables that a migration has since renamed or dropped.
_FORMER_TABLES = {"linkedin_links"}


def write_backup(engine: sa.Engine, path: Path) -> int:
    """Writes one consistent snapshot, whatever is running, and returns its number of rows."""
    with (
        private_file(path) as file,
        engine.connect().execution_options(isolation_level="REPEATABLE READ") as conn,
        zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=3) as archive,
    ):
        tables = [_dump(conn, table, archive) for table in _stored_tables(conn)]
        manifest = {"revision": current_revision(conn), "tables": tables}
        archive.writestr(MANIFEST, json.dumps(manifest, indent=1))
    return sum(table["rows"] for table in tables)


@contextmanager
def private_file(path: Path) -> Iterator[BinaryIO]:
    """A file that only its owner can read. It takes its name once it is whole and on the disk."""
    draft = path.with_name(f".{path.name}.{uuid4().hex}")
    try:
        draft.touch(mode=0o600)
        try:
            with draft.open("wb") as file:
                yield file
                file.flush()
                os.fsync(file.fileno())
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"{path} cannot be written: {error.strerror}.") from error


def backup_folder(settings: Settings) -> Path:
    folder = settings.backup_dir or settings.data_folder / "backups"
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"{folder} cannot be created: {error.strerror}.") from error
    return folder


def automatic_backup_path(engine: sa.Engine, settings: Settings, occasion: str) -> Path:
    """Named for the database, so that two which share a folder never prune each other's files."""
    url = engine.url
    database = " ".join(str(part) for part in (url.host, url.port, url.database) if part)
    return backup_folder(settings) / "-".join([*re.findall(r"\w+", database), f"{occasion}.zip"])


def back_up_before_migrating(engine: sa.Engine, settings: Settings, revision: str) -> None:
    """The version that wrote the database can restore this file, which is the way back."""
    with engine.begin() as conn:
        if settings.demo or not holds_data(conn):
            return
    try:
        write_backup(engine, automatic_backup_path(engine, settings, f"schema-{revision}"))
    except InputError as error:
        raise InputError(
            f"The database was not upgraded, since it could not be backed up first. {error} "
            "Fix that, or set PRICETRAIL_BACKUP_DIR."
        ) from error


def holds_data(conn: sa.Connection) -> bool:
    tables = [table for table in _stored_tables(conn) if table.name not in _HOUSEKEEPING]
    return any(conn.scalar(sa.select(sa.exists().select_from(table))) for table in tables)


def _stored_tables(conn: sa.Connection) -> list[sa.Table]:
    """Ours alone, as the database's revision has them, each after those that it refers to."""
    schema = declared_schema()
    if current_revision(conn) != known_revisions()[-1]:
        ours, schema = schema.tables.keys() | _FORMER_TABLES, sa.MetaData()
        schema.reflect(conn, only=lambda name, _: name in ours)
    return schema.sorted_tables


def _dump(conn: sa.Connection, table: sa.Table, archive: zipfile.ZipFile) -> dict[str, Any]:
    columns = [column.name for column in table.columns if column.computed is None]
    with _cursor(conn) as cursor, archive.open(table.name, "w", force_zip64=True) as file:
        with cursor.copy(_copy(table.name, columns) + sql.SQL("TO STDOUT")) as copy:
            for chunk in copy:
                file.write(chunk)
        return {"name": table.name, "columns": columns, "rows": cursor.rowcount}


def load_table(conn: sa.Connection, table: dict[str, Any], archive: zipfile.ZipFile) -> int:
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
