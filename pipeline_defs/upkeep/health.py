"""Whether what Pricetrail stands on is sound. No check here spends model quota."""

import shutil
from collections.abc import Sequence
from dataclasses import dataclass

import sqlalchemy as sa

from pipeline_defs.clients.gemini.client import check_key, is_model_on
from pipeline_defs.config.settings import Settings
from pipeline_defs.db.database import Database
from pipeline_defs.upkeep.incidents import IncidentKind, reconcile

_GIB = 2**30
_LEAST_FREE_BYTES = _GIB
_MOST_CONNECTIONS_USED = 0.9

_DATABASE = sa.text("""
    SELECT split_part(current_setting('server_version'), ' ', 1) AS version,
        pg_size_pretty(pg_database_size(current_database())) AS size,
        (SELECT count(*) FROM pg_stat_activity WHERE datname IS NOT NULL) AS connections,
        CAST(current_setting('max_connections') AS int) AS most_connections,
        CAST(current_setting('transaction_read_only') AS boolean) AS is_read_only
""")


@dataclass(frozen=True)
class Finding:
    """The message of one that is not `ok` names the mend."""

    name: str
    ok: bool
    message: str


def record_findings(db: Database, findings: Sequence[Finding]) -> None:
    # The Gemini client opens its own incident for a key that is refused.
    bad = {each.name: each.message for each in findings if not each.ok and each.name != "model_key"}
    db.transact(reconcile, IncidentKind.HEALTH, bad, db.now())


def check_database(db: Database) -> Finding:
    with db.begin() as conn:
        facts = conn.execute(_DATABASE).one()
    used = f"{facts.connections} of {facts.most_connections} connections in use"
    if facts.is_read_only:
        return Finding("database", False, "It is read-only. Point DATABASE_URL at the primary.")
    if facts.connections > facts.most_connections * _MOST_CONNECTIONS_USED:
        return Finding("database", False, f"Postgres has {used}. Raise max_connections.")
    return Finding("database", True, f"Postgres {facts.version}, {facts.size}, {used}.")


def check_sources(unreadable: Sequence[str]) -> Finding:
    """`unreadable` has a sentence for each source whose last read failed."""
    return Finding("sources", not unreadable, " ".join(unreadable) or "No source is failing.")


def check_model_key(settings: Settings) -> Finding:
    if not is_model_on(settings):
        return Finding("model_key", True, "Gemini is off. Everything else works without it.")
    complaint = check_key(settings)
    return Finding("model_key", not complaint, complaint or "Gemini accepts the key and the model.")


def check_disk(settings: Settings) -> Finding:
    folder = next(path for path in (settings.home, *settings.home.parents) if path.exists())
    free = shutil.disk_usage(folder).free
    message = f"{free / _GIB:.1f} GiB is free at {settings.home}."
    if free < _LEAST_FREE_BYTES:
        return Finding("disk", False, f"Only {message} Free some, or move PRICETRAIL_HOME.")
    return Finding("disk", True, message)
