"""Finds the amounts, discounts and trial lengths that differ between two versions of a page.

Only figures are compared, so new markup, a new order or a fixed typo is not a difference.
"""

import re
from collections import Counter
from collections.abc import Collection, Iterator
from typing import Literal, NamedTuple

from pipeline_defs.extraction.assisted.fingerprint import PageContext, context_of, mask_volatile
from pipeline_defs.extraction.document import Document
from pipeline_defs.extraction.lexicon import words
from pipeline_defs.extraction.lines import Box, Line

_MAX_LINES = 12
_MAX_LINE_LENGTH = 300
_BOILERPLATE = re.compile(
    r"cookie|consent|testimonial|\breviews?\b|countdown|\bcounter|\bnav(bar)?\b"
)
# An amount in such a sentence is a running total or a piece of news.
_RUNNING_TOTAL = re.compile(r"\b(?:raised|funding|donated|processed|saved|so far|and counting)\b")
_PERCENT = re.compile(r"(\d+(?:[.,]\d+)?) ?%")
_FEE = re.compile(r"\b(?:fees?|commission|per transaction)\b")
_DURATION = re.compile(r"\b(\d{1,3})[- ]?(day|week|month|tag|monat|jour|mois|día|dia|mes)")
_TRIAL = re.compile(r"trial|free|guarantee|refund|money.back|test|kostenlos|essai|prueba|gr[aá]tis")


class Figure(NamedTuple):
    kind: Literal["amount", "percent", "trial"]
    value: object


# Each figure of a page, with the text of its line.
Figures = list[tuple[Figure, str]]


def figures_of(document: Document) -> Figures:
    context = context_of(document)
    ignored = context.other_products | context.lines_in(_is_boilerplate)
    return [
        (figure, line.text[:_MAX_LINE_LENGTH])
        for line in context.page.lines
        if line.index not in ignored
        for figure in _on_line(context, line)
    ]


def trials_in(figures: Figures, excluded: Collection[str]) -> Figures:
    return [(f, text) for f, text in figures if f.kind == "trial" and text not in excluded]


def difference(old: Figures, new: Figures) -> tuple[str | None, str | None] | None:
    """The lines removed and the lines added, or None if no figure changed."""
    then, now = (Counter(figure for figure, _ in side) for side in (old, new))
    # One copy more or fewer of a figure is a matter of layout.
    if then == now or (then.keys() == now.keys() and then.total() != now.total()):
        return None
    return _lines(old, then - now, new), _lines(new, now - then, old)


def _lines(side: Figures, changed: Collection[Figure], other: Figures) -> str | None:
    lines = list(dict.fromkeys(text for figure, text in side if figure in changed))
    unchanged = {text for _, text in other}
    return "\n".join(([x for x in lines if x not in unchanged] or lines)[:_MAX_LINES]) or None


def _on_line(context: PageContext, line: Line) -> Iterator[Figure]:
    if not any(map(str.isdigit, line.text)):
        return
    text = mask_volatile(line.text.lower())
    if _RUNNING_TOTAL.search(text):
        return
    for price in context.prices.written.get(line.index, ()):
        yield Figure("amount", (price.amount, price.symbol, price.is_struck))
    if words("plans.saving").search(text) or _FEE.search(text):
        yield from (Figure("percent", number) for number in _PERCENT.findall(text))
    if _TRIAL.search(text):
        yield from (Figure("trial", span) for span in _DURATION.findall(text))


def _is_boilerplate(box: Box) -> bool:
    return box.tag in ("nav", "blockquote") or bool(_BOILERPLATE.search(box.marks))
