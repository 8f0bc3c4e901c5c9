from playwright.sync_api import expect

from pipeline_defs.db.tables.intake import sheet_entries
from pipeline_defs_tests.dashboard.browsing import follow, press, products


def test_a_wrong_paste_asks_before_merging_and_the_merge_is_undone(page, find, call):
    own, other = find("companies", q="tidewren"), find("companies", q="lumenquill")
    page.goto(f"/companies/{own['id']}")
    page.get_by_label("Website of Tidewren").fill(other["website"])
    press(page, "Set website")
    expect(page.get_by_role("heading", level=1)).to_contain_text("into Lumenquill")
    assert find("companies", q="tidewren") == own
    press(page, "Merge")
    expect(page.locator("#manage")).to_contain_text("Tidewren")
    assert call(f"GET /api/companies/{own['id']}").json()["merged_into"]["id"] == other["id"]
    press(page, "Undo the merge")
    expect(page.get_by_role("status")).to_contain_text("undone")
    assert find("companies", q="tidewren")["link_count"] == own["link_count"]
    assert find("companies", q="lumenquill")["link_count"] == other["link_count"]


def test_a_company_whose_rows_are_gone_is_archived_and_restored(page, find, call, db):
    def is_in_views():
        paths = ("companies", "tracked-items", "changes")
        texts = [call(f"GET /api/{path}").text for path in paths]
        return {"Lumenquill" in text for text in texts}

    company = find("companies", q="lumenquill")
    with db.begin() as conn:
        its_rows = sheet_entries.update().filter_by(company_id=company["id"])
        conn.execute(its_rows.values(removed_at=db.now()))
    page.goto(f"/companies/{company['id']}")
    expect(page.locator("main")).to_contain_text("Its last row was deleted")
    press(page, "Archive")
    expect(page.locator("main")).to_contain_text("It is archived")
    assert is_in_views() == {False}
    assert find("companies", archived=True)["id"] == company["id"]
    press(page, "Restore")
    page.get_by_label("New name").fill("Lumenquill & Sons")
    press(page, "Rename")
    expect(page.get_by_role("heading", level=1)).to_contain_text("Lumenquill & Sons")
    assert is_in_views() == {True}


def test_a_company_is_added_by_name_or_website_and_given_a_page(page, find, call):
    page.goto("/companies")
    page.get_by_label("new company").fill("Quarry Lane")
    press(page, "Add company")
    expect(page.get_by_role("heading", level=1)).to_contain_text("Quarry Lane")
    added = {"company_id": find("companies", q="quarry")["id"]}
    at, rates = f"POST /api/companies/{added['company_id']}", {"url": "docs.quarry.test/rates"}
    assert "no website yet" in call(f"{at}/pages", json=rates).json()["detail"]
    both = {"name": "Quarry Lane Ltd", "website": "quarry.test"}
    assert call("POST /api/companies", json=both).json() == added
    assert call(f"{at}/pages", json=rates).json() == added
    assert find("tracked-items", q="rates")["company"] == "Quarry Lane"
    assert call("POST /api/companies", json={}).status_code == 400
    assert call("POST /api/companies/999/archive").status_code == 404


def test_a_company_has_its_timeline_plans_and_brief(page):
    page.goto("/companies")
    page.get_by_label("Search").fill("lumen")
    press(page, "Search")
    expect(products(page)).to_have_count(1)
    follow(page, "Lumenquill")
    for text in ("Pricing Analyst", "Versioned handbooks", "/blog/release-2026-08-02", "Added"):
        expect(page.locator("#timeline")).to_contain_text(text)
    expect(page.locator("#plans")).to_contain_text("Contact sales")
    expect(page.locator("#brief")).to_contain_text("Solo")
    page.locator("#brief .cite").first.click()
    expect(page.locator("#source-1")).to_be_visible()
    follow(page, "Posts")
    expect(page.locator("#timeline ul > li")).to_have_count(1)
    follow(page.locator("#plans"), "Pricing")
    expect(page.locator(".offer")).to_have_count(7)
