"""Computes when the daily price check is due. Each such moment is a tick, as in Dagster."""

from datetime import UTC, date, datetime, timedelta
from zoneinfo import ZoneInfo

from cronsim import CronSim

from pipeline_defs.config.settings import Settings


def daily_cron(settings: Settings) -> str:
    return f"{settings.scheduler_minute} {settings.scheduler_hour} * * *"


def next_tick(settings: Settings, now: datetime) -> datetime:
    local = now.astimezone(ZoneInfo(settings.scheduler_timezone))
    ticks = (tick.astimezone(UTC) for tick in CronSim(daily_cron(settings), local))
    # When daylight saving time repeats an hour, cronsim also returns the tick that has passed.
    return next(tick for tick in ticks if tick > now)


def latest_tick(settings: Settings, now: datetime) -> datetime:
    tick = next_tick(settings, now - timedelta(days=2))
    while (following := next_tick(settings, tick)) <= now:
        tick = following
    return tick


def start_of_day(settings: Settings, day: date) -> datetime:
    return datetime(day.year, day.month, day.day, tzinfo=ZoneInfo(settings.scheduler_timezone))
