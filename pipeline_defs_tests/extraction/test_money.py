import random
from decimal import Decimal

import pytest
from babel.numbers import format_currency, get_currency_precision

from pipeline_defs.extraction.currencies import PageLocale, currency_code
from pipeline_defs.extraction.money import find_money

LOCALES = """en_US:USD en_GB:GBP en_CA:CAD fr_CA:CAD en_AU:AUD en_IN:INR en_ZA:ZAR de_DE:EUR
    de_AT:EUR de_CH:CHF fr_CH:CHF fr_FR:EUR nl_NL:EUR it_IT:EUR es_ES:EUR pt_PT:EUR fi_FI:EUR
    es_MX:MXN es_CL:CLP es_AR:ARS es_CO:COP es_PE:PEN pt_BR:BRL sv_SE:SEK da_DK:DKK nb_NO:NOK
    is_IS:ISK pl_PL:PLN cs_CZ:CZK hu_HU:HUF ro_RO:RON ru_RU:RUB uk_UA:UAH tr_TR:TRY he_IL:ILS
    ja_JP:JPY ko_KR:KRW zh_CN:CNY th_TH:THB vi_VN:VND id_ID:IDR ms_MY:MYR ar_KW:KWD ar_AE:AED
    ar_SA:SAR fr_TN:TND"""


def found(text, locale=None):
    return [(f"{m.amount:f}", m.currency) for m in find_money(text, locale or PageLocale())]


@pytest.mark.parametrize("entry", LOCALES.split())
def test_any_amount_is_read_back_as_its_locale_writes_it(entry):
    name, currency = entry.split(":")
    locale = PageLocale(*name.split("_"))
    seeded = random.Random(entry)
    for _ in range(60):
        minor_units = seeded.randrange(1, 10 ** seeded.randint(1, 9))
        amount = Decimal(minor_units).scaleb(-get_currency_precision(currency))
        text = f"Item 7: {format_currency(amount, currency, locale=name)} each"
        assert [(m.amount, m.currency) for m in find_money(text, locale)] == [(amount, currency)]


@pytest.mark.parametrize(
    ("text", "locale", "expected"),
    [
        ("$24.990", PageLocale("es", "CL"), ("24990", "CLP")),
        ("$1.250", PageLocale("en", "US"), ("1.250", "USD")),
        ("$0.000015", PageLocale("en"), ("0.000015", None)),
        ("$.99", PageLocale("en", "US"), ("0.99", "USD")),
        ("CHF 1'299.–", PageLocale("de", "CH"), ("1299", "CHF")),
        ("1’299.–", PageLocale("de", "CH"), ("1299", "CHF")),
        ("499:-", PageLocale("sv"), ("499", "SEK")),
        ("1,23,456 ₹", PageLocale("en"), ("123456", "INR")),
        ("Rs. 1,499/-", PageLocale("en", "PK"), ("1499", "PKR")),
        ("１，２００円", PageLocale("ja"), ("1200", "JPY")),
        ("¥1,200", PageLocale("zh"), ("1200", "CNY")),
        ("١٢٣٫٥٠ د.إ", PageLocale("ar"), ("123.50", "AED")),
        ("1,459 €", PageLocale("de"), ("1.459", "EUR")),
        ("€1,459", PageLocale("de"), ("1459", "EUR")),
        ("19€99", PageLocale("fr"), ("19.99", "EUR")),
        ("Rp150.000", PageLocale("en"), ("150000", "IDR")),
        ("size 10 $25 CAD", PageLocale("en", "US"), ("25", "CAD")),
        ("AUD $20", PageLocale("en", "US"), ("20", "AUD")),
        ("US $12.50", PageLocale("en", "AU"), ("12.50", "USD")),
        ("249 kr", PageLocale("en"), ("249", None)),
    ],
)
def test_local_ways_of_writing_money(text, locale, expected):
    assert found(text, locale) == [expected]


def test_neighbouring_amounts_keep_their_own_signs():
    assert found("$20$15") == [("20", None), ("15", None)]
    assert found("20 € 15 €") == found("20€15€") == [("20", "EUR"), ("15", "EUR")]


@pytest.mark.parametrize(
    "text", ["Model R 1250", "12 KM away", "AMD 5600", "5 krakens", "€ 12.03.2026", "$" + "9" * 40]
)
def test_numbers_that_are_not_money(text):
    assert found(text, PageLocale("en", "US")) == []


@pytest.mark.parametrize(
    ("stated", "code"), [("eur", "EUR"), ("£", "GBP"), ("RUR", "RUB"), ("$", None), ("ABC", None)]
)
def test_a_stated_currency_is_iso_4217_or_nothing(stated, code):
    assert currency_code(stated) == code
