from datetime import UTC, datetime, timedelta

import pytest
from dagster._utils.schedules import cron_string_iterator

from pipeline_defs.config.settings import Settings
from pipeline_defs.work.daily import daily_cron, latest_tick, next_tick


@pytest.mark.parametrize("zone", ["UTC", "Europe/Berlin", "America/Santiago", "Asia/Kolkata"])
@pytest.mark.parametrize(("hour", "minute"), [(8, 0), (2, 30), (0, 0), (22, 45)])
def test_each_day_has_one_tick_and_dagsters_schedule_never_fires_before_it(zone, hour, minute):
    settings = Settings(scheduler_timezone=zone, scheduler_hour=hour, scheduler_minute=minute)
    now, early = datetime(2026, 1, 1, 0, 1, tzinfo=UTC), []
    dagsters = cron_string_iterator(now.timestamp(), daily_cron(settings), zone)
    for _ in range(366):
        tick, fired = next_tick(settings, now), next(dagsters).astimezone(UTC)
        assert (
            latest_tick(settings, fired)
            == latest_tick(settings, tick + timedelta(minutes=40))
            == tick
        )
        if tick != fired:
            early.append(fired - tick)
        now = tick + timedelta(minutes=40)
    # Of a time that comes twice, Dagster takes the second.
    assert early == ([timedelta(hours=1)] if (zone, hour) == ("Europe/Berlin", 2) else [])
