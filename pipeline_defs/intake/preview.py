"""The start of one tab as the pipeline would read it, for a person to check its columns."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import islice

from pipeline_defs.clients.sheets.formulas import column_letters
from pipeline_defs.clients.sheets.grid import Spreadsheet
from pipeline_defs.intake.config import Source
from pipeline_defs.intake.headers import rows_with_layout
from pipeline_defs.intake.layout import Layout
from pipeline_defs.intake.reading import Reading
from pipeline_defs.intake.table import SheetRow, describe
from pipeline_defs.intake.tabs import Calendar, TabMonths

_ROWS = 8


@dataclass(frozen=True)
class Preview:
    tab: str
    layout: Layout
    # Each column's label, by the name or letter under which a choice of it is stored.
    columns: Mapping[str, str]
    rows: Sequence[SheetRow]
    notices: Sequence[str]


def preview_tab(source: Source, sheet: Spreadsheet, tab: str | None, calendar: Calendar) -> Preview:
    """Without a tab, it shows the first that would be read."""
    reading = Reading(source, sheet, calendar, TabMonths())
    if tab is None or tab not in sheet.tabs:
        tab = next(iter(reading.assigned.by_tab), sheet.tabs[0])
    [cells] = sheet.read([tab])
    table = (pair for pair in rows_with_layout(cells, source.columns) if not pair[0].is_title)
    first = list(islice(table, _ROWS))
    layout = first[0][0] if first else Layout()
    width = max([len(layout.header.names), *(len(row.cells) for _, row in first)])
    return Preview(
        tab=tab,
        layout=layout,
        columns={_key(layout, column): layout.label(column) for column in range(width)},
        rows=[describe(row, its_layout) for its_layout, row in first],
        notices=[*layout.doubts, *reading.notices],
    )


def _key(layout: Layout, column: int) -> str:
    """A name still holds after columns are moved, so a letter is the last resort."""
    return layout.name(column) if layout.header.is_distinct(column) else column_letters(column)
