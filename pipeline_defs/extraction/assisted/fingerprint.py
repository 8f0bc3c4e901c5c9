"""A page's fingerprint, which is equal for two versions that offer the same things alike."""

import re
from collections.abc import Iterator

from pipeline_defs.extraction.assisted.scene import Scene, digest, scene_of, stock_state
from pipeline_defs.extraction.candidates import Candidate
from pipeline_defs.extraction.document import Document
from pipeline_defs.extraction.lexicon import any_of
from pipeline_defs.extraction.lines import Line
from pipeline_defs.extraction.tables import cell_of
from pipeline_defs.extraction.terms import billing_in

_MAX_LINES_IN_CARD = 50
_LINES_BESIDE = 3
_LINES_TO_STOCK = 15
_MAX_NOTE_LENGTH = 200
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


def fingerprint(document: Document) -> str:
    """Covers the page's amounts, the words around them, stock, and what it says of billing."""
    scene = scene_of(document)
    # Amounts are listed apart from the words, so that no blanking can ever touch one.
    amounts = [
        (
            f"{each.amount.normalize():f}",
            each.symbol,
            each.currency,
            each.is_struck,
            each.box.hidden,
        )
        for each in scene.own
        if each.amount is not None
    ]
    prices = {each.line: each for each in scene.own}
    around = {line for price in prices.values() for line in _lines_around(scene, price)}
    lines = {line for line in around if line.index not in scene.asides} | prices.keys()
    texts = [steady(scene.wording(line)) for line in sorted(lines, key=lambda line: line.index)]
    near = {line for price in prices for line in scene.page.after(price, _LINES_TO_STOCK)}
    stock = [stock_state(line) for line in scene.page.lines if line in near]
    return digest([amounts, texts, list(filter(None, stock)), billing_notes(scene)])


def billing_notes(scene: Scene) -> str:
    """A digest of what a page says of billing away from its prices."""
    notes = {
        billing_in(line.text)
        for line in scene.page.lines
        if len(line.text) <= _MAX_NOTE_LENGTH
        and not (line.index in scene.prices.written or line.index in scene.asides)
    }
    sides = [switch.chosen for switch in scene.prices.switches.all]
    return digest([sides, sorted(filter(None, notes))])


def steady(text: str) -> str:
    """The text without what changes while the offer does not: dates, clocks, counters, tokens."""
    return _BLANKS.sub("◊ ", _VOLATILE.sub("◊", text)).strip()


def _lines_around(scene: Scene, price: Candidate) -> Iterator[Line]:
    page, line = scene.page, price.line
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
