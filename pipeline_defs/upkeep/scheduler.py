"""Reports the state of the daily price check, and pauses, resumes or starts it.

The scheduler counts as up while the watchdog sensor stores a heartbeat, which proves that both
Dagster's daemon and the code location are alive.
"""

from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta
from enum import StrEnum

import sqlalchemy as sa
from pydantic import BaseModel, ConfigDict
from sqlalchemy.dialects.postgresql import insert

from pipeline_defs.clients.dagster_api import DagsterApi, DagsterUnavailableError, ScheduleState
from pipeline_defs.config.months import open_months
from pipeline_defs.config.settings import Settings
from pipeline_defs.db.database import Database
from pipeline_defs.db.locks import Lock, lock_until_commit
from pipeline_defs.db.tables.catalog import ItemState, tracked_items
from pipeline_defs.db.tables.tracking import RunStatus, scheduler_runs
from pipeline_defs.db.tables.work import scheduler_state
from pipeline_defs.runtime.redaction import source_label
from pipeline_defs.work.daily import next_tick
from pipeline_defs.work.pause import (
    is_pause_restored,
    is_paused,
    lock_pause,
    mark_pause_restored,
    record_pause,
)

DAILY_EXTRACTION = "daily_extraction"
CHECK_ALL = {"ops": {"price_snapshots": {"config": {"check_all": True}}}}

# Several of the watchdog's ticks, so that a busy machine is not mistaken for a dead one.
_HEARTBEAT_TIMEOUT = timedelta(seconds=45)
_STATUS_TIMEOUT_SECS = 2
_DAEMON_DOWN = "Dagster's daemon is not running, so nothing is checked. Start `pricetrail up`."
_WATCHDOG_STOPPED = (
    "The watchdog sensor is stopped, so nothing shows that the scheduler is alive. Switch it on "
    "under Automation in Dagster's UI."
)


class SchedulerState(StrEnum):
    RUNNING = "running"
    PAUSED = "paused"
    DISABLED = "disabled"
    DOWN = "down"


class SchedulerRun(BaseModel):
    """A row of `scheduler_runs`."""

    model_config = ConfigDict(frozen=True, from_attributes=True)

    id: int
    started_at: datetime
    completed_at: datetime | None
    status: RunStatus
    items_total: int
    items_success: int
    items_failed: int
    error_message: str | None
    dagster_run_id: str | None


@dataclass(frozen=True)
class SchedulerSummary:
    state: SchedulerState
    # Null unless the state is `running`.
    next_run_at: datetime | None


@dataclass(frozen=True)
class SchedulerStatus(SchedulerSummary):
    last_run: SchedulerRun | None
    active_items: int
    # A `daily_extraction` run is queued or under way.
    run_pending: bool
    problems: tuple[str, ...]


@dataclass(frozen=True)
class RunNowStatus(SchedulerStatus):
    # False if a run was already under way.
    started: bool


