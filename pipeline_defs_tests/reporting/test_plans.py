from decimal import Decimal
from itertools import permutations

import pytest

from pipeline_defs.extraction.offers import Offer
from pipeline_defs.reporting.plans import group_into_plans, per_month, resolve_currency, rounded


def offer(name="Pro", amount="10", period="month", **terms):
    terms = {"kind": "plan", "currency": "USD", "method": "plan_card", "evidence": ""} | terms
    return Offer(name=name, amount=amount and Decimal(amount), period=period, **terms)


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        (offer(amount="19.99"), "19.99"),
        (offer(amount="96", period="year"), "8.00"),
        (offer(amount="199", period="year"), "16.58"),
        (offer(amount="99.9", period="year"), "8.33"),  # 8.325, and a half goes up.
        (offer(amount="15", period="week"), "65.00"),
        (offer(amount="144", period="year", per_seat=True), "12.00"),
        (offer(amount="1000", period="year", currency="JPY"), "83"),
        (offer(amount="0.05", period="year"), "0.0042"),
    ],
)
def test_a_recurring_rate_has_an_amount_per_month(given, expected):
    assert str(rounded(per_month(given), given.currency)) == expected


@pytest.mark.parametrize(
    "terms",
    [{"period": None}, {"period": "hour"}, {"period": "day"}, {"one_time": True}, {"amount": None}],
)
def test_other_prices_have_none(terms):
    assert per_month(offer(**terms)) is None


@pytest.mark.parametrize(
    ("monthly", "annual", "percent"),
    [
        (offer(billed="monthly"), offer(amount="8", billed="annually"), "20.0"),
        (offer(amount="29"), offer(amount="290", period="year"), "16.7"),
        (offer("Pro (monthly)", "12"), offer("Pro Annual", "99", "year"), "31.3"),
        (offer("1 Month Plan", "99"), offer("12 Months Plan", "891", "year"), "25.0"),
        (offer("Monthly", "5"), offer("Yearly", "60", "year"), "0.0"),
        (offer(), offer(amount="150", period="year"), None),
    ],
)
def test_a_plans_two_rates_are_joined_in_either_order(monthly, annual, percent):
    for offers in ([monthly, annual], [annual, monthly]):
        [plan] = group_into_plans(offers)
        assert (plan.main, plan.annual) == (monthly, annual)
        assert plan.annual_discount_percent == (percent and Decimal(percent))


@pytest.mark.parametrize(
    "other", [{"name": "Pro+"}, {"currency": "EUR"}, {"per_seat": True}, {"unit": "site"}]
)
def test_rates_for_different_things_give_no_discount(other):
    plans = group_into_plans([offer(), offer(amount="96", period="year", **other)])
    assert [plan.annual_discount_percent for plan in plans] == [None, None]


def test_a_years_sum_beside_its_monthly_rate_is_no_second_plan():
    rates = [offer(), offer(amount="7", billed="annually"), offer(amount="84", period="year")]
    for offers in permutations(rates):
        [plan] = group_into_plans(offers)
        assert (plan.main.amount, plan.annual_discount_percent) == (10, 30)


def test_tiers_that_share_a_name_pair_up_in_their_order():
    annual = [offer(amount=amount, billed="annually") for amount in ("8", "9")]
    plans = group_into_plans([offer(), offer(amount="12"), *annual])
    assert [(plan.main.amount, plan.annual_discount_percent) for plan in plans] == [
        (10, 20),
        (12, 25),
    ]


@pytest.mark.parametrize("amount", ["0", None])
def test_an_unpaid_plan_on_both_billing_terms_is_one_plan(amount):
    offers = [offer(amount=amount, billed=term) for term in ("monthly", "annually")]
    assert [plan.main for plan in group_into_plans(offers)] == offers[:1]


def test_a_free_trial_is_no_free_tier():
    plans = group_into_plans([offer("Free Trial", "0"), offer("Hobby", "0")])
    assert [plan.is_free_tier for plan in plans] == [False, True]


def test_add_ons_and_usage_rates_are_no_plans():
    offers = [offer(kind="add_on"), offer(kind="usage"), offer(amount="0"), offer(amount=None)]
    plans = group_into_plans(offers)
    assert [(plan.is_free, plan.is_quote_only) for plan in plans] == [(True, False), (False, True)]


@pytest.mark.parametrize(
    ("currency", "symbol", "chosen", "expected"),
    [
        (None, "$", None, ("USD", True)),
        (None, "$", "CAD", ("CAD", False)),
        ("USD", "$", "CAD", ("CAD", False)),
        ("USD", "US$", "CAD", ("USD", False)),
        ("EUR", "€", "CAD", ("EUR", False)),
        ("EUR", None, "CAD", ("EUR", False)),
        (None, "kr", None, (None, False)),
        (None, "kr", "NOK", ("NOK", False)),
        (None, None, "CHF", ("CHF", False)),
    ],
)
def test_a_companys_currency_settles_only_what_the_page_leaves_open(
    currency, symbol, chosen, expected
):
    assert resolve_currency(currency, symbol, chosen) == expected
