"""`pricetrail up` with the real daemon and real signals. One story, since each start is slow."""

import signal
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path

import psutil
import pytest
import requests
from playwright.sync_api import expect

from pipeline_defs.clients.dagster_api import DagsterApi
from pipeline_defs.config.stages import Stage
from pipeline_defs_tests.chromium import loopback_chromium
from pipeline_defs_tests.released.dagster_history import RUN_ID, load_dagster_history
from testkit.processes import (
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
UNDONE = "SELECT status, attempts FROM work_items WHERE stage = 'price_check' AND status <> 'done'"


class Up:
    def __init__(self):
        self.port, self.dagster_port = free_port(), free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.dagster = DagsterApi(f"http://127.0.0.1:{self.dagster_port}", timeout_secs=60)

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


def listening_ports(process):
    family = {member.pid for member in family_of(process)}
    listeners = (each for each in psutil.net_connections() if each.status == psutil.CONN_LISTEN)
    return {each.laddr.port for each in listeners if each.pid in family}


@pytest.mark.long
def test_it_runs_unattended_can_be_steered_and_outlives_any_stop(
    open_shop, query, database_url, monkeypatch
):
    monkeypatch.setenv("GOOGLE_SHEETS_URLS", "links.csv")
    monkeypatch.setenv("SCHEDULER_INTERVAL_SECS", "86400")
    monkeypatch.setenv("SCHEDULER_INTERVAL_HOURS", "24")
    for stage in Stage:
        monkeypatch.setenv(f"{stage.name}_INTERVAL_MINUTES", "0.05")
    # Twelve hours off, so that the schedule itself does not fire during the test.
    monkeypatch.setenv("SCHEDULER_HOUR", str((datetime.now(UTC).hour + 12) % 24))
    shop, up = open_shop("Kettles", kettle="24.00"), Up()
    load_dagster_history(database_url)

    with up.running() as process:
        # The first release's history and Pause are still there.
        runs = {"query": "{ runsOrError { ... on Runs { results { runId } } } }"}
        assert RUN_ID in requests.post(f"{up.dagster.url}/graphql", json=runs).text
        assert up.status()["state"] == "paused"
        up.post("resume")
        eventually(lambda: query(PRICES) == [(1,)], "the first price is stored")
        assert up.status()["state"] == "running"
        assert "Another `pricetrail up`" in pricetrail("up", exit_code=2).stderr
        assert listening_ports(process) == {up.port, up.dagster_port}
        assert requests.get(up.dagster.url, headers={"Host": "other.example"}).status_code == 403

        # A row added later is carried, sensor by sensor, as far as a pause lets it go.
        assert up.post("pause")["state"] == "paused"
        open_shop("Teapots", teapot="31.50")
        up.dagster.launch("sheet_ingest", {}, [f"{datetime.now(UTC):%Y-%m}"])
        eventually(lambda: up.status()["active_items"] == 2, "the new page is tracked", 240)
        assert query(PRICES) == [(1,)]
        assert up.post("resume")["next_run_at"]
        eventually(lambda: query(PRICES) == [(2,)], "the new page is priced")

        # Stopping the schedule as Dagster's UI does is a pause too.
        up.dagster.stop_schedule("daily_extraction")
        assert (up.status()["state"], up.status()["next_run_at"]) == ("paused", None)

        shop.hang()
        up.press("Resume", "Pause", "Run Now")
        up.post("run-now")
        eventually(lambda: shop.waiting and query(PRICES) == [(3,)], "run-now is under way")
        assert query(DAILY_RUNS) == [("STARTED",)]

        (daemon,) = (
            p for p in family_of(process) if is_alive(p) and "dagster._daemon" in p.cmdline()
        )
        daemon.kill()
        eventually(lambda: up.health() == 503, "the dead daemon is noticed")
        assert (up.status()["state"], up.status()["next_run_at"]) == ("down", None)
        kill_family(process)
    assert query(LEASED)

    monkeypatch.setenv("RUN_ON_STARTUP", "false")
    shop.gate.set()
    with up.running() as process:
        assert (up.status()["state"], query(PRICES)) == ("paused", [(3,)])
        up.post("resume")
        eventually(lambda: up.status()["last_run"]["status"] == "completed", "the run is finished")
        assert (up.status()["last_run"]["items_success"], query(PRICES)) == (2, [(4,)])

        shop.hang()
        up.post("run-now")
        eventually(lambda: shop.waiting and query(PRICES) == [(5,)], "run-now is under way")
        family = family_of(process)
        process.send_signal(signal.SIGTERM)
        assert process.wait() == 0
    assert "stopping" in Path("up.log").read_text()
    assert not any(map(is_alive, family))
    assert (query(LEASED), query(DAILY_RUNS)) == ([], [("FAILURE",), ("CANCELED",)])
    assert query(UNDONE) == [("queued", 0)]
