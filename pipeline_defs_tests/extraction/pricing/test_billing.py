from decimal import Decimal

import pytest

from pipeline_defs.extraction import trained
from pipeline_defs.extraction.document import parse_page
from pipeline_defs.extraction.pricing import reader
from pipeline_defs.extraction.pricing.layout import PageLayout
from pipeline_defs_tests.extraction.pricing.pages import BUTTON, deck, read

ANNUAL, MONTHLY = (8, "month", "annually"), (10, "month", "monthly")
YEAR = (96, "year", "annually")
SWITCH = "<div><button {}>Monthly</button><button {}>Yearly <i>Save 20%</i></button></div>"


def pro(html):
    return [(o.amount, o.period, o.billed) for o in read(html).offers if o.name == "Pro"]


def cards(price, other="$500/mo"):
    return deck("<h3>{}</h3>{}" + BUTTON, ("Pro", price), ("Max", f"<p>{other}</p>"))


@pytest.mark.parametrize(
    ("price", "offers"),
    [
        ("<p>$8/mo billed annually or $10 billed monthly</p>", [ANNUAL, MONTHLY]),
        ("<p>$8</p><p>per month, billed yearly</p><p>or $10 month-to-month</p>", [ANNUAL, MONTHLY]),
        ("<p>$10/mo</p><p>$8/mo when paid annually</p>", [MONTHLY, ANNUAL]),
        ("<p>$10/mo ($8 if billed annually)</p>", [MONTHLY, ANNUAL]),
        ("<p>$10/month or $96/year</p>", [MONTHLY, YEAR]),
        ("<p>Monthly: $10</p><p>Annual: $96</p>", [MONTHLY, YEAR]),
        ("<p>$8/mo</p><p>$96 billed annually</p>", [ANNUAL]),
        ("<p>$8/mo</p><p>Billed as $96 per year</p>", [ANNUAL]),
        ("<p>$8/mo, billed annually at $96</p>", [ANNUAL]),
        ("<p>$96/year</p><p>(just $8/month)</p>", [YEAR]),
        ("<p>$8/mo</p><p>with an annual commitment</p>", [ANNUAL]),
        ("<p>$8/mo</p><p>Annual plan, paid monthly</p>", [ANNUAL]),
        ("<p>$8/mo</p><p>Billed annually (save 20%)</p>", [ANNUAL]),
        ("<p>$8/mo</p><p>Billed annually, save $24</p>", [ANNUAL]),
        ("<p>$8/mo</p><a>Start now</a><p>No card needed</p><p>Billed annually</p>", [ANNUAL]),
        ("<p>$10/mo</p><p>Save 20% with annual billing</p>", [(10, "month", None)]),
        ("<p>$10/mo</p><p>Pay annually and save 20%</p>", [(10, "month", None)]),
        ("<p>$10/mo</p><p>Billed monthly or annually</p>", [(10, "month", None)]),
        ("<p>$10</p><p>Monthly financing available</p>", [(10, None, None)]),
        ("<p>$10</p><p>500 emails per month</p>", [(10, None, None)]),
        ("<p class=monthly>$10/mo</p><p class=annual hidden>$8/mo</p>", [MONTHLY, ANNUAL]),
        ("<p><b class=monthly>$10</b><b class=yearly>$8</b>/mo</p>", [MONTHLY, ANNUAL]),
        ("<p class=monthly>$10/mo</p><p class=yearly hidden>$96/yr</p>", [MONTHLY, YEAR]),
        (
            "<p>$<b class='monthly'>10</b><b class='yearly hidden'>8</b>/mo</p>",
            [MONTHLY, ANNUAL],
        ),
        (
            "<div><p>Monthly</p><p>$10/mo</p></div><div><p>Annual</p><p>$8/mo</p></div>",
            [MONTHLY, ANNUAL],
        ),
    ],
)
def test_each_billing_term_is_an_offer(price, offers):
    assert pro(cards(price)) == offers


