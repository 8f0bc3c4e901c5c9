"""Classifies an amount on a product page by the words and the elements around it."""

import re
from collections.abc import Iterator
from enum import Enum, auto
from functools import lru_cache
from itertools import islice, takewhile
from typing import NamedTuple

from selectolax.lexbor import LexborNode

from pipeline_defs.extraction.document import Document, split_url
from pipeline_defs.extraction.lexicon import anywhere, has_stem, stems
from pipeline_defs.extraction.lines import Box, TextRun
from pipeline_defs.extraction.money import find_money
from pipeline_defs.extraction.visibility import has_at_most, is_struck, lineage

_NAMING_ATTRIBUTES = (
    "class",
    "id",
    "itemprop",
    "data-testid",
    "data-test",
    "data-test-id",
    "data-hook",
    "data-price-type",
    "data-qa",
)
_WORD_IN_NAME = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_CHROME_TAGS = frozenset({"nav", "footer"})
_EMPHASIS_TAGS = frozenset({"h2", "h3", "h4", "strong", "b", "ins", "big"})
_CHOICE_TAGS = frozenset({"option", "select", "label"})
_CARD_TITLE_TAGS = frozenset({"h1", "h2", "h3", "h4", "h5"})
_ENTRY_TAGS = frozenset({"li", "article", "tr"})
_NEVER_CARDS = frozenset({"span", "bdi", "b", "strong", "sup", "ins", "del", "s", "small"})
_MAX_CARD_ELEMENTS = 150
_MAX_LONE_CARD_ELEMENTS = 50
_MAX_TEASER_ELEMENTS = 20


class PriceRole(Enum):
    """What an amount is: the price, a former price, a unit price, a shipping charge and so on."""

    PLAIN = auto()
    # Marked as what is charged now, beside some other price.
    CURRENT = auto()
    # Marked as the regular price. Where nothing undercuts it, it is the price.
    REGULAR = auto()
    # Its class calls it the old price, which some themes do even when there is no new one.
    FORMER = auto()
    STRUCK = auto()
    NET = auto()
    # Where an auction starts. It is the price until someone bids.
    OPENING_BID = auto()
    UNIT = auto()
    INSTALMENT = auto()
    MEMBERS = auto()
    CONDITIONAL = auto()
    CHOICE = auto()
    SAVING = auto()
    CHARGE = auto()
    OTHER_PRODUCT = auto()


class Surroundings(NamedTuple):
    """What the elements around an amount say about it."""

    # What the classes say of the innermost element that holds this amount and no other.
    named_role: PriceRole | None = None
    in_price_element: bool = False
    emphasised: bool = False
    in_choice: bool = False
    struck: bool = False
    elsewhere: bool = False


# Each role with its entry in the lexicon. Of two that match alike, the earlier counts.
_ROLES_BY_WORDS_AFTER = (
    (PriceRole.UNIT, "shops.unit-after"),
    (PriceRole.INSTALMENT, "shops.instalment-after"),
    (PriceRole.CURRENT, "shops.non-members-after"),
    (PriceRole.MEMBERS, "shops.members-after"),
    (PriceRole.CONDITIONAL, "shops.conditional-after"),
    (PriceRole.SAVING, "shops.saving-after"),
    (PriceRole.REGULAR, "shops.list-after"),
    (PriceRole.CURRENT, "shops.bids-after"),
)
_ROLES_BY_WORDS_BEFORE = (
    (PriceRole.SAVING, "shops.saving-before"),
    (PriceRole.INSTALMENT, "shops.instalment-before"),
    (PriceRole.CHARGE, "shops.charge-before"),
    (PriceRole.UNIT, "shops.unit-before"),
    (PriceRole.CHOICE, "shops.last-resort-before"),
    (PriceRole.OTHER_PRODUCT, "shops.other-seller-before"),
    (PriceRole.CURRENT, "shops.non-members"),
    (PriceRole.MEMBERS, "shops.members-before"),
    (PriceRole.CONDITIONAL, "shops.conditional-before"),
    (PriceRole.OPENING_BID, "shops.opening-bid-before"),
    (PriceRole.REGULAR, "shops.list-before"),
    (PriceRole.CURRENT, "shops.current-before"),
)
_ROLES_BY_CLASS = (
    (PriceRole.FORMER, "shops.former-class"),
    (PriceRole.INSTALMENT, "shops.instalment-class"),
    (PriceRole.UNIT, "shops.unit-class"),
    (PriceRole.CHARGE, "shops.charge-class"),
    (PriceRole.SAVING, "shops.saving-class"),
    (PriceRole.MEMBERS, "shops.members-class"),
    (PriceRole.CONDITIONAL, "shops.conditional-class"),
    (PriceRole.NET, "shops.net-class"),
    (PriceRole.CURRENT, "shops.current-class"),
    (PriceRole.REGULAR, "shops.regular-class"),
)
_SIGNED = re.compile(r"(?:^|[\s(])([-−–+])$|(?:^|\()\+ $")


