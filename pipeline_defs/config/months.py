"""Parses months as people write them in settings and tab names, into keys like `2026-08`."""

import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date
from functools import cache

from pipeline_defs.runtime.errors import InputError

# Where two languages give one word to different months, the earlier language wins.
_LANGUAGES = (
    *("en", "de", "de_AT", "fr", "es", "it", "pt", "nl", "sv", "da", "nb"),
    *("fi", "pl", "cs", "ro", "hu", "tr", "el", "ru", "uk"),
)
_ALSO_WRITTEN = {"mrz": 3, "maerz": 3, "fev": 2, "sept": 9, "setiembre": 9}
# Months in one language and everyday words in another: "Lead gen", "Data set", "Reached out".
_EVERYDAY_WORDS = frozenset(
    {"ago", "ara", "des", "gen", "led", "lip", "lis", "mag", "marco", "out", "pro", "set", "sie"}
    | {"ian", "mart", "loka", "dub", "noi"}
)

_YEAR = r"(?P<year>(?:19|20)\d\d)"
_MONTH = r"(?P<month>0?[1-9]|1[0-2])"
_TWO_DIGIT_MONTH = r"(?P<month>0[1-9]|1[0-2])"
_NUMERIC_FORMS = tuple(
    re.compile(form)
    for form in (
        rf"(?<!\d){_YEAR}[-_./]{_MONTH}(?!\d)",
        rf"(?<![\d.])\d\d?\.{_MONTH}\.{_YEAR}(?!\d)",
        # Not the end of a date, whose day and month could be either way round.
        rf"(?<![a-z\d])(?<!\d[-_./]){_MONTH}[-_./]{_YEAR}(?!\d)",
        rf"(?<![a-z\d]){_YEAR} ?{_TWO_DIGIT_MONTH}(?:[0-3]\d)?(?![a-z\d])",
        # Excel allows no slash in a tab's name, so an exported 8/2026 or 2026/8 has lost it.
        rf"(?<![a-z\d])(?<!\d[-_./ ]){_MONTH} ?{_YEAR}(?![a-z\d])",
        rf"^{_YEAR} ?{_MONTH}$",
        rf"(?:{_YEAR} ?[年년] ?)?(?<!\d){_MONTH} ?[月월]",
    )
)
_OTHER_PERIOD = re.compile(r"\b(?:week|wk|kw|cw|quarter|sprint)[ _.-]*\d+")
_COUNTED = re.compile(r"\b(?:batch|part|round|wave|phase|list|sheet|tier|top|version) ?\d\b(?= )")
# Before a year an everyday word is a month, as in "Leads Ago 2026", but not in these phrases.
_EVERYDAY_PHRASE = re.compile(r"\b(?:(?:lead|demand|next)\W?gen|data\W?set|\w+(?:ed|ch)\W?out)\b")
_THEN_A_YEAR = re.compile(r"[ _./-]*(?:20\d\d|['’]\d\d)(?!\d)")
_WORD = re.compile(r"[^\W\d_]++(?!['’]s\b)")
_SHORT_YEAR = re.compile(r"\.?(?P<gap>[ _./-]*['’‘`]?)(?P<year>\d\d)(?![\w-]\d|[^\W_])")
# "Aug 15" is a day. From here up to next year, "Aug 26" is a year.
_FIRST_BARE_YEAR = 2020


@dataclass(frozen=True)
class NamedMonth:
    """A month as a name gives it, which may leave the year open."""

    number: int
    year: int | None

    def key(self, today: date, default_year: int | None = None) -> str:
        """With no year, the latest such month up to the next: January's tab is made in December."""
        latest_year = today.year + (today.month + 1 - self.number) // 12
        return f"{self.year or default_year or latest_year:04d}-{self.number:02d}"


def month_key(day: date) -> str:
    return f"{day.year:04d}-{day.month:02d}"


def add_months(key: str, count: int) -> str:
    year, index = divmod(int(key[:4]) * 12 + int(key[5:]) - 1 + count, 12)
    return f"{year:04d}-{index + 1:02d}"


