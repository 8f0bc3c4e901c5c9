"""What is true of every page and route."""

import re
from html import escape

import pytest
from playwright.sync_api import expect
from selectolax.lexbor import LexborHTMLParser

from pipeline_defs.db.tables.catalog import tracked_items
from pipeline_defs.db.tables.companies import domains
from pipeline_defs.db.tables.intake import linkedin_links
from pipeline_defs.demo.history import ingest, run_stages
from pipeline_defs.upkeep.incidents import IncidentKind, open_incident
from testkit.stand_ins.sites import html_page, product_page

LISTS = ("/items", "/changes", "/companies", "/links", "/runs", "/alerts", "/incidents")


def test_bad_input_gets_a_message_and_never_a_crash(call):
    refusals = {
        "GET /api/tracked-items?page=0": (422, "page:"),
        "GET /api/tracked-items?sort=id;drop": (422, "sort:"),
        f"GET /api/tracked-items/{2**63}": (422, "item_id:"),
        "GET /api/tracked-items/999/history": (404, "no tracked item number 999"),
        "POST /api/tracked-items/999/pause": (404, "no tracked item"),
        "POST /api/tracked-items": (422, "body must be"),
        "POST /api/snapshots/99999/mark-wrong": (404, "no snapshot"),
        "POST /api/offers/99999/ignore": (404, "no offer"),
        "POST /api/corrections/99/undo": (404, "no correction"),
        "GET /api/changes/99999": (404, "no change"),
        "GET /api/page-versions/1/screenshot": (404, "No screenshot"),
        "DELETE /api/alert-rules/9": (404, "no alert rule"),
        "GET /api/exports/secrets": (422, "what:"),
        "GET /companies/999": (404, "no company number 999"),
        "GET /nowhere": (404, "nothing at this address"),
    }
    for line, (status, words) in refusals.items():
        reply = call(line)
        assert (reply.status_code, words in reply.text) == (status, True), line
    for text in ("%", "_", "\\", "'", "a\x00zz"):
        assert call("GET /api/tracked-items", params={"q": text}).json()["total"] == 0
    assert call("GET /api/tracked-items?q=HANDMÜHLE").json()["total"] == 1
    for path in LISTS:
        assert "The list ends on page 1" in call(f"GET {path}?page=1000000000").text
    assert call("POST /api/tracked-items", json={"url": "javascript:alert(1)"}).status_code == 400
    assert call("POST /api/tracked-items/1/pause").json()["state"] == "paused"
    assert "Resume it first" in call("POST /api/tracked-items/1/check-now").json()["detail"]


def test_text_from_sheets_and_sites_stays_text(call, find, site, worker, db, tmp_path):
    markup = "<img src=x onerror=alert(1)>`<b>`"
    site.page("/", html_page(markup, links=[site.page("/products/a", product_page(markup, "5"))]))
    link = "https://www.linkedin.com/jobs/view/4999999999"
    sheet = tmp_path / "links.csv"
    sheet.write_text(f"Link,Company,Website,Title\n{link},{markup},{site.url()},{markup}\n")
    ingest(db, worker.settings, str(sheet))
    run_stages(worker)
    item = find("tracked-items", q="onerror")
    with db.begin() as conn:
        open_incident(conn, IncidentKind.HEALTH, markup, markup, db.now())
        for table in (tracked_items, domains, linkedin_links):
            conn.execute(table.update().values(url="javascript:alert(1)//" + table.c.url))

    own = (f"/items/{item['id']}", f"/companies/{item['company_id']}")
    for path in ("/", "/items", "/companies", "/links", "/incidents", *own):
        reply = call(f"GET {path}")
        page = LexborHTMLParser(reply.text)
        assert escape("<img src=x") in reply.text, path
        assert not page.css("[onerror], b, a[href^=javascript]"), path
        assert "default-src 'none'" in reply.headers["Content-Security-Policy"]


@pytest.mark.parametrize("template", ["migrated"])
def test_empty_pages_say_what_to_do_next(call, configure):
    for path in ("/", *LISTS, "/model-calls"):
        advice = LexborHTMLParser(call(f"GET {path}").text).css_first(".empty")
        assert advice.css("a, code"), path
    assert "No website is in doubt" in call("GET /attention").text
    assert "Sample data" not in call("GET /").text
    configure(demo=True)
    assert "Sample data" in call("GET /").text


def test_every_documented_read_answers(call):
    for path, methods in call("GET /openapi.json").json()["paths"].items():
        # No page of the sample has a screenshot.
        if "get" in methods and not path.endswith("/screenshot"):
            assert call("GET " + re.sub(r"{\w+_id}", "1", path).replace("{what}", "runs")).ok, path


def test_the_api_reference_works_under_a_strict_policy_and_needs_no_cdn(page, origin):
    policy = page.goto("/docs").headers["content-security-policy"]
    assert ("default-src 'none'" in policy, "unsafe" in policy) == (True, False)
    page.locator('[data-path="/api/scheduler/status"]').click()
    page.get_by_text("Try it out").click()
    page.get_by_text("Execute", exact=True).click()
    expect(page.locator(".live-responses-table")).to_contain_text('"active_items": 14')
    requested = page.evaluate("performance.getEntriesByType('resource').map(each => each.name)")
    assert f"{origin}/static/swagger-ui-bundle.js" in requested
    assert [url for url in requested if not url.startswith(origin)] == []
    page.set_viewport_size({"width": 360, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") == 360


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
    for path in [*paths.split(), "/report", "/downloads", "/incidents", "/model-calls"]:
        assert page.goto(path).ok
        assert page.evaluate("document.documentElement.scrollWidth") == 360, path
    page.set_viewport_size({"width": 1100, "height": 700})  # The narrowest with full tables.
    page.goto("/items")
    assert page.evaluate("document.documentElement.scrollWidth") == 1100
