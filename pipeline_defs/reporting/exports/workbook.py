"""Writes rows to an Excel workbook with typed cells, in constant memory.

It uses openpyxl's write-only mode, since pandas's writer holds every cell in memory.
"""

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from decimal import Decimal
from itertools import chain
from typing import IO, Any

from openpyxl import Workbook
from openpyxl.cell import WriteOnlyCell
from openpyxl.styles import Font, PatternFill
from openpyxl.utils import get_column_letter

from pipeline_defs.clients.sheets.cells import flat, looks_like_formula, printable

# Excel's limit, less the header.
ROWS_PER_SHEET = 1_048_575

_AMOUNT_FORMAT = "#,##0.00########"
_TIME_FORMAT = 'yyyy-mm-dd hh:mm "UTC"'
_WIDEST_COLUMN = 60
_FILTER_BUTTON_WIDTH = 4

_Batch = Sequence[Sequence[object]]


def write_workbook(
    names: Sequence[str], batches: Iterable[_Batch], title: str, out: IO[bytes]
) -> None:
    """Rows past a worksheet's limit go on in `title 2`, `title 3` and so on."""
    workbook = Workbook(write_only=True)
    try:
        _fill(workbook, names, iter(batches), title)
    except Exception:
        # Only saving makes openpyxl close and delete its temporary files.
        with suppress(Exception):
            workbook.save(os.devnull)
        raise
    workbook.save(out)


def _fill(workbook: Workbook, names: Sequence[str], batches: Iterator[_Batch], title: str) -> None:
    first = next(batches, ())
    widths = [_width(column) for column in zip(names, *first, strict=True)]
    sheet = _Sheet(workbook, title, names, widths)
    for row in chain(first, chain.from_iterable(batches)):
        if sheet.rows == ROWS_PER_SHEET:
            sheet = _Sheet(workbook, f"{title} {len(workbook.worksheets) + 1}", names, widths)
        sheet.append(row)


class _Sheet:
    """A worksheet with a frozen, filterable header."""

    def __init__(
        self, workbook: Workbook, title: str, names: Sequence[str], widths: list[int]
    ) -> None:
        self.rows = 0
        self._sheet = workbook.create_sheet(title)
        self._sheet.freeze_panes = "A2"
        for number, width in enumerate(widths, start=1):
            self._sheet.column_dimensions[get_column_letter(number)].width = width
        self._last_column = get_column_letter(len(names))
        self._sheet.append([self._header(name) for name in names])

    def append(self, row: Sequence[object]) -> None:
        self._sheet.append([self._cell(flat(value)) for value in row])
        self.rows += 1
        self._sheet.auto_filter.ref = f"A1:{self._last_column}{self.rows + 1}"

    def _header(self, name: str) -> Any:
        cell = WriteOnlyCell(self._sheet, name)
        cell.font = Font(name="Calibri", size=11, bold=True)
        cell.fill = PatternFill("solid", fgColor="E8ECF1")
        return cell

    def _cell(self, value: object) -> Any:
        if isinstance(value, str):
            return self._text(printable(value))
        if isinstance(value, Decimal):
            cell = WriteOnlyCell(self._sheet, float(value))
            cell.number_format = _AMOUNT_FORMAT
            return cell
        if isinstance(value, datetime):
            # Excel has no time zones, so the format names it.
            cell = WriteOnlyCell(self._sheet, value.astimezone(UTC).replace(tzinfo=None))
            cell.number_format = _TIME_FORMAT
            return cell
        return value

    def _text(self, text: str) -> Any:
        # openpyxl would store "=1+1" as a formula, and "#N/A" as an error.
        if not (looks_like_formula(text) or text.startswith("#")):
            return text
        cell = WriteOnlyCell(self._sheet, text)
        cell.data_type = "s"
        cell.quotePrefix = True  # Editing the cell does not make it a formula either.
        return cell


def _width(column: Sequence[object]) -> int:
    longest = max(len(str(value)) for value in column if value is not None)
    return min(longest + _FILTER_BUTTON_WIDTH, _WIDEST_COLUMN)
