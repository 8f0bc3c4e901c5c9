from itertools import count

import pytest
import sqlalchemy as sa

from pipeline_defs.config.stages import Stage
from pipeline_defs.db.tables.companies import deep_scans
from pipeline_defs.db.tables.tracking import check_states
from pipeline_defs.db.tables.work import work_items
from pipeline_defs.reporting.outcomes import Mend, Outcome, Step, funnel, link_outcomes

_sites = count()


def outcome_of(rows, link):
    found = link_outcomes()
    (row,) = rows.all(sa.select(found).where(found.c.link_id == link))
    return row


def linked_site(rows, **values):
    site = rows.site(f"site{next(_sites)}.test", **values)
    return rows.link(rows.company(site)), site


def test_a_site_is_judged_by_its_best_page(rows):
    cases = {
        ("blocked", None, "priced"): "priced",
        ("no_price", None): "in_progress",
        ("quote_only", "failed"): "no_prices",
        ("needs_js",): "no_prices",
        ("no_price", "blocked"): "no_prices",
        ("blocked", "gone"): "blocked",
        ("disallowed",): "disallowed",
        ("failed", "failed"): "unreachable",
        ("gone",): "no_prices",
        ("waiting_for_model",): "no_prices",
    }
    for checks, expected in cases.items():
        link, site = linked_site(rows)
        for check in checks:
            rows.item(site, check)
        row = outcome_of(rows, link)
        assert row.outcome == expected, checks
        assert (row.reason is None) == (expected == "priced")
        assert (row.mend is None) == (expected in ("priced", "in_progress"))


def test_a_priced_site_stays_priced_through_failed_checks_and_new_work(rows):
    link, site = linked_site(rows, status="unreachable")
    rows.offer(rows.item(site, "failed"))
    rows.work(Stage.DOMAIN, site)
    rows.work(Stage.SITEMAP_IMPORT, site, "dead")
    assert outcome_of(rows, link).outcome is Outcome.PRICED


def test_withdrawn_excluded_and_unpriced_offers_do_not_count(rows, db):
    link, site = linked_site(rows)
    rows.offer(rows.item(site, "gone"), withdrawn_at=db.now())
    rows.offer(rows.item(site, state="excluded"))
    rows.offer(rows.item(site, "quote_only", url="https://acme.test/pricing"), amount=None)
    row = outcome_of(rows, link)
    assert row.outcome == "no_prices"
    assert row.reason == "The company gives prices only on request: https://acme.test/pricing."


@pytest.mark.parametrize("check", ["needs_js", "blocked", "failed", "no_price"])
def test_prices_are_not_called_on_request_while_another_page_is_unread(rows, check):
    link, site = linked_site(rows)
    rows.offer(rows.item(site, "quote_only"), amount=None)
    other_link, other_site = linked_site(rows)
    rows.offer(rows.item(other_site, "quote_only"), amount=None)
    unread = rows.item(site, check, url="https://acme.test/plans")
    if check == "no_price":
        assert "only on request" in outcome_of(rows, link).reason
        rows.add(check_states, item_id=unread, revision=1, best_reading={"offers": []})

    row = outcome_of(rows, link)
    assert (row.outcome, row.mend) == ("no_prices", Mend.REVIEW_PAGE)
    assert row.reason.endswith("a page was not read in full: https://acme.test/plans.")
    assert "only on request" in outcome_of(rows, other_link).reason


def test_a_site_without_pages_says_what_stopped_it(rows):
    cases = [
        ("unreachable", None, "unreachable", "home."),
        ("blocked", "no_sitemap", "blocked", "home."),
        ("ok", "disallowed", "disallowed", "map."),
        ("blocked", "listed", "no_pages", "No product or pricing page was found. map."),
        ("pending", None, "no_pages", "No product or pricing page was found."),
    ]
    for home, catalog, outcome, reason in cases:
        link, site = linked_site(rows, status=home, reason="home.")
        if catalog:
            rows.catalog(site, catalog, "map")
        row = outcome_of(rows, link)
        assert (row.outcome, row.reason) == (outcome, reason)


def test_a_link_without_a_company_or_website_says_why(rows, db):
    unsure = rows.company(website_status="needs_review")
    scan = {"sources": "", "awaits_model": False, "scanned_at": db.now(), "next_scan_at": db.now()}
    rows.add(deep_scans, company_id=unsure, reason="Two sites fit.", **scan)
    assert outcome_of(rows, rows.link(unsure)).reason == "Two sites fit."
    assert outcome_of(rows, rows.link(unsure)).outcome == "needs_review"
    assert (
        outcome_of(rows, rows.link(rows.company(website_status="not_found"))).outcome
        == "no_website"
    )
    nameless = outcome_of(rows, rows.link(no_company_reason="It names none."))
    assert (nameless.outcome, nameless.step) == ("no_company", Step.LINK)
    assert nameless.reason == "It names none."
    assert "Company or Website column" in nameless.mend
    assert outcome_of(rows, rows.link(status="new")).outcome == "in_progress"


def test_a_link_is_in_progress_only_while_work_is_left(rows):
    nameless, searching = rows.link(), rows.company(website_status="searching")
    cases = [
        (nameless, Stage.COMPANY, nameless, "no_company"),
        (rows.link(searching), Stage.DEEP_SCAN, searching, "no_website"),
    ]
    link, site = linked_site(rows, status="pending")
    cases.append((link, Stage.DOMAIN, site, "unreachable"))
    for stage in (Stage.DOMAIN_SITEMAP, Stage.SITEMAP_IMPORT, Stage.PAGE_CURATION):
        link, site = linked_site(rows)
        cases.append((link, stage, site, "no_pages"))
    for stage, check in ((Stage.PRICE_CHECK, None), (Stage.MODEL_READ, "waiting_for_model")):
        link, site = linked_site(rows)
        cases.append((link, stage, rows.item(site, check), "no_prices"))

    for link, stage, key, outcome in cases:
        work = rows.work(stage, key)
        assert outcome_of(rows, link).outcome == "in_progress", stage
        rows.set(work_items, work, status="dead", error="KeyError: 'x'")
        row = outcome_of(rows, link)
        assert row.outcome == outcome, stage
        assert row.reason.endswith("failed five times: KeyError: 'x'.")
        assert "Retry the work" in row.mend


def test_a_paused_page_that_was_never_checked_is_not_in_progress(rows):
    link, site = linked_site(rows)
    rows.item(site, None, state="paused")
    assert outcome_of(rows, link).mend == "Resume one of the site's pages under Tracked items."


def test_the_funnel_counts_links_at_each_step_that_they_reached(rows, db):
    rows.link()
    rows.link(rows.company(website_status="not_found"))
    linked_site(rows)
    rows.item(linked_site(rows)[1], "blocked")
    site = rows.site()
    rows.item(site)
    rows.item(site)
    company = rows.company(site)
    rows.link(company)
    rows.link(company)

    counts = db.transact(funnel)

    assert list(counts.steps.values()) == [6, 5, 4, 3, 2]
    assert list(counts.outcomes) == list(Outcome)
    assert {outcome: links for outcome, links in counts.outcomes.items() if links} == {
        "priced": 2,
        "no_company": 1,
        "no_website": 1,
        "blocked": 1,
        "no_pages": 1,
    }
