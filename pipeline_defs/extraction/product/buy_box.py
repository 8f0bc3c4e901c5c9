"""Finds a product's buy box, and answers questions about its price, stock, SKU and buttons."""

import re
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import cached_property
from itertools import islice, pairwise

from selectolax.lexbor import LexborNode

from pipeline_defs.extraction.document import Document
from pipeline_defs.extraction.lexicon import any_of, anywhere, has_stem, stems
from pipeline_defs.extraction.lines import Line, box_of, visible_lines
from pipeline_defs.extraction.money import find_money
from pipeline_defs.extraction.offers import Availability
from pipeline_defs.extraction.product.heading import Heading
from pipeline_defs.extraction.product.ranking import (
    BLOCK_LINES,
    CERTAIN,
    LIKELY,
    ShownPrice,
    shown_price,
)
from pipeline_defs.extraction.product.roles import PriceRole
from pipeline_defs.extraction.product.scan import Scan
from pipeline_defs.extraction.text import SIMILAR
from pipeline_defs.extraction.visibility import has_at_most, is_hidden, lineage

_SKU = re.compile(
    rf"(?i)\b{any_of('shops.sku')}\.?\s?[:#]\s?(?=[\w./-]{{0,40}}\d)([a-z0-9][\w./-]{{1,40}})"
)
_FIRST_LINES = 25
_BRIEF_LINES = 12
_MAX_LINES = 80
_LINES_TO_CONFIRM = 55
# With no heading to start from, the page's menus have to be read through.
_MAX_LINES_WITHOUT_HEADING = 400
_DETAIL_LINES = 30
_BLOCK_LINES = 15
_ALONE = 12
_ASIDES = (PriceRole.CHARGE, PriceRole.SAVING, PriceRole.NET, PriceRole.UNIT)
_CONTROLS = (
    "form, button, input, select, a[onclick], a[class*=cart i], a[class*=buy i],"
    " a[href^='javascript:'], a[href*=add]"
)
_NAMING_ATTRIBUTES = ("name", "id", "class", "action", "onclick", "value", "alt", "href")
_MAIN_PRICES = "[id*=price i], [class*=product i][class*=price i]"
_MAX_BLOCK_ELEMENTS = 200
_MAX_CONTROLS = 150
_MAX_SECTION_ELEMENTS = 1500


@dataclass(frozen=True)
class BuyBox:
    """The text around a product's name, and the best price in it."""

    heading: Heading | None
    scan: Scan
    price: ShownPrice | None

    def roles_of(self, amount: Decimal) -> set[PriceRole]:
        """The roles in which this amount is shown."""
        return {s.role for s in self.scan.mentions if s.amount == amount}

    def cards_shown(self) -> int:
        """How many lines hold other products' prices."""
        self.scan.read_to(_DETAIL_LINES)
        return len({s.line for s in self.scan.mentions if s.role is PriceRole.OTHER_PRODUCT})

    def leads_with_its_price(self) -> bool:
        """Whether one amount stands alone beside the page's own name, ahead of any other's."""
        if not (self.price and self.heading) or self.heading.similarity < SIMILAR:
            return False
        own = self.price.mention
        is_loose = own.prose > _ALONE or self.price.starting_at
        if not own.is_beside_name or (is_loose and not own.in_price_element):
            return False
        # A headline or a salary stands there too, but in a phrase, or as plain text.
        is_marked = own.in_price_element or own.labelled or self.price.list_amount
        is_alone = own.set_apart and not own.introduced
        if not (is_marked or (is_alone and own.emphasised)):
            return False
        others = (s for s in self.scan.mentions if s.role is PriceRole.OTHER_PRODUCT)
        return not any(0 <= other.line <= own.line + 2 for other in others)

    def repeats_with_other_prices(self) -> bool:
        """Whether the price and its button come again and again, evenly spaced, as in a list."""
        lines = list(self._details())
        own = (
            s for s in self.scan.mentions if s.line >= 0 and s.role is not PriceRole.OTHER_PRODUCT
        )
        amounts = {s.line: s.amount for s in own}
        rows = list(amounts)[:3]
        if len({amounts[row] for row in rows}) < 3 or rows[1] - rows[0] != rows[2] - rows[1]:
            return False
        return all(any(map(_offers_to_sell, lines[a:b])) for a, b in pairwise(rows))

    def has_buy_button(self) -> bool:
        buttons = filter(_offers_to_sell, self._details())
        return any(not self.scan.inspector.is_elsewhere(line.runs[0].box) for line in buttons)

    def sells_at_one_price(self) -> bool:
        """Whether the box has a buy button, and neither a rival amount nor a monthly rate."""
        if self.price is None or self.price.starting_at or not self.has_buy_button():
            return False
        self.scan.read_to(self.price.mention.line + _DETAIL_LINES)
        own = (self.price.mention.amount, self.price.list_amount)
        return not any(
            s.role is PriceRole.INSTALMENT or (s.amount not in own and s.role not in _ASIDES)
            for s in self.scan.mentions
        )

    def says_add_to_cart(self) -> bool:
        """Whether a line says "add to cart". "Buy now" does not count, since plans say it too."""
        return any(stems("shops.add-to-cart").match(line.text.lower()) for line in self._details())

    @cached_property
    def has_cart_control(self) -> bool:
        """Whether something near the heading puts this product, and not another, in the cart."""
        body = self.scan.document.body
        around = list(islice(lineage(self.heading.node), 5)) if self.heading else []
        scope = around[-1] if len(around) == 5 else body
        controls = (box_of(control, body) for control in _cart_controls(scope))
        return not all(map(self.scan.inspector.is_elsewhere, controls))

    @cached_property
    def availability(self) -> Availability | None:
        return availability_in(self._details())

    def sku(self) -> str | None:
        matches = (_SKU.search(line.text[:120]) for line in self._details())
        return next((match[1] for match in matches if match), None)

    def _details(self) -> Iterator[Line]:
        """The lines from the heading to a little way below the price."""
        for number in range(max(0, self.price.mention.line if self.price else 0) + _DETAIL_LINES):
            self.scan.read_to(number + 1)
            if number >= self.scan.own_line_count:
                return
            yield self.scan.lines[number]


