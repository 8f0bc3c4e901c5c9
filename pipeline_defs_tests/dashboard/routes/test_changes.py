from pathlib import Path

from playwright.sync_api import expect


def test_a_note_is_written_edited_and_removed_and_the_report_shows_it(page, call):
    change = call("GET /api/changes?kind=price_down").json()["items"][0]
    page.goto(f"/changes/{change['id']}")
    for text in ("A first thought", "<b>Match</b> it?\nAsk sales."):
        page.get_by_role("textbox", name="Note").fill(text)
        page.get_by_role("button", name="Save note").click()
        expect(page.get_by_role("status")).to_have_text("The note is saved.")
    assert call(f"GET /api/changes/{change['id']}").json()["note"] == text

    page.get_by_role("link", name="Report").click()
    expect(page.locator(".note")).to_have_text(f"Note: {text}")
    with page.expect_download() as download:
        page.get_by_role("link", name="Download as one file").click()
    assert "&lt;b&gt;Match" in Path(download.value.path()).read_text(encoding="utf-8")

    page.locator(".entry:has(.note) .date a").click()
    page.get_by_role("button", name="Remove note").click()
    expect(page.get_by_role("textbox", name="Note")).to_be_empty()


def test_the_api_keeps_a_note_through_bad_input_and_filters_exports(call):
    change = call("GET /api/changes").json()["items"][0]
    route = f"/api/changes/{change['id']}/note"
    assert call(f"PUT {route}", json={"note": " Ours\x00"}).json()["note"] == "Ours"
    for bad in ({"note": " "}, {"note": "x" * 2001}, {"note": 1}, {"text": "x"}):
        assert call(f"PUT {route}", json=bad).status_code == 422
    assert call("PUT /api/changes/99999/note", json={"note": "x"}).status_code == 404

    wanted = {"company": change["company"], "since": change["changed_at"][:10]}
    assert ",Ours\r\n" in call("GET /api/exports/changes", params=wanted).text
    assert ",Ours" not in call("GET /api/exports/changes?since=2030-01-01").text
    assert call("GET /api/exports/changes?company=Nobody").status_code == 400
    assert call("GET /api/report?since=0001-01-01").status_code == 200
    assert call(f"DELETE {route}").status_code == 204
    assert call(f"GET /api/changes/{change['id']}").json()["note"] is None
