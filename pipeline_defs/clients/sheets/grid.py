"""The rows and cells that every spreadsheet format is read into, and what the readers share.

That is the size limits, merged cells, links hidden behind text and `=HYPERLINK()` formulas.
"""

import io
import re
import zipfile
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field

from pipeline_defs.runtime.errors import InputError

MAX_FILE_BYTES = 50 * 2**20
MAX_UNPACKED_BYTES = 250 * 2**20
# Cells further right are not read: one stray value there would pad every row.
MAX_COLUMNS = 1000
# Per tab, counting the blank cells left of a filled one. Google allows as many.
MAX_CELLS = 10_000_000
LAST_ROW = 2**20
ZIP_SIGNATURE = b"PK\x03\x04"

# The tabs that results are written back to.
LINKS_TAB = "Pricetrail links"
PRICES_TAB = "Pricetrail prices"
COMPARISON_TAB = "Pricetrail comparison"

# A formula's target is text and cell references, joined by `&` or CONCAT.
_TEXT = r'"(?>[^"]|"")*+"'
_TERM = rf"{_TEXT}|\$?[A-Z]{{1,3}}\$?\d+"
_JOINED = rf"(?:{_TERM})(?:\s*&\s*(?:{_TERM}))*"
_CONCATENATED = rf"(?:_xlfn\.)?CONCAT(?:ENATE)?\((?:{_TERM})(?:\s*[,;]\s*(?:{_TERM}))*\)"
_HYPERLINK = re.compile(
    rf"HYPERLINK\(\s*(?P<target>{_JOINED}|{_CONCATENATED})\s*(?:\)|[,;]\s*(?P<label>{_TEXT})?)",
    re.IGNORECASE,
)


class SheetError(InputError):
    """A spreadsheet cannot be read or written. The caller adds its name to the message."""


class TransientSheetError(SheetError):
    """Google failed in a way that a retry may fix."""


@dataclass(frozen=True, slots=True)
class Row:
    """`number` counts from 1. `targets` holds the URLs hidden behind cells' text, by column."""

    number: int
    cells: list[str]
    targets: dict[int, list[str]] = field(default_factory=dict)


@dataclass(frozen=True)
class Span:
    """A run of rows in one column. For merged cells it is the first column, which has the value."""

    first_row: int
    last_row: int
    column: int


class Spreadsheet(ABC):
    """An opened file or Google Sheet."""

    title: str
    tabs: Sequence[str]  # Their names, in order. The only tab of a CSV file is named "".
    caveats: Sequence[str] = ()  # Tell the user what this format may have lost.

    @abstractmethod
    def read(self, tabs: Sequence[str]) -> list[Iterable[Row]]:
        """The rows of each of these tabs. Any network request is made before this returns."""


def is_own_tab(name: str) -> bool:
    """Whether Pricetrail writes this tab, and so must not read it as input."""
    return name.strip().casefold() in map(str.casefold, (LINKS_TAB, PRICES_TAB, COMPARISON_TAB))


def fill_merged(rows: Sequence[Row], merges: Iterable[Span]) -> Iterator[Row]:
    """Copies a merged cell into each row that it spans, such as a company beside its jobs."""
    by_number = {row.number: row for row in rows}
    waiting = sorted(merges, key=lambda merge: merge.first_row, reverse=True)
    by_column: dict[int, Span] = {}
    for row in rows:
        while waiting and waiting[-1].first_row < row.number:
            merge = waiting.pop()
            by_column[merge.column] = merge
        by_column = {c: merge for c, merge in by_column.items() if merge.last_row >= row.number}
        for column, merge in by_column.items():
            top = by_number.get(merge.first_row)
            if top and column < len(top.cells):
                row.cells.extend([""] * (column + 1 - len(row.cells)))
                row.cells[column] = top.cells[column]
                if column in top.targets:
                    row.targets[column] = top.targets[column]
        yield row


def attach_link(url: str, span: Span, rows: dict[int, Row]) -> int:
    """Adds a hidden link to each row of the span. Returns the span's height, for the limit."""
    rows.setdefault(span.first_row, Row(span.first_row, []))
    numbers = range(span.first_row, min(span.last_row, LAST_ROW) + 1)
    for number in numbers:
        if number in rows:
            rows[number].targets[span.column] = [url]
    return len(numbers)


def too_many_cells(limit: int) -> SheetError:
    return SheetError(f"a tab is past the limit of {limit:,} cells. Split it.")


def too_large(limit_bytes: int, state: str = "") -> SheetError:
    return SheetError(
        f"it is larger than the limit of {limit_bytes // 2**20} MiB{state}. "
        "Split it into several files."
    )


def apply_hyperlink(row: Row, column: int, formula: str, written_in_row: int) -> None:
    """Adds a `=HYPERLINK()` formula's target to the row, and its label if the cell is empty.

    Files do not store the target, so it is evaluated here. It may join text with cells of its own
    row. A formula that was filled down is stored once, with references to `written_in_row`.
    """
    for match in _HYPERLINK.finditer(formula):
        terms = re.findall(_TERM, match["target"], re.IGNORECASE)
        values = [_term_value(term, row.cells, written_in_row) for term in terms]
        if None in values:
            continue
        target = "".join(value for value in values if value)
        row.targets.setdefault(column, []).append(target)
        if row.cells[column] in ("", formula):
            row.cells[column] = _unquote(match["label"]) if match["label"] else target


def column_index(letters: str) -> int:
    """0 for A, 26 for AA. openpyxl has this too, but importing it would slow every CSV read."""
    index = 0
    for letter in letters.upper():
        index = index * 26 + ord(letter) - ord("A") + 1
    return index - 1


def column_letters(index: int) -> str:
    """A for 0, AA for 26."""
    return (column_letters(index // 26 - 1) if index >= 26 else "") + chr(ord("A") + index % 26)


def _term_value(term: str, cells: Sequence[str], row_number: int) -> str | None:
    if term.startswith('"'):
        return _unquote(term)
    letters = term.replace("$", "").rstrip("0123456789")
    if term.replace("$", "") != f"{letters}{row_number}":
        return None
    column = column_index(letters)
    return cells[column] if column < len(cells) and cells[column] else None


def _unquote(text: str) -> str:
    return text[1:-1].replace('""', '"')


def open_archive(content: bytes, limit_bytes: int) -> zipfile.ZipFile:
    """Opens the zip file of an .xlsx or .ods workbook, unless it unpacks to more than the limit."""
    archive = zipfile.ZipFile(io.BytesIO(content))
    # zipfile never unpacks more than the size that a member declares.
    if sum(member.file_size for member in archive.infolist()) > limit_bytes:
        raise too_large(limit_bytes, " once unpacked")
    return archive


@contextmanager
def parse_errors_explained() -> Iterator[None]:
    """Workbook parsers raise all kinds of errors on a damaged file. This makes them one."""
    try:
        yield
    except SheetError:
        raise
    except Exception as error:
        raise SheetError(
            "it is damaged, or has a password, or is not a workbook. "
            "Open it and save it as .xlsx, with no password."
        ) from error