def role_of(before: str, after: str, surroundings: Surroundings) -> PriceRole:
    """`before` and `after` are the lower-case words on each side, up to any other amount."""
    if surroundings.elsewhere:
        return PriceRole.OTHER_PRODUCT
    if surroundings.struck:
        return PriceRole.STRUCK
    by_words = _role_by_words(before, after)
    if by_words and by_words not in (PriceRole.CURRENT, PriceRole.REGULAR):
        return by_words
    if surroundings.in_choice:
        return PriceRole.CHOICE
    by_class = surroundings.named_role
    # "unit-price" with no unit beside it is the price of one item.
    if by_class is PriceRole.UNIT and (
        not after.strip() or anywhere("shops.per-item-after").match(after)
    ):
        by_class = None
    if by_class is None or by_class in (PriceRole.CURRENT, PriceRole.REGULAR):
        return by_words or by_class or PriceRole.PLAIN
    return (
        by_words
        if by_words is PriceRole.CURRENT and by_class is not PriceRole.MEMBERS
        else by_class
    )


# A shop's pages, and most shops, put the same words around their amounts.
@lru_cache(maxsize=4096)
def _role_by_words(before: str, after: str) -> PriceRole | None:
    if after:
        for role, entry in _ROLES_BY_WORDS_AFTER:
            if anywhere(entry).match(after):
                return role
        is_note = anywhere("shops.shipping-note-after").match(after)
        if anywhere("shops.charge-after").match(after) and not is_note:
            return PriceRole.CHARGE
    if signed := _SIGNED.search(before):
        return PriceRole.CHARGE if "+" in signed[0] else PriceRole.SAVING
    if _is_net(before, after):
        return PriceRole.NET
    # "Free delivery. Was $30, now" ends in the word that counts, so the last match wins.
    matches = [
        (match.end(), -rank, role)
        for rank, (role, entry) in enumerate(_ROLES_BY_WORDS_BEFORE if before else ())
        for match in stems(entry).finditer(before)
    ]
    return max(matches, key=lambda match: match[:2])[2] if matches else None


def _is_net(before: str, after: str) -> bool:
    # "£10 ex VAT £12 inc VAT" and "ex VAT: £10 inc VAT: £12" both put a label between the two.
    own_after = "" if after.rstrip().endswith(":") else after[:22]
    net_after, gross_after = (
        stems("shops.net").search(own_after),
        stems("shops.gross").search(own_after),
    )
    if net_after or gross_after:
        return bool(net_after and not (gross_after and gross_after.start() < net_after.start()))
    return has_stem("shops.net", before[-22:])


@lru_cache(maxsize=4096)
def role_of_name(name: str) -> PriceRole | None:
    """The role that the words in an element's classes give to its amount."""
    return next((role for role, entry in _ROLES_BY_CLASS if anywhere(entry).search(name)), None)


