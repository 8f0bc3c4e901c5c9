from datetime import UTC, datetime
from decimal import Decimal

import pytest

from pipeline_defs.clients.sheets import google as google_module
from pipeline_defs.clients.sheets.client import SheetsClient
from pipeline_defs.clients.sheets.google_api import RequestPolicy
from pipeline_defs.clients.sheets.grid import LINKS_TAB, PRICES_TAB, SheetError
from pipeline_defs.config.settings import Settings
from testkit.stand_ins.sheets import (
    ACCOUNT,
    API_KEY,
    HANG_UP,
    STALL,
    WRITE_SCOPE,
    Linked,
    Sheet,
    SheetsStandIn,
)

ONE, TWO = "https://www.linkedin.com/jobs/view/1", "https://www.linkedin.com/jobs/view/2"


@pytest.fixture
def google():
    with SheetsStandIn() as stand_in:
        yield stand_in


@pytest.fixture
def waits():
    return []


@pytest.fixture
def client(google, waits, tmp_path):
    def build(way_in, timeout_secs=30):
        credentials = {
            "account": {"google_application_credentials": google.key_file(tmp_path)},
            "key": {"google_sheets_api_key": API_KEY},
            "wrong key": {"google_sheets_api_key": "a-wrong-secret"},
            "link": {},
        }[way_in]
        pacing = RequestPolicy(timeout_secs, sleep=waits.append, monotonic=lambda: sum(waits))
        return SheetsClient(Settings(sheets_base_url=google.base_url, **credentials), pacing)

    return build


def read_all(client, location):
    sheet = client.open(location)
    return dict(zip(sheet.tabs, map(list, sheet.read(sheet.tabs)), strict=True))


@pytest.mark.parametrize(("way_in", "requests"), [("account", 2), ("key", 2), ("link", 1)])
def test_any_number_of_tabs_costs_two_requests_at_most(google, client, way_in, requests):
    names = ["aug25", "Ida's Sep", *(f"2026-{month:02d}" for month in range(1, 11))]
    tabs = {name: [[name, Linked("Apply", (ONE,))]] for name in names}
    location = google.add("leads", Sheet("Läufe 2026", tabs, chart_tabs=("Chart",)))

    sheet = client(way_in).open(location)
    rows = [row for tab in sheet.read(sheet.tabs) for row in tab]

    assert sheet.title == "Läufe 2026"
    assert [(row.cells, row.targets) for row in rows] == [([n, "Apply"], {1: [ONE]}) for n in names]
    assert len(google.requests) == requests


def test_hidden_links_merges_and_ragged_rows_are_read(google, client):
    formula = {"formattedValue": "Go", "userEnteredValue": {"formulaValue": f'=HYPERLINK("{TWO}")'}}
    chip = {"chipRuns": [{"chip": {"richLinkProperties": {"uri": ONE}}}]}
    rows = [["Tarnwick", Linked("this and that", (ONE, TWO))], ["", formula], [], ["", "", chip]]
    merges = {"Aug": [{"endRowIndex": 2, "endColumnIndex": 1}]}
    location = google.add("s", Sheet("Leads", {"Aug": rows, "Sep": []}, merges, access="viewer"))

    tabs = read_all(client("account"), location)

    assert [(row.number, row.cells, row.targets) for row in tabs["Aug"]] == [
        (1, ["Tarnwick", "this and that"], {1: [ONE, TWO]}),
        (2, ["Tarnwick", "Go"], {1: [TWO]}),
        (3, [], {}),
        (4, ["", "", ""], {2: [ONE]}),
    ]
    assert tabs["Sep"] == []
    assert {request.scope for request in google.requests} == {f"{WRITE_SCOPE}.readonly"}


@pytest.mark.parametrize(
    ("way_in", "sheet", "message"),
    [
        ("account", {"access": "private"}, f"not shared.*Share it with {ACCOUNT} as a viewer"),
        ("key", {"access": "viewer"}, "API key reads only public sheets"),
        ("wrong key", {}, "does not accept the API key"),
        ("link", {"access": "viewer"}, "login page.*Anyone with the link"),
        ("account", {"is_office_file": True}, "uploaded Office file.*Save as Google Sheets"),
        ("account", None, "not found"),
        ("link", None, "not found"),
    ],
)
def test_each_refusal_has_its_own_message_and_no_retry(google, client, way_in, sheet, message):
    location = google.add("s", None if sheet is None else Sheet("Leads", {"Aug": []}, **sheet))
    with pytest.raises(SheetError, match=message) as raised:
        client(way_in).open(location)
    assert len(google.requests) == 1
    assert "secret" not in str(raised.value)


