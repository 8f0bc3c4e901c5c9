"""Detects problems, and opens or closes an incident for each. Nothing here spends model quota.

The `check_` functions test what Pricetrail depends on: Postgres, the sheets, Gemini and the disk.
`monitor_system` watches the work itself, for backlogs, errors and stale prices.
"""

import shutil
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

import sqlalchemy as sa

from pipeline_defs.clients.gemini.client import check_key, is_model_on
from pipeline_defs.config.settings import Settings
from pipeline_defs.config.stages import Stage
from pipeline_defs.db.database import Database
from pipeline_defs.db.tables.catalog import ItemState, tracked_items
from pipeline_defs.db.tables.reporting import IS_UNDELIVERED, AlertKind, AlertStatus, price_alerts
from pipeline_defs.upkeep.incidents import IncidentKind, reconcile
from pipeline_defs.upkeep.metrics import performance_by_stage
from pipeline_defs.upkeep.quality import STALE_AFTER
from pipeline_defs.work.pause import PAUSED_STAGES, is_paused
from pipeline_defs.work.queue import Backlog, backlogs
from pipeline_defs.work.quota import model_use_today

_GIB = 2**30
_MIN_FREE_BYTES = _GIB
_MAX_CONNECTIONS_USED = 0.9
# A whole day's checks are queued at once, and can take hours. A few briefs are written an hour.
_MAX_WAIT_BY_STAGE = {Stage.PRICE_CHECK: timedelta(hours=12), Stage.BRIEF: timedelta(days=7)}
_MAX_WAIT = timedelta(hours=1)
_ERROR_WINDOW = timedelta(hours=1)
_MAX_ERROR_RATE = 0.5
_MIN_ITEMS_FOR_A_RATE = 10

_DATABASE = sa.text("""
    SELECT split_part(current_setting('server_version'), ' ', 1) AS version,
        pg_size_pretty(pg_database_size(current_database())) AS size,
        (SELECT count(*) FROM pg_stat_activity WHERE datname IS NOT NULL) AS connections,
        CAST(current_setting('max_connections') AS int) AS max_connections,
        CAST(current_setting('transaction_read_only') AS boolean) AS is_read_only
""")


@dataclass(frozen=True)
class Finding:
    """The result of one health check. If it is not `ok`, its message says how to fix it."""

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
    used = f"{facts.connections} of {facts.max_connections} connections in use"
    if facts.is_read_only:
        return Finding("database", False, "It is read-only. Point DATABASE_URL at the primary.")
    if facts.connections > facts.max_connections * _MAX_CONNECTIONS_USED:
        return Finding("database", False, f"Postgres has {used}. Raise max_connections.")
    return Finding("database", True, f"Postgres {facts.version}, {facts.size}, {used}.")


def check_sources(unreadable: Sequence[str]) -> Finding:
    """`unreadable` has a sentence for each source whose last read failed."""
    return Finding("sources", not unreadable, " ".join(unreadable) or "No source is failing.")


def check_model_key(settings: Settings) -> Finding:
    if not is_model_on(settings):
        return Finding("model_key", True, "Gemini is off. Everything else works without it.")
    error = check_key(settings)
    return Finding("model_key", not error, error or "Gemini accepts the key and the model.")


def check_disk(settings: Settings) -> Finding:
    folder = next(path for path in (settings.home, *settings.home.parents) if path.exists())
    free = shutil.disk_usage(folder).free
    message = f"{free / _GIB:.1f} GiB is free at {settings.home}."
    if free < _MIN_FREE_BYTES:
        return Finding("disk", False, f"Only {message} Free some, or move PRICETRAIL_HOME.")
    return Finding("disk", True, message)


def monitor_system(db: Database, settings: Settings) -> Counter[str]:
    """Applies each rule below. A rule returns a message for each subject that has a problem."""
    now, counts = db.now(), Counter[str]()
    with db.begin() as conn:
        paused, queues = is_paused(conn), backlogs(conn)
        by_kind = {
            IncidentKind.BACKLOG: _old_backlogs(queues, paused),
            IncidentKind.ERROR_RATE: _high_error_rates(conn),
            IncidentKind.DEAD_ITEMS: _dead_items(queues),
            IncidentKind.STALE_PRICES: {} if paused else _stale_prices(conn, now),
            IncidentKind.UNDELIVERED_ALERTS: _undelivered_alerts(conn, now),
            IncidentKind.QUOTA: _spent_quota(conn, settings),
        }
        for kind, messages in by_kind.items():
            counts.update(reconcile(conn, kind, messages, now))
    return counts


def _old_backlogs(queues: Mapping[Stage, Backlog], paused: bool) -> dict[str, str]:
    return {
        stage: f"{stage.name} work has been due for {backlog.oldest_due_secs / 3600:.1f} hours "
        f"({backlog.due:,} items). See that its sensor is on, or give it more instances."
        for stage, backlog in queues.items()
        if backlog.oldest_due_secs > _MAX_WAIT_BY_STAGE.get(stage, _MAX_WAIT).total_seconds()
        and not (paused and stage in PAUSED_STAGES)
    }


def _high_error_rates(conn: sa.Connection) -> dict[str, str]:
    return {
        stage: f"{figures.error_rate:.0%} of the last hour's {figures.items:,} {stage.name} items "
        "failed. `pricetrail export items` and `links` give the reasons."
        for stage, figures in performance_by_stage(conn, _ERROR_WINDOW).items()
        if figures.items >= _MIN_ITEMS_FOR_A_RATE and figures.error_rate > _MAX_ERROR_RATE
    }


def _dead_items(queues: Mapping[Stage, Backlog]) -> dict[str, str]:
    return {
        stage: f"{stage.name} has dead work ({backlog.dead:,}). The dashboard's Needs attention "
        "page shows the errors, and `pricetrail retry` tries again."
        for stage, backlog in queues.items()
        if backlog.dead
    }


def _stale_prices(conn: sa.Connection, now: datetime) -> dict[str, str]:
    item = tracked_items.c
    is_stale = sa.func.coalesce(item.last_checked_at, item.created_at) < now - STALE_AFTER
    count = conn.scalar(sa.select(sa.func.count()).where(item.state == ItemState.ACTIVE, is_stale))
    message = f"Active items with no check for 36 hours: {count:,}. Run `pricetrail doctor`."
    return {"tracked_items": message} if count else {}


def _undelivered_alerts(conn: sa.Connection, now: datetime) -> dict[str, str]:
    alert = price_alerts.c
    is_stuck = (alert.status == AlertStatus.FAILED) | (alert.created_at < now - _MAX_WAIT)
    # Otherwise the alerts about this incident would keep it open.
    is_other = alert.kind != AlertKind.INCIDENTS
    count = conn.scalar(sa.select(sa.func.count()).where(IS_UNDELIVERED, is_stuck, is_other))
    message = (
        f"Alerts not delivered: {count:,}. Send them again or dismiss them on the Alerts page."
    )
    return {"price_alerts": message} if count else {}


def _spent_quota(conn: sa.Connection, settings: Settings) -> dict[str, str]:
    use = model_use_today(conn, settings)
    # Google's own count may run out before ours does, and calls are then blocked until the reset.
    is_spent = use.calls >= use.budget > 0 or use.held_until == use.resets_at
    message = (
        f"Gemini's quota for the day is spent, after {use.calls:,} requests. Pages that need it "
        f"wait until {use.resets_at:%H:%M} UTC."
    )
    return {"gemini": message} if is_spent and use.calls else {}
