import re
from pathlib import Path

import sqlalchemy as sa

from pipeline_defs.db.tables.reporting import Trigger, price_alerts
from pipeline_defs.db.tables.tracking import ChangeKind, price_changes
from pipeline_defs.extraction.offers import Kind
from pipeline_defs.reporting.alerts.outbox import enqueue_due
from pipeline_defs.reporting.alerts.rules import TRIGGER_LABELS
from pipeline_defs.reporting.change_kinds import KIND_STYLES
from pipeline_defs.reporting.report.contents import build_report
from pipeline_defs.reporting.report.output import render_file
from pipeline_defs.reporting.wording import excerpts


def test_every_kind_of_change_has_a_style_and_is_in_the_docs():
    assert set(KIND_STYLES) == set(ChangeKind)
    docs = "".join(page.read_text() for page in (Path(__file__).parents[2] / "docs").rglob("*.md"))
    assert [kind for kind in ChangeKind if f"`{kind}`" not in docs] == []


def test_every_trigger_has_a_label_and_a_kind_of_change_that_fires_it():
    assert set(TRIGGER_LABELS) == set(Trigger)
    fired = {trigger for style in KIND_STYLES.values() for trigger in style.triggers}
    assert set(Trigger) - fired == {Trigger.ANY_CHANGE, Trigger.FAILING, Trigger.INCIDENTS}


def test_every_kind_of_change_reaches_an_alert_and_the_report(rows, db, settings):
    for kind in (Kind.PRODUCT, Kind.PLAN):
        site = rows.site(f"{kind}.test")
        offer = rows.offer(rows.item(site), kind=kind)
        for change in ChangeKind:
            rows.change(offer, kind=change, old_text="Before", new_text="After")

    enqueue_due(db, settings)

    bodies = rows.all(sa.select(price_alerts.c.body))
    assert [body.count("• ") for (body,) in bodies] == [len(ChangeKind)] * 2
    report = render_file(build_report(db, settings), None)
    assert sorted(re.findall(r'class="tag (\w+)"', report)) == sorted([*ChangeKind] * 2)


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
