"""Manages the list of spreadsheets to read, the user's choices for each, and their status.

A source is either configured in the settings, or remembered from a command or the dashboard.
"""

import re
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import datetime

import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import insert

from pipeline_defs.clients.sheets.client import SheetsClient
from pipeline_defs.clients.sheets.grid import SheetError
from pipeline_defs.clients.sheets.locations import UPLOAD, google_id
from pipeline_defs.config.months import month_key
from pipeline_defs.config.settings import Settings
from pipeline_defs.db.database import Database
from pipeline_defs.db.locks import Lock, lock_until_commit
from pipeline_defs.db.tables.intake import link_sightings, raw_sheet_rows, sheet_reads, sources
from pipeline_defs.intake.config import Source, configured_sources, named_sources
from pipeline_defs.intake.entries import remove_sightings
from pipeline_defs.intake.headers import ColumnRole
from pipeline_defs.intake.reading import SheetReader
from pipeline_defs.intake.tabs import MonthCalendar, TabMonths
from pipeline_defs.intake.uploads import delete_upload, open_source
from pipeline_defs.runtime.errors import InputError
from pipeline_defs.runtime.redaction import LABEL_PREFIX, source_label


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
    """Validates a command's SHEET arguments, without a database, and returns them as sources.

    Files are parsed to the end. Of a Google URL only the form is checked, to save quota.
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


def update_source(conn: sa.Connection, /, location: str, **values: object) -> None:
    """Creates the source's row if it has none."""
    row = insert(sources).values(location=location, **values)
    conn.execute(row.on_conflict_do_update(index_elements=["location"], set_=values))


def remember_sources(db: Database, named: Sequence[Source]) -> None:
    for source in named:
        db.transact(update_source, source.location, remembered=True)


@contextmanager
def on_approval(db: Database, named: Sequence[Source]) -> Iterator[None]:
    """Remembers the sources, then drops any new, unread one if the block raises InputError.

    A Google URL that is mistyped or not shared fails only when it is read.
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
    """Stops reading a source, and returns its label. Its links are kept, marked as removed."""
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

    A Google Sheet gives every month, which saves a request: a month with no tab costs nothing.
    """
    calendar = MonthCalendar(settings.first_month, db.now().date())
    if any(google_id(source.location) for source in named):
        return calendar.months
    months: set[str] = set()
    for source in named:
        months |= db.transact(months_with_rows, source.label)
        try:
            sheet = open_source(db, SheetsClient(settings), source.location)
        except SheetError:
            continue  # The run reports it.
        months |= SheetReader(db.transact(with_choices, source), sheet, calendar).months
    return [month for month in calendar.months if month in months] or [month_key(calendar.today)]


def was_any_read(conn: sa.Connection, labels: Sequence[str]) -> bool:
    return bool(conn.scalar(sa.select(sa.exists().where(sheet_reads.c.source.in_(labels)))))


def months_with_rows(conn: sa.Connection, label: str) -> set[str]:
    of_source = (sheet_reads.c.source == label) & (sheet_reads.c.row_count > 0)
    return set(conn.scalars(sa.select(sheet_reads.c.month).where(of_source)))


@contextmanager
def locked_source(db: Database, location: str) -> Iterator[sa.Connection]:
    """A transaction in which nobody else changes this source's rows."""
    with db.begin() as conn:
        lock_until_commit(conn, Lock.SOURCE.of(location))
        yield conn


def record_write_back(db: Database, configured: Sequence[Source]) -> None:
    """Stores which sources want results written back, for the stage that writes them."""
    wanted = [source.location for source in configured if source.write_back]
    for location in wanted:
        db.transact(update_source, location, write_back=True)
    is_unwanted = sources.c.write_back & sources.c.location.not_in(wanted)
    with db.begin() as conn:
        conn.execute(sources.update().where(is_unwanted).values(write_back=False))


def with_choices(conn: sa.Connection, source: Source) -> Source:
    """Adds what is stored for the source: the user's choices, and the last read's months.

    A column in SHEETS_CONFIG overrides one chosen on the dashboard.
    """
    row = conn.execute(sources.select().filter_by(location=source.location)).first()
    if row is None:
        return source
    columns = {ColumnRole(role): name for role, name in row.chosen_columns.items()}
    return replace(
        source,
        columns={**columns, **source.columns},
        chosen_months=row.chosen_months,
        earlier_months=TabMonths(row.tab_months, row.sole_month),
    )


def choose_columns(
    conn: sa.Connection, location: str, columns: Mapping[ColumnRole, str], *, remember: bool
) -> None:
    update_source(conn, location, chosen_columns=dict(columns))
    if remember:
        update_source(conn, location, remembered=True)


def choose_month(
    conn: sa.Connection, location: str, tab: str, month: str | None, calendar: MonthCalendar
) -> None:
    """Files an undated tab under a month. With None, the tab's name decides again."""
    source = conn.execute(sources.select().filter_by(location=location).with_for_update()).one()
    if tab not in source.undated_tabs:
        raise InputError("The sheet no longer has that tab, or its name now gives its month.")
    if month and month not in calendar.months:
        raise InputError(f"Choose a month from {calendar.months[0]} to {calendar.months[-1]}.")
    chosen = {name: key for name, key in {**source.chosen_months, tab: month}.items() if key}
    read = {name: key for name, key in source.tab_months.items() if name != tab}
    update_source(conn, location, chosen_months=chosen, tab_months=read)


@dataclass(frozen=True)
class UndatedTab:
    name: str
    month: str | None
    is_chosen: bool


@dataclass(frozen=True)
class SourceState:
    """A source and the result of its last read, for `pricetrail sources` and the dashboard."""

    id: int | None
    title: str | None
    label: str
    location: str
    is_configured: bool
    months: Sequence[str]
    links: int
    last_read_at: datetime | None
    error: str | None
    notices: Sequence[str]
    undated_tabs: Sequence[UndatedTab]

    @property
    def other_notices(self) -> list[str]:
        """The notices that are not about an undated tab."""
        starts = tuple(f"tab {tab.name!r} was" for tab in self.undated_tabs)
        return [notice for notice in self.notices if not notice.startswith(starts)]


def source_states(db: Database, settings: Settings) -> list[SourceState]:
    configured = {source.location for source in configured_sources(settings)}
    locations = [source.location for source in all_sources(db, settings)]
    with db.begin() as conn:
        return [_state(conn, location, location in configured) for location in locations]


def _state(conn: sa.Connection, location: str, is_configured: bool) -> SourceState:
    stored = conn.execute(sources.select().filter_by(location=location)).first()
    label = source_label(location)
    links = sa.select(sa.func.count(link_sightings.c.link_id.distinct())).where(
        link_sightings.c.source == label, link_sightings.c.removed_at.is_(None)
    )
    chosen = stored.chosen_months if stored else {}
    months = {**stored.tab_months, **chosen} if stored else {}
    undated = stored.undated_tabs if stored else ()
    return SourceState(
        id=stored.id if stored else None,
        title=stored.title if stored else None,
        label=label,
        location=location,
        is_configured=is_configured,
        months=sorted(months_with_rows(conn, label)),
        links=conn.execute(links).scalar_one(),
        last_read_at=stored.last_read_at if stored else None,
        error=stored.error if stored else None,
        notices=stored.notices if stored else (),
        undated_tabs=[UndatedTab(tab, months.get(tab), tab in chosen) for tab in undated],
    )
