from pipeline_defs.extraction.assisted.outline import MAX_LENGTH, outline_of, shows_money
from pipeline_defs.extraction.document import parse_page

PAGE = """
<title>Acme</title><script>token = "abc"</script>
<script type="application/ld+json">
{"@type": "Product", "name": "Corp", "offers": {"price": "99", "priceCurrency": "EUR"}}</script>
<h1>Our offers</h1>
<div><button class="active">Monthly</button><button>Annual</button></div>
<div><h3>Basic</h3><p><s>€12</s> €10</p><p class="yearly" hidden>€8</p></div>
<div><h3>Pro</h3><p data-annual="16">€20</p></div>
<h3>Corp</h3>
<table><tr><th><th>Solo<th>Duo<tr><td>Seats<td><td>2<br>or 3</table>
"""


def test_has_every_line_of_the_page_with_its_marks():
    assert outline_of(parse_page(PAGE)).splitlines() == [
        "Title: Acme",
        "[markup Corp: 99 EUR]",
        "0 # Our offers",
        "1 Monthly",
        "2 Annual [opens on: monthly]",
        "3 ### Basic",
        "4 ~~€12~~ €10",
        "5 [hidden] €8 [in an element named: annually]",
        "6 ### Pro",
        "7 €20 [attribute annual: 16]",
        "8 ### Corp [markup: 99]",
        "9 | Solo | Duo",
        "11 Seats |  | 2 ; or 3",
    ]


def test_a_huge_page_loses_the_text_furthest_from_any_amount():
    story = "".join(f"<p>Chapter {n}: {'long words ' * 20}</p>" for n in range(900))
    text = outline_of(parse_page(f"<h3>Solo</h3><p>€1</p>{story}<h3>Duo</h3><p>€2</p>"))
    assert 0.9 * MAX_LENGTH < len(text) <= MAX_LENGTH
    assert all(part in text for part in ("Solo\n1 €1", "Chapter 9:", "\n…\n", "Duo\n903 €2"))
    assert "Chapter 450:" not in text


def test_says_whether_a_page_has_any_money():
    assert shows_money(parse_page(PAGE))
    assert not shows_money(parse_page("<h1>About</h1><p>Free advice since 1998</p>"))
