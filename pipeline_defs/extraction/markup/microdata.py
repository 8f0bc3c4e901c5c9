"""Products in microdata, and in RDFa, which differs only in its attributes' names."""

from dataclasses import dataclass

from selectolax.lexbor import LexborNode

from pipeline_defs.extraction.document import Document
from pipeline_defs.extraction.markup.schema_org import Item, SchemaReader, short_name
from pipeline_defs.extraction.markup.values import Product
from pipeline_defs.extraction.money import find_money, parse_amount
from pipeline_defs.extraction.offers import Method
from pipeline_defs.extraction.text import visible_lines

_PRICES = frozenset({"price", "lowprice", "highprice", "minprice"})
_VALUES = _PRICES | frozenset(
    {"name", "sku", "url", "pricecurrency", "currency", "availability", "itemcondition"}
    | {"pricetype", "productid", "color", "size"}
)
_MAX_ELEMENTS = 4000


@dataclass(frozen=True, slots=True)
class _Syntax:
    clues: tuple[bytes, ...]
    property: str
    type: str
    selector: str


_SYNTAXES = (
    _Syntax((b"itemprop", b"itemProp"), "itemprop", "itemtype", "[itemprop], [itemtype]"),
    _Syntax((b" typeof=",), "property", "typeof", "[property], [typeof]"),
)


def read_microdata(document: Document) -> list[Product]:
    """The products that the page's elements are annotated with."""
    for syntax in _SYNTAXES:
        if any(clue in document.html for clue in syntax.clues):
            roots = _read_items(document, syntax)
            return SchemaReader(roots, document.locale, Method.MICRODATA).products()
    return []


def _read_items(document: Document, syntax: _Syntax) -> list[object]:
    # Templates often close the product's element early, and leave its price in no item at all.
    stray: Item = {"@type": "offer"}
    roots: list[object] = []
    scopes: dict[int, Item] = {}
    seen: set[int] = set()
    for node in document.tree.css(syntax.selector)[:_MAX_ELEMENTS]:
        if node.mem_id in seen:
            continue
        seen.add(node.mem_id)
        attributes = node.attributes
        names = [short_name(name) for name in (attributes.get(syntax.property) or "").split()]
        if syntax.type in attributes:
            item: Item = {"@type": (attributes[syntax.type] or "").split()}
            owner = _scope_around(node, scopes)
            scopes[node.mem_id] = item
            if owner is None or not (names or "offer" in str(item["@type"]).lower()):
                roots.append(item)
            else:
                _add(owner, names[0] if names else "offers", item)
        for name in _VALUES.intersection(names):
            if value := _value_of(node, name, document):
                owner = scopes.get(node.mem_id) or _scope_around(node, scopes) or stray
                owner.setdefault(name, value)
    return [*roots, stray]


def _scope_around(node: LexborNode, scopes: dict[int, Item]) -> Item | None:
    parent = node.parent
    while parent is not None:
        if scope := scopes.get(parent.mem_id):
            return scope
        parent = parent.parent
    return None


def _add(owner: Item, name: str, item: Item) -> None:
    values = owner.setdefault(name, [])
    if isinstance(values, list):
        values.append(item)


def _value_of(node: LexborNode, name: str, document: Document) -> object:
    attributes = node.attributes
    if content := attributes.get("content") or attributes.get("value"):
        return content
    if name in ("url", "availability", "itemcondition", "pricetype"):
        return attributes.get("href") or attributes.get("resource") or node.text(deep=False)
    lines = visible_lines(node)
    text = " ".join(line.text for _, line in zip(range(3), lines, strict=False))[:300]
    if name not in _PRICES:
        return text
    # The text is written for people, so "1.226" is read by the locale, not as a machine's number.
    found = find_money(text, document.locale)
    return found[0].amount if found else parse_amount(text, document.locale)
