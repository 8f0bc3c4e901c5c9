"""Gives each price to the plan whose card, or line of a price list, it stands in."""

import re
from dataclasses import dataclass, field
from itertools import pairwise

from pipeline_defs.extraction.offers import Method
from pipeline_defs.extraction.plans.names import (
    Name,
    Names,
    ends_as_label,
    is_plain_tier,
    is_quantity,
)
from pipeline_defs.extraction.plans.outline import Box, Row
from pipeline_defs.extraction.plans.page import PricePage
from pipeline_defs.extraction.plans.prices import Price
from pipeline_defs.extraction.plans.terms import billing_in, is_only_a_term, other_words, term_named
from pipeline_defs.extraction.plans.vocabulary import LEAD_UP

# Some cards list every feature between the name and the price.
_MAX_ROWS_ABOVE = 30
_MAX_ROWS_BELOW = 3
_MAX_ROWS_IN_GAP = 6
_MAX_WORDS_BEFORE = 1
_MAX_WORDS_AFTER = 7
_MAX_WORDS_IN_TITLE = 4
_MAX_ROW_LENGTH = 240
_MAX_SENTENCE_LENGTH = 64
_NOUN_FOLLOWS = re.compile(r" (?!(?:for|per|a|an|and|plus|flat|each|one|to|inc\w*|ex\w*)\b)[a-z]")
_ASIDE_TAGS = frozenset({"nav", "select", "blockquote", "output"})
_ASIDE_MARK = re.compile(r"testimonial|mega-?menu|site-footer|mini-?cart|cookie-")


@dataclass(eq=False, slots=True)
class Card:
    """A plan: its name, the box that is its own, and its prices, the main one first."""

    name: Name
    box: Box
    prices: list[Price]
    method: Method = Method.PLAN_CARD
    # The box that holds this card and its twins.
    deck: Box | None = None
    # Table headings that state a price's terms.
    captions: dict[Price, str] = field(default_factory=dict)


def standing_prices(page: PricePage, names: Names) -> list[Price]:
    """The amounts that are set as prices, rather than mentioned in a sentence."""
    return [
        price
        for price in page.money
        if len(price.row.text) <= _MAX_ROW_LENGTH
        and not price.is_former
        and not price.is_incidental
        and (price.sign or price.box.hidden or page.terms_of(price).period)
        and _is_set_apart(names, price)
        and not _is_allowance(page, price)
        and not is_aside(price.box)
    ]


def _is_set_apart(names: Names, price: Price) -> bool:
    is_brief = len(other_words(price.after)) <= _MAX_WORDS_AFTER
    if is_brief and len(other_words(price.before)) <= _MAX_WORDS_BEFORE:
        return True
    is_short = is_brief and len(price.row.text) <= _MAX_SENTENCE_LENGTH
    if is_short and (LEAD_UP.search(price.before) or billing_in(price.after)):
        return True
    # A price in bold may close a description.
    if is_brief and price.box is not price.row.box and price.before.endswith(". "):
        return True
    # A long note may follow "Name: price".
    return (is_brief or ends_as_label(price.before)) and names.beside(price) is not None


def _is_allowance(page: PricePage, price: Price) -> bool:
    """Whether a bullet tells what a plan includes, as "$100 boosted post budget" does."""
    is_listed = any(box.tag == "li" for box in price.row.box.lineage(3))
    return is_listed and is_worth_of_something(page, price) and len(other_words(price.after)) > 1


def is_worth_of_something(page: PricePage, price: Price) -> bool:
    """Whether a noun follows an amount in place of terms, as in "$10,000 warranty"."""
    is_followed = _NOUN_FOLLOWS.match(price.after) and other_words(price.after)
    return bool(is_followed) and not (page.terms_of(price).period or billing_in(price.after))


def is_aside(box: Box) -> bool:
    return any(
        outer.tag in _ASIDE_TAGS or _ASIDE_MARK.search(outer.marks) for outer in box.lineage(12)
    )


