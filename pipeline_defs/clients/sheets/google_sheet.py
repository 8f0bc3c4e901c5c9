"""A Google Sheet through the API: one request for its tabs' names, and one for their cells."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from gspread.utils import absolute_range_name

from pipeline_defs.clients.sheets.formulas import apply_hyperlink
from pipeline_defs.clients.sheets.google_api import GoogleApi
from pipeline_defs.clients.sheets.grid import MAX_COLUMNS, Row, SheetError, Span, fill_merged

_Json = Mapping[str, Any]

_TAB_FIELDS = "properties.title,sheets.properties"
_CELL_FIELDS = (
    "sheets(properties(sheetId,title),merges,data(startRow,startColumn,rowData(values("
    "formattedValue,hyperlink,userEnteredValue(formulaValue),"
    "textFormatRuns(startIndex,format(link(uri))),"
    "chipRuns(startIndex,chip(richLinkProperties(uri)))))))"
)


class GoogleSheet:
    caveats = ()

    def __init__(self, api: GoogleApi, sheet_id: str) -> None:
        self._api = api
        self._id = sheet_id
        listing = api.fetch_sheet_metadata(sheet_id, params={"fields": _TAB_FIELDS})
        self.title: str = listing.get("properties", {}).get("title", "")
        self.tab_ids: dict[str, int] = {
            tab["properties"]["title"]: tab["properties"].get("sheetId", 0)
            for tab in listing.get("sheets", [])
            # Asking for the cells of a chart's tab fails the whole request.
            if tab["properties"].get("sheetType", "GRID") == "GRID"
        }
        self.tabs = list(self.tab_ids)

    def read(self, tabs: Sequence[str]) -> list[Iterable[Row]]:
        if not tabs:
            return []
        # Unquoted, a name such as aug25 would be read as a cell's address.
        ranges = [absolute_range_name(tab) for tab in tabs]
        reply = self._api.fetch_sheet_metadata(
            self._id, params={"ranges": ranges, "fields": _CELL_FIELDS}
        )
        by_name = {tab["properties"]["title"]: tab for tab in reply.get("sheets", [])}
        if not by_name.keys() >= set(tabs):
            raise SheetError("a tab was renamed while it was being read. Try again.")
        return [_rows(by_name[tab]) for tab in tabs]


def _rows(tab: _Json) -> Iterator[Row]:
    rows = [
        _row(number, grid.get("startColumn", 0), row.get("values", []))
        for grid in tab.get("data", [])
        for number, row in enumerate(grid.get("rowData", []), start=grid.get("startRow", 0) + 1)
    ]
    # Google leaves out an index that is zero.
    merges = [
        Span(
            first_row=merge.get("startRowIndex", 0) + 1,
            last_row=merge.get("endRowIndex", 0),
            column=merge.get("startColumnIndex", 0),
        )
        for merge in tab.get("merges", [])
    ]
    yield from fill_merged(rows, merges)


def _row(number: int, first_column: int, values: list[_Json]) -> Row:
    cells: list[_Json] = [*[{}] * first_column, *values][:MAX_COLUMNS]
    row = Row(number, [cell.get("formattedValue", "") for cell in cells])
    for column, cell in enumerate(cells):
        if targets := _targets(cell):
            row.targets[column] = targets
        elif formula := cell.get("userEnteredValue", {}).get("formulaValue"):
            apply_hyperlink(row, column, formula, number)
    return row


def _targets(cell: _Json) -> list[str]:
    """`hyperlink` is empty when a cell has several links; they are then in its runs."""
    links = [run.get("format", {}).get("link", {}) for run in cell.get("textFormatRuns", [])]
    chips = [run.get("chip", {}).get("richLinkProperties", {}) for run in cell.get("chipRuns", [])]
    urls = [cell.get("hyperlink"), *(link.get("uri") for link in links + chips)]
    return list(dict.fromkeys(url for url in urls if url))
