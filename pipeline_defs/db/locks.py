"""Postgres advisory locks, by name."""

import hashlib

import sqlalchemy as sa


def lock_key(name: str) -> int:
    digest = hashlib.sha256(f"pricetrail:{name}".encode()).digest()
    return int.from_bytes(digest[:8], signed=True)


def lock_until_commit(conn: sa.Connection, name: str) -> None:
    """Waits for the named lock, and holds it to the end of the transaction."""
    conn.execute(sa.select(sa.func.pg_advisory_xact_lock(lock_key(name))))
