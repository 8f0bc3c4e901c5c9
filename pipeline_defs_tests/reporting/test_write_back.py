import pytest
import sqlalchemy as sa

from pipeline_defs.clients.sheets.client import SheetsClient
from pipeline_defs.clients.sheets.grid import COMPARISON_TAB, LINKS_TAB, PRICES_TAB
from pipeline_defs.db.tables.intake import link_sightings, sources
from pipeline_defs.db.tables.reporting import sheet_reports
from pipeline_defs.reporting.write_back import write_reports
from pipeline_defs.runtime.redaction import source_label
from testkit.stand_ins.sheets import Sheet, SheetsStandIn


@pytest.fixture
def google():
    with SheetsStandIn() as stand_in:
        yield stand_in


@pytest.fixture
def write(db, settings, google, tmp_path):
    account = {
        "sheets_base_url": google.base_url,
        "google_application_credentials": google.key_file(tmp_path),
    }
    return lambda: write_reports(db, SheetsClient(settings.model_copy(update=account)), "EUR")


def source(rows, google, name, access="editor", write_back=True):
    sheet = Sheet(name, {"Aug": [["mine"]]}, access=access)
    location = google.add(name, sheet)
    rows.add(sources, location=location, write_back=write_back)
    return sheet, location


def test_a_sheet_gets_its_own_links_and_prices_when_they_change(rows, db, google, write):
    sheet, location = source(rows, google, "ours")
    unasked, _ = source(rows, google, "theirs", write_back=False)
    site, other = rows.site(), rows.site("other.test")
    kettle = rows.offer(rows.item(site), "=1+1")
    rows.offer(rows.item(other), "Not ours")
    place = {
        "source": source_label(location),
        "month": "2026-08",
        "tab": "Aug",
        "first_seen_at": db.now(),
    }
    for row, link, removed_at in [
        (3, rows.link(), None),
        (2, rows.link(rows.company(site)), None),
        (4, rows.link(rows.company(other, "Other")), db.now()),
    ]:
        rows.add(
            link_sightings, link_id=link, occurrence=0, row=row, removed_at=removed_at, **place
        )

    assert write() == {"written": 1}
    assert [(row[1], row[3], row[5]) for row in sheet.tabs[LINKS_TAB]] == [
        ("Row", "Company", "Outcome"),
        (2, "Acme", "priced"),
        (3, "", "no_company"),
    ]
    assert [row[:5] for row in sheet.tabs[PRICES_TAB][1:]] == [["Acme", "=1+1", "", 20, "USD"]]
    [compared] = (
        dict(zip(sheet.tabs[COMPARISON_TAB][0], row, strict=True))
        for row in sheet.tabs[COMPARISON_TAB][1:]
    )
    assert (compared["Company"], compared["Currency"], compared["Products"]) == ("Acme", "EUR", 1)
    assert (sheet.tabs["Aug"], list(unasked.tabs)) == ([["mine"]], ["Aug"])

    google.requests.clear()
    assert (write(), google.requests) == ({"unchanged": 1}, [])
    rows.snapshot(kettle, "15")
    assert (write(), sheet.tabs[PRICES_TAB][1][3]) == ({"written": 1}, 15)


def test_a_sheet_that_refuses_is_retried_and_blocks_no_other(rows, google, write):
    locked, _ = source(rows, google, "locked", access="viewer")
    source(rows, google, "open")
    errors = sa.select(sheet_reports.c.error).where(sheet_reports.c.error.is_not(None))

    assert write() == {"failed": 1, "written": 1}
    assert "as an editor" in rows.all(errors)[0].error
    locked.access = "editor"
    assert (write(), rows.all(errors)) == ({"written": 1, "unchanged": 1}, [])
