"""Lists what a plan includes, in the page's own lines."""

import re
from collections.abc import Iterator

from pipeline_defs.extraction.lexicon import words
from pipeline_defs.extraction.lines import Box, Line
from pipeline_defs.extraction.pricing.layout import Layout
from pipeline_defs.extraction.pricing.scoring import Scored
from pipeline_defs.extraction.tables import cell_of
from pipeline_defs.extraction.terms import states_terms
from pipeline_defs.extraction.text import excerpt
from pipeline_defs.extraction.visibility import is_struck

_MAX_INCLUDED = 40
_MAX_LINES_IN_CARD = 120
_MAX_LENGTH = 160
_ABSENT = re.compile(r"[-–—✗✘✕×❌]|no$|n/a$", re.IGNORECASE)
_ABSENT_MARK = re.compile(r"disabled|unavailable|not-?included|excluded")
_TICKS = "✓✔✅\N{VARIATION SELECTOR-16}"
_TICK = re.compile(rf"[{_TICKS}\s]+|yes", re.IGNORECASE)


def includes_of(layout: Layout, scored: Scored) -> tuple[str, ...]:
    """The lines of its card or, in a table of plans, its column's cells with their rows' names."""
    found = list(_in_card(layout, scored)) or list(_in_column(layout, scored))
    return tuple(dict.fromkeys(map(excerpt, found)))[:_MAX_INCLUDED]


def _in_card(layout: Layout, scored: Scored) -> Iterator[str]:
    price, label = scored.price, scored.names[0][0]
    lines = _card_lines(layout, scored)
    is_listed = any(map(_is_item, lines))
    for line in lines:
        around = list(line.runs[0].box.lineage(3))
        is_control = line.box.is_within(("a", "button"), 3)
        is_absent = is_struck(line.runs[0].node) or any(
            _ABSENT_MARK.search(b.marks) for b in around
        )
        is_part = _is_item(line) if is_listed else line.index > price.line.index
        is_own = line in (price.line, label.line) or states_terms(line.text) or line.text[-1] == ":"
        is_aside = is_control or line.hidden or words("plans.badge").fullmatch(line.text.lower())
        is_text = 2 < len(line.text) <= _MAX_LENGTH and not _ABSENT.match(line.text.lstrip("- "))
        if is_part and is_text and not (is_own or is_aside or is_absent):
            yield line.text.lstrip(f"{_TICKS} ") or line.text


def _card_lines(layout: Layout, scored: Scored) -> list[Line]:
    """From a plan's name to the next plan's, within the largest box that has no other's."""
    price, label = scored.price, scored.names[0][0]
    card = price.box.shared_with(label.box)
    count = layout.lines_like_in(label.box, card.span)
    for box in card.lineage(4):
        if layout.lines_like_in(label.box, box.span) > count or len(box.span) > _MAX_LINES_IN_CARD:
            break
        card = box
    start = min(label.line.index, price.line.index)
    lines = layout.page.lines[start : min(card.span.stop, start + _MAX_LINES_IN_CARD)]
    rivals = {line for line in layout.lines_like(label.box)[:200] if line.index > start}
    is_ended = (
        line.index > price.line.index and line in rivals and (line.heading_level or count == 1)
        for line in lines
    )
    end = next((n for n, ends in enumerate(is_ended) if ends), len(lines))
    return [] if card.tag in ("table", "tbody", "thead") else lines[:end]


def _in_column(layout: Layout, scored: Scored) -> Iterator[str]:
    label = scored.names[0][0]
    table = next((box for box in label.box.lineage(8) if box.tag == "table"), None)
    rows = (
        [row for part in table.children for row in part.children[:_MAX_LINES_IN_CARD]]
        if table
        else []
    )
    for box in (box for row in rows for box in row.children[1:12]):
        cell = cell_of(box)
        is_ours = cell and any(label.line.index in head.span for head in cell.column_heads)
        if cell and is_ours and cell.row_heads and scored.price.line.index not in box.span:
            feature, value = _text_of(layout, cell.row_heads[0]), _text_of(layout, box)
            if value and not _ABSENT.fullmatch(value):
                yield feature if _TICK.fullmatch(value) else f"{feature}: {value}"


def _text_of(layout: Layout, box: Box) -> str:
    return "".join(line.text for line in layout.page.lines_in(box, 1))


def _is_item(line: Line) -> bool:
    return line.runs[0].box.is_within(("li",), 4)
