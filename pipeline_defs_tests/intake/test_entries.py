import csv
import json
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest

from pipeline_defs.intake import audits
from pipeline_defs.intake.entries import back_up_links, queue_links, store_links
from testkit.stand_ins.sheets import Linked

HEADER = ["Company", "Website", "Link"]
SITE = "https://www.linkedin.com"
ONE, TWO, THREE = (f"{SITE}/jobs/view/405550123{number}" for number in (1, 2, 3))
TABLES = ("raw_sheet_rows", "linkedin_links", "link_sightings", "link_events", "work_items")
SUMMER = {
    "Aug": [HEADER, ["", "tarnwick.example", ONE], ["Ostrel", "", THREE]],
    "Jul": [HEADER, ["Möwe AG", "", TWO], ["Tarnwick Ltd", "", ONE]],
    "June": [HEADER, ["Möwe", "", TWO]],
}


def row_counts(intake):
    return [intake.query(f"SELECT count(*) FROM {table}")[0] for table in TABLES]


def finish_work(intake):
    """The links that wait for the next stage, which then takes them."""
    return sorted(
        intake.query(
            """UPDATE work_items w SET status = 'done' FROM linkedin_links l
               WHERE l.id = w.key AND w.stage = 'company' AND w.status = 'queued' RETURNING l.url"""
        )
    )


def test_each_object_is_one_queued_link_with_one_event(intake):
    post = f"{SITE}/feed/update/urn:li:ugcPost:7300011122233344455"
    sheet = intake.csv(
        "leads.csv",
        HEADER,
        ["Tarnwick", "", f"{ONE}/ {SITE}/company/Tarnwick"],
        ["", "tarnwick.example", f"{SITE}/jobs/view/cook-at-tarnwick-4055501231"],
        ["", "", f"{post} lnkd.in/aBc lnkd.in/AbC"],
    )
    counts = intake.run(sheet).counts

    assert intake.query(
        'SELECT url_canonical, classification, status, "row" FROM linkedin_links ORDER BY id'
    ) == [
        (ONE, "job", "queued", 2),
        (f"{SITE}/company/tarnwick", "unknown", "queued", 2),
        (post.lower(), "post", "queued", 4),
        ("https://lnkd.in/aBc", "unknown", "queued", 4),
        ("https://lnkd.in/AbC", "unknown", "queued", 4),
    ]
    assert intake.query(
        "SELECT company, website, company_hint, company_slug FROM linkedin_links WHERE id = 1"
    ) == [("Tarnwick", "https://tarnwick.example", "tarnwick", "tarnwick")]
    assert row_counts(intake) == [3, 5, 6, 5, 5]
    assert [counts[name] for name in ("rows", "new_links", "job", "post", "unknown")] == [
        3,
        5,
        1,
        1,
        3,
    ]


def test_reading_again_or_sorted_adds_nothing_and_advances_extracted_at(intake, clock):
    rows = [["Tarnwick", "", ONE], ["Möwe", "", TWO], ["Tarnwick", "", ONE]]
    intake.run(intake.csv("leads.csv", HEADER, *rows))
    first_time, before = clock.now, row_counts(intake)
    assert finish_work(intake) == [ONE, TWO]

    for order in (rows, sorted(rows)):
        clock.advance(timedelta(hours=1))
        assert intake.run(intake.csv("leads.csv", HEADER, *order)).counts["new_links"] == 0
        assert row_counts(intake) == before
        assert intake.query(
            'SELECT "row", first_seen_at, extracted_at FROM linkedin_links ORDER BY id'
        ) == [(2, first_time, clock.now), (3, first_time, clock.now)]
    assert intake.query('SELECT "row" FROM link_sightings ORDER BY link_id, occurrence') == [
        3,
        4,
        2,
    ]
    assert finish_work(intake) == []


