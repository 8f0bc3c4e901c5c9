"""Reads the buy box: the price, and what stands with it."""

import re
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, replace
from decimal import Decimal
from itertools import pairwise

from pipeline_defs.extraction.buy_box.controls import block_with_money, places_to_look
from pipeline_defs.extraction.buy_box.heading import Heading
from pipeline_defs.extraction.buy_box.ranking import (
    BLOCK_LINES,
    CERTAIN,
    LIKELY,
    ShownPrice,
    shown_price,
)
from pipeline_defs.extraction.buy_box.roles import Role
from pipeline_defs.extraction.buy_box.scan import Scan
from pipeline_defs.extraction.document import Document
from pipeline_defs.extraction.lexicon import any_of, stems
from pipeline_defs.extraction.lines import Line, box_of
from pipeline_defs.extraction.names import ALIKE
from pipeline_defs.extraction.offers import Availability

_SKU = re.compile(
    rf"(?i)\b{any_of('shops.sku')}\.?\s?[:#]\s?(?=[\w./-]{{0,40}}\d)([a-z0-9][\w./-]{{1,40}})"
)
_FIRST_LINES = 25
_GLANCE_LINES = 12
_MAX_LINES = 80
_LINES_TO_CONFIRM = 55
# With no heading to start from, the page's menus have to be read through.
_MAX_LINES_WITHOUT_HEADING = 400
_DETAIL_LINES = 30
_BLOCK_LINES = 15
_ALONE = 12
_ASIDES = (Role.CHARGE, Role.SAVING, Role.NET, Role.UNIT)


@dataclass(frozen=True, slots=True)
class BuyBox:
    heading: Heading | None
    scan: Scan
    price: ShownPrice | None

    def roles_of(self, amount: Decimal) -> set[Role]:
        """The roles in which this amount is shown."""
        return {s.role for s in self.scan.sightings if s.amount == amount}

    def cards_shown(self) -> int:
        """How many lines hold other products' prices."""
        self.scan.read_to(_DETAIL_LINES)
        return len({s.line for s in self.scan.sightings if s.role is Role.OTHER_PRODUCT})

    def leads_with_its_price(self) -> bool:
        """Whether one amount stands alone beside the page's own name, ahead of any other's."""
        if not (self.price and self.heading) or self.heading.likeness < ALIKE:
            return False
        own = self.price.sighting
        is_loose = own.prose > _ALONE or self.price.starting_at
        if not own.is_beside_name or (is_loose and not own.in_price_element):
            return False
        # A headline or a salary stands there too, but in a phrase, or as plain text.
        is_marked = own.in_price_element or own.labelled or self.price.list_amount
        is_alone = own.set_apart and not own.introduced
        if not (is_marked or (is_alone and own.emphasised)):
            return False
        others = (s for s in self.scan.sightings if s.role is Role.OTHER_PRODUCT)
        return not any(0 <= other.line <= own.line + 2 for other in others)

    def repeats_with_other_prices(self) -> bool:
        """Whether the price and its button come again and again, evenly spaced, as in a list."""
        lines = list(self._details())
        own = (s for s in self.scan.sightings if s.line >= 0 and s.role is not Role.OTHER_PRODUCT)
        amounts = {s.line: s.amount for s in own}
        rows = list(amounts)[:3]
        if len({amounts[row] for row in rows}) < 3 or rows[1] - rows[0] != rows[2] - rows[1]:
            return False
        return all(any(map(_offers_to_sell, lines[a:b])) for a, b in pairwise(rows))

    def has_buy_button(self) -> bool:
        buttons = filter(_offers_to_sell, self._details())
        return any(not self.scan.surveyor.is_elsewhere(line.runs[0].box) for line in buttons)

    def sells_at_one_price(self) -> bool:
        """Whether the box has a buy button, and neither a rival amount nor a monthly rate."""
        if self.price is None or self.price.starting_at or not self.has_buy_button():
            return False
        self.scan.read_to(self.price.sighting.line + _DETAIL_LINES)
        own = (self.price.sighting.amount, self.price.list_amount)
        return not any(
            s.role is Role.INSTALMENT or (s.amount not in own and s.role not in _ASIDES)
            for s in self.scan.sightings
        )

    def says_add_to_cart(self) -> bool:
        """Unlike "buy now", which the plans of a subscription say too."""
        return any(stems("shops.add-to-cart").match(line.text.lower()) for line in self._details())

    def has_cart_control(self) -> bool:
        return self.scan.has_cart_control

    def availability(self) -> Availability | None:
        return availability_in(self._details())

    def sku(self) -> str | None:
        matches = (_SKU.search(line.text[:120]) for line in self._details())
        return next((match[1] for match in matches if match), None)

    def _details(self) -> Iterator[Line]:
        """The lines from the heading to a little way below the price."""
        for number in range(max(0, self.price.sighting.line if self.price else 0) + _DETAIL_LINES):
            self.scan.read_to(number + 1)
            if number >= self.scan.own_line_count:
                return
            yield self.scan.lines[number]


