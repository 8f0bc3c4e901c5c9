"""What every kind of spreadsheet is read into."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from pipeline_defs.runtime.errors import InputError

MAX_FILE_BYTES = 50 * 2**20
MAX_UNPACKED_BYTES = 250 * 2**20
# Cells further right are not read: one stray value there would pad every row.
MAX_COLUMNS = 1000
# Of one tab, counting the blank cells left of a filled one. Google allows as many.
MAX_CELLS = 10_000_000
LAST_ROW = 2**20

LINKS_TAB = "Pricetrail links"
PRICES_TAB = "Pricetrail prices"
COMPARISON_TAB = "Pricetrail comparison"


class SheetError(InputError):
    """A spreadsheet cannot be read or written. The message leaves naming it to the caller."""


@dataclass(frozen=True, slots=True)
class Row:
    """`number` counts from 1, as a spreadsheet does. `targets` holds, by column, hidden URLs."""

    number: int
    cells: list[str]
    targets: dict[int, list[str]] = field(default_factory=dict)


@dataclass(frozen=True)
class Span:
    """Some rows of one column. Of merged cells it is the first column, which holds the value."""

    first_row: int
    last_row: int
    column: int


class Spreadsheet(Protocol):
    @property
    def title(self) -> str: ...

    @property
    def tabs(self) -> Sequence[str]:
        """The tabs' names in order. The one tab of a CSV file is named ""."""

    @property
    def caveats(self) -> Sequence[str]:
        """What its format may have lost, for the user."""

    def read(self, tabs: Sequence[str]) -> list[Iterable[Row]]:
        """The rows of each of these tabs. Any request is made before this returns."""


def is_own_tab(name: str) -> bool:
    return name.strip().casefold() in map(str.casefold, (LINKS_TAB, PRICES_TAB, COMPARISON_TAB))


def fill_merged(rows: Sequence[Row], merges: Iterable[Span]) -> Iterator[Row]:
    """Repeats a merged cell in each row that it spans, as a company merged over its jobs."""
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
    """Links each row of the span, and returns how many it went through."""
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
