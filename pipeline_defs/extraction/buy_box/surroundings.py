"""What the elements around an amount say of it: their classes, and whose product they hold."""

import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import islice, takewhile

from selectolax.lexbor import LexborNode

from pipeline_defs.extraction.buy_box.roles import Role, Surroundings, role_of_name
from pipeline_defs.extraction.document import Document, split_url
from pipeline_defs.extraction.money import find_money
from pipeline_defs.extraction.visibility import is_struck, lineage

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
_PRICE = re.compile(r"price|preis|prix|precio|prezzo|prijs|preco|\bpris|\bcena|fiyat|money|\bprc")
_ELSEWHERE = re.compile(
    r"related|up ?sell|cross ?sell|recommend|similar|recently|also (?:like|bought|viewed)"
    r"|mini ?(?:cart|basket)|cart (?:drawer|total|summary)"
    r"|(?:drawer|header|side) cart|complementary"
    r"|bought together|announcement|mega ?menu|alternative|accessories|other sellers?|add ?ons?\b"
    r"|cookie|newsletter|best ?seller|price (?:filter|slider)|filter price|facet|layered nav"
)
# Some themes give these names to the main product too, so a card must also link elsewhere.
_CARD = re.compile(r"product (?:card|tile|miniature|teaser|item|thumb)|card product")
_NUMBER = re.compile(r"\d[\d.,]*")
_CHROME_TAGS = frozenset({"nav", "footer"})
_EMPHASIS_TAGS = frozenset({"h2", "h3", "h4", "strong", "b", "ins", "big"})
_CHOICE_TAGS = frozenset({"option", "select", "label"})
_CARD_TITLE_TAGS = frozenset({"h1", "h2", "h3", "h4", "h5"})
_ENTRY_TAGS = frozenset({"li", "article", "tr"})
_NEVER_CARDS = frozenset({"span", "bdi", "b", "strong", "sup", "ins", "del", "s", "small"})
_MAX_CARD_ELEMENTS = 150
_MAX_LONE_CARD_ELEMENTS = 50
_MAX_TEASER_ELEMENTS = 20


class Surveyor:
    """Surveys amounts relative to one heading, and remembers what it learned of each element."""

    def __init__(self, document: Document, heading: LexborNode | None) -> None:
        self._document = document
        self._around_heading = {e.mem_id for e in lineage(heading)} if heading else set()
        self._foreign: dict[int, bool] = {}

    def survey(self, node: LexborNode) -> Surroundings:
        elements = self._below_heading(node)
        # From the outside in, since one answer about a grid covers all its cards.
        if any(map(self._is_foreign, reversed(elements))):
            return Surroundings(elsewhere=True)
        near = elements[:5]
        names = [names_of(element) for element in near]
        return Surroundings(
            named_role=self._named_role(near, names),
            in_price_element=any(map(is_price_name, names)),
            emphasised=any(element.tag in _EMPHASIS_TAGS for element in near[:3]),
            struck=is_struck(node),
            in_choice=any(element.tag in _CHOICE_TAGS for element in near),
        )

    def is_elsewhere(self, node: LexborNode) -> bool:
        return any(map(self._is_foreign, reversed(self._below_heading(node))))

    def _below_heading(self, node: LexborNode) -> list[LexborNode]:
        """The elements around the node that do not hold the heading too."""
        elements = islice(lineage(node), 16)
        return list(takewhile(lambda e: e.mem_id not in self._around_heading, elements))

    def _named_role(self, elements: list[LexborNode], names: list[str]) -> Role | None:
        for element, name in zip(elements, names, strict=True):
            if role := role_of_name(name):
                return role if self._holds_one_amount(element) else None
        return None

    def _holds_one_amount(self, element: LexborNode) -> bool:
        if not has_at_most(element, 10):
            return False
        text = " ".join(element.text().split())
        if len(text) >= 70:
            return False
        return len(_NUMBER.findall(text)) <= 1 or len(find_money(text, self._document.locale)) <= 1

    def _is_foreign(self, element: LexborNode) -> bool:
        """Whether the element is about something other than the main product."""
        if element.mem_id not in self._foreign:
            self._foreign[element.mem_id] = _names_another_place(
                names_of(element)
            ) or self._is_card(element)
        return self._foreign[element.mem_id]

    def _is_card(self, element: LexborNode) -> bool:
        """A small block that pictures or names a product on another page."""
        if element.tag in _NEVER_CARDS:
            return False
        lookalikes = self._lookalikes(element)
        stands_alone = element.tag == "a" or _CARD.search(names_of(element))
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
        """A lone card, as in a side bar: its picture and its name both link to one other page."""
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


def names_of(element: LexborNode) -> str:
    """The lower-case words in an element's class, id and test ids, and in a custom tag."""
    attributes = element.attributes
    names = [name for key in _NAMING_ATTRIBUTES if (name := attributes.get(key))]
    return _split_names(f"{element.tag} {' '.join(names)}"[:400])


@lru_cache(maxsize=4096)
def _names_another_place(names: str) -> bool:
    is_chrome = names.partition(" ")[0] in _CHROME_TAGS and "product" not in names
    return is_chrome or _ELSEWHERE.search(names) is not None


@lru_cache(maxsize=4096)
def is_price_name(names: str) -> bool:
    return _PRICE.search(names) is not None


def has_at_most(element: LexborNode, count: int) -> bool:
    """Whether the element holds few others, found without counting them all."""
    return next(islice(element.traverse(), count, None), None) is None


@lru_cache(maxsize=4096)
def _split_names(names: str) -> str:
    return " ".join(_WORD_IN_NAME.findall(names)).lower()


def _shape(element: LexborNode) -> tuple[str | None, list[str]]:
    first = next((child.tag for child in element.iter()), None)
    return first, (element.attrs.get("class") or "").split()[:1]
