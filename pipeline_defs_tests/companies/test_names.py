import pytest

from pipeline_defs.companies.names import name_key


@pytest.mark.parametrize(
    "spellings",
    [
        ["Acme", "ACME Inc.", "acme-inc", "Acme, L.L.C.", "The Acme Company", "Acme™", "Ａｃｍｅ"],
        ["Müller GmbH & Co. KG", "muller", "müller-gmbh-co-kg"],
        ["Ben & Jerry's", "ben-jerry's", "Ben and Jerry’s", "ben-jerrys"],
        ["Ørsted A/S", "orsted"],
        ["Barilla S.p.A.", "barilla-s-p-a"],
        ["Acme.io", "acme-io"],
        ["Яндекс", "ЯНДЕКС"],
    ],
)
def test_spellings_of_one_name_share_a_key(spellings):
    [key] = {name_key(name) for name in spellings}
    assert key


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("Acme", "Acme Labs"),
        ("Blue Spa", "Blue"),
        ("Value Inc.", "#VALUE!"),
        ("Cisco", "Cis"),
        ("Studio 54", "Studio 45"),
        ("バス", "パス"),
        ("Inc.", "AG"),
    ],
)
def test_different_names_stay_apart(one, other):
    assert name_key(one) != name_key(other)


@pytest.mark.parametrize("text", ["", " - ", "?", "N/A", "#REF!", "tbd", "stealth-startup"])
def test_a_placeholder_is_no_name(text):
    assert name_key(text) == ""
