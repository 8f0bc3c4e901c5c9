import json
import random
from dataclasses import replace
from decimal import Decimal

import pytest

from pipeline_defs.extraction.assisted.grounding import grounded_offers
from pipeline_defs.extraction.assisted.recipe import learn_recipe, replay_recipe, template_key
from pipeline_defs.extraction.document import parse_page
from pipeline_defs.extraction.offers import Availability, Billing, Method, Offer, Period
from pipeline_defs.tracking.model.recipes import opened
from testkit.stand_ins.templates import TEMPLATES

URL = "https://acme.example/one"
OTHER = "https://acme.example/two"
PLANS = [("Alder", Decimal(10)), ("Birch", Decimal(20)), ("Cedar", Decimal(30))]
SEVERAL = [name for name, template in TEMPLATES.items() if template.plans > 1]


def learn(html, answer):
    document = parse_page(html, URL)
    offers = grounded_offers(document, answer)
    assert len(offers) == len(answer)
    recipe = learn_recipe(document, offers)
    assert recipe is not None
    return opened(json.loads(recipe.model_dump_json()))


def learn_template(name):
    template = TEMPLATES[name]
    plans = PLANS[: template.plans]
    return template, learn(template.page(plans), template.answer(plans))


def replay(html, recipe, url=URL, **options):
    offers = replay_recipe(parse_page(html, url), recipe, **options)
    return offers and [(offer.name, offer.amount) for offer in offers]


def claim(name, amount, **fields):
    amount = None if amount is None else Decimal(amount)
    fields.setdefault("evidence", f"{amount}")
    return Offer(name=name, amount=amount, method=Method.MODEL, **fields)


@pytest.mark.parametrize("name", TEMPLATES)
def test_reads_new_prices_and_the_other_pages_of_a_template(name):
    template, recipe = learn_template(name)
    raised = [(plan, amount + Decimal("1000.50")) for plan, amount in PLANS[: template.plans]]
    others = [("Oak XL", Decimal(7)), ("Elm", Decimal(7)), ("Fir 2", Decimal(9))][: template.plans]

    assert replay(template.page(raised, day=3), recipe) == raised
    assert replay(template.page(others, day=4), recipe, OTHER) == others
    assert template_key(parse_page(template.page(others), OTHER)) == template_key(
        parse_page(template.page(raised, day=9), URL)
    )


@pytest.mark.parametrize("name", SEVERAL)
def test_follows_reordered_plans(name):
    template, recipe = learn_template(name)
    assert replay(template.page(PLANS[::-1]), recipe) == PLANS[::-1]


@pytest.mark.parametrize("name", SEVERAL)
@pytest.mark.parametrize(
    "plans",
    [
        pytest.param([PLANS[0], ("Aspen", Decimal(15)), *PLANS[1:]], id="inserted"),
        pytest.param([*PLANS, ("Aspen", None)], id="added with no price"),
        pytest.param(PLANS[1:], id="removed"),
        pytest.param([PLANS[0], ("Beech", Decimal(20)), PLANS[2]], id="renamed"),
        pytest.param([PLANS[0], ("Birch", None), PLANS[2]], id="turned to contact sales"),
    ],
)
def test_gives_nothing_when_the_plans_change(name, plans):
    template, recipe = learn_template(name)
    assert replay(template.page(plans), recipe) is None


@pytest.mark.parametrize("name", TEMPLATES)
@pytest.mark.parametrize(
    "change", ["<s>{old}</s> {new}", "{old} <b>{new}</b>", "{old}<br>Now {new}", "{old} a year"]
)
def test_gives_nothing_after_a_sale_or_a_change_of_terms(name, change):
    template, recipe = learn_template(name)
    old, new = template.price(Decimal(10)), template.price(Decimal(8))
    html = template.page(PLANS[: template.plans]).replace(old, change.format(old=old, new=new))
    assert replay(html, recipe) is None
    assert replay(html, recipe, OTHER) is None


@pytest.mark.parametrize("name", TEMPLATES)
def test_gives_nothing_after_a_redesign_or_in_another_currency(name):
    template, recipe = learn_template(name)
    plans = PLANS[: template.plans]
    assert replay(template.page(plans, redesigned=True), recipe) is None
    assert replay(replace(template, money="£{}").page(plans), recipe) is None


@pytest.mark.parametrize("name", SEVERAL)
def test_never_gives_a_plan_its_neighbours_price(name):
    template, recipe = learn_template(name)
    chance = random.Random(name)
    for _ in range(40):
        names = chance.sample(["Alder", "Birch", "Cedar", "Aspen"], chance.randint(2, 4))
        plans = [
            (n, None if chance.random() < 0.25 else Decimal(chance.randrange(1, 999)))
            for n in names
        ]
        assert replay(template.page(plans), recipe, chance.choice([URL, OTHER])) in (None, plans)


def test_another_page_must_keep_the_names_that_the_caller_knows():
    template, recipe = learn_template("flat")
    plans = [("Oak", Decimal(1)), ("Elm", Decimal(2)), ("Fir", Decimal(3))]
    assert replay(template.page(plans), recipe, OTHER, names=["Oak", "Elm", "Fir"]) == plans
    assert replay(template.page(plans), recipe, OTHER, names=["Oak", "Elm", "Yew"]) is None


def card(name, price, note="billed annually", extra=""):
    return f"<div class='card {extra}'><h3>{name}</h3><p>{price}</p><small>{note}</small></div>"