def test_a_website_typed_in_corrected_or_cleared_is_queued_again(intake):
    intake.run(intake.csv("leads.csv", HEADER, ["Tarnwick", "", ONE], ["Möwe", "", TWO]))
    finish_work(intake)
    for typed in ("https://tarnwik.example", "https://tarnwick.example", None):
        intake.run(intake.csv("leads.csv", HEADER, ["Tarnwick", typed, ONE], ["Möwe", "", TWO]))
        assert intake.query("SELECT website FROM linkedin_links ORDER BY id") == [typed, None]
        assert finish_work(intake) == [ONE]
    assert intake.query("SELECT count(*) FROM link_events") == [2]


def test_a_removed_link_keeps_its_history_and_may_return(intake, clock):
    tabs = {"Aug": [HEADER, ["Tarnwick", "tarnwick.example", ONE]], "Jul": []}
    intake.run(intake.workbook(tabs))
    seen_at = clock.now
    clock.advance(timedelta(days=1))

    intake.run(intake.workbook({"Jul": []}))
    assert row_counts(intake) == [0, 1, 1, 1, 1]
    assert intake.query("SELECT company, extracted_at FROM linkedin_links") == [
        ("Tarnwick", seen_at)
    ]
    assert intake.query("SELECT tab, removed_at FROM link_sightings") == [("Aug", clock.now)]

    intake.run(intake.workbook({"August": tabs["Aug"]}))
    assert intake.query("SELECT tab, removed_at FROM link_sightings") == [("August", None)]


@pytest.mark.parametrize(
    ("runs", "at_once"), [("678", 1), ("8 7 6", 1), ("78 67 8", 1), ("8 78 6 67 678 7", 6)]
)
def test_months_in_any_order_or_at_once_end_in_the_same_links(intake, runs, at_once):
    sheet = intake.workbook(SUMMER)
    batches = [[f"2026-0{digit}" for digit in run] for run in runs.split()]
    with ThreadPoolExecutor(at_once) as pool:
        reports = list(pool.map(lambda months: intake.run(sheet, months=months), batches))

    assert [report.failures for report in reports] == [[]] * len(batches)
    assert intake.query(
        'SELECT url, month, tab, "row", company, website FROM linkedin_links ORDER BY url'
    ) == [
        (ONE, "2026-07", "Jul", 3, "Tarnwick Ltd", "https://tarnwick.example"),
        (TWO, "2026-06", "June", 2, "Möwe", None),
        (THREE, "2026-08", "Aug", 3, "Ostrel", None),
    ]
    assert row_counts(intake) == [5, 3, 5, 3, 3]


def test_a_writer_that_takes_links_in_another_order_causes_no_deadlock(intake):
    intake.run(intake.csv("leads.csv", [ONE], [TWO]))
    touch = "UPDATE linkedin_links SET no_company_reason = 'none' WHERE id = {}"
    with ThreadPoolExecutor(1) as pool:
        with intake.db.begin() as other:
            other.exec_driver_sql(touch.format(2))
            storing = pool.submit(store_links, intake.db, ["2026-08"])
            waiting = "SELECT 1 FROM pg_stat_activity WHERE datname = current_database()"
            while not intake.query(f"{waiting} AND wait_event_type = 'Lock'"):
                assert not storing.done()
                time.sleep(0.01)
            other.exec_driver_sql(touch.format(1))
        assert storing.result()["links"] == 2


def test_tabs_may_share_a_month_and_a_month_may_have_none(intake):
    sheet = intake.workbook({"Jobs - Aug": [[ONE]], "Marketing": [[THREE]], "Aug posts": [[TWO]]})
    empty = intake.run(sheet, months=["2026-03"])
    assert (empty.failures, empty.counts["rows"]) == ([], 0)

    report = intake.run(sheet)
    assert intake.query("SELECT tab FROM linkedin_links ORDER BY id") == ["Jobs - Aug", "Aug posts"]
    assert report.notices == [f"{sheet}: tab 'Marketing' was skipped: its name has no month."]


def test_a_year_later_rows_stay_in_their_months(intake, clock):
    sheets = intake.workbook({"Aug": [[ONE]]}), intake.csv("leads.csv", [TWO])
    intake.run(*sheets)
    clock.advance(timedelta(days=365))
    intake.csv("leads.csv", [TWO], [THREE])

    assert intake.run(*sheets, months=["2027-08"]).counts["rows"] == 0
    intake.run(*sheets, months=["2027-08"], include_undated=True)
    assert intake.query("SELECT month FROM linkedin_links") == ["2026-08"] * 3


