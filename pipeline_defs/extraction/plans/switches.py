"""What a page's monthly/annual switch, its panels and its footnotes say of a price's billing."""

import re
from bisect import bisect_left, bisect_right
from dataclasses import dataclass
from itertools import pairwise

from pipeline_defs.extraction.offers import Billing
from pipeline_defs.extraction.plans.outline import Box, Outline, Row
from pipeline_defs.extraction.plans.terms import billing_in, other_words, term_named
from pipeline_defs.extraction.plans.vocabulary import words

_MAX_LABEL_LENGTH = 48
_MAX_ROWS_BETWEEN_LABELS = 2
_MAX_ROWS_GOVERNED = 400
_MAX_CONTROLS = 40
_CHOSEN_MARK = re.compile(
    r"(?<![a-z:\[=])(?<!not-)(?:active|selected|current|checked)(?![a-z:\]=])"
)
_CHOSEN_ATTRIBUTES = ("aria-selected", "aria-checked", "aria-pressed", "data-active", "data-state")
_CHOSEN_VALUES = frozenset({"true", "active", "checked", "on"})
_PANEL_ATTRIBUTES = ("class", "id", "aria-labelledby", "x-show", "v-show")
_PANEL_TERM = re.compile(r"(!\s?[\w.$]*?|!==?\s?.)?(?:(annual|yearly|^year$)|monthly|^month$)")
_EVERY_PRICE = words("prices plans pricing preise prix tarifs precios prezzi prijzen preços")


@dataclass(frozen=True, slots=True)
class Switch:
    """A choice between monthly and annual billing, and the side that the page opens on."""

    row: Row
    chosen: Billing | None


class Switches:
    """The billing switches and notes of a page."""

    def __init__(self, outline: Outline) -> None:
        self.all = _find_switches(outline)
        self._notes = [
            (row.index, term)
            for row in outline.rows
            if len(row.text) < 200
            and _EVERY_PRICE.search(row.text[:30])
            and not row.box.hidden
            and not row.text.endswith("?")
            and (term := billing_in(row.text))
        ]

    def over(self, row: Row) -> Switch | None:
        """The switch that governs a row: the nearest above it."""
        place = bisect_right(self.all, row.index, key=lambda switch: switch.row.index)
        if place and row.index - self.all[place - 1].row.index <= _MAX_ROWS_GOVERNED:
            return self.all[place - 1]
        return None

    def shown_term(self, row: Row) -> Billing | None:
        """The term of the prices that are shown around a row, by switch or by footnote."""
        if switch := self.over(row):
            return switch.chosen
        place = bisect_left(self._notes, row.index - 100, key=lambda note: note[0])
        near = {term for index, term in self._notes[place : place + 4] if index < row.index + 100}
        return near.pop() if len(near) == 1 else None


def panel_term(box: Box) -> Billing | None:
    """The term after which the nearest such element around a price is named."""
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


def _find_switches(outline: Outline) -> list[Switch]:
    labels = [
        (row, run.box, term)
        for row in outline.rows
        if len(row.text) <= 2 * _MAX_LABEL_LENGTH
        for run in row.runs
        if len(run.text) <= _MAX_LABEL_LENGTH
        and (term := term_named(run.text))
        and len(other_words(run.text)) <= 2
    ]
    switches = []
    for (row, box, term), (next_row, next_box, next_term) in pairwise(labels):
        if term is next_term or next_row.index - row.index > _MAX_ROWS_BETWEEN_LABELS:
            continue
        control = box.shared_with(next_box)
        texts = [inside.text for inside in outline.rows_in(control, 6)]
        # Column headings, or a card's two prices, name both terms too.
        if control.tag == "tr" or any(re.search(r"[$€£] ?\d|\d ?€", text) for text in texts):
            continue
        side = _chosen_side(control, box.widest_without(next_box), next_box.widest_without(box))
        switches.append(Switch(next_row, None if side is None else (term, next_term)[side]))
    paired = {switch.row.index + step for switch in switches for step in (-2, -1, 0)}
    switches += [
        switch
        for row, box, term in labels
        if term is Billing.ANNUALLY and row.index not in paired
        if (switch := _lone_slider(outline, row, box))
    ]
    return sorted(switches, key=lambda switch: switch.row.index)


def _lone_slider(outline: Outline, row: Row, label: Box) -> Switch | None:
    """A switch whose only label is "Billed annually"."""
    around = [box for box in label.lineage(3) if len(outline.span(box)) <= 2]
    sliders = [part for box in around[-1:] for part in box.parts(_MAX_CONTROLS) if _is_slider(part)]
    if not sliders:
        return None
    return Switch(row, Billing.ANNUALLY if any(map(_is_chosen, sliders)) else Billing.MONTHLY)


def _chosen_side(control: Box, first: Box, second: Box) -> int | None:
    parts = control.parts(_MAX_CONTROLS)
    chosen = [part for part in parts if _is_chosen(part)]
    ticked_ids = {part.attributes.get("id") for part in chosen if _is_radio(part)} - {None}
    sides = [
        any(
            side.holds(part)
            and (
                (part in chosen and not _is_slider(part))
                or part.attributes.get("for") in ticked_ids
            )
            for part in parts
        )
        for side in (first, second)
    ]
    if sides[0] != sides[1]:
        return sides.index(True)
    # A slider between the labels is off for the first and on for the second.
    sliders = [
        part for part in parts if _is_slider(part) and first.start < part.start < second.start
    ]
    return int(any(slider in chosen for slider in sliders)) if sliders else None


def _is_chosen(box: Box) -> bool:
    attributes = box.attributes
    return (
        "checked" in attributes
        or any(attributes.get(key) in _CHOSEN_VALUES for key in _CHOSEN_ATTRIBUTES)
        or bool(_CHOSEN_MARK.search(box.marks))
    )


def _is_radio(box: Box) -> bool:
    return box.attributes.get("type") == "radio"


def _is_slider(box: Box) -> bool:
    return box.attributes.get("type") == "checkbox" or box.attributes.get("role") == "switch"
