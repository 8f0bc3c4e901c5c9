"""Gathers cards into groups, and tells a firm's own plans from other named amounts."""

import re
from dataclasses import dataclass

from pipeline_defs.extraction.document import Document
from pipeline_defs.extraction.offers import Period
from pipeline_defs.extraction.plans import vocabulary
from pipeline_defs.extraction.plans.billing import stated_terms
from pipeline_defs.extraction.plans.cards import Card
from pipeline_defs.extraction.plans.names import is_plain_tier
from pipeline_defs.extraction.plans.outline import HEADINGS, Box, Row
from pipeline_defs.extraction.plans.page import PricePage

_MAX_ROWS_TO_HEADING = 14
_MAX_ROWS_IN_CARD = 60
_MAX_ROWS_BEFORE_NAME = 4
_SAMPLE = 12
_MAX_WORDS_IN_PLAIN_HEADING = 4
_EVERYDAY_WORD = vocabulary.words("costs? fees rates kosten subscriptions")
_QUESTIONS = vocabulary.words("faqs? frequently_asked questions häufige_fragen")
_PLAN_MARK = re.compile(r"pricing|(?<![a-z])plans?(?![a-z])|package|tarif|price[-_]?(?:table|list)")
_CALCULATOR_MARK = re.compile(r"calculator|estimator|(?<![a-z])roi(?![a-z])|competitor")
_SHOP_MARK = re.compile(r"related|cross-?sell|product[-_]?(?:card|item|grid|list|tile)|listing")
_NOT_OFFERED = vocabulary.words(
    "calculat\\w+ savings roi \\w*rechner related also_(?:like|bought|viewed) similar examples?",
    "donat\\w+ salar\\w+ average typical replaces? your_(?:cart|order) order_summary raised",
    "history trends? \\w*verlauf historique historial истори\\w+ график",
)
_RIVALRY = vocabulary.words(
    "vs\\.? versus alternatives? competitors? competition compared?_(?:to|with) stacks?_up others",
    "(?:we|\\w+)_compares? switch(?:ing)?_from wettbewerb\\w* concurren\\w+",
)
_CART = vocabulary.words(
    "add_to_(?:cart|bag|basket) quick_view in_den_warenkorb au_panier sold_out"
)


@dataclass(slots=True)
class Group:
    """Cards that stand side by side, and the nearest headings above them."""

    cards: list[Card]
    headings: list[Row]

    @property
    def box(self) -> Box:
        return self.cards[0].box.shared_with(self.cards[-1].box)


def gather(page: PricePage, cards: list[Card]) -> list[Group]:
    groups: list[Group] = []
    names = {card.name.row for card in cards}
    for card in sorted(cards, key=lambda card: card.name.row.index):
        if groups and _stand_together(page, groups[-1].cards[-1], card):
            groups[-1].cards.append(card)
        else:
            groups.append(Group([card], _headings_above(page, card, names)))
    return groups


def own_plans(document: Document, group: Group) -> list[Card]:
    """The group's cards, less those that give a competitor's price."""
    brands = _brands(document)
    ours = [c for c in group.cards if any(brand in _squashed(c.name.text) for brand in brands)]
    others = set(group.cards).difference(ours)
    if all(is_plain_tier(card.name.text) for card in others):
        return group.cards
    is_rivalry = any(_RIVALRY.search(row.text[:200]) for row in group.headings[:2])
    is_named_alone = any(_squashed(card.name.text) in brands for card in ours)
    is_versus_page = _RIVALRY.search(f"{document.title} {document.address.path[:200]}")
    if is_rivalry or (ours and is_versus_page) or (is_named_alone and len(ours) == 1):
        return ours
    return group.cards


