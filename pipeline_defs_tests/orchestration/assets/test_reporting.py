from datetime import UTC, datetime

from pipeline_defs_tests.reporting.conftest import Rows


def test_the_comparison_and_the_report_show_what_is_stored(db, clock, launch):
    clock.now, rows = datetime.now(UTC), Rows(db)
    site = rows.site()
    rows.link(rows.company(site))
    rows.change(rows.offer(rows.item(site, kind="pricing"), kind="plan", period="month"))

    result = launch("rate_refresh")
    assert result.asset_materializations_for_node("exchange_rates")[0].metadata["offline"].value
    (comparison,) = result.asset_materializations_for_node("price_comparison")
    assert [row.data["company"] for row in comparison.metadata["preview"].records] == ["Acme"]
    (report,) = launch("weekly_reporting").asset_materializations_for_node("weekly_report")
    assert "Acme" in report.metadata["summary"].value
