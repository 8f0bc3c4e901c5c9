import gzip
import json
import os
import pty
import re
import signal
import subprocess
from contextlib import suppress
from decimal import Decimal
from pathlib import Path

import pytest
from dagster import DagsterRunStatus
from dagster._core.test_utils import create_run_for_test

from pipeline_defs.companies.controls import add_company
from pipeline_defs.config.settings import load_settings
from pipeline_defs.db.server import PrivateServer
from pipeline_defs.orchestration import tags
from pipeline_defs.orchestration.storage import open_instance
from testkit.processes import PRICETRAIL, eventually, free_port, pricetrail, running
from testkit.stand_ins.shops import add_row
from testkit.stand_ins.sites import Site

RUNS = "SELECT status FROM pricetrail_dagster.runs ORDER BY id"
SLOTS = "SELECT run_id FROM pricetrail_dagster.concurrency_slots WHERE run_id IS NOT NULL"
CLAIMS = "SELECT run_id FROM pricetrail_dagster.pending_steps"
QUIET = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}


def exported(what, *options):
    lines = pricetrail("export", what, "--format", "jsonl", *options).stdout.splitlines()
    return [json.loads(line) for line in lines]


def test_the_demo_prints_its_prices_from_nothing_and_ignores_the_users_settings(monkeypatch):
    monkeypatch.setenv("PRICETRAIL_HOME", "home")
    monkeypatch.setenv("DATABASE_URL", f"postgresql://127.0.0.1:{free_port()}/mine")
    Path(".env").write_text("SCHEDULER_HOUR=wrong\n")
    try:
        done = pricetrail("run", "--demo")
        printed, bars = done.stdout, done.stderr.splitlines()
        assert "Checking prices" in done.stderr
        assert [line for line in bars if not re.fullmatch(r"[\w ]+ [━╸╺ ]+\d+/\d+ *", line)] == []
        prices = exported("prices", "--demo")
        assert {price["currency"] for price in prices} >= {"USD", "EUR"}
        assert len({price["company"] for price in prices}) == 8
        assert all(price["name"] in printed for price in prices)
        assert "12 priced, 1 no_company, 1 no_website" in printed
        assert "has stopped" in pricetrail("down", "--demo").stdout
    finally:
        assert not PrivateServer(Path("home").absolute()).stop()


def test_real_shops_pages_are_priced_and_a_second_run_adds_nothing(corpus, query):
    folder = corpus / "products-recent"
    labels = [json.loads(line) for line in (folder / "labels.jsonl").read_text().splitlines()]
    with Site() as site:
        wanted = {}
        for label in (label for label in labels if label["prices"]):
            page = gzip.decompress((folder / f"{label['id']}.html.gz").read_bytes())
            wanted[site.page(f"/{label['id']}.html", page)] = set(map(Decimal, label["prices"]))
        site.sitemap(*wanted)
        add_row("Many shops", site.origin)
        add_row("Closed down", f"http://127.0.0.1:{free_port()}")
        pricetrail("run", "links.csv")
        counts = "SELECT count(*), (SELECT count(*) FROM linkedin_links) FROM price_snapshots"
        after_first, requests = query(counts), len(site.requests)
        pricetrail("run", "links.csv")
        assert (query(counts), len(site.requests)) == (after_first, requests)
    assert list(Path("home/backups").glob("*-daily-*.zip"))

    first_offers = {price["page_url"]: price["amount"] for price in reversed(exported("prices"))}
    right = sum(Decimal(amount) in wanted[url] for url, amount in first_offers.items() if amount)
    assert len(wanted) == 40
    assert right >= 36
    assert [link["outcome"] for link in exported("links")] == ["priced", "unreachable"]
    rounds = "SELECT status, items_total, items_success + items_failed FROM scheduler_runs"
    assert query(rounds) == [("completed", 40, 40)]
    assert set(query(RUNS)) == {("SUCCESS",)}


