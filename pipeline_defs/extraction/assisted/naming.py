"""Finds where a page writes the names in Gemini's answer, and which is nearest to each amount.

Nearness comes from the layout alone: the smallest box that holds both, the amount's own line, and
the headings of its row and column.
"""

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

from pipeline_defs.extraction.assisted.fingerprint import PageContext
from pipeline_defs.extraction.lexicon import words
from pipeline_defs.extraction.lines import LINE_INDEX, Box, Line
from pipeline_defs.extraction.pricing.candidates import Candidate
from pipeline_defs.extraction.pricing.tables import cell_of

_MAX_HEADING_WORDS = 12
_MAX_LINE_LENGTH = 8_000
# "Pro+" is not "Pro". Scripts that have no spaces are compared a character at a time.
_WORD = re.compile(r"[\u0e00-\u0e7f\u3040-\u9fff]|\d+|[^\W\d_\u0e00-\u0e7f\u3040-\u9fff]+\+?")

Words = tuple[str, ...]
_MAX_LINES_AWAY = 150
_MAX_LINES_BELOW = 4
_MAX_CHARACTERS_AWAY = 200
_MAX_LABELS_WEIGHED = 12
_MAX_COLUMNS = 12
_MAX_LINES_IN_HEAD = 8


@dataclass(frozen=True, slots=True)
class NameSpan:
    """The part of a line that has a name, or some of its words. Also called a label here."""

    line: Line
    start: int
    end: int
    words: Words
    # The name is the line's subject. "Everything in Basic" only mentions a name.
    is_title: bool

    @property
    def text(self) -> str:
        return self.line.text[self.start : self.end]

    @property
    def box(self) -> Box:
        return self.line.run_at(self.start).box


def words_of(text: str) -> Words:
    return tuple(map(_stem, _WORD.findall(text)))


def key_words(name: str) -> frozenset[str]:
    """The words of a name that the page must have: "Pro" of "Pro plan"."""
    return frozenset(words_of(words("plans.plan").sub(" ", name.lower())) or words_of(name))


def _find_labels(context: PageContext, names: Collection[str]) -> dict[str, list[NameSpan]]:
    """Each name's labels, in the page's order."""
    wanted = {name: words_of(name) for name in names}
    vocabulary = {word for each in wanted.values() for word in each}
    found: dict[str, list[NameSpan]] = {name: [] for name in names}
    for line in context.page.lines:
        if not vocabulary.isdisjoint(words_of(line.text[:_MAX_LINE_LENGTH])):
            for name, label in _on_line(context, line, wanted):
                found[name].append(label)
    return found


def _on_line(
    context: PageContext, line: Line, wanted: Mapping[str, Words]
) -> Iterator[tuple[str, NameSpan]]:
    """The "Pro" within "Pro Max" is no label where the answer has both names."""
    amounts = context.prices.written.get(line.index, [])
    # Nor is the "m" of "€5/m".
    inside = {at for x in amounts for at in range(x.start, x.end + 2 * x.after.startswith("/"))}
    tokens = [
        found
        for found in _WORD.finditer(line.text, 0, _MAX_LINE_LENGTH)
        if found.start() not in inside
    ]
    stems = [_stem(token[0]) for token in tokens]
    present = set(stems)
    names_at = defaultdict(list)
    for name, name_words in wanted.items():
        for span in _runs(stems, name_words) if present.intersection(name_words) else ():
            names_at[span].append(name)
    covered = 0
    for first, stop in sorted(names_at, key=lambda span: (span[0], -span[1])):
        if stop > covered:
            covered, start, end = stop, tokens[first].start(), tokens[stop - 1].end()
            is_title = _is_title(line, start, end, len(stems) - (stop - first))
            label = NameSpan(line, start, end, tuple(stems[first:stop]), is_title)
            yield from ((name, label) for name in names_at[first, stop])


def _runs(stems: list[str], name: Words) -> Iterator[tuple[int, int]]:
    """The longest sequences of words that all belong to the name, in any order."""
    start = 0
    for end, stem in enumerate([*stems, ""]):
        if stems[start:end].count(stem) >= name.count(stem):
            if start < end:
                yield start, end
            start = end + (stem not in name)


def _is_title(line: Line, start: int, end: int, other_words: int) -> bool:
    """It is the whole line, the line's first element, or the start or the bulk of a heading."""
    if other_words > _MAX_HEADING_WORDS or line.text.endswith("?"):
        return False
    rest = words("plans.plan").sub("", f"{line.text[:start]} {line.text[end:]}".lower())
    first_element = next(line.pieces())[1]
    return (
        not (other_words and words_of(rest))
        or words_of(first_element) == words_of(line.text[start:end])
        or bool(line.heading_level and (not start or other_words <= 2))
    )


def _stem(word: str) -> str:
    return word.casefold().removesuffix("s") if len(word) > 3 else word.casefold()


