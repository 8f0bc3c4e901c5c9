import pytest

from pipeline_defs.config.settings import Settings
from pipeline_defs.intake.config import Source, configured_sources
from pipeline_defs.runtime.errors import InputError

SHEET = "https://docs.google.com/spreadsheets/d/abc"


def sources(tmp_path, text, urls=()):
    path = tmp_path / "sheets.yaml"
    path.write_text(text)
    return configured_sources(Settings(sheets_config=path, google_sheets_urls=urls))


def test_both_settings_merge_and_paths_start_at_the_file(tmp_path):
    text = f"""
    sources:
      - url: {SHEET}/edit#gid=0
        year: 2025
        write_back: true
        columns: {{company: Kunde}}
      - path: old.csv
      - new.xlsx
    """
    assert sources(tmp_path, text, urls=f"{SHEET}, {SHEET}2") == [
        Source(SHEET, 2025, {"company": "Kunde"}, write_back=True),
        Source(f"{SHEET}2"),
        Source(str(tmp_path / "old.csv")),
        Source(str(tmp_path / "new.xlsx")),
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("sources:\n  - url: [", "not valid YAML at line 2"),
        ("sheet: a.csv", "must hold `sources:`"),
        ("- a.csv\n- {path: b.csv, yaer: 2026}", "source 2: `yaer` is wrong"),
        ("- {path: a.csv, year: 26}", "`year` is wrong"),
        ("- {path: a.csv, columns: {firm: A}}", "`columns.firm` is wrong.*'company'"),
        ("- {path: a.csv, write_back: true}", "write_back is for Google Sheets"),
        ("- https://example.org/a", "not the address of a Google Sheet"),
    ],
)
def test_a_mistake_is_named(tmp_path, text, message):
    with pytest.raises(InputError, match=f"SHEETS_CONFIG.*{message}"):
        sources(tmp_path, text)
