"""What each edit of a page is reported as, through the real reader."""

import gzip
from dataclasses import replace

import pytest

from pipeline_defs.db.backup import write_backup
from pipeline_defs.extraction.reader import read_page
from pipeline_defs.tracking import price_check
from pipeline_defs.tracking.history.proof import load_version
from pipeline_defs.upkeep.backup import restore_backup
from testkit.stand_ins.plans import card, pricing_page
from testkit.stand_ins.prose import prose
from testkit.stand_ins.sites import Reply, html_page, product_page

PAGE = pricing_page(
    card("Starter", "$10 per user/month", "500 requests", "Email support"),
    card("Business", "$75/month", "Everything in Starter", "Audit log", "Single sign-on"),
    card("Premium", "$200/month", "Everything in Business", "Phone support"),
    below="""
        <p>Every plan starts with a 14-day free trial.</p><p>Updated 3 March 2026</p>
        <nav><a href="/sale">Gift cards from $5</a></nav>
        <div class="cookie-bar">Accept cookies for 10% off</div>
        <blockquote>It spares us $900 a year.</blockquote>
    """,
)
EDITS = {
    "a limit": (
        {"500 requests": "100 requests"},
        [("terms_changed", "500 requests", "100 requests")],
    ),
    "no longer per seat": (
        {"$10 per user/month": "$49/month"},
        [("terms_changed", "Starter: $10 per user/month", "Starter: $49/month")],
    ),
    "a rename with a rise": (
        {"Business": "Company", "$75": "$99"},
        [
            ("renamed", "Business", "Company"),
            ("price_up", "Business: $75/month", "Company: $99/month"),
        ],
    ),
    "a rename with a rise that needs a second check": (
        {"Business": "Company", "$75": "$150"},
        [
            ("renamed", "Business", "Company"),
            ("price_up", "Business: $75/month", "Company: $150/month"),
        ],
    ),
    "a typo": ({"Email support": "Email suport"}, []),
    "a trial": (
        {"14-day": "7-day"},
        [
            (
                "page_changed",
                "Every plan starts with a 14-day free trial.",
                "Every plan starts with a 7-day free trial.",
            )
        ],
    ),
    "a promotion": (
        {"<p>Updated": "<p>Save 30% until Friday</p><p>Updated"},
        [("page_changed", None, "Save 30% until Friday")],
    ),
    "a date, a menu, a cookie banner and a testimonial": (
        {"3 March": "9 April", "from $5": "from $6", "10% off": "5% off", "$900": "$950"},
        [],
    ),
}


def show(shop, html, path="/pricing"):
    shop.site.page(path, html)
    shop.next_day()


@pytest.mark.parametrize(("edit", "changes"), EDITS.values(), ids=EDITS)
def test_one_edit_gives_one_change(shop, edit, changes):
    shop.track("/pricing", "pricing")
    show(shop, page := PAGE)
    for old, new in edit.items():
        page = page.replace(old, new)
    show(shop, page)
    assert shop.sql("SELECT kind, old_text, new_text FROM price_changes ORDER BY id") == changes
    assert len(shop.sql("SELECT id FROM offers")) == 3


def test_add_ons_and_usage_rates_change_as_plans_do(shop):
    def page(*extras):
        rows = "".join(f"<li>{line}</li>" for line in extras)
        return PAGE.replace("<p>Updated", f"<h2>Add-ons</h2><ul>{rows}</ul><p>Updated")

    shop.track("/pricing", "pricing")
    show(shop, page("Extra storage: $5/month", "Text messages: $0.10 per message"))
    show(shop, page("Extra storage: $6/month", "Text messages: $0.08 per message"))
    show(shop, page("Disk space: $6/month", "Text messages: $0.08 per message"))
    show(shop, page("Disk space: $6/month", "Own domain: $3/month"))
    assert shop.changes == [
        ("price_up", "5", "6"),
        ("price_down", "0.10", "0.08"),
        ("renamed", None, None),
        ("offer_added", None, "3"),
        ("offer_withdrawn", "0.08", None),
    ]


def test_an_amount_on_a_page_that_cannot_be_read_is_a_change_of_the_page(shop):
    shop.track("/pricing", "pricing")
    show(shop, prose(Attic="40.00", Suite="90.00"))
    show(shop, prose(Attic="45.00", Suite="90.00"))
    [(kind, old, new)] = shop.sql("SELECT kind, old_text, new_text FROM price_changes")
    assert (kind, "40.00" in old, "45.00" in new, shop.standing) == ("page_changed", True, True, [])


