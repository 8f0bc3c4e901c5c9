"""What a person chose for a source on the dashboard: its columns, and the months of its tabs."""

from collections.abc import Mapping
from dataclasses import replace

import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import insert

from pipeline_defs.db.tables.intake import sources
from pipeline_defs.intake.columns import Role
from pipeline_defs.intake.config import Source
from pipeline_defs.intake.tabs import Calendar
from pipeline_defs.runtime.errors import InputError


def with_choices(conn: sa.Connection, source: Source) -> Source:
    """A column that SHEETS_CONFIG gives stands."""
    stored = sa.select(sources.c.chosen_columns, sources.c.chosen_months)
    row = conn.execute(stored.where(sources.c.location == source.location)).first()
    if row is None:
        return source
    columns = {Role(role): name for role, name in row.chosen_columns.items()}
    return replace(source, columns={**columns, **source.columns}, tab_months=row.chosen_months)


def choose_columns(
    conn: sa.Connection, location: str, columns: Mapping[Role, str], *, remember: bool
) -> None:
    values = {"chosen_columns": dict(columns), **({"remembered": True} if remember else {})}
    row = insert(sources).values(location=location, **values)
    conn.execute(row.on_conflict_do_update(index_elements=["location"], set_=values))


def choose_month(
    conn: sa.Connection, location: str, tab: str, month: str | None, calendar: Calendar
) -> None:
    """With no month, the tab's name decides again."""
    of_source = sources.c.location == location
    source = conn.execute(sources.select().where(of_source).with_for_update()).one()
    if tab not in source.undated_tabs:
        raise InputError("The sheet no longer has that tab, or its name now gives its month.")
    if month and month not in calendar.months:
        raise InputError(f"Choose a month from {calendar.months[0]} to {calendar.months[-1]}.")
    chosen = {name: key for name, key in {**source.chosen_months, tab: month}.items() if key}
    read = {name: key for name, key in source.tab_months.items() if name != tab}
    conn.execute(sources.update().where(of_source).values(chosen_months=chosen, tab_months=read))
