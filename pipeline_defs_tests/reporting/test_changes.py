import sqlalchemy as sa

from pipeline_defs.db.tables.reporting import price_alerts
from pipeline_defs.db.tables.tracking import price_changes
from pipeline_defs.reporting.alerts.outbox import enqueue_due
from pipeline_defs.reporting.wording import excerpts


def test_an_alert_words_each_kind_links_to_its_proof_and_leaves_out_corrections(rows, db, settings):
    item = rows.item(rows.site(), url="https://acme.test/pricing")
    plan = rows.offer(item, "Company", period="month")
    rows.change(plan, None, None, "renamed", old_text="Business", new_text="Company")
    rows.change(plan, None, None, "terms_changed", old_text="500 requests", new_text="100 requests")
    rows.change(plan, None, None, "terms_changed", old_text="SSO\nAudit log")
    rows.change(plan, "10", "12", "price_test")
    rows.add(price_changes, item_id=item, kind="page_changed", changed_at=db.now(), new_text="-20%")
    rows.change(plan, is_quiet=True)

    enqueue_due(db, settings.model_copy(update={"public_url": "https://prices.test"}))

    [(body,)] = rows.all(sa.select(price_alerts.c.body))
    lines = body.splitlines()
    assert lines[::3] == [
        "• Business was renamed Company",
        "• Company changed its terms: “500 requests” became “100 requests”",
        "• Company changed its terms: “SSO; Audit log” was removed",
        "• Company alternates between 10 USD and 12 USD a month, as in a price test",
        "• The page changed: “-20%” was added",
    ]
    assert lines[1:3] == [
        "  https://acme.test/pricing",
        "  Before and after: https://prices.test/changes/1",
    ]


def test_a_long_quote_is_cut_so_that_its_difference_shows():
    old, new = (f"Every plan starts with a free trial of {days} days" for days in (14, 7))
    assert excerpts(old, new, 30) == ("… free trial of 14 days", "… free trial of 7 days")
    assert excerpts(old, new, 60) == (old, new)