class Distance(NamedTuple):
    """From an amount to a label. The fields are compared in this order."""

    negative_depth: int
    is_off_line: bool
    is_mention: bool
    is_on_wrong_side: bool
    lines: int
    characters: int


class Naming:
    """Assigns a page's amounts to an answer's names."""

    def __init__(self, context: PageContext, names: Collection[str]) -> None:
        self._context = context
        self._written = sorted(context.prices.written)
        self._keys = {name: key_words(name) for name in names}
        self._on_line: dict[int, list[tuple[str, NameSpan]]] = defaultdict(list)
        # For each name, the labels that may name an amount on another line.
        self.titles: dict[str, list[NameSpan]] = {}
        for name, labels in _find_labels(context, names).items():
            self.titles[name] = self._titles(name, labels)
            for label in labels:
                self._on_line[label.line.index].append((name, label))
        for pairs in self._on_line.values():
            pairs.sort(key=lambda pair: pair[1].start)
        self._all = sorted({x for found in self.titles.values() for x in found}, key=_position)
        self._headers = self._header_rows()
        self._around = cache(self._labels_around)
        self._names_follow = cache(self._do_names_follow)
        self._heads = cache(self._head_boxes)

    def labels_of(self, price: Candidate, name: str) -> list[NameSpan]:
        """The labels by which an amount is this name's, nearest first. Empty if it is not."""
        around = self._around(price)
        rivals = (other for other in around if self._keys[other] != self._keys[name])
        if name not in around or any(self._is_nearer(around, other, name) for other in rivals):
            return []
        return list(around[name])

    def _is_whole(self, name: str, *labels: NameSpan) -> bool:
        return self._keys[name] <= {word for label in labels for word in label.words}

    def _titles(self, name: str, labels: list[NameSpan]) -> list[NameSpan]:
        """A name that the page sets as a title is not pieced together from other lines."""
        whole = [label for label in labels if label.is_title and self._is_whole(name, label)]
        if any(label.line.index not in self._context.asides for label in whole):
            return whole
        return [label for label in labels if self._is_telling(name, label)]

    def _is_telling(self, name: str, label: NameSpan) -> bool:
        """Whether a label is evidence of the name. One of its words in running text is not."""
        is_more = label.is_title or len(label.words) > 1 or self._is_whole(name, label)
        return is_more and not self._keys[name].isdisjoint(label.words)

    def _labels_around(self, price: Candidate) -> dict[str, dict[NameSpan, Distance]]:
        """The names that stand by an amount, with their labels, nearest first."""
        heads = (head.span[:_MAX_LINES_IN_HEAD] for head in self._heads(price))
        lines = [price.line.index, *(index for span in heads for index in span)]
        found = defaultdict(list)
        for name, label in (pair for index in lines for pair in self._on_line.get(index, ())):
            is_near = abs(label.start - price.start) < _MAX_CHARACTERS_AWAY
            is_caption = words_of(price.before) == label.words
            if label.line is not price.line or (
                is_near and (is_caption or self._is_telling(name, label))
            ):
                found[name].append(label)
        for name, titles in self.titles.items():
            place = bisect_left(titles, _position(price), key=_position)
            near = titles[max(0, place - _MAX_LABELS_WEIGHED) : place + _MAX_LABELS_WEIGHED]
            found[name] += (label for label in near if self._may_name(price, name, label))
        distance = cache(lambda label: self._distance(price, label))
        around = {name: self._spelling(name, sorted(x, key=distance)) for name, x in found.items()}
        return {name: {x: distance(x) for x in labels} for name, labels in around.items() if labels}

    def _spelling(self, name: str, labels: list[NameSpan]) -> list[NameSpan]:
        """The first labels that together spell the name, or at least half of a reworded one."""
        needed: list[NameSpan] = []
        missing = set(self._keys[name])
        for label in labels:
            if missing and label.is_title and self._is_whole(name, label):
                return [label]
            if missing.intersection(label.words):
                needed = [x for x in needed if x.is_title or not set(x.words) < set(label.words)]
                needed.append(label)
                missing.difference_update(label.words)
        return needed if 2 * len(missing) <= len(self._keys[name]) else []

    def _may_name(self, price: Candidate, name: str, label: NameSpan) -> bool:
        others, apart = self._context.other_products, label.line.index - price.line.index
        is_far = abs(apart) > _MAX_LINES_AWAY and not label.line.heading_level
        if (
            is_far
            or apart > _MAX_LINES_BELOW
            or (price.line.index in others and label.line.index not in others)
        ):
            return False
        # A part of a name heads the amount's group, or stands right by it. It is no neighbour's.
        if not self._is_whole(name, label):
            branch = [box for box in label.box.lineage() if price.line.index not in box.span][-1:]
            if apart > 2 or any(map(self._is_priced, branch)):
                return False
        return not self._has_nearer_twin(price, label, name)

    def _is_nearer(
        self, around: dict[str, dict[NameSpan, Distance]], rival: str, name: str
    ) -> bool:
        """Two names are told apart by the labels that they do not share."""
        ours, theirs = around[name], around[rival]
        is_whole = self._is_whole(name, *ours)
        if is_whole and not (self._is_whole(rival, *theirs) or any(x.is_title for x in theirs)):
            return False
        our_own = next((far for label, far in ours.items() if label not in theirs), None)
        their_own = next((far for label, far in theirs.items() if label not in ours), None)
        if their_own is None or our_own is None:
            return their_own is not None and (not is_whole or their_own <= min(ours.values()))
        return (their_own, not self._is_whole(rival, *theirs)) < (our_own, not is_whole)

    def _has_nearer_twin(self, price: Candidate, label: NameSpan, name: str) -> bool:
        """Whether a nearer line is styled like this name: a plan that the answer left out."""
        context, line = self._context, label.line
        if line.index in context.prices.written:
            return False
        alike = context.lines_by_path[context.path_of(line.box)]
        place = bisect_left(alike, price.line.index, key=LINE_INDEX)
        for twin in alike[max(0, place - 2) : place + 2]:
            first, last = sorted((twin.index, line.index))
            is_name = twin.heading_level or twin.box.marks.strip() or twin.box.tag == "strong"
            said = set(words_of(twin.text[:_MAX_CHARACTERS_AWAY]))
            is_other = not (said >= set(label.words) or said <= self._keys[name])
            if is_name and is_other and self._has_amount(range(first + 1, last)):
                distance = self._distance(
                    price, NameSpan(twin, 0, len(twin.text), (), label.is_title)
                )
                if twin.index not in context.prices.written and distance < self._distance(
                    price, label
                ):
                    return True
        return False

    def _distance(self, price: Candidate, label: NameSpan) -> Distance:
        for head, cell in self._heads(price).items():
            if label.line.index in head.span and label.line is not price.line:
                return Distance(-cell.depth, True, False, True, _MAX_LINES_AWAY, 0)
        shared, is_on_line = price.box.shared_with(label.box), label.line is price.line
        span = range(label.line.index, label.line.index + 1) if is_on_line else shared.span
        return Distance(
            -shared.depth,
            not is_on_line,
            not (label.is_title or is_on_line),
            (_position(label) > _position(price)) != self._names_follow(span),
            abs(label.line.index - price.line.index),
            abs(label.start - price.start) if is_on_line else 0,
        )

    def _do_names_follow(self, span: range) -> bool:
        """Whether these lines open with an amount and end with a name."""
        on_line = [label for _, label in self._on_line.get(span.start, ())]
        names = _ends(on_line if len(span) == 1 else self._all, span)
        amounts = _ends(self._context.written, span)
        return bool(names and amounts) and amounts[0] < names[0] and amounts[1] < names[1]

    def _header_rows(self) -> list[Box]:
        """Rows of boxes with names and no amounts: the head of a table, or a strip of tabs."""
        rows: dict[Box, dict[Box, NameSpan]] = defaultdict(dict)
        for label in (label for label in self._all if label.is_title):
            for box in label.box.lineage(6):
                if box.parent and len(box.span) < _MAX_LINES_IN_HEAD:
                    rows[box.parent].setdefault(box, label)
        return [
            row
            for row, cells in rows.items()
            if 1 < len({label.words for label in cells.values()}) >= len(row.children) - 2
            and len(row.children) <= _MAX_COLUMNS
            and not self._is_priced(row)
        ]

    def _head_boxes(self, price: Candidate) -> dict[Box, Box]:
        """Each box that heads the amount's row or column, with the cell that it heads."""
        if cell := cell_of(price.box):
            row_heads = (x for x in cell.row_heads if not self._has_amount(x.span[:1]))
            return dict.fromkeys((*row_heads, *cell.column_heads), cell.box)
        above = (x for x in self._headers if 0 <= price.line.index - x.span.stop < _MAX_LINES_AWAY)
        for header in sorted(above, key=lambda row: -row.span.stop):
            for box in price.box.lineage(8):
                row = box.parent.children if box.parent else []
                is_named = any(_ends(self._all, each.span) for each in (box, *row[1:_MAX_COLUMNS]))
                if is_named or box.span.start < header.span.stop:
                    break
                if len(row) == len(header.children) and sum(map(self._is_priced, row)) > 1:
                    return {header.children[row.index(box)]: box}
        return {}

    def _is_priced(self, box: Box) -> bool:
        return self._has_amount(box.span)

    def _has_amount(self, span: range) -> bool:
        return bisect_left(self._written, span.start) < bisect_left(self._written, span.stop)


def _ends(spots: Sequence[NameSpan | Candidate], span: range) -> list[tuple[int, int]]:
    """The positions of the first and the last of those that stand on these lines."""
    first, stop = (bisect_left(spots, (at, 0), key=_position) for at in (span.start, span.stop))
    return [_position(spots[first]), _position(spots[stop - 1])] if first < stop else []


def _position(spot: NameSpan | Candidate) -> tuple[int, int]:
    return spot.line.index, spot.start
