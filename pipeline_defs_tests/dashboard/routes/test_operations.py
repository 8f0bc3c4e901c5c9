from datetime import timedelta

from playwright.sync_api import expect
from selectolax.lexbor import LexborHTMLParser

from pipeline_defs.clients.web.client import WebClient
from pipeline_defs.db.tables.model import model_calls
from pipeline_defs.tracking.price_check import check_prices
from pipeline_defs.tracking.rounds import start_round
from pipeline_defs.upkeep.scheduler import stop_beating
from pipeline_defs_tests.dashboard.browsing import press, row


def test_the_scheduler_is_steered_with_plain_posts(call, dagster):
    status = call("GET /api/scheduler/status").json()
    assert (status["state"], status["active_items"]) == ("running", 14)
    assert status["next_run_at"] == "2026-08-05T08:00:00Z"
    assert status["last_run"]["items_success"] == 14

    paused = call("POST /api/scheduler/pause").json()
    assert (paused["state"], paused["next_run_at"]) == ("paused", None)
    assert call("POST /api/scheduler/resume").json()["state"] == "running"
    assert call("POST /api/scheduler/run-now").ok
    assert call("POST /api/scheduler/run-now").ok
    assert dagster.launches == 1

    dagster.close()
    refused = call("POST /api/scheduler/pause")
    assert refused.status_code == 503
    assert "Dagster does not answer" in refused.json()["detail"]
    assert call("GET /").ok


def test_no_next_check_unless_the_scheduler_is_running(call, find, configure, db):
    assert call("GET /healthz").status_code == 200
    assert find("tracked-items", q="stove")["next_check_at"] == "2026-08-05T08:00:00Z"
    configure(scheduler_enabled=False)
    assert find("tracked-items", q="stove")["next_check_at"] is None
    configure()
    db.transact(stop_beating)
    assert find("tracked-items", q="stove")["next_check_at"] is None
    assert "Tomorrow" not in call("GET /items/1").text
    assert call("GET /healthz").status_code == 503


def test_run_now_shows_progress_and_then_the_results(page, dagster, worker, clock):
    page.goto("/")
    panel = page.get_by_role("region", name="Scheduler")
    expect(panel).to_contain_text("Tomorrow 08:00")
    page.get_by_role("button", name="Run Now", exact=True).click()
    expect(panel).to_contain_text("under way")
    press(page, "Run Now")
    expect(page.get_by_role("status")).to_contain_text("A run is already under way")
    assert dagster.launches == 1

    clock.advance(timedelta(hours=5))
    start_round(worker.db, worker.settings)
    expect(panel).to_contain_text("Checked 0 of 14 items")
    check_prices(worker, WebClient(worker.settings, worker.db))
    dagster.has_unfinished_run = False
    expect(panel).to_contain_text("14 succeeded")
    expect(panel).to_contain_text("Today 14:30")
    expect(panel.get_by_role("progressbar")).to_have_count(0)


def test_no_check_is_promised_while_paused_or_down(page, dagster, db):
    page.goto("/")
    page.get_by_role("button", name="Pause", exact=True).click()
    expect(page.locator("#scheduler")).to_contain_text("Paused")
    assert not dagster.is_running
    assert "Tomorrow" not in page.locator("#scheduler").inner_text()
    page.goto("/items")
    expect(row(page, "Ember Stove")).to_contain_text("Scheduler paused")

    page.goto("/")
    page.get_by_role("button", name="Resume", exact=True).click()
    expect(page.locator("#scheduler")).to_contain_text("Tomorrow 08:00")

    db.transact(stop_beating)
    press(page, "Run Now")
    expect(page.get_by_role("alert").first).to_contain_text("daemon is not running")
    assert "Tomorrow" not in page.locator("#scheduler").inner_text()
    assert dagster.launches == 0


def test_each_number_of_the_overview_opens_that_many_rows(page, call, find, db):
    call(f"POST /api/companies/{find('companies', q='lumenquill')['id']}/archive")
    stopped = call("GET /api/links?outcome=stopped").json()["items"][0]
    call("POST /attention/dismiss", data={"kind": "link", "key": stopped["id"]})
    with db.begin() as conn:
        conn.exec_driver_sql("UPDATE tracked_items SET outcome = 'failed' WHERE id %% 4 = 0")
        long_ago = dict.fromkeys(("started_at", "slot_until"), db.now() - timedelta(days=400))
        conn.execute(model_calls.insert().values(purpose="prices", model="any", **long_ago))
    page.goto("/")
    counts = page.locator("main a[href*='?']").evaluate_all(
        "links => links.map(link => [link.getAttribute('href'), link.innerText.match(/\\d+/)[0]])"
    )
    assert len(counts) >= 13
    for path, count in counts:
        rows = LexborHTMLParser(call(f"GET {path}").text).css("tbody tr")
        assert len(rows) == int(count), path
