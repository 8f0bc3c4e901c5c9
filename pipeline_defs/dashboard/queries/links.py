"""The sheets' links, each with its outcome."""

from datetime import datetime
from typing import Literal

import sqlalchemy as sa

from pipeline_defs.dashboard.queries.dismissals import EntryKind, is_dismissed
from pipeline_defs.dashboard.queries.records import (
    Id,
    Page,
    Paging,
    Record,
    page_of,
    rows_with_total,
)
from pipeline_defs.reporting.outcomes import UNTROUBLED, Outcome, Step, link_outcomes, steps_from


class LinkFilter(Paging):
    step: Step | None = None
    """Only the links that have come at least this far."""
    outcome: Outcome | Literal["stopped"] | None = None
    """`stopped` is every outcome but `priced`, `in_progress` and `archived`."""
    company: Id | None = None
    with_rows: bool = False
    """Also the rows that name a company but have no LinkedIn link. Their `url` is null."""
    needs_attention: bool = False
    """Only the stopped links that are still in a sheet, and have not been dismissed."""


class Link(Record):
    id: int
    url: str | None
    classification: str | None
    title: str | None
    source: str
    tab: str | None
    row: int
    """With `source` and `tab`: where it stands now, or last stood."""
    removed_at: datetime | None
    """When the last of its rows was deleted."""
    row_company: str | None
    row_website: str | None
    first_seen_at: datetime
    company: str | None
    company_id: int | None
    step: Step
    outcome: Outcome
    reason: str | None
    mend: str | None
    """What a person can do about it."""


def list_links(conn: sa.Connection, wanted: LinkFilter) -> Page[Link]:
    verdict = link_outcomes(wanted.company).c
    query = sa.select(
        verdict.link_id.label("id"),
        *verdict["url", "classification", "title", "source", "tab", "row", "first_seen_at"],
        *verdict["company", "company_id", "step", "outcome", "reason", "mend"],
        *verdict["removed_at", "row_company", "row_website"],
    ).order_by(verdict.link_id.desc())
    if wanted.step:
        query = query.where(verdict.step.in_(steps_from(wanted.step)))
    if not wanted.with_rows:
        query = query.where(verdict.url.is_not(None))
    if wanted.needs_attention:
        dismissed = is_dismissed(EntryKind.LINK, verdict.link_id, verdict.outcome)
        query = query.where(verdict.removed_at.is_(None), ~dismissed)
    if wanted.outcome == "stopped" or wanted.needs_attention:
        query = query.where(verdict.outcome.not_in(UNTROUBLED))
    if wanted.outcome not in (None, "stopped"):
        query = query.where(verdict.outcome == wanted.outcome)
    rows, total = rows_with_total(conn, query, wanted)
    return page_of([Link.model_validate(row._asdict()) for row in rows], total, wanted)
