"""Finds the words that state each candidate price's terms: beside it, near it or in its table."""

import re
from collections import defaultdict
from decimal import Decimal
from functools import cached_property

from pipeline_defs.extraction.document import Document, cached_per_document
from pipeline_defs.extraction.lexicon import any_of, has_word
from pipeline_defs.extraction.lines import Line
from pipeline_defs.extraction.offers import Period
from pipeline_defs.extraction.pricing.candidates import Candidate, Origin, find_candidates
from pipeline_defs.extraction.pricing.switches import Switches
from pipeline_defs.extraction.pricing.tables import cell_of
from pipeline_defs.extraction.pricing.terms import (
    Terms,
    billing_in,
    other_words,
    read_terms,
    states_terms,
)

_MAX_LINES_OF_TERMS = 6
_MAX_SIGN_LENGTH = 3
_MAX_CAPTION_LENGTH = 60
_MAX_NOTE_LENGTH = 120
_NEAR_LEVELS = 5


class Prices:
    """A page's candidates and their terms. The trained reader and grounding share it."""

    def __init__(self, document: Document) -> None:
        self.page = document.page
        self.candidates = find_candidates(document)
        # The amounts that are written on each line, by its index.
        self.written: dict[int, list[Candidate]] = defaultdict(list)
        for candidate in self.candidates:
            if candidate.is_written:
                self.written[candidate.line.index].append(candidate)
        self.written = dict(self.written)
        self._terms: dict[Candidate, Terms] = {}

    @cached_property
    def switches(self) -> Switches:
        return Switches(self.page)

    @cached_property
    def noted_period(self) -> Period | None:
        """The one period that a note such as "Prices are per night" gives for all."""
        notes = (
            read_terms("", line.text).period
            for line in self.page.lines
            if len(line.text) < _MAX_NOTE_LENGTH
            and line.index not in self.written
            and has_word("terms.every-price", line.text[:20])
            and line.text[0].isalpha() | (line.text[0] == "*")
            and not (line.text.endswith("?") or billing_in(line.text))
            # "Save on fees for a year" is a promotion.
            and not has_word("plans.saving", line.text)
        )
        periods = set(filter(None, notes))
        return periods.pop() if len(periods) == 1 else None

    def terms_of(self, price: Candidate) -> Terms:
        """The terms that words state: beside a price, on the lines next to it, or in its table."""
        if price not in self._terms:
            self._terms[price] = read_terms(*self.wording(price)) if price.is_money else Terms()
        return self._terms[price]

    def wording(self, price: Candidate) -> tuple[str, str]:
        """The words before and after a price that may state its terms."""
        on_line = self.written.get(price.line.index, [])
        if price.origin is Origin.ATTRIBUTE:
            return price.before, ""
        later = [other for other in on_line if other.start > price.start]
        before, after = price.before, price.after
        if not on_line or price is on_line[0]:
            before = f"{self._terms_above(price)} {before}"
        # A struck amount, or the amount in other currencies, may stand before the terms.
        if later and not any(map(str.isalpha, after)):
            after += later[-1].after
        elif later:
            return f"{self._caption(price)} ; {before}", after
        return f"{self._caption(price)} ; {before}", " ; ".join([after, *self._terms_below(price)])

    def former_amount(self, price: Candidate) -> Decimal | None:
        """The higher amount next to a price that is struck, or is called its former price."""
        index = price.line.index
        for near in (index, index - 1, index + 1):
            for other in self.written.get(near, [])[:8]:
                is_former = other.is_struck or has_word(
                    "plans.former", f"{other.before[-30:].lower()} {other.box.marks}"
                )
                is_near = price.box.depth - price.box.shared_with(other.box).depth < _NEAR_LEVELS
                is_higher = (other.amount or 0) > (price.amount or 0)
                if is_former and is_near and is_higher and other.box.hidden == price.box.hidden:
                    return other.amount
        return None

    def _caption(self, price: Candidate) -> str:
        """The headings of a price's row and column, where they are about terms."""
        cell = cell_of(price.box)
        heads = [*cell.column_heads, *cell.row_heads[:2]] if cell else []
        lines = (line for head in heads for line in self.page.lines_in(head, 2))
        texts = (line.text for line in lines if line.index not in self.written)
        return " ; ".join(
            text for text in texts if len(text) < _MAX_CAPTION_LENGTH and len(other_words(text)) < 2
        )

    def _terms_above(self, price: Candidate) -> str:
        above = self.page.before(price.line, 2)
        if not above or above[0].index in self.written or not states_terms(above[0].text):
            return ""
        line = above[0]
        shared, switch = price.box.shared_with(line.box), self.switches.over(price.line)
        is_apart = price.box.depth - shared.depth >= _NEAR_LEVELS or line.hidden != price.box.hidden
        # "Per chi inizia" is a tagline.
        is_tagline = other_words(line.text) and read_terms("", line.text).unit
        if is_apart or is_tagline or (switch and switch.line is line):
            return ""
        # Between two prices, a caption goes with the one that it is boxed with, else the first.
        has_rival = any(x.index in self.written and x.index in shared.span for x in above[1:])
        return "" if has_rival and not line.text.endswith(":") else line.text

    def _terms_below(self, price: Candidate) -> list[str]:
        below = [
            line
            for line in self.page.after(price.line, _MAX_LINES_OF_TERMS)
            if price.box.hidden >= line.hidden
        ]
        rival = next((line for line in below if self._has_current_price(line)), None)
        texts: list[str] = []
        skipped = 0
        for line in below:
            switch = self.switches.over(self.page.lines[min(line.index + 1, below[-1].index)])
            if line is rival:
                # "Billed annually, save $24" starts with the terms of the price above it.
                lead = re.match(r"[^,.;(]*(?=[,.;(])", self.written[line.index][0].before)
                return texts + ([lead[0]] if lead and states_terms(lead[0]) else [])
            if switch and switch.line.index >= line.index:
                break
            # A line that is boxed with the next price is that price's.
            if (
                rival
                and not re.match(any_of("terms.per"), line.text.lower())
                and (line.text[-1] == ":" or not line.box.shared_with(rival.box).holds(price.box))
            ):
                break
            if line.index not in self.written and _is_terms_line(line.text, skipped):
                texts.append(line.text)
            elif line.heading_level:
                break
            else:
                skipped += len(line.text) > _MAX_SIGN_LENGTH
        return texts

    def _has_current_price(self, line: Line) -> bool:
        return not all(price.is_struck for price in self.written.get(line.index, [])[:3])


def _is_terms_line(text: str, lines_skipped: int) -> bool:
    # The billing term is often small print under the button.
    is_small_print = lines_skipped > 1
    return states_terms(text) and not (
        is_small_print and (other_words(text) or not billing_in(text))
    )


@cached_per_document
def prices_of(document: Document) -> Prices:
    return Prices(document)
