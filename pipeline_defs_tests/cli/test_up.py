"""`pricetrail up` with the real daemon and real signals. One story, since each start is slow."""

import signal
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path

import pytest
import requests
from playwright.sync_api import expect

from pipeline_defs.clients.dagster_api import DagsterApi
from pipeline_defs_tests.chromium import loopback_chromium
from pipeline_defs_tests.processes import (
    PRICETRAIL,
    eventually,
    family_of,
    free_port,
    is_alive,
    kill_family,
    pricetrail,
    running,
)

PRICES = "SELECT count(*) FROM price_snapshots"
LEASED = "SELECT id FROM work_items WHERE status = 'processing'"
DAILY_RUNS = """
    SELECT status FROM pricetrail_dagster.runs WHERE pipeline_name = 'daily_extraction' ORDER BY id
"""
CHECKS = "SELECT DISTINCT status, attempts FROM work_items WHERE stage = 'price_check'"


class Up:
    def __init__(self):
        self.port, self.dagster_port = free_port(), free_port()
        self.url = f"http://127.0.0.1:{self.port}"

    @contextmanager
    def running(self):
        options = ["--port", self.port, "--dagster-port", self.dagster_port]
        # As a script's `&` starts it: with SIGINT ignored.
        command = ["sh", "-c", 'trap "" INT; exec "$@"', "sh", *PRICETRAIL, "up", *options]
        with Path("up.log").open("a") as log, running(command, stdout=log, stderr=log) as process:
            try:
                eventually(lambda: process.poll() is not None or self.health() == 200, "it is up")
                assert process.poll() is None
                yield process
            finally:
                print(Path("up.log").read_text()[-5000:])  # noqa: T201

    def health(self):
        try:
            return requests.get(f"{self.url}/healthz").status_code
        except requests.ConnectionError:
            return None

    def status(self):
        return requests.get(f"{self.url}/api/scheduler/status").json()

    def post(self, action):
        reply = requests.post(f"{self.url}/api/scheduler/{action}")
        assert reply.ok, reply.text
        return reply.json()

    def press(self, *buttons):
        with loopback_chromium() as browser:
            page = browser.new_page()
            page.set_default_timeout(60_000)
            page.goto(self.url)
            for name in buttons:
                page.get_by_role("button", name=name, exact=True).click()
                page.wait_for_load_state()
            expect(page.get_by_role("button", name="Resume")).to_be_visible(timeout=60_000)


@pytest.mark.long
def test_it_runs_unattended_can_be_steered_and_outlives_any_stop(open_shop, query, monkeypatch):
    monkeypatch.setenv("GOOGLE_SHEETS_URLS", "links.csv")
    monkeypatch.setenv("SCHEDULER_INTERVAL_SECS", "25")
    monkeypatch.setenv("SCHEDULER_INTERVAL_HOURS", "24")
    # Twelve hours off, so that the schedule itself does not fire during the test.
    monkeypatch.setenv("SCHEDULER_HOUR", str((datetime.now(UTC).hour + 12) % 24))
    shop, up = open_shop("Kettles", kettle="24.00"), Up()

    with up.running() as process:
        eventually(lambda: query(PRICES) == [(1,)], "the first price is stored")
        assert up.status()["state"] == "running"
        assert "Another `pricetrail up`" in pricetrail("up", exit_code=2).stderr

        # A row added later is carried, sensor by sensor, as far as a pause lets it go.
        assert up.post("pause")["state"] == "paused"
        open_shop("Teapots", teapot="31.50")
        eventually(lambda: up.status()["active_items"] == 2, "the new page is tracked", 240)
        assert query(PRICES) == [(1,)]
        assert up.post("resume")["next_run_at"]
        eventually(lambda: query(PRICES) == [(2,)], "the new page is priced")

        # Stopping the schedule as Dagster's UI does is a pause too.
        DagsterApi(f"http://127.0.0.1:{up.dagster_port}").stop_schedule("daily_extraction")
        assert (up.status()["state"], up.status()["next_run_at"]) == ("paused", None)

        shop.hang()
        up.press("Resume", "Pause", "Run Now")
        up.post("run-now")
        eventually(lambda: shop.waiting and query(PRICES) == [(3,)], "run-now is under way")
        assert query(DAILY_RUNS) == [("STARTED",)]

        family = family_of(process)
        process.send_signal(signal.SIGTERM)
        assert process.wait() == 0
    assert "stopping" in Path("up.log").read_text()
    assert not any(map(is_alive, family))
    assert (query(LEASED), query(DAILY_RUNS)) == ([], [("CANCELED",)])
    assert sorted(query(CHECKS)) == [("done", 0), ("queued", 0)]

    monkeypatch.setenv("SCHEDULER_INTERVAL_SECS", "86400")
    shop.hang()
    with up.running() as process:
        assert (up.status()["state"], shop.waiting) == ("paused", [])
        up.post("resume")
        eventually(lambda: shop.waiting, "the held check goes on")
        (daemon,) = (
            p for p in family_of(process) if is_alive(p) and "dagster._daemon" in p.cmdline()
        )
        daemon.kill()
        eventually(lambda: up.health() == 503, "the dead daemon is noticed")
        assert (up.status()["state"], up.status()["next_run_at"]) == ("down", None)
        kill_family(process)
    assert query(LEASED)

    shop.gate.set()
    with up.running():
        eventually(lambda: query(PRICES) == [(4,)], "the killed check is done")
        last_run = up.status()["last_run"]
    assert (last_run["status"], last_run["items_success"]) == ("completed", 2)
    assert query("SELECT id FROM pricetrail_dagster.runs WHERE status = 'FAILURE'")