@pytest.mark.parametrize(
    ("switch", "billed"),
    [
        (SWITCH.format("", "class='tab active'"), "annually"),
        (SWITCH.format("aria-selected=true", "aria-selected=false"), "monthly"),
        (SWITCH.format("data-state=off", "data-state=on"), "annually"),
        (SWITCH.format("class='active:bg-red'", ""), None),
        ("<div><b>Monthly</b><input type=checkbox checked><b>Annually</b></div>", "annually"),
        ("<div><b>Monthly</b><button role=switch></button><b>Annually</b></div>", "monthly"),
        (
            "<div><input type=radio id=m><label for=m>Pay monthly</label>"
            "<input type=radio id=y checked><label for=y>Pay yearly</label></div>",
            "annually",
        ),
        ("<label><input type=checkbox checked> Billed annually</label>", "annually"),
        ("<p>All prices are billed annually.</p>", "annually"),
    ],
)
def test_a_lone_rate_has_the_term_that_the_page_opens_on(switch, billed):
    assert pro(switch + cards("<p>$8/mo</p>")) == [(8, "month", billed)]


@pytest.mark.parametrize(
    ("first", "second"),
    [("data-w-tab=Monthly", "data-w-tab=Yearly"), ("id=tab1", "id=tab2 style='display:none'")],
)
def test_two_panels_are_two_terms(first, second):
    panels = (
        f"<div {first}>{cards('<p>$10/mo</p>')}</div>"
        f"<div {second}>{cards('<p>$8/mo</p>', '$400/mo')}</div>"
    )
    assert pro(SWITCH.format("", "") + panels) == [MONTHLY, ANNUAL]


def test_terms_in_a_tables_headings():
    columns = """<table><tr><th>Plan<th>Monthly<th>Yearly
        <tr><td>Pro<td>$10<td>$96<tr><td>Max<td>$50<td>$500</table>"""
    lines = """<table><tr><th><th>Pro<th>Max<tr><td>Billed monthly<td>$10/mo<td>$50/mo
        <tr><td>Billed annually<td>$8/mo<td>$40/mo</table>"""
    assert pro(columns) == [MONTHLY, YEAR]
    assert pro(lines) == [MONTHLY, ANNUAL]


def test_an_amount_that_is_left_unexplained_lowers_the_confidence():
    html = cards("<p>$10/mo</p><p>$8/mo</p>")
    layout = PageLayout(parse_page(html, "https://acme.example/pricing"))
    scored, model = reader._score(layout), trained.load("confidence")
    odd = reader.conclude(layout, scored, model)
    given = [each for each in scored if each.price.amount in {o.amount for o in odd.offers}]
    assert odd.confidence < reader.conclude(layout, given, model).confidence


@pytest.mark.parametrize(
    "price",
    [
        "8,50 € pro Nutzer/Monat, jährlich abgerechnet",
        "8,50 € mtl. pro Benutzer bei jährlicher Zahlung",
        "8,50 € HT par utilisateur et par mois, facturé annuellement",
        "8,50 € por usuario al mes, facturación anual",
        "€ 8,50 per utente al mese, con fatturazione annuale",
        "€ 8,50 per gebruiker per maand, jaarlijks gefactureerd",
        "R$ 8,50 por usuário/mês, cobrado anualmente",
        "8,50 zł za użytkownika / mies., płatne rocznie",
        "8,50 kr per användare/mån, faktureras årsvis",
        "$8.50 USD per seat / month, billed annually",
        "£8.50 user/month paid yearly",
    ],
)
def test_reads_terms_in_european_languages(price):
    offer = read(cards(f"<p>{price}</p>")).offers[0]
    assert (offer.amount, offer.period, offer.billed) == (Decimal("8.50"), "month", "annually")
    assert (offer.per_seat, offer.unit) == (True, None)


