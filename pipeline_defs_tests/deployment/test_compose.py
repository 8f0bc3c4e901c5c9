import json
import re
from contextlib import ExitStack, suppress
from pathlib import Path

import psutil
import psycopg
import pytest
import redis
import requests
from celery import Celery

from pipeline_defs_tests.deployment.compose import FILE, SERVICES, Compose
from testkit.processes import eventually, family_of, kill_family
from testkit.stand_ins.gemini import GeminiStandIn
from testkit.stand_ins.shops import Shop
from testkit.stand_ins.sites import Site

PAGES_A_SITE = 15
GAP_SECS = 0.3


def test_each_service_is_watched_and_published_on_loopback_only():
    for name, service in SERVICES.items():
        assert service["healthcheck"]["test"][0] == "CMD", name
        assert all(port.startswith("127.0.0.1:") for port in service.get("ports", [])), name


def test_the_browser_gets_its_sandbox_and_the_containers_no_other_privilege():
    for service in (SERVICES["daemon"], SERVICES["worker"]):
        assert (service["cap_drop"], service.get("cap_add")) == (["ALL"], None)
        assert service["security_opt"] == ["no-new-privileges=true", "seccomp=./seccomp.json"]
    profile = json.loads(FILE.with_name("seccomp.json").read_text())
    allowed = {name for rule in profile["syscalls"] for name in rule["names"]}
    assert profile["defaultAction"] == "SCMP_ACT_ERRNO"
    assert allowed >= {"chroot", "clone", "seccomp", "unshare"}
    assert not allowed & {"bpf", "io_uring_setup", "keyctl", "mount", "ptrace", "setns"}


def show_logs():
    for log in Path().glob("*.log"):
        print(log, log.read_text()[-3000:])  # noqa: T201


def is_asking(worker, shops):
    ports = {shop.site.port for shop in shops}
    for process in family_of(worker):
        with suppress(psutil.NoSuchProcess):
            if any(each.raddr and each.raddr.port in ports for each in process.net_connections()):
                return True
    return False


def send_no_more_runs_to(worker_name, broker_url):
    """Celery picks a worker by chance, and now and then gives every run to the same one."""
    node = re.search(r"pricetrail-\w+@\S+", Path(f"{worker_name}.log").read_text())[0]
    with Celery(broker=broker_url, set_as_current=False) as celery:
        assert celery.control.cancel_consumer("dagster", [node], reply=True, timeout=60)


@pytest.mark.long
def test_three_workers_that_share_no_folder_keep_the_limits_and_survive_losing_one():
    with ExitStack() as stack:
        gemini = stack.enter_context(GeminiStandIn(max_in_flight=10, delay_secs=2))
        gemini.answer = lambda call: {"offers": []}
        prices = {f"item-{number}": f"{number + 10}.50" for number in range(PAGES_A_SITE)}
        shops = [stack.enter_context(Shop(Site())).stock(name, prices) for name in "ABC"]
        for shop in shops:
            shop.hang()
        dotenv = gemini.variables | {
            "POSTGRES_PASSWORD": "for-this-test",
            "PRICETRAIL_TOKEN": "for-this-test-only",
            "CELERY_BROKER_URL": "redis://:for-the-broker@redis:6379/0",
            "REDIS_PASSWORD": "for-the-broker",
            "GOOGLE_SHEETS_URLS": str(Path("links.csv").absolute()),
            "GEMINI_RPM": "1000",
            "PRICETRAIL_MODEL_USE": "always",
            "PRICETRAIL_HOST_DELAY_SECS": str(GAP_SECS),
            "PRICE_CHECK_SCHEDULER_INTERVAL_MINUTES": "0.05",
            "MODEL_READ_SCHEDULER_INTERVAL_MINUTES": "0.05",
            "PRICE_CHECK_SCHEDULER_BATCH_SIZE": "4",
            "MODEL_READ_SCHEDULER_BATCH_SIZE": "4",
        }
        compose = stack.enter_context(Compose(dotenv))
        stack.callback(show_logs)
        for service in ("postgres", "redis"):
            compose.start(service)
            compose.wait_until_healthy(service)
        with (
            redis.from_url(compose.local("redis://redis:6379/0")) as stranger,
            pytest.raises(redis.AuthenticationError),
        ):
            stranger.ping()
        workers = {name: compose.start("worker", name) for name in ("first", "second", "third")}
        for service in ("daemon", "webserver", "dashboard"):
            compose.start(service)
        url = compose.local(SERVICES["daemon"]["environment"]["DATABASE_URL"])
        conn = stack.enter_context(psycopg.connect(url, autocommit=True))

        def askers():
            return [name for name, worker in workers.items() if is_asking(worker, shops)]

        eventually(lambda: any(shop.waiting for shop in shops), "checks are under way", 240)
        victim, *_ = eventually(askers, "one is checking")
        send_no_more_runs_to(victim, compose.local(dotenv["CELERY_BROKER_URL"]))
        survivor, *_ = eventually(lambda: set(askers()) - {victim}, "another is checking")
        kill_family(workers[victim])
        for shop in shops:
            shop.gate.set()

        totals = "SELECT sum(items_success) FROM scheduler_runs WHERE status = 'completed'"
        pages = len(shops) * PAGES_A_SITE
        eventually(lambda: conn.execute(totals).fetchone() == (pages,), "all are checked", 240)
        stored = conn.execute("SELECT amount::text FROM price_snapshots ORDER BY amount").fetchall()
        assert [amount for (amount,) in stored] == sorted([*prices.values()] * len(shops))
        assert (len(gemini.calls) >= pages, gemini.violations) == (True, [])
        assert gemini.peak_in_flight <= 10
        for shop in shops:
            # Over five requests, so that one late arrival is not taken for a broken pace.
            times = [request.at for request in shop.site.requests]
            assert min(b - a for a, b in zip(times, times[4:], strict=False)) > 2.5 * GAP_SECS

        for service in ("webserver", "dashboard", "daemon"):
            compose.wait_until_healthy(service)
        compose.wait_until_healthy("worker", survivor)
        status = compose.local("http://dashboard:8000/api/scheduler/status")
        assert requests.get(status).status_code == 401
        token = {"Authorization": f"Bearer {dotenv['PRICETRAIL_TOKEN']}"}
        assert requests.get(status, headers=token).json()["state"] == "running"
        ui = compose.local("http://webserver:3000/runs")
        assert [requests.get(ui, headers=each).status_code for each in ({}, token)] == [401, 200]
        # The dashboard gets through to Dagster.
        assert requests.post(status.replace("status", "pause"), headers=token).ok
