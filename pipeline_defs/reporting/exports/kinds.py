"""The kinds and formats of export. Kept apart so that the CLI's help need not load SQLAlchemy."""

from enum import StrEnum


class ExportKind(StrEnum):
    LINKS = "links"
    COMPANIES = "companies"
    PAGES = "pages"
    ITEMS = "items"
    PRICES = "prices"
    HISTORY = "history"
    CHANGES = "changes"
    RUNS = "runs"
    COMPARISON = "comparison"


class ExportFormat(StrEnum):
    CSV = "csv"
    JSONL = "jsonl"
    XLSX = "xlsx"


MEDIA_TYPES = {
    ExportFormat.CSV: "text/csv; charset=utf-8",
    ExportFormat.JSONL: "application/x-ndjson",
    ExportFormat.XLSX: "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
}
