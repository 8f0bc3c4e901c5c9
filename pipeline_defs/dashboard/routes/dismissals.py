"""Hides entries of the Needs attention page that a person has dismissed.

A dismissal stores the entry's state, so the entry comes back when that state changes.
"""

from enum import StrEnum
from typing import Any

import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import insert

from pipeline_defs.dashboard.web.context import Context
from pipeline_defs.dashboard.web.pages import PageRouter
from pipeline_defs.dashboard.web.records import RequestBody
from pipeline_defs.db.tables.base import Text
from pipeline_defs.db.tables.companies import companies, dismissals
from pipeline_defs.db.tables.intake import sheet_entries, sources
from pipeline_defs.db.tables.web import site_outages, site_paces
from pipeline_defs.db.tables.work import work_items
from pipeline_defs.reporting.outcomes import link_outcomes
from pipeline_defs.runtime.errors import InputError

pages = PageRouter()

_Column = sa.ColumnElement[Any]


class EntryKind(StrEnum):
    SOURCE = "source"
    LINK = "link"
    WEBSITE = "website"
    COMPANY = "company"
    WORK = "work"
    OUTAGE = "outage"
    HOLD = "hold"


class _Entry(RequestBody):
    kind: EntryKind
    key: str


def _key_and_state(kind: EntryKind) -> tuple[_Column, _Column]:
    match kind:
        case EntryKind.SOURCE:
            return sources.c.id, sa.func.md5(sa.func.concat(sources.c.error, sources.c.notices))
        case EntryKind.LINK:
            return link_outcomes().c.link_id, link_outcomes().c.outcome
        case EntryKind.WEBSITE:
            return companies.c.id, companies.c.website_status
        case EntryKind.COMPANY:
            lost_at = sa.select(sa.extract("epoch", sa.func.max(sheet_entries.c.removed_at)))
            its_own = lost_at.where(sheet_entries.c.company_id == companies.c.id)
            return companies.c.id, its_own.correlate(companies).scalar_subquery()
        case EntryKind.WORK:
            return work_items.c.id, sa.extract("epoch", work_items.c.finished_at)
        case EntryKind.OUTAGE:
            return site_outages.c.id, sa.extract("epoch", site_outages.c.started_at)
        case EntryKind.HOLD:
            return site_paces.c.site, sa.extract("epoch", site_paces.c.held_until)


def is_dismissed(kind: EntryKind, *key_and_state: _Column) -> sa.ColumnElement[bool]:
    """A condition on the kind's own table, unless other columns are given."""
    key, state = key_and_state or _key_and_state(kind)
    known = sa.select(*dismissals.c["key", "state"]).where(dismissals.c.kind == kind.value)
    return sa.tuple_(sa.func.concat(key), sa.func.concat(state)).in_(known)


@pages.form("/attention/dismiss", "Dismissed. It comes back if it changes.")
def dismiss(ctx: Context, entry: _Entry) -> None:
    key, state = _key_and_state(entry.kind)
    with ctx.db.begin() as conn:
        now = conn.scalar(sa.select(sa.func.concat(state)).where(sa.cast(key, Text) == entry.key))
        if now is None:
            raise InputError("That entry is no longer under Needs attention.")
        row = insert(dismissals).values(kind=entry.kind.value, key=entry.key, state=now)
        conn.execute(row.on_conflict_do_update(index_elements=["kind", "key"], set_={"state": now}))


@pages.form("/attention/restore", "Dismissed entries are shown again.")
def restore_dismissed(ctx: Context) -> None:
    with ctx.db.begin() as conn:
        conn.execute(dismissals.delete())
