"""Finds amounts of money in text, and parses their digits as the page's locale writes them."""

import re
from decimal import Decimal
from functools import lru_cache
from typing import NamedTuple

from pipeline_defs.extraction.currencies import (
    LOCAL_SIGNS,
    SIGNS,
    PageLocale,
    currency_of,
    decimal_mark,
    local_currency,
    minor_digits,
)

# Each character maps to one character, so offsets into the caller's text stay valid.
_PLAIN_FORMS = str.maketrans(
    "，．٫٬’‘`´\xa0\u202f\u2009\u2007\u200e\u200f\u200b\u2060", ",..,''''        "
)
_HAS_OTHER_FORMS = re.compile(f"[{''.join(map(chr, _PLAIN_FORMS))}]")
_NUMBER = re.compile(
    r"\d{1,3}(?:[ ']\d{3}(?!\d)){1,4}(?:[.,]\d{1,3}(?!\d))?|\d++(?>[.,]\d++)*+|(?<=[$£])\.\d\d++"
)
_MARK = re.compile(r"([.,])")
_SCALES = {"k": 3, "rb": 3, "万": 4, "만": 4, "m": 6, "million": 6, "jt": 6, "b": 9, "bn": 9}
_SCALES["billion"] = 9
_SCALE = re.compile(r"(?:[kKMB]|m(?! ?[²2/])| ?(?:rb|jt|bn|[mMbB]illion))(?![^\W\d])|[万만]")
_NO_CENTS = re.compile(r"[.,:] ?[-–—]{1,2}|/-")
_CENTS_AFTER_SIGN = re.compile(r"(\d\d)(?![\d%]|[.,]\d| ?€)")
_ENDS_IN_CENTS = re.compile(r"[.,]\d\d$")
_CODE_AFTER = re.compile(r" ?([A-Z]{3})\b(?! ?\d+[.,]\d)")
_CODE_BEFORE = re.compile(r"\b([A-Z]{3}) ?$")
_LEADING_SIGNS = frozenset({"CHF", "Fr.", "SFr.", "£", "R$"})
_MAX_WHOLE_DIGITS = 12
_MAX_DECIMALS = 20
_LONGEST_SIGN = 9
_FIRST_OF_SIGNS = frozenset(sign[0] for sign in SIGNS)
_LAST_OF_SIGNS = frozenset(sign[-1] for sign in SIGNS)
# Only the scripts that put spaces between their words.
_TWO_LETTERS = re.compile("[A-Za-zÀ-žА-яẠ-ỹ]{2}")
# The "EURO" of "EURO-TAX" starts a name.
_HYPHENATED = re.compile(r"[^\W\d]-[^\W\d]")
_THREE_DECIMALS = frozenset({"KWD", "BHD", "OMR", "JOD", "TND", "LYD"})
# Where these are the currency, "1.250" on an English page is a rate such as a unit price.
_DOT_DECIMAL = frozenset({None, "USD", "GBP", "CAD", "AUD", "NZD", "SGD", "HKD", "MXN", "INR"})
# The standard and common reduced rates of VAT and GST, in per cent.
_TAX_RATES = "5 5.5 6 7 7.7 8 8.1 9 9.5 10 12 13 14 15 16 17 18 19 20 21 22 23 24 25 25.5 27"
_TAX_FACTORS = tuple(1 + Decimal(rate) / 100 for rate in _TAX_RATES.split())
# Each of the two amounts was rounded to a cent.
_ROUNDING = Decimal("0.012")
# Large amounts, as of forints or yen, are rounded to whole units.
_LARGE = 2000


class Money(NamedTuple):
    """An amount found in a text. `text[start:end]` covers its digits and its sign."""

    amount: Decimal
    currency: str | None
    sign: str
    start: int
    end: int


# A price is parsed again for each element around it.
@lru_cache(maxsize=64)
def find_money(text: str, locale: PageLocale) -> tuple[Money, ...]:
    """Every number in the text that has a currency sign or code beside it, in order."""
    if not text.isascii() and _HAS_OTHER_FORMS.search(text):
        text = text.translate(_PLAIN_FORMS)
    found: list[Money] = []
    taken = 0
    for number in _NUMBER.finditer(text):
        if number.start() >= taken and (money := _money_at(text, number, taken, locale)):
            found.append(money)
            taken = money.end
    return tuple(found)


def parse_amount(text: str, locale: PageLocale, currency: str | None = None) -> Decimal | None:
    """The first number in a text written for people, with or without a currency sign."""
    number = _NUMBER.search(text.translate(_PLAIN_FORMS))
    return _read_digits(number[0], locale, currency or locale.currency) if number else None


def _money_at(text: str, number: re.Match[str], taken: int, locale: PageLocale) -> Money | None:
    start, end = number.span()
    digits = number[0]
    no_cents, scale = _NO_CENTS.match(text, end), _SCALE.match(text, end)
    if suffix := no_cents or scale:
        end = suffix.end()

    if (before := _sign_before(text, taken, start)) and _is_sign(before[0], locale):
        sign, start = before
    elif (after := _sign_after(text, end)) and _is_sign(after[0], locale):
        sign, sign_end = after
        cents = _CENTS_AFTER_SIGN.match(text, sign_end) if text[end:sign_end] == "€" else None
        if cents and digits.replace(" ", "").isdigit():
            digits, end = f"{digits},{cents[1]}", cents.end()
        elif _belongs_to_next_number(text, sign, end, sign_end):
            return None
        else:
            end = sign_end
    elif no_cents and no_cents[0][0] != "/":
        # "1'299.–" and "499:-" are prices with no sign at all.
        sign = ""
    else:
        return None

    sign, start, end = _narrowed(text, sign, start, end, taken)
    currency = currency_of(sign, locale) if sign else locale.currency or local_currency(locale)
    amount = _read_digits(digits, locale, currency, sign_leads=start < number.start())
    if amount is not None and scale:
        amount = Decimal(f"{amount.scaleb(_SCALES[scale[0].strip().lower()]):f}")
    return None if amount is None else Money(amount, currency, sign, start, end)


