"""Tells a price's billing term from the page's monthly/annual switch, panels and footnotes."""

import re
from bisect import bisect_left, bisect_right
from dataclasses import dataclass
from itertools import pairwise

from pipeline_defs.extraction.lexicon import has_word
from pipeline_defs.extraction.lines import Box, Line, PageText
from pipeline_defs.extraction.offers import Billing
from pipeline_defs.extraction.pricing.terms import billing_in, other_words, term_named

# The browser puts this attribute around each side of a switch that it has clicked.
BILLING_ATTRIBUTE = "data-pricetrail-billing"

_MAX_LABEL_LENGTH = 48
_MAX_LINES_BETWEEN_LABELS = 3
_MAX_LINES_GOVERNED = 400
_NOTE_REACH = 100
_MAX_CONTROLS = 40
_CHOSEN_MARK = re.compile(
    r"(?<![a-z:\[=])(?<!not-)(?:active|selected|current|checked)(?![a-z:\]=])"
)
_CHOSEN_ATTRIBUTES = ("aria-selected", "aria-checked", "aria-pressed", "data-active", "data-state")
_CHOSEN_VALUES = frozenset({"true", "active", "checked", "on"})
_PANEL_ATTRIBUTES = ("class", "id", "aria-labelledby", "x-show", "v-show")
_PANEL_TERM = re.compile(r"(!\s?[\w.$]*?|!==?\s?.)?(?:(annual|yearly|^year$)|monthly|^month$)")
_PRICE = re.compile(r"[$€£] ?\d|\d ?€")


@dataclass(frozen=True, slots=True)
class Switch:
    """A choice between monthly and annual billing, and the side that the page opens on."""

    line: Line
    chosen: Billing | None


class Switches:
    """The billing switches and notes of a page."""

    def __init__(self, page: PageText) -> None:
        self.all = _find_switches(page)
        self._notes = [
            (line.index, term)
            for line in page.lines
            if len(line.text) < 200
            and not (line.hidden or line.text.endswith("?"))
            and _is_about_all(line.text)
            and (term := billing_in(line.text))
            and not _PRICE.search(line.text)
        ]

    def over(self, line: Line) -> Switch | None:
        """The switch that governs a line: the nearest above it."""
        place = bisect_right(self.all, line.index, key=lambda switch: switch.line.index)
        if place and line.index - self.all[place - 1].line.index <= _MAX_LINES_GOVERNED:
            return self.all[place - 1]
        return None

    def shown_term(self, line: Line) -> Billing | None:
        """The term of the prices that are shown around a line, by switch or by footnote."""
        if switch := self.over(line):
            return switch.chosen
        place = bisect_left(self._notes, line.index - _NOTE_REACH, key=lambda note: note[0])
        notes = self._notes[place : place + 4]
        near = {term for index, term in notes if index < line.index + _NOTE_REACH}
        return near.pop() if len(near) == 1 else None


def _is_about_all(note: str) -> bool:
    """Whether a line is a footnote or an introduction, rather than one card's small print."""
    return ". " in note or has_word("terms.every-price", note[:30])


def clicked_term(box: Box) -> Billing | None:
    """The side of the switch that the browser had clicked when it saw this box."""
    sides = (around.attributes.get(BILLING_ATTRIBUTE) for around in box.lineage())
    return next((Billing(side) for side in sides if side in tuple(Billing)), None)


def panel_term(box: Box) -> Billing | None:
    """The term in the name of the nearest element around a price, as in `class="yearly"`."""
    for around in box.lineage(12):
        named = {
            Billing.ANNUALLY if bool(found[2]) != bool(found[1]) else Billing.MONTHLY
            for key, value in around.attributes.items()
            if value and (key in _PANEL_ATTRIBUTES or key.startswith("data-"))
            for found in _PANEL_TERM.finditer(value[:200].lower())
        }
        if len(named) == 1:
            return named.pop()
    return None


def _find_switches(page: PageText) -> list[Switch]:
    labels = [
        (line, run.box, term)
        for line in page.lines
        if len(line.text) <= 2 * _MAX_LABEL_LENGTH
        for run, text in line.pieces()
        if len(text) <= _MAX_LABEL_LENGTH
        and (term := term_named(text))
        and len(other_words(text)) <= 2
    ]
    switches = []
    for (line, box, term), (next_line, next_box, next_term) in pairwise(labels):
        if term is next_term or next_line.index - line.index > _MAX_LINES_BETWEEN_LABELS:
            continue
        control = box.shared_with(next_box)
        between = page.lines[max(line.index - 1, control.span.start) : next_line.index + 2]
        # Column headings, or a card's two prices, name both terms too.
        is_priced = any(_PRICE.search(x.text) for x in between if x.index in control.span)
        if control.tag != "tr" and not is_priced:
            side = _chosen_side(control, box, next_box)
            switches.append(Switch(next_line, None if side is None else (term, next_term)[side]))
    paired = {switch.line.index - step for switch in switches for step in range(4)}
    for line, box, term in labels:
        around = [outer for outer in box.lineage(3) if len(outer.span) <= 2][-1:]
        sliders = [part for outer in around for part in _parts(outer) if _is_slider(part)]
        # A slider whose only label is "Billed annually".
        if sliders and term is Billing.ANNUALLY and line.index not in paired:
            is_on = any(map(_is_chosen, sliders))
            switches.append(Switch(line, Billing.ANNUALLY if is_on else Billing.MONTHLY))
    return sorted(switches, key=lambda switch: switch.line.index)


def _chosen_side(control: Box, first: Box, second: Box) -> int | None:
    parts = _parts(control)
    chosen = [part for part in parts if _is_chosen(part) and not _is_slider(part)]
    ticked = {part.attributes.get("id") for part in chosen if part.tag == "input"} - {None}
    chosen += [part for part in parts if part.attributes.get("for") in ticked]
    sides = [
        any(part.shared_with(label).depth > control.depth for part in chosen)
        for label in (first, second)
    ]
    if sides[0] != sides[1]:
        return sides.index(True)
    # A slider is off for the first label and on for the second.
    sliders = list(filter(_is_slider, parts))
    return int(any(map(_is_chosen, sliders))) if sliders else None


def _parts(box: Box) -> list[Box]:
    parts = [box]
    for part in parts:
        parts += part.children[: _MAX_CONTROLS - len(parts)]
    return parts


def _is_chosen(box: Box) -> bool:
    return (
        "checked" in box.attributes
        or any(box.attributes.get(key) in _CHOSEN_VALUES for key in _CHOSEN_ATTRIBUTES)
        or bool(_CHOSEN_MARK.search(box.marks))
    )


def _is_slider(box: Box) -> bool:
    return box.attributes.get("type") == "checkbox" or box.attributes.get("role") == "switch"
