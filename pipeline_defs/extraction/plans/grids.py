"""Reads prices that take their names from the headings of a table, or of a grid of boxes."""

from collections import Counter
from dataclasses import dataclass
from itertools import groupby

from pipeline_defs.extraction.offers import Method
from pipeline_defs.extraction.plans import vocabulary
from pipeline_defs.extraction.plans.cards import Card
from pipeline_defs.extraction.plans.names import Name, Names
from pipeline_defs.extraction.plans.outline import Box
from pipeline_defs.extraction.plans.page import PricePage
from pipeline_defs.extraction.plans.prices import Price
from pipeline_defs.extraction.plans.terms import other_words, states_terms

_MAX_COLUMNS = 16
_MAX_ROWS_IN_CELL = 12
_PRICE_LABEL = vocabulary.words(
    "prices? pricing costs? fees? rates? subscription preise? \\w+gebühr prix tarifs? precio preço",
    "prezzo prijs pris cena",
)
_OTHER_CHARGE = vocabulary.words(
    "additional extra add.?ons? overage set_?up transaction\\w* renew\\w* sav\\w+ was",
    "regular(?:$|_price) total einrichtung\\w* zusätzlich\\w* supplémentaires? adicional\\w*",
)


@dataclass(frozen=True, slots=True)
class Cell:
    """The cell that a price stands in, and the cell at the head of its column."""

    box: Box
    line: Box
    head: Box | None


