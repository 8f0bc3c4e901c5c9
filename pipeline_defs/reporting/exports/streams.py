"""An export as a stream of bytes. Memory stays flat, however many rows there are."""

import tempfile
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing
from datetime import date, datetime
from typing import TYPE_CHECKING, Any

import orjson
import sqlalchemy as sa

from pipeline_defs.clients.sheets.cells import csv_value, json_value
from pipeline_defs.daily import start_of_day
from pipeline_defs.db.database import Database
from pipeline_defs.errors import InputError
from pipeline_defs.reporting.comparison import FIELDS, compare
from pipeline_defs.reporting.exports.kinds import ExportFormat, ExportKind
from pipeline_defs.reporting.exports.queries import company_ids, export_query
from pipeline_defs.reporting.prices import next_check_at
from pipeline_defs.settings import Settings

if TYPE_CHECKING:
    import pandas as pd

BATCH_ROWS = 5000
_CHUNK_BYTES = 1 << 20


def stream_export(
    db: Database,
    settings: Settings,
    kind: ExportKind,
    file_format: ExportFormat,
    since: date | None = None,
    company: str | None = None,
    currency: str | None = None,
    *,
    with_folders: bool = True,
) -> Generator[bytes, None, None]:
    """A wrong filter, or a database that is down, fails here and not halfway through a download.

    The stream holds a database connection until it is used up or closed.
    """
    start = start_of_day(settings, since) if since else None
    if kind is ExportKind.COMPARISON:
        frame = db.transact(_comparison, currency or settings.currency, start, company)
        return _encode((batch for batch in [frame]), kind, file_format)
    if currency:
        raise InputError(f"Only the comparison is converted. The {kind} export takes no currency.")
    with db.begin() as conn:
        query = export_query(conn, kind, next_check_at(conn, settings, db.now()), start, company)
    if kind is ExportKind.LINKS and not with_folders:
        name = sa.func.regexp_replace(query.selected_columns.source, ".*/", "").label("source")
        query = query.with_only_columns(*(dict(query.selected_columns) | {"source": name}).values())
    return _encode(_batches(db, query), kind, file_format)


def _comparison(
    conn: sa.Connection, currency: str, since: datetime | None, company: str | None
) -> "pd.DataFrame":
    import pandas as pd

    found = compare(conn, currency, company_ids=company_ids(conn, company) if company else None)
    if since:
        found = [each for each in found if each.row.checked_at and each.row.checked_at >= since]
    return pd.DataFrame([each.fields() for each in found], columns=FIELDS, dtype=object)


def _encode(
    batches: Generator["pd.DataFrame", None, None], kind: ExportKind, file_format: ExportFormat
) -> Generator[bytes, None, None]:
    with closing(batches):
        match file_format:
            case ExportFormat.CSV:
                yield from _csv(batches)
            case ExportFormat.JSONL:
                yield from _jsonl(batches)
            case ExportFormat.XLSX:
                yield from _xlsx(batches, kind.value)


def _batches(
    db: Database, query: sa.Select[*tuple[Any, ...]]
) -> Generator["pd.DataFrame", None, None]:
    """One consistent view of the rows. The last batch may be empty; it still has the columns."""
    import pandas as pd

    with db.begin() as conn, conn.execute(query.execution_options(yield_per=BATCH_ROWS)) as result:
        names = list(result.keys())
        while True:
            rows = result.fetchmany(BATCH_ROWS)
            # As objects: pandas's own types would turn amounts and gaps into floats.
            yield pd.DataFrame([tuple(row) for row in rows], columns=names, dtype=object)
            if len(rows) < BATCH_ROWS:
                return


def _csv(batches: Iterable["pd.DataFrame"]) -> Iterator[bytes]:
    for number, batch in enumerate(batches):
        cells = batch.map(csv_value)
        yield cells.to_csv(index=False, header=number == 0, lineterminator="\r\n").encode()


def _jsonl(batches: Iterable["pd.DataFrame"]) -> Iterator[bytes]:
    options = orjson.OPT_APPEND_NEWLINE | orjson.OPT_PASSTHROUGH_DATETIME
    for batch in batches:
        names = [str(name) for name in batch.columns]
        lines = b"".join(
            orjson.dumps(dict(zip(names, row, strict=True)), json_value, options)
            for row in batch.itertuples(index=False, name=None)
        )
        yield _escape_line_breaks(lines)


def _escape_line_breaks(lines: bytes) -> bytes:
    """JSON allows these inside a string, but many readers split lines at them."""
    for character in "\x85\u2028\u2029":
        lines = lines.replace(character.encode(), b"\\u%04x" % ord(character))
    return lines


def _xlsx(batches: Iterable["pd.DataFrame"], title: str) -> Iterator[bytes]:
    from pipeline_defs.reporting.exports.workbook import write_workbook

    with tempfile.TemporaryFile() as file:
        write_workbook(batches, title, file)
        file.seek(0)
        while chunk := file.read(_CHUNK_BYTES):
            yield chunk
