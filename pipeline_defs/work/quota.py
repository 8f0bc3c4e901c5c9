"""Enforces Gemini's limits across runs and machines: in flight, per minute and per day.

The service counts a request at some moment between our sending it and its reply. So a request
counts here from before it is sent until its `slot_until`, and against the per-minute limit for a
whole window after that.
"""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime, time, timedelta
from enum import StrEnum
from zoneinfo import ZoneInfo

import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import insert

from pipeline_defs.config.settings import Settings
from pipeline_defs.config.stages import Stage
from pipeline_defs.db.locks import Lock, lock_until_commit
from pipeline_defs.db.tables.model import CallResult, HoldKind, Purpose, model_calls, model_holds
from pipeline_defs.db.tables.work import WorkStatus, work_items
from pipeline_defs.work.queue import has_status

_QUOTA_ZONE = "America/Los_Angeles"
# Once this share of the day's budget is spent, the rest is for prices alone.
_UNRESERVED_SHARE = 0.8
_SLOT_RETRY_SECS = 2
_BRIEF_RETRY_SECS = 15

_call = model_calls.c
_hold = model_holds.c


class WaitCause(StrEnum):
    """Why a request must wait. The text is stored as its work item's `waiting_for`."""

    SLOT = "a free slot at the model"
    MINUTE = "the model's quota for the minute"
    PRICE_WORK = "price work, which goes first"
    DAY = "the model's quota for the day"
    RESERVE = "the model's quota for the day, whose rest is kept for prices"
    SETUP = "a working Gemini key and model"

    @property
    def parks(self) -> bool:
        """Whether the wait lasts for hours, so that the work is parked in the queue."""
        return self in (WaitCause.DAY, WaitCause.RESERVE, WaitCause.SETUP)


@dataclass(frozen=True)
class QuotaWait:
    cause: WaitCause
    wait_secs: float
    reason: str


@dataclass(frozen=True)
class ModelUsage:
    """The requests of the current quota day, which ends at midnight Pacific."""

    calls: int
    budget: int
    tokens: int
    in_flight: int
    by_purpose: Mapping[str, int]
    by_result: Mapping[str, int]
    resets_at: datetime
    held_until: datetime | None
    held_reason: str | None


def day_bounds(now: datetime) -> tuple[datetime, datetime]:
    """The Pacific midnights around a moment, which are 23, 24 or 25 hours apart."""
    zone = ZoneInfo(_QUOTA_ZONE)
    today = now.astimezone(zone).date()
    start, end = (datetime.combine(today + timedelta(days=n), time(), zone) for n in (0, 1))
    return start.astimezone(now.tzinfo), end.astimezone(now.tzinfo)


def reserve(
    conn: sa.Connection, settings: Settings, purpose: Purpose, slot_secs: float, window_secs: float
) -> int | QuotaWait:
    """Reserves a request and returns its id in `model_calls`, or says why it must wait."""
    lock_until_commit(conn, Lock.MODEL_QUOTA)
    now = _now(conn)
    wait = (
        _budget_wait(conn, settings, now, purpose)
        or _suspension_wait(conn, settings, now)
        or _priority_wait(conn, now, purpose)
        or _rate_wait(conn, settings, now, window_secs)
    )
    if wait:
        return wait
    call = model_calls.insert().values(
        purpose=purpose,
        model=settings.gemini_model,
        started_at=now,
        slot_until=now + timedelta(seconds=slot_secs),
    )
    return int(conn.execute(call.returning(_call.id)).scalar_one())


def record(
    conn: sa.Connection,
    call_id: int,
    result: CallResult,
    duration_secs: float,
    *,
    frees_slot: bool,
    input_tokens: int | None = None,
    output_tokens: int | None = None,
) -> None:
    """Stores how a request ended. One with no reply may still be running, so it keeps its slot."""
    conn.execute(
        model_calls.update()
        .where(_call.id == call_id)
        .values(
            result=result,
            duration_secs=duration_secs,
            input_tokens=input_tokens,
            output_tokens=output_tokens,
            slot_until=sa.func.clock_timestamp() if frees_slot else _call.slot_until,
        )
    )


def suspend(
    conn: sa.Connection, settings: Settings, kind: HoldKind, reason: str, secs: float | None
) -> QuotaWait:
    """Blocks all requests with this key and model, for `secs` or else until the day's reset."""
    lock_until_commit(conn, Lock.MODEL_QUOTA)
    now = _now(conn)
    until = day_bounds(now)[1] if secs is None else now + timedelta(seconds=secs)
    new = insert(model_holds).values(
        kind=kind, account=_account(settings), until=until, reason=reason
    )
    conn.execute(
        new.on_conflict_do_update(
            index_elements=[_hold.kind, _hold.account],
            set_={"until": sa.func.greatest(_hold.until, until), "reason": reason},
        )
    )
    return QuotaWait(WaitCause[kind.name], (until - now).total_seconds(), reason)


def wake_parked(conn: sa.Connection, settings: Settings) -> int:
    """Makes parked work due if a new key, another model or a larger budget has ended its wait."""
    item, now = work_items.c, _now(conn)
    suspension = _suspension_wait(conn, settings, now)
    if (suspension and suspension.cause.parks) or _budget_wait(conn, settings, now, Purpose.PRICES):
        return 0
    ended = [WaitCause.DAY.value, WaitCause.SETUP.value]
    if not _budget_wait(conn, settings, now, Purpose.BRIEF):
        ended.append(WaitCause.RESERVE.value)
    parked = (
        sa.select(item.id)
        .where(
            item.stage.in_([Stage.DEEP_SCAN, Stage.MODEL_READ, Stage.BRIEF]),
            has_status(WorkStatus.QUEUED),
            item.waiting_for.in_(ended),
            item.due_at > now,
        )
        .with_for_update(skip_locked=True)
    )
    woken = work_items.update().where(item.id.in_(parked)).values(due_at=sa.func.now())
    return conn.execute(woken).rowcount


