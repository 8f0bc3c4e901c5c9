"""Finds the plans that show no amount: "Free" and "Contact sales"."""

from pipeline_defs.extraction.plans import vocabulary
from pipeline_defs.extraction.plans.cards import Card, is_aside
from pipeline_defs.extraction.plans.names import Name, Names
from pipeline_defs.extraction.plans.outline import Box, Row
from pipeline_defs.extraction.plans.page import PricePage

_MAX_ROWS_IN_CARD = 40
_MAX_ROWS_AROUND = 80
_MAX_ROWS_TO_FREE = 5
_MAX_CARDS_IN_GROUP = 12


def unpriced_beside(page: PricePage, names: Names, group: list[Card]) -> list[Card]:
    """The plans with no amount whose names are set like those of a group's priced plans."""
    if len(group) > _MAX_CARDS_IN_GROUP:
        return []
    first, last = group[0], group[-1]
    shapes = {_shape(card.name.row.box) for card in group}
    taken = {card.name.row.index for card in group}
    start = max(0, first.name.row.index - _MAX_ROWS_AROUND)
    peers = [
        name
        for row in page.outline.rows[start : last.name.row.index + _MAX_ROWS_AROUND]
        if (name := names.on(row) if _shape(row.box) in shapes else None)
        and _stands_with(name, group)
    ]
    peers = _first_in_each_box(peers, group)
    cards = []
    for index, name in enumerate(peers):
        if name.row.index in taken:
            continue
        others = [peer.box for peer in peers[max(0, index - 1) : index + 2] if peer is not name]
        box = name.box.widest_without(*others, first.name.box, last.name.box)
        rows = page.outline.after(name.row, _MAX_ROWS_IN_CARD)
        if len(page.outline.span(box)) > 1:
            rows = [row for row in rows if box.holds(row.box)]
        elif index + 1 < len(peers):
            rows = [row for row in rows if row.index < peers[index + 1].row.index]
        else:
            rows = rows[:_MAX_ROWS_TO_FREE]
        if card := _card(page, name, box, rows):
            cards.append(card)
    return cards


def unpriced_tiers(page: PricePage, names: Names) -> list[Card]:
    """The plans of a pricing page that shows no amount at all."""
    headings = [row for row in page.outline.rows if row.heading_level and not row.box.hidden]
    cards = []
    for index, row in enumerate(headings):
        name = names.on(row)
        if name and name.is_tier and not is_aside(row.box):
            others = [o.box for o in headings[max(0, index - 1) : index + 2] if o is not row]
            box = row.box.widest_without(*others)
            rows = [r for r in page.outline.after(row, _MAX_ROWS_IN_CARD) if box.holds(r.box)]
            if card := _card(page, name, box, rows):
                cards.append(card)
    return cards


def _card(page: PricePage, name: Name, box: Box, rows: list[Row]) -> Card | None:
    shown = [row for row in rows if row.box.hidden == name.box.hidden]
    worded = [page.by_row[row.index][0] for row in (name.row, *shown) if row.index in page.by_row]
    # After "Free", amounts are those of extras. After a button, one may be the plan's own.
    first = next((price for price in worded if price.row is not name.row), None)
    is_free = first is not None and first.amount == 0 and not first.is_money
    if not is_free and any(price.is_money and not price.is_incidental for price in worded):
        return None
    for price in worded:
        distance = price.row.index - name.row.index
        if price.amount is None and (distance or vocabulary.QUOTE.fullmatch(name.text)):
            is_only_name = not distance and len(worded) == 1 and name.text.lower() != "custom"
            return None if is_only_name else Card(name, box, [price])
        # Further down, "Free" is what some feature costs.
        if not price.is_money and price.amount == 0 and distance <= _MAX_ROWS_TO_FREE:
            return Card(name, box, [price])
    return None


def _first_in_each_box(peers: list[Name], group: list[Card]) -> list[Name]:
    """Leave out the description, "Free" or "Custom" that follows a name and is set like it."""
    priced = {card.name.row: card.name.box for card in group}
    kept: list[Name] = []
    for name in peers:
        if kept and name.row not in priced:
            shared = name.box.shared_with(kept[-1].box)
            held = [row for row, box in priced.items() if shared.holds(box)]
            is_own_card = kept[-1].row in priced and len(group) > 1 and len(held) == 1
            if not held or is_own_card:
                continue
        kept.append(name)
    return kept


def _shape(box: Box) -> tuple[str, ...]:
    return tuple(outer.tag for outer in box.lineage(3))


def _stands_with(name: Name, group: list[Card]) -> bool:
    """Whether a name is in the group's own box, or is a usual plan name just outside it."""
    first, last = group[0], group[-1]
    shared = first.box.shared_with(last.box)
    if len(group) > 1 and shared.holds(name.box):
        return name.is_strong or name.box.marks == first.name.box.marks
    return name.is_tier and any(outer.holds(name.box) for outer in shared.lineage(5))
