"""What can be exported, and as what."""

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


# The field that `--since` filters on.
TIME_FIELDS = {
    ExportKind.LINKS: "first_seen_at",
    ExportKind.COMPANIES: "created_at",
    ExportKind.PAGES: "first_seen_at",
    ExportKind.ITEMS: "last_checked_at",
    ExportKind.PRICES: "checked_at",
    ExportKind.HISTORY: "checked_at",
    ExportKind.CHANGES: "changed_at",
    ExportKind.RUNS: "started_at",
}


class ExportFormat(StrEnum):
    CSV = "csv"
    JSONL = "jsonl"
    XLSX = "xlsx"


MEDIA_TYPES = {
    ExportFormat.CSV: "text/csv; charset=utf-8",
    ExportFormat.JSONL: "application/x-ndjson",
    ExportFormat.XLSX: "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
}