def test_a_stopped_run_costs_no_attempt_and_a_killed_one_keeps_no_slot(
    open_shop, query, monkeypatch
):
    monkeypatch.setenv("MAX_CONCURRENT_EXTRACTIONS", "1")
    shop = open_shop("Kettles", kettle="24.00")
    pricetrail("run", "links.csv", "--until", "tracked_items")
    check = "SELECT status, attempts FROM work_items WHERE stage = 'price_check'"
    assert query(check) == [("queued", 0)]

    shop.hang()
    with running([*PRICETRAIL, "run"], **QUIET) as stopped:
        eventually(lambda: shop.waiting, "the page is asked for")
        stopped.send_signal(signal.SIGTERM)
        assert stopped.wait() == 130
    assert (query(check), query(SLOTS)) == ([("queued", 0)], [])

    shop.hang()
    with running([*PRICETRAIL, "run"], **QUIET):
        eventually(lambda: shop.waiting, "the page is asked for")
        assert query(check) == [("processing", 1)]
        with running([*PRICETRAIL, "run"], **QUIET) as waiting:
            eventually(lambda: len(query(CLAIMS)) == 2, "a second run waits for the slot")
            waiting.send_signal(signal.SIGINT)
            assert waiting.wait() == 130
    assert len(query(SLOTS)) == 1

    shop.gate.set()
    assert "24 USD" in pricetrail("run").stdout
    # On a slow machine the hung request times out, and its retry is one more run.
    ended_early = sorted(status for (status,) in query(RUNS) if status != "SUCCESS")
    assert ended_early == ["CANCELED", "CANCELED", "FAILURE"]
    assert query(SLOTS) == []
    assert query("SELECT status, items_success FROM scheduler_runs") == [("completed", 1)]


def test_in_a_terminal_a_warning_comes_after_the_bars_and_the_results(open_shop, db):
    open_shop("Kettles", kettle="24.00")
    with open_instance(load_settings()) as instance:  # A run that died, which is logged.
        run = create_run_for_test(instance, status=DagsterRunStatus.STARTED)
        instance.add_run_tags(run.run_id, {tags.LOCKED: run.run_id})
    screen, terminal = pty.openpty()
    shown, options = b"", {"stdout": terminal, "stderr": terminal}
    with running([*PRICETRAIL, "run", "links.csv"], env=os.environ | {"TERM": "xterm"}, **options):
        os.close(terminal)
        with os.fdopen(screen, "rb", buffering=0) as output, suppress(OSError):  # EIO is its end.
            while chunk := output.read(4096):
                shown += chunk
    before, _, after = shown.decode().partition("Outcomes: 1 priced")
    assert "Checking prices" in before
    assert "24 USD" in before
    assert not re.search(r"\[(info|warning|error)", before)
    assert "dead run cleared" in after
    assert "[info" not in after


def test_known_sites_are_checked_while_the_only_sheet_is_unreadable(open_shop, query):
    open_shop("Kettles", kettle="24.00")
    pricetrail("run", "links.csv", "--until", "tracked_items")
    Path("links.csv").unlink()

    assert "links.csv" in pricetrail("run", exit_code=2).stderr.splitlines()[-1]
    assert query("SELECT amount FROM price_snapshots") == [(24,)]


def test_a_company_that_was_added_by_name_needs_no_sheet(db, query):
    db.transact(add_company, "Kettles", None, db.now())
    pricetrail("run", "--until", "deep_scans")
    assert query("SELECT count(*) FROM deep_scans") == [(1,)]


@pytest.mark.parametrize(
    ("arguments", "variables", "cause"),
    [
        (["missing.csv"], {}, "missing.csv"),
        (["links.csv", "broken.xlsx"], {}, "broken.xlsx"),
        (["links.csv", "--month", "smarch"], {}, "'smarch' is not a month"),
        (["links.csv", "--month", "2019-01"], {}, "PRICETRAIL_FIRST_MONTH"),
        (["links.csv", "--until", "prices"], {}, "'prices' is not an asset"),
        (["links.csv"], {"GEMINI_RPM": "lots"}, "GEMINI_RPM is wrong"),
        (["links.csv"], {"DATABASE_URL": "postgresql:///x?host=/nowhere"}, "cannot be used"),
        ([f"https://docs.google.com/spreadsheets/d/{'a' * 44}"], {}, "PRICETRAIL_OFFLINE"),
        ([], {}, "no sheet to read"),
    ],
)
def test_bad_input_gets_one_message_and_changes_nothing(query, arguments, variables, cause):
    add_row("Kettles", "kettles.example")
    Path("broken.xlsx").write_text("not a workbook")
    done = pricetrail("run", *arguments, env=os.environ | variables, exit_code=2)
    (message,) = (line for line in done.stderr.splitlines() if line and "[warning" not in line)
    assert cause in message
    assert query("SELECT id FROM sources UNION ALL SELECT id FROM linkedin_links") == []
