"""Finds the controls that put a product in the cart, whatever language they are labelled in."""

from collections.abc import Iterator
from itertools import islice

from selectolax.lexbor import LexborNode

from pipeline_defs.extraction.buy_box.surroundings import has_at_most
from pipeline_defs.extraction.document import Document
from pipeline_defs.extraction.lexicon import anywhere, stems
from pipeline_defs.extraction.lines import visible_lines
from pipeline_defs.extraction.money import find_money
from pipeline_defs.extraction.visibility import is_hidden, lineage

_CONTROLS = (
    "form, button, input, select, a[onclick], a[class*=cart i], a[class*=buy i],"
    " a[href^='javascript:'], a[href*=add]"
)
_NAMING_ATTRIBUTES = ("name", "id", "class", "action", "onclick", "value", "alt", "href")
_MAIN_PRICES = "[id*=price i], [class*=product i][class*=price i]"
_MAX_BLOCK_ELEMENTS = 200
_MAX_CONTROLS = 150
_MAX_SECTION_ELEMENTS = 1500


def cart_controls(scope: LexborNode) -> Iterator[LexborNode]:
    for node in scope.css(_CONTROLS)[:_MAX_CONTROLS]:
        attributes = node.attributes
        names = " ".join(name[:100] for key in _NAMING_ATTRIBUTES if (name := attributes.get(key)))
        label = attributes.get("value") or attributes.get("alt")
        is_named = anywhere("shops.cart-control").search(names.lower())
        if is_named or (label and stems("shops.buy").match(label.lower())):
            yield node


def places_to_look(document: Document, heading: LexborNode | None) -> Iterator[LexborNode]:
    """The cart's controls, then what is named as a price near the heading, or as a page's one."""
    yield from islice(cart_controls(document.body), 4)
    buttons = document.tree.tags("button")[:_MAX_CONTROLS]
    yield from islice(
        (b for b in buttons if stems("shops.buy").match(b.text(strip=True)[:40].lower())), 2
    )
    for section in islice(lineage(heading), 10) if heading is not None else ():
        if not has_at_most(section, _MAX_SECTION_ELEMENTS):
            break
        if prices := section.css("[class*=price i]"):
            yield from prices[:3]
            break
    yield from document.body.css(_MAIN_PRICES)[:4]


def block_with_money(node: LexborNode, document: Document) -> LexborNode | None:
    """The smallest element around a shown node that shows an amount."""
    if is_hidden(node):
        return None
    for element in islice(lineage(node), 6):
        if not has_at_most(element, _MAX_BLOCK_ELEMENTS):
            return None
        text = "\n".join(line.text for line in visible_lines(element))[:2000]
        if any(money.amount for money in find_money(text, document.locale)):
            return element
    return None
