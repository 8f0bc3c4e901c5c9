from pathlib import Path

import dagster as dg
import pytest
import sqlalchemy as sa

from pipeline_defs.orchestration.assets.intake import intake_assets
from pipeline_defs.orchestration.assets.intake_checks import INTAKE_CHECKS
from pipeline_defs.orchestration.partitions import monthly_partitions
from pipeline_defs.orchestration.resources.postgres import PostgresResource
from pipeline_defs.orchestration.resources.sheets import SheetsResource
from pipeline_defs_tests.stand_ins.sheets import xlsx_bytes

VIEW = "https://www.linkedin.com/jobs/view/"
TABS = {"2025-01": [[f"{VIEW}1"]], "2025-02": [["no link"]], "2025-06": [[f"{VIEW}6"]], "Todo": []}


@pytest.fixture
def materialize(settings):
    Path("leads.xlsx").write_bytes(xlsx_bytes(TABS))

    def run(**configs):
        postgres = PostgresResource()
        return dg.materialize(
            [*intake_assets(monthly_partitions(settings)), *INTAKE_CHECKS],
            resources={"postgres": postgres, "sheets": SheetsResource(postgres=postgres)},
            tags={
                "dagster/asset_partition_range_start": "2025-01",
                "dagster/asset_partition_range_end": "2025-03",
            },
            run_config={"ops": {name: {"config": config} for name, config in configs.items()}},
            raise_on_error=False,
        )

    return run


def links(db):
    with db.begin() as conn:
        return conn.execute(sa.text("SELECT url, status FROM linkedin_links")).all()


def test_a_range_of_months_is_one_run_whose_checks_name_the_faults(materialize, db, monkeypatch):
    monkeypatch.setenv("GOOGLE_SHEETS_URLS", "gone.csv, leads.xlsx")
    result = materialize()

    assert result.success
    assert links(db) == [(f"{VIEW}1", "queued")]
    rows = result.asset_materializations_for_node("raw_sheet_rows")
    assert sorted(event.partition for event in rows) == ["2025-01", "2025-02", "2025-03"]
    assert "'Todo' was passed over" in rows[0].metadata["notices"].value[0]
    checks = result.get_asset_check_evaluations()
    assert {check.check_name: check.passed or check.severity.value for check in checks} == {
        "sources_are_readable": "ERROR",
        "rows_hold_links": "WARN",
        "no_duplicate_canonical_url": True,
        "nothing_left_new": True,
    }


def test_the_launchpad_reads_other_sheets_and_months_and_writes_a_backup(materialize, db):
    result = materialize(
        raw_sheet_rows={"urls": ["leads.xlsx"], "month_filter": "June 2025, 2025-07"},
        linkedin_links={"minutes_for_backup": 5},
    )
    assert links(db) == [(f"{VIEW}6", "queued")]
    backup = result.asset_materializations_for_node("linkedin_links")[0].metadata["backup"]
    assert f"{VIEW}6" in Path(backup.value).read_text()


@pytest.mark.parametrize(
    ("config", "message"),
    [({"urls": ["gone.csv"]}, "no such file"), ({"month_filter": "augg"}, "is not a month")],
)
def test_a_run_that_can_read_nothing_fails_with_the_cause(materialize, config, message):
    result = materialize(raw_sheet_rows=config)
    assert message in result.failure_data_for_node("raw_sheet_rows").user_failure_data.description
