"""The JSON API, and what pages hold, over plain HTTP."""

import io
import re
import socket
from datetime import timedelta
from html import escape

import openpyxl
import pytest
from selectolax.lexbor import LexborHTMLParser

from pipeline_defs.dashboard.queries.items import ItemSort
from pipeline_defs.db.tables.catalog import tracked_items
from pipeline_defs.db.tables.companies import domains
from pipeline_defs.db.tables.intake import linkedin_links
from pipeline_defs.demo.history import ingest, run_stages
from pipeline_defs.upkeep.heartbeat import stop_beating
from pipeline_defs.upkeep.incidents import IncidentKind, open_incident
from testkit.stand_ins.sites import html_page, product_page

LISTS = ("/items", "/changes", "/companies", "/links", "/runs", "/alerts", "/incidents")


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


@pytest.mark.parametrize("template", ["migrated"])
def test_empty_pages_say_what_to_do_next(call, configure):
    for path in ("/", *LISTS, "/model-calls"):
        advice = LexborHTMLParser(call(f"GET {path}").text).css_first(".empty")
        assert advice.css("a, code"), path
    assert "No website is in doubt" in call("GET /attention").text
    assert "Sample data" not in call("GET /").text
    configure(demo=True)
    assert "Sample data" in call("GET /").text


def test_every_documented_read_answers_and_the_reference_needs_no_cdn(call):
    paths = call("GET /openapi.json").json()["paths"]
    reference = LexborHTMLParser(call("GET /docs").text)
    for path in paths:
        assert path in reference.text()
        # No page of the sample was drawn by a browser.
        if "get" in paths[path] and not path.endswith("/screenshot"):
            assert call("GET " + re.sub(r"{\w+_id}", "1", path).replace("{what}", "runs")).ok, path
    for asset in reference.css("script, link, img"):
        address = asset.attributes.get("src") or asset.attributes["href"]
        assert address.startswith("/static/")
        assert call(f"GET {address}").ok


def test_downloads_let_go_of_their_connection_when_the_client_hangs_up(call, origin, server, db):
    book = openpyxl.load_workbook(io.BytesIO(call("GET /api/exports/items?format=xlsx").content))
    assert book.worksheets[0].max_row == 15
    with socket.create_connection(("127.0.0.1", int(origin.rpartition(":")[2]))) as client:
        client.sendall(b"GET /api/exports/history HTTP/1.1\r\nHost: localhost\r\n\r\n")
        assert client.recv(12) == b"HTTP/1.1 200"
    slots = server.app.state.backend.download_slots
    assert all(slots.acquire(timeout=20) for _ in range(3))
    assert db.engine.pool.checkedout() == 0
    assert call("GET /api/exports/runs").status_code == 429
