from pathlib import Path

import pytest

from pipeline_defs.clients.sheets.client import SheetsClient
from pipeline_defs.clients.sheets.google_api import RequestPolicy
from pipeline_defs.config.months import month_range
from pipeline_defs.config.settings import Settings
from pipeline_defs.intake import audits
from pipeline_defs.intake.config import Source
from pipeline_defs.intake.raw_rows import read_sheets
from pipeline_defs.intake.sources import (
    all_sources,
    check_sheets,
    forget_source,
    months_to_read,
    remember_sources,
)
from pipeline_defs.runtime.errors import InputError, PricetrailError
from pipeline_defs.runtime.redaction import source_label
from testkit.stand_ins.sheets import API_KEY, Sheet, SheetsStandIn

VIEW = "https://www.linkedin.com/jobs/view/"


@pytest.fixture
def google(intake):
    with SheetsStandIn() as stand_in:
        settings = Settings(sheets_base_url=stand_in.base_url, google_sheets_api_key=API_KEY)
        intake.settings = settings
        yield stand_in


def test_a_backfill_of_a_year_asks_google_twice(intake, google):
    months = month_range("2025-09", "2026-08")
    tabs = {month: [[f"{VIEW}{number}"]] for number, month in enumerate(months)}
    url = google.add("s", Sheet("Leads", tabs | {"Pricetrail links": [[f"{VIEW}99"]]}))

    named = check_sheets(intake.settings, [f"{url}/edit"])
    report = intake.run(url, months=months_to_read(intake.db, intake.settings, named))

    assert len(google.requests) == 2
    assert report.notices == []
    assert intake.query("SELECT month FROM linkedin_links ORDER BY id") == months


def test_a_failing_source_keeps_its_rows_and_stops_no_other(intake, google):
    url = google.add("s", Sheet("Leads", {"Aug": [[f"{VIEW}1"]]}))
    broken, good = intake.csv("a.csv", [f"{VIEW}2"]), intake.csv("b.csv", [f"{VIEW}3"])
    intake.configure(google_sheets_urls=(url, broken, good))
    intake.run()

    google.sheets["s"].access = "private"
    Path(broken).write_text(f'{VIEW}4\n"never closed\n')
    intake.csv("b.csv", [f"{VIEW}5"])
    report = intake.run()

    assert intake.query("SELECT cells->>0 FROM raw_sheet_rows ORDER BY 1") == [
        f"{VIEW}{number}" for number in (1, 2, 5)
    ]
    assert [failure.partition(": ")[0] for failure in report.failures] == [
        f"Cannot read {source_label(url)}",
        f"Cannot read {broken}",
    ]
    report.raise_if_all_failed()
    assert audits.unreadable_sources(intake.db, intake.settings) == report.failures

    google.sheets["s"].access = "link"
    intake.run()
    assert audits.unreadable_sources(intake.db, intake.settings) == report.failures[1:]

    intake.configure(google_sheets_urls=(good,))
    intake.run()
    assert intake.query("SELECT count(error) FROM sources") == [0]


@pytest.mark.parametrize(("fault", "exit_code"), [(404, 2), (503, 1)])
def test_when_all_sources_fail_the_exit_code_tells_bad_input_from_an_outage(
    intake, google, fault, exit_code
):
    google.faults = [fault] * 4
    sheets = SheetsClient(intake.settings, RequestPolicy(sleep=lambda secs: None))
    report = read_sheets(intake.db, intake.settings, sheets, [], urls=[google.add("s", None)])
    with pytest.raises(PricetrailError, match="Cannot read") as raised:
        report.raise_if_all_failed()
    assert raised.value.exit_code == exit_code


def test_arguments_are_checked_to_their_last_line():
    Path("late.csv").write_text("a,b\n" * 500 + '"never closed\n')
    for sheet, cause in [("late.csv", "line 501"), ("gone.csv", "gone.csv: there is no such file")]:
        with pytest.raises(InputError, match=cause):
            check_sheets(Settings(), [sheet])


def test_a_remembered_source_is_read_until_it_is_forgotten(intake):
    db, sheet = intake.db, intake.csv("leads.csv", [f"{VIEW}1"])
    intake.run(sheet)
    assert all_sources(db, intake.settings) == []

    remember_sources(db, check_sheets(intake.settings, ["leads.csv", "./leads.csv"]))
    assert all_sources(db, intake.settings) == [Source(sheet)]

    assert forget_source(db, intake.settings, "leads.csv") == sheet
    assert intake.run().counts["sources"] == 0
    assert intake.query("SELECT count(*) FROM raw_sheet_rows") == [0]
    assert intake.query("SELECT source FROM linkedin_links") == [sheet]
    assert intake.query("SELECT removed_at FROM sheet_entries") == [db.now()]

    with pytest.raises(InputError, match="is not a source"):
        forget_source(db, intake.settings, "other.csv")
    intake.configure(google_sheets_urls=(sheet,))
    with pytest.raises(InputError, match="Remove it there first"):
        forget_source(db, intake.settings, sheet)


def test_what_a_tab_skipped_is_reported_until_that_tab_is_read_again(intake):
    header, row = ["Company", "Website"], ["Acme", "acme.example"]
    intake.read(
        intake.workbook({"Jul": [header, ["Acme", "ask Sam"]], "Aug": []}), months=["2026-07"]
    )
    sheet = intake.workbook({"Jul": [header, row], "Aug": []})
    intake.read(sheet, months=["2026-08"])
    [[notice]] = intake.query("SELECT notices FROM sources")
    assert notice.startswith("in tab 'Jul', row 2: the website was not used")
    intake.read(sheet, months=["2026-07"])
    assert intake.query("SELECT notices FROM sources") == [[]]


def test_the_months_of_files_include_those_whose_tab_has_gone(intake):
    intake.run(intake.workbook({"May": [[f"{VIEW}1"]]}), months=["2026-05"])
    sheets = intake.workbook({"Sep": [], "2019-01": []}), intake.csv("jobs 2025-02.csv", ["Link"])
    months = months_to_read(intake.db, intake.settings, [Source(sheet) for sheet in sheets])
    assert months == ["2025-02", "2026-05", "2026-09"]


def test_a_sources_options_are_used_and_write_back_follows_the_file(intake, google):
    url = google.add("s", Sheet("Leads", {"Aug": [["Wer", "Wo"], ["Möwe", f"{VIEW}1"]]}))
    config = Path("sheets.yaml")
    config.write_text(f"- {{url: {url}, year: 2025, write_back: true, columns: {{company: Wer}}}}")
    intake.configure(sheets_config=config)

    intake.run(url, months=["2025-08"])
    assert intake.query("SELECT company, month FROM linkedin_links") == [("Möwe", "2025-08")]
    assert intake.query("SELECT write_back FROM sources") == [True]

    config.write_text("")
    intake.run()
    assert intake.query("SELECT write_back FROM sources") == [False]
