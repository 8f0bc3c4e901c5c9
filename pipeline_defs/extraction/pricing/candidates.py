"""Finds everything on a page that could be a price: amounts, "Free" and "Contact us"."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from decimal import Decimal
from enum import StrEnum

from pipeline_defs.extraction.currencies import SIGNS, PageLocale, currency_of
from pipeline_defs.extraction.document import Document
from pipeline_defs.extraction.lexicon import has_word, words
from pipeline_defs.extraction.lines import Box, Line, PageText
from pipeline_defs.extraction.markup.schema_org import read_json_ld
from pipeline_defs.extraction.markup.state import read_state
from pipeline_defs.extraction.money import Money, find_money, parse_amount
from pipeline_defs.extraction.pricing.tables import cell_of
from pipeline_defs.extraction.text import squashed
from pipeline_defs.extraction.visibility import is_struck

# A page with more is a catalogue or a data table. The rest are ignored.
MAX_CANDIDATES = 600
_REACH = 120
_MAX_WORDED_LENGTH = 48
_DIGIT = re.compile(r"\d")
_NUMBER = re.compile(
    r"(\d(?:[\d.,' ]{0,12}\d)?)(k?)(?:\*|[.,]-| ?/.{0,24}| per .{0,24}| [-–] [\d.,]{6,12})?"
)
_RANGE_START = re.compile(r"(?<![\d.,])(\d(?:[\d.,' ]{0,12}\d)?) ?[-–—~] ?$")
_CENTS = re.compile(r"\d([.,])\d\d?(?![\d.,])")
# A rate with three decimals does not end in 0, and "1.250k" is not in doubt.
_THREE_AFTER_MARK = re.compile(r"\D*([1-9]\d{0,2})([.,])(\d\d[1-9])(?: ?[^\w\s.,]| [A-Z]{3})?")
_MIN_AMOUNTS_WITH_CENTS = 3
_PRICE_MARK = re.compile(r"pric|prei|prix|prec|prez|prij|pris|cena|amount|cost|month|annual|year")
_CURRENCY_ICON = re.compile(r"dollar|usd|euro?\b|gbp|pound|inr|rupee|rub\b|ruble|yen|currency")
_PRICE_ATTRIBUTE = re.compile(r"data-.*(?:price|month|annual|year|amount)")
_STATED_CURRENCY = re.compile(
    r"\b(?:[Pp]rices|[Pp]ricing|[Aa]mounts|[Bb]illed|[Pp]reise|[Pp]rix|[Pp]recios)\b[^.\d]{0,50}?"
    r"\b(?:in|en|em) \(?(?:\$ ?)?([A-Z]{3}\b|U\.?S\.?(?= ?[Dd]ollar|\$)|Canadian|Australian)"
)
_CURRENCY_NAMES = {"US": "USD", "Canadian": "CAD", "Australian": "AUD"}
# What separates two prices on one line: "$20 billed annually or $25 billed monthly".
_BETWEEN_PRICES = re.compile(
    r"\b(?:or|oder|ou|o|oppure|lub|eller)\b|[,;(（|·•]|\. | [-–—] |\b(?=\w+: ?$)", re.IGNORECASE
)


class Origin(StrEnum):
    """Where a candidate was found."""

    TEXT = "text"
    # A number whose sign stands elsewhere, or is drawn by a style sheet.
    NUMBER = "number"
    FREE = "free"
    QUOTE = "quote"
    ATTRIBUTE = "attribute"
    # JSON-LD or script state. The candidate stands on the line that has its name.
    MARKUP = "markup"


@dataclass(frozen=True, slots=True, eq=False, kw_only=True)
class Candidate:
    """A possible price. "Contact us" has no amount.

    `line.text[start:end]` is its text, or its name if it came from markup.
    """

    origin: Origin
    line: Line
    box: Box
    start: int
    end: int
    amount: Decimal | None
    currency: str | None = None
    symbol: str | None = None
    # The words on the line that belong to this amount rather than to a neighbour.
    before: str = ""
    after: str = ""
    is_struck: bool = False

    @property
    def is_money(self) -> bool:
        return self.origin not in (Origin.FREE, Origin.QUOTE)

    @property
    def is_written(self) -> bool:
        """Whether it is an amount in the text of its line."""
        return self.origin in (Origin.TEXT, Origin.NUMBER)


def find_candidates(document: Document) -> list[Candidate]:
    """All candidates in page order. Past the limit, shown amounts are kept before any others."""
    page, locale = document.page, _locale_of(document)
    found = [candidate for line in page.lines for candidate in _on_line(page, line, locale)]
    found = _with_one_decimal_mark(found)
    found += _in_attributes(page, locale, found)
    found += _in_markup(document, {candidate.amount for candidate in found})
    found.sort(key=lambda candidate: (not candidate.is_written, candidate.box.hidden))
    return sorted(found[:MAX_CANDIDATES], key=lambda each: (each.line.index, each.start))


def _with_one_decimal_mark(found: list[Candidate]) -> list[Candidate]:
    """Beside "12.99", "29.99" and "99.99", "4,999" is thousands, whatever the page's locale."""
    digits = {each: each.line.text[each.start : each.end] for each in found if each.is_written}
    marks = [cents[1] for text in set(digits.values()) if (cents := _CENTS.search(text))]
    if len(marks) < _MIN_AMOUNTS_WITH_CENTS or len(set(marks)) > 1:
        return found

    def settled(price: Candidate) -> Candidate:
        number = _THREE_AFTER_MARK.fullmatch(digits.get(price, ""))
        if number is None:
            return price
        point = "." * (number[2] == marks[0])
        return replace(price, amount=Decimal(f"{number[1]}{point}{number[3]}"))

    return list(map(settled, found))


