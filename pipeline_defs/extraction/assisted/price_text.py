"""The part of a page that bears prices: as text for the model, and as a fingerprint."""

from collections.abc import Iterator
from dataclasses import dataclass
from decimal import Decimal

from pipeline_defs.extraction.assisted.scene import Scene, scene_of, stock_state
from pipeline_defs.extraction.assisted.volatile import digest, is_volatile, steady
from pipeline_defs.extraction.document import Document
from pipeline_defs.extraction.markup.json_ld import read_json_ld
from pipeline_defs.extraction.plans.outline import Box, Row
from pipeline_defs.extraction.plans.prices import Price
from pipeline_defs.extraction.plans.terms import billing_in, states_terms
from pipeline_defs.extraction.plans.vocabulary import BADGE
from pipeline_defs.extraction.text import tidy

LEGEND = (
    "Each line is a line of the page; lines that have nothing to do with prices are left out. "
    "A blank line parts separate boxes. '#' marks a heading, ' | ' parts the cells of a table "
    "row, and '~~' encloses a struck or former price. A visitor does not see the lines marked "
    "'[hidden]' or '[markup]'."
)
MAX_LENGTH = 24_000
_MAX_DECLARED = 8
_MAX_UNSIGNED_LENGTH = 40
_ROWS_ABOVE = 3
_ROWS_BELOW = 2
_MAX_ROWS_TO_NAME = 30
_MAX_CONTEXT_LENGTH = 160
_MAX_ROWS_TO_STOCK = 15


@dataclass(frozen=True, slots=True)
class PriceText:
    text: str
    # Equal for two versions of a page that offer the same things at the same prices.
    fingerprint: str
    # Whether a visitor sees any amount. If not, there is nothing to ask about.
    shows_money: bool


def price_text(document: Document) -> PriceText:
    """A page's prices with their names, terms and stock notes, laid out as `LEGEND` says."""
    scene = scene_of(document)
    own_rows = {price.row.index: price for price in reversed(scene.prices)}
    telling = {scene.heading.index} if scene.heading else set()
    nearby: set[int] = set()
    for price in own_rows.values():
        if price.is_money or _is_in_a_card(scene, price):
            telling.update(row.index for row in _telling_rows(scene, price))
            nearby.update(row.index for row in _nearby_rows(scene, price.row))
    telling.update(_unsigned_rows(scene))
    telling.update(_notes(scene, telling))
    telling -= scene.distractions
    others = {price.row.index for price in scene.page.money}
    declared = _declared(document)
    preamble = "".join(f"{line}\n" for line in (f"Title: {document.title or ''}", *declared))
    return PriceText(
        text=_fitted(preamble, scene, telling, nearby - scene.distractions, others),
        fingerprint=digest([*declared, *_facts(scene, sorted(telling))]),
        shows_money=any(not price.box.hidden for price in scene.page.money),
    )


def _declared(document: Document) -> list[str]:
    """What JSON-LD says of the page's product, which helps to tell its price from others."""
    products = [p for p in read_json_ld(document) if p.variants and not p.listed][:1]
    return [
        tidy(
            f"[markup] {(offer.name or product.name or '')[:80]}: {variant.amount.normalize():f} "
            f"{offer.currency or ''} {offer.availability or ''}"
        )
        for product in products
        for variant in product.variants[:_MAX_DECLARED]
        if (offer := variant.offer)
    ]


def _unsigned_rows(scene: Scene) -> list[int]:
    """Short rows with figures, in elements marked as prices, whose currency no rule knows."""
    return [
        row.index
        for row in scene.outline.rows
        if len(row.text) <= _MAX_UNSIGNED_LENGTH
        and row.text[0].isdigit()
        and row.index not in scene.page.by_row
        and not (row.box.hidden or is_volatile(row.text))
        and any(
            "price" in (value or "")[:200].lower()
            for box in row.runs[0].box.lineage(2)
            for value in box.attributes.values()
        )
    ]


def _is_in_a_card(scene: Scene, price: Price) -> bool:
    """Whether a "Free" or "Contact us" may price a plan, rather than stand in a menu."""
    in_menu = any(box.tag in ("nav", "footer") for box in price.box.lineage(8))
    return not in_menu and not price.box.hidden


def _telling_rows(scene: Scene, price: Price) -> Iterator[Row]:
    """A price's row, and the rows that name it or state its terms."""
    outline = scene.outline
    yield price.row
    if cell := scene.grids.cell_of(price):
        for box in filter(None, (cell.line.children[0], cell.head)):
            yield from outline.rows_in(box, 2)
    above = [
        r
        for r in outline.before(price.row, _MAX_ROWS_TO_NAME)
        if not r.box.hidden or price.box.hidden
    ]
    heading = next((row for row in above if row.heading_level), None)
    if heading:
        yield heading
    # What lies above the heading, or outside the price's box, is as likely to be a banner.
    above = [row for row in above if heading is None or row.index >= heading.index]
    own = _own_box(scene, price, above)
    inside = [row for row in above if own.holds(row.box)]
    if name := scene.names.best(inside[::-1]):
        yield name.row
    below = [row for row in outline.after(price.row, 4) if own.holds(row.box)]
    for row in (*inside[:_ROWS_ABOVE], *inside[-1:], *below[:_ROWS_BELOW]):
        if own.parent is not None and _is_steady_label(row):
            yield row
    yield from (row for row in (*above[:1], *outline.after(price.row, 4)) if states_terms(row.text))


