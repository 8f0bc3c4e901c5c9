"""Streams an export as bytes in constant memory, and saves a stream to a file atomically."""

import csv
import io
import shutil
import tempfile
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import closing
from datetime import date, datetime
from itertools import chain
from pathlib import Path
from typing import IO, Any
from uuid import uuid4

import orjson
import sqlalchemy as sa

from pipeline_defs.clients.sheets.cells import csv_value, json_value
from pipeline_defs.config.settings import Settings
from pipeline_defs.db.database import Database
from pipeline_defs.reporting.comparison import FIELDS, compare
from pipeline_defs.reporting.exports.kinds import ExportFormat, ExportKind
from pipeline_defs.reporting.exports.queries import company_ids, export_query
from pipeline_defs.reporting.prices import next_check_at
from pipeline_defs.runtime.errors import InputError, PricetrailError
from pipeline_defs.work.daily import start_of_day

BATCH_ROWS = 5000
_CHUNK_BYTES = 1 << 20

_Batch = Sequence[Sequence[object]]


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
        rows = db.transact(_comparison, currency or settings.currency, start, company)
        return _encode(FIELDS, (batch for batch in [rows]), kind, file_format)
    if currency:
        raise InputError(f"Only the comparison is converted. The {kind} export takes no currency.")
    with db.begin() as conn:
        query = export_query(conn, kind, next_check_at(conn, settings, db.now()), start, company)
    if kind is ExportKind.LINKS and not with_folders:
        name = sa.func.regexp_replace(query.selected_columns.source, ".*/", "").label("source")
        query = query.with_only_columns(*(dict(query.selected_columns) | {"source": name}).values())
    names = list(map(str, query.selected_columns.keys()))
    return _encode(names, _batches(db, query), kind, file_format)


def _comparison(
    conn: sa.Connection, currency: str, since: datetime | None, company: str | None
) -> _Batch:
    found = compare(conn, currency, company_ids=company_ids(conn, company) if company else None)
    if since:
        found = [each for each in found if each.row.checked_at and each.row.checked_at >= since]
    return [list(each.fields().values()) for each in found]


def _encode(
    names: Sequence[str],
    batches: Generator[_Batch, None, None],
    kind: ExportKind,
    file_format: ExportFormat,
) -> Generator[bytes, None, None]:
    with closing(batches):
        match file_format:
            case ExportFormat.CSV:
                yield from map(_csv, chain([[names]], batches))
            case ExportFormat.JSONL:
                yield from (_jsonl(names, batch) for batch in batches)
            case ExportFormat.XLSX:
                yield from _xlsx(names, batches, kind.value)


def _batches(db: Database, query: sa.Select[*tuple[Any, ...]]) -> Generator[_Batch, None, None]:
    with db.begin() as conn, conn.execute(query.execution_options(yield_per=BATCH_ROWS)) as result:
        yield from result.partitions()


def _csv(batch: _Batch) -> bytes:
    text = io.StringIO()
    csv.writer(text).writerows(map(csv_value, row) for row in batch)
    return text.getvalue().encode()


def _jsonl(names: Sequence[str], batch: _Batch) -> bytes:
    options = orjson.OPT_APPEND_NEWLINE | orjson.OPT_PASSTHROUGH_DATETIME
    lines = b"".join(
        orjson.dumps(dict(zip(names, row, strict=True)), json_value, options) for row in batch
    )
    # JSON allows these inside a string, but many readers split lines at them.
    for character in "\x85\u2028\u2029":
        lines = lines.replace(character.encode(), b"\\u%04x" % ord(character))
    return lines


def _xlsx(names: Sequence[str], batches: Iterable[_Batch], title: str) -> Iterator[bytes]:
    # Importing openpyxl would slow the start of every other export.
    from pipeline_defs.reporting.exports.workbook import write_workbook

    with tempfile.TemporaryFile() as file:
        write_workbook(names, batches, title, file)
        file.seek(0)
        while chunk := file.read(_CHUNK_BYTES):
            yield chunk


def save(chunks: Iterable[bytes], path: Path) -> None:
    """Writes the chunks to `path`. If that fails, an existing file is left as it was."""
    try:
        if path.exists() and not path.is_file():
            # A pipe or a device cannot be replaced, and has nothing to lose.
            with _open(path, "wb", shown=path) as out:
                out.writelines(chunks)
        else:
            _replace(chunks, path)
    except OSError as error:
        raise PricetrailError(f"{path} could not be written: {error.strerror}.") from error


def _replace(chunks: Iterable[bytes], path: Path) -> None:
    target = path.resolve()
    draft = target.with_name(f".pricetrail-{uuid4().hex}.part")
    out = _open(draft, "xb", shown=path)
    try:
        with out:
            if target.exists():
                shutil.copymode(target, draft)
            out.writelines(chunks)
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


def _open(path: Path, mode: str, shown: Path) -> IO[bytes]:
    try:
        return path.open(mode)
    except OSError as error:
        raise InputError(
            f"{shown} cannot be written: {error.strerror}. "
            "Give --output a file in a folder that exists, and that you may write to."
        ) from error
