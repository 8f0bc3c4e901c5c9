"""A page's rows and prices, worked out once for the rules and for the model's helpers alike."""

from functools import cached_property
from weakref import WeakKeyDictionary

from pipeline_defs.extraction.document import Document
from pipeline_defs.extraction.plans.outline import Outline, Row
from pipeline_defs.extraction.plans.prices import Price, prices_on, split_between_prices
from pipeline_defs.extraction.plans.switches import Switches
from pipeline_defs.extraction.plans.terms import (
    Terms,
    billing_in,
    other_words,
    read_terms,
    states_terms,
)

_MAX_ROWS_OF_TERMS = 6
_MAX_SIGN_LENGTH = 3
_MAX_ROWS_SKIPPED = 1


class PricePage:
    """Where a page states prices, and on what terms."""

    def __init__(self, document: Document) -> None:
        self.outline = Outline(document.body)
        self.by_row: dict[int, list[Price]] = {
            row.index: prices
            for row in self.outline.rows
            if (prices := prices_on(row, document.locale))
        }
        self.prices = [price for prices in self.by_row.values() for price in prices]
        self.money = [price for price in self.prices if price.is_money]
        self._terms: dict[Price, Terms] = {}

    @cached_property
    def switches(self) -> Switches:
        return Switches(self.outline)

    def has_money(self, row: Row) -> bool:
        return row.index in self.by_row and self.by_row[row.index][0].is_money

    def terms_of(self, price: Price) -> Terms:
        """The terms stated on a price's row and on the rows next to it."""
        if price not in self._terms:
            self._terms[price] = read_terms(*self.wording(price))
        return self._terms[price]

    def wording(self, price: Price) -> tuple[str, str]:
        """The words before and after a price that may state its terms."""
        on_row = self.by_row[price.row.index]
        before, after = price.before, price.after
        if price is on_row[0]:
            before = f"{self._terms_above(price)} {before}"
        # A struck amount, or the amount in other currencies, may stand before the terms.
        is_restated = not after.strip() and price.sign != on_row[-1].sign
        if price is on_row[-1] or is_restated or (len(on_row) == 2 and on_row[-1].is_former):
            shared = "" if price is on_row[-1] else on_row[-1].after
            after = " ; ".join([after + shared, *self._terms_below(price)])
        return before, after

    def _terms_above(self, price: Price) -> str:
        above = self.outline.before(price.row, 4)
        if not above or above[0].index in self.by_row or not states_terms(above[0].text):
            return ""
        row = above[0]
        # "Per chi inizia" is a tagline.
        if other_words(row.text) and read_terms("", row.text).unit:
            return ""
        shared = price.box.shared_with(row.box)
        switch = self.switches.over(row)
        # Between two prices, a caption goes with the one that it is boxed with, else the first.
        has_rival = any(self.has_money(other) and shared.holds(other.box) for other in above[1:2])
        is_near = any(box is shared for box in price.box.lineage(5))
        if (switch and switch.row is row) or not is_near or row.box.hidden != price.box.hidden:
            return ""
        return "" if has_rival and not row.text.endswith(":") else row.text

    def _terms_below(self, price: Price) -> list[str]:
        below = self.outline.after(price.row, _MAX_ROWS_OF_TERMS)
        rival = next((row for row in below if self._has_current_price(row)), None)
        texts, skipped = [], 0
        for row in below:
            if row.box.hidden != price.box.hidden:
                continue
            if row is rival:
                lead = self.by_row[row.index][0].before
                head = split_between_prices(lead)[0]
                if head != lead and states_terms(head):
                    texts.append(head)
                break
            if rival and _belongs_to(row, rival, price):
                break
            switch = self.switches.over(self.outline.rows[min(row.index + 1, below[-1].index)])
            if switch and switch.row.index >= row.index:
                break
            if not self.has_money(row) and _is_terms_row(row.text, skipped):
                texts.append(row.text)
            elif row.heading_level:
                break
            else:
                skipped += len(row.text) > _MAX_SIGN_LENGTH
        return texts

    def _has_current_price(self, row: Row) -> bool:
        return self.has_money(row) and not all(p.is_former for p in self.by_row[row.index][:3])


def _is_terms_row(text: str, rows_skipped: int) -> bool:
    if rows_skipped <= _MAX_ROWS_SKIPPED:
        return states_terms(text)
    # The billing term is often small print under the button.
    return bool(billing_in(text)) and states_terms(text) and not other_words(text)


def _belongs_to(row: Row, rival: Row, price: Price) -> bool:
    return row.text.endswith(":") or not row.box.shared_with(rival.box).holds(price.box)


_PAGES: WeakKeyDictionary[Document, PricePage] = WeakKeyDictionary()


def price_page(document: Document) -> PricePage:
    """The document's prices. They are kept for as long as the document is."""
    if document not in _PAGES:
        _PAGES[document] = PricePage(document)
    return _PAGES[document]
