"""Reads the lines around a heading, and notes each amount on them."""

import re
from collections.abc import Iterator
from decimal import Decimal
from functools import cached_property
from itertools import islice
from typing import NamedTuple

from selectolax.lexbor import LexborNode

from pipeline_defs.extraction.buy_box.controls import cart_controls
from pipeline_defs.extraction.buy_box.roles import Role, Surroundings, role_of
from pipeline_defs.extraction.buy_box.surroundings import Surveyor, has_at_most
from pipeline_defs.extraction.buy_box.unsigned import bare_amounts, sharing_its_sign
from pipeline_defs.extraction.currencies import SIGNS
from pipeline_defs.extraction.document import Document
from pipeline_defs.extraction.lexicon import anywhere, stems
from pipeline_defs.extraction.lines import Box, Line, box_of, visible_lines
from pipeline_defs.extraction.money import Money, find_money
from pipeline_defs.extraction.text import excerpt
from pipeline_defs.extraction.visibility import lineage

_DIGIT = re.compile(r"\d")
# A longer line is a paragraph, and its amounts are not prices.
_MAX_LINE_LENGTH = 260
_MAX_SIGHTINGS = 24
_LABEL_LENGTH = 32
_LINES_ABOVE = 8
_BESIDE_LINES = 4
_GRID_SIGHTINGS = 5
_SET_APART = 12
_MAX_PROSE = 160


class Sighting(NamedTuple):
    """An amount that the page shows."""

    amount: Decimal
    currency: str | None
    sign: str
    role: Role
    # Lines below the heading; negative above it.
    line: int
    in_price_element: bool
    emphasised: bool
    labelled: bool
    # Its share of its line's characters that are not money.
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
    """The lines that follow a heading, or another `start`, read no further than is asked for."""

    def __init__(
        self, document: Document, heading: LexborNode | None, start: LexborNode | None = None
    ) -> None:
        self.document = document
        self._heading = heading
        self.surveyor = Surveyor(document, heading)
        self._unread = visible_lines(document.body, start or heading)
        self.lines: list[Line] = []
        self._sightings: list[Sighting] = []
        self._lines_judged = 0
        # The line from which other products' prices follow.
        self._others_from: int | None = None

    @property
    def sightings(self) -> list[Sighting]:
        """The amounts on the lines read so far. Judging them is dear, so it waits until now."""
        while self._lines_judged < len(self.lines) and len(self._sightings) < _MAX_SIGHTINGS:
            number = self._lines_judged
            self._lines_judged += 1
            if _DIGIT.search(self.lines[number].text):
                self._sightings += self._sightings_on(self.lines, number)
        return self._sightings

    def read_line(self) -> bool:
        """Read one more line. False when there is none worth reading."""
        line = next(self._unread, None) if len(self._sightings) < _MAX_SIGHTINGS else None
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
        """Some layouts put the price just above the name."""
        if self._heading is None or (start := _a_little_before(self._heading)) is None:
            return
        inside = {node.mem_id for node in islice(self._heading.traverse(include_text=True), 50)}
        above: list[Line] = []
        for line in islice(visible_lines(self.document.body, start), 120):
            if any(run.node.mem_id in inside for run in line.runs):
                break
            above.append(line)
        else:
            return
        numbers = range(-min(len(above), _LINES_ABOVE), 0)
        self.sightings[:0] = [s for number in numbers for s in self._sightings_on(above, number)]

    @cached_property
    def has_cart_control(self) -> bool:
        """Whether something near the heading puts this product, and not another, in the cart."""
        around = list(islice(lineage(self._heading), 5)) if self._heading is not None else []
        scope = around[-1] if len(around) == 5 else self.document.body
        controls = (box_of(control, self.document.body) for control in cart_controls(scope))
        return not all(map(self.surveyor.is_elsewhere, controls))

    @property
    def own_line_count(self) -> int:
        """How many of the lines read so far come before any heading of other products."""
        return self._others_from or len(self.lines)

    @property
    def has_left_product(self) -> bool:
        """Whether the amounts have been other products' for so long that the box must be past."""
        last = self.sightings[-_GRID_SIGHTINGS:]
        if len(last) < _GRID_SIGHTINGS or any(s.role is not Role.OTHER_PRODUCT for s in last):
            return False
        # One banner can hold as many amounts as a row of cards.
        return len({s.line for s in last}) > 1

    def _begins_other_products(self, line: Line) -> bool:
        if _announces_other_products(line):
            return True
        # Where a sold-out product shows no price, the next heading brings its substitutes.
        if line.runs[0].box.tag not in ("h2", "h3", "h4") or self.sightings:
            return False
        return any(
            stems("shops.sold-out").search(above.text[:60].lower()) for above in self.lines[-4:]
        )

    def _sightings_on(self, lines: list[Line], number: int) -> Iterator[Sighting]:
        line, text = lines[number], lines[number].text
        if len(text) > _MAX_LINE_LENGTH:
            return
        locale, previous = self.document.locale, _line_that_labels(lines, number)
        if found := find_money(text, locale):
            found[:0] = sharing_its_sign(text, found[0], locale)
        elif not (found := bare_amounts(line, previous, locale)):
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
            yield self._sighting(line, number, money, (before, after), prose, ends_range)

    def _sighting(
        self,
        line: Line,
        number: int,
        money: Money,
        words: tuple[str, str],
        prose: int,
        ends_range: bool,
    ) -> Sighting:
        before, after = words
        digit = _DIGIT.search(line.text, money.start)
        run = line.run_at(digit.start() if digit else money.start)
        is_other = self._others_from is not None and number >= self._others_from
        surroundings = Surroundings(elsewhere=True) if is_other else self.surveyor.survey(run)
        # Styling sets an element of its own apart from the words beside it.
        is_alone = len((run.node.text_content or "").strip()) <= money.end - money.start
        if is_alone and (money.start == 0 or prose <= _LABEL_LENGTH):
            prose = min(prose, _SET_APART)
        role = role_of("" if ends_range else before, after, surroundings)
        # "Versandkostenfrei" on the line above a price is a boast, not its label.
        is_boast = money.start == 0 and surroundings.in_price_element and ":" not in before
        if role is Role.CHARGE and is_boast:
            role = role_of("", after, surroundings)
        return Sighting(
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
            starting_at=bool(before and stems("shops.from-before").search(before)),
            ends_range=ends_range,
            evidence=excerpt(line.text, money.start, money.end),
            box=run.box,
        )


def _is_price_label(before: str, on_its_line: bool) -> bool:
    """The words of a buy button label the amount that is on the button too."""
    words = before[-24:]
    return bool(
        stems("shops.price").search(words) or (on_its_line and stems("shops.buy").search(words))
    )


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
    # "Free delivery" above a price is a boast, where "Delivery:" is a label.
    is_label = text.endswith((":", "：")) or " " not in text or stems("shops.price").search(text)
    is_label = is_label or anywhere("shops.members-caption").fullmatch(text)
    return f"{text} " if is_label and line.heading_level != 1 else ""


def _announces_other_products(line: Line) -> bool:
    if not 3 < len(line.text) < 60 or not stems("shops.other-products").search(line.text.lower()):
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
