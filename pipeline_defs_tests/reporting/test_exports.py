import csv
import io
import json
import tempfile
from datetime import date, datetime, timedelta
from pathlib import Path

import openpyxl
import pytest
import typer
from typer.testing import CliRunner

from pipeline_defs.cli.export import export
from pipeline_defs.db.tables.companies import domains
from pipeline_defs.db.tables.tracking import feature_lists, price_changes, scheduler_runs
from pipeline_defs.reporting.exports import streams, workbook
from pipeline_defs.reporting.exports.kinds import ExportFormat, ExportKind
from pipeline_defs.reporting.exports.streams import save
from pipeline_defs.runtime.errors import InputError, PricetrailError
from pipeline_defs.work.pause import record_pause

LINK = "url identity classification company_hint company website tab row"
OFFER = "name sku amount currency list_amount period billed per_seat unit starting_at"
PRICE = f"{OFFER} availability method evidence company page_url checked_at"
PRICE += " kind one_time symbol includes company_id offer_id"
FIELDS = {
    "comparison": "company company_id group page_url checked_at currency rate_date entry_plan "
    "entry_monthly top_monthly annual_discount_percent free_tier per_seat quote_only_tier "
    "trial_days reason",
    "links": f"{LINK} status month outcome",
    "companies": "name website outcome",
    "pages": "url company",
    "items": "page_url company outcome last_checked_at next_check_at",
    "prices": PRICE,
    "history": PRICE,
    "changes": "page_url name kind old_amount new_amount currency changed_at company_id offer_id",
    "runs": "id started_at completed_at status items_total items_success items_failed",
}


@pytest.fixture
def exported(db, settings):
    def read(kind, file_format="jsonl", settings=settings, **filters):
        data = b"".join(
            streams.stream_export(
                db, settings, ExportKind(kind), ExportFormat(file_format), **filters
            )
        )
        if file_format == "xlsx":
            return openpyxl.load_workbook(io.BytesIO(data))
        if file_format == "csv":
            return list(csv.reader(io.StringIO(data.decode(), newline="")))
        return [json.loads(line) for line in data.decode().splitlines()]

    return read


@pytest.fixture
def item(rows):
    site = rows.site()
    rows.link(rows.company(site))
    rows.page(site, "https://acme.test/kettle")
    return rows.item(site, url="https://acme.test/kettle")


def column(table, name):
    return [row[table[0].index(name)] for row in table[1:]]


def test_every_kind_has_its_fields_in_every_format(exported, rows, db, item):
    rows.change(rows.offer(item))
    rows.add(scheduler_runs, started_at=db.now(), status="running")
    for kind in ExportKind:
        (record,) = exported(kind)
        assert set(FIELDS[kind].split()) <= set(record), kind
        for table in (exported(kind, "csv"), list(exported(kind, "xlsx")[kind].values)):
            assert (list(table[0]), len(table)) == (list(record), 2)
    (link,) = exported("links")
    assert (link["outcome"], link["tab"], link["matched_company"]) == ("priced", None, "Acme")
    assert column(exported("items", "csv"), "outcome") == ["priced"]
    assert column(list(exported("items", "xlsx").active.values), "state") == ["active"]


def test_prices_are_only_of_pages_that_are_still_tracked(exported, rows):
    kept, rejected = rows.site(), rows.site("namesake.test")
    company = rows.company(kept)
    for state in ("active", "paused", "retired", "excluded"):
        rows.offer(rows.item(kept, state=state), state)
    rows.offer(rows.item(rejected, state="paused"), "of a rejected site")
    rows.offer(rows.item(rejected, pinned=True), "pinned")
    rows.set(domains, rejected, status="retired")
    listed = [(row["name"], row["company_id"]) for row in exported("prices")]
    assert listed == [("active", company), ("paused", company), ("pinned", None)]
    assert len(exported("history")) == 6