def month_range(first: str, last: str) -> list[str]:
    """Every key from the first to the last, both included."""
    keys = []
    while first <= last:
        keys.append(first)
        first = add_months(first, 1)
    return keys


def open_months(first_month: str, today: date) -> list[str]:
    """The months that have a partition. Next month has one, since its tab may be in use."""
    return month_range(first_month, add_months(month_key(today), 1))


def parse_month(text: str, today: date) -> str:
    """The key of a month given in a setting or on the command line."""
    named = month_in(text, today)
    words = _WORD.findall(_fold(text))
    numbers = re.findall(r"\d+", text)
    # A tab's name may say more than its month. Here, anything more is a mistake.
    only_months = all(word in _month_names() for word in words)
    if named and only_months and len(words) + len(numbers) <= (2 if named.year else 1):
        return named.key(today)
    raise InputError(f"{text!r} is not a month. Write it like aug, August or 2026-08.")


def parse_open_months(texts: Iterable[str], first_month: str, today: date) -> list[str]:
    """The keys of months to read, each of which must have a partition. A text may list several."""
    known = open_months(first_month, today)
    parts = [part for text in texts for part in text.split(",")]
    months = sorted({parse_month(part, today) for part in parts})
    for month in months:
        if month not in known:
            fix = " Set PRICETRAIL_FIRST_MONTH to read earlier ones." if month < known[0] else ""
            raise InputError(f"{month} is not among the months {known[0]} to {known[-1]}.{fix}")
    return months


def month_in(name: str, today: date) -> NamedMonth | None:
    """The month in the name of a tab or a file, such as `Jobs - Aug '26`."""
    text = _fold(re.sub(r"(?<=[a-z]{2})(?=[A-Z][a-z]{2})", " ", name))
    words = list(_WORD.finditer(text))
    phrases = {match.end() for match in _EVERYDAY_PHRASE.finditer(text)}
    for word in words:
        number = _month_names().get(word.group())
        is_dated = word.end() not in phrases and _THEN_A_YEAR.match(text, word.end())
        if number and (len(words) == 1 or is_dated or word.group() not in _EVERYDAY_WORDS):
            return NamedMonth(number, year_in(text) or _short_year(text[word.end() :], today))
    text = _COUNTED.sub("", _OTHER_PERIOD.sub("", text)).strip()
    for form in _NUMERIC_FORMS:
        if match := form.search(text):
            return NamedMonth(int(match["month"]), int(match["year"] or 0) or year_in(text))
    return None


def year_in(name: str) -> int | None:
    """The year in a name. A span such as `2025-2026` or `2025/26` gives none."""
    years = {int(year) for year in re.findall(r"(?<!\d)20\d\d(?!\d)", name)}
    if len(years) != 1:
        return None
    year = years.pop()
    return None if re.search(rf"{year}[-–/_]{(year + 1) % 100:02d}(?!\d)", name) else year


def _short_year(after_month: str, today: date) -> int | None:
    match = _SHORT_YEAR.match(after_month)
    if not match:
        return None
    year = 2000 + int(match["year"])
    has_apostrophe = bool(match["gap"].strip(" _./-"))
    return year if has_apostrophe or _FIRST_BARE_YEAR <= year <= today.year + 1 else None


def _fold(text: str) -> str:
    return unicodedata.normalize("NFKC", text.replace("´", "'")).casefold().replace("\u0307", "")


def _without_accents(word: str) -> str:
    letters = unicodedata.normalize("NFD", word)
    return "".join(letter for letter in letters if not unicodedata.combining(letter))


@cache
def _month_names() -> dict[str, int]:
    from babel.dates import get_month_names  # Most commands read no month's name.

    names = dict(_ALSO_WRITTEN)
    for language in _LANGUAGES:
        for width in ("wide", "abbreviated"):
            for context in ("stand-alone", "format"):
                for number, name in get_month_names(width, context, language).items():
                    word = _fold(name).rstrip(".")
                    names.setdefault(word, number)
                    names.setdefault(_without_accents(word), number)
    return names