def find_cards(
    page: PricePage, names: Names, prices: list[Price], decks: dict[Price, Card]
) -> list[Card]:
    """One card for each name that has a price, in a deck or not. A nameless price is in none."""
    cards: list[Card] = []
    for index, price in enumerate(prices):
        last = cards[-1] if cards else None
        if card := decks.get(price):
            cards += [card] if price is card.prices[0] else []
            continue
        if last and last.prices[-1].row is price.row:
            last.prices.append(price)
            continue
        following = next((p for p in prices[index + 1 : index + 4] if p.row is not price.row), None)
        name = (
            _name_beside(page, names, price)
            or _name_below(page, names, price, last, following)
            or _name_above(page, names, price, last)
        )
        is_inside = _is_inside_last(page, price, cards)
        if last and is_inside and (name is None or _names_a_term(name, last)):
            last.prices.append(price)
        elif name and not (last and is_inside and _names_a_feature(name, last)):
            cards.append(Card(name, name.box.shared_with(price.box), [price]))
    for card, following_card in pairwise(cards):
        _align(page, names, card, following_card)
    _widen(page, names, cards)
    _tell_apart(page, names, cards)
    return cards


def _tell_apart(page: PricePage, names: Names, cards: list[Card]) -> None:
    """Words that neighbouring cards share are a caption. The name is what differs."""
    windows, start = [], 0
    for card in cards:
        row = card.prices[0].row
        rows = page.outline.before(row, min(_MAX_ROWS_ABOVE, row.index - start))[::-1]
        boxed = [above for above in rows if card.box.holds(above.box)]
        windows.append(boxed or [above for above in rows if above.heading_level][-1:])
        start = card.prices[-1].row.index + 1
    better: dict[Card, Name] = {}
    for pair in pairwise(zip(cards, windows, strict=True)):
        (one, rows), (other, other_rows) = pair
        if (
            one.deck
            or other.deck
            or one.name.text != other.name.text
            or is_plain_tier(one.name.text)
        ):
            continue
        common = {row.text for row in rows} & {row.text for row in other_rows}
        for card, window in pair:
            name = names.best([row for row in window if row.text not in common])
            if name and not term_named(name.text) and one.box.hidden == other.box.hidden:
                better[card] = name
    for card, name in better.items():
        card.name = name


def _align(page: PricePage, names: Names, card: Card, following: Card) -> None:
    """Where plans have no boxes, the first may have taken a heading from further up."""
    price, model = card.prices[0], following.name.row
    if card.deck or not model.heading_level or not card.box.holds(model.box):
        return
    for row in page.outline.before(price.row, price.row.index - card.name.row.index - 1):
        if _set_alike(row, model) and (name := names.on(row)):
            card.name = name
            return


def _name_beside(page: PricePage, names: Names, price: Price) -> Name | None:
    """The name on the price's row, unless it is a detail, as "90 minutes" is under a heading."""
    name = names.beside(price)
    near = [*page.outline.before(price.row, 1), *page.outline.after(price.row, 1)]
    is_detail = name and is_quantity(name.text) and not any(map(page.has_money, near))
    return None if is_detail and near and near[0].heading_level else name


def _name_above(page: PricePage, names: Names, price: Price, last: Card | None) -> Name | None:
    """The best name in the smallest box around the price that has one."""
    rows = page.outline.before(price.row, _MAX_ROWS_ABOVE)[::-1]
    for box in price.box.lineage():
        if last and box.holds(last.prices[-1].box):
            break
        if name := names.best([row for row in rows if box.holds(row.box)]):
            return name
    if last is None:
        return names.best(rows[-_MAX_ROWS_IN_GAP:])
    # With no box for each plan, a name is one that is set like the name before it.
    previous = last.prices[-1]
    theirs = previous.box.widest_without(price.box)
    gap = [row for row in rows if row.index > previous.row.index and not theirs.holds(row.box)]
    alike = [row for row in gap if _set_alike(row, last.name.row) and names.on(row)]
    headings = [row for row in gap[-_MAX_ROWS_IN_GAP:] if row.heading_level]
    return names.best(alike[::-1] or headings[::-1])


