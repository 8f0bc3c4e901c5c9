"""The ways in which site builders and themes lay plans out."""

import pytest

from pipeline_defs.extraction.document import parse_page
from pipeline_defs.extraction.plans.reader import read_plans

PLANS = (("Sprout", 9), ("Orchard", 29))
FEATURES = "<ul><li>5 projects</li><li>Unlimited exports</li><li>Extra seats $3/mo</li></ul>"
BUTTON = "<a href='/join'>Get started</a>"

CARDS = {
    "plain": "<div><h3>{name}</h3><p>${price}/month</p>{features}{button}</div>",
    "bootstrap": """<div class="col"><div class="card"><div class="card-header"><h4>{name}</h4>
        </div><div class="card-body"><h1 class="card-title">${price}<small>/mo</small></h1>
        {features}{button}</div></div></div>""",
    "tailwind": """<div class="rounded-3xl"><div class="flex"><h3 class="text-lg">{name}</h3>
        <p class="rounded-full">Most popular</p></div><p class="mt-4">All you need to begin.</p>
        <p class="flex"><span class="text-4xl">${price}</span><span>/month</span></p>
        {button}{features}</div>""",
    "elementor": """<div class="elementor-price-table"><div class="elementor-price-table__header">
        <h3>{name}</h3><span class="elementor-price-table__subheading">Good value</span></div>
        <div><span class="currency">$</span> <span class="integer-part">{price}</span>
        <div class="after-price"><span class="fractional-part">00</span></div>
        <span class="period">Monthly</span></div>{features}{button}</div>""",
    "framer": """<div class="framer-1a"><div><div><p class="framer-text">{name}</p></div>
        <div><p class="framer-text">Built for small shops</p></div></div><div><div>
        <p class="framer-text">$</p></div><div><p class="framer-text">{price}</p></div>
        <div><p class="framer-text">per month</p></div></div>{button}{features}</div>""",
    "webflow": """<div class="pricing_plan"><div class="tag">Best value</div>
        <div class="heading-style-h6">{name}</div><div class="heading-style-h1">${price}<span
        class="heading-style-h4">/mo</span></div>{button}{features}</div>""",
    "price first": "<div><h2>${price}/mo</h2><h3>{name}</h3>{features}{button}</div>",
    "price last": "<div><h3>{name}</h3>{features}<div><b>${price}</b> a month</div>{button}</div>",
    "list items": """<ul class="price"><li class="header">{name}</li><li>$ {price} / month</li>
        <li>10GB storage</li><li>{button}</li></ul>""",
    "no box": "<h3>{name}</h3><p>A fine plan.</p><p>${price} per month</p>{features}",
    "in the heading": "<h3>{name} – ${price}/month</h3><p>A fine plan, with much in it.</p>",
    "a digit each": """<div><h3>{name}</h3><div><span>$</span>{digits}<span>/mo</span></div>
        {button}</div>""",
    "badge in the name": "<div><h3>{name}<span>Most popular</span></h3><p>${price}/mo</p></div>",
    "subtitle as heading": """<div><h3>{name}</h3><div><h4>For busy people</h4>
        <p>${price}/mo</p></div></div>""",
    "read aloud too": """<div><h3>{name}</h3><p><span aria-hidden="true">${price}/mo</span>
        <span class="sr-only">${price} per month</span></p></div>""",
    "sign by style sheet": "<div><h3>{name}</h3><p class='price'>{price}</p><p>per month</p></div>",
    "fees beside it": """<div><h3>{name}</h3><p>Save $24</p><p>${price}/mo</p>
        <p>+ $99 setup fee</p><p>Renews at $49/mo</p><p>$5 in credits</p></div>""",
    "feature with a price": """<div><div><h3>{name}</h3><p>${price}/mo</p></div>
        <ul><li><span>Phone line</span><span>$4/mo</span></li></ul></div>""",
    "radio buttons": """<div><label><input type="radio"><span>{name}</span>
        <span>${price}/mo</span></label></div>""",
    "spans only": """<a class="plan" href="#"><span class="name">{name}</span><span>${price}</span>
        <span>/mo</span></a>""",
    "line breaks": "<p><strong>{name}</strong><br>${price} per month<br>Lots of things</p>",
    "accordion": "<details><summary>{name}</summary><p>Price: ${price}/mo</p></details>",
    "slogan as heading": """<div><p>{name}</p><h3>Everything you need to grow your garden</h3>
        <p>${price}/mo</p></div>""",
    "tier words elsewhere": """<div><div>{name}</div><div>Small business owners</div>
        <ul><li>Basic support</li></ul><div>${price}/mo</div></div>""",
    "one heading on all": "<div><h3>Acme Cloud</h3><h4>{name}</h4><p>${price}/mo</p></div>",
    "one label on all": "<h3>{name}</h3><p>A fine course.</p><p>Tuition: ${price}/mo</p>",
    "struck by style sheet": "<div><h3>{name}</h3><i>$39</i><b>${price}</b>/mo</div>",
    "after a trial": "<div><h3>{name}</h3><p>$0 for 30 days</p><p>then ${price}/month</p></div>",
    "scattered terms": """<div><h3>{name}</h3><div><div>${price}</div><div>USD</div><div>/</div>
        <div>month</div></div></div>""",
    "garbled spaces": "<div><h3>{name}</h3><p>${price}</p><p>USD perÂ\xa0month</p></div>",
    "numbered": """<div><div><a>1. {name}</a></div><div><div>Free tier: 500 calls/mo</div>
        <div>Pricing: ${price}/mo</div></div></div>""",
    "long lead-in": "<div><h3>{name}</h3><p>Plans start at just ${price} a month</p></div>",
}


