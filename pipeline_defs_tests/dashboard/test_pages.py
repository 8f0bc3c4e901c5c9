"""Each page and button, in real Chromium."""

import csv
from datetime import timedelta

from playwright.sync_api import expect
from pydantic import SecretStr
from selectolax.lexbor import LexborHTMLParser

from pipeline_defs.clients.web.client import WebClient
from pipeline_defs.config.stages import Stage
from pipeline_defs.db.tables.model import model_calls
from pipeline_defs.db.tables.tracking import scheduler_runs
from pipeline_defs.db.tables.work import WorkStatus, work_items
from pipeline_defs.demo.history import run_stages
from pipeline_defs.tracking.price_check import check_prices
from pipeline_defs.tracking.rounds import start_round
from pipeline_defs.upkeep.heartbeat import stop_beating
from pipeline_defs_tests.chromium import launch
from testkit.stand_ins.sites import html_page, product_page

expect.set_options(timeout=10_000)


def press(scope, name):
    scope.get_by_role("button", name=name).first.click()


def follow(scope, name):
    scope.get_by_role("link", name=name).first.click()


def row(page, text):
    return page.get_by_role("row").filter(has_text=text).first


def products(page):
    return page.locator("td.main > a")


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


def test_an_items_page_shows_its_check_without_a_reload(page, site, worker, clock):
    page.goto("/items")
    page.get_by_label("URL to track").fill(site.page("/kettle", product_page("Kettle", "42.50")))
    for button, shown in [("Add URL", "Today 09:31"), ("Check now", "Today 09:32")]:
        press(page, button)
        expect(page.get_by_role("progressbar")).to_be_visible()
        clock.advance(timedelta(minutes=1))
        run_stages(worker)
        expect(page.locator(".offer")).to_contain_text(shown)
        expect(page.get_by_role("progressbar")).to_have_count(0)


def test_items_are_searched_sorted_filtered_and_paged(page):
    page.goto("/items?per_page=5")
    follow(page.locator("thead"), "Price")
    expect(page.locator("th[aria-sort=ascending]")).to_contain_text("Price")
    follow(page.locator("thead"), "Price")
    expect(products(page).first).to_have_text("Siebträger Aurora")
    expect(row(page, "Aurora")).to_contain_text("€1,249.00")
    follow(page, "Next")
    expect(page.get_by_role("navigation", name="Pages")).to_contain_text("6–10 of 14")

    page.wait_for_load_state()
    page.keyboard.press("/")
    page.keyboard.type("fernhollow STOVE\n")
    expect(products(page)).to_have_text(["Ember Stove"])
    expect(row(page, "Stove").get_by_role("img")).to_have_accessible_name(
        "From $67.00 to $51.60 in the last 30 days"
    )
    page.get_by_label("Kind").select_option("Pricing pages")
    press(page, "Filter")
    expect(page.locator("main")).to_contain_text("No item matches")


def test_an_item_is_checked_paused_excluded_and_pinned(page, worker, clock):
    page.goto("/items?q=stove&state=all")
    press(page, "Check now")
    expect(row(page, "Stove")).to_contain_text("Queued")
    clock.advance(timedelta(hours=5))
    run_stages(worker)
    page.reload()
    expect(row(page, "Stove")).to_contain_text("Today 14:30")

    steps = {"Pause": "Paused", "Resume": "Queued", "Exclude": "Excluded", "Track again": "Queued"}
    for button, shown in steps.items():
        press(page, button)
        expect(row(page, "Stove")).to_contain_text(shown)
    follow(page, "Ember Stove")
    press(page, "Pin")
    press(page, "Unpin")
    expect(page.get_by_role("status")).to_have_text("Ember Stove is no longer pinned.")


def test_a_url_is_added_without_scripts(chromium, origin, site, worker):
    url = site.page("/kettle", product_page("Copper Kettle", "42.50"))
    with launch(chromium.browser_type) as browser:
        page = browser.new_page(java_script_enabled=False)
        page.goto(f"{origin}/items")
        page.get_by_label("URL to track").fill("no address")
        press(page, "Add URL")
        expect(page.get_by_role("alert")).to_contain_text("is not a web address")
        expect(page.get_by_label("URL to track")).to_have_value("no address")

        page.get_by_label("URL to track").fill(url)
        press(page, "Add URL")
        expect(page.get_by_role("region", name="Checks")).to_contain_text("Never")
        run_stages(worker)
        page.reload()
        expect(page.locator(".offer")).to_contain_text("$42.50")


def test_a_price_marked_wrong_leaves_the_chart_and_the_changes(page, find, call, worker):
    mug = find("tracked-items", q="mug")["id"]
    page.goto(f"/items/{mug}")
    chart = page.locator(".offer").get_by_role("img")
    expect(chart).to_have_accessible_name("Price history, between $12.80 and $16.00")
    expect(row(page, "Today")).to_contain_text("JSON-LD")
    row(page, "Today").get_by_text("Mark wrong").click()
    press(row(page, "Today"), "This check only")
    expect(row(page, "Today")).to_contain_text("Marked wrong")
    expect(chart).to_have_accessible_name("Price history, between $16.00 and $16.00")
    assert call(f"GET /api/changes?item={mug}").json()["total"] == 0

    press(page, "Accept it again")
    expect(page.get_by_role("status")).to_contain_text("The mark is undone")
    run_stages(worker)
    page.reload()
    expect(chart).to_have_accessible_name("Price history, between $12.80 and $16.00")
    row(page, "Yesterday").get_by_text("Mark wrong").click()
    press(row(page, "Yesterday"), "Every check in a row")
    expect(page.get_by_text("Marked wrong")).to_have_count(9)


