"""Compares the price-bearing text of two versions of a page: amounts, discounts and trials.

Only the figures are compared, so that new markup, a new order or a mended typo is no difference.
"""

import re
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from enum import Enum, auto

from pipeline_defs.extraction.assisted.fingerprint import steady
from pipeline_defs.extraction.assisted.scene import Scene, scene_of
from pipeline_defs.extraction.document import Document
from pipeline_defs.extraction.lexicon import words
from pipeline_defs.extraction.lines import Box, Line

_MAX_LINES = 12
_MAX_LINE_LENGTH = 300
_CHATTER = re.compile(r"cookie|consent|testimonial|\breviews?\b|countdown|\bcounter|\bnav(bar)?\b")
# An amount in such a sentence is a running total or a piece of news.
_TALLY = re.compile(r"\b(?:raised|funding|donated|processed|saved|so far|and counting)\b")
_PERCENT = re.compile(r"(\d+(?:[.,]\d+)?) ?%")
_FEE = re.compile(r"\b(?:fees?|commission|per transaction)\b")
_SPAN = re.compile(r"\b(\d{1,3})[- ]?(day|week|month|tag|monat|jour|mois|día|dia|mes)")
_TRIAL = re.compile(r"trial|free|guarantee|refund|money.back|test|kostenlos|essai|prueba|gr[aá]tis")


class Sort(Enum):
    AMOUNT = auto()
    PERCENT = auto()
    TRIAL = auto()


@dataclass(frozen=True, slots=True)
class Figure:
    sort: Sort
    value: object


# Each figure of a page, with the text of its line.
Figures = list[tuple[Figure, str]]


def figures_of(document: Document) -> Figures:
    scene = scene_of(document)
    chatter = scene.other_products | scene.lines_in(_is_chatter)
    return [
        (figure, line.text[:_MAX_LINE_LENGTH])
        for line in scene.page.lines
        if line.index not in chatter
        for figure in _on_line(scene, line)
    ]


def trials_in(figures: Figures, but_for: Collection[str]) -> Figures:
    return [(f, text) for f, text in figures if f.sort is Sort.TRIAL and text not in but_for]


def difference(old: Figures, new: Figures) -> tuple[str | None, str | None] | None:
    """The lines that left and the lines that came, if any figure did."""
    then, now = (Counter(figure for figure, _ in side) for side in (old, new))
    # One copy more or fewer of a figure is a matter of layout.
    if then == now or (then.keys() == now.keys() and then.total() != now.total()):
        return None
    return _lines(old, then - now, new), _lines(new, now - then, old)


def _lines(side: Figures, changed: Collection[Figure], other: Figures) -> str | None:
    lines = list(dict.fromkeys(text for figure, text in side if figure in changed))
    unchanged = {text for _, text in other}
    return "\n".join(([x for x in lines if x not in unchanged] or lines)[:_MAX_LINES]) or None


def _on_line(scene: Scene, line: Line) -> Iterator[Figure]:
    if not any(map(str.isdigit, line.text)):
        return
    text = steady(line.text.lower())
    if _TALLY.search(text):
        return
    for price in scene.prices.written.get(line.index, ()):
        yield Figure(Sort.AMOUNT, (price.amount, price.symbol, price.is_struck))
    if words("plans.saving").search(text) or _FEE.search(text):
        yield from (Figure(Sort.PERCENT, number) for number in _PERCENT.findall(text))
    if _TRIAL.search(text):
        yield from (Figure(Sort.TRIAL, span) for span in _SPAN.findall(text))


def _is_chatter(box: Box) -> bool:
    return box.tag in ("nav", "blockquote") or bool(_CHATTER.search(box.marks))
