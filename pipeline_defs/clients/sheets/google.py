"""Reads a Google Sheet through the API or its xlsx export, and writes results back to it."""

import math
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import UTC, datetime
from decimal import Decimal
from email.message import Message
from email.utils import collapse_rfc2231_value
from functools import cached_property
from typing import Any

import requests
from gspread.utils import absolute_range_name

from pipeline_defs.clients.sheets.google_api import (
    SHARE_BY_LINK,
    GoogleApi,
    RequestPolicy,
    http_error,
)
from pipeline_defs.clients.sheets.grid import (
    MAX_COLUMNS,
    MAX_FILE_BYTES,
    ZIP_SIGNATURE,
    Row,
    SheetError,
    Span,
    Spreadsheet,
    apply_hyperlink,
    fill_merged,
    too_large,
)
from pipeline_defs.clients.sheets.xlsx import XlsxWorkbook
from pipeline_defs.config.settings import Settings

_Json = Mapping[str, Any]

_TAB_FIELDS = "properties.title,sheets.properties"
_CELL_FIELDS = (
    "sheets(properties(sheetId,title),merges,data(startRow,startColumn,rowData(values("
    "formattedValue,hyperlink,userEnteredValue(formulaValue),"
    "textFormatRuns(startIndex,format(link(uri))),"
    "chipRuns(startIndex,chip(richLinkProperties(uri)))))))"
)

_DOCS = "https://docs.google.com"
_MAX_DOWNLOAD_SECS = 300
_EXPORT_CAVEAT = (
    "it was read through Google's export, which may lose a link behind part of a cell's text; "
    "set GOOGLE_SHEETS_API_KEY to read those too"
)

_ROWS_PER_REQUEST = 5000
_MAX_CELL_LENGTH = 50_000

_Table = Sequence[Sequence[object]]


class GoogleSheets:
    """With no credentials it reads the xlsx export, which only a link-shared sheet allows."""

    def __init__(self, settings: Settings, policy: RequestPolicy | None) -> None:
        if settings.offline and not settings.sheets_base_url:
            raise SheetError("Google is not contacted while PRICETRAIL_OFFLINE is set. Unset it.")
        self._settings = settings
        self._policy = policy or RequestPolicy()

    @cached_property
    def _reading_api(self) -> GoogleApi:
        return GoogleApi(self._settings, self._policy)

    def open(self, sheet_id: str) -> Spreadsheet:
        settings = self._settings
        if settings.google_application_credentials or settings.google_sheets_api_key:
            return _ApiSheet(self._reading_api, sheet_id)
        url = f"{settings.sheets_base_url or _DOCS}/spreadsheets/d/{sheet_id}/export?format=xlsx"
        return self._policy.send(lambda: _download_export(url, self._policy.timeout_secs))

    def write(self, sheet_id: str, tables: Mapping[str, _Table]) -> None:
        """Resizes each tab to its table and overwrites every cell, so it is never seen empty."""
        api = GoogleApi(self._settings, self._policy, writing=True)
        # Google treats names that differ only in case as one.
        ids = {name.casefold(): id_ for name, id_ in _ApiSheet(api, sheet_id).tab_ids.items()}
        grids = {name: _grid(table) for name, table in tables.items()}
        resizes = [_resize_request(name, ids.get(name.casefold()), grids[name]) for name in grids]
        api.batch_update(sheet_id, {"requests": resizes})
        for name, grid in grids.items():
            for start in range(0, len(grid), _ROWS_PER_REQUEST):
                api.values_update(
                    sheet_id,
                    absolute_range_name(name, f"A{start + 1}"),
                    # RAW keeps a scraped "=..." from becoming a formula.
                    params={"valueInputOption": "RAW"},
                    body={"values": grid[start : start + _ROWS_PER_REQUEST]},
                )


class _ApiSheet(Spreadsheet):
    """Costs two requests: one for the tabs' names, and one for the cells of all wanted tabs."""

    def __init__(self, api: GoogleApi, sheet_id: str) -> None:
        self._api = api
        self._id = sheet_id
        listing = api.fetch_sheet_metadata(sheet_id, params={"fields": _TAB_FIELDS})
        self.title = listing.get("properties", {}).get("title", "")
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


def _download_export(url: str, timeout_secs: float) -> XlsxWorkbook:
    deadline = time.monotonic() + _MAX_DOWNLOAD_SECS
    content = bytearray()
    with requests.get(url, stream=True, timeout=timeout_secs) as reply:
        if not reply.ok:
            raise http_error(reply.status_code, "", SHARE_BY_LINK)
        for chunk in reply.iter_content(2**16):
            content += chunk
            if len(content) > MAX_FILE_BYTES:
                raise too_large(MAX_FILE_BYTES)
            if time.monotonic() > deadline:
                raise requests.Timeout
    if not content.startswith(ZIP_SIGNATURE):
        raise SheetError(f"Google answered with a login page, so it is private. {SHARE_BY_LINK}")
    title = _export_title(reply.headers.get("Content-Disposition", ""))
    return XlsxWorkbook(title, bytes(content), [_EXPORT_CAVEAT])


def _export_title(disposition: str) -> str:
    """Of the two file names that Google sends, the later keeps spaces and accents."""
    header = Message()
    header["Content-Disposition"] = disposition
    parameters = header.get_params([], header="Content-Disposition")
    names = [collapse_rfc2231_value(value) for key, value in parameters if key == "filename"]
    return names[-1].removesuffix(".xlsx") if names else ""


def _grid(table: _Table) -> list[list[object]]:
    """Pads a table to a rectangle of two rows or more: Google forbids freezing a tab's only row."""
    width = max([1, *map(len, table)])
    rows = [*table, *[()] * (2 - len(table))]
    return [[*map(_cell, row), *[""] * (width - len(row))] for row in rows]


def _cell(value: object) -> object:
    if value is None:
        return ""  # Null would leave the old value in place.
    if isinstance(value, bool | int):
        return value
    if isinstance(value, Decimal | float):
        return float(value) if math.isfinite(value) else ""
    if isinstance(value, datetime):
        return f"{value.astimezone(UTC):%Y-%m-%d %H:%M} UTC"
    return str(value)[:_MAX_CELL_LENGTH]


def _resize_request(name: str, tab_id: int | None, grid: list[list[object]]) -> dict[str, Any]:
    size = {"rowCount": len(grid), "columnCount": len(grid[0]), "frozenRowCount": 1}
    if tab_id is None:
        return {"addSheet": {"properties": {"title": name, "gridProperties": size}}}
    return {
        "updateSheetProperties": {
            "properties": {"sheetId": tab_id, "gridProperties": size},
            "fields": "gridProperties(rowCount,columnCount,frozenRowCount)",
        }
    }
