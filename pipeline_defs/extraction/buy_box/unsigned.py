"""Finds the amounts on a line that have no currency sign of their own."""

import re
from collections.abc import Iterator
from decimal import Decimal
from itertools import islice

from selectolax.lexbor import LexborNode

from pipeline_defs.extraction.buy_box.surroundings import is_price_name, names_of
from pipeline_defs.extraction.currencies import PageLocale, local_currency
from pipeline_defs.extraction.lexicon import stems, words
from pipeline_defs.extraction.lines import Box, Line
from pipeline_defs.extraction.money import Money, parse_amount

_RANGE_START = re.compile(r"(?:[^\d:]{0,20}: ?)?(\d[\d.,' ]{0,14}?) ?[-–—~] ?")
_FORMER_AMOUNT = re.compile(r"(\D{3,20})(\d[\d.,']{0,14}\d) ?")
_WHOLE_LINE = re.compile(r"(?:[^\W\d]{3,12}: ?)?(\d[\d.,' ]{0,14}\d)\*?")
_NUMBER = re.compile(r"(?<![\d.,])\d[\d.,']{0,14}\d(?! ?%|\d)(?: \d{3}(?:[.,]\d\d)?(?![\d%]))*")
_PENCE = re.compile(r"(\d\d?)p")
_LOOKS_LIKE_AN_AMOUNT = re.compile(r"[.,]\d\d$|\d[ ,.']?\d{3}$")
_WITH_CENTS = re.compile(r"[.,]\d\d$")
_MAX_LINE_LENGTH = 60


def sharing_its_sign(text: str, signed: Money, locale: PageLocale) -> list[Money]:
    """The first amount of "10,00 – 25,00 €" or "statt 4.50 CHF 2.25", where one sign serves two."""
    if text[signed.start].isdigit() and (start := _RANGE_START.fullmatch(text, 0, signed.start)):
        span, low, high = start.span(1), signed.amount / 20, signed.amount
    elif (former := _FORMER_AMOUNT.fullmatch(text, 0, signed.start)) and stems(
        "shops.list-before"
    ).search(former[1].lower()):
        span, low, high = former.span(2), signed.amount, signed.amount * 10
    else:
        return []
    amount = parse_amount(text[slice(*span)], locale, signed.currency)
    is_plausible = amount is not None and low < amount < high
    return [Money(amount, signed.currency, signed.sign, *span)] if amount and is_plausible else []


def bare_amounts(line: Line, previous: Line | None, locale: PageLocale) -> list[Money]:
    """Prices whose currency is drawn by a style sheet or an icon."""
    if len(line.text) > _MAX_LINE_LENGTH:
        return []
    if (pence := _PENCE.fullmatch(line.text)) and local_currency(locale) == "GBP":
        return [Money(Decimal(pence[1]).scaleb(-2), "GBP", "£", *pence.span())]
    whole = _WHOLE_LINE.fullmatch(line.text)
    if whole and _is_vouched_for(whole[1], line, previous):
        spans = [whole.span(1)]
    else:
        spans = list(_marked_numbers(line))
    amounts = ((parse_amount(line.text[slice(*span)], locale), span) for span in spans)
    return [Money(amount, None, "", *span) for amount, span in amounts if amount]


def _is_vouched_for(digits: str, line: Line, previous: Line | None) -> bool:
    if not _LOOKS_LIKE_AN_AMOUNT.search(digits):
        # A short whole number could be a count, so only its own element can vouch for it.
        return _is_in_price_element(line.runs[-1].box, depth=1)
    label = previous.text if previous and len(previous.text) < 20 else ""
    is_labelled = stems("shops.price").search(f"{label} {line.text}".lower()) is not None
    return is_labelled or _is_in_price_element(line.runs[-1].box, depth=2)


def _marked_numbers(line: Line) -> Iterator[tuple[int, int]]:
    """The numbers that have an element to themselves, and an icon or a class to explain them."""
    if len(line.runs) == 1 and not _NUMBER.fullmatch(line.text):
        return
    for number in _NUMBER.finditer(line.text):
        _, node, box = line.run_at(number.start())
        if not number[0].startswith((node.text_content or "").strip()):
            continue
        if _is_beside_an_icon(node) or (
            _WITH_CENTS.search(number[0]) and _is_in_price_element(box, depth=1)
        ):
            yield number.span()


def _is_in_price_element(box: Box, depth: int) -> bool:
    named = (names for names in map(names_of, box.lineage(3)) if " " in names)
    return any(map(is_price_name, islice(named, depth)))


def _is_beside_an_icon(node: LexborNode) -> bool:
    holder = node.parent
    neighbours = (node.prev, node.next, holder and holder.prev, holder and holder.next)
    icons = (n for n in neighbours if n is not None and n.tag in ("i", "span", "svg"))
    return any(words("shops.currency-icon-class").search(names_of(icon)) for icon in icons)