def _locale_of(document: Document) -> PageLocale:
    """The page's locale, with the currency of a note such as "All prices are in USD"."""
    notes = (_STATED_CURRENCY.search(line.text[:400]) for line in document.page.lines)
    names = {note[1].replace(".", "") for note in notes if note}
    codes = {_CURRENCY_NAMES.get(name, name) for name in names} & SIGNS.keys()
    locale = document.locale
    if len(codes) == 1:
        return locale._replace(currency=codes.pop())
    # Themes ship with en-US, wherever the firm is.
    is_abroad = locale.region == "US" and words("plans.other-dollar").search(document.text.lower())
    return locale._replace(region=None) if is_abroad else locale


def _on_line(page: PageText, line: Line, locale: PageLocale) -> Iterator[Candidate]:
    text = line.text
    amounts = []
    if _DIGIT.search(text):
        amounts = list(find_money(text, locale)[:MAX_CANDIDATES])
        if len(text) <= _REACH:
            amounts += _range_starts(text, locale, amounts)
            amounts += _numbers(page, line, locale, amounts)
        yield from _amounts(line, sorted(amounts, key=lambda money: money.start))
    if amounts or len(text) > _MAX_WORDED_LENGTH:
        return
    for origin, amount in ((Origin.FREE, Decimal(0)), (Origin.QUOTE, None)):
        if word := words(f"plans.{origin}").search(text.lower()):
            start, end = word.span()
            yield Candidate(
                origin=origin,
                line=line,
                box=line.run_at(start).box,
                start=start,
                end=end,
                amount=amount,
                before=text[:start],
                after=text[end:],
            )
            return


def _amounts(line: Line, found: list[Money]) -> Iterator[Candidate]:
    text = line.text
    for index, money in enumerate(found):
        before = text[max(found[index - 1].end if index else 0, money.start - _REACH) : money.start]
        after = text[money.end : money.end + _REACH]
        if index:
            before = _split(before)[1]
        if index + 1 < len(found):
            after = _split(after[: found[index + 1].start - money.end])[0]
        digit = _DIGIT.search(text, money.start)
        run = line.run_at(digit.start() if digit else money.start)
        is_signed = text[money.start : money.end].strip("0123456789.,' ")
        yield Candidate(
            origin=Origin.TEXT if is_signed else Origin.NUMBER,
            line=line,
            box=run.box,
            start=money.start,
            end=money.end,
            amount=money.amount,
            currency=money.currency,
            symbol=money.sign or None,
            before=before,
            after=after,
            is_struck=is_struck(run.node),
        )


def _split(between: str) -> tuple[str, str]:
    """Divide the words between two prices into those of the first and those of the second."""
    cuts = list(_BETWEEN_PRICES.finditer(between))
    if not cuts:
        return between, ""
    cut = ([cut for cut in cuts if cut[0].isalpha()] or cuts)[-1]
    return between[: cut.start()], between[cut.end() :]


def _range_starts(text: str, locale: PageLocale, signed: list[Money]) -> list[Money]:
    """The first amount of "20–25 €", where one sign serves two."""
    start = _RANGE_START.search(text, 0, signed[0].start) if signed else None
    if start is None or not text[signed[0].start].isdigit():
        return []
    low, high = parse_amount(start[1], locale, signed[0].currency) or 0, signed[0]
    is_range = high.amount / 8 < low < high.amount
    return [high._replace(amount=Decimal(low), start=start.start(), end=start.end(1))] * is_range


