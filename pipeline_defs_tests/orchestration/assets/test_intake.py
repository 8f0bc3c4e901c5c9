from pathlib import Path

import dagster as dg
import pytest
import sqlalchemy as sa

from pipeline_defs.config.months import month_range
from pipeline_defs.orchestration.partitions import select_months
from testkit.stand_ins.sheets import xlsx_bytes

VIEW = "https://www.linkedin.com/jobs/view/"
TABS = {"2025-01": [[f"{VIEW}1"]], "2025-02": [["no link"]], "2025-06": [[f"{VIEW}6"]], "Todo": []}
INTAKE = ["raw_sheet_rows", "linkedin_links", "classified_queue"]


@pytest.fixture
def materialize(launch, monkeypatch):
    Path("leads.xlsx").write_bytes(xlsx_bytes(TABS))
    monkeypatch.setenv("GOOGLE_SHEETS_URLS", "leads.xlsx")
    monkeypatch.setenv("PRICETRAIL_FIRST_MONTH", "2025-01")

    def run(*months, job="sheet_ingest", assets=None, **configs):
        return launch(
            job,
            tags=select_months(months)[0] if months else {},
            asset_selection=assets and [dg.AssetKey(name) for name in assets],
            run_config={"ops": {name: {"config": config} for name, config in configs.items()}},
            raise_on_error=False,
        )

    return run


def links(db):
    with db.begin() as conn:
        return conn.execute(sa.text("SELECT url, status FROM linkedin_links ORDER BY 1")).all()


def recorded(history, asset):
    """Each partition's latest metadata, as Dagster's UI finds it."""
    records = history.fetch_materializations(dg.AssetKey(asset), 100, ascending=True).records
    return {each.partition_key: each.asset_materialization.metadata for each in records}


def test_each_month_has_its_own_counts_after_a_backfill_and_a_full_refresh(materialize, history):
    rows = {"2025-01": 3, "2025-02": 5, "2025-03": 0, "2025-04": 7}
    tabs = {month: [[f"{VIEW}{n}{i}"] for i in range(n)] for month, n in rows.items() if n}
    Path("leads.xlsx").write_bytes(xlsx_bytes(tabs))
    for job, expected in {"sheet_ingest": rows, "full_refresh": rows | {"2025-05": 0}}.items():
        assert materialize(*expected, job=job).success
        for asset, count in zip(INTAKE, ["rows", "links", "job"], strict=True):
            assert set(recorded(history, asset)) == set(expected)
            for month, metadata in recorded(history, asset).items():
                figures = {each.value for each in metadata.values() if type(each.value) is int}
                assert figures <= {0, expected[month]}
                assert metadata[count].value == expected[month]
                assert metadata["dagster/partition_row_count"].value == expected[month]
                shown = [row.data.get("month", month) for row in metadata["preview"].records]
                assert shown == [month] * expected[month]
    funnel = recorded(history, "link_funnel")[None]
    assert (funnel["reached/link"].value, funnel["outcome/no_company"].value) == (15, 15)


def test_a_range_of_months_is_one_run_whose_checks_name_the_faults(materialize, db, monkeypatch):
    monkeypatch.setenv("GOOGLE_SHEETS_URLS", "gone.csv, leads.xlsx")
    result = materialize("2025-01", "2025-02", "2025-03")

    assert result.success
    assert links(db) == [(f"{VIEW}1", "queued")]
    checks = result.get_asset_check_evaluations()
    assert {check.check_name: check.passed or check.severity.value for check in checks} == {
        "sources_are_readable": "ERROR",
        "rows_hold_links": "WARN",
        "no_duplicate_canonical_url": True,
        "nothing_left_new": True,
    }


def test_only_the_partitions_links_are_queued(materialize, db):
    assert materialize(*month_range("2025-01", "2025-06"), assets=INTAKE[:2]).success
    (check,) = materialize("2025-06", assets=INTAKE[2:]).get_asset_check_evaluations()
    assert links(db) == [(f"{VIEW}1", "new"), (f"{VIEW}6", "queued")]
    assert check.passed


def test_a_source_with_no_month_tabs_is_queued_by_any_months_run(materialize, db, history):
    Path("links.csv").write_text(f"{VIEW}9\n")
    materialize("2025-03", raw_sheet_rows={"urls": ["links.csv"]})
    assert links(db) == [(f"{VIEW}9", "queued")]
    assert recorded(history, "classified_queue")["2025-03"]["queued"].value == 0


def test_the_months_that_are_marked_are_those_that_were_read(materialize, db, history):
    result = materialize(
        "2025-01",
        raw_sheet_rows={"month_filter": "June 2025, 2025-07"},
        linkedin_links={"minutes_for_backup": 5},
    )
    expected = {"2025-01": 1, "2025-06": 1, "2025-07": 0}
    for asset in INTAKE:
        found = recorded(history, asset).items()
        assert {m: each["dagster/partition_row_count"].value for m, each in found} == expected
    assert [link.status for link in links(db)] == ["queued", "queued"]
    backup = result.asset_materializations_for_node("linkedin_links")[-1].metadata["backup"]
    assert f"{VIEW}6" in Path(backup.value).read_text()


@pytest.mark.parametrize(
    ("months", "config", "message"),
    [
        (["2025-01"], {"urls": ["gone.csv"]}, "no such file"),
        (["2025-01"], {"month_filter": "augg"}, "is not a month"),
        (["2025-01"], {"month_filter": "2019-01"}, "not among the months"),
        ([], {"month_filter": "2025-06"}, "Choose a month"),
    ],
)
def test_a_run_that_can_read_nothing_fails_with_the_cause(materialize, months, config, message):
    result = materialize(*months, raw_sheet_rows=config)
    assert message in result.failure_data_for_node("raw_sheet_rows").user_failure_data.description