def _own_box(scene: Scene, price: Price, above: list[Row]) -> Box:
    """The smallest box that has a price and something that may be its name."""
    rows = (*above, *scene.outline.after(price.row, _ROWS_BELOW))
    named = [row.box for row in rows if scene.names.on(row)]
    boxes = (box for box in price.box.lineage() if any(map(box.holds, named)))
    return next(boxes, scene.outline.boxes[0])


def _is_steady_label(row: Row) -> bool:
    text = row.text
    if len(text) > _MAX_CONTEXT_LENGTH or row.box.hidden or not any(map(str.isalpha, text)):
        return False
    return not (is_volatile(text) or BADGE.search(text) or text.endswith("!"))


def _nearby_rows(scene: Scene, row: Row) -> list[Row]:
    above = scene.outline.before(row, _ROWS_ABOVE)
    top = next((near.index for near in above if near.heading_level), 0)
    rows = [near for near in above if near.index >= top] + scene.outline.after(row, _ROWS_BELOW)
    return [near for near in rows if near.box.hidden == row.box.hidden]


def _notes(scene: Scene, telling: set[int]) -> list[int]:
    """The rows that tell of stock near a price, or of billing anywhere."""
    near = {
        i
        for index in telling
        for i in range(index - _MAX_ROWS_TO_STOCK, index + _MAX_ROWS_TO_STOCK)
    }
    return [switch.row.index for switch in scene.page.switches.all] + [
        row.index
        for row in scene.outline.rows
        if (row.index in near and stock_state(row))
        or (len(row.text) < _MAX_CONTEXT_LENGTH and not row.box.hidden and billing_in(row.text))
    ]


def _facts(scene: Scene, indexes: list[int]) -> Iterator[object]:
    yield [switch.chosen for switch in scene.page.switches.all]
    for index in indexes:
        row = scene.outline.rows[index]
        prices = [price for price in scene.page.by_row.get(index, ()) if price.is_money]
        yield row.box.hidden
        # Amounts are listed apart from the words, so that no blanking can ever touch one.
        yield [
            ((p.amount or Decimal()).normalize(), p.sign, p.currency, p.is_former) for p in prices
        ]
        yield steady(wording_of(row, prices))


def wording_of(row: Row, prices: list[Price]) -> str:
    """A row's words, with a mark in the place of each amount."""
    starts = [0, *(price.end for price in prices)]
    ends = [*(price.start for price in prices), len(row.text)]
    return "¤".join(row.text[start:end] for start, end in zip(starts, ends, strict=True))


def _fitted(
    preamble: str, scene: Scene, telling: set[int], nearby: set[int], others: set[int]
) -> str:
    """As much as fits, giving up other products' amounts first and the page's own last."""
    shown = {index for index in telling if not scene.outline.rows[index].box.hidden}
    text = ""
    for indexes in (telling | nearby | others, telling | nearby, telling, shown):
        text = preamble + _laid_out(scene, sorted(indexes))
        if len(text) <= MAX_LENGTH:
            break
    return text[:MAX_LENGTH]


def _laid_out(scene: Scene, indexes: list[int]) -> str:
    pieces: list[str] = []
    previous: Row | None = None
    for index in indexes:
        row = scene.outline.rows[index]
        if previous is not None:
            shared = row.box.shared_with(previous.box)
            is_near = any(box is shared for box in row.box.lineage(2))
            is_next = is_near or (row.index == previous.index + 1 and not row.heading_level)
            pieces.append(" | " if shared.tag == "tr" else "\n" if is_next else "\n\n")
        marks = "[hidden] " * row.box.hidden + "# " * bool(row.heading_level)
        pieces.append(marks + tidy(_marked(row, scene.page.by_row.get(index, []))))
        previous = row
    return "".join(pieces)


def _marked(row: Row, prices: list[Price]) -> str:
    pieces, position = [], 0
    for price in prices:
        amount = row.text[price.start : price.end]
        pieces += [_shortened(row.text[position : price.start])]
        pieces += [f"~~{amount}~~" if price.is_former else amount]
        position = price.end
    return "".join([*pieces, _shortened(row.text[position:])])


def _shortened(text: str) -> str:
    if len(text) <= 2 * _MAX_CONTEXT_LENGTH:
        return text
    return f"{text[:_MAX_CONTEXT_LENGTH]} … {text[-_MAX_CONTEXT_LENGTH:]}"