def availability_in(lines: Iterable[Line]) -> Availability | None:
    """What the lines say of stock. Themes ship both messages, so a conflict says nothing."""
    sold_out = False
    for line in lines:
        text = line.text.lower() if len(line.text) < 50 else ""
        if has_stem("shops.sold-out", text):
            sold_out = True
        elif text and (has_stem("shops.in-stock", text) or _offers_to_sell(line)):
            return None if sold_out else Availability.IN_STOCK
    return Availability.OUT_OF_STOCK if sold_out else None


def read_buy_box(
    document: Document,
    headings: Iterable[Heading | None],
    stated: Collection[Decimal],
    briefly: bool = False,
) -> BuyBox:
    """The best buy box around any of the headings. Reading stops at a `stated` amount.

    `briefly` reads only the first few lines, which is enough for an article.
    """
    boxes = []
    for heading in headings:
        box = _read_around(document, heading, stated, briefly)
        if _is_settled(box.price, stated) or (box.price and box.price.score >= CERTAIN - 1):
            return box
        boxes.append(box)
        if briefly or len(boxes) == 2:
            break
    return max(boxes, key=lambda box: max(box.price.score, 0) if box.price else 0)


def read_around_controls(document: Document, near_heading: BuyBox) -> BuyBox:
    """For a layout that sets the price far from the name: start from the cart's button instead."""
    tried = set()
    heading = near_heading.heading.node if near_heading.heading else None
    for node in _price_anchors(document, heading):
        if near_heading.scan.inspector.is_elsewhere(box_of(node, document.body)):
            continue
        block = _block_with_money(node, document)
        if block is None or block.mem_id in tried:
            continue
        tried.add(block.mem_id)
        scan = Scan(document, heading, start=block)
        scan.read_to(_BLOCK_LINES)
        price = shown_price(scan, ())
        if price and price.score >= CERTAIN - 0.75:
            # Without the product's name beside it, a price is at most likely.
            return BuyBox(near_heading.heading, scan, replace(price, score=CERTAIN - 1))
    return near_heading


def _read_around(
    document: Document, heading: Heading | None, stated: Collection[Decimal], briefly: bool
) -> BuyBox:
    scan = Scan(document, heading.node if heading else None)
    limit = _LINES_TO_CONFIRM if stated else _MAX_LINES if heading else _MAX_LINES_WITHOUT_HEADING
    limit = _BRIEF_LINES if briefly else limit
    seen = 0
    while len(scan.lines) < limit and not (heading and scan.has_left_product) and scan.read_line():
        fresh, seen = scan.mentions[seen:], len(scan.mentions)
        if any(
            s.amount in stated or (not stated and s.role is not PriceRole.OTHER_PRODUCT)
            for s in fresh
        ):
            price = _price_with_its_block(scan, stated)
            seen = len(scan.mentions)
            if _is_settled(price, stated):
                return BuyBox(heading, scan, price)
    scan.read_above()
    return BuyBox(heading, scan, shown_price(scan, stated))


def _price_with_its_block(scan: Scan, stated: Collection[Decimal]) -> ShownPrice | None:
    """Reads on past the best amount so far, since the next lines may undercut it."""
    start = len(scan.lines)
    scan.read_to(start + BLOCK_LINES)
    price = shown_price(scan, stated)
    if price and price.mention.line >= start:
        seen = len(scan.mentions)
        scan.read_to(price.mention.line + 1 + BLOCK_LINES)
        if len(scan.mentions) > seen:
            return shown_price(scan, stated)
    return price


def _is_settled(price: ShownPrice | None, stated: Collection[Decimal]) -> bool:
    """Whether this price is good enough to stop reading."""
    if price is None:
        return False
    if not stated:
        return price.score >= CERTAIN - 0.5 and price.mention.line < _FIRST_LINES
    return price.score >= LIKELY and (price.mention.amount in stated or price.list_amount in stated)


def _offers_to_sell(line: Line) -> bool:
    if len(line.text) > 60 or not has_stem("shops.buy", line.text):
        return False
    word = next(stems("shops.buy").finditer(line.text.lower()))
    return not any("disabled" in b.attributes for b in line.run_at(word.start()).box.lineage(3))


def _cart_controls(scope: LexborNode) -> Iterator[LexborNode]:
    """The controls that put a product in the cart, found by attributes that no shop translates."""
    for node in scope.css(_CONTROLS)[:_MAX_CONTROLS]:
        attributes = node.attributes
        names = " ".join(name[:100] for key in _NAMING_ATTRIBUTES if (name := attributes.get(key)))
        label = attributes.get("value") or attributes.get("alt")
        is_named = anywhere("shops.cart-control").search(names.lower())
        if is_named or (label and stems("shops.buy").match(label.lower())):
            yield node


def _price_anchors(document: Document, heading: LexborNode | None) -> Iterator[LexborNode]:
    """Elements that a price may be near: cart controls, buy buttons, then those named as prices."""
    yield from islice(_cart_controls(document.body), 4)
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


def _block_with_money(node: LexborNode, document: Document) -> LexborNode | None:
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
