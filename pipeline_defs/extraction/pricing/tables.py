"""Finds the table cell that a box is in, and that cell's row and column headings.

Site builders draw most tables with `<div>`s, so any stack of rows of small cells counts.
"""

import re
from dataclasses import dataclass

from pipeline_defs.extraction.lines import Box

_GRID_COLUMNS = re.compile(r"(?:grid-cols-|columns: ?repeat\()([2-9])\b", re.IGNORECASE)
_MAX_LINES_IN_CELL = 8
_MAX_COLUMNS = 12
_MAX_ROWS_ABOVE = 300
_CELL_TAGS = ("td", "th")


@dataclass(frozen=True, slots=True)
class Cell:
    box: Box
    # The cells before it in its row.
    row_heads: tuple[Box, ...]
    # Its column's cells in the table's first rows, from the top.
    column_heads: tuple[Box, ...]

    @property
    def heading_row(self) -> Box | None:
        """The same for all cells of one table."""
        return self.column_heads[0].parent if self.column_heads else None


def cell_of(box: Box) -> Cell | None:
    around = list(box.lineage(8))
    if cell := next((outer for outer in around if outer.tag in _CELL_TAGS), None):
        return _in_table(cell)
    cells = (_in_grid(outer) or _in_stack(outer) for outer in around if _is_small(outer))
    return next(filter(None, cells), None)


def _in_table(cell: Box) -> Cell | None:
    table = next((outer for outer in cell.lineage(5) if outer.tag == "table"), None)
    if table is None or cell.parent is None:
        return None
    sections = (section for section in table.children[:4] if section.span)
    rows = [row for section in sections for row in section.children[:2]][:2]
    above = [row.children for row in rows if row.span.start < cell.parent.span.start]
    return _cell(cell, cell.parent.children, above)


def _in_grid(cell: Box) -> Cell | None:
    """A CSS grid has no rows, but its class or style says how many columns it has."""
    grid = cell.parent
    if grid is None or not 4 <= len(grid.children) <= _MAX_ROWS_ABOVE:
        return None
    stated = " ".join((grid.attributes.get(key) or "")[:400] for key in ("class", "style"))
    columns = max(map(int, _GRID_COLUMNS.findall(stated)), default=0)
    if not columns or len(grid.children) % columns or len(grid.span) > 2 * len(grid.children):
        return None
    first = grid.children.index(cell) // columns * columns
    row = grid.children[first : first + columns]
    return _cell(cell, row, [grid.children[:columns]] if first else [])


def _in_stack(cell: Box) -> Cell | None:
    """A cell in rows of `<div>`s. Unlike cards, they start with a heading row without digits."""
    row = cell.parent
    if row is None or row.parent is None or not 2 <= len(row.children) <= _MAX_COLUMNS:
        return None
    alike = (other for other in row.parent.children[:3] if len(other.children) == len(row.children))
    head = next(alike, row)
    is_above = head.span and head.span.start < row.span.start
    if not is_above or len(head.span) > len(head.children) or re.search(r"\d", head.node.text()):
        return None
    return _cell(cell, row.children, [head.children])


def _cell(cell: Box, row: list[Box], above: list[list[Box]]) -> Cell | None:
    if cell not in row[:_MAX_COLUMNS]:
        return None
    # Columns are counted from the right, since corner cells and row spans are on the left.
    place = row.index(cell)
    column = sum(map(_width, row[place + 1 : _MAX_COLUMNS]))
    heads = (_at(cells[:_MAX_COLUMNS], column) for cells in above)
    return Cell(
        cell,
        tuple(head for head in row[:place] if head.span),
        tuple(head for head in heads if head and head.span),
    )


def _at(cells: list[Box], column: int) -> Box | None:
    for cell in reversed(cells):
        if (column := column - _width(cell)) < 0:
            return cell
    return None


def _width(cell: Box) -> int:
    stated = cell.attributes.get("colspan") or ""
    return int(stated) if re.fullmatch("[1-9]", stated) else 1


def _is_small(box: Box) -> bool:
    return len(box.span) <= _MAX_LINES_IN_CELL
