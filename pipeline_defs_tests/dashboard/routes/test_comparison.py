import sqlalchemy as sa
from playwright.sync_api import expect

from pipeline_defs.companies.registry import refresh
from pipeline_defs.db.tables.companies import companies
from pipeline_defs.db.tables.tracking import feature_lists, offers, page_versions, price_snapshots

MARKUP = '</title></svg><img src=x class="injected">'


def test_the_route_gives_the_sample_pages_own_figures_and_sorts_blanks_last(call):
    rows = call("GET /api/comparison?sort=median_price&order=desc").json()["items"]
    assert [row["company"][:4] for row in rows] == ["Fern", "Röst", "Lume", "Tide"]
    wanted = {
        "entry_plan": "Solo",
        "entry_monthly": "6.00",
        "annual_discount_percent": "16.7",
        "trial_days": 14,
        "free_tier": False,
        "per_seat": True,
        "quote_only_tier": True,
    }
    assert {name: rows[2][name] for name in wanted} == wanted
    assert (rows[0]["on_sale_percent"], rows[3]["entry_monthly"]) == ("100.0", None)
    assert call("GET /api/comparison?currency=xyz").status_code == 400


def test_amounts_with_no_rate_are_shown_in_their_own_currency(call, find):
    vendor = find("companies", q="Lume")["id"]
    for path in ("/compare?", f"/compare/plans?company={vendor}&"):
        text = call(f"GET {path}currency=NGN").text
        assert ("$6.00" in text, "NGN\u00a0" in text, "Not converted" in text) == (
            True,
            False,
            True,
        )


def test_a_persons_settings_outrank_the_sheet_and_one_company_is_our_own(call, find, db):
    shop = find("companies", q="Fernhollow")["id"]
    change = f"POST /api/companies/{shop}/settings"
    call(change, json={"groups": [" Outdoor ", ""], "currency": "cad", "is_own": True})
    assert call(change, json={"groups": ["Lost"], "currency": "Dollars!"}).status_code == 400
    db.transact(refresh, shop, db.now())
    [row] = call("GET /api/comparison?group=Outdoor").json()["items"]
    assert (row["company_id"], row["group"], row["is_own"]) == (shop, "Outdoor", True)
    assert find("companies", q="Fernhollow")["currency"] == "CAD"

    call(f"POST /companies/{shop}/settings", data={"groups": "", "currency": ""})
    company = find("companies", q="Fernhollow")
    assert (company["groups"], company["currency"], company["is_own"]) == ([], None, False)


def test_figures_open_their_evidence_and_sites_text_stays_text(page, db):
    with db.begin() as conn:
        conn.execute(companies.update().values(name=MARKUP))
        conn.execute(offers.update().values(name=sa.func.concat(offers.c.name, MARKUP)))
        conn.execute(price_snapshots.update().values(evidence=MARKUP))
        conn.execute(page_versions.update().values(trial_evidence=MARKUP))
        conn.execute(feature_lists.update().values(lines=[MARKUP]))
    page.goto("/compare")
    for chart in ("#axis", "#entry-prices", "#price-index"):
        assert MARKUP in page.locator(f"{chart} svg title").first.text_content()
    page.get_by_role("button", name="$6.00").click()
    expect(page.locator(":popover-open blockquote")).to_have_text([MARKUP, MARKUP])
    assert page.locator(".injected").count() == 0

    page.keyboard.press("Escape")
    page.locator("tr.own").get_by_role("checkbox").check()
    page.get_by_role("button", name="See side by side").click()
    expect(page.locator(".included").first).to_have_text(MARKUP)
    assert page.locator(".injected").count() == 0
