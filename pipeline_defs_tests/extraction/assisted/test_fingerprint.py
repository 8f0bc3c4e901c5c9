import pytest

from pipeline_defs.extraction.assisted.fingerprint import fingerprint
from pipeline_defs.extraction.document import parse_page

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
    return fingerprint(parse_page(html))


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
        ("2026-03-01, request 9f8e7d6c5b4a3210", "2026-04-02, request 0123456789abcdef"),
        ("€20", "€20.00"),
    ],
)
def test_the_fingerprint_ignores_what_is_not_the_offer(old, new):
    assert old in PAGE
    assert read(PAGE.replace(old, new)) == read(PAGE)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("€10", "€11"),
        ("€20", "£20"),
        ("€16", "€17"),
        ("<s>€12</s>", "€12"),
        ("Basic 100", "Basic 200"),
        ("Corp", "Giant"),
        ("A feature far below", "Another feature"),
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
    assert read(PAGE.replace(old, new)) != read(PAGE)


def test_a_price_that_stands_only_in_a_banner_counts():
    page = "<div class='banner'><p>Join the club today for €{} a month</p></div>"
    assert read(page.format(5)) != read(page.format(6))