def _sign_before(text: str, earliest: int, position: int) -> tuple[str, int] | None:
    """The longest sign that ends just before `position`, and where it starts."""
    earliest = max(earliest, position - _LONGEST_SIGN)
    lead = text[earliest:position].rstrip()
    if lead[-1:] in _LAST_OF_SIGNS:
        for skip in range(len(lead)):
            start = earliest + skip
            if lead[skip:] in SIGNS and not _is_within_word(text, start):
                return lead[skip:], start
    return None


def _sign_after(text: str, position: int) -> tuple[str, int] | None:
    """The longest sign that starts just after `position`, and where it ends."""
    window = text[position : position + _LONGEST_SIGN]
    tail = window.lstrip()
    if tail[:1] in _FIRST_OF_SIGNS:
        for length in range(len(tail), 0, -1):
            end = position + len(window) - len(tail) + length
            if tail[:length] in SIGNS and not (
                _is_within_word(text, end) or _HYPHENATED.match(text, end - 1)
            ):
                return tail[:length], end
    return None


def _is_within_word(text: str, position: int) -> bool:
    return position > 0 and _TWO_LETTERS.match(text, position - 1) is not None


def _narrowed(text: str, sign: str, start: int, end: int, taken: int) -> tuple[str, int, int]:
    """Extend a sign to a code that says which dollar or krona is meant: "$20 CAD", "AUD $20"."""
    codes = SIGNS.get(sign, ())
    if (after := _CODE_AFTER.match(text, end)) and after[1] in codes:
        return after[1], start, after.end()
    if (before := _CODE_BEFORE.search(text, max(taken, start - 4), start)) and before[1] in codes:
        return before[1], before.start(), end
    return sign, start, end


def _is_sign(sign: str, locale: PageLocale) -> bool:
    """Whether this is a currency sign here. "R" is one only in South Africa, for example."""
    return sign not in LOCAL_SIGNS or not {locale.currency, local_currency(locale)}.isdisjoint(
        SIGNS[sign]
    )


def _belongs_to_next_number(text: str, sign: str, number_end: int, sign_end: int) -> bool:
    """In "size 10 $25" the sign is not the 10's; in "10 € 25 €" it is."""
    spaced = text[sign_end : sign_end + 1] == " "
    following = _NUMBER.match(text, sign_end + spaced)
    if following is None:
        return False
    next_sign = _sign_after(text, following.end())
    if next_sign and next_sign[0] == sign and sign != "$":
        return False
    has_cents = _ENDS_IN_CENTS.search(text, max(0, number_end - 3), number_end)
    if sign in _LEADING_SIGNS and following.end() == len(text):
        return not has_cents or _ENDS_IN_CENTS.search(following[0]) is not None
    if not spaced:
        return not (has_cents and sign != "$")
    return not has_cents and bool(_ENDS_IN_CENTS.search(following[0]))


def _read_digits(
    digits: str, locale: PageLocale, currency: str | None, sign_leads: bool = False
) -> Decimal | None:
    groups = _MARK.split(digits.replace(" ", "").replace("'", ""))
    numbers, marks = groups[::2], groups[1::2]
    decimals = ""
    if marks and _ends_in_decimals(numbers, marks, locale, currency, sign_leads):
        decimals = numbers.pop()
    # India groups by twos, but everywhere the last group has three digits. Dates have not.
    if len(numbers) > 1 and (
        len(numbers[-1]) != 3 or any(len(group) not in (2, 3) for group in numbers[1:])
    ):
        return None
    whole = "".join(numbers) or "0"
    # An animated counter holds "0123456789" in place of each digit.
    is_counter = whole.startswith("0123")
    if is_counter or len(whole) > _MAX_WHOLE_DIGITS or len(decimals) > _MAX_DECIMALS:
        return None
    return Decimal(f"{whole}.{decimals}" if decimals else whole)


def _ends_in_decimals(
    numbers: list[str], marks: list[str], locale: PageLocale, currency: str | None, sign_leads: bool
) -> bool:
    """Whether the last mark is a decimal mark. Only one before three digits is in doubt."""
    mark = marks[-1]
    if len(numbers[-1]) != 3:
        return True
    if len(marks) > 1:
        return mark != marks[0]
    if not numbers[0] or not int(numbers[0][0]) or len(numbers[0]) > 3:
        return True
    if currency in _THREE_DECIMALS:
        return mark == "." or currency == "TND"
    local_mark = decimal_mark(locale.language, locale.region)
    if mark == ".":
        return currency in _DOT_DECIMAL and local_mark != "," and minor_digits(currency) > 0
    # "1,459 €" is how fuel and electricity are priced; "€1,459" is an English thousand.
    return local_mark == "," and currency == "EUR" and not sign_leads and len(numbers[0]) == 1


def tax_factor(net: Decimal, gross: Decimal) -> Decimal | None:
    """1.19 for 100 and 119. None where no rate of tax leads from the one to the other."""
    if gross <= net:
        return None
    is_whole = net >= _LARGE and net == int(net) and gross == int(gross)
    rounding = _ROUNDING * 100 if is_whole else _ROUNDING
    return next((factor for factor in _TAX_FACTORS if abs(net * factor - gross) <= rounding), None)
