"""How each source stands, for people to read."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

import sqlalchemy as sa

from pipeline_defs.config.settings import Settings
from pipeline_defs.db.database import Database
from pipeline_defs.db.tables.intake import link_sightings, sources
from pipeline_defs.intake.config import configured_sources
from pipeline_defs.intake.sources import all_sources, months_with_rows
from pipeline_defs.runtime.redaction import source_label


@dataclass(frozen=True)
class UndatedTab:
    name: str
    month: str | None
    is_chosen: bool


@dataclass(frozen=True)
class SourceState:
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
        """Those that are not about an undated tab."""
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
