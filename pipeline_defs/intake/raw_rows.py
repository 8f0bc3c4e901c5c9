"""Reads the sources into `raw_sheet_rows`, replacing each source's months in one transaction."""

import traceback
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from datetime import datetime

import orjson
import psycopg
import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import insert

from pipeline_defs.clients.sheets.client import SheetsClient
from pipeline_defs.clients.sheets.grid import SheetError, TransientSheetError
from pipeline_defs.clients.sheets.locations import google_id
from pipeline_defs.config.settings import Settings
from pipeline_defs.db.database import Database
from pipeline_defs.db.tables.base import storable
from pipeline_defs.db.tables.intake import raw_sheet_rows, sheet_reads, sources
from pipeline_defs.intake.config import Source, configured_sources
from pipeline_defs.intake.reading import SheetReader, Tab
from pipeline_defs.intake.rows import SheetRow
from pipeline_defs.intake.sources import (
    all_sources,
    cannot_read,
    find_sources,
    locked_source,
    months_with_rows,
    record_write_back,
    update_source,
    with_choices,
)
from pipeline_defs.intake.tabs import MonthCalendar
from pipeline_defs.intake.uploads import open_source
from pipeline_defs.runtime.errors import InputError, PricetrailError
from pipeline_defs.runtime.logs import get_logger

log = get_logger(__name__)

_COPY = """
    COPY raw_sheet_rows (source, month, tab_position, tab, extracted_at,
                         "row", cells, links, company, website, company_slug, title, notes,
                         pricing_page, groups)
    FROM STDIN
"""


@dataclass
class ReadReport:
    """`failures` and `notices` are sentences for the user, each naming its source."""

    counts: Counter[str] = field(default_factory=lambda: Counter(sources=0, tabs=0, rows=0))
    failures: list[str] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)
    # False once a failure is Google's or a crash, which the user cannot fix by editing the input.
    is_input_error: bool = True

    def raise_if_all_failed(self) -> None:
        if self.failures and not self.counts["sources"]:
            kind = InputError if self.is_input_error else PricetrailError
            raise kind("\n".join(self.failures))


def read_sheets(
    db: Database,
    settings: Settings,
    sheets: SheetsClient,
    months: Collection[str],
    *,
    urls: Sequence[str] = (),
    include_undated: bool = False,
) -> ReadReport:
    """Reads these months of `urls`, or else of all sources, opening each spreadsheet once.

    With `include_undated`, a source with no month tabs is read whatever its month.
    """
    wanted = find_sources(db, settings, urls) if urls else all_sources(db, settings)
    record_write_back(db, configured_sources(settings))
    if not urls:
        _clear_other_errors(db, wanted)
    calendar = MonthCalendar(settings.first_month, db.now().date())
    report = ReadReport()
    for source in wanted:
        try:
            counts, notices = _read_source(
                db, sheets, source, calendar, set(months), include_undated
            )
        except (sa.exc.OperationalError, psycopg.OperationalError):
            raise  # The database failed, so every other source would fail too.
        except SheetError as error:
            report.failures.append(_record_failure(db, source, str(error)))
            report.is_input_error &= not isinstance(error, TransientSheetError)
        except Exception as error:
            # A library's error may quote the sheet's id anywhere.
            trace = traceback.format_exc().replace(google_id(source.location) or "***", "***")
            log.error("reading a source crashed", source=source.label, exception=trace)
            cause = f"reading it crashed ({type(error).__name__}). The log has the details."
            report.failures.append(_record_failure(db, source, cause))
            report.is_input_error = False
        else:
            report.counts.update(counts)
            report.notices += [f"{source.label}: {notice}." for notice in notices]
    return report


def _read_source(
    db: Database,
    sheets: SheetsClient,
    source: Source,
    calendar: MonthCalendar,
    months: set[str],
    include_undated: bool,
) -> tuple[Counter[str], list[str]]:
    read_at = db.now()
    sheet = open_source(db, sheets, source.location)
    reader = SheetReader(db.transact(with_choices, source), sheet, calendar)
    if include_undated:
        months |= reader.undated_months
    tabs = reader.tabs(months)

    counts = Counter(sources=1)
    with locked_source(db, source.location) as conn:
        # A month whose tab was deleted is emptied.
        present = months & (reader.months | months_with_rows(conn, source.label))
        for month in sorted(present - _read_since(conn, source.label, read_at)):
            its_tabs = [tab for tab in tabs if tab.month == month]
            counts.update(_replace_month(conn, source.label, month, its_tabs, read_at))
        earlier = conn.scalar(sa.select(sources.c.notices).filter_by(location=source.location))
        update_source(
            conn,
            source.location,
            title=sheet.title,
            tab_months=reader.assigned.by_tab,
            sole_month=reader.assigned.sole_month,
            undated_tabs=reader.undated_tabs,
            last_read_at=read_at,
            error=None,
            notices=reader.notices_after(earlier or (), tabs),
        )
    return counts, reader.notices


def _read_since(conn: sa.Connection, label: str, moment: datetime) -> set[str]:
    """The months that a run which started later has already stored."""
    is_newer = (sheet_reads.c.source == label) & (sheet_reads.c.read_at > moment)
    return set(conn.scalars(sa.select(sheet_reads.c.month).where(is_newer)))


def _replace_month(
    conn: sa.Connection, label: str, month: str, tabs: Sequence[Tab], read_at: datetime
) -> Counter[str]:
    conn.execute(raw_sheet_rows.delete().filter_by(source=label, month=month))
    rows = links = 0
    driver = conn.connection.driver_connection
    assert driver is not None
    with driver.cursor() as cursor, cursor.copy(_COPY) as copy:
        for tab in tabs:
            place = (label, month, tab.position, storable(tab.name) or None, read_at.isoformat())
            for row in tab.rows:
                copy.write_row(place + _values(row))
                rows += 1
                links += len(row.links)
    read = {"read_at": read_at, "row_count": rows, "link_count": links, "is_linked": False}
    conn.execute(
        insert(sheet_reads)
        .values(source=label, month=month, **read)
        .on_conflict_do_update(index_elements=["source", "month"], set_=read)
    )
    return Counter(tabs=len(tabs), rows=rows)


def _values(row: SheetRow) -> tuple[object, ...]:
    return (
        row.number,
        orjson.dumps(row.cells).decode(),
        orjson.dumps(row.links).decode(),
        row.company,
        row.website,
        row.company_slug,
        row.title,
        row.notes,
        row.pricing_page,
        "\n".join(row.groups) or None,
    )


def _clear_other_errors(db: Database, current: Sequence[Source]) -> None:
    """A source that is no longer configured would otherwise show as failing for ever."""
    is_gone = sources.c.location.not_in([source.location for source in current])
    with db.begin() as conn:
        conn.execute(
            sources.update().where(is_gone, sources.c.error.is_not(None)).values(error=None)
        )


def _record_failure(db: Database, source: Source, cause: str) -> str:
    db.transact(update_source, source.location, error=cause)
    return cannot_read(source, cause)
