"""A page's own prices, apart from its banners and its other products, and what surrounds them."""

import re
from functools import cached_property, lru_cache
from weakref import WeakKeyDictionary

from pipeline_defs.extraction.document import Document
from pipeline_defs.extraction.lexicon import stems
from pipeline_defs.extraction.offers import Availability
from pipeline_defs.extraction.plans.billing import stated_terms
from pipeline_defs.extraction.plans.grids import Grids
from pipeline_defs.extraction.plans.names import Names
from pipeline_defs.extraction.plans.outline import Box, Row
from pipeline_defs.extraction.plans.page import price_page
from pipeline_defs.extraction.plans.prices import Price
from pipeline_defs.extraction.plans.terms import Terms

_MAX_ROWS_IN_BANNER = 6
_MAX_STOCK_LENGTH = 100
_MAX_PATH_DEPTH = 12
_BANNER_MARK = re.compile(
    r"banner|announce|promo|top-?bar|cookie|consent|newsletter|countdown|ticker|marquee|toast"
)
_OTHER_PRODUCTS_MARK = re.compile(r"related|cross-?sell|recently-?viewed|also-(?:like|bought)")
_OWN_PRICE_MARK = re.compile(r"price|amount|plan")
_PREORDER = re.compile(r"\bpre-?order|vorbestell|précommande|preventa")
_STATE_CLASS = re.compile(
    r"\d|^(?:is-|has-|js-|active|selected|featured|popular|odd|even|first|last)"
)
_MAX_ROWS_TO_STOCK = 12
# Each costs milliseconds to place, and the model is shown no more than this anyway.
_MAX_PRICES = 600


class Scene:
    def __init__(self, document: Document) -> None:
        self.page = price_page(document)
        self.outline = self.page.outline
        self.names = Names(self.page)
        self.grids = Grids(self.page, self.names)
        self._paths: dict[Box, str] = {}

    @cached_property
    def heading(self) -> Row | None:
        """The page's main heading, which on a product page is the product's name."""
        shown = (row for row in self.outline.rows if not row.box.hidden)
        return next((row for row in shown if row.heading_level == 1), None)

    @cached_property
    def distractions(self) -> set[int]:
        """The rows of banners and of other products, unless only they have prices."""
        rows: set[int] = set()
        covered = 0
        for box in self.outline.boxes:
            if box.start >= covered and box.attributes and self._is_distraction(box):
                rows.update(self.outline.span(box))
                covered = box.stop
        outside = (p for p in self.page.money if p.row.index not in rows and not p.box.hidden)
        if self.page.money and all(price.is_incidental for price in outside):
            return rows - {p.row.index for p in self.page.money if not p.is_incidental}
        return rows

    @cached_property
    def prices(self) -> list[Price]:
        """The page's own prices, shown or hidden, without savings, fees and thresholds."""
        own = [
            price
            for price in self.page.prices
            if price.row.index not in self.distractions and not price.is_incidental
        ]
        kept = set(sorted(own, key=lambda price: price.box.hidden)[:_MAX_PRICES])
        return [price for price in own if price in kept]

    def terms_of(self, price: Price) -> Terms:
        if not price.is_money:
            return Terms()
        cell = self.grids.cell_of(price)
        return stated_terms(self.page, price, self.grids.caption_of(cell) if cell else "")

    def path_of(self, box: Box) -> str:
        """Where an element stands, in tags and leading classes. Positions play no part."""
        if box not in self._paths:
            self._paths[box] = "<".join(map(_step, box.lineage(_MAX_PATH_DEPTH)))
        return self._paths[box]

    def availability(self, price: Price, territory: Box | None) -> Availability | None:
        """What the nearest row that speaks of stock says, within an offer's own box."""
        rows = [
            price.row,
            *self.outline.after(price.row, _MAX_ROWS_TO_STOCK),
            *self.outline.before(price.row, _MAX_ROWS_TO_STOCK),
        ]
        rows.sort(key=lambda row: abs(row.index - price.row.index))
        states = (
            stock_state(row)
            for row in rows
            if row.index not in self.distractions
            and (territory is None or territory.holds(row.box))
        )
        return next(filter(None, states), None)

    def _is_distraction(self, box: Box) -> bool:
        marks = box.marks
        is_banner, is_other_products = _marked_as(marks)
        if not (is_banner or is_other_products):
            return False
        span = self.outline.span(box)
        if self.heading is not None and self.heading.index in span:
            return False
        if is_other_products or len(span) > _MAX_ROWS_IN_BANNER:
            return is_other_products
        # A "promo" that is nothing but an amount is a sale price.
        prices = (price for index in span for price in self.page.by_row.get(index, ()))
        is_price = any(p.is_money and not p.is_incidental and len(p.before) < 8 for p in prices)
        return not is_price and not _OWN_PRICE_MARK.search(marks)


@lru_cache(maxsize=4096)
def _marked_as(marks: str) -> tuple[bool, bool]:
    return bool(_BANNER_MARK.search(marks)), bool(_OTHER_PRODUCTS_MARK.search(marks))


def stock_state(row: Row) -> Availability | None:
    if row.box.hidden or len(row.text) > _MAX_STOCK_LENGTH:
        return None
    text = row.text.lower()
    if stems("shops.sold-out").search(text) or "not in stock" in text:
        return Availability.OUT_OF_STOCK
    if _PREORDER.search(text):
        return Availability.PREORDER
    return Availability.IN_STOCK if stems("shops.in-stock").search(text) else None


def _step(box: Box) -> str:
    classes = (box.attributes.get("class") or "")[:200].split()
    leading = next((name for name in classes if not _STATE_CLASS.search(name)), "")
    return f"{box.tag[:20]}.{leading.partition('--')[0][:40]}"


_SCENES: WeakKeyDictionary[Document, Scene] = WeakKeyDictionary()


def scene_of(document: Document) -> Scene:
    if document not in _SCENES:
        _SCENES[document] = Scene(document)
    return _SCENES[document]
