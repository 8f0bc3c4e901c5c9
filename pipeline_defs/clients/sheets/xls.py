"""Reads Excel 97 to 2003 workbooks (.xls) with xlrd. python-calamine gives no hyperlinks."""

import io
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from typing import Any

import xlrd

from pipeline_defs.clients.sheets.grid import (
    MAX_CELLS,
    Row,
    Span,
    Spreadsheet,
    attach_link,
    fill_merged,
    parse_errors_explained,
    too_many_cells,
)


class XlsWorkbook(Spreadsheet):
    caveats = (
        "an .xls file gives the text of a =HYPERLINK() formula but not its link; "
        "if it has any, save it as .xlsx",
    )

    def __init__(self, title: str, content: bytes) -> None:
        self.title = title
        with parse_errors_explained():
            self._book = xlrd.open_workbook(
                file_contents=content,
                formatting_info=True,  # Merged cells come only with it.
                on_demand=True,
                ragged_rows=True,
                logfile=io.StringIO(),  # Or its warnings would go to standard output.
            )
        self.tabs = self._book.sheet_names()

    def read(self, tabs: Sequence[str]) -> list[Iterable[Row]]:
        return [self._rows(tab) for tab in tabs]

    def _rows(self, tab: str) -> Iterator[Row]:
        with parse_errors_explained():
            sheet = self._book.sheet_by_name(tab)
            cells = sum(map(sheet.row_len, range(sheet.nrows)))
            links: list[Any] = [link for link in sheet.hyperlink_list if link.type == "url"]
            if cells + sum(link.lrowx - link.frowx + 1 for link in links) > MAX_CELLS:
                raise too_many_cells(MAX_CELLS)
            rows = {
                number: Row(number, [self._cell_text(cell) for cell in row])
                for number, row in enumerate(sheet.get_rows(), start=1)
            }
            for link in links:
                span = Span(link.frowx + 1, link.lrowx + 1, link.fcolx)
                attach_link(link.url_or_path, span, rows)
            merges = [Span(top + 1, bottom, left) for top, bottom, left, _ in sheet.merged_cells]
        yield from fill_merged([rows[number] for number in sorted(rows)], merges)

    def _cell_text(self, cell: xlrd.sheet.Cell) -> str:
        if cell.ctype == xlrd.XL_CELL_DATE:
            with suppress(ValueError, OverflowError):
                moment = xlrd.xldate_as_datetime(float(cell.value), self._book.datemode)
                return str(moment).removesuffix(" 00:00:00")
        if cell.ctype == xlrd.XL_CELL_BOOLEAN:
            return "TRUE" if cell.value else "FALSE"
        if cell.ctype == xlrd.XL_CELL_ERROR:
            return "#N/A"
        return cell.value if isinstance(cell.value, str) else f"{cell.value:.15g}"
