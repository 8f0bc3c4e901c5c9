"""Finds decks: sibling boxes made from one template, each with a name and a price.

Siblings explain one another. What they all say is a caption, what only one has is a badge, and
"Duo" is a name because it stands where its neighbours have "Individual" and "Family".
"""

from collections import Counter, defaultdict
from dataclasses import replace

from pipeline_defs.extraction.plans.cards import Card, is_worth_of_something
from pipeline_defs.extraction.plans.grids import Cell
from pipeline_defs.extraction.plans.names import Name, Names, is_plain_tier
from pipeline_defs.extraction.plans.outline import Box
from pipeline_defs.extraction.plans.page import PricePage
from pipeline_defs.extraction.plans.prices import Price
from pipeline_defs.extraction.plans.terms import is_only_a_term, term_named
from pipeline_defs.extraction.plans.vocabulary import PRICING

_MAX_ROWS_IN_CARD = 160
_MAX_PRICES_IN_CARD = 16
_MAX_ROWS_ABOVE = 30
_MAX_ROWS_BELOW = 3
_MAX_ROWS_IN_LINE = 4
_NEIGHBOURS = 3
_MAX_DEPTH_APART = 3
# Points, on the scale of `Name.score`.
_SAID_BY_MOST = -6
_BELOW_THE_PRICE = -2
_EMPTY_SLOT = -3
_OPENS_THE_CARD = 1
_TOP_HEADING = 1

# Where a name stands in its card: its tag, its classes, and how many like it come before.
_Slot = tuple[str, str | None, int]


def find_decks(
    page: PricePage, names: Names, prices: list[Price], cells: dict[Price, Cell]
) -> dict[Price, Card]:
    """The card of each price that stands in a deck."""
    found: dict[Price, Card] = {}
    for parent, children in _priced_children(prices, cells):
        boxes = {
            box: inside
            for box, inside in children.items()
            if len(inside) <= _MAX_PRICES_IN_CARD
            and len(page.outline.span(box)) <= _MAX_ROWS_IN_CARD
        }
        whole = {box: inside for box, inside in boxes.items() if _is_one_plan(page, inside, found)}
        for card in _deck(page, names, parent, whole):
            found.update(_share_out(page, names, card, found))
        divided = {box: inside for box, inside in boxes.items() if box not in whole}
        _name_options(page, names, parent, divided, found)
    return {price: card for price, card in found.items() if not _is_lone_term(page, names, card)}


def _is_lone_term(page: PricePage, names: Names, card: Card) -> bool:
    """Whether this is the "Monthly" or "Yearly" line of a lone plan, which is named above."""
    if card.deck is None or not is_only_a_term(card.name.text):
        return False
    first = page.outline.rows_in(card.deck, 1)[0]
    rows = [*page.outline.before(first, _MAX_ROWS_IN_LINE), first]
    rows = [row for row in rows if row.heading_level != 1 and not is_only_a_term(row.text)]
    title = names.best(rows)
    is_brief = len(page.outline.span(card.box)) < _MAX_ROWS_IN_LINE
    return (
        is_brief
        and title is not None
        and title.is_strong
        and (title.is_tier or not PRICING.search(title.text))
    )


def _share_out(
    page: PricePage, names: Names, card: Card, found: dict[Price, Card]
) -> dict[Price, Card]:
    """Settle which amounts in a card are its prices, and which its banner, options or extras."""
    owners = dict.fromkeys(card.prices, card)
    below = [price for price in card.prices if price.row.index >= card.name.row.index]
    plain = [price for price in below if not is_worth_of_something(page, price)]
    main, *others = plain or below or card.prices
    labels = {
        price: name
        for price in (main, *others)
        if (name := found[price].name if price in found else names.beside(price))
        and name.row is not card.name.row
        and not term_named(name.text)
    }
    card.prices = [main, *(p for p in others if p not in labels or p.row is main.row)]
    # "Sedan: $79" straight above "SUV: $99".
    options = [
        price
        for step, price in enumerate((main, *others))
        if price in labels and price.row.index == main.row.index + step
    ]
    if main in labels and len(options) > 1:
        for price in options:
            name = replace(card.name, text=f"{card.name.text}: {labels[price].text}")
            owners[price] = Card(name, card.box, [price], deck=card.deck)
        owners.update({price: owners[main] for price in owners if price not in options})
    return owners


def _priced_children(
    prices: list[Price], cells: dict[Price, Cell]
) -> list[tuple[Box, dict[Box, list[Price]]]]:
    """The boxes with prices in several children, innermost first."""
    parents: dict[Box, dict[Box, list[Price]]] = defaultdict(lambda: defaultdict(list))
    in_line = Counter(cell.line for cell in cells.values())
    priced = {cell.box for cell in cells.values()}
    for price in prices:
        cell = cells.get(price)
        # A name and a tagline over two rates look like a grid too, but lie within one card.
        if cell and (cell.line.tag == "tr" or in_line[cell.line] > 2):
            continue
        head = cell.head if cell and cell.line.children[0] not in priced else None
        for box in price.row.box.lineage():
            if box.parent and (head is None or box.holds(head)):
                parents[box.parent][box].append(price)
    several = [(parent, children) for parent, children in parents.items() if len(children) > 1]
    return sorted(several, key=lambda pair: pair[0].stop - pair[0].start)


