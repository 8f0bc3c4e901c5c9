import pytest

from pipeline_defs.extraction.currencies import PageLocale
from pipeline_defs.extraction.document import parse_page
from pipeline_defs_tests.extraction.pages import BUTTON, first

ENGLISH = "Our price is £45.00, and delivery is free on all orders over £50."


@pytest.mark.parametrize(
    ("body", "content_type", "text"),
    [
        ("<p>£5 ü".encode(), None, "£5 ü"),
        ("<p>цена".encode("cp1251"), "text/html; charset=windows-1251", "цена"),
        ("<meta charset=shift_jis><p>価格".encode("shift_jis"), None, "価格"),
        ("<p>£5".encode("utf-16"), "text/html; charset=utf-8", "£5"),
        ("<p>£5".encode(), "text/html; charset=iso-8859-1", "£5"),
        ("<p>£5".encode(), "text/html; charset=no-such", "£5"),
        (f"<p>{ENGLISH}".encode("cp1252"), "text/html; charset=hex", ENGLISH),
        ("<p>価格".encode("iso2022_jp"), "text/html; charset=iso-2022-jp", "価格"),
    ],
)
def test_bytes_are_decoded_whatever_the_label_says(body, content_type, text):
    assert parse_page(body, content_type=content_type).text == text


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (ENGLISH, "cp1252"),
        ("Czajnik turystyczny, pojemność 1 l. Wysyłka już dziś, cena 45,00 zł", "cp1250"),
        ("Походный чайник из нержавеющей стали. Цена: 450 руб.", "cp1251"),
        ("ステンレスのやかん 販売価格 4,500円(税込)", "shift_jis"),
    ],
)
def test_an_undeclared_encoding_is_detected_however_much_markup_comes_first(text, encoding):
    html = f"<style>{'a { color: red }' * 20_000}</style><p>{text}</p>"
    assert parse_page(html.encode(encoding)).text == text


@pytest.mark.parametrize(("host", "currency"), [("shop.example", "RUB"), ("shop.by", "BYN")])
def test_a_page_with_no_charset_or_language_is_priced_in_its_roubles(host, currency):
    html = f'<h1>Походный чайник</h1><p class="price">450 руб.</p>{BUTTON}'.encode("cp1251")
    assert first(html, f"https://{host}/products/7") == f"450.00 {currency}"


def test_visible_text_leaves_out_what_is_not_shown():
    document = parse_page(
        """<p>a <b>b</b></p><p hidden>1</p><p style="display: none">2</p><p class="d-none">3</p>
        <script>4</script><template>5</template><p class="hidden md:block">c</p>"""
    )
    assert document.text == "a b\nc"


@pytest.mark.parametrize(
    ("html", "url", "locale"),
    [
        ("<html lang=en-US>", "https://shop.com.au/", PageLocale("en", "AU")),
        ("<html lang=en>", "https://shop.io/", PageLocale("en")),
        ("<html lang=fr>", "https://shop.com/fr-ca/a", PageLocale("fr", "CA")),
        ("<script>x={currency:'NZD'}</script>", None, PageLocale(currency="NZD")),
        ("<script>[{currency:'NZD'},{currency:'USD'}]</script>", "http://[bad", PageLocale()),
    ],
)
def test_the_locale_comes_from_the_address_and_the_page(html, url, locale):
    assert parse_page(html, url).locale == locale
