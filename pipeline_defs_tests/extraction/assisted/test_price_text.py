import gzip
import json
import statistics
from decimal import Decimal

import pytest

from pipeline_defs.extraction.assisted.price_text import MAX_LENGTH, price_text
from pipeline_defs.extraction.assisted.scene import scene_of
from pipeline_defs.extraction.document import parse_page
from pipeline_defs.extraction.money import find_money, parse_amount

PAGE = """
<html lang="en"><title>Acme</title><script>token = "abc"</script>
<div class="announcement">Spring deals from just €3 are here</div>
<div>Welcome, spring</div>
<nav><a>Home</a><a>Contact us</a></nav>
<main><h1>Our offers</h1>
<div><button class="active">Monthly</button><button class="">Annual</button></div>
<div>
  <div><h3>Basic 100</h3><p><s>€12</s> €10 until March 3, 2026</p><p>per month</p>
       <p>Ends in 02:14:09</p><p>In stock</p></div>
  <div><h3>Pro</h3><p>€20</p><p>per month</p><p>12 people are looking</p><p hidden>€16</p>
       <ul><li>One</li><li>Two</li><li>Three</li><li>A feature far below</li></ul></div>
  <div><h3>Corp</h3><p>Contact sales</p></div>
</div>
<p>a</p><p>b</p><p>Our long story.</p><p>c</p><p>d</p><p>Free delivery over €50</p></main>
<footer><p>Updated 2026-03-01, request 9f8e7d6c5b4a3210</p></footer>
"""


def read(html):
    return price_text(parse_page(html))


def test_has_the_prices_with_their_structure_and_little_else():
    text = read(PAGE).text
    assert "# Basic 100\n~~€12~~ €10 until March 3, 2026\nper month" in text
    assert "[hidden] €16" in text
    assert "# Corp\nContact sales" in text
    assert "token" not in text
    assert "far below" not in text


def test_keeps_a_tables_headings_with_its_prices():
    filler = "<tr><td>Feature<td>yes<td>no" * 40
    html = f"<table><tr><th>Plan<th>Solo<th>Duo{filler}<tr><td>Price<td>€1<td>€2</table>"
    assert "Solo | Duo" in read(html).text
    assert "Price | €1 | €2" in read(html).text


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("abc", "xyz"),
        ("Spring deals from just €3 are here", "Everything for summer at €4"),
        ('<div class="announcement">Spring deals from just €3 are here</div>', ""),
        ("Welcome, spring", "Hello, summer"),
        ("March 3, 2026", "14 April 2026"),
        ("02:14:09", "3 days"),
        ("12 people", "7 people"),
        ("over €50", "over €60"),
        ("2026-03-01, request 9f8e7d6c5b4a3210", "2026-04-02, request 0123456789abcdef"),
        ("€20", "€20.00"),
    ],
)
def test_the_fingerprint_ignores_what_is_not_the_offer(old, new):
    assert old in PAGE
    assert read(PAGE.replace(old, new)).fingerprint == read(PAGE).fingerprint


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("€10", "€11"),
        ("€20", "£20"),
        ("€16", "€17"),
        ("<s>€12</s>", "€12"),
        ("Basic 100", "Basic 200"),
        ("Corp", "Giant"),
        ("Contact sales", "Free"),
        ("€20</p><p>per month", "€20</p><p>per year"),
        ("€20</p><p>per month", "€20</p><p>per month</p><p>billed annually"),
        ("In stock", "Sold out"),
        ('"active">Monthly</button><button class=""', '"">Monthly</button><button class="active"'),
        ("Our long story.", "All plans are billed annually."),
    ],
)
def test_the_fingerprint_follows_prices_names_terms_and_stock(old, new):
    assert old in PAGE
    assert read(PAGE.replace(old, new)).fingerprint != read(PAGE).fingerprint


def test_a_price_that_stands_only_in_a_banner_counts():
    page = "<div class='banner'><p>Join the club today for €{} a month</p></div>"
    assert read(page.format(5)).fingerprint != read(page.format(6)).fingerprint


def test_says_whether_a_visitor_sees_any_money():
    assert read(PAGE).shows_money
    assert not read("<h1>About</h1><p hidden>€5</p>").shows_money


def test_a_huge_page_is_cut_short_but_its_fingerprint_is_not():
    page = "".join(f"<p>{'Long words. ' * 25} It costs €{n}</p>" for n in range(1, 90))
    before, after = read(f"{page}<p>€1</p>"), read(f"{page}<p>€2</p>")
    assert len(before.text) == MAX_LENGTH
    assert before.fingerprint != after.fingerprint


def test_the_corpus_texts_are_short_and_keep_the_right_amounts(corpus):
    lengths, lost = [], []
    for folder in ("products-2021", "products-recent", "plans"):
        for label in map(json.loads, (corpus / folder / "labels.jsonl").read_text().splitlines()):
            html = gzip.decompress((corpus / folder / f"{label['id']}.html.gz").read_bytes())
            document = parse_page(html, label["url"])
            text = price_text(document).text
            lengths.append(len(text.encode()))
            amounts = {money.amount for money in find_money(text, document.locale)}
            amounts |= {parse_amount(word, document.locale) for word in text.split()}
            wanted = [label["prices"]] if label.get("prices") else []
            wanted += [[p["amount"]] for p in label.get("plans", ()) if Decimal(p["amount"] or 0)]
            if any(amounts.isdisjoint(map(Decimal, choices)) for choices in wanted):
                lost.append(label["id"])
    assert lost == []
    # A token is rarely shorter than two bytes, even in text that is dense with figures.
    assert statistics.median(lengths) / 2 < 3000


def test_of_thousands_of_prices_only_the_first_that_are_shown_are_placed():
    hidden = "<p hidden>€1</p>" * 700
    document = parse_page(hidden + "".join(f"<p>€{number}</p>" for number in range(2, 1000)))
    assert [price.amount for price in scene_of(document).prices] == list(range(2, 602))