@pytest.mark.parametrize("kind", [kind for kind in FIELDS if kind != "runs"])
def test_filters_choose_by_company_and_by_local_day(exported, rows, clock, settings, kind):
    ids = []
    for name in ("Acme", "Zed Labs"):  # At 23:30 on 16 and on 17 August, in Honolulu.
        site, url = rows.site(f"{name[0]}.test"), f"https://{name[0]}.test/kettle"
        ids.append(rows.company(site, name))
        rows.link(ids[-1])
        rows.page(site, url)
        rows.change(rows.offer(rows.item(site, url=url)))
        clock.advance(timedelta(days=1))

    def chosen(**filters):
        return [row["company_id"] for row in exported(kind, **filters)]

    honolulu = settings.model_copy(update={"scheduler_timezone": "Pacific/Honolulu"})
    assert chosen(since=date(2026, 8, 17)) == ids
    assert chosen(since=date(2026, 8, 17), settings=honolulu) == ids[1:]
    assert chosen(company=" zed  LABS") == chosen(company=str(ids[1])) == ids[1:]
    assert chosen(company="Acme", since=date(2026, 8, 18)) == []


def test_a_filter_that_cannot_apply_is_refused(exported, item):
    with pytest.raises(InputError, match="Did you mean 'Acme'"):
        exported("prices", company="Acne")
    with pytest.raises(InputError, match="has no company"):
        exported("runs", company="Acme")


def test_a_page_that_is_not_tracked_says_why(exported, rows):
    site = rows.site()
    for name, why in {"blog": "article", "pinned": "over_limit", "old": None}.items():
        rows.page(site, f"https://acme.test/{name}", left_out=why)
    rows.item(site, url="https://acme.test/pinned", pinned=True)
    rows.item(site, url="https://acme.test/old", state="retired", retired_reason="gone")
    told = [(row["tracked"], row["reason"]) for row in exported("pages")]
    assert told == [(False, "article"), (True, None), (False, "gone")]


def test_an_empty_export_still_has_its_header(exported):
    assert exported("prices") == []
    assert [row[0] for row in exported("prices", "csv")] == ["company"]
    assert [row[0] for row in exported("prices", "xlsx").active.values] == ["company"]


@pytest.mark.parametrize("kind", ["prices", "history"])
def test_features_are_a_list_in_json_and_one_cell_of_text_elsewhere(exported, rows, item, kind):
    setup = rows.offer(item, "Set-up", kind="add_on", one_time=True)
    features = rows.add(feature_lists, lines=["=2 calls", "+1 visit"])
    rows.snapshot(setup, "99", currency=None, symbol="$", feature_list_id=features)

    fields = ("kind", "one_time", "symbol", "includes")
    last = exported(kind)[-1]
    assert [last[name] for name in fields] == ["add_on", True, "$", ["=2 calls", "+1 visit"]]
    table = exported(kind, "csv")
    assert [column(table, name)[-1] for name in fields] == [
        "add_on",
        "true",
        "$",
        "'=2 calls\n+1 visit",
    ]
    cell = list(exported(kind, "xlsx").active.rows)[-1][table[0].index("includes")]
    assert (cell.value, cell.data_type) == ("=2 calls\n+1 visit", "s")


def test_values_keep_their_type_and_every_digit(exported, rows, item):
    rows.offer(item, "Tokens", "0.00000015", sku="007", per_seat=True)
    rows.offer(item, "Enterprise", None, position=1)

    tokens, enterprise = exported("prices")
    assert (tokens["amount"], tokens["per_seat"], enterprise["amount"]) == (
        "0.00000015",
        True,
        None,
    )
    assert tokens["checked_at"] == "2026-08-17T09:30:00+00:00"
    table = exported("prices", "csv")
    assert column(table, "amount") == ["0.00000015", ""]
    assert column(table, "per_seat") == ["true", "false"]
    sheet = exported("prices", "xlsx").active
    table = list(sheet.values)
    assert column(table, "amount") == [0.00000015, None]
    assert column(table, "sku") == ["007", None]
    assert column(table, "checked_at")[0] == datetime.fromisoformat("2026-08-17 09:30")
    assert (sheet.freeze_panes, sheet.auto_filter.ref, sheet["A1"].font.b) == ("A2", "A1:W3", True)


def test_text_stays_text(exported, rows, item):
    formulas = ["=1+1", "+1", "-1", "@SUM(A1)", "\t=1", " =1"]
    others = ["#N/A", 'a,"b"\nc', "x\u2028y"]
    for name in [*formulas, *others, "\x1b=bell\x07\uffff"]:
        rows.offer(item, name)

    assert [row["name"] for row in exported("prices")][:-1] == formulas + others
    quoted = [f"'{name}" for name in formulas]
    assert column(exported("prices", "csv"), "name") == [*quoted, *others, "' =bell  "]
    cells = exported("prices", "xlsx").active["B"][1:]
    assert [cell.value for cell in cells] == [*formulas, *others, " =bell  "]
    assert {cell.data_type for cell in cells} == {"s"}


