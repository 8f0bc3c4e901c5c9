"""Fingerprints a page by its offers, ignoring menus, banners, dates and tokens.

Grounding and recipes share the same view of the page, `PageContext`.
"""

import hashlib
import re
from collections.abc import Callable, Iterable, Iterator
from decimal import Decimal
from functools import cached_property

from pipeline_defs.extraction.document import Document, cached_per_document
from pipeline_defs.extraction.lexicon import any_of, has_stem, words
from pipeline_defs.extraction.lines import Box, Line
from pipeline_defs.extraction.offers import Availability
from pipeline_defs.extraction.pricing.candidates import (
    MAX_CANDIDATES,
    Candidate,
    Origin,
    bare_amount,
)
from pipeline_defs.extraction.pricing.prices import prices_of
from pipeline_defs.extraction.pricing.tables import cell_of
from pipeline_defs.extraction.pricing.terms import billing_in, other_words
from pipeline_defs.extraction.visibility import is_struck

_MAX_LINES_IN_BANNER = 6
_MAX_NOTE_LENGTH = 100
_MAX_PATH_DEPTH = 12
_BANNER = re.compile(r"banner|announce|promo|top-?bar|cookie|consent|countdown|ticker|marquee")
_OTHER_PRODUCTS = re.compile(r"related|cross-?sell|recently-?viewed|also-(?:like|bought)")
_PREORDER = re.compile(r"\bpre-?order|vorbestell|précommande|preventa")
_STATE_CLASS = re.compile(
    r"\d|^(?:is-|has-|js-|active|selected|featured|popular|odd|even|first|last)"
)
_NUMBER = re.compile(r"(?<![\w.,])\d(?:\d{0,2}k\b|[\d.,' ]{0,12}\d)?(?![\d%x×]| ?%)")
_MAX_LINES_IN_CARD = 50
_LINES_BESIDE = 3
_LINES_TO_STOCK = 15
_MAX_BILLING_NOTE_LENGTH = 200
_MONTH, _WEEKDAY, _SPAN = (any_of(f"dates.{entry}") for entry in ("month", "weekday", "span"))
_SPANS = rf"(?:\d{{1,3}} ?{_SPAN}\b[ ,:]{{0,3}})"
_VOLATILE = re.compile(
    "|".join(
        (
            r"\b\d{4}-\d\d-\d\d(?:[T ][\d:.+Z]{5,20})?",
            r"\b\d{1,2}[./]\d{1,2}[./]\d{2,4}\b",
            rf"\b\d{{1,2}}(?:st|nd|rd|th|\.)? (?:of |de )?{_MONTH}\b\.?(?:,? \d{{4}})?",
            rf"\b{_MONTH}\.? \d{{1,4}}(?:st|nd|rd|th)?\b(?:,? \d{{4}})?",
            rf"\b{_WEEKDAY}\b",
            r"\b(?:in )?\d{1,3}(?: ?: ?\d\d){1,3}\b(?: ?[ap]m)?",
            rf"\b(?:in|within|noch|dans) {_SPANS}{{1,4}}",
            rf"\b{_SPANS}{{1,4}}(?:left|ago|remaining|to go)\b",
            rf"\b{_SPANS}{{2,4}}",
            r"\b\d[\d,.]{0,9}k?\+? (?:people|others|shoppers|reviews?|ratings?|sold|left|views?)\b",
            r"\b(?=[a-f-]{0,40}\d)(?=[\d-]{0,40}[a-f])[\da-f-]{12,}\b",
            r"\b(?=[a-z_]{0,40}\d)(?=\d{0,40}[a-z])\w{20,}",
        )
    ),
    re.IGNORECASE,
)
_BLANKS = re.compile(r"◊(?:[\s,]*◊)*\s*")


