from decimal import Decimal

import pytest

from pipeline_defs.extraction.assisted.grounding import grounded_offers
from pipeline_defs.extraction.document import parse_page
from pipeline_defs.extraction.offers import Availability, Billing, Method, Offer, Period

PAGE = """
<h1>Pricing</h1>
<div>
  <div><h3>Basic</h3><p>$10 per month</p><ul><li>500 emails per day</li></ul></div>
  <div><h3>Pro</h3><p>Everything in Basic</p><p><s>$30</s> $24 per user/month</p>
       <p>billed annually</p><p hidden>$19</p><p>Save $72</p></div>
  <div><h3>Enterprise</h3><p>Contact sales</p></div>
</div>
"""


def claim(name, amount, evidence="", **fields):
    amount = None if amount is None else Decimal(amount)
    return Offer(name=name, amount=amount, evidence=evidence, method=Method.MODEL, **fields)


def verify(*claims, html=PAGE):
    return grounded_offers(parse_page(html), claims)


def test_keeps_a_true_answer_with_the_pages_own_evidence():
    basic, pro, enterprise = verify(
        claim("Basic plan", "10.00", "# Basic\n$10 per month"),
        claim("pro", 24, "~~$30~~ $24 per user/month"),
        claim("Enterprise", None, "Contact sales"),
    )
    assert (basic.name, basic.amount, basic.evidence) == ("Basic", 10, "Basic: $10 per month")
    assert (pro.name, pro.list_amount, pro.per_seat) == ("Pro", 30, True)
    assert (pro.period, pro.billed) == (Period.MONTH, Billing.ANNUALLY)
    assert (enterprise.name, enterprise.amount) == ("Enterprise", None)


@pytest.mark.parametrize(
    "offer",
    [
        pytest.param(claim("Basic", 11, "$11 per month"), id="invented"),
        pytest.param(claim("Basic", 11, "$10 per month"), id="invented, with true evidence"),
        pytest.param(claim("Basic", 1, "$1"), id="part of a number"),
        pytest.param(claim("Basic", 500, "500 emails"), id="not money"),
        pytest.param(claim("Premium", 10), id="an invented name"),
        pytest.param(claim("Pro", 30, "$30"), id="struck"),
        pytest.param(claim("Pro", 19, "$19"), id="hidden, with nothing to show it"),
        pytest.param(claim("Pro", 10, "$10 per month"), id="the price of the plan before"),
        pytest.param(claim("Basic", 24, "$24"), id="the price of the plan after"),
        pytest.param(claim("Pro", None, "Contact sales"), id="a neighbour's quote"),
        pytest.param(claim("Basic", 0, "Basic"), id="not free"),
        pytest.param(claim("Basic", "NaN", "$10"), id="not a number"),
        pytest.param(claim("Basic", "sNaN", "$10"), id="a signalling one"),
    ],
)
def test_drops_what_the_page_does_not_show(offer):
    assert verify(offer) == ()


@pytest.mark.parametrize(
    "html",
    [
        "<p>Alder is €1, and Birch is €2.</p>",
        "<p>€1 buys Alder, €2 buys Birch.</p>",
        "<table><tr><th>Alder<th>Birch<tr><td>€1<td>€2</table>",
        "<table><tr><th>Alder<td>€1<tr><th>Birch<td>€2</table>",
        "<div><p>Alder</p><p>Birch</p></div><hr><section><p>€1</p><p>€2</p></section>",
        "<h2>Alder</h2><p>€1</p><h2>Birch</h2><p>€2</p>",
        "<p>€1</p><h2>Alder</h2><p>€2</p><h2>Birch</h2>",
        "<div><h3>Alder</h3>€1</div><div><h3>Birch</h3><div><p>All of Alder</p>€2</div></div>",
    ],
)
def test_keeps_true_prices_and_drops_swapped_ones(html):
    assert len(verify(claim("Alder", 1), claim("Birch", 2), html=html)) == 2
    assert verify(claim("Alder", 2), claim("Birch", 1), html=html) == ()


@pytest.mark.parametrize(
    ("name", "amount", "html"),
    [
        ("Pro", 29, "<h3>Pro</h3><p>Best value: $29/mo</p>"),
        ("Pro", 29, "<b>Monthly</b><b>Annual</b><hr><h3>Pro</h3><p>$35</p><p hidden>$29</p>"),
        ("Pro", 29, "<h3>Pro</h3><p data-annual-price='29'>$35</p>"),
        ("Pro", 29, "<p>In euros</p><h3>Pro</h3><p>29</p>"),
        (
            "Pro",
            0,
            "<h3>Pro</h3><p>It is free for everyone who studies or teaches at a school.</p>",
        ),
        ("Pro", None, "<h3>Pro</h3><p>Ring Jo</p>"),
        ("Professional plans", 29, "<h3>Professional</h3><p>$29</p>"),
        ("Pro+", 29, "<div><h3>Pro</h3>$9</div><div><h3>Pro+</h3>$29</div>"),
    ],
)
def test_keeps_whatever_the_page_says(name, amount, html):
    assert [offer.amount for offer in verify(claim(name, amount), html=html)] == [amount]