def _is_one_plan(page: PricePage, prices: list[Price], found: dict[Price, Card]) -> bool:
    """Whether any deck within a box lists only one plan's billing terms, or its extras."""
    inner = [found[price] for price in prices if price in found]
    if all(is_only_a_term(card.name.text) for card in inner):
        return True
    return prices[0] not in found and _are_lines(page, inner)


def _are_lines(page: PricePage, cards: list[Card]) -> bool:
    is_brief = all(len(page.outline.span(card.box)) <= _MAX_ROWS_IN_LINE for card in cards)
    return is_brief and not all(is_plain_tier(card.name.text) for card in cards)


def _name_options(
    page: PricePage,
    names: Names,
    parent: Box,
    boxes: dict[Box, list[Price]],
    found: dict[Price, Card],
) -> None:
    """Where every box lists the same options at its own prices, name them for their box."""
    options = {
        box: list(dict.fromkeys(found[price] for price in prices if price in found))
        for box, prices in boxes.items()
    }
    wordings = {tuple(card.name.text for card in cards) for cards in options.values()}
    amounts = {tuple(price.amount for price in prices) for prices in boxes.values()}
    if len(wordings) != 1 or len(amounts) == 1:
        return
    if not all(_are_lines(page, cards) for cards in options.values()):
        return
    for outer in _deck(page, names, parent, boxes):
        if is_only_a_term(outer.name.text) or any(
            c.box.holds(outer.name.box) for c in options[outer.box]
        ):
            continue
        for card in options[outer.box]:
            text = f"{outer.name.text}: {card.name.text}"
            card.name = replace(card.name, text=text, score=max(outer.name.score, card.name.score))
            card.deck = parent


def _deck(page: PricePage, names: Names, parent: Box, boxes: dict[Box, list[Price]]) -> list[Card]:
    if len(boxes) < 2:
        return []
    candidates = {box: _candidates(page, names, box, prices[0]) for box, prices in boxes.items()}
    cards = [
        Card(name, box, boxes[box], deck=parent) for box, name in _choose(candidates, boxes).items()
    ]
    twins = [
        card
        for index, card in enumerate(cards)
        if any(
            other is not card and _are_twins(card, other)
            for other in cards[max(0, index - _NEIGHBOURS) : index + _NEIGHBOURS + 1]
        )
    ]
    if len({card.name.text for card in twins}) < 2:
        return []
    # A card with a promotion is built differently, but its name is set like the others'.
    model, sure = twins[0].name.box, set(twins)
    return [card for card in cards if card in sure or card.name.box.is_set_like(model)]


def _candidates(page: PricePage, names: Names, box: Box, price: Price) -> list[Name]:
    above = [
        row for row in page.outline.rows_in(box, _MAX_ROWS_ABOVE) if row.index < price.row.index
    ]
    below = [row for row in page.outline.after(price.row, _MAX_ROWS_BELOW) if box.holds(row.box)]
    leading = [
        *(names.on(row) or names.term_on(row) for row in above),
        names.beside(price),
        names.pictured(box, price),
    ]
    found = [name for name in leading if name]
    if not found and above and len(page.outline.span(box)) >= _MAX_ROWS_IN_LINE:
        found += filter(None, [names.last_resort(above[0])])
    trailing = (name for name in map(names.on, below) if name)
    return found + [n for n in trailing if n.is_strong or (not found and not n.text[0].islower())]


def _choose(candidates: dict[Box, list[Name]], prices: dict[Box, list[Price]]) -> dict[Box, Name]:
    """Each box's name, by its own score and by the scores of its siblings' words in that place."""
    said = Counter(text for found in candidates.values() for text in {n.text for n in found})
    points: dict[Name, float] = {}
    slots: dict[Name, list[_Slot]] = {}
    support: dict[_Slot, float] = defaultdict(float)
    for box, found in candidates.items():
        seen: Counter[tuple[str, str | None]] = Counter()
        levels = {level for name in found if (level := name.row.heading_level)}
        for name in found:
            is_common = said[name.text] > max(1, len(candidates) / 2)
            points[name] = (
                name.score
                + _SAID_BY_MOST * is_common
                + _BELOW_THE_PRICE * (name.row.index > prices[box][0].row.index)
                + _TOP_HEADING * (len(levels) > 1 and name.row.heading_level == min(levels))
                + _OPENS_THE_CARD * (name is found[0])
            )
            # The featured card often has classes of its own, so the tag alone counts too.
            kinds = (name.box.tag, name.box.attributes.get("class") or ""), (name.box.tag, None)
            slots[name] = [(tag, classes, seen[tag, classes]) for tag, classes in kinds]
            seen.update(kinds)
            for slot in slots[name]:
                support[slot] += (points[name] - _EMPTY_SLOT) / len(candidates)
    return {
        box: max(found, key=lambda name: points[name] / 2 + sum(support[s] for s in slots[name]))
        for box, found in candidates.items()
        if found
    }


def _are_twins(one: Card, other: Card) -> bool:
    pairs = [(one.name.box, other.name.box), (one.prices[0].row.box, other.prices[0].row.box)]
    is_built_alike = all(
        first.tag == second.tag
        and abs(first.depth_in(one.box) - second.depth_in(other.box)) <= _MAX_DEPTH_APART
        for first, second in pairs
    )
    return (
        is_built_alike and sum(a.is_styled_like(b) for a, b in [*pairs, (one.box, other.box)]) > 1
    )
