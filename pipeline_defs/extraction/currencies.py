"""Maps currency signs to ISO 4217 codes, using the page's locale where a sign is ambiguous."""

from functools import lru_cache
from typing import NamedTuple

from babel.core import Locale, UnknownLocaleError, get_global


class PageLocale(NamedTuple):
    """The hints that a page gives of how it writes money. Any part may be unknown."""

    language: str | None = None
    region: str | None = None
    # The currency that the page declares for itself.
    currency: str | None = None


# Codes that count as money in running text. Those that are also words (ALL, TOP, CUP) do not.
TEXT_CODES = (
    "AED AMD ARS AUD AZN BAM BDT BGN BHD BOB BRL BYN CAD CHF CLP CNY COP CRC CZK DKK DOP DZD EGP "
    "EUR GBP GEL GHS GTQ HKD HRK HUF IDR ILS INR IQD IRR ISK JOD JPY KES KRW KWD KZT LBP LKR MAD "
    "MDL MKD MXN MYR NGN NOK NPR NZD OMR PEN PHP PKR PLN PYG QAR RON RSD RUB SAR SEK SGD THB TND "
    "TRY TWD TZS UAH UGX USD UYU UZS VND XAF XOF ZAR"
)
_DOLLARS = "USD CAD AUD NZD SGD HKD TWD MXN ARS CLP COP UYU DOP BRL JMD TTD BBD BSD FJD NAD XCD"
_RUPEES = "INR PKR LKR NPR MUR"
_KRONER = "SEK NOK DKK ISK"
# Each row: the currencies that the signs can mean, then the signs.
_SIGN_ROWS = (
    (_DOLLARS, "$ ＄ dollars pesos"),
    (_RUPEES, "Rs Rs. RS. rs. ₨"),
    (_KRONER, "kr kr. Kr Kr. KR kronor kroner"),
    ("JPY CNY", "¥ ￥"),
    ("CNY TWD", "元"),
    ("RUB BYN", "руб руб. Руб Руб. р. р рублей рубля рубль"),
    ("BYN", "б.р. бел.руб. Br"),
    ("RON MDL", "lei Lei LEI"),
    ("SAR IRR QAR OMR", "ريال ریال ﷼"),
    ("AED MAD", "Dhs Dhs. DH Dh dh درهم"),
    ("USD", "US$ U$S U$ $US USD$ usd"),
    ("CAD", "CA$ C$ CAD$ CDN$ Can$ $CA"),
    ("AUD", "A$ AU$ AUD$ $AU"),
    ("NZD", "NZ$ NZD$"),
    ("SGD", "S$ SG$"),
    ("HKD", "HK$"),
    ("TWD", "NT$ NT"),
    ("MXN", "MX$ Mex$"),
    ("DOP", "RD$"),
    ("BRL", "R$"),
    ("EUR", "€ Euro Euros euro euros EURO Eur eur евро"),
    ("GBP", "£ ￡"),
    ("CHF", "chf Fr. SFr. sFr. Fr"),
    ("INR", "₹"),
    ("JPY", "円"),
    ("CNY", "RMB CN¥"),
    ("KRW", "₩ ￦ 원"),
    ("RUB", "₽ RUR rub"),
    ("UAH", "₴ грн грн. Грн"),
    ("KZT", "₸ тг тг. тенге"),
    ("PLN", "pln zł zl ZŁ Zł"),
    ("CZK", "Kč kč KČ"),
    ("HUF", "Ft Ft."),
    ("BGN", "лв лв. lv lv."),
    ("RSD", "din din. дин дин. rsd"),
    ("MKD", "ден ден."),
    ("HRK", "kn Kn KN"),
    ("BAM", "KM"),
    ("TRY", "₺ TL"),
    ("ILS", '₪ NIS ש"ח ש״ח'),
    ("THB", "฿ บาท"),
    ("VND", "₫ đ Đ VNĐ vnđ vnd"),
    ("IDR", "Rp Rp."),
    ("MYR", "RM"),
    ("PHP", "₱ Php"),
    ("BDT", "৳ Tk Tk."),
    ("NGN", "₦"),
    ("GHS", "₵ GH₵"),
    ("KES", "KSh Ksh KSh. Ksh."),
    ("ZAR", "R"),
    ("PEN", "S/ S/."),
    ("PYG", "₲ Gs."),
    ("CRC", "₡"),
    ("GEL", "₾"),
    ("AZN", "₼"),
    ("AMD", "֏"),
    ("XOF XAF", "FCFA CFA"),
    ("AED", "د.إ د.إ."),
    ("SAR", "ر.س ر.س. SR"),
    ("QAR", "ر.ق QR"),
    ("KWD", "د.ك KD"),
    ("BHD", "د.ب BD"),
    ("OMR", "ر.ع ر.ع."),
    ("JOD", "د.أ JD"),
    ("TND", "د.ت DT"),
    ("EGP", "ج.م جنيه E£ LE L.E."),
    ("DZD", "د.ج دج DA"),
    ("MAD", "د.م."),
    ("IQD", "د.ع"),
    ("UZS", "сум сўм so'm"),
    ("KGS", "сом"),
    ("MNT", "₮"),
    ("ALL", "Lekë Lek"),
    ("GTQ", "Q"),
    ("BOB", "Bs Bs."),
    ("TZS", "TSh Tsh"),
    ("UGX", "USh Ush"),
    # The toman is ten rials, and has no ISO code.
    ("", "تومان"),
)
SIGNS: dict[str, tuple[str, ...]] = {code: (code,) for code in TEXT_CODES.split()} | {
    sign: tuple(codes.split()) for codes, signs in _SIGN_ROWS for sign in signs.split()
}
SIGNS |= {f"{code[:2]} $": (code,) for code in ("USD", "AUD", "CAD", "NZD", "HKD", "SGD")}
SIGNS["C $"] = ("CAD",)
# These are signs only in their own country. Elsewhere they are model numbers, units or initials.
_AMBIGUOUS = (
    "R Q KM KN Fr SR QR BD JD DT DH Dh dh DA LE NT Br Bs Bs. Ft. Lek lv lv. rub din din. Đ "
    "AMD PEN BOB MAD GEL BAM CRC DOP"
)
LOCAL_SIGNS = frozenset(_AMBIGUOUS.split())
_LANGUAGES_OF_MANY_COUNTRIES = frozenset({"en", "es", "fr", "ar", "pt"})


