"""The spreadsheets to read: those that settings name, and those that a command was given."""

import re
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import insert

from pipeline_defs.clients.sheets.client import SheetsClient
from pipeline_defs.clients.sheets.grid import SheetError
from pipeline_defs.clients.sheets.locations import UPLOAD, google_id
from pipeline_defs.config.months import month_key
from pipeline_defs.config.settings import Settings
from pipeline_defs.db.database import Database
from pipeline_defs.db.locks import lock_until_commit
from pipeline_defs.db.tables.intake import raw_sheet_rows, sheet_reads, sources
from pipeline_defs.intake.choices import with_choices
from pipeline_defs.intake.config import Source, configured_sources, named_sources
from pipeline_defs.intake.linking import remove_sightings
from pipeline_defs.intake.reading import Reading
from pipeline_defs.intake.tabs import Calendar, TabMonths
from pipeline_defs.intake.uploads import delete_upload, open_source
from pipeline_defs.runtime.errors import InputError
from pipeline_defs.runtime.redaction import LABEL_PREFIX


def all_sources(db: Database, settings: Settings) -> list[Source]:
    """Configured sources, then remembered ones."""
    found = {source.location: source for source in configured_sources(settings)}
    remembered = sa.select(sources.c.location).where(sources.c.remembered).order_by(sources.c.id)
    with db.begin() as conn:
        for location in conn.scalars(remembered):
            found.setdefault(location, Source(location))
    return list(found.values())


def find_sources(db: Database, settings: Settings, sheets: Sequence[str]) -> list[Source]:
    """The sources that are named by their labels, URLs or paths."""
    known = {source.label: source.location for source in all_sources(db, settings)}
    for sheet in sheets:
        if re.fullmatch(f"{LABEL_PREFIX}[0-9a-f]+", sheet) and sheet not in known:
            raise InputError(f"{sheet} is not a source. `pricetrail sources` lists them.")
    return named_sources(settings, [known.get(sheet, sheet) for sheet in sheets])


def source_location(db: Database, settings: Settings, source_id: int) -> str | None:
    """The location of a source that is still read."""
    current = [source.location for source in all_sources(db, settings)]
    found = sa.select(sources.c.location).filter_by(id=source_id)
    with db.begin() as conn:
        return conn.scalars(found.where(sources.c.location.in_(current))).first()


def check_sheets(settings: Settings, sheets: Sequence[str]) -> list[Source]:
    """A command's SHEET arguments as sources, or InputError. It needs no database.

    Files are parsed to the end. A Google URL is checked only in form, to spare the quota.
    """
    named = named_sources(settings, sheets)
    for source in named:
        if google_id(source.location) or source.location.startswith(UPLOAD):
            continue
        try:
            sheet = SheetsClient(settings).open(source.location)
            for rows in sheet.read(sheet.tabs):
                deque(rows, maxlen=0)
        except SheetError as error:
            raise InputError(cannot_read(source, error)) from error
    return named


def cannot_read(source: Source, cause: object) -> str:
    return f"Cannot read {source.label}: {cause}"


def remember_sources(db: Database, named: Sequence[Source]) -> None:
    for source in named:
        row = insert(sources).values(location=source.location, remembered=True)
        with db.begin() as conn:
            conn.execute(
                row.on_conflict_do_update(index_elements=["location"], set_={"remembered": True})
            )


@contextmanager
def on_approval(db: Database, named: Sequence[Source]) -> Iterator[None]:
    """Remembers the sources, but not a new one if the block ends in bad input and it gave no row.

    Only reading a Google URL shows that it is mistyped or not shared.
    """
    with db.begin() as conn:
        known = set(conn.scalars(sa.select(sources.c.location)))
    remember_sources(db, named)
    try:
        yield
    except InputError:
        new = [source.location for source in named if source.location not in known]
        was_read = sa.exists().where(sheet_reads.c.source == sources.c.label)
        with db.begin() as conn:
            conn.execute(sources.delete().where(sources.c.location.in_(new), ~was_read))
        raise


def forget_source(db: Database, settings: Settings, sheet: str) -> str:
    """Stops reading a source, and returns its label. Its links stay, with their rows deleted."""
    [source] = find_sources(db, settings, [sheet])
    location, label = source.location, source.label
    if any(each.location == location for each in configured_sources(settings)):
        raise InputError(
            f"{label} is named by GOOGLE_SHEETS_URLS or SHEETS_CONFIG. Remove it there first."
        )
    with locked_source(db, location) as conn:
        forgotten = conn.scalar(
            sources.update()
            .where(sources.c.location == location)
            .values(remembered=False, write_back=False, error=None)
            .returning(sources.c.id)
        )
        if forgotten is None:
            raise InputError(f"{label} is not a source. `pricetrail sources` lists them.")
        delete_upload(conn, location)
        remove_sightings(conn, label, db.now())
        conn.execute(sheet_reads.delete().where(sheet_reads.c.source == label))
        conn.execute(raw_sheet_rows.delete().where(raw_sheet_rows.c.source == label))
    return label


def months_to_read(db: Database, settings: Settings, named: Sequence[Source]) -> list[str]:
    """The months, in order, that one run must cover to read all of these sources.

    Google is not asked for its tabs: any month may be there, and one with no tab costs nothing.
    """
    calendar = Calendar(settings.first_month, db.now().date())
    if any(google_id(source.location) for source in named):
        return calendar.months
    months: set[str] = set()
    for source in named:
        with db.begin() as conn:
            earlier = earlier_months(conn, source.location)
            months.update(months_with_rows(conn, source.label))
        try:
            sheet = open_source(db, SheetsClient(settings), source.location)
        except SheetError:
            continue  # The run reports it.
        months |= Reading(db.transact(with_choices, source), sheet, calendar, earlier).months
    return [month for month in calendar.months if month in months] or [month_key(calendar.today)]


def earlier_months(conn: sa.Connection, location: str) -> TabMonths:
    known = sa.select(sources.c.tab_months, sources.c.sole_month)
    row = conn.execute(known.where(sources.c.location == location)).first()
    return TabMonths(*row) if row else TabMonths()


def was_any_read(conn: sa.Connection, labels: Sequence[str]) -> bool:
    return bool(conn.scalar(sa.select(sa.exists().where(sheet_reads.c.source.in_(labels)))))


def months_with_rows(conn: sa.Connection, label: str) -> set[str]:
    of_source = (sheet_reads.c.source == label) & (sheet_reads.c.row_count > 0)
    return set(conn.scalars(sa.select(sheet_reads.c.month).where(of_source)))


@contextmanager
def locked_source(db: Database, location: str) -> Iterator[sa.Connection]:
    """A transaction in which nobody else changes this source's rows."""
    with db.begin() as conn:
        lock_until_commit(conn, f"source:{location}")
        yield conn


def record_configuration(db: Database, configured: Sequence[Source]) -> None:
    """Stores which sources want results written back, for the stage that writes them."""
    wanted = [source.location for source in configured if source.write_back]
    for location in wanted:
        with db.begin() as conn:
            conn.execute(insert(sources).values(location=location).on_conflict_do_nothing())
    is_wanted = sources.c.location.in_(wanted)
    with db.begin() as conn:
        conn.execute(
            sources.update().where(sources.c.write_back != is_wanted).values(write_back=is_wanted)
        )
