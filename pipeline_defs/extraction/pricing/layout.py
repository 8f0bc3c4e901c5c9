"""How a page's candidate prices and labels stand to each other: which are siblings, which near."""

import re
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Hashable
from functools import cached_property, lru_cache

from pipeline_defs.extraction.candidates import Candidate, Origin
from pipeline_defs.extraction.document import Document
from pipeline_defs.extraction.lexicon import words
from pipeline_defs.extraction.lines import Box, Line
from pipeline_defs.extraction.names import squashed
from pipeline_defs.extraction.prices import prices_of
from pipeline_defs.extraction.pricing.labels import Label, Part, labels_on
from pipeline_defs.extraction.tables import cell_of

_LINES_ABOVE = 9
_LINES_BELOW = 4
_HEADINGS_ABOVE = 3
_OPENING_LINES = 4
_LEVELS = 12
_MAX_CARD_LINES = 30
_PICTURE_WORD = re.compile(r"\b(?:logo|icon|image)\b", re.IGNORECASE)
_TITLE_SEPARATOR = re.compile(r" [-–—•·»/] | ?[|｜] ?|: ")


class Layout:
    def __init__(self, document: Document) -> None:
        self.document = document
        self.prices = prices_of(document)
        self.page = document.page
        self.candidates = self.prices.candidates
        self.texts = Counter(line.text.casefold() for line in self.page.lines)
        self._siblings: dict[Hashable, list[Candidate]] = defaultdict(list)
        for candidate in self.candidates:
            self._siblings[style_of(candidate.box)].append(candidate)
        self._lines_by_style: dict[Hashable, list[Line]] = defaultdict(list)
        for line in self.page.lines:
            for style in {style_of(run.box) for run in line.runs[:6]}:
                self._lines_by_style[style].append(line)
        self._labels: dict[Line, list[Label]] = {}

    def siblings(self, price: Candidate) -> list[Candidate]:
        """The candidates that are set like this one, itself included."""
        return self._siblings[style_of(price.box)]

    def lines_like(self, box: Box) -> list[Line]:
        """The lines with text that is set like this box's."""
        return self._lines_by_style[style_of(box)]

    def card_of(self, price: Candidate) -> Box:
        """The largest box around a price that holds none of its siblings from other lines."""
        card = price.box
        for box in price.box.lineage(_LEVELS):
            if self.siblings_in(price, box.span) > self.siblings_in(price, card.span):
                break
            card = box
        return card

    def siblings_in(self, price: Candidate, span: range) -> int:
        siblings = self.siblings(price)
        first, last = (
            bisect_left(siblings, index, key=lambda sibling: sibling.line.index)
            for index in (span.start, span.stop)
        )
        return last - first

    def lines_like_in(self, box: Box, span: range) -> int:
        lines = self.lines_like(box)
        first, last = (
            bisect_left(lines, index, key=lambda line: line.index)
            for index in (span.start, span.stop)
        )
        return last - first

    def labels_for(self, price: Candidate) -> list[Label]:
        """Those on nearby lines, on headings above, and at the top of each box around it."""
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
        return any(len(name) < 40 and words("plans.pricing").search(name.lower()) for name in names)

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
        """Where one row has all the names and another all the prices: those in the same place."""
        siblings = self.siblings(price)
        if not 1 < len(siblings) < _LEVELS:
            return []
        rank = siblings.index(price)
        above = self.page.before(siblings[0].line, 4 * len(siblings))
        alike = (self.lines_like(line.runs[0].box) for line in above)
        return [lines[rank] for lines in alike if len(lines) == len(siblings)]


def style_of(box: Box) -> Hashable:
    """Equal for elements that come from one place in a template."""
    parent = box.parent or box
    own, outer = (_first_class(each.attributes.get("class")) for each in (box, parent))
    # With no class to go by, only the depth tells one paragraph from another.
    return box.tag, own, parent.tag, 0 if own else (outer, box.depth)


@lru_cache(maxsize=4096)
def _first_class(classes: str | None) -> str:
    """Site builders number their classes, one for each element."""
    first = (classes or "")[:80].split()[:1]
    return "".join(first).rstrip("0123456789-")
