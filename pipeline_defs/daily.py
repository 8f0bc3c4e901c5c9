"""The moments of the daily price check, which Dagster's schedule fires at."""

from collections.abc import Iterator
from datetime import UTC, date, datetime, timedelta
from zoneinfo import ZoneInfo

from pipeline_defs.settings import Settings


def daily_cron(settings: Settings) -> str:
    return f"{settings.scheduler_minute} {settings.scheduler_hour} * * *"


def latest_tick(settings: Settings, now: datetime) -> datetime:
    return max(tick for tick in _ticks_around(settings, now) if tick <= now)


def next_tick(settings: Settings, now: datetime) -> datetime:
    return min(tick for tick in _ticks_around(settings, now) if tick > now)


def start_of_day(settings: Settings, day: date) -> datetime:
    return datetime(day.year, day.month, day.day, tzinfo=ZoneInfo(settings.scheduler_timezone))


def _ticks_around(settings: Settings, now: datetime) -> Iterator[datetime]:
    zone = ZoneInfo(settings.scheduler_timezone)
    today = now.astimezone(zone).date()
    return (_tick(settings, zone, today + timedelta(days)) for days in range(-2, 3))


def _tick(settings: Settings, zone: ZoneInfo, day: date) -> datetime:
    """A time that comes twice is its second coming; one that is skipped, the end of the gap."""
    hour, minute = settings.scheduler_hour, settings.scheduler_minute
    local = datetime(day.year, day.month, day.day, hour, minute, tzinfo=zone)
    while local.astimezone(UTC).astimezone(zone) != local:
        local += timedelta(minutes=1)
    return local.replace(fold=1).astimezone(UTC)
