"""PRICETRAIL_VIEW_TOKEN, tried on every route that the application has."""

import re
from pathlib import Path
from urllib.parse import urlsplit

import pytest
import sqlalchemy as sa
from fastapi.routing import iter_route_contexts
from pydantic import SecretStr
from selectolax.lexbor import LexborHTMLParser

from pipeline_defs.db.migrate import declared_schema
from pipeline_defs.db.tables.intake import sources
from pipeline_defs.db.tables.reporting import price_alerts
from pipeline_defs.db.tables.upkeep import incidents
from pipeline_defs.db.tables.work import WorkStatus, work_items
from pipeline_defs.reporting.exports.kinds import ExportKind

SHEET_ID = "1SecretSheetId"
SECRETS = {"token": "owner-key", "view_token": "only looking", "notify_urls": "json://hook-key"}
VIEWER = {"Authorization": "Bearer only looking"}
OWNERS_PAGES = ("/sheets", "/items/1/correct", "/companies/1/merge")
# Any other parameter of a path is an id.
VALUES = {"what": list(ExportKind), "kind": ["source"], "decision": ["pause"]}


@pytest.fixture
def routes(server):
    """Each as `METHOD /path`, those that the OpenAPI document leaves out too."""
    lines = []
    for route in iter_route_contexts(server.app.routes):
        paths = [route.path_format] if route.methods else []
        for name in re.findall(r"{(\w+)}", route.path_format):
            values = VALUES.get(name, ["1"])
            paths = [path.replace(f"{{{name}}}", value) for path in paths for value in values]
        lines += [f"{method} {path}" for path in paths for method in route.methods]
    assert {"POST /items/1/pause", "DELETE /api/alert-rules/1", "GET /sheets"} <= set(lines)
    return lines


@pytest.fixture(autouse=True)
def shared(origin, configure, db):
    """With a file and a Google Sheet that failed, and rows that bring out the pages' buttons."""
    configure(**{name: SecretStr(value) for name, value in SECRETS.items()})
    url = f"https://docs.google.com/spreadsheets/d/{SHEET_ID}"
    with db.begin() as conn:
        conn.execute(sources.insert().values(location=url, remembered=True))
        error = sa.func.concat(sources.c.label, " cannot be opened.")
        notices = sa.func.jsonb_build_array(error)
        conn.execute(sources.update().values(title=None, error=error, notices=notices))
        message = f"Cannot read {conn.scalar(sa.select(sources.c.label).filter_by(id=1))}."
        conn.execute(price_alerts.update().values(body=message))
        trouble = {"kind": "run_failed", "subject": "sheet_ingest", "opened_at": db.now()}
        conn.execute(incidents.insert().values(message=message, **trouble))
        conn.execute(work_items.update().values(status=WorkStatus.DEAD, run_id="abc"))
        conn.execute(work_items.update().values(error=message))
        conn.exec_driver_sql("UPDATE scheduler_runs SET dagster_run_id = 'abc'")


def everything_stored(db):
    with db.begin() as conn:
        return {
            name: sorted(conn.scalars(sa.text(f"SELECT each::text FROM {name} each")))
            for name in declared_schema().tables
        }


def test_it_changes_nothing_and_is_shown_no_secret_and_no_control(
    call, routes, db, dagster, sample
):
    folder = str(sample.settings.home)
    private = (SHEET_ID, folder, dagster.url, "hook-key", "owner-key")
    before, targets = everything_stored(db), set()
    for line in routes:
        method, path = line.split()
        reply = call(line, headers=VIEWER)
        if path in ("/sign-in", "/sign-out"):
            continue
        if method not in ("GET", "HEAD") or path.startswith(OWNERS_PAGES):
            assert (reply.status_code, "read-only" in reply.text) == (403, True), line
        else:
            assert reply.status_code in (200, 404), line
        assert [each for each in private if each in reply.text] == [], line
        if "text/html" in reply.headers["Content-Type"]:
            html = LexborHTMLParser(reply.text)
            forms = {form.attributes["action"] for form in html.css("form[method=post]")}
            assert forms <= {"/sign-out"}, line
            targets |= {link.attributes["href"] for link in html.css("a[href]")}
    assert everything_stored(db) == before
    assert (dagster.launches, dagster.is_running) == (0, True)
    assert "/items/1" in targets
    paths = {re.sub(r"\d+", "1", urlsplit(url).path) for url in targets if url.startswith("/")}
    assert not [path for path in paths if path.startswith(OWNERS_PAGES)]
    for secret, path in [(SHEET_ID, "/sheets"), (folder, "/incidents")]:
        assert secret in call(f"GET {path}", auth=("", SECRETS["token"])).text


@pytest.mark.parametrize(
    ("message", "shown"),
    [
        ("1 GiB is free at /My Data/prices.", "1 GiB is free at PRICETRAIL_HOME."),
        ("Cannot write /My Backups/a.zip: full", "Cannot write PRICETRAIL_BACKUP_DIR/a.zip: full"),
        ("Denied: '/usr/ida/My Keys/key.json'", "Denied: 'key.json'"),
        ("/usr/ida/sheets.yaml is not YAML.", "sheets.yaml is not YAML."),
        ("Pro is $9 /seat/month at https://a.example/usr/pro", None),
    ],
)
def test_a_message_names_no_folder_of_the_server(call, configure, db, message, shown):
    tokens = {name: SecretStr(value) for name, value in SECRETS.items()}
    configure(home=Path("/My Data/prices"), backup_dir=Path("/My Backups"), **tokens)
    db.transact(lambda conn: conn.execute(incidents.update().values(message=message)))
    [incident] = call("GET /api/incidents", headers=VIEWER).json()["items"]
    assert incident["message"] == (shown or message)


def test_it_learns_that_dagster_is_down_but_not_where(call, dagster):
    dagster.close()
    for path in ("/", "/scheduler", "/api/scheduler/status", "/healthz"):
        assert "PRICETRAIL_DAGSTER_URL" in call(f"GET {path}", headers=VIEWER).text, path
    assert dagster.url in call("GET /healthz", auth=("", SECRETS["token"])).text


def test_a_browser_that_signs_in_with_it_only_reads(call):
    cookies = call("POST /sign-in", data={"password": "only looking"}).cookies
    assert "Read-only" in call("GET /items", cookies=cookies).text
    assert call("POST /items/1/pause", cookies=cookies).status_code == 403
    call("POST /sign-out", cookies=cookies)
    assert call("GET /items", cookies=cookies).status_code == 401
