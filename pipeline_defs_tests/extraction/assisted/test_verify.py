from decimal import Decimal

import pytest

from pipeline_defs.extraction.assisted.verify import verify_offers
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


def claim(name, amount, evidence, **fields):
    amount = None if amount is None else Decimal(amount)
    return Offer(name=name, amount=amount, evidence=evidence, method=Method.MODEL, **fields)


def verify(*claims, html=PAGE):
    return verify_offers(parse_page(html), claims)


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
        pytest.param(claim("Basic", 10, "Yours for a mere $10"), id="invented evidence"),
        pytest.param(claim("Basic", 10, ""), id="no evidence"),
        pytest.param(claim("Pro", 30, "$30"), id="struck"),
        pytest.param(claim("Pro", 19, "$19"), id="hidden"),
        pytest.param(claim("Pro", 72, "Save $72"), id="a saving"),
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


def test_drops_prices_that_the_model_swapped_in_a_sentence_or_a_table():
    swapped = claim("Alder", 2, "€2"), claim("Birch", 1, "€1")
    assert verify(*swapped, html="<p>Alder is €1, and Birch is €2.</p>") == ()
    assert verify(*swapped, html="<p>€1 buys Alder, €2 buys Birch.</p>") == ()
    assert verify(*swapped, html="<table><tr><th>Alder<th>Birch<tr><td>€1<td>€2</table>") == ()


def test_trusts_no_field_that_the_page_does_not_bear_out():
    invented = claim(
        "Basic",
        10,
        "$10",
        currency="USD",
        list_amount=Decimal(30),
        period=Period.YEAR,
        billed=Billing.ANNUALLY,
        per_seat=True,
        unit="GB",
        starting_at=True,
        sku="B-1",
        availability=Availability.OUT_OF_STOCK,
    )
    assert verify(invented) == (claim("Basic", 10, "Basic: $10 per month", period=Period.MONTH),)


def test_corrects_an_annual_rate_that_the_model_calls_monthly():
    (offer,) = verify(claim("Pro", 24, "$24", period=Period.MONTH, billed=Billing.MONTHLY))
    assert offer.billed is Billing.ANNUALLY


def test_accepts_annual_billing_in_words_that_no_rule_knows():
    html = "<p>Alder is €8 a month if you stay a whole year.</p>"
    (offer,) = verify(claim("Alder", 8, "€8 a month", billed=Billing.ANNUALLY), html=html)
    assert offer.billed is Billing.ANNUALLY


@pytest.mark.parametrize(("claimed", "kept"), [("CAD", "CAD"), ("USD", None), ("EUR", None)])
def test_a_bare_dollar_is_the_one_that_the_page_names(claimed, kept):
    html = f"{PAGE}<p>All prices are in CAD.</p>"
    assert verify(claim("Basic", 10, "$10", currency=claimed), html=html)[0].currency == kept


def test_reads_amounts_as_the_pages_locale_writes_them():
    html = '<html lang="de"><h1>Sofa</h1><p>1.226 €</p>'
    assert verify(claim("Sofa", "1.226", "1.226 €"), html=html) == ()
    assert verify(claim("Sofa", 1226, "1.226 €"), html=html)[0].currency == "EUR"


def test_drops_another_products_price_and_repeats():
    html = "<h1>Kettle</h1><p>€40</p><div class='related'><p>Toaster</p><p>€25</p></div>"
    assert verify(claim("Kettle", 25, "€25"), html=html) == ()
    assert len(verify(*[claim("Kettle", 40, "€40")] * 3, html=html)) == 1