class PageContext:
    """A page's candidates and lines, with those in menus and banners marked as `asides`."""

    def __init__(self, document: Document) -> None:
        self.page = document.page
        self.prices = prices_of(document)
        self.written = [each for each in self.prices.candidates if each.is_written]
        self.title = document.title or ""
        self._locale = document.locale
        self._paths: dict[Box, str] = {}

    @cached_property
    def candidates(self) -> list[Candidate]:
        """The trained reader's candidates, and numbers that only Gemini could tell to be prices."""
        taken = {each.line for each in self.prices.candidates if each.origin is not Origin.MARKUP}
        loose = [c for line in self.page.lines if line not in taken for c in self._loose(line)]
        every = self.prices.candidates + loose[:MAX_CANDIDATES]
        return sorted(every, key=lambda each: (each.line.index, each.start))

    @cached_property
    def own(self) -> list[Candidate]:
        """The reader's candidates outside menus, banners and related products, if any is money."""
        own = [each for each in self.prices.candidates if each.line.index not in self.asides]
        return own if any(each.is_money for each in own) else self.prices.candidates

    @cached_property
    def asides(self) -> set[int]:
        """The lines of menus, banners and related products, which change while offers do not."""
        return self.other_products | self.lines_in(_is_menu_or_banner)

    @cached_property
    def other_products(self) -> set[int]:
        return self.lines_in(lambda box: _OTHER_PRODUCTS.search(box.marks))

    @cached_property
    def lines_by_path(self) -> dict[str, list[Line]]:
        lines: dict[str, list[Line]] = {}
        for line in self.page.lines:
            lines.setdefault(self.path_of(line.box), []).append(line)
        return lines

    def path_of(self, box: Box) -> str:
        """Equal for boxes under the same tags and leading classes, whatever their positions."""
        if box not in self._paths:
            self._paths[box] = digest(map(_step, box.lineage(_MAX_PATH_DEPTH)))[:12]
        return self._paths[box]

    def wording(self, line: Line, start: int = 0, end: int | None = None) -> str:
        """Part of a line, with a placeholder for each amount."""
        pieces, end = [], len(line.text) if end is None else end
        for price in self.prices.written.get(line.index, ()):
            if start <= price.start < end:
                pieces.append(line.text[start : price.start])
                start = price.end
        return "¤".join([*pieces, line.text[start:end]])

    def lines_in(self, is_wanted: Callable[[Box], object]) -> set[int]:
        """The lines of the wanted boxes, except a box that holds the page's main heading."""
        lines: set[int] = set()
        main = next((line.index for line in self.page.headings if line.heading_level == 1), -1)
        for box in self.page.boxes:
            if box.span and box.span.start not in lines and main not in box.span and is_wanted(box):
                lines.update(box.span)
        return lines

    def _loose(self, line: Line) -> Iterator[Candidate]:
        """A number that counts nothing, as "29 / month" has, or "free" in a sentence."""
        text = line.text
        origin, amount = Origin.NUMBER, None
        found = _NUMBER.search(text) if len(text) <= _MAX_NOTE_LENGTH else None
        if found and not other_words(text):
            amount = bare_amount(found[0].replace("k", "000"), self._locale)
        elif found := words("plans.free").search(text.lower()):
            origin, amount = Origin.FREE, Decimal(0)
        if found and amount is not None:
            start, end = found.span()
            run = line.run_at(start)
            yield Candidate(
                origin=origin,
                line=line,
                box=run.box,
                start=start,
                end=end,
                amount=amount,
                before=text[:start][-_MAX_NOTE_LENGTH:],
                after=text[end:][:_MAX_NOTE_LENGTH],
                is_struck=is_struck(run.node),
            )


def stock_state(line: Line) -> Availability | None:
    """The availability that a short visible line states."""
    if line.hidden or len(line.text) > _MAX_NOTE_LENGTH:
        return None
    text = line.text.lower()
    if has_stem("shops.sold-out", text) or "not in stock" in text:
        return Availability.OUT_OF_STOCK
    if _PREORDER.search(text):
        return Availability.PREORDER
    return Availability.IN_STOCK if has_stem("shops.in-stock", text) else None


def digest(parts: Iterable[object]) -> str:
    text = "\n".join(map(str, parts))
    return hashlib.blake2b(text.encode(errors="replace"), digest_size=16).hexdigest()


def _is_menu_or_banner(box: Box) -> bool:
    is_small = len(box.span) <= _MAX_LINES_IN_BANNER
    return box.tag == "nav" or (is_small and bool(_BANNER.search(box.marks)))


def _step(box: Box) -> str:
    """A box's part of a path: its tag, and its first class that names no state."""
    classes = (box.attributes.get("class") or "")[:200].split()
    leading = next((name for name in classes if not _STATE_CLASS.search(name)), "")
    return f"{box.tag}.{leading.partition('--')[0]}"


@cached_per_document
def context_of(document: Document) -> PageContext:
    return PageContext(document)


def fingerprint(document: Document) -> str:
    """A digest of the amounts, the words around them, stock and billing notes."""
    context = context_of(document)
    # Amounts are listed apart from the words, so that masking can never hide one.
    amounts = [
        (
            f"{each.amount.normalize():f}",
            each.symbol,
            each.currency,
            each.is_struck,
            each.box.hidden,
        )
        for each in context.own
        if each.amount is not None
    ]
    prices = {each.line: each for each in context.own}
    around = {line for price in prices.values() for line in _lines_around(context, price)}
    lines = {line for line in around if line.index not in context.asides} | prices.keys()
    texts = [
        mask_volatile(context.wording(line)) for line in sorted(lines, key=lambda line: line.index)
    ]
    near = {line for price in prices for line in context.page.after(price, _LINES_TO_STOCK)}
    stock = [stock_state(line) for line in context.page.lines if line in near]
    return digest([amounts, texts, list(filter(None, stock)), billing_notes(context)])


def billing_notes(context: PageContext) -> str:
    """A digest of what a page says of billing away from its prices."""
    notes = {
        billing_in(line.text)
        for line in context.page.lines
        if len(line.text) <= _MAX_BILLING_NOTE_LENGTH
        and not (line.index in context.prices.written or line.index in context.asides)
    }
    sides = [switch.chosen for switch in context.prices.switches.all]
    return digest([sides, sorted(filter(None, notes))])


def mask_volatile(text: str) -> str:
    """Mask what changes while the offers do not: dates, clocks, counters and tokens."""
    return _BLANKS.sub("◊ ", _VOLATILE.sub("◊", text)).strip()


def _lines_around(context: PageContext, price: Candidate) -> Iterator[Line]:
    page, line = context.page, price.line
    # The outermost box below the body is the page's header, main part or footer.
    boxes = list(price.box.lineage())
    part = boxes[-1].span if len(boxes) > 1 else page.root.span
    beside = page.before(line, _LINES_BESIDE) + page.after(line, _LINES_BESIDE)
    yield from (near for near in beside if near.index in part)
    yield from page.headings_before(line, 1)
    cards = [box for box in boxes if len(box.span) <= _MAX_LINES_IN_CARD]
    cell = cell_of(price.box)
    for box in (*cards[-1:], *(cell.column_heads if cell else ())) if price.is_money else ():
        yield from page.lines_in(box, _MAX_LINES_IN_CARD)
