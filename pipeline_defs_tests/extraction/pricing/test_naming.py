"""Which words name a price."""

import pytest

from pipeline_defs_tests.extraction.pricing.pages import BUTTON, PLANS, deck, priced, read


@pytest.mark.parametrize(
    "names",
    [
        ("Simple", "Plus"),
        ("Simple Start", "Essentials"),
        ("Plan 1", "Plan 2"),
        ("Package A", "Package B"),
        ("1-month plan", "1-year plan"),
        ("Weekly", "Monthly"),
        ("Get Going", "Go Big"),
        ("Pro Plus", "Pro Max"),
        ("Individual", "Duo"),
    ],
)
def test_a_name_is_known_by_where_its_siblings_have_theirs(names):
    plans = list(zip(names, (9, 29), strict=True))
    assert priced(deck("<p>{}</p><p>${}</p><p>For gardens</p>" + BUTTON, *plans)) == plans


def test_a_badge_on_one_card_is_no_name():
    card = "{2}<p>{0}</p><p>${1}/mo</p>"
    assert priced(deck(card, ("Sprout", 9, ""), ("Orchard", 29, "<b>Staff pick</b>"))) == list(
        PLANS
    )


@pytest.mark.parametrize(
    "options",
    ["<p>Sedan: ${1}<br>Van: ${2}</p>", "<div><p>Sedan ${1}</p><p>Van ${2}</p></div>"],
)
def test_the_options_in_a_card_are_named_for_it(options):
    assert priced(deck("<h3>{0}</h3>" + options, ("Wash", 20, 30), ("Wax", 50, 70))) == [
        ("Wash: Sedan", 20),
        ("Wash: Van", 30),
        ("Wax: Sedan", 50),
        ("Wax: Van", 70),
    ]


def test_a_lone_plan_keeps_its_name_over_its_terms():
    html = "<h3>Pro</h3>" + deck("<p>{}</p><p>{}</p>", ("Monthly", "$10/mo"), ("Yearly", "$96/yr"))
    assert priced(html) == [("Pro", 10), ("Pro", 96)]


def test_a_lone_plan_is_not_named_for_a_slogan():
    html = (
        "<div><h2>One subscription, no limits</h2><div><p>Garden Club</p><p>$9/mo</p></div></div>"
    )
    assert priced(html) == [("Garden Club", 9)]


def test_plans_without_boxes_keep_their_own_names():
    html = """<div><h4>Unlimited</h4><p>$69</p><h4>Drop In</h4><p>$12</p>
        <ul><li>$5 worth of fresh towels</li></ul>
        <h4>Assessment</h4><p>$240</p></div>"""
    assert priced(html) == [("Unlimited", 69), ("Drop In", 12), ("Assessment", 240)]


def test_names_each_cell_of_a_matrix():
    html = """<h2>Our rates</h2><table><tr><th>Home<th>Regular clean<th>Deep clean
        <tr><td>1 bedroom<td>$90<td>$150<tr><td>2 bedrooms<td>$110<td>$190</table>"""
    assert [(offer.name, offer.amount) for offer in read(html).offers] == [
        ("1 bedroom (Regular clean)", 90),
        ("1 bedroom (Deep clean)", 150),
        ("2 bedrooms (Regular clean)", 110),
        ("2 bedrooms (Deep clean)", 190),
    ]


def test_a_name_that_recurs_at_another_price_takes_its_heading():
    html = """<h2>Hair</h2><ul><li>Cut <span>£45</span></li><li>Colour <span>£60</span></li></ul>
        <h2>Nails</h2><ul><li>Colour <span>£20</span></li><li>Repair <span>£8</span></li></ul>"""
    assert priced(html)[1:3] == [("Colour", 60), ("Nails: Colour", 20)]


def test_neither_a_feature_nor_a_section_names_a_plan():
    card = "<h3>{}</h3><h4>Everything you get</h4><ul><li>Fast replies</li></ul><p>${}/mo</p>"
    assert priced("<h2>For businesses</h2>" + deck(card, *PLANS)) == list(PLANS)
