from datetime import UTC, datetime, timedelta

import pytest
from dagster._utils.schedules import cron_string_iterator

from pipeline_defs.daily import daily_cron, latest_tick, next_tick
from pipeline_defs.settings import Settings


@pytest.mark.parametrize("zone", ["UTC", "Europe/Berlin", "America/Santiago", "Asia/Kolkata"])
@pytest.mark.parametrize(("hour", "minute"), [(8, 0), (2, 30), (0, 0), (22, 45)])
def test_every_tick_of_a_year_is_dagsters_own(zone, hour, minute):
    settings = Settings(scheduler_timezone=zone, scheduler_hour=hour, scheduler_minute=minute)
    now = datetime(2026, 1, 1, 0, 1, tzinfo=UTC)
    dagsters = cron_string_iterator(now.timestamp(), daily_cron(settings), zone)
    for _ in range(366):
        tick = next_tick(settings, now)
        assert tick.timestamp() == next(dagsters).timestamp()
        assert latest_tick(settings, tick + timedelta(hours=5)) == tick
        now = tick
