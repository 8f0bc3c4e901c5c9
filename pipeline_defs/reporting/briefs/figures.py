"""The checkable claims in a sentence, each in one spelling.

A number keeps its role, so that the 17 of a date cannot vouch for a price of 17 USD.
"""

import re
import unicodedata
from decimal import Decimal

_MONTH = "(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)"
_NUMBER = r"\d+(?:,\d{3})*(?:\.\d+)?"
_SMALL_NUMBERS = (
    "two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen "
    "seventeen eighteen nineteen twenty"
)
_SPELLED = {word: str(value) for value, word in enumerate(_SMALL_NUMBERS.split(), start=2)}

# Earlier kinds win where two would match at one place.
_PATTERNS = {
    "link": r"(?:https?://|www\.)\S+",
    "date": rf"\d{{1,2}} {_MONTH}[a-z]* \d{{4}}",
    "month": rf"{_MONTH}[a-z]* \d{{4}}",
    "percent": rf"{_NUMBER} ?(?:%|percent\b)",
    "money": rf"{_NUMBER} [A-Z]{{3}}\b|[$¥￥]{_NUMBER}",
    "count": rf"{_NUMBER}[kKmM]?|\b(?i:{'|'.join(_SPELLED)})\b",
    "quantity": (
        r"\b(?i:(?:thir|for|fif|six|seven|eigh|nine)ty|dozens?|hundreds?|thousands?|[mb]illions?"
        r"|half|halved|twice|doubled?|tripled?|dollars?|euros?|pounds?)\b"
    ),
    "term": r"\b(?i:(?:an?|per) (?:hour|day|week|month|year)|hourly|weekly|monthly|annually)\b",
    "rise": r"\b(?i:rose|risen|rais(?:ed|ing)|increas(?:ed|ing)|hiked|climbed)\b",
    "fall": r"\b(?i:fell|fallen|cut|lower(?:ed|ing)|reduc(?:ed|ing)|dropped|decreased)\b",
}
_FIGURE = re.compile("|".join(f"(?P<{kind}>{pattern})" for kind, pattern in _PATTERNS.items()))


def figures(text: str) -> set[tuple[str, str]]:
    """Pairs of a kind and a value."""
    found = {(str(match.lastgroup), _spelling(match)) for match in _FIGURE.finditer(text)}
    # Currency signs, and numerals like ½ that are no digits.
    signs = {("sign", sign) for sign in text if unicodedata.category(sign) in ("Sc", "No")}
    return found | signs


def _spelling(match: re.Match[str]) -> str:
    text = match[0]
    match match.lastgroup:
        case "date" | "month":
            return re.sub(f"({_MONTH})[a-z]*", r"\1", text).lstrip("0")
        case "percent" | "money" | "count":
            text = re.sub(" ?(%|percent)", "%", _SPELLED.get(text.lower(), text))
            return re.sub(
                _NUMBER, lambda n: f"{Decimal(n[0].replace(',', '')).normalize():f}", text
            )
        case "term":
            return re.sub("^an? ", "per ", text.lower())
        case "rise" | "fall":
            return f"a {match.lastgroup}"
    return text.lower()
