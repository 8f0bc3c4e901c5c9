"""Writes and prunes the daily backups, and restores a backup."""

import json
import zipfile
import zlib
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import date
from pathlib import Path

import psycopg
import sqlalchemy as sa

from pipeline_defs.config.settings import Settings
from pipeline_defs.db.backup import (
    MANIFEST,
    automatic_backup_path,
    holds_data,
    load_table,
    write_backup,
)
from pipeline_defs.db.database import Database
from pipeline_defs.db.locks import Lock, lock_until_commit
from pipeline_defs.db.migrate import VERSION_TABLE, declared_schema, known_revisions, upgrade
from pipeline_defs.db.tables.upkeep import dashboard_sessions
from pipeline_defs.runtime.errors import InputError
from pipeline_defs.upkeep.incidents import IncidentKind, reconcile
from pipeline_defs.upkeep.scheduler import is_beating, stop_beating
from pipeline_defs.work.pause import is_paused, mark_pause_restored

# These are counts, not ages, so that backups survive a long break in use.
_DAILIES = 7
_WEEKLIES = 5
_ANY_DAY = "daily-????-??-??"


def is_backup_due(db: Database, settings: Settings) -> bool:
    # If the folder is unusable the backup stays due, so that it fails and opens an incident.
    with suppress(InputError, OSError):
        if settings.demo or _todays_path(db, settings).exists():
            return False
    return db.transact(holds_data)


def back_up_daily(db: Database, settings: Settings) -> Counter[str]:
    """Writes today's backup unless it is there, then prunes. A failure opens an incident."""
    counts, problems = Counter(written=0, rows=0, pruned=0, failed=0), {}
    try:
        with db.begin() as conn:
            lock_until_commit(conn, Lock.DAILY_BACKUP)
            if not settings.demo and holds_data(conn):
                counts.update(_write_and_prune(db, settings))
    except (InputError, OSError, sa.exc.DBAPIError, psycopg.Error) as error:
        counts["failed"] = 1
        cause = str(error).partition("\n")[0].rstrip(".")
        problems["daily"] = (
            f"The daily backup failed: {cause}. Fix that, or set PRICETRAIL_BACKUP_DIR."
        )
    db.transact(reconcile, IncidentKind.BACKUP, problems, db.now())
    return counts


def _todays_path(db: Database, settings: Settings) -> Path:
    return automatic_backup_path(db.engine, settings, f"daily-{db.now().date()}")


def _write_and_prune(db: Database, settings: Settings) -> dict[str, int]:
    path = _todays_path(db, settings)
    if path.exists():
        return {}
    pattern = automatic_backup_path(db.engine, settings, _ANY_DAY).name
    for draft in path.parent.glob(f".{pattern}.*"):  # Left by a process that was killed.
        draft.unlink()
    rows = write_backup(db.engine, path)
    found = sorted(path.parent.glob(pattern))
    weeks = {date.fromisoformat(each.stem[-10:]).isocalendar()[:2]: each for each in found[::-1]}
    expired = set(found[:-_DAILIES]) - {path, *list(weeks.values())[:_WEEKLIES]}
    for each in expired:
        each.unlink()
    return {"written": 1, "rows": rows, "pruned": len(expired)}


def restore_backup(db: Database, path: Path, *, overwrite: bool) -> int:
    """Replaces all the product's data in one transaction, and returns the number of rows."""
    with _reading(path) as archive, db.begin() as conn:
        manifest = json.loads(archive.read(MANIFEST))
        if manifest["revision"] not in known_revisions():
            raise InputError(f"{path} was written by a newer Pricetrail. Upgrade to restore it.")
        lock_until_commit(conn, Lock.MIGRATIONS)
        if is_beating(conn):
            raise InputError("The scheduler is running on this database. Stop it, then restore.")
        if not overwrite and holds_data(conn):
            raise InputError(
                "The database already holds data, which a restore would replace. "
                "Back it up first, then add --force."
            )
        # The rows go into the schema that they came from, and are migrated from there.
        conn.execute(sa.text("DROP VIEW linkedin_links"))
        declared_schema().drop_all(conn)
        conn.execute(sa.text(f"DROP TABLE {VERSION_TABLE}"))
        upgrade(conn, manifest["revision"])
        rows = sum(load_table(conn, table, archive) for table in manifest["tables"])
        upgrade(conn)
        stop_beating(conn)  # The heartbeat in the file was another daemon's.
        conn.execute(dashboard_sessions.delete())  # Some may have been signed out since.
        mark_pause_restored(conn, is_paused(conn))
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
