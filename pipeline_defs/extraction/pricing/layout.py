"""Indexes a page's structure for the models: labels, cards, and prices that are styled alike.

A label is a piece of text that could name a price. A price's siblings are the candidates with the
same style, which usually come from the other cards or rows of one template.
"""

import re
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property
from itertools import takewhile

from pipeline_defs.extraction.document import Document
from pipeline_defs.extraction.lexicon import any_of, has_word, words
from pipeline_defs.extraction.lines import Box, Line
from pipeline_defs.extraction.pricing.candidates import Candidate, Origin
from pipeline_defs.extraction.pricing.prices import prices_of
from pipeline_defs.extraction.pricing.tables import cell_of
from pipeline_defs.extraction.text import squashed

_MAX_LENGTH = 110
_MAX_RUNS = 6
_MAX_AMOUNTS = 8
_SEPARATOR = re.compile(r"[:：](?!\d)| [-–—|·•=] | ?[(（]|[.!?] ")
_LEADING = re.compile(
    r"(?:/ ?[a-z]+ (?=[A-Z])|[\W_]*\d{1,2}[.)] ?(?=[^\W\d])"
    r"|[^\w(\[¿]+|(?:and|or|for|the) (?=[A-Z\d]))*"
)
_TRAILING = re.compile(
    rf"(?:(?<=\s)(?:{any_of('terms.starting')}|{any_of('plans.lead-in')})\b|[^\w)\]）+%])+$"
)
_CAPITALISED = re.compile(r"(?<!\w)[A-Z][\w+-]+(?: [A-Z\d][\w+-]*){0,3}")
_LINES_ABOVE = 9
_LINES_BELOW = 4
_HEADINGS_ABOVE = 3
_OPENING_LINES = 4
_LEVELS = 12
_MAX_CARD_LINES = 30
_PICTURE_WORD = re.compile(r"\b(?:logo|icon|image)\b", re.IGNORECASE)
_TITLE_SEPARATOR = re.compile(r" [-–—•·»/] | ?[|｜] ?|: ")


class Part(StrEnum):
    """Which part of its line a label is."""

    WHOLE = "whole"
    BEFORE_AMOUNT = "before_amount"
    AFTER_AMOUNT = "after_amount"
    ELEMENT = "element"
    OPENING = "opening"
    CAPITALISED = "capitalised"
    # Not on a line: what the site calls itself, which names a price that nothing else does.
    SITE = "site"
    # Not on a line either: the description of a logo.
    PICTURE = "picture"


@dataclass(frozen=True, slots=True, eq=False)
class Label:
    """A piece of text that could name a price."""

    line: Line
    box: Box
    part: Part
    start: int
    text: str


def labels_on(line: Line, amounts: list[Candidate]) -> list[Label]:
    """The labels on a line. `amounts` are those written on it, which no label may contain."""
    found: dict[str, Label] = {}
    for part, start, end in _spans(line, amounts[:_MAX_AMOUNTS]):
        if end - start > _MAX_LENGTH or any(a.start < end and start < a.end for a in amounts[:20]):
            continue
        start += len(_LEADING.match(line.text, start, end)[0])  # type: ignore[index]
        text = line.text[start:end]
        if trailing := _TRAILING.search(f" {text.lower()}"):
            text = text[: max(0, trailing.start() - 1)]
        text = text.replace("( ", "(").replace(" )", ")")
        if text:
            found.setdefault(text, Label(line, line.run_at(start).box, part, start, text))
    return list(found.values())


def _spans(line: Line, amounts: list[Candidate]) -> Iterator[tuple[Part, int, int]]:
    text = line.text
    yield Part.WHOLE, 0, len(text)
    previous_end = 0
    for amount in amounts:
        yield Part.BEFORE_AMOUNT, amount.start - len(amount.before), amount.start
        yield Part.BEFORE_AMOUNT, previous_end, amount.start
        yield Part.AFTER_AMOUNT, amount.end, amount.end + len(amount.after)
        previous_end = amount.end
    if len(line.runs) > 1:
        for run, piece in list(line.pieces())[:_MAX_RUNS]:
            yield Part.ELEMENT, run.start, run.start + len(piece)
    if separator := _SEPARATOR.search(text, 2, _MAX_LENGTH):
        yield Part.OPENING, 0, separator.start()
    for amount in amounts:
        names = list(_CAPITALISED.finditer(text, amount.start - len(amount.before), amount.start))
        if names and len(amount.before.split()) > 2 and amount.after.strip():
            yield Part.CAPITALISED, *names[-1].span()