@pytest.mark.parametrize("way_in", ["key", "link"])
def test_transient_failures_are_retried_with_backoff(google, client, waits, way_in):
    location = google.add("s", Sheet("Leads", {"Aug": [[ONE]]}))
    google.faults = [502, HANG_UP, 429]
    assert read_all(client(way_in), location)["Aug"][0].cells == [ONE]
    assert [int(wait) for wait in waits] == [1, 2, 4]


@pytest.mark.parametrize(
    ("fault", "attempts", "message"),
    [(429, 7, "quota"), (503, 4, "HTTP 503"), (HANG_UP, 4, "reached"), (200, 1, "web page")],
)
def test_retries_are_limited(google, client, waits, fault, attempts, message):
    location = google.add("s", Sheet("Leads", {"Aug": []}))
    google.faults = [fault] * 50
    with pytest.raises(SheetError, match=message):
        client("key").open(location)
    assert len(google.requests) == attempts
    assert (sum(waits) > 60) == (fault == 429)


def test_a_server_that_never_answers_times_out(google, client):
    location = google.add("s", Sheet("Leads", {"Aug": []}))
    google.faults = [STALL] * 4
    with pytest.raises(SheetError, match="did not answer in time"):
        client("key", timeout_secs=0.05).open(location)


def test_the_sixty_first_request_in_a_minute_waits(google, client, waits):
    location = google.add("s", Sheet("Leads", {"Aug": []}))
    sheets = client("key")
    for _ in range(60):
        sheets.open(location)
    assert waits == []
    sheets.open(location)
    assert waits == [60]


def test_an_export_past_the_size_limit_is_refused(google, client, monkeypatch):
    monkeypatch.setattr(google_module, "MAX_FILE_BYTES", 1000)
    with pytest.raises(SheetError, match="larger than the limit"):
        client("link").open(google.add("s", Sheet("Leads", {"Aug": []})))


def test_a_key_file_that_is_no_key_is_named_but_not_quoted(google, tmp_path):
    path = tmp_path / "key.json"
    path.write_text('{"private_key": "hush"}')
    settings = Settings(sheets_base_url=google.base_url, google_application_credentials=path)
    with pytest.raises(SheetError, match="not a service account's JSON key") as raised:
        SheetsClient(settings).open(google.add("s", None))
    assert "hush" not in str(raised.value)


def test_a_key_file_that_may_not_be_read_is_not_called_a_bad_key(google, tmp_path, monkeypatch):
    def refuse(*_, **__):  # Root can read any file.
        raise PermissionError(13, "Permission denied")

    key = google.key_file(tmp_path)
    settings = Settings(sheets_base_url=google.base_url, google_application_credentials=key)
    monkeypatch.setattr("google.auth._service_account_info.from_filename", refuse)
    with pytest.raises(SheetError, match=r"cannot be read \(Permission denied\)"):
        SheetsClient(settings).open(google.add("s", None))


def test_google_is_not_asked_offline():
    with pytest.raises(SheetError, match="PRICETRAIL_OFFLINE"):
        SheetsClient(Settings(offline=True)).open("https://docs.google.com/spreadsheets/d/s")


def test_results_replace_our_two_tabs_and_touch_no_other(google, client):
    sheet = Sheet("Leads", {"Aug": [["mine"]]}, access="editor")
    location = google.add("s", sheet)
    sheets = client("account")
    many = [["Link", "Why"], *([f"link {number}", "old"] for number in range(5001))]
    sheets.write_results(location, {LINKS_TAB: many, PRICES_TAB: [["Name"], ["old"]]})
    assert sheet.tabs[LINKS_TAB] == many

    noon = datetime(2026, 8, 1, 12, tzinfo=UTC)
    links = [["Link", "Why", "Price", "At"], ["=1+1", None, Decimal("9.50"), noon]]
    sheets.write_results(location, {LINKS_TAB: links, PRICES_TAB: [["Name"]]})

    assert sheet.tabs == {
        "Aug": [["mine"]],
        LINKS_TAB: [links[0], ["=1+1", "", 9.5, "2026-08-01 12:00 UTC"]],
        PRICES_TAB: [["Name"], [""]],
    }
    writes = [request for request in google.requests if request.method == "PUT"]
    assert {request.query["valueInputOption"][0] for request in writes} == {"RAW"}


@pytest.mark.parametrize(
    ("way_in", "message"), [("account", f"{ACCOUNT} as an editor"), ("key", "service account")]
)
def test_writing_needs_a_service_account_that_may_edit(google, client, way_in, message):
    sheet = Sheet("Leads", {"Aug": []}, access="viewer")
    with pytest.raises(SheetError, match=message):
        client(way_in).write_results(google.add("s", sheet), {LINKS_TAB: []})
    assert list(sheet.tabs) == ["Aug"]
