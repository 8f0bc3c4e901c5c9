"""Postgres advisory locks, which serialize work across processes and machines."""

import hashlib
import threading
from enum import StrEnum

import sqlalchemy as sa

from pipeline_defs.runtime.errors import PricetrailError

_CHECK_SECS = 1
_IS_HELD = sa.text("""
    SELECT EXISTS (
        SELECT FROM pg_locks JOIN pg_database ON pg_database.oid = pg_locks.database
        WHERE locktype = 'advisory' AND granted AND datname = current_database()
          AND (CAST(classid AS bigint) << 32) | CAST(objid AS bigint) = :key
    )
""")


class Lock(StrEnum):
    """Every lock's name. Keep the values, so that an older version running beside shares them."""

    ALERT_OUTBOX = "alert outbox"
    ALERT_RULES = "alert rules"
    CATALOG = "catalog"  # Of a domain's id.
    COMPANIES = "companies"
    DAGSTER_SCHEMA = "pricetrail_dagster"
    DAILY_BACKUP = "daily backup"
    DEAD_RUNS = "reaping"
    MIGRATIONS = "migrations"
    MODEL_QUOTA = "model"
    PAUSE = "pause"
    ROUNDS = "rounds"
    RUN = "run"  # Of a Dagster run's id.
    RUN_NOW = "run-now"
    SHEET_ENTRIES = "linkedin_links"  # Held by whichever step of intake is writing links.
    SOURCE = "source"  # Of a spreadsheet's location.
    TEMPLATE = "template"  # Of a page template.
    UP = "up"
    WEEKLY_REPORT = "weekly report"
    WRITE_BACK = "sheet reports"

    def of(self, subject: object) -> str:
        """The name of this lock for one subject."""
        return f"{self}:{subject}"


def lock_key(name: str) -> int:
    digest = hashlib.sha256(f"pricetrail:{name}".encode()).digest()
    return int.from_bytes(digest[:8], signed=True)


def lock_until_commit(conn: sa.Connection, name: str) -> None:
    """Waits for the named lock, and holds it to the end of the transaction."""
    conn.execute(sa.select(sa.func.pg_advisory_xact_lock(lock_key(name))))


def is_held(conn: sa.Connection, name: str) -> bool:
    """Whether anyone holds the named lock. It takes none, so callers do not block each other."""
    return conn.execute(_IS_HELD, {"key": lock_key(name)}).scalar_one() is True


class ProcessLock:
    """A named lock that is held for as long as this process lives, or until it is released.

    It has a connection to itself. If Postgres restarts, a thread takes the lock again.
    """

    def __init__(self, engine: sa.Engine, name: str) -> None:
        self._engine = engine
        self._key = lock_key(name)
        self._conn: sa.Connection | None = None
        self._released = threading.Event()
        self._keeper = threading.Thread(target=self._keep_alive, name="lock-keeper", daemon=True)

    def acquire(self) -> bool:
        """False if another process holds it."""
        if not self._take():
            return False
        self._keeper.start()
        return True

    def release(self) -> None:
        self._released.set()
        if self._keeper.is_alive():
            self._keeper.join()
        self._disconnect()

    def _take(self) -> bool:
        self._conn = self._engine.connect().execution_options(isolation_level="AUTOCOMMIT")
        # So that the server notices within a minute when our whole machine vanishes.
        self._conn.execute(sa.text("SET tcp_keepalives_idle = 20; SET tcp_keepalives_interval = 4"))
        if not self._conn.scalar(sa.select(sa.func.pg_try_advisory_lock(self._key))):
            self._disconnect()
        return self._conn is not None

    def _keep_alive(self) -> None:
        while not self._released.wait(_CHECK_SECS):
            try:
                if self._conn is None:
                    self._take()
                else:
                    self._conn.execute(sa.select(1))
            except (sa.exc.DBAPIError, PricetrailError):
                self._disconnect()

    def _disconnect(self) -> None:
        if self._conn is not None:
            self._conn.invalidate()  # Back in the pool, it would keep the lock.
            self._conn.close()
            self._conn = None