class Grids:
    """The tables of a page, and the grids of boxes that are laid out like tables."""

    def __init__(self, page: PricePage, names: Names) -> None:
        self._page = page
        self._names = names
        self._heads: dict[Box, Box | None] = {}

    def cell_of(self, price: Price) -> Cell | None:
        for box in price.box.lineage(8):
            line = box.parent
            if line is None or not 2 <= len(line.children) <= _MAX_COLUMNS:
                continue
            if line not in self._heads:
                self._heads[line] = self._head_line(line)
            head_line = self._heads[line]
            if head_line or line.tag == "tr":
                return Cell(box, line, _cell_over(box, line, head_line) if head_line else None)
        return None

    def text_of(self, box: Box | None) -> str:
        rows = self._page.outline.rows_in(box, 3) if box else []
        return " ".join(row.text[:80] for row in rows)

    def name_in(self, box: Box | None) -> Name | None:
        rows = self._page.outline.rows_in(box, _MAX_ROWS_IN_CELL) if box else []
        return self._names.best(rows)

    def caption_of(self, cell: Cell) -> str:
        """What the headings of a cell's line and column say of its price's terms."""
        texts = (self.text_of(cell.line.children[0]), self.text_of(cell.head))
        return " ; ".join(t for t in texts if states_terms(t) or _labels_a_price(t))

    def cells(self, prices: list[Price]) -> dict[Price, Cell]:
        """The prices that stand in a grid, other than in a cell that is a whole card."""
        found = ((price, self.cell_of(price)) for price in prices)
        return {price: cell for price, cell in found if cell and not self._is_card(price, cell)}

    def cards(self, cells: dict[Price, Cell], known_plans: set[str]) -> list[Card]:
        """The plans that headings name. `known_plans` have cards, and are in lower case."""
        cards: dict[Box, Card] = {}
        lines = [(line, list(group)) for line, group in groupby(cells, lambda p: cells[p].line)]
        # The line of the plans' own prices may come last, and decides what the others are.
        lines.sort(key=lambda pair: not _is_price_line(self.text_of(pair[0].children[0])))
        for line, in_line in lines:
            heads = [cells[price].head for price in in_line]
            # Firms, not plans, head their columns with nothing but a logo.
            if any(_has_logo(head) and not self.text_of(head) for head in heads):
                continue
            named_columns = {
                cells[price].head for price in in_line if self._column_name(cells[price])
            }
            for price in in_line:
                cell = cells[price]
                if owner := self._owner(cell, len(named_columns), cards, known_plans):
                    box, name = owner
                    card = cards.setdefault(box, Card(name, box, [], Method.PLAN_TABLE))
                    card.prices.append(price)
                    card.captions[price] = self.caption_of(cell)
            self._add_unpriced_columns(line, cells[in_line[0]], cards)
        return sorted(cards.values(), key=lambda card: card.box.start)

    def _is_card(self, price: Price, cell: Cell) -> bool:
        rows = self._page.outline.rows_in(cell.box, _MAX_ROWS_IN_CELL)
        name = self._names.best([row for row in rows if row.index < price.row.index])
        name = name or self._names.beside(price)
        return name is not None and (cell.head is None or name.is_strong)

    def _column_name(self, cell: Cell) -> Name | None:
        text = self.text_of(cell.head)
        is_caption = _labels_a_price(text) or states_terms(text) or _OTHER_CHARGE.search(text)
        name = self.name_in(cell.head)
        return name if name and (name.is_tier or not is_caption) else None

    def _owner(
        self, cell: Cell, named_columns: int, cards: dict[Box, Card], known_plans: set[str]
    ) -> tuple[Box, Name] | None:
        """The box and name of the plan that a cell prices: its column's, its line's, or both."""
        first = cell.line.children[0]
        label = "" if first is cell.box else self.text_of(first)
        column = self._column_name(cell)
        is_price_line = _is_price_line(label)
        if column and cell.head:
            if is_price_line or self._page.has_money(self._page.outline.rows_in(first, 1)[0]):
                return cell.head, column
            is_priced = any(map(self._page.has_money, self._page.outline.rows_in(cell.head, 6)))
            # In a comparison of plans, any other line prices a feature.
            is_plan = cell.head in cards or column.text.lower() in known_plans
            if is_plan or is_priced or _OTHER_CHARGE.search(label):
                return None
        if named_columns and is_price_line:
            return None
        # A cell that spans several lines names their category.
        boxes = sorted(cell.line.children[: cell.box.position], key=_spans_lines)
        name = next(filter(None, map(self.name_in, boxes)), None)
        if name is None or (not column and _OTHER_CHARGE.search(self.text_of(cell.head))):
            return None
        if column and named_columns > 1:
            return cell.box, Name(f"{name.text} ({column.text})", name.row, name.box, name.score)
        return cell.line, name

    def _add_unpriced_columns(self, line: Box, priced: Cell, cards: dict[Box, Card]) -> None:
        head_line = self._heads[line]
        if head_line is None or priced.head not in cards:
            return
        for box in line.children:
            head = _cell_over(box, line, head_line)
            rows = self._page.outline.rows_in(box, 1)
            worded = self._page.by_row.get(rows[0].index) if rows else None
            name = self.name_in(head)
            if head and name and worded and not worded[0].is_money:
                cards.setdefault(head, Card(name, head, worded[:1], Method.PLAN_TABLE))

    def _head_line(self, line: Box) -> Box | None:
        """The line of headings above a line of cells."""
        is_table = line.tag == "tr"
        if not is_table and not self._is_line_of_bare_prices(line):
            return None
        for outer in line.lineage(2 if is_table else 3):
            siblings = outer.parent.children if outer.parent else []
            earlier = siblings[: min(outer.position, 3)] + siblings[: outer.position][-1:]
            if is_table and outer is line and self._follows_a_head(outer):
                continue
            for candidate in earlier:
                if outer is not line and not is_table and self._is_twin(candidate, outer):
                    continue
                if found := self._headings_in(candidate, line):
                    return found
        return None

    def _is_twin(self, box: Box, card: Box) -> bool:
        """Whether a box is the card beside this one, rather than a line of headings over it."""
        rows = self._page.outline.rows_in(box, _MAX_ROWS_IN_CELL)
        return box.is_set_like(card) and any(map(self._page.has_money, rows))

    def _follows_a_head(self, line: Box) -> bool:
        table = line.parent.parent if line.parent else None
        return table is not None and any(part.tag == "thead" for part in table.children[:3])

    def _headings_in(self, box: Box, line: Box) -> Box | None:
        while box.children and (len(box.children) == 1 or box.tag == "thead"):
            box = max(box.children[:3], key=lambda child: len(child.children))
        if len(box.children) < 2 or not 0 <= _width(line) - _width(box) <= 1:
            return None
        openings = [self._page.outline.rows_in(child, 1) for child in box.children[-_MAX_COLUMNS:]]
        texts = [rows[0] for rows in openings if rows]
        logos = sum(map(_has_logo, box.children[-_MAX_COLUMNS:]))
        is_headings = len(texts) + logos >= len(box.children) - 1 and not any(
            map(self._page.has_money, texts)
        )
        return box if (texts or logos) and is_headings else None

    def _is_line_of_bare_prices(self, line: Box) -> bool:
        bare: Counter[str] = Counter()
        for child in line.children:
            rows = self._page.outline.rows_in(child, _MAX_ROWS_IN_CELL)
            prices = self._page.by_row.get(rows[0].index, []) if rows else []
            if len(rows) == _MAX_ROWS_IN_CELL or any(
                row.heading_level and not prices for row in rows
            ):
                return False
            if prices and prices[0].is_money and not child.hidden and not prices[0].is_former:
                is_bare = not other_words(prices[0].before) and not prices[0].is_incidental
                bare[child.tag] += is_bare and child.holds(prices[0].row.box)
        return max(bare.values(), default=0) >= 2


def _is_price_line(label: str) -> bool:
    return not other_words(label) or _labels_a_price(label, spare_words=2)


def _labels_a_price(text: str, spare_words: int = 1) -> bool:
    is_plain = len(other_words(text)) <= spare_words and not _OTHER_CHARGE.search(text)
    return is_plain and bool(_PRICE_LABEL.search(text))


def _span(cell: Box) -> int:
    span = cell.attributes.get("colspan") or ""
    return int(span) if span.isdecimal() and len(span) < 3 else 1


def _spans_lines(cell: Box) -> bool:
    return cell.attributes.get("rowspan") not in (None, "", "1")


def _has_logo(head: Box | None) -> bool:
    return head is not None and any(box.tag == "img" for box in head.parts(_MAX_ROWS_IN_CELL))


def _width(line: Box) -> int:
    return sum(map(_span, line.children[: _MAX_COLUMNS + 1]))


def _cell_over(cell: Box, line: Box, head_line: Box) -> Box | None:
    """Columns are counted from the right, since the corner cell is often left out."""
    remaining = sum(map(_span, line.children[cell.position + 1 :]))
    for head in reversed(head_line.children[-_MAX_COLUMNS:]):
        remaining -= _span(head)
        if remaining < 0:
            return head
    return None
