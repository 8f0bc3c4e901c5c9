"""A link-shared sheet's id is its password, so only `sources.location` may hold it."""

import socket

import pytest
import requests
import sqlalchemy as sa
import urllib3
from typer.testing import CliRunner

from pipeline_defs.cli.http import serving
from pipeline_defs.cli.main import app
from pipeline_defs.clients.sheets.locations import locate
from pipeline_defs.config.settings import load_settings
from pipeline_defs.dashboard.app import create_app
from pipeline_defs.db.migrate import upgrade
from pipeline_defs.intake.audits import unreadable_sources
from pipeline_defs.reporting.alerts.sending import send_alerts
from pipeline_defs.reporting.exports.kinds import ExportKind
from pipeline_defs.runtime.errors import InputError
from pipeline_defs.runtime.redaction import GOOGLE_SHEETS, redact, source_label
from pipeline_defs.upkeep.health import check_sources, record_findings
from pipeline_defs.upkeep.scheduler import Scheduler
from pipeline_defs.work.worker import Worker
from testkit.stand_ins.sheets import Sheet, SheetsStandIn
from testkit.stand_ins.sites import Reply, Site

SECRET = "SeCrEt"
GOOD, PRIVATE, BROKEN, CRASHING = (f"1{SECRET}{letter * 37}" for letter in "abcd")
URL = GOOGLE_SHEETS + GOOD


def tables_with(conn, text):
    tables = conn.exec_driver_sql("""
        SELECT CAST(CAST(oid AS regclass) AS text) FROM pg_class
        WHERE relkind = 'r' AND relname !~ '^(pg|sql)_'
    """)
    found = "SELECT 1 FROM {} t WHERE strpos(CAST(to_jsonb(t) - 'location' AS text), :text) > 0"
    return {
        table
        for table in tables.scalars().all()
        if conn.scalar(sa.text(found.format(table)), {"text": text})
    }


@pytest.fixture
def google(monkeypatch):
    """One sheet reads, one is private, and two fail inside a library that quotes their URLs."""
    send = requests.Session.send

    def failing(session, request, **options):
        if BROKEN in request.url:
            raise urllib3.exceptions.LocationParseError(request.url)
        if CRASHING in request.url:
            raise RuntimeError(f"No handler for {CRASHING}")
        return send(session, request, **options)

    monkeypatch.setattr(requests.Session, "send", failing)
    monkeypatch.setattr("pipeline_defs.clients.sheets.google_api._ATTEMPTS", 1)
    rows = [["Link", "Notes"], ["https://www.linkedin.com/jobs/view/1", f"See {URL}/edit#gid=2"]]
    with SheetsStandIn() as stand_in:
        stand_in.add(GOOD, Sheet("Leads", {"2026-01": rows, "2026-02": [["-"]], "Todo": []}))
        stand_in.add(PRIVATE, Sheet("Closed", {}, access="private"))
        monkeypatch.setenv("SHEETS_BASE_URL", stand_in.base_url)
        yield stand_in


def test_no_log_alert_event_reply_or_export_holds_an_id(db, google, monkeypatch):
    urls = [GOOGLE_SHEETS + each for each in (GOOD, PRIVATE, BROKEN, CRASHING)]
    monkeypatch.setenv("GOOGLE_SHEETS_URLS", ",".join(urls))
    monkeypatch.setattr("pipeline_defs.cli.run.interrupt_on_signals", lambda: None)
    command = ["run", "--month", "2026-01,2026-02", "--until", "classified_queue"]
    run = CliRunner().invoke(app, command, catch_exceptions=False)
    with Site() as webhook:
        webhook.fallback = lambda _: Reply()
        monkeypatch.setenv("PRICETRAIL_NOTIFY_URLS", f"json://127.0.0.1:{webhook.port}/")
        settings = load_settings()
        record_findings(db, [check_sources(unreadable_sources(db, settings))])
        send_alerts(Worker(db, settings, patience_secs=0))
    alerts = b"".join(request.body for request in webhook.requests).decode()
    dashboard = create_app(settings, db, Scheduler(settings, db), "127.0.0.1")
    paths = [path for path in dashboard.openapi()["paths"] if "{" not in path]
    paths += [f"/api/exports/{kind}" for kind in ExportKind] + ["/attention", "/downloads"]
    with socket.create_server(("127.0.0.1", 0)) as listener, serving(dashboard, listener):
        origin = f"http://127.0.0.1:{listener.getsockname()[1]}"
        replies = {path: requests.get(origin + path).text for path in paths}

    shown = {"output": run.output, "alerts": alerts, **replies}
    assert [name for name, text in shown.items() if SECRET in text] == []
    assert db.transact(tables_with, SECRET) == set()
    # Each place did speak of the sheets.
    good, *failed = map(source_label, urls)
    assert [label for label in failed if label not in run.output] == []
    assert [label for label in failed if label not in alerts] == [], alerts
    assert "No handler for ***" in run.output
    assert good in replies["/api/exports/links"]
    assert good in replies["/api/sources"]
    assert {"pricetrail_dagster.runs", "pricetrail_dagster.event_logs", "sheet_entries"} <= (
        db.transact(tables_with, good)
    )
    assert f"{URL} (configured)\n  Label: {good}" in CliRunner().invoke(app, ["sources"]).output


@pytest.mark.parametrize(
    "typed", [f"https://drive.google.com/file/d/{GOOD}/view", f"<{URL}>", f"{URL} {URL}", GOOD]
)
def test_a_mistyped_address_is_refused_without_its_id(typed):
    with pytest.raises(InputError, match="not the address of a Google Sheet") as raised:
        locate(typed)
    assert SECRET not in str(raised.value)


def test_a_log_line_names_a_sheet_by_its_label():
    line = f"{URL}/edit failed with url: /v4/spreadsheets/{GOOD}?fields=a"
    assert redact(line, []).count(source_label(URL)) == 2


def test_the_upgrade_takes_ids_out_of_what_the_released_version_stored(db):
    with db.begin() as conn:
        conn.execute(sa.text("DROP SCHEMA public CASCADE; CREATE SCHEMA public"))
        upgrade(conn, "0009")
        conn.exec_driver_sql(f"""
            INSERT INTO sources (location) VALUES ('{URL}');
            INSERT INTO sheet_reads VALUES ('{URL}', '2026-08', now(), 1, 1, true);
            INSERT INTO linkedin_links
                (url, identity, source, "row", month, first_seen_at, extracted_at)
            VALUES ('https://lnkd.in/Ab', 'short:Ab', '{URL}', 2, '2026-08', now(), now());
            INSERT INTO link_sightings (link_id, source, month, occurrence, "row", first_seen_at)
            VALUES (1, '{URL}', '2026-08', 1, 2, now());
            INSERT INTO incidents (kind, subject, message, opened_at)
            VALUES ('health', 'sources', 'Cannot read {URL}: no. Cannot read {URL[:-9]}', now());
            CREATE SCHEMA pricetrail_dagster;
            CREATE TABLE pricetrail_dagster.event_logs AS SELECT '["{URL}"]' AS event
        """)
        upgrade(conn)
        assert tables_with(conn, SECRET) == set()
        joined = "SELECT location, label FROM linkedin_links JOIN sources ON label = source"
        assert conn.exec_driver_sql(joined).all() == [(URL, source_label(URL))]
