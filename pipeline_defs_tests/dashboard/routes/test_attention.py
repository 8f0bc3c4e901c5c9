import sqlalchemy as sa
from playwright.sync_api import expect

from pipeline_defs.config.stages import Stage
from pipeline_defs.db.tables.intake import sheet_entries, sources
from pipeline_defs.db.tables.tracking import scheduler_runs
from pipeline_defs.db.tables.work import WorkStatus, work_items
from pipeline_defs.demo.history import run_stages
from pipeline_defs_tests.dashboard.browsing import follow, press, row
from testkit.stand_ins.sites import html_page, product_page


def test_a_rate_limited_site_is_shown_and_a_button_ends_the_wait(page, call, db):
    hold = "UPDATE site_paces SET held_until = now() + interval '5 hours', held_by_status = 429"
    site = "INSERT INTO site_paces (site, last_slot_at) VALUES ('a.example:8080', now())"
    db.transact(lambda conn: conn.execute(sa.text(f"TRUNCATE site_paces; {site}; {hold}")))
    page.goto("/attention")
    assert "with HTTP 429" in page.inner_text("#holds")
    page.click("#holds li button")
    assert "checks are queued" in page.get_by_role("status").inner_text()
    assert call("GET /api/holds").json()["total"] == 0


def test_an_outage_needs_attention_after_30_days(call, db):
    def last_for(days):
        outage = sa.text("""
            INSERT INTO site_outages (domain_id, reason, started_at, last_seen_at)
            SELECT min(domain_id), 'It shows <b>nothing</b>.', now() - make_interval(days => :days),
                now()
            FROM tracked_items
        """)
        with db.begin() as conn:
            conn.execute(sa.text("TRUNCATE site_outages"))
            conn.execute(outage, {"days": days})
        [listed] = call("GET /api/outages").json()["items"]
        return listed["is_long"], "It shows &lt;b&gt;nothing" in call("GET /attention").text

    assert [last_for(29), last_for(30)] == [(False, False), (True, True)]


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
    [lead] = find("website-reviews")["leads"]
    assert (lead["url"], lead["decision"]) == (company["website"], None)
    page.reload()
    press(page.locator("#websites"), "Confirm")
    expect(page.locator("#websites")).to_contain_text("No website is in doubt")
    page.goto(f"/companies/{company['id']}")
    press(page, "Reject")
    expect(page.get_by_role("status")).to_contain_text("will not be suggested")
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
    expect(page.get_by_role("status")).to_have_text("Queued 2 tasks again.")
    follow(page, "Runs")
    links = page.get_by_role("link", name="Open in Dagster")
    expect(links.first).to_have_attribute("href", f"{dagster.url}/runs/abc")


def test_each_entry_that_needs_attention_is_fixed_or_dismissed(page, find, call, db):
    with db.begin() as conn:
        conn.execute(sources.update().values(notices=["row 7: skipped"]))
        its_rows = sheet_entries.update().filter_by(
            company_id=find("companies", q="tidewren")["id"]
        )
    page.goto("/attention")
    expect(page.locator("#sources")).to_contain_text("Row 7: skipped.")
    press(page.locator("#sources"), "Dismiss")
    expect(page.locator("#sources")).to_have_count(0)
    row(page, "No company").get_by_role("textbox").fill("Quarry Lane")
    press(page, "Set company")
    expect(row(page, "No company")).to_have_count(0)
    assert find("companies", q="quarry")["link_count"] == 1
    press(page.locator("#links"), "Dismiss")
    expect(page.locator("#links")).not_to_contain_text("Tidewren")
    press(page, "Show dismissed")
    expect(page.locator("#links")).to_contain_text("Tidewren")

    with db.begin() as conn:
        conn.execute(its_rows.values(removed_at=db.now()))
    page.reload()
    expect(page.locator("#links")).not_to_contain_text("Tidewren")
    press(page.locator("#companies"), "Dismiss")
    expect(page.locator("main")).not_to_contain_text("Tidewren")
