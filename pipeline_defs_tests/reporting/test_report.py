from datetime import date, timedelta
from pathlib import Path

import pytest
import typer
from selectolax.lexbor import LexborHTMLParser
from typer.testing import CliRunner

from pipeline_defs.cli import export
from pipeline_defs.db.tables.tracking import ChangeKind
from pipeline_defs.reporting.report import contents
from pipeline_defs.reporting.report.output import render_file
from pipeline_defs.runtime.errors import InputError


@pytest.fixture
def read(db, settings):
    """`read(since)(selector)` gives the text of each match in the file."""

    def parse(since=None, url=None):
        page = LexborHTMLParser(render_file(contents.build_report(db, settings, since), url))

        def texts(selector):
            return [" ".join(node.text().split()) for node in page.css(selector)]

        texts.page = page
        return texts

    return parse


def plan(rows, name="Acme", state="active", **terms):
    site = rows.site(f"{name.lower()}.test")
    company = rows.company(site, name, state=state)
    item = rows.item(site, kind="pricing", url=f"https://{name.lower()}.test/pricing")
    return site, company, rows.offer(item, "Team", **terms)


def test_every_kind_of_change_has_its_section_and_its_before_and_after(rows, read):
    *_, team = plan(rows, kind="plan")
    rows.change(team, "10", "12", "price_up", note="We can follow.")
    rows.change(team, "12", "9", "price_down")
    rows.change(team, "9", None, "now_quote_only")
    rows.change(team, "9", "8.5", "currency_changed", currency="EUR", old_currency="USD")
    rows.change(team, "9", "11", "price_test")
    rows.change(team, None, None, "renamed", old_text="Pro", new_text="Team")
    rows.change(team, None, None, "terms_changed", old_text="5 seats", new_text="3 seats")
    rows.change(team, None, None, "page_changed", old_text="Free trial", offer_id=None)
    rows.change(team, "9", None, "offer_withdrawn")
    rows.change(team, None, None, "offer_added")
    rows.change(team, "9", "9", "out_of_stock")
    rows.change(team, None, "9", "back_in_stock")

    texts = read()
    assert texts("section h4, .values") == [
        *("Price moves", "$10.00 → $12.00 +20%", "$12.00 → $9.00 -25%"),
        *("$9.00 → On request Now by quote", "$9.00 → €8.50 Currency changed"),
        "$9.00 ⇄ $11.00 Price test",
        *("Packaging", "Pro → Team Renamed", "5 seats → 3 seats Terms changed"),
        *("Free trial Page changed", "$9.00 Withdrawn"),
        *("Launches", "On request Added"),
        *("Availability", "$9.00 Unavailable", "$9.00 Available again"),
    ]
    assert len(texts(".values")) == len(ChangeKind)
    assert texts(".note") == ["Note: We can follow."]
    assert texts("dd") == ["1", "1", "4", "1", "0", "0"]


def test_only_the_periods_news_is_reported(rows, read, db, clock):
    site, acme, team = plan(rows)
    rows.change(team, "1", "2", "price_up")
    rows.link(acme, title="Last week's ad")
    clock.advance(timedelta(days=8))
    rows.change(team, "2", "3", "price_up")
    rows.change(team, "3", "300", "price_up", retracted_at=db.now())
    rows.change(plan(rows, "Archived", state="archived")[2])
    rows.link(acme, title="Pricing lead")
    rows.link(acme, title="From an old tab", month="2026-03")
    rows.link(plan(rows, "Quiet")[1], title="Buyer")
    rows.page(site, "https://acme.test/new")
    rows.item(site, url="https://acme.test/new", title="Acme Voice")

    texts = read()
    assert texts("header p") == ["18 Aug 2026 to 25 Aug 2026 · 3 pages read · 1 company changed"]
    assert texts("h3, .values, section > p") == [
        *("Acme", "$2.00 → $3.00 +50%", "New page", "Pricing lead")
    ]
    assert "Quiet" in texts(".pair b")
    assert read(date(2026, 8, 17))("section del") == ["$1.00", "$2.00"]
    with pytest.raises(InputError, match="today is 25 Aug 2026"):
        read(date(2026, 8, 26))


def test_silence_is_not_passed_off_as_no_change(rows, read, db):
    site = rows.site()
    rows.company(site)
    rows.company(name="Nowhere")
    for _ in range(2):
        rows.item(site, "blocked", reason="It answered 403.")
    rows.item(site, last_checked_at=db.now() - timedelta(days=9))
    rows.item(site, "failed", state="paused")

    assert read()("li") == [
        "No page was read in this period, so no change could be found.",
        "Acme It answered 403. acme.test/p/1 and 1 more page · no price yet",
        "Acme Not checked since 8 Aug 2026. acme.test/p/3 · no price yet",
        "No page is checked Nowhere",
    ]


def test_a_long_report_counts_what_it_does_not_list_and_drops_no_note(rows, read, monkeypatch):
    monkeypatch.setattr(contents, "MAX_COMPANIES", 1)
    monkeypatch.setattr(contents, "MAX_CHANGES", 2)
    big, small, noted = (plan(rows, name)[2] for name in ("Big", "Small", "Noted"))
    for new in ("11", "15", "12"):
        rows.change(big, "10", new, "price_up", note="Look" if new == "11" else None)
    rows.change(small, "10", "9")
    rows.change(noted, "100", "99", note="Odd")

    texts = read()
    assert texts("ins, section .rest") == [
        *("$11.00", "$15.00", "And 1 more change, which the dashboard lists.", "$99.00")
    ]
    assert (texts("dd")[:2], texts(".pair")[-1]) == (["3", "2"], "Small 1 price cut")


def test_text_from_sites_sheets_and_people_stays_text_and_nothing_is_loaded(rows, read, clock):
    text = '"><img src=x onerror=alert(1)></style>{{7*7}}'
    site = rows.site()
    company = rows.company(site, text)
    rows.company(name=text)
    offer = rows.offer(rows.item(site, url="javascript:alert(1)"), text, unit=text, symbol=text)
    rows.change(offer, currency=None, note=text)
    rows.change(offer, None, None, "terms_changed", old_text=text, new_text=f"{text}!")
    rows.link(company, title=text)
    clock.advance(timedelta(days=1))
    rows.page(site, f"https://acme.test/{text}")
    rows.item(site, "failed", url=f"https://acme.test/{text}", reason=text, title=text)

    texts = read(url="https://prices.test")
    for place in ("h3", ".entry b", ".entry small", "del", "ins", ".note", "section > p", ".pair"):
        assert text in texts(place)[0], place
    assert texts("img, script, link, [src], [onerror]") == []
    links = {node.attributes["href"].partition(":")[0] for node in texts.page.css("a")}
    assert links == {"https", "#company-1"}
    assert not any(word in texts("style")[0] for word in ("url(", "@import"))


def test_the_command_writes_one_file(rows):
    rows.change(plan(rows, period="month", per_seat=True)[2])
    app = typer.Typer()
    app.command()(export.report)
    printed = CliRunner().invoke(app, ["--since", "2026-08-01"]).stdout
    CliRunner().invoke(app, ["--since", "2026-08-01", "--output", "week.html"])
    for html in (printed, Path("week.html").read_text(encoding="utf-8")):
        assert "Team fell from $20.00 to $15.00 per seat a month (-25%)" in html
        assert "$15.00</ins>" in html.partition("<small>per seat a month</small>")[0]