def test_keeps_two_terms_and_unpriced_plans_apart():
    def page(annual, monthly, note="billed annually"):
        pro = card("Pro", f"€{annual}/mo", f"{note} or €{monthly} billed monthly", "featured")
        return (
            f"<div>{card('Solo', 'Free', 'Try it')}{pro}{card('Corp', 'Contact us', 'Big')}</div>"
        )

    answer = [
        claim("Solo", 0, evidence="Free"),
        claim("Pro", 8, billed=Billing.ANNUALLY),
        claim("Pro", 10),
    ]
    recipe = learn(page(8, 10), [*answer, claim("Corp", None, evidence="Contact us")])

    offers = replay_recipe(parse_page(page(9, 12), URL), recipe)
    assert [(o.name, o.amount, o.period, o.billed, o.method) for o in offers] == [
        ("Solo", 0, None, None, Method.RECIPE),
        ("Pro", 9, Period.MONTH, Billing.ANNUALLY, Method.RECIPE),
        ("Pro", 12, Period.MONTH, Billing.MONTHLY, Method.RECIPE),
        ("Corp", None, None, None, Method.RECIPE),
    ]
    assert replay(page(8, 10, "billed every two years"), recipe) is None


def test_gives_nothing_when_the_switch_opens_on_the_other_term():
    def page(monthly, annual):
        switch = f"<div><a class='{monthly}'>Monthly</a><a class='{annual}'>Annual</a></div>"
        return f"{switch}<div>{card('Solo', '€5/mo', 'One')}{card('Pro', '€9/mo', 'Ten')}</div>"

    recipe = learn(page("active", ""), [claim("Solo", 5), claim("Pro", 9)])
    assert replay(page("", "active"), recipe) is None


def test_reads_stock_and_list_price_afresh():
    def page(was, now, stock):
        return f"<h1>Kettle</h1><div><s>€{was}</s> <b>€{now}</b></div><p>{stock}</p>"

    recipe = learn(page(50, 40, "In stock"), [claim("Kettle", 40)])
    (offer,) = replay_recipe(parse_page(page(60, 45, "Sold out"), URL), recipe)
    assert (offer.amount, offer.list_amount) == (45, 60)
    assert offer.availability is Availability.OUT_OF_STOCK


def test_goes_on_leaving_out_what_the_model_left_out():
    def page(*rows):
        return "<ul>" + "".join(f"<li><b>{n}</b> <i>€{a}</i></li>" for n, a in rows) + "</ul>"

    recipe = learn(page(("Acme", 5), ("Rival", 9)), [claim("Acme", 5)])
    assert replay(page(("Acme", 6), ("Rival", 8)), recipe) == [("Acme", 6)]
    assert replay(page(("Rival", 8), ("Acme", 6)), recipe) is None
    assert replay(page(("Other", 8), ("Third", 6)), recipe, OTHER) is None


def test_reads_several_plans_in_one_sentence():
    page = "<p>Alder costs €{} a month, and Birch costs €{} a month.</p>"
    recipe = learn(page.format(1, 2), [claim("Alder", 1), claim("Birch", 2)])
    assert replay(page.format(3, 4), recipe) == [("Alder", 3), ("Birch", 4)]
    swapped = "<p>Birch costs €2 a month, and Alder costs €1 a month.</p>"
    assert replay(swapped, recipe) is None


def test_an_amount_that_the_recipe_cannot_explain_ends_it():
    page = f"<div>{card('Solo', '€5/mo')}{card('Pro', '€9/mo')}</div><p>Save €{{}} a year.</p>"
    recipe = learn(page.format(12), [claim("Solo", 5), claim("Pro", 9)])
    assert replay(page.format(14), recipe) == [("Solo", 5), ("Pro", 9)]
    assert replay(page.format(12) + "<h2>Max</h2><em>€99</em>", recipe) is None


def test_two_copies_of_a_price_must_go_on_agreeing():
    page = card("Pro", "€{}/mo") + "<table><tr><th>Pro<td>€{}/mo</table>"
    recipe = learn(page.format(9, 9), [claim("Pro", 9)])
    assert replay(page.format(12, 12), recipe) == [("Pro", 12)]
    assert replay(page.format(9, 12), recipe) is None


def test_a_change_of_features_is_left_to_the_model():
    page = "<div><h3>Pro</h3><p>€{}</p><ul><li>{} seats</li></ul></div>"
    recipe = learn(page.format(9, 5), [claim("Pro", 9, includes=("5 seats",))])
    (offer,) = replay_recipe(parse_page(page.format(12, 5), URL), recipe)
    assert (offer.amount, offer.includes) == (12, ("5 seats",))
    assert replay(page.format(9, 3), recipe) is None


def test_learns_nothing_from_an_answer_that_the_page_does_not_support():
    assert learn_recipe(parse_page("<h1>Kettle</h1><p>€40</p>"), [claim("Kettle", 41)]) is None


def test_templates_and_sites_have_keys_of_their_own():
    pages = [template.page(PLANS[: template.plans]) for template in TEMPLATES.values()]
    urls = (URL, "https://other.example/one")
    assert len({template_key(parse_page(p, url)) for p in pages for url in urls}) == 2 * len(pages)


@pytest.mark.parametrize("change", [{"version": 3}, {"version": 1}, {"slots": [{"setting": 3}]}])
def test_a_damaged_or_newer_recipe_is_no_recipe(change):
    assert opened(learn_template("flat")[1].model_dump(mode="json") | change) is None