def availability_in(lines: Iterable[Line]) -> Availability | None:
    """What the lines say of stock. Themes ship both messages, so a conflict says nothing."""
    sold_out = False
    for line in lines:
        text = line.text.lower() if len(line.text) < 50 else ""
        if stems("shops.sold-out").search(text):
            sold_out = True
        elif text and (stems("shops.in-stock").search(text) or _offers_to_sell(line)):
            return None if sold_out else Availability.IN_STOCK
    return Availability.OUT_OF_STOCK if sold_out else None


def read_buy_box(
    document: Document,
    headings: Iterable[Heading | None],
    stated: Collection[Decimal],
    glance: bool = False,
) -> BuyBox:
    """The best box among the headings'. Reading stops once it bears out a `stated` amount.

    A `glance` reads only the first few lines, which is all that an article deserves.
    """
    boxes = []
    for heading in headings:
        box = _read_around(document, heading, stated, glance)
        if _is_settled(box.price, stated) or (box.price and box.price.score >= CERTAIN - 1):
            return box
        boxes.append(box)
        if glance or len(boxes) == 2:
            break
    return max(boxes, key=lambda box: max(box.price.score, 0) if box.price else 0)


def read_around_controls(document: Document, near_heading: BuyBox) -> BuyBox:
    """For a layout that sets the price far from the name: start from the cart's button instead."""
    tried = set()
    heading = near_heading.heading.node if near_heading.heading else None
    for node in places_to_look(document, heading):
        if near_heading.scan.surveyor.is_elsewhere(box_of(node, document.body)):
            continue
        block = block_with_money(node, document)
        if block is None or block.mem_id in tried:
            continue
        tried.add(block.mem_id)
        scan = Scan(document, heading, start=block)
        scan.read_to(_BLOCK_LINES)
        price = shown_price(scan, ())
        if price and price.score >= CERTAIN - 0.75:
            # It is likely, but without a name beside it never certain.
            return BuyBox(near_heading.heading, scan, replace(price, score=CERTAIN - 1))
    return near_heading


def _read_around(
    document: Document, heading: Heading | None, stated: Collection[Decimal], glance: bool
) -> BuyBox:
    scan = Scan(document, heading.node if heading else None)
    limit = _LINES_TO_CONFIRM if stated else _MAX_LINES if heading else _MAX_LINES_WITHOUT_HEADING
    limit = _GLANCE_LINES if glance else limit
    judged = 0
    while len(scan.lines) < limit and not (heading and scan.has_left_product) and scan.read_line():
        fresh, judged = scan.sightings[judged:], len(scan.sightings)
        if any(
            s.amount in stated or (not stated and s.role is not Role.OTHER_PRODUCT) for s in fresh
        ):
            price = _price_with_its_block(scan, stated)
            judged = len(scan.sightings)
            if _is_settled(price, stated):
                return BuyBox(heading, scan, price)
    scan.read_above()
    return BuyBox(heading, scan, shown_price(scan, stated))


def _price_with_its_block(scan: Scan, stated: Collection[Decimal]) -> ShownPrice | None:
    """Reads on past the best amount so far, since the next lines may undercut it."""
    start = len(scan.lines)
    scan.read_to(start + BLOCK_LINES)
    price = shown_price(scan, stated)
    if price and price.sighting.line >= start:
        seen = len(scan.sightings)
        scan.read_to(price.sighting.line + 1 + BLOCK_LINES)
        if len(scan.sightings) > seen:
            return shown_price(scan, stated)
    return price


def _is_settled(price: ShownPrice | None, stated: Collection[Decimal]) -> bool:
    if price is None:
        return False
    if not stated:
        return price.score >= CERTAIN - 0.5 and price.sighting.line < _FIRST_LINES
    return price.score >= LIKELY and (
        price.sighting.amount in stated or price.list_amount in stated
    )


def _offers_to_sell(line: Line) -> bool:
    if len(line.text) > 60 or not (match := stems("shops.buy").search(line.text.lower())):
        return False
    return not any("disabled" in b.attributes for b in line.run_at(match.start()).box.lineage(3))