@pytest.mark.parametrize(
    ("edit", "kind"), [(("$75", "$80"), "price_up"), (("Premium", "Elite"), None)]
)
def test_doubt_holds_back_only_a_reading_with_plans_that_are_not_stored(
    shop, monkeypatch, edit, kind
):
    shop.track("/pricing", "pricing")
    show(shop, PAGE)
    monkeypatch.setattr(price_check, "read_page", lambda it: replace(read_page(it), doubtful=True))
    show(shop, PAGE.replace(*edit))
    assert shop.column("SELECT kind FROM price_changes") == [kind] * bool(kind)
    assert shop.item.outcome == ("priced" if kind else "no_price")


def test_each_version_is_kept_once_and_a_backup_holds_them(shop, tmp_path):
    shop.track("/pricing", "pricing")
    for page in (PAGE, PAGE.replace("3 March", "4 March"), PAGE.replace("$75", "$80"), PAGE):
        show(shop, page)
    write_backup(shop.db.engine, tmp_path / "backup.zip")
    restore_backup(shop.db, tmp_path / "backup.zip", overwrite=True)
    first, second = shop.column("SELECT id FROM page_versions ORDER BY id")
    proofs = shop.sql("SELECT old_version_id, new_version_id FROM price_changes ORDER BY id")
    assert proofs == [(first, second), (second, first)]
    saved = shop.db.transact(load_version, second)
    assert "$80" in [line.text[a:b] for line in saved.lines for a, b in line.amounts]
    text = shop.column("SELECT text FROM page_versions ORDER BY id")[1]
    assert text.splitlines() == [line.text for line in saved.lines]


def test_a_products_page_is_kept_before_and_after_a_change(kettle):
    for amount in ("20.00", "22.00", "22.00"):
        kettle.sell(amount)
        kettle.next_day()
    [proof] = kettle.sql("SELECT old_version_id, new_version_id FROM price_changes")
    before, after = (kettle.db.transact(load_version, each).html for each in proof)
    assert ("20.00" in before, "22.00" in after) == (True, True)
    assert len(kettle.sql("SELECT id FROM page_versions")) == 2


@pytest.mark.parametrize(("charset", "is_as_sent"), [("utf-8", True), ("windows-1252", False)])
def test_a_compressed_page_is_kept_as_it_was_sent_if_it_is_utf_8(shop, charset, is_as_sent):
    html = product_page("Café kettle", "20.00", "USD")
    sent = gzip.compress(html.encode(charset)) + b"<!-- cached -->"
    headers = {"Content-Encoding": "gzip", "Content-Type": f"text/html; charset={charset}"}
    shop.site.serve("/p/kettle", Reply(200, sent, headers))
    shop.track()
    shop.check()
    [(version_id, packed)] = shop.sql("SELECT id, packed_html FROM page_versions")
    assert shop.db.transact(load_version, version_id).html == html
    assert (packed == [sent]) is is_as_sent


@pytest.mark.parametrize(
    ("days", "changes"),
    [
        ("ABABAB" + "B" * 6, "up down test"),
        ("ABABAB" + "B" * 7, "up down test up"),
        ("ABABA" + "A" * 7, "up down test"),
        ("ABABC", "up down test up"),
        ("ABA" + "A" * 7 + "B", "up down up"),
    ],
)
def test_a_page_that_alternates_is_one_price_test(shop, days, changes):
    shop.track()
    for day in days:
        shop.sell({"A": "20.00", "B": "24.00", "C": "22.00"}[day])
        shop.next_day()
    assert [kind for kind, *_ in shop.changes] == [f"price_{each}" for each in changes.split()]
    assert shop.changes[-1][1] == "20.00"


def test_an_amount_in_a_named_dollar_is_not_compared_with_a_bare_one(shop):
    shop.track()
    for price in ("$20.00", "$27.00 CAD", "$20.00"):
        body = f'<p class="price">{price}</p><button>Add to cart</button>'
        show(shop, html_page("Kettle", body), "/p/kettle")
    assert [kind for kind, *_ in shop.changes] == ["currency_changed"] * 2
    assert shop.standing == [("Kettle", "20.00", None)]