def _numbers(page: PageText, line: Line, locale: PageLocale, signed: list[Money]) -> list[Money]:
    """Numbers that have an element to themselves, and some hint that they are money."""
    found = []
    for run, piece in line.pieces():
        number = _NUMBER.fullmatch(piece.rstrip(" ·"))
        if number is None or any(money.start <= run.start < money.end for money in signed):
            continue
        is_part = line.text[: run.start][-1:].isdigit() or (
            piece[-1] in "0123456789"
            and (line.text[run.start + len(piece) :][:1] in tuple("0123456789%"))
        )
        sign = None if is_part else _sign_for(page, line, run.box, signed)
        if sign is not None and (amount := bare_amount(number[1], locale)) is not None:
            amount *= 1000 if number[2] else 1
            currency = currency_of(sign, locale) if sign else locale.currency
            found.append(Money(amount, currency, sign, run.start, run.start + number.end(1)))
    return found


def bare_amount(digits: str, locale: PageLocale) -> Decimal | None:
    """Parse a number that has no currency sign. "50.000" is never a way to write fifty."""
    return parse_amount(digits.replace(".", "") if digits.endswith(".000") else digits, locale)


def _sign_for(page: PageText, line: Line, box: Box, signed: list[Money]) -> str | None:
    """The sign of a bare number: empty if it is only marked as a price, None if not even that."""
    cell = cell_of(box)
    heads = [*cell.column_heads, *cell.row_heads[:1]] if cell else []
    captions = " ".join(each.text[:60] for head in heads for each in page.lines_in(head, 2))
    if not _DIGIT.search(captions):
        stated = [word for word in re.split(r"[\s()/,\[\]（）]+", captions) if word in SIGNS]
        if stated and len(stated[0]) + (not stated[0].isalpha()) > 1:
            return stated[0]
    holders = list(box.lineage(3))
    icons = (icon for holder in holders[:2] for icon in holder.children[:3] if not icon.span)
    is_marked = any(_PRICE_MARK.search(holder.marks) for holder in holders if len(holder.span) < 4)
    if is_marked or any(_CURRENCY_ICON.search(icon.marks) for icon in icons):
        return signed[0].sign if signed else ""
    following = line.text if "/" in line.text else "".join(x.text for x in page.after(line, 1))
    is_rate = not signed and words("terms.per-month").match(
        following.lower().lstrip("0123456789., ")
    )
    return "" if is_rate or (len(captions) < 30 and has_word("plans.pricing", captions)) else None


def _in_attributes(page: PageText, locale: PageLocale, written: list[Candidate]) -> list[Candidate]:
    """The amounts in `data-` attributes, which a script shows when the switch is clicked."""
    on_line = {each.line.index: each for each in reversed(written) if each.is_written}
    found = []
    for box in page.boxes:
        for key, value in box.attributes.items():
            if not (value and len(value) < 30 and box.span and _PRICE_ATTRIBUTE.match(key)):
                continue
            shown = next(filter(None, map(on_line.get, box.span[:12])), None)
            signed = find_money(value, locale)[:1]
            number = signed or _NUMBER.fullmatch(value)
            amount = signed[0].amount if signed else parse_amount(value, locale)
            if shown and number and amount is not None:
                # The attribute's name says which term it is for.
                term = key.replace("-", " ").removeprefix("data")
                found.append(replace(shown, origin=Origin.ATTRIBUTE, amount=amount, before=term))
    return found


def _in_markup(document: Document, written: set[Decimal | None]) -> Iterator[Candidate]:
    """Amounts that the text lacks, for things that the text names."""
    products = read_json_ld(document) or read_state(document, [])
    offers = [o for product in products for o in product.offers if o.amount not in written]
    shown = (line for line in reversed(document.page.lines) if offers and not line.hidden)
    by_name = {squashed(line.text): line for line in shown if len(line.text) < _REACH}
    for offer in offers:
        # Markup names a tier for its product too, as "Acme - Pro".
        name = (offer.name or "").rpartition(" - ")[2]
        if line := by_name.get(squashed(name) or "-"):
            yield Candidate(
                origin=Origin.MARKUP,
                line=line,
                box=line.box,
                start=0,
                end=len(line.text),
                amount=offer.amount,
                currency=offer.currency,
            )
