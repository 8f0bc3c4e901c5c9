"""What counts as trouble in the work itself. Each rule gives a message by subject."""

from collections import Counter
from datetime import datetime, timedelta

import sqlalchemy as sa

from pipeline_defs.config.settings import Settings
from pipeline_defs.config.stages import Stage
from pipeline_defs.db.database import Database
from pipeline_defs.db.tables.catalog import ItemState, tracked_items
from pipeline_defs.db.tables.reporting import IS_UNDELIVERED, AlertKind, AlertStatus, price_alerts
from pipeline_defs.upkeep.incidents import IncidentKind, reconcile
from pipeline_defs.upkeep.performance import performance_by_stage
from pipeline_defs.upkeep.quality import STALE_AFTER
from pipeline_defs.work.pause import PAUSED_STAGES, is_paused
from pipeline_defs.work.queue import backlogs
from pipeline_defs.work.quota import model_use_today

# A whole day's checks are queued at once, and may fairly take hours. Briefs go a few an hour.
_LONGEST_WAITS = {Stage.PRICE_CHECK: timedelta(hours=12), Stage.BRIEF: timedelta(days=7)}
_LONGEST_WAIT = timedelta(hours=1)
_ERROR_WINDOW = timedelta(hours=1)
_HIGHEST_ERROR_RATE = 0.5
_FEWEST_ITEMS_FOR_A_RATE = 10


def monitor_system(db: Database, settings: Settings) -> Counter[str]:
    now, counts = db.now(), Counter[str]()
    with db.begin() as conn:
        paused = is_paused(conn)
        troubles = {
            IncidentKind.BACKLOG: _old_backlogs(conn, paused),
            IncidentKind.ERROR_RATE: _high_error_rates(conn),
            IncidentKind.DEAD_ITEMS: _dead_items(conn),
            IncidentKind.STALE_PRICES: {} if paused else _stale_prices(conn, now),
            IncidentKind.UNDELIVERED_ALERTS: _undelivered_alerts(conn, now),
            IncidentKind.QUOTA: _spent_quota(conn, settings),
        }
        for kind, messages in troubles.items():
            counts.update(reconcile(conn, kind, messages, now))
    return counts


def _old_backlogs(conn: sa.Connection, paused: bool) -> dict[str, str]:
    return {
        stage: f"{stage.name} work has been due for {backlog.oldest_due_secs / 3600:.1f} hours "
        f"({backlog.due:,} items). See that its sensor is on, or give it more instances."
        for stage, backlog in backlogs(conn).items()
        if backlog.oldest_due_secs > _LONGEST_WAITS.get(stage, _LONGEST_WAIT).total_seconds()
        and not (paused and stage in PAUSED_STAGES)
    }


def _high_error_rates(conn: sa.Connection) -> dict[str, str]:
    return {
        stage: f"{figures.error_rate:.0%} of the last hour's {figures.items:,} {stage.name} items "
        "failed. `pricetrail export items` and `links` give the reasons."
        for stage, figures in performance_by_stage(conn, _ERROR_WINDOW).items()
        if figures.items >= _FEWEST_ITEMS_FOR_A_RATE and figures.error_rate > _HIGHEST_ERROR_RATE
    }


def _dead_items(conn: sa.Connection) -> dict[str, str]:
    return {
        stage: f"{stage.name} has dead work ({backlog.dead:,}). The dashboard's Needs attention "
        "page shows the errors, and `pricetrail retry` tries again."
        for stage, backlog in backlogs(conn).items()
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
    is_stuck = (alert.status == AlertStatus.FAILED) | (alert.created_at < now - _LONGEST_WAIT)
    # Or the alerts about this very incident would keep it open.
    is_news = alert.kind != AlertKind.INCIDENTS
    count = conn.scalar(sa.select(sa.func.count()).where(IS_UNDELIVERED, is_stuck, is_news))
    message = (
        f"Alerts not delivered: {count:,}. Send them again or dismiss them on the Alerts page."
    )
    return {"price_alerts": message} if count else {}


def _spent_quota(conn: sa.Connection, settings: Settings) -> dict[str, str]:
    use = model_use_today(conn, settings)
    # Google's own count may run out before ours does, and then holds calls until the reset.
    is_spent = use.calls >= use.budget > 0 or use.held_until == use.resets_at
    message = (
        f"Gemini's quota for the day is spent, after {use.calls:,} requests. Pages that need it "
        f"wait until {use.resets_at:%H:%M} UTC."
    )
    return {"gemini": message} if is_spent and use.calls else {}
