from datetime import timedelta

from playwright.sync_api import expect

from pipeline_defs.clients.web.client import WebClient
from pipeline_defs.dashboard.routes.item_search import ItemSort
from pipeline_defs.demo.history import run_stages
from pipeline_defs.tracking.price_check import check_prices
from pipeline_defs_tests.chromium import launch
from pipeline_defs_tests.dashboard.browsing import follow, press, products, row
from testkit.stand_ins.sites import product_page


def test_an_item_has_the_fields_of_the_export_and_exact_amounts(find):
    item = find("tracked-items", q="ridgeline")
    assert item["page_url"].endswith("/products/ridgeline-pack")
    assert (item["company"], item["outcome"]) == ("Fernhollow Outfitters", "priced")
    assert item["last_checked_at"] == "2026-08-04T08:00:00Z"
    assert (item["price"]["amount"], item["price"]["list_amount"]) == ("107.20", "134.00")
    assert item["offer_count"] == 3
    assert item["trend"] == ["139.00"] * 2 + ["134.00"] * 7 + ["107.20"]


def test_paging_lists_each_item_once_in_every_order(call):
    for sort in ItemSort:
        pages = [
            call(f"GET /api/tracked-items?sort={sort}&per_page=7&page={number}").json()
            for number in (1, 2, 3)
        ]
        ids = [item["id"] for page in pages for item in page["items"]]
        assert len(ids) == len(set(ids)) == 14
        assert {page["total"] for page in pages} == {14}


def test_items_are_sorted_by_the_price_that_they_show(call, find):
    pack = find("tracked-items", q="ridgeline")
    for snapshot in call(f"GET /api/tracked-items/{pack['id']}/history").json()["items"]:
        if snapshot["offer_id"] == pack["price"]["offer_id"]:
            call(f"POST /api/snapshots/{snapshot['snapshot_id']}/mark-wrong")
    assert find("tracked-items", q="ridgeline")["price"]["amount"] == "123.20"  # The next size.
    items = call("GET /api/tracked-items?sort=price").json()["items"]
    amounts = [float(item["price"]["amount"]) for item in items]
    assert amounts == sorted(amounts)


def test_a_last_good_price_is_shown_with_its_age(call, site, worker, clock):
    url = site.page("/tokens", product_page("Tokens", "0.0000005"))
    item_id = call("POST /api/tracked-items", json={"url": url}).json()["item_id"]
    run_stages(worker)
    site.page("/tokens", "Go away", status=403)
    clock.advance(timedelta(days=1))
    run_stages(worker)
    [item] = call("GET /api/tracked-items?outcome=failing").json()["items"]
    assert (item["id"], item["price"]["amount"]) == (item_id, "0.0000005")
    assert "as of 4 Aug" in call("GET /items?outcome=blocked").text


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


def test_the_list_shows_a_check_without_a_reload_and_keeps_what_is_typed(page, worker, clock):
    page.goto("/items")
    press(row(page, "Stove"), "Check now")
    expect(row(page, "Stove")).to_contain_text("Queued")
    page.get_by_label("Search").fill("half a wo")
    clock.advance(timedelta(hours=5))
    check_prices(worker, WebClient(worker.settings, worker.db))
    expect(row(page, "Stove")).to_contain_text("Today 14:30")
    expect(page.get_by_label("Search")).to_have_value("half a wo")
    expect(page.locator("[data-pending]")).to_have_count(0)


def test_an_item_is_paused_excluded_and_pinned(page):
    page.goto("/items?q=stove&state=all")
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