def test_a_slow_run_does_not_overwrite_a_newer_read(intake, clock):
    intake.run(intake.csv("leads.csv", [ONE], [TWO]))
    clock.advance(timedelta(minutes=-1))
    intake.run(intake.csv("leads.csv", [ONE]))
    assert intake.query("SELECT count(*) FROM raw_sheet_rows") == [2]


def test_no_token_is_stored_anywhere(intake):
    wrapped = (
        "https://eur01.safelinks.protection.outlook.com/?url=https%3A%2F%2Fa.example&data=HUSH"
    )
    row = [
        f"Tarnwick {SITE}/company/tarnwick?trk=HUSH",
        wrapped,
        Linked("Apply", (f"{SITE}/comm/jobs/view/4055501231?otpToken=HUSH",)),
        f'=HYPERLINK("{TWO}?midToken=HUSH")',
        f"see {THREE}?refId=HUSH&x=1 or https://b.example/?session=HUSH",
    ]
    intake.run(intake.workbook({"Aug": [[*HEADER, "Title", "Notes"], row]}))

    everything = [intake.query(f"SELECT t::text FROM {table} t") for table in TABLES]
    assert "hush" not in json.dumps(everything).lower()
    assert (
        intake.query("SELECT company, website FROM linkedin_links")
        == [("Tarnwick", "https://a.example")] * 4
    )


def test_any_text_is_stored_as_text(intake):
    company = "O'Brien\\N\"); DROP TABLE sources; --%s 😀"
    intake.run(intake.csv("it's 100%.csv", HEADER, [f"{company}\0", "", ONE]))
    assert intake.query("SELECT company FROM linkedin_links") == [company]


def test_the_backup_holds_recent_links_and_no_formula(intake, clock):
    intake.run(intake.csv("old.csv", [ONE]))
    clock.advance(timedelta(minutes=31))
    intake.run(intake.csv("new.csv", HEADER, ["=1+1", "", TWO]))

    assert back_up_links(intake.db, intake.settings, 0) is None
    path = back_up_links(intake.db, intake.settings, 30)
    assert list((intake.settings.home / "backups").iterdir()) == [path]
    rows = csv.DictReader(path.read_text().splitlines())
    assert [(row["url"], row["company"]) for row in rows] == [(TWO, "'=1+1")]


def test_audits_find_what_is_wrong(intake, clock):
    db, soon = intake.db, clock.now + timedelta(seconds=1)
    sheet = intake.workbook({"Aug": [[ONE], [TWO]], "Jul": [HEADER, ["n/a"]], "Jun": [HEADER]})
    intake.read(sheet, months=["2026-06", "2026-07", "2026-08"])
    store_links(db, ["2026-08"])
    assert audits.months_without_links(db, intake.settings) == [
        f"{sheet}: no row of 2026-07 holds a LinkedIn link, a website or a company's name "
        "(rows: 1)."
    ]
    assert audits.links_left_new(db, soon) == [ONE, TWO]
    assert audits.links_left_new(db, clock.now) == []
    queue_links(db)
    assert audits.links_left_new(db, soon) == audits.duplicate_links(db) == []

    intake.query("UPDATE linkedin_links SET identity = 'job:1' RETURNING id")
    assert audits.duplicate_links(db) == ["job:1"]

    clock.advance(timedelta(hours=2))
    assert audits.months_without_links(db, intake.settings) == []


def test_a_job_keeps_the_title_and_country_that_any_of_its_addresses_gave(intake):
    local = "https://de.linkedin.com/jobs/view/cook-at-sea-at-tarnwick-4055501231"
    for urls in ([ONE, local, TWO], [ONE, TWO]):
        intake.run(intake.csv("leads.csv", HEADER, *(["", "", url] for url in urls)))
        assert intake.query("SELECT job_hint, country_hint FROM linkedin_links ORDER BY id") == [
            ("cook-at-sea", "de"),
            (None, None),
        ]
