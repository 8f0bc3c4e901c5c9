"""Finds where a page writes the names in an answer, and which of them each amount belongs to.

An amount belongs to the name that is nearest to it. Nearness is read from the layout alone: the
smallest box that holds both, the amount's own line, and the headings of its row and column.
"""

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

from pipeline_defs.extraction.assisted.scene import Scene
from pipeline_defs.extraction.candidates import Candidate
from pipeline_defs.extraction.lines import Box, Line
from pipeline_defs.extraction.tables import cell_of

_MAX_LINES_AWAY = 150
_MAX_LABELS_WEIGHED = 12
_MAX_COLUMNS = 12
_MAX_TITLE_WORDS = 12
# "Pro+" is not "Pro". Scripts that have no spaces are compared a character at a time.
_WORD = re.compile(r"[\u0e00-\u0e7f\u3040-\u9fff]|\d+|[^\W\d_\u0e00-\u0e7f\u3040-\u9fff]+\+?")

Words = tuple[str, ...]


@dataclass(frozen=True, slots=True)
class Label:
    """A stretch of a line that writes a name, or a part of one."""

    line: Line
    start: int
    end: int
    words: Words
    # It heads its line. "Everything in Basic" only mentions a name.
    is_title: bool

    @property
    def text(self) -> str:
        return self.line.text[self.start : self.end]

    @property
    def box(self) -> Box:
        return self.line.run_at(self.start).box


class Distance(NamedTuple):
    """From an amount to a label. The fields are compared in this order."""

    negative_depth: int
    is_off_line: bool
    is_mention: bool
    is_on_wrong_side: bool
    lines: int
    characters: int


def words_of(text: str) -> Words:
    return tuple(_stem(word) for word in _WORD.findall(text))


def _stem(word: str) -> str:
    return word.casefold().removesuffix("s") if len(word) > 3 else word.casefold()