def test_what_is_wrong_withdrawn_or_retracted_is_left_out(exported, rows, db, clock, item):
    kettle = rows.offer(item, amount="20")
    rows.offer(item, "Old", "5", withdrawn_at=db.now())
    clock.advance(timedelta(days=1))
    rows.snapshot(kettle, "15")
    rows.snapshot(kettle, "1", marked_wrong_at=db.now())
    rows.change(kettle, "20", "15")
    rows.change(kettle, "15", "1", retracted_at=db.now())

    assert [row["amount"] for row in exported("prices")] == ["15"]
    assert [row["amount"] for row in exported("history")] == ["20", "5", "15"]
    assert [row["new_amount"] for row in exported("changes")] == ["15"]


def test_only_an_item_that_will_be_checked_has_a_next_check(exported, rows, db, settings, item):
    rows.item(rows.site("zed.test"), state="paused")
    assert [(row["company"], row["next_check_at"]) for row in exported("items")] == [
        ("Acme", "2026-08-18T08:00:00+00:00"),
        ("zed.test", None),
    ]
    disabled = settings.model_copy(update={"scheduler_enabled": False})
    assert [row["next_check_at"] for row in exported("items", settings=disabled)] == [None, None]
    db.transact(record_pause, True)
    assert [row["next_check_at"] for row in exported("items")] == [None, None]


def test_long_histories_span_batches_and_worksheets(exported, rows, item, monkeypatch):
    monkeypatch.setattr(streams, "BATCH_ROWS", 2)
    monkeypatch.setattr(workbook, "ROWS_PER_SHEET", 3)
    offer = rows.offer(item, amount="1")
    for amount in "23456":
        rows.snapshot(offer, amount)

    assert column(exported("history", "csv"), "amount") == list("123456")
    assert {
        sheet.title: column(list(sheet.values), "amount") for sheet in exported("history", "xlsx")
    } == {"history": [1, 2, 3], "history 2": [4, 5, 6]}


def test_a_failed_export_leaves_the_file_whole(tmp_path):
    def fails():
        yield b"half"
        raise OSError(28, "No space left on device")

    path = tmp_path / "prices.csv"
    path.write_text("yesterday")
    with pytest.raises(PricetrailError, match="No space left"):
        save(fails(), path)
    assert (path.read_text(), list(tmp_path.iterdir())) == ("yesterday", [path])
    for bad in (tmp_path, tmp_path / "absent" / "prices.csv"):
        with pytest.raises(InputError, match="cannot be written"):
            save([b""], bad)


def test_a_workbook_that_fails_leaves_no_temporary_file(tmp_path, monkeypatch):
    def batches():
        yield [["Kettle"]]
        raise ConnectionError

    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    out = io.BytesIO()
    with pytest.raises(ConnectionError):
        workbook.write_workbook(["name"], batches(), "prices", out)
    assert (out.getvalue(), list(tmp_path.iterdir())) == (b"", [])


def test_the_command_prints_csv_or_follows_the_file_name(rows, item):
    rows.offer(item)
    app = typer.Typer()
    app.command()(export)

    assert (
        CliRunner().invoke(app, ["prices"]).stdout.splitlines()[1].startswith("Acme,Kettle,,20.00")
    )
    assert CliRunner().invoke(app, ["prices", "--output", "out.xlsx"]).stdout == ""
    assert openpyxl.load_workbook("out.xlsx").active["B2"].value == "Kettle"
    CliRunner().invoke(app, ["prices", "--format", "jsonl", "--output", "out.xlsx"])
    assert json.loads(Path("out.xlsx").read_text())["amount"] == "20.00"


def test_a_change_to_a_page_has_its_words_and_an_ignored_offer_has_no_history(exported, rows, item):
    rows.offer(item, "Cart total", is_ignored=True)
    edit = {"kind": "page_changed", "old_text": "14-day trial", "new_text": "7-day trial"}
    rows.add(price_changes, item_id=item, changed_at=rows.db.now(), **edit)
    (change,) = exported("changes")
    assert change.items() >= (edit | {"offer_id": None, "company": "Acme"}).items()
    assert exported("history") == []
