from pathlib import Path

from pipeline_defs.cli.manage import sources
from pipeline_defs.clients.sheets.client import SheetsClient
from pipeline_defs.config.settings import load_settings
from pipeline_defs.intake.entries import store_links
from pipeline_defs.intake.raw_rows import read_sheets
from pipeline_defs.intake.sources import check_sheets, remember_sources
from testkit.stand_ins.sheets import xlsx_bytes


def test_sources_are_listed_with_their_state_until_forgotten(db, tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("GOOGLE_SHEETS_URLS", "gone.csv")
    settings = load_settings()
    Path("leads.xlsx").write_bytes(xlsx_bytes({"Aug": [["lnkd.in/a lnkd.in/b"]], "Ideas": []}))
    remember_sources(db, check_sheets(settings, ["leads.xlsx"]))
    read_sheets(db, settings, SheetsClient(settings), ["2026-08"])
    store_links(db, ["2026-08"])

    sources()
    assert capsys.readouterr().out.splitlines() == [
        f"{tmp_path}/gone.csv (configured)",
        "  Last read: never",
        "  Failing: there is no such file. Check the path.",
        f"{tmp_path}/leads.xlsx (remembered)",
        "  Last read: 2026-08-17 09:30 UTC",
        "  Months: 2026-08",
        "  Links: 2",
        "  Note: tab 'Ideas' was skipped: its name has no month.",
    ]

    monkeypatch.delenv("GOOGLE_SHEETS_URLS")
    sources(forget="leads.xlsx")
    sources()
    out, err = capsys.readouterr()
    assert out == f"Forgot {tmp_path}/leads.xlsx. Its links are kept.\n"
    assert "There are no sources" in err
