"""Reads OpenDocument spreadsheets (.ods) with odfdo. python-calamine gives no hyperlinks."""

import io
import re
from collections.abc import Iterable, Iterator, Sequence

from odfdo import Document, Element

from pipeline_defs.clients.sheets.grid import (
    LAST_ROW,
    MAX_CELLS,
    MAX_COLUMNS,
    Row,
    SheetError,
    Span,
    Spreadsheet,
    apply_hyperlink,
    fill_merged,
    open_archive,
    parse_errors_explained,
    too_many_cells,
)

# odfdo holds the whole document as a tree, at about ten times its size.
_MAX_UNPACKED_BYTES = 100 * 2**20
_REFERENCE = re.compile(r"\[\.(\$?[A-Z]+\$?\d+)\]")


class OdsWorkbook(Spreadsheet):
    def __init__(self, title: str, content: bytes) -> None:
        self.title = title
        with parse_errors_explained():
            open_archive(content, _MAX_UNPACKED_BYTES).close()
            tables = Document(io.BytesIO(content)).body.get_elements("table:table")
            self._tables = {_attribute(table, "table:name"): table for table in tables}
            if not self._tables:
                raise ValueError("no table")
        self.tabs = list(self._tables)

    def read(self, tabs: Sequence[str]) -> list[Iterable[Row]]:
        return [_rows(self._tables[tab]) for tab in tabs]


def _rows(table: Element) -> Iterator[Row]:
    """Expands repeated rows only after checking the limits: a count may be in the millions."""
    runs: list[tuple[Row, int]] = []
    merges: list[Span] = []
    number, cells = 1, 0
    with parse_errors_explained():
        for element in table.get_elements("descendant::table:table-row"):
            row, count = _row(element, number, merges), _count(element, "rows-repeated")
            number += count
            cells += count * len(row.cells)
            if cells > MAX_CELLS:
                raise too_many_cells(MAX_CELLS)
            if row.cells and number - 1 > LAST_ROW:
                raise SheetError(f"a tab is past the limit of {LAST_ROW:,} rows. Split it.")
            if row.cells:
                runs.append((row, count))
    rows = [
        Row(row.number + offset, list(row.cells), dict(row.targets))
        for row, count in runs
        for offset in range(count)
    ]
    yield from fill_merged(rows, merges)


def _row(element: Element, number: int, merges: list[Span]) -> Row:
    row = Row(number, [])
    formulas = {}
    end = 0
    for cell in element.get_elements("table:table-cell|table:covered-table-cell"):
        start, end = end, min(end + _count(cell, "columns-repeated"), MAX_COLUMNS)
        text, formula = _cell_text(cell), _attribute(cell, "table:formula")
        if start == end or not (text or formula):
            continue
        row.cells.extend([""] * (start - len(row.cells)) + [text] * (end - start))
        if urls := cell.xpath("text:p//text:a/@xlink:href"):
            row.targets[start] = [str(url) for url in urls]
        if formula:
            formulas[start] = _REFERENCE.sub(r"\1", formula)
        if (height := _count(cell, "rows-spanned")) > 1:
            merges.append(Span(number, number + height - 1, start))
    for column, formula in formulas.items():
        apply_hyperlink(row, column, formula, number)
    return row


def _cell_text(cell: Element) -> str:
    """Leaves out a cell's comment, whose paragraphs are nested deeper."""
    text = "\n".join(map(_text, cell.get_elements("text:p")))
    return text or _attribute(cell, "office:string-value") or _attribute(cell, "office:value")


def _text(element: Element) -> str:
    """odfdo's own `inner_text` writes a link as Markdown."""
    if element.tag in ("text:s", "text:tab", "text:line-break"):
        return "\n" if element.tag == "text:line-break" else " "
    return element.text + "".join(_text(child) + (child.tail or "") for child in element.children)


def _count(element: Element, name: str) -> int:
    return max(1, int(_attribute(element, f"table:number-{name}") or 1))


def _attribute(element: Element, name: str) -> str:
    return element.get_attribute_string(name) or ""
