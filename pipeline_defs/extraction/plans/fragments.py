"""Whether the texts of two blocks are the pieces of one amount."""

import re

from pipeline_defs.extraction.currencies import SIGNS

_MAX_FIRST_PIECE_LENGTH = 24
_BARE_NUMBER = re.compile(r"\d[\d.,' ]{0,14}")
_WHOLE_AMOUNT = re.compile(r"([^\s\d]{1,4}) ?\d{1,3}")
_CENTS = re.compile(r"[.,]?\d\d")
_SIGN_AND_MORE = re.compile(r"([^\s/\d]{1,4})(?: ?/| [^\d]|$)")


def is_amount(text: str) -> bool:
    return text[:1] in SIGNS and bool(_BARE_NUMBER.fullmatch(text[1:].strip()))


def are_amount_and_cents(first: str, second: str) -> bool:
    whole = _CENTS.fullmatch(second) and _WHOLE_AMOUNT.fullmatch(first)
    return bool(whole and whole[1] in SIGNS)


def are_sign_and_number(first: str, second: str) -> bool:
    """In either order."""
    if len(first) > _MAX_FIRST_PIECE_LENGTH:
        return False
    if second[:1].isdigit():
        words = first.split()
        return bool(words) and words[-1] in SIGNS and not any(map(str.isdigit, first))
    sign = _SIGN_AND_MORE.match(second)
    return bool(sign and sign[1] in SIGNS and _BARE_NUMBER.fullmatch(first))