class ElementInspector:
    """Finds the `Surroundings` of amounts near one heading, and caches which boxes are foreign."""

    def __init__(self, document: Document, heading: LexborNode | None) -> None:
        self._document = document
        self._around_heading = {e.mem_id for e in lineage(heading)} if heading else set()
        self._foreign: dict[int, bool] = {}

    def inspect(self, run: TextRun) -> Surroundings:
        if self.is_elsewhere(run.box):
            return Surroundings(elsewhere=True)
        near = self._below_heading(run.box)[:5]
        return Surroundings(
            named_role=self._named_role(near),
            in_price_element=any(map(is_price_name, map(names_of, near))),
            emphasised=any(box.tag in _EMPHASIS_TAGS for box in near[:3]),
            struck=is_struck(run.node),
            in_choice=any(box.tag in _CHOICE_TAGS for box in near),
        )

    def is_elsewhere(self, box: Box) -> bool:
        """Whether the box belongs to another product, or to the site's menus."""
        # From the outside in, since one answer about a grid covers all its cards.
        return any(map(self._is_foreign, reversed(self._below_heading(box))))

    def holds_heading(self, box: Box) -> bool:
        return box.node.mem_id in self._around_heading

    def _below_heading(self, box: Box) -> list[Box]:
        """The boxes around this one that do not hold the heading too."""
        return list(takewhile(lambda b: not self.holds_heading(b), box.lineage(16)))

    def _named_role(self, near: list[Box]) -> PriceRole | None:
        """What a caption or a class says of the boxes that hold this amount and no other."""
        roles = []
        for box in near:
            text = " ".join(box.node.text().split()) if has_at_most(box.node, 10) else ""
            amounts = find_money(text, self._document.locale) if len(text) < 70 else ()
            if not text or len(text) >= 70 or len(amounts) > 1:
                break
            caption = text[amounts[0].end :].strip().lower() if amounts else ""
            if caption and anywhere("shops.members-caption").fullmatch(caption):
                return PriceRole.MEMBERS
            roles.append(role_of_name(names_of(box)))
        # `<p class="member-price"><b class="sale">` is a members' price, and on sale for them.
        return PriceRole.MEMBERS if PriceRole.MEMBERS in roles else next(filter(None, roles), None)

    def _is_foreign(self, box: Box) -> bool:
        key = box.node.mem_id
        if key not in self._foreign:
            names = names_of(box)
            self._foreign[key] = _names_another_place(names) or self._is_card(box.node, names)
        return self._foreign[key]

    def _is_card(self, element: LexborNode, names: str) -> bool:
        """Whether this is a small block that pictures or names a product on another page."""
        if element.tag in _NEVER_CARDS:
            return False
        lookalikes = self._lookalikes(element)
        stands_alone = element.tag == "a" or anywhere("shops.card-class").search(names)
        if not (lookalikes or stands_alone):
            return self._is_teaser(element)
        if not has_at_most(element, _MAX_CARD_ELEMENTS):
            return False
        inside = list(element.traverse())
        tags = {node.tag for node in inside}
        is_linked = any(self._leads_away(node) for node in inside if node.tag == "a")
        is_titled = not tags.isdisjoint(_CARD_TITLE_TAGS)
        is_pictured = is_titled or "img" in tags
        if stands_alone and is_linked and is_pictured and len(inside) < _MAX_LONE_CARD_ELEMENTS:
            return True
        if not is_titled and not (is_linked and (is_pictured or element.tag in _ENTRY_TAGS)):
            return False
        # The rows of a buy box are alike too, but those of a grid all link somewhere.
        peers = (e for e in lookalikes if not is_linked or e.css_first("a[href]") is not None)
        needed = 1 if is_linked and element.tag != "tr" else 2
        return len(list(islice(filter(self._shows_money, peers), needed))) == needed

    def _is_teaser(self, element: LexborNode) -> bool:
        """Whether this is a lone card, whose picture and name both link to one other page."""
        if not has_at_most(element, _MAX_TEASER_ELEMENTS):
            return False
        inside = list(element.traverse())
        links = [node for node in inside if node.tag == "a"]
        if len(links) < 2 or links[0].attrs.get("href") != links[1].attrs.get("href"):
            return False
        return self._leads_away(links[0]) and any(node.tag == "img" for node in inside)

    def _leads_away(self, link: LexborNode) -> bool:
        target = split_url(link.attributes.get("href") or "")
        here = self._document.address
        if target.scheme not in ("", "http", "https") or not target.path:
            return False
        if anywhere("shops.cart-control").search(f"{target.path}?{target.query}".lower()):
            return False
        return target.path != here.path or (".php" in here.path and target.query != here.query)

    def _lookalikes(self, element: LexborNode) -> list[LexborNode]:
        """The neighbours that are built alike, as the cards of a grid are."""
        tag = element.tag
        return [
            sibling
            for sibling in _neighbours(element)
            if sibling.tag == tag
            and sibling.mem_id not in self._around_heading
            and _shape(sibling) == _shape(element)
        ]

    def _shows_money(self, element: LexborNode) -> bool:
        if not has_at_most(element, _MAX_CARD_ELEMENTS):
            return False
        return bool(find_money(" ".join(element.text().split())[:600], self._document.locale))


def _neighbours(element: LexborNode) -> Iterator[LexborNode]:
    before, after = element.prev, element.next
    for _ in range(4):
        yield from (node for node in (before, after) if node is not None and node.is_element_node)
        before = before.prev if before is not None else None
        after = after.next if after is not None else None


def names_of(element: Box | LexborNode) -> str:
    """The lower-case words in an element's class, id and test ids, and in a custom tag."""
    attributes = element.attributes
    names = [name for key in _NAMING_ATTRIBUTES if (name := attributes.get(key))]
    return _split_names(f"{element.tag} {' '.join(names)}"[:400])


@lru_cache(maxsize=4096)
def _names_another_place(names: str) -> bool:
    is_chrome = names.partition(" ")[0] in _CHROME_TAGS and "product" not in names
    return is_chrome or anywhere("shops.elsewhere-class").search(names) is not None


@lru_cache(maxsize=4096)
def is_price_name(names: str) -> bool:
    return anywhere("shops.price-class").search(names) is not None


@lru_cache(maxsize=4096)
def _split_names(names: str) -> str:
    return " ".join(_WORD_IN_NAME.findall(names)).lower()


def _shape(element: LexborNode) -> tuple[str | None, list[str]]:
    first = next((child.tag for child in element.iter()), None)
    return first, (element.attrs.get("class") or "").split()[:1]