def test_a_company_has_its_timeline_plans_and_brief(page):
    page.goto("/companies")
    page.get_by_label("Search").fill("lumen")
    press(page, "Search")
    expect(products(page)).to_have_count(1)
    follow(page, "Lumenquill")
    for text in ("Pricing Analyst", "Versioned handbooks", "/blog/release-2026-08-02", "Added"):
        expect(page.locator("#timeline")).to_contain_text(text)
    expect(page.locator("#plans")).to_contain_text("Contact sales")
    expect(page.locator("#brief")).to_contain_text("Solo")
    page.locator("#brief .cite").first.click()
    expect(page.locator("#source-1")).to_be_visible()
    follow(page, "Posts")
    expect(page.locator("#timeline ul > li")).to_have_count(1)
    follow(page.locator("#plans"), "Pricing")
    expect(page.locator(".offer")).to_have_count(7)


def test_a_website_is_set_rejected_and_confirmed(page, site, worker, find, db):
    kettle = site.page("/products/kettle", product_page("Kettle", "42.50"))
    site.page("/", html_page("Tidewren Ceramics", links=[kettle]))
    page.goto("/attention")
    expect(row(page, "No company")).to_contain_text("no company in its address")
    page.get_by_label("Website of Tidewren").fill(site.url())
    press(page.locator("#websites"), "Set website")
    expect(page.locator("#websites")).to_contain_text("No website is in doubt")
    run_stages(worker)
    company = find("companies", q="tidewren")
    assert company["outcome"] == "priced"

    with db.begin() as conn:  # As a search leaves a site that it has matched by name.
        conn.exec_driver_sql("UPDATE website_leads SET decision = NULL")
        conn.exec_driver_sql(
            f"UPDATE companies SET website_status = 'matched_by_name' WHERE id = {company['id']}"
        )
    page.reload()
    press(page.locator("#websites"), "Confirm")
    expect(page.locator("#websites")).to_contain_text("No website is in doubt")
    page.goto(f"/companies/{company['id']}")
    press(page, "Reject")
    expect(page.get_by_role("status")).to_contain_text("will not be taken")
    assert find("companies", q="tidewren")["website"] is None


def test_dead_work_is_retried_and_runs_link_into_dagster(page, db, dagster):
    with db.begin() as conn:
        checks = work_items.update().where(work_items.c.stage == Stage.PRICE_CHECK)
        conn.execute(checks.where(work_items.c.key <= 3).values(status=WorkStatus.DEAD, error="Oh"))
        conn.execute(scheduler_runs.update().values(dagster_run_id="abc"))
    page.goto("/attention")
    dead = page.locator("#dead-work tbody tr")
    expect(dead).to_have_count(3)
    press(dead.first, "Retry")
    expect(dead).to_have_count(2)
    press(page, "Retry all")
    expect(page.get_by_role("status")).to_have_text("Queued 2 pieces of work again.")
    follow(page, "Runs")
    links = page.get_by_role("link", name="Open in Dagster")
    expect(links.first).to_have_attribute("href", f"{dagster.url}/runs/abc")


def test_prices_are_downloaded(page):
    page.goto("/downloads")
    page.get_by_label("Company").select_option("Fernhollow Outfitters")
    expect(page.get_by_role("button", name="Runs as CSV")).to_be_hidden()
    with page.expect_download() as started:
        press(page, "Prices as CSV")
    assert started.value.suggested_filename == "pricetrail-prices-2026-08-04.csv"
    prices = list(csv.DictReader(started.value.path().read_text("utf-8-sig").splitlines()))
    assert {each["company"] for each in prices} == {"Fernhollow Outfitters"}
    assert {each["name"]: each["amount"] for each in prices}["Ember Stove"] == "51.60"


def test_every_page_fits_a_phone_even_with_names_that_cannot_wrap(page, db):
    with db.begin() as conn:
        for column in (
            "companies.name",
            "offers.name",
            "tracked_items.title",
            "price_alerts.title",
        ):
            conn.exec_driver_sql("UPDATE {} SET {} = repeat('W', 120)".format(*column.split(".")))
    page.set_viewport_size({"width": 360, "height": 700})
    paths = "/ /items /items/1 /changes /companies /companies/1 /links /attention /runs /alerts"
    for path in [*paths.split(), "/report", "/downloads", "/docs", "/incidents", "/model-calls"]:
        assert page.goto(path).ok
        assert page.evaluate("document.documentElement.scrollWidth") == 360, path
    page.set_viewport_size({"width": 1100, "height": 700})  # The narrowest with full tables.
    page.goto("/items")
    assert page.evaluate("document.documentElement.scrollWidth") == 1100


def test_another_website_and_a_rebound_name_get_nowhere(page, origin, site, dagster):
    pause = f"{origin}/api/scheduler/pause"
    page.goto(site.page("/", f'<form method="post" action="{pause}"><button>Go</button></form>'))
    page.evaluate("url => fetch(url, {method: 'POST', mode: 'no-cors'}).catch(() => {})", pause)
    press(page, "Go")
    expect(page.locator("body")).to_contain_text("came from another website")
    assert dagster.is_running
    assert page.goto(origin.replace("127.0.0.1", "rebound.example")).status == 403


def test_with_a_token_a_person_signs_in_and_out(page, configure):
    configure(token=SecretStr("a long password"))
    page.goto("/items?q=stove")
    page.get_by_label("Password").fill("a guess")
    press(page, "Sign in")
    expect(page.get_by_role("alert")).to_have_text("That is not the password.")
    page.get_by_label("Password").fill("a long password")
    press(page, "Sign in")
    expect(products(page)).to_have_text(["Ember Stove"])
    press(page, "Sign out")
    expect(page.get_by_label("Password")).to_be_visible()
    assert page.goto("/items").status == 401
