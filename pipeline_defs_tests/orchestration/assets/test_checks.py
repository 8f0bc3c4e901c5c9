from datetime import UTC, datetime, timedelta

from pipeline_defs.db.tables.catalog import tracked_items
from pipeline_defs.db.tables.tracking import check_states
from pipeline_defs_tests.reporting.conftest import Rows


def test_the_checks_pass_on_sound_data_and_count_what_is_wrong(db, clock, launch):
    def results():
        return {
            check.check_name: (check.passed, *(check.metadata[n].value for n in ("count", "total")))
            for check in launch("health_monitoring").get_asset_check_evaluations()
            if check.metadata
        }

    clock.now, rows = datetime.now(UTC), Rows(db)
    sites = [rows.site(f"shop{number}.test") for number in range(6)]
    items = [rows.item(site, kind="pricing") for site in sites]
    offers = [rows.offer(item) for item in items]
    rows.company(sites[0])
    # None of these is a fault: work in progress, one shop's sale, and last week's changes.
    rows.company(website_status="searching")
    rows.item(sites[0], outcome=None, kind="pricing")
    for offer in offers:
        rows.change(offers[0])
        rows.change(offer, changed_at=clock.now - timedelta(days=7))
    assert results() == {
        "companies_have_websites": (True, 1, 1),
        "pricing_pages_are_read": (True, 6, 6),
        "no_readings_await_review": (True, 0, 7),
        "prices_are_fresh": (True, 0, 6),
        "changes_are_plausible": (True, 1, 6),
    }

    for status in ("not_found", "needs_review"):
        rows.company(website_status=status)
    for item in items[:4]:
        rows.set(tracked_items, item, outcome="blocked", last_priced_at=clock.now - timedelta(2))
    rows.add(check_states, item_id=items[0], revision=1, best_reading={"offers": []})
    for offer in offers[:5]:
        rows.change(offer)
    assert results() == {
        "companies_have_websites": (False, 1, 3),
        "pricing_pages_are_read": (False, 2, 6),
        "no_readings_await_review": (False, 1, 7),
        "prices_are_fresh": (False, 4, 6),
        "changes_are_plausible": (False, 5, 6),
    }