@pytest.mark.parametrize(
    ("price", "fields"),
    [
        ("$0.000015 per token", {"amount": Decimal("0.000015"), "unit": "token", "period": None}),
        ("$2.50 / 1M tokens", {"unit": "1M tokens", "period": None}),
        ("$0.02 per GB/month", {"unit": "GB", "period": "month"}),
        ("From $0.60/hour", {"starting_at": True, "period": "hour"}),
        ("Starting at</p><p>$99", {"starting_at": True, "period": None}),
        ("$99+", {"starting_at": True}),
        ("<del>$20</del> $15/mo", {"amount": 15, "list_amount": 20, "period": "month"}),
        ("Was $20</p><p>Now $15", {"amount": 15, "list_amount": 20}),
        ("$19<sup>99</sup>/mo", {"amount": Decimal("19.99"), "currency": None}),
        ("€299 one-time", {"period": None, "billed": None, "currency": "EUR", "one_time": True}),
        ("$6 end-user / month", {"per_seat": True, "period": "month"}),
        ("$18K / year", {"amount": 18000, "period": "year", "symbol": "$"}),
        ("</p><div><div>$</div><div>8</div><div>95</div></div><p>", {"amount": Decimal("8.95")}),
    ],
)
def test_reads_the_details_of_a_price(price, fields):
    offer = read(cards(f"<p>{price}</p>")).offers[0]
    assert {field: getattr(offer, field) for field in fields} == fields


def test_a_quarterly_rate_is_not_called_annual():
    offers = pro(cards("<p>$10/mo billed monthly</p><p>$9/mo billed quarterly</p>"))
    assert offers == [MONTHLY, (9, "month", None)]


@pytest.mark.parametrize(
    ("price", "offers"),
    [
        ("<p>$8 USD/mo billed annually or $10 billed monthly</p>", [ANNUAL, MONTHLY]),
        ("<p>$8</p><p>/mo if billed annually ($10 billed monthly)</p>", [ANNUAL, MONTHLY]),
        ("<p>$8/mo</p><p>When billed annually, or $10/mo if billed monthly</p>", [ANNUAL, MONTHLY]),
        ("<p>$8/mo</p><p>Up to six people, $96 billed annually</p>", [ANNUAL]),
        ("<p>$30/mo</p><p>About $1 a day</p>", [(30, "month", None)]),
    ],
)
def test_small_print_gives_a_second_term_but_no_second_plan(price, offers):
    assert pro(cards(price)) == offers


def test_a_rate_in_an_attribute_is_the_other_side_of_the_switch():
    price = "<p><b data-monthly='10' data-yearly='8'>$10</b>/mo</p>"
    assert sorted(pro(SWITCH.format("class=active", "") + cards(price))) == [ANNUAL, MONTHLY]


def test_a_switch_with_the_prices_of_one_side_asks_for_the_browser():
    switch = SWITCH.format("class=active", "")
    assert read(switch + cards("<p>$10/mo</p>")).is_one_sided
    assert not read(cards("<p>$10/mo</p>")).is_one_sided
    assert not read(switch + cards("<p>$10/mo</p><p hidden>$8/mo</p>")).is_one_sided
    assert read(switch + cards("<p>$10/mo</p>", "$4,000 per year")).is_one_sided


@pytest.mark.parametrize(
    ("price", "is_doubtful"),
    [
        ("<p>$10/mo</p><p>$8/mo</p>", True),
        ("<p><s>$10/mo</s></p><p>$8/mo</p>", False),
        ("<p>$8/mo</p><p>Save $2/mo</p>", False),
        ("<p><b class=price>$250</b> – $350/mo</p>", False),
    ],
)
def test_two_rates_with_nothing_to_tell_them_apart_are_doubted(price, is_doubtful):
    assert read(cards(price)).doubtful is is_doubtful


def test_a_name_that_is_a_length_of_time_gives_the_period():
    lengths = (("1 Month", 12), ("3 Months", 33), ("12 Months", 108))
    html = deck("<h3>{}</h3><p>${}</p>" + BUTTON, *lengths)
    terms = [(offer.period, offer.billed) for offer in read(html).offers]
    assert terms == [("month", "monthly"), (None, None), ("year", "annually")]


def test_a_promotion_gives_no_period_to_a_bare_amount():
    note = "<p>Save on fees and get Max for a year.</p>"
    assert pro(cards("<p>$80</p>", "$95") + note) == [(80, None, None)]


def test_a_note_gives_the_period_of_every_price():
    assert pro("<p>Prices are per night.</p>" + cards("<p>$80</p>", "$95")) == [(80, "day", None)]


def test_a_footnote_on_billing_gives_no_period_to_a_bare_amount():
    note = "<p>There is no contract. Just pay month-to-month.</p>"
    assert pro(cards("<p>$900</p>") + note) == [(900, None, None)]