@dataclass(frozen=True)
class Scheduler:
    settings: Settings
    db: Database

    def summary(self) -> SchedulerSummary:
        """The state that the watchdog stored a few seconds ago. It never waits for Dagster."""
        with self.db.begin() as conn:
            return self._summarize(is_beating(conn), is_paused(conn))

    def status(self, *, ask_dagster: bool = True) -> SchedulerStatus:
        """Without `ask_dagster`, Dagster is asked only why a scheduler is down."""
        with self.db.begin() as conn:
            is_up, paused, is_restored = is_beating(conn), is_paused(conn), is_pause_restored(conn)
            last_run, active_items = _last_run(conn), count_active_items(conn)
        problems = [] if is_up else [self._why_down()]
        schedule: ScheduleState | None = None
        if is_up and ask_dagster:
            try:
                schedule = self._api(_STATUS_TIMEOUT_SECS).schedule(DAILY_EXTRACTION)
                paused = is_restored or not schedule.is_running
            except DagsterUnavailableError as error:
                problems.append(str(error))
        return SchedulerStatus(
            **vars(self._summarize(is_up, paused)),
            last_run=last_run,
            active_items=active_items,
            run_pending=bool(schedule and schedule.has_unfinished_run),
            problems=tuple(problems),
        )

    def run_now(self) -> RunNowStatus:
        """Checks every active item, unless such a run is already under way."""
        with self.db.begin() as conn:
            if not is_beating(conn):
                raise DagsterUnavailableError(self._why_down())
            lock_until_commit(conn, Lock.RUN_NOW)
            started = not self._api().schedule(DAILY_EXTRACTION).has_unfinished_run
            if started:
                self._api().launch(DAILY_EXTRACTION, CHECK_ALL)
        return RunNowStatus(**vars(self.status()), started=started)

    def read_sheet(self, location: str) -> None:
        """Reads every month of one source, ahead of its schedule."""
        if not self.db.transact(is_beating):
            raise DagsterUnavailableError(self._why_down())
        config = {"ops": {"raw_sheet_rows": {"config": {"urls": [source_label(location)]}}}}
        months = open_months(self.settings.first_month, self.db.now().date())
        self._api().launch("sheet_ingest", config, months)

    def pause(self) -> SchedulerStatus:
        return self._set_paused(True)

    def resume(self) -> SchedulerStatus:
        return self._set_paused(False)

    def apply_restored_pause(self) -> None:
        """Stops Dagster's schedule if a restored backup was paused.

        Until that succeeds, the pause stored in Postgres overrides Dagster's state.
        """
        if self.db.transact(is_pause_restored):
            with suppress(DagsterUnavailableError):
                self.pause()

    def run_url(self, run_id: str) -> str:
        return f"{self.settings.dagster_public_url or self.settings.dagster_url}/runs/{run_id}"

    def _set_paused(self, paused: bool) -> SchedulerStatus:
        api = self._api()
        with self.db.begin() as conn:
            lock_pause(conn)
            (api.stop_schedule if paused else api.start_schedule)(DAILY_EXTRACTION)
            mark_pause_restored(conn, False)
            record_pause(conn, paused)
        return self.status()

    def _why_down(self) -> str:
        with suppress(DagsterUnavailableError):
            if not self._api(_STATUS_TIMEOUT_SECS).is_sensor_running("watchdog"):
                return _WATCHDOG_STOPPED
        return _DAEMON_DOWN

    def _summarize(self, is_up: bool, paused: bool) -> SchedulerSummary:
        if not self.settings.scheduler_enabled:
            return SchedulerSummary(SchedulerState.DISABLED, None)
        if not is_up:
            return SchedulerSummary(SchedulerState.DOWN, None)
        if paused:
            return SchedulerSummary(SchedulerState.PAUSED, None)
        return SchedulerSummary(SchedulerState.RUNNING, next_tick(self.settings, self.db.now()))

    def _api(self, timeout_secs: float = DagsterApi.timeout_secs) -> DagsterApi:
        token = self.settings.token.get_secret_value() if self.settings.token else None
        return DagsterApi(self.settings.dagster_url, timeout_secs, token)


def _last_run(conn: sa.Connection) -> SchedulerRun | None:
    row = conn.execute(
        scheduler_runs.select().order_by(scheduler_runs.c.id.desc()).limit(1)
    ).first()
    return SchedulerRun.model_validate(row) if row else None


def count_active_items(conn: sa.Connection) -> int:
    active = sa.select(sa.func.count()).where(tracked_items.c.state == ItemState.ACTIVE)
    return conn.execute(active).scalar_one()


def beat(conn: sa.Connection) -> None:
    now = {"beat_at": sa.func.now()}
    statement = insert(scheduler_state).values(now)
    conn.execute(statement.on_conflict_do_update(index_elements=["id"], set_=now))


def stop_beating(conn: sa.Connection) -> None:
    """Marks the scheduler as down at once, without waiting for the heartbeat to time out."""
    conn.execute(scheduler_state.update().values(beat_at=None))


def is_beating(conn: sa.Connection) -> bool:
    return bool(
        conn.scalar(sa.select(scheduler_state.c.beat_at > sa.func.now() - _HEARTBEAT_TIMEOUT))
    )


def was_ever_started(conn: sa.Connection) -> bool:
    return conn.scalar(sa.select(scheduler_state.c.id)) is not None
