"""Reads the lines below a product's heading, and describes each amount on them."""

import re
from collections.abc import Iterator
from decimal import Decimal
from itertools import islice
from typing import NamedTuple

from selectolax.lexbor import LexborNode

from pipeline_defs.extraction.currencies import SIGNS, PageLocale, local_currency
from pipeline_defs.extraction.document import Document
from pipeline_defs.extraction.lexicon import anywhere, has_stem, has_word
from pipeline_defs.extraction.lines import Box, Line, visible_lines
from pipeline_defs.extraction.money import Money, find_money, parse_amount
from pipeline_defs.extraction.product.roles import (
    ElementInspector,
    PriceRole,
    Surroundings,
    is_price_name,
    names_of,
    role_of,
)
from pipeline_defs.extraction.text import excerpt
from pipeline_defs.extraction.visibility import has_at_most, lineage

_DIGIT = re.compile(r"\d")
# A longer line is a paragraph, and its amounts are not prices.
_MAX_LINE_LENGTH = 260
_MAX_MENTIONS = 24
_LABEL_LENGTH = 32
_LINES_ABOVE = 8
_BESIDE_LINES = 4
_GRID_MENTIONS = 5
_SET_APART = 12
_MAX_PROSE = 160
_RANGE_START = re.compile(r"(?:[^\d:]{0,20}: ?)?(\d[\d.,' ]{0,14}?) ?[-–—~] ?")
_FORMER_AMOUNT = re.compile(r"(\D{3,20})(\d[\d.,']{0,14}\d) ?")
_WHOLE_LINE = re.compile(r"(?:[^\W\d]{3,12}: ?)?(\d[\d.,' ]{0,14}\d)\*?")
_NUMBER = re.compile(r"(?<![\d.,])\d[\d.,']{0,14}\d(?! ?%|\d)(?: \d{3}(?:[.,]\d\d)?(?![\d%]))*")
_PENCE = re.compile(r"(\d\d?)p")
_LOOKS_LIKE_AN_AMOUNT = re.compile(r"[.,]\d\d$|\d[ ,.']?\d{3}$")
_WITH_CENTS = re.compile(r"[.,]\d\d$")
_MAX_UNSIGNED_LINE_LENGTH = 60


class PriceMention(NamedTuple):
    """An amount that the page shows, with the features by which it is ranked."""

    amount: Decimal
    currency: str | None
    sign: str
    role: PriceRole
    # Lines below the heading; negative above it.
    line: int
    in_price_element: bool
    emphasised: bool
    labelled: bool
    # How many characters of its line are not money, divided by the line's number of amounts.
    prose: int
    # Its element holds nothing else.
    set_apart: bool
    # Some word stands before it, whether or not that word is understood.
    introduced: bool
    starting_at: bool
    ends_range: bool
    evidence: str
    box: Box

    @property
    def is_beside_name(self) -> bool:
        return -_BESIDE_LINES // 2 <= self.line <= _BESIDE_LINES

    @property
    def possible_currencies(self) -> tuple[str, ...]:
        return SIGNS.get(self.sign, ())


