from datetime import timedelta

import pytest
from typer.testing import CliRunner

from pipeline_defs.cli.main import app
from pipeline_defs.work import rate_limits
from testkit.stand_ins.sites import Reply

PATH = "/p/kettle"
UNIX_TIME = Reply(429, headers={"Retry-After": "1798000000"})


def minutes_later(shop, minutes):
    shop.db.clock.advance(timedelta(minutes=minutes))
    return shop.check()


def test_a_site_that_is_down_for_a_minute_keeps_the_days_price(kettle):
    kettle.site.serve(PATH, Reply(502))
    kettle.next_day()
    kettle.sell("21.00")
    assert kettle.check() == {}
    assert minutes_later(kettle, 1) == {"priced": 1}
    assert minutes_later(kettle, 600) == {}
    assert (kettle.changes, len(kettle.rounds)) == ([("price_up", "20.00", "21.00")], 2)


def test_with_no_network_a_page_is_tried_five_more_times_each_day(kettle):
    kettle.site.close()
    assert kettle.next_day()["failed"] == 1
    tries = [minutes_later(kettle, minutes)["failed"] for minutes in (1, 9, 1, 60, 240, 480, 500)]
    assert tries == [1, 0, 1, 1, 1, 1, 0]
    assert [minutes_later(kettle, minutes)["failed"] for minutes in (149, 1)] == [1, 1]


def test_a_permanent_refusal_is_not_repeated(kettle):
    kettle.site.serve(PATH, Reply(403))
    kettle.next_day()
    assert minutes_later(kettle, 60) == {}


def test_a_unix_time_in_retry_after_blocks_a_site_for_under_a_day(kettle):
    kettle.site.serve(PATH, UNIX_TIME)
    assert kettle.next_day() == {"blocked": 1}
    assert kettle.rounds[-1] == ("completed", 1, 0, 1)
    [left] = kettle.column("SELECT held_until - now() FROM site_paces")
    assert timedelta(hours=22) < left < timedelta(days=1)
    kettle.sell("21.00")
    kettle.sql("UPDATE site_paces SET held_until = held_until - interval '1 day'")
    assert kettle.next_day() == {"priced": 1}


@pytest.mark.parametrize("reply", [UNIX_TIME, Reply(429, headers={"Retry-After": "600"})])
def test_the_retry_command_clears_a_backoff(kettle, reply):
    kettle.site.serve(PATH, reply)
    kettle.next_day()
    kettle.sell("21.00")
    assert kettle.check() == {}
    assert "Holds on sites lifted: 1." in CliRunner().invoke(app, ["retry"]).output
    assert kettle.check() == {"priced": 1}


def test_a_site_that_always_answers_429_is_blocked_without_each_page_being_asked(shop, monkeypatch):
    monkeypatch.setattr(rate_limits, "FIRST_BACKOFF_SECS", 100)
    shop.site.fallback = Reply(429)
    for n in range(20):
        shop.track(f"/p/{n}")
    for _ in range(4):
        shop.sql("UPDATE site_paces SET held_until = now(); UPDATE work_items SET due_at = now()")
        shop.check()
    shop.sql("UPDATE work_items SET due_at = now()")
    shop.check()
    assert shop.column("SELECT DISTINCT outcome FROM tracked_items") == ["blocked"]
    assert (shop.rounds, len(shop.site.requests)) == ([("completed", 20, 0, 20)], 4)


def test_a_long_pause_for_maintenance_is_an_outage(kettle):
    kettle.site.serve(PATH, Reply(503, headers={"Retry-After": "86400"}))
    assert kettle.next_day() == {"failed": 1}
    assert kettle.column("SELECT ended_at FROM site_outages") == [None]
