import pytest

from pipeline_defs.clients.browser.states import meaning_of, term_by_amounts


@pytest.mark.parametrize(
    ("meaning", "labels"),
    [
        ("monthly", ["Monthly", "1 month", "Billed monthly", "Mensuel", "月払い", "per month"]),
        (
            "annually",
            ["Annual -20%", "Yearly (save $24)", "12 months", "Yearly: get 2 months free"],
        ),
        ("action", ["Buy yearly", "Subscribe monthly", "Monatlich kaufen", "Start free trial"]),
        ("other view", ["EUR", "USD ($)", "2 years", "incl. VAT", "Can I pay monthly?"]),
        (None, ["Teams", "On premises", "Lifetime"]),
    ],
)
def test_a_label_is_a_term_a_tab_or_not_to_be_pressed(meaning, labels):
    assert {label: meaning_of(label) for label in labels} == dict.fromkeys(labels, meaning)


@pytest.mark.parametrize(
    ("prices", "others", "term"),
    [
        (["$0", "$8/mo"], ["$0", "$10/mo"], "annually"),
        (["$10"], ["Save $24", "$96"], "monthly"),
        (["1.200 €"], ["100 €"], "annually"),
        (["$10", "$20"], ["$10", "$16"], "monthly"),
        (["$10"], ["$30"], None),
        (["10"], ["8"], None),
    ],
)
def test_amounts_tell_which_side_is_annual(prices, others, term):
    assert term_by_amounts(prices, others) == term