def currency_of(sign: str, locale: PageLocale) -> str | None:
    """The ISO 4217 code that a sign stands for, or None where the page does not settle it."""
    meanings = SIGNS.get(sign, ())
    if len(meanings) == 1:
        return meanings[0]
    if locale.currency in meanings:
        return locale.currency
    # "руб." is Russian, so on a page with no hints it says as much as `lang="ru"` would.
    local = local_currency(locale) or ("RUB" if "RUB" in meanings else None)
    return local if local in meanings else None


@lru_cache(maxsize=512)
def local_currency(locale: PageLocale) -> str | None:
    """The currency of the page's country, or of the one country that speaks its language."""
    region = locale.region
    if not region and locale.language and locale.language not in _LANGUAGES_OF_MANY_COUNTRIES:
        region = get_global("likely_subtags").get(locale.language, "").rpartition("_")[2]
    for code, _, until, is_tender in get_global("territory_currencies").get(region or "", ()):
        if is_tender and until is None:
            return str(code)
    return None


def currency_code(value: object) -> str | None:
    """The ISO 4217 code for what markup gives as a currency: a code in any case, or a sign."""
    if not isinstance(value, str):
        return None
    text = value.strip()
    code = {"RUR": "RUB", "UKP": "GBP"}.get(text.upper(), text.upper())
    if code in SIGNS and SIGNS[code] == (code,):
        return code
    if text in SIGNS:
        return currency_of(text, PageLocale())
    return (
        code if code != "XXX" and len(code) == 3 and code in get_global("all_currencies") else None
    )


@lru_cache(maxsize=256)
def decimal_mark(language: str | None, region: str | None) -> str | None:
    """The decimal mark of a locale, or None for one that is not known."""
    if not language or not language.isalpha():
        return None
    for territory in (region, None):
        try:
            symbols = Locale(language, territory).number_symbols
        except (UnknownLocaleError, ValueError):
            continue
        return str(symbols["latn"]["decimal"])
    return None


def minor_digits(currency: str | None) -> int:
    """How many decimals the currency's amounts have."""
    return int(get_global("currency_fractions").get(currency or "", (2,))[0])
