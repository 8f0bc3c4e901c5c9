from pathlib import Path

import pytest
import sqlalchemy as sa

from pipeline_defs.clients.sheets.client import SheetsClient
from pipeline_defs.db.backup import write_backup
from pipeline_defs.intake.raw_rows import read_sheets
from pipeline_defs.intake.sources import all_sources, months_to_read
from pipeline_defs.intake.uploads import MAX_UPLOAD_BYTES
from pipeline_defs.upkeep.backup import restore_backup
from pipeline_defs.upkeep.scheduler import stop_beating
from testkit.stand_ins.sheets import Sheet, SheetsStandIn, xlsx_bytes

pytestmark = pytest.mark.parametrize("template", ["migrated"])
CUT = "LinkedIn job links - August 2025"[:31]


def query(db, sql):
    with db.begin() as conn:
        return [tuple(row) for row in conn.execute(sa.text(sql))]


def read(db, settings):
    months = months_to_read(db, settings, all_sources(db, settings))
    report = read_sheets(db, settings, SheetsClient(settings), months)
    assert report.failures == []
    return query(db, "SELECT month, company FROM raw_sheet_rows ORDER BY 1, 2")


def add(call, name, content):
    preview = call("POST /sheets/upload", files={"file": (name, content)}).headers["location"]
    assert call(f"POST {preview}").status_code == 303


def test_an_upload_is_previewed_corrected_read_and_backed_up(page, db, settings, dagster):
    content = "Kes,Owner,Website\n<b>Möwe</b>,Ida,m.example\n".encode()
    page.goto("/sheets")
    page.set_input_files("[type=file]", {"name": "a.csv", "mimeType": "", "buffer": content})
    page.get_by_role("button", name="Preview the file").click()
    page.get_by_text("may hold the company").wait_for()
    assert all_sources(db, settings) == []

    page.select_option("[name=company]", "Kes")
    page.get_by_role("button", name="Update the preview").click()
    page.get_by_role("cell", name="<b>Möwe</b>").wait_for()
    page.get_by_role("button", name="Add this sheet").click()
    page.get_by_text("It is being read now").wait_for()
    assert dagster.launches == 1

    write_backup(db.engine, Path("backup.zip"))
    db.transact(stop_beating)
    restore_backup(db, Path("backup.zip"), overwrite=True)
    assert read(db, settings) == [("2026-08", "<b>Möwe</b>")]


def test_an_upload_replaces_one_of_its_name_only_once_it_is_added(call, db, settings):
    add(call, "a.csv", b"Company\nPellow")
    for _ in range(7):
        call("POST /sheets/upload", files={"file": ("a.csv", b"Company\nDraft")})
    assert read(db, settings) == [("2026-08", "Pellow")]
    add(call, "C:\\lists\\a.csv", b"Company\nOstrel")
    assert read(db, settings) == [("2026-08", "Ostrel")]
    assert query(db, "SELECT count(*) FROM uploads") == [(5,)]
    call("POST /sheets/1/remove")
    assert (all_sources(db, settings), query(db, "SELECT id FROM uploads")) == ([], [])


def test_a_tab_is_included_or_given_its_year(call, db, settings):
    names = {"Jul 2026": "Pellow", "Ideas": "Ostrel", CUT: "Möwe"}
    add(call, "a.xlsx", xlsx_bytes({tab: [["Company"], [name]] for tab, name in names.items()}))
    assert read(db, settings) == [("2026-07", "Pellow"), ("2026-08", "Möwe")]
    listed = call("GET /sheets").text
    assert "Skipped, because" in listed
    assert "may have cut its year" in listed

    call("POST /sheets/1/tabs", data={"tab": "Ideas", "month": "2026-06"})
    call("POST /sheets/1/tabs", data={"tab": CUT, "month": "2025-08"})
    assert call("POST /sheets/1/tabs", data={"tab": CUT, "month": "1999-01"}).status_code == 400
    assert read(db, settings) == [("2025-08", "Möwe"), ("2026-06", "Ostrel"), ("2026-07", "Pellow")]
    call("POST /sheets/1/tabs", data={"tab": "Ideas"})
    assert read(db, settings) == [("2025-08", "Möwe"), ("2026-07", "Pellow")]


def test_a_google_sheet_is_added_by_its_link(call, configure, db, settings):
    with SheetsStandIn() as google:
        link = google.add("abc", Sheet("Rivals", {"Aug": [["Company"], ["Pellow"]]}))
        private = google.add("def", Sheet("Ours", {"Aug": []}, access="private"))
        configure(sheets_base_url=google.base_url)
        assert call("POST /sheets/link", data={"link": private}).status_code == 400
        preview = call("POST /sheets/link", data={"link": f"{link}/edit"}).headers["location"]
        assert "Pellow" in call(f"GET {preview}").text
        call(f"POST {preview}")
    assert [source.location for source in all_sources(db, settings)] == [link]


def test_a_form_reaches_no_file_of_the_server_and_stores_no_invalid_file(call, db):
    own = Path("own.csv").absolute()
    own.write_text("Company\nHush")
    for link in (str(own), f"file://{own}", f"x/docs.google.com/../../{own.name}", "upload:a.csv"):
        assert call("POST /sheets/link", data={"link": link}).status_code == 400
    assert call("POST /sheets/upload", data={"file": str(own)}).status_code == 400
    assert call("GET /sheets/source/own.csv").status_code == 404
    for content, cause in [
        (b"x" * 2 * MAX_UPLOAD_BYTES, "limit of 20 MiB"),
        (b"%PDF-", "not a text"),
    ]:
        assert cause in call("POST /sheets/upload", files={"file": ("a.csv", content)}).text
    assert query(db, "SELECT id FROM uploads UNION SELECT id FROM sources") == []