class Scan:
    """The lines that follow a heading, or another `start`. They are read only on demand."""

    def __init__(
        self, document: Document, heading: LexborNode | None, start: LexborNode | None = None
    ) -> None:
        self.document = document
        self.heading = heading
        self.inspector = ElementInspector(document, heading)
        self._unread = visible_lines(document.body, start or heading)
        self.lines: list[Line] = []
        self._mentions: list[PriceMention] = []
        self._lines_classified = 0
        # The line from which other products' prices follow.
        self._others_from: int | None = None

    @property
    def mentions(self) -> list[PriceMention]:
        """The amounts on the lines read so far. Classifying them is slow, so it is done lazily."""
        while self._lines_classified < len(self.lines) and len(self._mentions) < _MAX_MENTIONS:
            number = self._lines_classified
            self._lines_classified += 1
            if _DIGIT.search(self.lines[number].text):
                self._mentions += self._mentions_on(self.lines, number)
        return self._mentions

    def read_line(self) -> bool:
        """Read one more line. False when there is none worth reading."""
        line = next(self._unread, None) if len(self._mentions) < _MAX_MENTIONS else None
        if line is None:
            return False
        number = len(self.lines)
        if number and self._others_from is None and self._begins_other_products(line):
            self._others_from = number
        self.lines.append(line)
        return True

    def read_to(self, count: int) -> None:
        while len(self.lines) < count and self.read_line():
            pass

    def read_above(self) -> None:
        """Add the amounts just above the heading, where some layouts put the price."""
        if self.heading is None or (start := _a_little_before(self.heading)) is None:
            return
        inside = {node.mem_id for node in islice(self.heading.traverse(include_text=True), 50)}
        above: list[Line] = []
        for line in islice(visible_lines(self.document.body, start), 120):
            if any(run.node.mem_id in inside for run in line.runs):
                break
            above.append(line)
        else:
            return
        numbers = range(-min(len(above), _LINES_ABOVE), 0)
        self.mentions[:0] = [s for number in numbers for s in self._mentions_on(above, number)]

    @property
    def own_line_count(self) -> int:
        """How many of the lines read so far come before any heading of other products."""
        return self._others_from or len(self.lines)

    @property
    def has_left_product(self) -> bool:
        """Whether the amounts have been other products' for so long that the box must be past."""
        last = self.mentions[-_GRID_MENTIONS:]
        if len(last) < _GRID_MENTIONS or any(s.role is not PriceRole.OTHER_PRODUCT for s in last):
            return False
        # One banner can hold as many amounts as a row of cards.
        return len({s.line for s in last}) > 1

    def _begins_other_products(self, line: Line) -> bool:
        if _announces_other_products(line):
            return True
        # Where a sold-out product shows no price, the next heading brings its substitutes.
        if line.runs[0].box.tag not in ("h2", "h3", "h4") or self.mentions:
            return False
        return any(has_stem("shops.sold-out", above.text[:60]) for above in self.lines[-4:])

    def _mentions_on(self, lines: list[Line], number: int) -> Iterator[PriceMention]:
        line, text = lines[number], lines[number].text
        if len(text) > _MAX_LINE_LENGTH:
            return
        locale, previous = self.document.locale, _line_that_labels(lines, number)
        if signed := find_money(text, locale):
            found = [*_sharing_its_sign(text, signed[0], locale), *signed]
        elif not (found := _bare_amounts(line, previous, locale)):
            return
        prose = (len(text) - sum(money.end - money.start for money in found)) // (len(found) or 1)
        if prose > _MAX_PROSE:
            return
        for index, money in enumerate(found[:6]):
            if not money.amount:
                continue
            start = found[index - 1].end if index else 0
            end = found[index + 1].start if index + 1 < len(found) else len(text)
            before = text[start : money.start][-45:].lower()
            after = text[money.end : end][:40].lower()
            ends_range = bool(index and anywhere("shops.range-joiner").fullmatch(before))
            if not index and not before:
                before = _as_label(previous)
            yield self._mention(line, number, money, (before, after), prose, ends_range)

    def _mention(
        self,
        line: Line,
        number: int,
        money: Money,
        words: tuple[str, str],
        prose: int,
        ends_range: bool,
    ) -> PriceMention:
        before, after = words
        digit = _DIGIT.search(line.text, money.start)
        run = line.run_at(digit.start() if digit else money.start)
        is_other = self._others_from is not None and number >= self._others_from
        surroundings = Surroundings(elsewhere=True) if is_other else self.inspector.inspect(run)
        # Styling sets an element of its own apart from the words beside it.
        is_alone = len((run.node.text_content or "").strip()) <= money.end - money.start
        if is_alone and (money.start == 0 or prose <= _LABEL_LENGTH):
            prose = min(prose, _SET_APART)
        role = role_of("" if ends_range else before, after, surroundings)
        # "Versandkostenfrei" on the line above a price is a slogan, not its label.
        is_slogan = money.start == 0 and surroundings.in_price_element and ":" not in before
        if role is PriceRole.CHARGE and is_slogan:
            role = role_of("", after, surroundings)
        return PriceMention(
            amount=money.amount,
            currency=money.currency,
            sign=money.sign,
            role=role,
            line=number,
            in_price_element=surroundings.in_price_element,
            emphasised=surroundings.emphasised,
            labelled=bool(before) and _is_price_label(before, money.start > 0),
            prose=prose,
            set_apart=is_alone,
            introduced=money.start > 0 and any(map(str.isalpha, before)),
            starting_at=bool(before and has_stem("shops.from-before", before)),
            ends_range=ends_range,
            evidence=excerpt(line.text, money.start, money.end),
            box=run.box,
        )