def is_todays_call(conn: sa.Connection) -> sa.ColumnElement[bool]:
    start, _ = day_bounds(_now(conn))
    return _call.slot_until >= start


def model_use_today(conn: sa.Connection, settings: Settings) -> ModelUsage:
    now = _now(conn)
    today, (_, end) = is_todays_call(conn), day_bounds(now)

    def count_by(column: sa.ColumnElement[StrEnum]) -> dict[str, int]:
        counts = sa.select(column, sa.func.count()).where(today, column.is_not(None))
        return {key.value: count for key, count in conn.execute(counts.group_by(column))}

    used = sa.func.coalesce(_call.input_tokens, 0) + sa.func.coalesce(_call.output_tokens, 0)
    tokens, in_flight = conn.execute(
        sa.select(sa.func.sum(used), sa.func.count().filter(_call.slot_until > now)).where(today)
    ).one()
    by_purpose = count_by(_call.purpose)
    suspension = _suspension_wait(conn, settings, now) or _budget_wait(
        conn, settings, now, Purpose.PRICES
    )
    return ModelUsage(
        calls=sum(by_purpose.values()),
        budget=settings.gemini_rpd,
        tokens=tokens or 0,
        in_flight=in_flight,
        by_purpose=by_purpose,
        by_result=count_by(_call.result),
        resets_at=end,
        held_until=now + timedelta(seconds=suspension.wait_secs) if suspension else None,
        held_reason=suspension.reason if suspension else None,
    )


def _now(conn: sa.Connection) -> datetime:
    """Not `now()`, which stands still while a transaction waits for the lock."""
    now: datetime = conn.execute(sa.select(sa.func.clock_timestamp())).scalar_one()
    return now


def _account(settings: Settings) -> str:
    key = settings.gemini_api_key.get_secret_value() if settings.gemini_api_key else ""
    text = f"{key}\n{settings.gemini_model}\n{settings.gemini_base_url}"
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def _suspension_wait(conn: sa.Connection, settings: Settings, now: datetime) -> QuotaWait | None:
    holds = model_holds.select().where(_hold.account == _account(settings), _hold.until > now)
    found = {row.kind: row for row in conn.execute(holds)}
    most_serious = next((found[kind] for kind in HoldKind if kind in found), None)
    if most_serious is None:
        return None
    wait_secs = (most_serious.until - now).total_seconds()
    return QuotaWait(WaitCause[most_serious.kind.name], wait_secs, most_serious.reason)


def _budget_wait(
    conn: sa.Connection, settings: Settings, now: datetime, purpose: Purpose
) -> QuotaWait | None:
    start, end = day_bounds(now)
    used = conn.execute(sa.select(sa.func.count()).where(_call.slot_until >= start)).scalar_one()
    budget, wait_secs = settings.gemini_rpd, (end - now).total_seconds()
    if used >= budget:
        reason = f"The day's {budget} model requests (GEMINI_RPD) are spent until midnight Pacific."
        return QuotaWait(WaitCause.DAY, wait_secs, reason)
    if purpose is not Purpose.PRICES and used >= budget * _UNRESERVED_SHARE:
        reason = "The rest of the day's model requests are kept for prices."
        return QuotaWait(WaitCause.RESERVE, wait_secs, reason)
    return None


def _priority_wait(conn: sa.Connection, now: datetime, purpose: Purpose) -> QuotaWait | None:
    if purpose is not Purpose.BRIEF:
        return None
    item = work_items.c
    is_near = has_status(WorkStatus.QUEUED) & (item.due_at <= now + timedelta(minutes=1))
    is_running = has_status(WorkStatus.PROCESSING) & (item.lease_expires_at > now)
    pages = sa.exists().where(item.stage == Stage.MODEL_READ, is_near | is_running)
    if conn.scalar(sa.select(pages)):
        return QuotaWait(
            WaitCause.PRICE_WORK, _BRIEF_RETRY_SECS, "Pages are waiting for the model."
        )
    return None


def _rate_wait(
    conn: sa.Connection, settings: Settings, now: datetime, window_secs: float
) -> QuotaWait | None:
    window = timedelta(seconds=window_secs)
    recent = sa.select(_call.slot_until).where(_call.slot_until > now - window)
    ends = conn.scalars(recent.order_by(_call.slot_until.desc())).all()
    if len(ends) >= settings.gemini_rpm:
        # A request in flight will most likely end long before its slot does.
        opens_at = min(ends[settings.gemini_rpm - 1], now) + window
        reason = f"The minute's {settings.gemini_rpm} model requests (GEMINI_RPM) are spent."
        return QuotaWait(WaitCause.MINUTE, (opens_at - now).total_seconds(), reason)
    if sum(end > now for end in ends) >= settings.max_concurrent_extractions:
        reason = f"{settings.max_concurrent_extractions} model requests are in flight already."
        return QuotaWait(WaitCause.SLOT, _SLOT_RETRY_SECS, reason)
    return None