def _name_below(
    page: PricePage, names: Names, price: Price, last: Card | None, following: Price | None
) -> Name | None:
    """The name of a card that opens with its price."""
    neighbours = [other.box for other in (last.prices[-1] if last else None, following) if other]
    own = price.box.widest_without(*neighbours)
    above = [row for row in page.outline.before(price.row, _MAX_ROWS_ABOVE) if own.holds(row.box)]
    if not neighbours or names.best(above):
        return None
    below = [row for row in page.outline.after(price.row, _MAX_ROWS_BELOW) if own.holds(row.box)]
    name = names.best(below)
    return name if name and name.is_strong else None


def _set_alike(row: Row, other: Row) -> bool:
    return (
        row.box.tag == other.box.tag
        and row.box.attributes.get("class") == other.box.attributes.get("class")
        and any(box.holds(other.box) for box in row.box.lineage(4))
    )


def _is_inside_last(page: PricePage, price: Price, cards: list[Card]) -> bool:
    """Whether a price may be in the last card's box, rather than in one beside it."""
    if not cards or price.row.index - cards[-1].prices[0].row.index > _MAX_ROWS_ABOVE:
        return False
    last = cards[-1]
    if last.deck:
        return False
    shared = last.box.shared_with(price.box)
    if shared is last.box:
        return True
    opens_with_it = last.name.row.index - page.outline.span(shared).start <= _MAX_ROWS_BELOW
    return opens_with_it and not (len(cards) > 1 and shared.holds(cards[-2].prices[0].box))


def _names_a_term(name: Name, last: Card) -> bool:
    is_term = is_only_a_term(name.text) and not name.is_tier
    return is_term and not term_named(last.name.text) and not _set_alike(name.row, last.name.row)


def _names_a_feature(name: Name, last: Card) -> bool:
    is_outranked = last.name.is_strong and not name.is_strong
    return is_outranked and not _set_alike(name.row, last.name.row)


def _widen(page: PricePage, names: Names, cards: list[Card]) -> None:
    """Grow each card up to its neighbours, and take a better name if that brings one in."""
    for index, card in enumerate(cards):
        if card.deck:
            continue
        neighbours = [
            c.prices[0].box for c in cards[max(0, index - 1) : index + 2] if c is not card
        ]
        first = card.prices[0].row
        widest = card.box.widest_without(*neighbours)
        parent = widest.parent
        has_peer = parent is not None and any(
            other.widest_without(card.box).tag == widest.tag
            and abs(other.depth_in(parent) - card.prices[0].box.depth_in(parent)) <= 3
            and len(page.outline.span(widest)) <= 3 * _MAX_ROWS_ABOVE
            for other in neighbours
            if parent.holds(other)
        )
        rows = page.outline.before(first, _MAX_ROWS_ABOVE)[::-1]
        for box in card.box.lineage():
            if any(map(box.holds, neighbours)):
                break
            if not widest.holds(box) or (card.name.is_strong and not has_peer):
                break
            better = names.best([row for row in rows if box.holds(row.box)])
            if better and _is_better(better, card, has_peer):
                card.name = better
            card.box = box


def _is_better(name: Name, card: Card, has_peer: bool) -> bool:
    is_slogan = "," in name.text or len(name.text.split()) > _MAX_WORDS_IN_TITLE
    if is_slogan and card.name.text.istitle() and card.name.score >= 0:
        return False
    if name.is_strong:
        return name.score > card.name.score
    # With nothing set as a title, a card's name is what it opens with.
    return has_peer and card.name.row is not card.prices[0].row and name.score >= card.name.score