def read(html, url="https://acme.example/"):
    return read_plans(parse_page(html, url))


def summary(reading):
    return [(o.name, o.amount, o.period) for o in reading.offers]


def cards(layout, plans=PLANS):
    return "".join(
        CARDS[layout].format(
            name=name,
            price=price,
            digits="".join(f"<span>{digit}</span>" for digit in str(price)),
            features=FEATURES,
            button=BUTTON,
        )
        for name, price in plans
    )


def page(content):
    return f"<h1>Grow things</h1><section><h2>Simple pricing</h2><div>{content}</div></section>"


@pytest.mark.parametrize("layout", CARDS)
def test_reads_cards(layout):
    reading = read(page(cards(layout)))
    assert summary(reading) == [("Sprout", 9, "month"), ("Orchard", 29, "month")]
    assert not reading.doubtful


@pytest.mark.parametrize("layout", ["plain", "tailwind", "framer", "webflow", "no box"])
def test_reads_free_and_quoted_plans_beside_priced_ones(layout):
    def worded(name, words):
        card = cards(layout, [(name, 0)]).replace("$0", words).replace(">$<", "><")
        card = card.replace(">0<", f">{words}<").replace("per month", "")
        return (
            card.replace(f"{words}/month", words).replace(">/month<", "><").replace(">/mo<", "><")
        )

    reading = read(page(worded("Seed", "Free") + cards(layout) + worded("Forest", "Let's talk")))
    assert [(offer.name, offer.amount) for offer in reading.offers] == [
        ("Seed", 0),
        *PLANS,
        ("Forest", None),
    ]


def test_counts_a_copy_for_phones_once():
    html = f"<div class='hidden md:flex'>{cards('plain')}</div>"
    html += f"<div class='md:hidden'>{cards('tailwind')}</div>"
    assert len(read(page(html)).offers) == 2


TABLES = {
    "plans in columns": """<table><thead><tr><th></th><th>Sprout</th><th>Orchard</th></tr></thead>
        <tr><td>Projects</td><td>1</td><td>9</td></tr>
        <tr><td>Price per month</td><td>$9</td><td>$29</td></tr>
        <tr><td>Phone line</td><td>$2</td><td>$1</td></tr></table>""",
    "no corner cell": """<table><tr><th>Sprout<th>Orchard<tr><td>$9/mo<td>$29/mo</table>""",
    "prices in the headings": """<table><tr><th>Features<th><h3>Sprout</h3>$9/mo
        <th><h3>Orchard</h3>$29/mo<tr><td>Phone line<td>$2<td>$1</table>""",
    "plans in lines": """<table><tr><th>Plan<th>Storage<th>Monthly price<th>Setup
        <tr><td>Sprout<td>1 GB<td>$9<td>$50<tr><td>Orchard<td>9 GB<td>$29<td>$90</table>""",
    "no headings": "<table><tr><td>Sprout<td>$9/mo<tr><td>Orchard<td>$29/mo</table>",
    "spanning cells": """<table><tr><th colspan=2>Plan<th>Sprout<th>Orchard
        <tr><td>Cost<td>per month<td>$9/mo<td>$29/mo</table>""",
    "boxes as a table": """<div><div><div></div><div>Sprout</div><div>Orchard</div></div>
        <div><div>Monthly fee</div><div>$9</div><div>$29</div></div>
        <div><div>Phone line</div><div>$2</div><div>$1</div></div></div>""",
    "one grid of boxes": """<div class="grid grid-cols-3"><div>Plan</div><div>Sprout</div>
        <div>Orchard</div><div>Price</div><div>$9/mo</div><div>$29/mo</div>
        <div>Projects</div><div>1</div><div>9</div></div>""",
    "category cell": """<table><tr><td rowspan=2>Gardens<td>Sprout<td>$9/mo
        <tr><td>Orchard<td>$29/mo</table>""",
    "definition list": "<dl><dt>Sprout<dd>$9/mo<dt>Orchard<dd>$29/mo</dl>",
    "dotted lines": "<p>Sprout ........ $9/mo<br>Orchard ....... $29/mo</p>",
    "names after": "<ul><li>$9/mo – Sprout</li><li>$29/mo – Orchard</li></ul>",
    "bullets with notes": """<ul><li><b>Sprout:</b> $9 per month, which covers one garden and
        all of the tools that you could need in it</li><li><b>Orchard:</b> $29 per month, which
        covers ten gardens and all of the tools that you could need</li></ul>""",
}


