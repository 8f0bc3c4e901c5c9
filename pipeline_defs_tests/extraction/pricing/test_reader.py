"""What a reading of a pricing page holds, and when it is in doubt."""

from dataclasses import replace
from decimal import Decimal

import pytest

from pipeline_defs.extraction.document import parse_page
from pipeline_defs.extraction.offers import PageOutcome
from pipeline_defs.extraction.pricing import reader
from pipeline_defs.extraction.pricing.assembly import assemble
from pipeline_defs.extraction.pricing.layout import PageLayout
from pipeline_defs_tests.extraction.pages import json_ld
from pipeline_defs_tests.extraction.pricing.pages import BUTTON, CARD, PLANS, deck, priced, read
from testkit.awkward_pages import SHAPES, read_every_way

OWN = deck(CARD, ("Basic", "$5/mo"), ("Pro", "$9/mo"))


def test_plain_cards_are_read_with_confidence():
    reading = read(f"<h1>Pricing</h1>{OWN}")
    assert (reading.doubtful, reading.is_pricing_page) == (False, True)
    assert 0.9 < reading.confidence < 1
    assert [(o.kind, o.symbol, o.currency) for o in reading.offers] == [("plan", "$", None)] * 2


def test_a_word_beside_a_price_does_not_veto_it():
    html = deck(CARD, ("Basic", "$5/mo"), ("Pro", "Best value: $29/mo"), ("Max", "$99/mo"))
    assert priced(html) == [("Basic", 5), ("Pro", 29), ("Max", 99)]


def test_a_year_beside_a_firms_name_is_no_amount():
    reading = read("<h1>Preise</h1><p>Rufen Sie an.</p><footer>© 2025 EURO-TAX</footer>")
    assert (reading.offers, reading.reason) == ((), "The page shows no price.")


def test_a_quota_is_not_the_price():
    card = "<h3>{}</h3><p class=price>{} leads</p><p>${} per month</p>" + BUTTON
    assert priced(deck(card, ("Sprout", "1,000", 9), ("Orchard", "5,000", 29))) == list(PLANS)


@pytest.mark.parametrize(("free", "quote"), [("Free", "Let's talk"), ("$0", "Contact sales")])
def test_a_free_tier_and_a_quoted_one_are_offers_too(free, quote):
    html = deck(CARD, ("Seed", free), ("Sprout", "$9/mo"), ("Orchard", "$29/mo"), ("Forest", quote))
    assert priced(html) == [("Seed", 0), *PLANS, ("Forest", None)]


def test_a_one_time_payment_in_a_sentence():
    html = """<title>Get Tidybox</title><h1>Tidybox</h1>
        <p>Tidybox costs a one-time payment of USD$9.99.</p>"""
    (offer,) = read(html, "https://tidybox.example/buy").offers
    assert (offer.name, offer.amount, offer.currency) == ("Tidybox", Decimal("9.99"), "USD")
    assert offer.one_time


def test_a_products_markup_hides_no_plan():
    markup = json_ld({"@type": "Product", "name": "Acme", "sku": "A-1", "offers": {"price": 5}})
    assert priced(f"<title>Acme</title>{markup}{OWN}") == [("Basic", 5), ("Pro", 9)]


def test_tiers_that_only_the_markup_prices():
    offers = [{"@type": "Offer", "name": name, "price": price} for name, price in PLANS]
    markup = json_ld({"@type": "SoftwareApplication", "name": "Acme", "offers": offers})
    assert priced(markup + deck(CARD, ("Sprout", "For one"), ("Orchard", "For ten"))) == list(PLANS)


def test_add_ons_are_kept_apart_and_come_last():
    extras = "<h2>Add-ons</h2><ul><li>Extra storage: $4/mo</li><li>Additional seat: $7/mo</li></ul>"
    offers = read(f"<h1>Pricing</h1><section>{OWN}</section><section>{extras}</section>").offers
    assert [(offer.name, offer.kind) for offer in offers] == [
        ("Basic", "plan"),
        ("Pro", "plan"),
        ("Extra storage", "add_on"),
        ("Additional seat", "add_on"),
    ]


def test_a_metered_rate_is_usage():
    rows = "<tr><td>Storage<td>$0.02 per GB<tr><td>Lookups<td>$0.40 per 1,000 requests"
    assert {offer.kind for offer in read(f"<h1>Pricing</h1><table>{rows}").offers} == {"usage"}


def test_a_plan_includes_the_lines_of_its_own_card():
    card = "<h3>{}</h3><p>${}/mo</p><ul><li>{} projects<li><s>Phone support</s><li>Backups</ul>"
    offers = read(deck(card + BUTTON, ("Sprout", 9, 5), ("Orchard", 29, 50))).offers
    assert [o.includes for o in offers] == [("5 projects", "Backups"), ("50 projects", "Backups")]


