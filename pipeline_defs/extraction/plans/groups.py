"""Gathers cards into groups, and tells a firm's own plans from other named amounts."""

import re
from dataclasses import dataclass
from decimal import Decimal

from pipeline_defs.extraction.document import Document
from pipeline_defs.extraction.names import squashed
from pipeline_defs.extraction.plans import vocabulary
from pipeline_defs.extraction.plans.cards import Card
from pipeline_defs.extraction.plans.names import is_plain_tier
from pipeline_defs.extraction.plans.outline import HEADINGS, Box, Row
from pipeline_defs.extraction.plans.page import PricePage

_MAX_ROWS_TO_HEADING = 14
_MAX_ROWS_IN_CARD = 60
_MAX_ROWS_BEFORE_NAME = 4
_RIVALRY = vocabulary.words(
    "vs\\.? versus alternatives? competitors? competition compared?_(?:to|with) stacks?_up others",
    "(?:we|\\w+)_compares? switch(?:ing)?_from wettbewerb\\w* concurren\\w+",
)
_TITLE_OF_RIVALS = re.compile(
    r"(\w{4,}) (?:vs\.?|versus) (\w{4,})|alternative to (\w{4,})|(\w{4,}) alternative",
    re.IGNORECASE,
)


@dataclass(slots=True)
class Group:
    """Cards that stand side by side, and the nearest headings above them."""

    cards: list[Card]
    headings: list[Row]

    @property
    def box(self) -> Box:
        return self.cards[0].box.shared_with(self.cards[-1].box)

    @property
    def amounts(self) -> frozenset[Decimal]:
        return frozenset(amount for card in self.cards if (amount := card.prices[0].amount))

    @property
    def names(self) -> set[str]:
        return {card.name.text.casefold() for card in self.cards if card.prices[0].amount}

    @property
    def name_score(self) -> float:
        return sum(card.name.score for card in self.cards) / len(self.cards)


def gather(page: PricePage, cards: list[Card]) -> list[Group]:
    groups: list[Group] = []
    names = {card.name.row for card in cards}
    for card in sorted(cards, key=lambda card: (card.method, card.name.row.index)):
        if groups and _stand_together(page, groups[-1].cards[-1], card):
            groups[-1].cards.append(card)
        else:
            groups.append(Group([card], _headings_above(page, card, names)))
    return sorted(groups, key=lambda group: group.cards[0].name.row.index)


def without_copies(groups: list[Group]) -> list[Group]:
    """Of groups with the same amounts under other names, as for phones, the best named."""
    best: dict[frozenset[Decimal], Group] = {}
    for group in sorted(groups, key=lambda group: -group.name_score):
        best.setdefault(group.amounts, group)
    return [
        group
        for group in groups
        if len(group.amounts) < 2 or group.names & best[group.amounts].names
    ]


def own_plans(document: Document, group: Group) -> list[Card]:
    """The group's cards, less those that give a competitor's price."""
    brands = _brands(document)
    ours = [c for c in group.cards if any(brand in squashed(c.name.text) for brand in brands)]
    if with_us := [card for card in group.cards if _says_with_us(card.name.text, brands)]:
        return with_us
    if group.headings and _names_a_rival(document, group.headings[0].text[:200], brands):
        return ours
    others = set(group.cards).difference(ours)
    if all(is_plain_tier(card.name.text) for card in others):
        return group.cards
    is_rivalry = any(_sets_against_rivals(row.text[:200]) for row in group.headings[:2])
    is_named_alone = any(squashed(card.name.text) in brands for card in ours)
    is_versus_page = _RIVALRY.search(f"{document.title} {document.address.path[:200]}")
    if is_rivalry or (ours and is_versus_page) or (is_named_alone and len(ours) == 1):
        return ours
    return group.cards


def rows_of(page: PricePage, card: Card) -> range:
    """A card's rows. One with no box of its own runs from its name to its price."""
    span = page.outline.span(card.box)
    first = min(card.name.row.index, card.prices[0].row.index)
    if first - span.start <= _MAX_ROWS_BEFORE_NAME and not _is_bare(card):
        return span
    return range(first, max(card.name.row.index, card.prices[-1].row.index) + 1)


def _is_bare(card: Card) -> bool:
    """Whether the name stands loose in a box with other names set like it."""
    own = card.name.row.box
    alike = (box for box in card.box.children[:_MAX_ROWS_IN_CARD] if box is not own)
    return own.parent is card.box and own.tag in HEADINGS and any(b.tag == own.tag for b in alike)


def _stand_together(page: PricePage, card: Card, following: Card) -> bool:
    if card.method is not following.method:
        return False
    if card.deck and card.deck is following.deck and card.box.hidden == following.box.hidden:
        return True
    one, other = card.name.row.box, following.name.row.box
    if not one.is_set_like(other) and (
        card.deck or following.deck or card.name.row.heading_level == 1
    ):
        return False
    between = range(rows_of(page, card).stop, rows_of(page, following).start)
    shared = card.box.shared_with(following.box)
    if len(between) > _MAX_ROWS_IN_CARD:
        return False
    rows = [page.outline.rows[index] for index in between]
    level = following.name.row.heading_level or 7
    if any((row.heading_level or 7) < level for row in rows):
        return False
    return (
        abs(one.depth_in(shared) - other.depth_in(shared)) <= 3
        and card.box.hidden == following.box.hidden
    )


def _headings_above(page: PricePage, card: Card, names: set[Row]) -> list[Row]:
    """The nearest heading, any short label beside it, and the headings that it comes under."""
    first = min(card.name.row, card.prices[0].row, key=lambda row: row.index)
    headings: list[Row] = []
    level = card.name.row.heading_level or 7
    for distance, row in enumerate(page.outline.before(first, 10 * _MAX_ROWS_TO_HEADING)):
        own_level = row.heading_level
        is_near = distance < _MAX_ROWS_TO_HEADING
        if page.has_money(row) or row in names:
            continue
        if own_level and (own_level < level or (is_near and not headings)):
            if is_near or own_level > 1:
                headings.append(row)
            level = own_level
        elif is_near and len(row.text) < 30 and vocabulary.PRICING.search(row.text):
            is_link = any(box.tag in ("a", "nav", "button") for box in row.runs[0].box.lineage(4))
            headings += [] if is_link or row.box.tag in ("th", "td") else [row]
    return headings


def _brands(document: Document) -> set[str]:
    labels = (document.address.hostname or "").split(".")[:-1]
    names = [max(labels, key=len, default=""), document.meta.get("og:site_name", "")]
    names += [re.sub(r"^(?:get|try|use)|(?:app|hq)$", "", names[0])]
    return {brand for name in names if len(brand := squashed(name)) >= 3}


def _sets_against_rivals(heading: str) -> bool:
    """A heading such as "Free vs Paid" compares a firm's own plans."""
    return bool(_RIVALRY.search(heading)) and not vocabulary.TIER.match(heading)


def _says_with_us(name: str, brands: set[str]) -> bool:
    return name.lower().startswith("with ") and squashed(name[5:]) in {"us", *brands}


def _names_a_rival(document: Document, heading: str, brands: set[str]) -> bool:
    """Whether a heading is about the other firm of a title such as "Acme vs Globex" alone."""
    found = _TITLE_OF_RIVALS.search((document.title or "")[:200])
    if found is None or _RIVALRY.search(heading):
        return False
    firms = {squashed(name) for name in found.groups() if name} | brands
    named = {firm for firm in firms if firm in squashed(heading)}
    return bool(named) and named.isdisjoint(brands)