@pytest.mark.parametrize("layout", TABLES)
def test_reads_tables_and_lists(layout):
    reading = read(page(TABLES[layout]))
    assert summary(reading) == [("Sprout", 9, "month"), ("Orchard", 29, "month")]
    assert not reading.doubtful


def test_a_comparison_below_the_cards_adds_no_plans():
    table = """<h2>Compare plans</h2><table><tr><th>Feature<th>Sprout<th>Orchard
        <tr><td>Phone line<td>$2<td>$1<tr><td>Fax<td>$7<td>Included</table>"""
    assert len(read(page(cards("plain")) + table, "https://acme.example/pricing").offers) == 2


def test_reads_a_price_list_under_several_headings():
    html = """<h1>Price list</h1><h2>Hair</h2><ul><li>Cut and blow dry <span>£45</span></li>
        <li>Colour <span>from £60</span></li><li>Full set (60 min) <span>£70–£90</span></li></ul>
        <h2>Nails</h2><ul><li>Colour <span>£20</span></li><li>30 minute repair - £8</li></ul>"""
    assert [(o.name, o.amount, o.starting_at) for o in read(html).offers] == [
        ("Cut and blow dry", 45, False),
        ("Colour", 60, True),
        ("Full set (60 min)", 70, True),
        ("Nails: Colour", 20, False),
        ("30 minute repair", 8, False),
    ]


def test_names_each_cell_of_a_matrix():
    html = """<h2>Our rates</h2><table><tr><th>Home<th>Regular clean<th>Deep clean
        <tr><td>1 bedroom<td>$90<td>$150<tr><td>2 bedrooms<td>$110<td>$190</table>"""
    assert [(offer.name, offer.amount) for offer in read(html).offers] == [
        ("1 bedroom (Regular clean)", 90),
        ("1 bedroom (Deep clean)", 150),
        ("2 bedrooms (Regular clean)", 110),
        ("2 bedrooms (Deep clean)", 190),
    ]


def test_plans_may_be_named_for_their_terms():
    html = """<h2>Memberships</h2><div><div><h3>Day pass</h3><p>$15</p></div>
        <div><h3>Monthly</h3><p>$50/month</p></div><div><h3>Annual</h3><p>$480/year</p></div></div>"""
    assert summary(read(html)) == [
        ("Day pass", 15, None),
        ("Monthly", 50, "month"),
        ("Annual", 480, "year"),
    ]


@pytest.mark.parametrize(
    "name",
    ["Pro Plan", "Start", "Join Us Plan", "Pay as you go", "Book Club", "A La Carte", "10 GB"],
)
def test_a_name_may_look_like_something_else(name):
    reading = read(page(cards("plain", [(name, 9), ("Orchard", 29)])))
    assert [offer.name for offer in reading.offers] == [name, "Orchard"]


def test_a_length_of_time_is_named_with_its_heading():
    html = page("<div><h3>Massage</h3><p>30 min - $40</p><p>60 min - $70</p></div>")
    assert [offer.name for offer in read(html).offers] == ["Massage: 30 min", "Massage: 60 min"]


def test_a_linked_logo_does_not_make_a_bare_price_list_a_listing():
    html = "<a href='/'><img src='logo.png'></a><h2>Prices</h2>" + cards("no box")
    assert len(read(html).offers) == 2