def test_a_plan_in_a_table_includes_its_columns_cells():
    html = """<h1>Pricing</h1><table><tr><th><th>Sprout<th>Orchard<tr><td>Price<td>$9/mo<td>$29/mo
        <tr><td>Projects<td>5<td>50<tr><td>Backups<td>—<td>✓</table>"""
    assert [o.includes for o in read(html).offers] == [
        ("Projects: 5",),
        ("Projects: 50", "Backups"),
    ]


@pytest.mark.parametrize(
    ("note", "currency"),
    [
        ("All prices are in CAD.", "CAD"),
        ("Prices in US dollars", "USD"),
        ("", "USD"),
        ("Made in Australia", None),
    ],
)
def test_the_page_says_which_dollar_is_meant(note, currency):
    offers = read(f"<html lang=en-US>{OWN}<p>{note}</p>").offers
    assert [offer.currency for offer in offers] == [currency] * 2


def test_a_page_of_quoted_plans_is_quote_only():
    reading = read(deck(CARD, ("Team", "Contact sales"), ("Enterprise", "Custom")))
    assert reading.outcome is PageOutcome.QUOTE_ONLY
    assert [(o.name, o.amount) for o in reading.offers] == [("Team", None), ("Enterprise", None)]


def test_a_pricing_page_whose_amounts_are_unclear_is_doubtful():
    reading = read("<h1>Pricing</h1><p>We saved one customer about $4,000 last year.</p>")
    assert reading.doubtful
    assert reading.reason != "The page shows no price."


def test_zeros_that_a_script_has_yet_to_fill_are_not_prices():
    reading = read(deck(CARD, ("Basic", "$0/mo"), ("Pro", "$0/mo"), ("Max", "$0/mo")))
    assert (reading.outcome, reading.offers) == (PageOutcome.NEEDS_JS, ())


@pytest.mark.parametrize("variable", ["{{ plan.cost }}", "[[amount]]", "${rate}"])
def test_a_template_that_is_not_filled_in_is_not_read_as_quote_only(variable):
    reading = read(deck(CARD, ("Team", f"{variable} per user / month"), ("Enterprise", "Custom")))
    assert (reading.outcome, reading.offers) == (PageOutcome.NEEDS_JS, ())


@pytest.mark.parametrize(("other", "kind"), [("$9/mo", "usage"), ("$9/500 points/month", "plan")])
def test_a_rate_for_a_bulk_quantity_is_for_usage_beside_flat_rates(other, kind):
    offers = read(deck(CARD, ("Basic", other), ("Pro", "$29/2,000 points/month"))).offers
    assert [(offer.name, offer.kind) for offer in offers] == [("Basic", "plan"), ("Pro", kind)]


@pytest.mark.parametrize(
    ("last", "is_plan"),
    [
        ("<h3>Dedicated</h3><a href='/talk'>Get in touch</a>", True),
        ("<h3>Dedicated</h3><p>We custom build your own boards</p>", False),
        ("<h5>Dedicated</h5><a href='/talk'>Get in touch</a>", False),
    ],
)
def test_an_unsure_quote_is_a_plan_if_its_card_is_set_like_the_others(last, is_plan):
    html = deck("{}", *[(CARD.format(name, f"${amount}/mo"),) for name, amount in PLANS], (last,))
    layout = PageLayout(parse_page(html, "https://acme.example/pricing"))
    scored = [s if s.price.amount else replace(s, offer=0.3) for s in reader._score(layout)]
    names = [each.offer.name for each in assemble(layout, scored)]
    assert names == ["Sprout", "Orchard", *["Dedicated"] * is_plan]


def test_a_tick_is_no_part_of_what_a_plan_includes():
    card = "<h3>{}</h3><p>${}/mo</p><ul><li>✓ Daily backups<li>✔️Audit log</ul>"
    assert read(deck(card, *PLANS)).offers[0].includes == ("Daily backups", "Audit log")


def test_a_struck_amount_is_never_an_offer():
    assert read(deck(CARD, ("Basic", "<s>$5/mo</s>"), ("Pro", "<s>$9/mo</s>"))).offers == ()


@pytest.mark.parametrize("shape", SHAPES)
def test_no_shape_of_page_breaks_a_reader_or_yields_an_amount_that_it_lacks(shape):
    html = SHAPES[shape](12)
    read_every_way(html)
    reading = read(html)
    amounts = {offer.amount for offer in reading.offers if offer.amount is not None}
    assert all(f"${amount}" in html for amount in amounts)
