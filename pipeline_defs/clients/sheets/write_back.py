"""Keeps Pricetrail's own tabs of a Google Sheet filled."""

import math
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from decimal import Decimal
from typing import Any

from gspread.utils import absolute_range_name

from pipeline_defs.clients.sheets.google_api import GoogleApi
from pipeline_defs.clients.sheets.google_sheet import GoogleSheet

_ROWS_PER_REQUEST = 5000
_LONGEST_CELL = 50_000

Table = Sequence[Sequence[object]]


def fill_tabs(api: GoogleApi, sheet_id: str, tables: Mapping[str, Table]) -> None:
    """Sizes each tab to its table and overwrites every cell, so it is never seen empty."""
    existing = GoogleSheet(api, sheet_id).tab_ids
    # Google treats names that differ only in case as one.
    tab_ids = {name.casefold(): tab_id for name, tab_id in existing.items()}
    grids = {name: _grid(table) for name, table in tables.items()}
    sizing = [_sizing(name, tab_ids.get(name.casefold()), grid) for name, grid in grids.items()]
    api.batch_update(sheet_id, {"requests": sizing})
    for name, grid in grids.items():
        for start in range(0, len(grid), _ROWS_PER_REQUEST):
            api.values_update(
                sheet_id,
                absolute_range_name(name, f"A{start + 1}"),
                # RAW keeps a scraped "=..." from becoming a formula.
                params={"valueInputOption": "RAW"},
                body={"values": grid[start : start + _ROWS_PER_REQUEST]},
            )


def _grid(table: Table) -> list[list[object]]:
    """A full rectangle of at least two rows, since a tab cannot consist of its frozen header."""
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
    return str(value)[:_LONGEST_CELL]


def _sizing(name: str, tab_id: int | None, grid: list[list[object]]) -> dict[str, Any]:
    size = {"rowCount": len(grid), "columnCount": len(grid[0]), "frozenRowCount": 1}
    if tab_id is None:
        return {"addSheet": {"properties": {"title": name, "gridProperties": size}}}
    return {
        "updateSheetProperties": {
            "properties": {"sheetId": tab_id, "gridProperties": size},
            "fields": "gridProperties(rowCount,columnCount,frozenRowCount)",
        }
    }