class PageLayout:
    """A page's candidates and lines, grouped by style."""

    def __init__(self, document: Document) -> None:
        self.document = document
        self.prices = prices_of(document)
        self.page = document.page
        self.candidates = self.prices.candidates
        self.texts = Counter(line.text.casefold() for line in self.page.lines)
        self._siblings: dict[Hashable, list[Candidate]] = defaultdict(list)
        self._sibling_numbers: dict[Hashable, list[int]] = defaultdict(list)
        for candidate in self.candidates:
            self._siblings[candidate.box.style].append(candidate)
            self._sibling_numbers[candidate.box.style].append(candidate.line.index)
        self._lines_by_style: dict[Hashable, list[Line]] = defaultdict(list)
        self._line_numbers: dict[Hashable, list[int]] = defaultdict(list)
        for line in self.page.lines:
            for style in {run.box.style for run in line.runs[:6]}:
                self._lines_by_style[style].append(line)
                self._line_numbers[style].append(line.index)
        # How each line starts, in lower case.
        self.openings = [line.text[:60].lower() for line in self.page.lines]
        self._cards: dict[Candidate, Box] = {}
        self._labels: dict[Line, list[Label]] = {}

    def siblings(self, price: Candidate) -> list[Candidate]:
        """The candidates that are styled like this one, itself included."""
        return self._siblings[price.box.style]

    def lines_like(self, box: Box) -> list[Line]:
        """The lines with text that is styled like this box's."""
        return self._lines_by_style[box.style]

    def card_of(self, price: Candidate) -> Box:
        """The largest box around a price that holds none of its siblings from other lines."""
        if price not in self._cards:
            own = self.siblings_in(price, price.box.span)
            boxes = price.box.lineage(_LEVELS)
            alone = takewhile(lambda box: self.siblings_in(price, box.span) <= own, boxes)
            self._cards[price] = [price.box, *alone][-1]
        return self._cards[price]

    def sibling_line_numbers(self, price: Candidate) -> list[int]:
        return self._sibling_numbers[price.box.style]

    def siblings_in(self, price: Candidate, span: range) -> int:
        """How many of a price's siblings are on these lines."""
        return count_in(self.sibling_line_numbers(price), span)

    def line_numbers_like(self, box: Box) -> list[int]:
        return self._line_numbers[box.style]

    def lines_like_in(self, box: Box, span: range) -> int:
        """How many of these lines have text that is styled like this box's."""
        return count_in(self.line_numbers_like(box), span)

    def labels_for(self, price: Candidate) -> list[Label]:
        """The labels on nearby lines, on headings above, and at the top of each enclosing box."""
        page, line = self.page, price.line
        if price.origin is Origin.MARKUP:
            return [Label(line, price.box, Part.WHOLE, 0, line.text)]
        lines = [line, *page.before(line, _LINES_ABOVE), *page.after(line, _LINES_BELOW)]
        lines += page.headings_before(line, _HEADINGS_ABOVE)
        cell = cell_of(price.box)
        heads = [*cell.row_heads[:2], *cell.column_heads] if cell else []
        for box in [*heads, *price.box.lineage(_LEVELS)]:
            lines += page.lines_in(box, _OPENING_LINES)
        lines += self._aligned_lines(price)
        labels = [label for near in dict.fromkeys(lines) for label in self.labels_on(near)]
        if self.site_name:
            labels.append(Label(page.lines[0], page.root, Part.SITE, 0, self.site_name))
        return labels + self._picture_labels(price)

    def labels_on(self, line: Line) -> list[Label]:
        if line not in self._labels:
            self._labels[line] = labels_on(line, self.prices.written.get(line.index, []))
        return self._labels[line]

    @cached_property
    def is_named_for_pricing(self) -> bool:
        names = (self.document.address.path, *_TITLE_SEPARATOR.split(self.document.title or ""))
        return any(len(name) < 40 and has_word("plans.pricing", name) for name in names)

    @cached_property
    def site_name(self) -> str:
        """The part of the title that is most like the site's address."""
        host = squashed(self.document.address.hostname or "")
        parts = _TITLE_SEPARATOR.split(self.document.title or "")
        parts = [
            part for part in parts if part and not words("plans.pricing").fullmatch(part.lower())
        ]
        return min(parts, key=lambda part: (squashed(part) not in host, len(part)), default="")[:60]

    def _picture_labels(self, price: Candidate) -> list[Label]:
        card = self.card_of(price)
        picture = card.node.css_first("img[alt]") if len(card.span) < _MAX_CARD_LINES else None
        name = _PICTURE_WORD.sub("", (picture and picture.attrs.get("alt")) or "").strip()
        line = self.page.lines[card.span.start]
        return [Label(line, card, Part.PICTURE, 0, name)] if 1 < len(name) < 40 else []

    def _aligned_lines(self, price: Candidate) -> list[Line]:
        """Where one row has all the names and another all the prices: the lines in its column."""
        siblings = self.siblings(price)
        if not 1 < len(siblings) < _LEVELS:
            return []
        rank = siblings.index(price)
        above = self.page.before(siblings[0].line, 4 * len(siblings))
        alike = (self.lines_like(line.runs[0].box) for line in above)
        return [lines[rank] for lines in alike if len(lines) == len(siblings)]


def count_in(numbers: list[int], span: range) -> int:
    """How many of these sorted numbers are in the span."""
    return bisect_left(numbers, span.stop) - bisect_left(numbers, span.start)