@pytest.mark.parametrize(
    "html",
    [
        "<table><tr><th><th>Short<th>Long<tr><td>Cut<td>€1<td>€2<tr><td>Dye<td>€3<td>€4</table>",
        "<h2>Cut</h2><p>Short €1<p>Long €2<h2>Dye</h2><p>Short €3<p>Long €4",
    ],
)
def test_a_name_may_be_joined_from_two_headings(html):
    names = ["Cut, short", "Cut (Long)", "Dye – Short", "Long dye"]
    for shift, kept in enumerate([4, 0, 0, 0]):
        claims = [claim(name, 1 + (n + shift) % 4) for n, name in enumerate(names)]
        assert len(verify(*claims, html=html)) == kept


def test_drops_a_templates_placeholder():
    html = "<b>Monthly</b><b>Annual</b><hr><h3>Pro</h3><p hidden>$29 {{ plan.period }}</p>"
    assert verify(claim("Pro", 29), html=html) == ()


def test_takes_from_the_page_what_the_model_cannot_know_better():
    invented = claim(
        "Basic",
        10,
        currency="USD",
        symbol="US$",
        list_amount=Decimal(30),
        period=Period.YEAR,
        unit="GB",
        sku="B-1",
        availability=Availability.OUT_OF_STOCK,
        includes=("500 Emails per day", "A pony"),
    )
    true = {"period": Period.MONTH, "symbol": "$", "includes": ("500 emails per day",)}
    assert verify(invented) == (claim("Basic", 10, "Basic: $10 per month", **true),)


def test_corrects_an_annual_rate_that_the_model_calls_monthly():
    (offer,) = verify(claim("Pro", 24, "$24", period=Period.MONTH, billed=Billing.MONTHLY))
    assert offer.billed is Billing.ANNUALLY


def test_accepts_annual_billing_in_words_that_no_rule_knows():
    html = "<p>Alder is €8 a month if you stay a whole year.</p>"
    (offer,) = verify(claim("Alder", 8, "€8 a month", billed=Billing.ANNUALLY), html=html)
    assert offer.billed is Billing.ANNUALLY


@pytest.mark.parametrize(("claimed", "kept"), [("CAD", "CAD"), ("USD", None), ("EUR", None)])
def test_a_bare_dollar_is_the_one_that_the_page_names(claimed, kept):
    html = f"{PAGE}<p>We take CAD.</p>"
    assert verify(claim("Basic", 10, "$10", currency=claimed), html=html)[0].currency == kept


def test_reads_amounts_as_the_pages_locale_writes_them():
    html = '<html lang="de"><h1>Sofa</h1><p>1.226 €</p>'
    assert verify(claim("Sofa", "1.226", "1.226 €"), html=html) == ()
    assert verify(claim("Sofa", 1226, "1.226 €"), html=html)[0].currency == "EUR"


def test_drops_another_products_price_and_repeats():
    html = "<h1>Kettle</h1><p>€40</p><div class='related'><p>Toaster</p><p>€25</p></div>"
    assert verify(claim("Kettle", 25, "€25"), html=html) == ()
    assert len(verify(*[claim("Kettle", 40, "€40")] * 3, html=html)) == 1


def test_drops_both_halves_of_a_swap_where_a_card_mentions_its_neighbours_price():
    html = "<div><h3>Alder</h3><p>€1</p></div><div><h3>Birch</h3><p>€2</p><p>€1 per GB</p></div>"
    assert verify(claim("Alder", 2), claim("Birch", 1), html=html) == ()
    assert len(verify(claim("Alder", 1), claim("Birch", 2), claim("Birch", 1), html=html)) == 3


@pytest.mark.parametrize(
    ("amount", "html"),
    [
        (4999, '<html lang="de"><p>9.99€ 19.99€ 29.99€</p><h3>Max</h3><p>4,999€</p>'),
        ("2.625", '<html lang="zh"><p>¥2.1 ¥8.4 ¥0.42</p><h3>Max</h3><p>¥2.625</p>'),
        (50_000, '<h3>Max</h3><p class="price">50.000</p>'),
        (5000, "<h3>Max</h3><p>5k</p>"),
        (2, "<table><col><col><tr><th>Max<th>Min<tr><td>€2<td>€1</table>"),
    ],
)
def test_finds_amounts_however_the_page_sets_them(amount, html):
    assert len(verify(claim("Max", amount), claim("Min", 77), html=html)) == 1


@pytest.mark.parametrize(
    ("html", "claimed", "kept"),
    [
        ("<p>$9/month <a>Show yearly</a></p>", Billing.MONTHLY, Billing.MONTHLY),
        ("<p data-pricetrail-billing='annually'>$9/month</p>", None, Billing.ANNUALLY),
    ],
)
def test_hints_of_a_billing_term_only_fill_in_for_the_model(html, claimed, kept):
    (offer,) = verify(claim("Pro", 9, billed=claimed), html=f"<h3>Pro</h3>{html}")
    assert offer.billed is kept


def test_a_free_tier_and_a_quote_cannot_be_swapped():
    html = "<div><h3>Solo</h3><p>€0</p></div><div><h3>Corp</h3><p>Ask us</p><a>Try free</a></div>"
    assert len(verify(claim("Solo", 0), claim("Corp", None), html=html)) == 2
    assert verify(claim("Solo", None), claim("Corp", 0), html=html) == ()


def test_a_name_that_only_a_logo_gives_is_grounded_and_cannot_be_swapped():
    card = "<div><img alt='{} logo'><p>${}/mo</p></div>"
    html = f"<h2>Pricing</h2><div>{card.format('Alder', 9)}{card.format('Birch', 29)}</div>"
    assert len(verify(claim("Alder", 9), claim("Birch", 29), html=html)) == 2
    assert verify(claim("Alder", 29), claim("Birch", 9), html=html) == ()
