"""Cards that are made from one template, and the amounts in them that are not their price."""

from decimal import Decimal

import pytest

from pipeline_defs.extraction.document import parse_page
from pipeline_defs.extraction.plans.reader import read_plans

BUTTON = "<a href='/join'>Get started</a>"
PLANS = (("Sprout", 9), ("Orchard", 29))


def deck(template, *entries):
    return "<div>" + "".join(f"<div>{template.format(*e)}</div>" for e in entries) + "</div>"


def read(html, url="https://acme.example/"):
    return read_plans(parse_page(html, url))


def priced(html):
    return [(offer.name, offer.amount) for offer in read(f"<h2>Pricing</h2>{html}").offers]


@pytest.mark.parametrize(
    "card",
    [
        "<h4>{1} years in business</h4><h3>{0}</h3><p>${1}</p>",
        "<p>Premium</p><p>{0}</p><p>${1}/mo</p>",
        "<img alt='{0} logo'><p>${1}/mo</p>",
        "<p>${1}</p><p>{0}</p>",
        "<p>$1/month for 3 months</p><h3>{0}</h3><p>${1}/month</p>",
        "<h3>{0}</h3><p>$10,000 warranty</p><p>${1}/yr</p>",
        "<h3>{0}</h3><p>${1}/mo</p><p>$5,001 - $30,000 monthly ad spend</p>",
        "<h3>{0}</h3><p>${1}</p><p>($4 per session)</p>",
        "<h3>{0}</h3><p>${1}</p><p>or $3/month for 10 months</p>",
        "<h3>{0}</h3><p>${1} per user</p><p>$2,700 a month</p>",
        "<h3>{0}</h3><p>$39</p><p>${1}</p>",
        "<h3>{0}</h3><p>$39 SAVE 25%</p><p>${1}/mo</p>",
        "<h3>{0}</h3><p><i>$39</i> ${1} per room</p>",
        "<h3>{0}</h3><p>Originally starting from $39</p><p>${1}/mo</p>",
        "<h3>{0}</h3><p><b>${1}</b><b>€8</b><b>£7</b>/month</p>",
        "<h3>{0}</h3><p>${1}</p><p>USD</p><p>1 user</p>",
        "<h3>{0}</h3><p>All that you need to grow your garden. <b>${1}/mo</b></p>",
        "<div><p>{0}</p><p>One office</p></div><div><p>${1}/mo</p><p>$2/mo per person</p></div>",
        "<h3>{0}</h3><div><p>from</p><p>${1} a month</p><p>$15 joining fee</p></div>",
        "<h3>{0}</h3><p>${1}/mo</p><button>Add to cart</button>",
    ],
)
def test_each_card_gives_its_name_and_its_price_alone(card):
    assert priced(deck(card, *PLANS)) == list(PLANS)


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


def test_a_tiers_word_in_a_tagline_is_no_name():
    card = "<p>{}</p><p>{}</p><p>${}/mo</p>"
    html = deck(card, ("Sprout", "Small teams", 9), ("Orchard", "Large enterprise", 29))
    assert priced(html) == list(PLANS)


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


@pytest.mark.parametrize(
    ("prices", "rates"),
    [
        (
            "<p>$8 USD/mo billed annually or $10 billed monthly</p>",
            [(8, "annually"), (10, "monthly")],
        ),
        (
            "<p>$8</p><p>/mo if billed annually ($10 billed monthly)</p>",
            [(8, "annually"), (10, "monthly")],
        ),
        ("<p>Billed at $96 per year</p><p>$8/mo</p>", [(8, "annually")]),
        ("<p>$8/mo</p><p>Up to six people, $96 billed annually</p>", [(8, "annually")]),
        (
            "<p>Per chi inizia</p><p>$8 al mese</p><p>$96 con pagamento annuale</p>",
            [(8, "annually")],
        ),
        ("<p>$30/mo</p><p>About $1 a day</p>", [(30, None)]),
        ("<p>$15k/yr</p>", [(15000, "annually")]),
        ("<div><div>$</div><div>8</div><div>95</div></div>", [(Decimal("8.95"), None)]),
    ],
)
def test_reads_the_rates_of_a_card(prices, rates):
    html = deck("<h3>{}</h3>{}", ("Pro", prices), ("Max", "<p>$500/mo</p>"))
    offers = read(f"<h2>Pricing</h2>{html}").offers
    assert [(offer.amount, offer.billed) for offer in offers if offer.name == "Pro"] == rates


def test_a_switch_is_not_the_heading_of_two_rates():
    switch = "<div><a class='active'>Annual</a><a>Monthly</a></div>"
    card = "<h3>{}</h3><div><div>${}/mo</div><div>${}/mo</div></div>"
    html = switch + deck(card, ("Sprout", 9, 12), ("Orchard", 29, 39))
    assert priced(html) == [("Sprout", 9), ("Sprout", 12), ("Orchard", 29), ("Orchard", 39)]


def test_a_lone_plan_keeps_its_name_over_its_terms():
    html = "<h3>Pro</h3>" + deck("<p>{}</p><p>{}</p>", ("Monthly", "$10/mo"), ("Yearly", "$96/yr"))
    assert priced(html) == [("Pro", 10), ("Pro", 96)]


def test_a_lone_plan_is_not_named_for_a_slogan():
    html = (
        "<div><h2>One subscription, no limits</h2><div><p>Garden Club</p><p>$9/mo</p></div></div>"
    )
    assert priced(html) == [("Garden Club", 9)]


def test_a_free_plan_may_list_paid_extras():
    card = "<h3>{}</h3><p>{}</p><p>You can add seats for $4 each</p>"
    html = deck(card, ("Seed", "Free"), ("Sprout", "$9/mo"), ("Orchard", "$29/mo"))
    assert priced(html) == [("Seed", 0), *PLANS]


def test_a_copy_with_worse_names_adds_no_plans():
    copy = deck("<b>{}</b><p>${}/mo</p>", ("One garden", 9), ("Ten gardens", 29))
    assert priced(deck("<h3>{}</h3><p>${}/mo</p>", *PLANS) + copy) == list(PLANS)


def test_the_line_of_prices_may_end_a_table():
    table = """<table><tr><th><th>Sprout<th>Orchard<tr><td>Site visits<td>$150<td>$125
        <tr><td>Per month<td>$9<td>$29</table>"""
    assert priced(table) == list(PLANS)


def test_a_grid_may_give_all_the_names_and_then_all_the_prices():
    plans = [*PLANS, ("Forest", 99)]
    cells = [f"<div class='a'>{name}</div>" for name, _ in plans]
    cells += [f"<div class='b'>${price}/mo</div>" for _, price in plans]
    assert priced(f"<div>{''.join(cells)}</div>") == plans


def test_a_heading_may_open_with_a_period():
    plans = [("Full Planning", 900), ("Month-of Coordination", 200)]
    assert priced(deck("<h3>{}</h3><p>Packages begin at ${}</p>", *plans)) == plans


def test_plans_without_boxes_keep_their_own_names():
    html = """<div><h4>Unlimited</h4><p>$69</p><h4>Drop In</h4><p>$12</p>
        <ul><li>$5 worth of fresh towels</li></ul>
        <h4>Assessment</h4><p>90 minutes | $240</p></div>"""
    assert priced(html) == [("Unlimited", 69), ("Drop In", 12), ("Assessment", 240)]