def offers_plans(page: PricePage, group: Group, is_pricing_page: bool) -> bool:
    """Whether enough says that these cards are plans, or the lines of a price list."""
    cards = group.cards[:_SAMPLE]
    priced = [card for card in cards if card.prices[0].is_money]
    marks = " ".join(box.marks for box in cards[0].box.lineage(7))
    spans = [_span(page, card)[:_MAX_ROWS_IN_CARD] for card in cards]
    rows = [page.outline.rows[span.start : span.stop] for span in spans]
    has_tiers = _most([card.name.is_tier for card in cards])
    if _is_something_else(group, marks, rows, has_tiers):
        return False
    terms = [stated_terms(page, c.prices[0], c.captions.get(c.prices[0], "")) for c in priced]
    recurs = _most(
        [t.period in (Period.MONTH, Period.YEAR, Period.HOUR) or t.per_seat for t in terms]
    )
    is_headed = any(_announces_prices(row.text[:120]) for row in group.headings)
    has_actions = _most([any(map(_is_action, inside)) for inside in rows])
    is_marked = bool(_PLAN_MARK.search(marks))
    is_named = _most([bool(vocabulary.PLAN_NOUN.search(card.name.text)) for card in cards])
    signs = recurs + has_tiers + has_actions + is_marked + is_named
    if len(cards) > 1:
        is_likely = signs >= 2 and (recurs or has_tiers or is_marked)
        return is_pricing_page or is_headed or is_named or is_likely
    if cards[0].box.hidden:
        return is_pricing_page and signs >= 2
    return signs + is_headed + is_pricing_page >= (2 if cards[0].name.is_strong else 3) and (
        recurs or is_headed or is_pricing_page or is_marked
    )


def _announces_prices(heading: str) -> bool:
    """A heading such as "Our fees" does; "Keep all your fees in one place" is a slogan."""
    if len(heading.split()) > _MAX_WORDS_IN_PLAIN_HEADING and not heading.endswith("?"):
        heading = _EVERYDAY_WORD.sub("", heading)
    return bool(vocabulary.PRICING.search(heading))


def _is_something_else(group: Group, marks: str, rows: list[list[Row]], has_tiers: bool) -> bool:
    """A calculator, a shop's listing, or figures that are not on sale."""
    if has_tiers and all(is_plain_tier(card.name.text) for card in group.cards[:_SAMPLE]):
        return False
    if _CALCULATOR_MARK.search(marks) or any(
        _NOT_OFFERED.search(h.text[:120]) for h in group.headings[:1]
    ):
        return True
    if any(_QUESTIONS.search(row.text[:60]) for row in group.headings[:2]) and not has_tiers:
        return True
    is_shop = (
        _SHOP_MARK.search(marks)
        or _most([any(_CART.search(row.text[:60]) for row in inside) for inside in rows])
        or _most(
            [_is_linked_picture(card) for card in group.cards[:_SAMPLE] if _is_tile(card, group)]
        )
    )
    return bool(is_shop) and not _PLAN_MARK.search(marks)


def _span(page: PricePage, card: Card) -> range:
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


def _is_tile(card: Card, group: Group) -> bool:
    return card.box.parent is not None and (len(group.cards) == 1 or card.box is not group.box)


def _is_linked_picture(card: Card) -> bool:
    """A listing's tile has a picture, and a name that leads to the item's own page."""
    parts = [card.box]
    for part in parts:
        parts += part.children[: _MAX_ROWS_IN_CARD - len(parts)]
    links = [box for box in card.name.box.lineage(5) if box.tag == "a"]
    pictures = [
        part for part in parts if part.tag == "img" and part.start < card.prices[0].box.start
    ]
    return bool(pictures) and (bool(links) or any(box.tag == "a" for box in pictures[0].lineage(4)))


def _stand_together(page: PricePage, card: Card, following: Card) -> bool:
    if card.method is not following.method:
        return False
    between = range(_span(page, card).stop, _span(page, following).start)
    shared = card.box.shared_with(following.box)
    if len(between) > _MAX_ROWS_IN_CARD:
        return False
    rows = [page.outline.rows[index] for index in between]
    level = following.name.row.heading_level or 7
    if any((row.heading_level or 7) < level for row in rows):
        return False
    depths = [
        sum(1 for box in c.name.row.box.lineage() if shared.holds(box)) for c in (card, following)
    ]
    return abs(depths[0] - depths[1]) <= 3 and card.box.hidden == following.box.hidden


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


def _is_action(row: Row) -> bool:
    return len(row.text) < 60 and any(
        vocabulary.CALL_TO_ACTION.search(run.text)
        and any(box.tag in ("a", "button") for box in run.box.lineage(5))
        for run in row.runs
    )


def _brands(document: Document) -> set[str]:
    labels = (document.address.hostname or "").split(".")[:-1]
    names = [max(labels, key=len, default=""), document.meta.get("og:site_name", "")]
    names += [re.sub(r"^(?:get|try|use)|(?:app|hq)$", "", names[0])]
    return {brand for name in names if len(brand := _squashed(name)) >= 3}


def _squashed(text: str) -> str:
    return re.sub(r"\W+", "", text).casefold()


def _most(flags: list[bool]) -> bool:
    return bool(flags) and 2 * sum(flags) >= len(flags)