def _is_price_label(before: str, on_its_line: bool) -> bool:
    """Whether the words before an amount are like "Price", or are those of its buy button."""
    words = before[-24:]
    return bool(has_stem("shops.price", words) or (on_its_line and has_stem("shops.buy", words)))


def _line_that_labels(lines: list[Line], number: int) -> Line | None:
    """The line before, unless it shares a smaller box with an earlier amount, as its caption."""
    place = number % len(lines)
    if place > 1 and _DIGIT.search(lines[place - 2].text):
        earlier, previous, own = (line.runs[0].box for line in lines[place - 2 : place + 1])
        if previous.shared_with(earlier).depth > previous.shared_with(own).depth:
            return None
    return lines[place - 1] if place else None


def _as_label(line: Line | None) -> str:
    """A short line just above an amount is its label, as in a table of two columns."""
    if line is None or len(line.text) > _LABEL_LENGTH or _DIGIT.search(line.text):
        return ""
    text = line.text.lower()
    # "Free delivery" above a price is a slogan, whereas "Delivery:" is a label.
    is_label = text.endswith((":", "：")) or " " not in text or has_stem("shops.price", text)
    is_label = is_label or bool(anywhere("shops.members-caption").fullmatch(text))
    return f"{text} " if is_label and line.heading_level != 1 else ""


def _announces_other_products(line: Line) -> bool:
    if not 3 < len(line.text) < 60 or not has_stem("shops.other-products", line.text):
        return False
    # A link or a tab only points to them.
    return not line.runs[0].box.is_within(("a", "button", "li"), 3)


def _a_little_before(heading: LexborNode) -> LexborNode | None:
    """The start of the few small elements that come before the heading in its own column."""
    start, taken = None, 0
    for element in islice(lineage(heading), 4):
        sibling = element.prev
        while sibling is not None:
            if sibling.is_element_node:
                taken += 1
                if taken > 8 or sibling.tag in ("header", "nav") or not has_at_most(sibling, 80):
                    return start
                start = sibling
            sibling = sibling.prev
    return start


def _sharing_its_sign(text: str, signed: Money, locale: PageLocale) -> list[Money]:
    """The first amount of "10,00 – 25,00 €" or "statt 4.50 CHF 2.25", where one sign serves two."""
    if text[signed.start].isdigit() and (start := _RANGE_START.fullmatch(text, 0, signed.start)):
        span, low, high = start.span(1), signed.amount / 20, signed.amount
    elif (former := _FORMER_AMOUNT.fullmatch(text, 0, signed.start)) and has_stem(
        "shops.list-before", former[1]
    ):
        span, low, high = former.span(2), signed.amount, signed.amount * 10
    else:
        return []
    amount = parse_amount(text[slice(*span)], locale, signed.currency)
    is_plausible = amount is not None and low < amount < high
    return [Money(amount, signed.currency, signed.sign, *span)] if amount and is_plausible else []


def _bare_amounts(line: Line, previous: Line | None, locale: PageLocale) -> list[Money]:
    """Prices whose currency is drawn by a style sheet or an icon."""
    if len(line.text) > _MAX_UNSIGNED_LINE_LENGTH:
        return []
    if (pence := _PENCE.fullmatch(line.text)) and local_currency(locale) == "GBP":
        return [Money(Decimal(pence[1]).scaleb(-2), "GBP", "£", *pence.span())]
    whole = _WHOLE_LINE.fullmatch(line.text)
    if whole and _is_marked_as_price(whole[1], line, previous):
        spans = [whole.span(1)]
    else:
        spans = list(_marked_numbers(line))
    amounts = ((parse_amount(line.text[slice(*span)], locale), span) for span in spans)
    return [Money(amount, None, "", *span) for amount, span in amounts if amount]


def _is_marked_as_price(digits: str, line: Line, previous: Line | None) -> bool:
    if not _LOOKS_LIKE_AN_AMOUNT.search(digits):
        # A short whole number could be a count, so its own element must be named as a price.
        return _is_in_price_element(line.runs[-1].box, depth=1)
    label = previous.text if previous and len(previous.text) < 20 else ""
    is_labelled = has_stem("shops.price", f"{label} {line.text}")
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
    return any(has_word("shops.currency-icon-class", names_of(icon)) for icon in icons)
