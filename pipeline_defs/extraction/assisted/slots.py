"""Describes the place of a price as a slot, and finds the prices that stand in given slots."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from pipeline_defs.extraction.assisted.labels import Label
from pipeline_defs.extraction.assisted.price_text import wording_of
from pipeline_defs.extraction.assisted.recipe import HEADING_MARK, Route, Slot
from pipeline_defs.extraction.assisted.scene import Scene
from pipeline_defs.extraction.assisted.volatile import digest, steady
from pipeline_defs.extraction.plans.billing import implied_billing
from pipeline_defs.extraction.plans.outline import Box, Row
from pipeline_defs.extraction.plans.prices import Price
from pipeline_defs.extraction.plans.terms import billing_in, states_terms

_MAX_ROWS_AWAY = 60
_MAX_ROW_LENGTH = 2000
_MAX_LABEL_LENGTH = 200
_MAX_SIGHTINGS = 300
_ROWS_AROUND = 4
_PERCENTAGE = re.compile(r"\d{1,3} ?%")


@dataclass(frozen=True, slots=True)
class Sighting:
    """A price in a slot, and the name that the page gives it."""

    slot: int
    price: Price
    label: Label | None
    repeat: int

    @property
    def name(self) -> str:
        return self.label.text if self.label else ""


def slot_of(scene: Scene, price: Price, label: Label | None, in_cards: bool) -> Slot:
    setting = _setting(scene, price)
    if label is None:
        return Slot(setting=setting, wording=_wording(scene, price.row, ""), route=Route.NONE)
    row = label.row
    route, levels, count, nth = _route(scene, price, row, in_cards)
    return Slot(
        setting=setting,
        wording="" if row is price.row else _wording(scene, price.row, label.text),
        route=route,
        label_path=digest([scene.path_of(row.box)]),
        levels=levels,
        count=count,
        nth=nth,
        prefix=_frame(scene, row, 0, label.start),
        suffix=_frame(scene, row, label.end, len(row.text)),
    )


def sightings(scene: Scene, slots: Sequence[Slot]) -> list[Sighting] | None:
    """Each shown price that stands in one of the slots. None if there are far too many."""
    by_setting = defaultdict(list)
    for index, slot in enumerate(slots):
        by_setting[slot.setting].append(index)
    found: list[Sighting] = []
    seen: Counter[tuple[int, str]] = Counter()
    tried = 0
    for price in scene.prices:
        if price.box.hidden or price.is_former or len(price.row.text) > _MAX_ROW_LENGTH:
            continue
        candidates = by_setting.get(_setting(scene, price), [])
        if (tried := tried + bool(candidates)) > _MAX_SIGHTINGS:
            return None
        # "Pro (new)" fits the slot of plain names too, so the slot that says most goes first.
        for index in sorted(candidates, key=lambda i: -len(slots[i].prefix + slots[i].suffix)):
            label = _label_in(scene, price, slots[index])
            name = label.text if label else ""
            if _fits(scene, price, slots[index], label):
                found.append(Sighting(index, price, label, seen[index, name]))
                seen[index, name] += 1
                break
    return found


def surroundings(scene: Scene, found: list[Sighting]) -> str:
    """A digest of what else stands among the offers. It ignores their order, names and amounts."""
    labels = [s.label.row for s in found if s.label and s.label.row is not scene.heading]
    rows = [sighting.price.row for sighting in found] + labels
    first, last = min(row.index for row in rows), max(row.index for row in rows)
    near = range(max(0, first - _ROWS_AROUND), last + _ROWS_AROUND + 1)
    shared = scene.outline.span(
        scene.outline.rows[first].box.shared_with(scene.outline.rows[last].box)
    )
    if len({sighting.name for sighting in found}) > 1 and len(shared) <= len(near) + _MAX_ROWS_AWAY:
        near = range(min(near.start, shared.start), max(near.stop, shared.stop))
    label_paths = {
        scene.path_of(row.box) for row in labels if row.heading_level or row.box.marks.strip()
    }
    offered = {sighting.price for sighting in found}
    facts = []
    for row in scene.outline.rows:
        if row.box.hidden or row.index in scene.distractions:
            continue
        path = scene.path_of(row.box) if row.index in near or label_paths else ""
        if path in label_paths:
            facts.append(path)
        if row.index in near:
            facts += _other_prices(scene, row, offered, len(offered) > 1 and row.index in shared)
        if row.index not in scene.page.by_row and len(row.text) < _MAX_LABEL_LENGTH:
            is_note = billing_in(row.text) or (row.index in near and _is_about_prices(row.text))
            facts += [steady(row.text)] if is_note else []
    return digest(sorted(facts))


def _is_about_prices(text: str) -> bool:
    return "prices" in text.lower() and states_terms(text)


def _other_prices(scene: Scene, row: Row, offered: set[Price], worded: bool) -> Iterator[str]:
    for price in scene.page.by_row.get(row.index, ()):
        if price not in offered and not price.is_incidental and (price.is_money or worded):
            yield f"{scene.path_of(price.box)} {price.is_former} {price.is_money}"


def _setting(scene: Scene, price: Price) -> str:
    page = scene.page
    on_row = page.by_row[price.row.index]
    place = next((i for i, other in enumerate(on_row[:20]) if other is price), -1)
    before, after = page.wording(price) if price.is_money else ("", "")
    # The rows of terms above and below, which the price's own row does not cover.
    terms = steady(before.removesuffix(price.before) + after.removeprefix(price.after))
    cell = scene.grids.cell_of(price)
    return digest(
        (
            scene.path_of(price.box),
            place,
            price.sign,
            price.currency,
            price.amount is None,
            _PERCENTAGE.sub("%", terms),
            scene.grids.caption_of(cell) if cell else "",
            implied_billing(page, price),
        )
    )


def _wording(scene: Scene, row: Row, label: str) -> str:
    words = _frame(scene, row, 0, len(row.text), label)
    return digest([words])


def _frame(scene: Scene, row: Row, start: int, end: int, label: str = "") -> str:
    """A stretch of a row, without what differs between the pages of one template."""
    money = [p for p in scene.page.by_row.get(row.index, ()) if p.is_money]
    inside = [price for price in money if start <= price.start and price.end <= end]
    text = wording_of(row, inside)
    text = text[start : len(text) - (len(row.text) - end)]
    heading = scene.heading.text if scene.heading and row is not scene.heading else ""
    for own in filter(None, (label, heading)):
        text = (
            re.sub(rf"(?<!\w){re.escape(own)}(?!\w)", HEADING_MARK, text) if own in text else text
        )
    return steady(_PERCENTAGE.sub("%", text.replace("\x00", "")))


def _route(scene: Scene, price: Price, row: Row, in_cards: bool) -> tuple[Route, int, int, int]:
    if row is price.row:
        return Route.SAME_ROW, 0, 0, 0
    if row is scene.heading:
        return Route.HEADING, 0, 0, 0
    path = digest([scene.path_of(row.box)])
    cell = scene.grids.cell_of(price)
    levels = sum(1 for box in price.box.lineage() if not box.holds(row.box))
    if cell and cell.head and cell.head.holds(row.box):
        route = Route.COLUMN
    elif in_cards:
        route = Route.CARD
    else:
        route = Route.ABOVE if row.index < price.row.index else Route.BELOW
    rows = _rows_on_route(scene, price, route, levels, path)
    count = len(rows) if route in (Route.COLUMN, Route.CARD) else 0
    return route, levels, count, rows.index(row) if row in rows else 0


def _rows_on_route(scene: Scene, price: Price, route: Route, levels: int, path: str) -> list[Row]:
    outline = scene.outline
    box: Box | None = [*price.box.lineage(), outline.boxes[0]][: levels + 1][-1]
    if route is Route.COLUMN:
        cell = scene.grids.cell_of(price)
        box = cell.head if cell else None
    if box is None:
        return []
    if route is Route.ABOVE:
        rows = outline.before(price.row, _MAX_ROWS_AWAY)
    elif route is Route.BELOW:
        rows = outline.after(price.row, _MAX_ROWS_AWAY)
    else:
        rows = outline.rows_in(box, _MAX_ROWS_AWAY)
    return [
        row
        for row in rows
        if box.holds(row.box) and not row.box.hidden and digest([scene.path_of(row.box)]) == path
    ]


def _label_in(scene: Scene, price: Price, slot: Slot) -> Label | None:
    row: Row | None = None
    if slot.route is Route.SAME_ROW:
        row = price.row
    elif slot.route is Route.HEADING:
        row = scene.heading
    elif slot.route is not Route.NONE:
        rows = _rows_on_route(scene, price, slot.route, slot.levels, slot.label_path)
        if slot.nth < len(rows) and slot.count in (0, len(rows)):
            row = rows[slot.nth]
    return _between_frames(scene, row, slot) if row and len(row.text) <= _MAX_ROW_LENGTH else None


def _between_frames(scene: Scene, row: Row, slot: Slot) -> Label | None:
    """The stretch of a row that has the slot's prefix before it and its suffix after it."""
    length = len(row.text)
    start = _edge(scene, row, slot.prefix, from_start=True)
    end = _edge(scene, row, slot.suffix, from_start=False)
    if start is None or end is None or not 0 < end - start <= min(length, _MAX_LABEL_LENGTH):
        return None
    prices = scene.page.by_row.get(row.index, ())
    has_amount = any(p.is_money and p.start < end and start < p.end for p in prices)
    return None if has_amount else Label(row, start, end)


def _edge(scene: Scene, row: Row, frame: str, from_start: bool) -> int | None:
    """Where a frame ends. It is about as long as its stored form, so few places are tried."""
    text = row.text
    if not frame:
        return 0 if from_start else len(text)
    # A name begins after the last character of the prefix, and ends before the suffix's first.
    mark = frame[-1] if from_start else frame[0]
    pattern = r"(?<!\w)\S" if from_start else r"\S(?!\w)"
    places = [found.start() if from_start else found.end() for found in re.finditer(pattern, text)]
    for place in places:
        outside = text[:place].rstrip()[-1:] if from_start else text[place:].lstrip()[:1]
        if outside == mark or mark in "¤◊%⟦⟧":
            span = (0, place) if from_start else (place, len(text))
            if _frame(scene, row, *span) == frame:
                return place
    return None


def _fits(scene: Scene, price: Price, slot: Slot, label: Label | None) -> bool:
    if (label is None) != (slot.route is Route.NONE):
        return False
    name = label.text if label else ""
    return slot.route is Route.SAME_ROW or slot.wording == _wording(scene, price.row, name)