class Labels:
    def __init__(self, scene: Scene, names: Collection[str]) -> None:
        self._scene = scene
        self._words = {name: words_of(name) for name in names}
        self._of: dict[str, list[Label]] = {name: [] for name in names}
        wanted = {word for words in self._words.values() for word in words}
        for line in scene.page.lines:
            if not wanted.isdisjoint(words_of(line.text)):
                for name, label in self._on_line(line):
                    self._of[name].append(label)
        for name, found in self._of.items():
            self._of[name] = self._best(name, found)
        self._nearest = cache(self._by_distance)
        self._heads = cache(self._head_boxes)
        self._names_follow = cache(self._do_names_follow)
        self._all = sorted({x for found in self._of.values() for x in found}, key=_position)
        self._written = sorted(scene.prices.written)
        self._columns = self._header_rows()

    def of(self, name: str) -> list[Label]:
        return self._of[name]

    def naming(self, price: Candidate, name: str) -> list[Label]:
        """The labels by which a name is the amount's own, nearest first. Empty if it is not."""
        ours = self._nearest(price, name)
        covered = {word for _, label in ours for word in label.words}
        if price.line.index in self._scene.other_products:
            ours = [pair for pair in ours if pair[1].line.index in self._scene.other_products]
        if not ours or 2 * len(covered) < len(set(self._words[name])):
            return []
        rivals = (other for other, words in self._words.items() if words != self._words[name])
        if any(self._is_nearer(price, other, name) for other in rivals):
            return []
        labels = list({label.words: label for _, label in reversed(ours)}.values())
        labels.sort(key=lambda label: self._distance(price, label))
        return [] if self._has_nearer_twin(price, labels[0], name) else labels

    def _on_line(self, line: Line) -> Iterator[tuple[str, Label]]:
        """Each longest run of a name's words, outside the line's amounts."""
        text = line.text
        amounts = self._scene.prices.written.get(line.index, [])
        inside = {at for price in amounts for at in range(price.start, price.end)}
        tokens = [found for found in _WORD.finditer(text) if found.start() not in inside]
        stems = [_stem(token[0]) for token in tokens]
        present = set(stems)
        for name, words in self._words.items():
            if present.isdisjoint(words):
                continue
            start = 0
            for end, stem in enumerate([*stems, ""]):
                if stem in words and stem not in stems[start:end]:
                    continue
                if part := tuple(stems[start:end]):
                    is_short = len(stems) <= _MAX_TITLE_WORDS and line.heading_level
                    is_title = 2 * len(part) > len(stems) or (not start and len(stems) < 3)
                    span = tokens[start].start(), tokens[end - 1].end()
                    yield name, Label(line, *span, part, bool(is_title or is_short))
                start = end + (stem not in words)

    def _best(self, name: str, found: list[Label]) -> list[Label]:
        """A name that the page sets as a title is not pieced together from other lines."""
        written = self._scene.prices.written
        whole = [label for label in found if set(label.words) == set(self._words[name])]
        if any(x.is_title and x.line.index not in self._scene.asides for x in whole):
            return [label for label in whole if label.is_title or label.line.index in written]
        return [
            label
            for label in found
            if label.is_title
            or label.line.index in written
            or 2 * len(label.words) >= len(self._words[name])
        ]

    def _by_distance(self, price: Candidate, name: str) -> list[tuple[Distance, Label]]:
        found = self._of[name]
        place = bisect_left(found, _position(price), key=_position)
        near = found[max(0, place - _MAX_LABELS_WEIGHED) : place + _MAX_LABELS_WEIGHED]
        weighed = [
            (self._distance(price, label), label)
            for label in near
            if abs(label.line.index - price.line.index) <= _MAX_LINES_AWAY
            or label.line.heading_level
            or any(head.holds(label.box) for head in self._heads(price))
        ]
        return sorted(weighed, key=lambda pair: pair[0])

    def _is_nearer(self, price: Candidate, rival: str, name: str) -> bool:
        """Two names are told apart by the words that they do not share."""

        def nearest(one: str, other: str) -> Distance | None:
            shared = set(self._words[other])
            labels = self._nearest(price, one)
            own = (distance for distance, label in labels if not shared.issuperset(label.words))
            theirs = {(label.line, label.start) for _, label in self._nearest(price, other)}
            apart = (distance for distance, x in labels if (x.line, x.start) not in theirs)
            return next(own, None) or next(apart, None)

        theirs = nearest(rival, name)
        if theirs is None:
            return False
        ours = nearest(name, rival)
        return theirs < ours if ours else theirs <= self._nearest(price, name)[0][0]

    def _has_nearer_twin(self, price: Candidate, label: Label, name: str) -> bool:
        """The answer may leave a plan out, but the page sets its name as it sets this one."""
        scene, line = self._scene, label.line
        if not label.is_title or line is price.line or line.index in scene.prices.written:
            return False
        alike = scene.lines_by_path[scene.path_of(line.box)]
        place = bisect_left(alike, price.line.index, key=lambda each: each.index)
        for twin in alike[max(0, place - 2) : place + 2]:
            first, last = sorted((twin.index, line.index))
            is_parted = any(index in scene.prices.written for index in range(first + 1, last))
            is_name = twin.heading_level or twin.box.marks.strip()
            is_other = set(words_of(twin.text)).isdisjoint(self._words[name])
            if is_parted and is_name and is_other and twin.index not in scene.prices.written:
                as_label = Label(twin, 0, len(twin.text), (), True)
                if self._distance(price, as_label) < self._distance(price, label):
                    return True
        return False

    def _distance(self, price: Candidate, label: Label) -> Distance:
        box = label.box
        for head, cell in self._heads(price).items():
            if head.holds(box):
                return Distance(-cell.depth, True, not label.is_title, True, _MAX_LINES_AWAY, 0)
        shared, is_on_line = price.box.shared_with(box), label.line is price.line
        is_after = _position(label) > _position(price)
        return Distance(
            -shared.depth,
            not is_on_line,
            not (label.is_title or is_on_line),
            is_after != self._names_follow(range(0) if is_on_line else shared.span, price.line),
            abs(label.line.index - price.line.index),
            abs(label.start - price.start) if is_on_line else 0,
        )

    def _do_names_follow(self, span: range, line: Line) -> bool:
        """Whether these lines, or else the one line, open with an amount and end with a name."""
        span = span or range(line.index, line.index + 1)

        def ends(spots: list[Label] | list[Candidate]) -> list[tuple[int, int]]:
            first, stop = (
                bisect_left(spots, (at, 0), key=_position) for at in (span.start, span.stop)
            )
            return [_position(spots[first]), _position(spots[stop - 1])] if first < stop else []

        names, amounts = ends(self._all), ends(self._scene.prices.candidates)
        return bool(names and amounts) and amounts[0] < names[0] and amounts[1] < names[1]

    def _header_rows(self) -> list[Box]:
        """Rows of boxes with names and no amounts: the head of a table, or a strip of tabs."""
        rows: dict[Box, dict[Box, Words]] = defaultdict(dict)
        for label in (label for label in self._all if label.is_title):
            for box in label.box.lineage(6):
                if box.parent and len(box.parent.children) <= _MAX_COLUMNS and len(box.span) < 8:
                    rows[box.parent].setdefault(box, label.words)
        named = (row for row, cells in rows.items() if len(set(cells.values())) > 1)
        return [row for row in named if not self._is_priced(row)]

    def _head_boxes(self, price: Candidate) -> dict[Box, Box]:
        """Each box that heads the amount's row or column, with the cell that it heads."""
        if cell := cell_of(price.box):
            row_heads = (head for head in cell.row_heads if not self._is_priced(head))
            return dict.fromkeys((*row_heads, *cell.column_heads), cell.box)
        for header in reversed(self._columns):
            if 0 <= price.line.index - header.span.stop < _MAX_LINES_AWAY:
                for box in price.box.lineage(8):
                    row = box.parent.children if box.parent else []
                    if (
                        len(row) == len(header.children)
                        and sum(map(self._is_priced, row)) > 1
                        and box.span.start >= header.span.stop
                    ):
                        return {header.children[row.index(box)]: box}
        return {}

    def _is_priced(self, box: Box) -> bool:
        written = self._written
        return bisect_left(written, box.span.start) < bisect_left(written, box.span.stop)


def _position(spot: Label | Candidate) -> tuple[int, int]:
    return spot.line.index, spot.start
