import csv
import json
import subprocess
import sys
from pathlib import Path

import pytest

from pipeline_defs.cli.inspect import inspect_sheet
from pipeline_defs.runtime.errors import InputError
from testkit.stand_ins.sheets import Linked, Sheet, SheetsStandIn, xlsx_bytes
from testkit.stand_ins.sites import Reply, Site

JOB = "https://www.linkedin.com/jobs/view/4055501234"
FIELDS = ("identity", "classification", "company_hint")


def printed(capsys):
    return [json.loads(line) for line in capsys.readouterr().out.splitlines()]


def test_a_link_is_shown_once_as_the_pipeline_would_store_it(capsys):
    tabs = {
        "Sep 2025": [["Link", "Website"], [Linked("Apply", (JOB,)), "tarnwick.example"]],
        "Ideas": [["lnkd.in/abc"]],
        "Aug 2025": [["August"], [], ["Firma", "Link"], ["Tarnwick", f"{JOB}?trk=x"]],
    }
    Path("leads.xlsx").write_bytes(xlsx_bytes(tabs))
    inspect_sheet(["leads.xlsx"])

    out, err = capsys.readouterr()
    assert json.loads(out) == {
        "url": JOB,
        "identity": "job:4055501234",
        "classification": "job",
        "company_hint": None,
        "company": "Tarnwick",
        "website": "https://tarnwick.example",
        "tab": "Aug 2025",
        "row": 4,
    }
    assert err == "leads.xlsx: tab 'Ideas' was skipped: its name has no month.\n"


def test_each_cell_of_the_corpus_gives_its_links(corpus, capsys):
    for line in (corpus / "linkedin-urls.jsonl").read_text().splitlines():
        case = json.loads(line)
        with Path("cell.csv").open("w", newline="", encoding="utf-8") as file:
            csv.writer(file).writerows([["Link"], [case["cell"]]])
        inspect_sheet(["cell.csv"])
        shown = [{name: link[name] for name in FIELDS} for link in printed(capsys)]
        assert shown == case["links"], case["form"]


def test_a_bad_file_is_named_and_costs_no_other(capsys):
    Path("good.csv").write_text(JOB)
    with pytest.raises(InputError, match=r"Cannot read gone\.csv: there is no such file"):
        inspect_sheet(["gone.csv", "good.csv"])
    assert [(link["tab"], link["row"]) for link in printed(capsys)] == [(None, 1)]


def test_a_google_sheet_and_a_files_url_are_read(capsys, monkeypatch):
    with SheetsStandIn() as google, Site() as site:
        monkeypatch.setenv("SHEETS_BASE_URL", google.base_url)
        site.serve("/leads.csv", Reply(body="lnkd.in/abc", content_type="text/csv"))
        inspect_sheet(
            [google.add("s", Sheet("Leads", {"Aug": [[JOB]]})), f"{site.origin}/leads.csv"]
        )
    assert [link["url"] for link in printed(capsys)] == [JOB, "https://lnkd.in/abc"]


def test_files_need_no_database_dagster_or_google_library():
    Path("leads.csv").write_text(JOB)
    script = (
        "import sys; from pipeline_defs.cli.inspect import inspect_sheet;"
        "inspect_sheet(['leads.csv']);"
        "print({'dagster', 'sqlalchemy', 'gspread'} & sys.modules.keys())"
    )
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, check=True)
    assert result.stdout.splitlines()[1:] == [b"set()"]
