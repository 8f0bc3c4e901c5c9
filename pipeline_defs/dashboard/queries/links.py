"""The sheets' links, each with its outcome."""

from datetime import datetime
from typing import Literal

import sqlalchemy as sa

from pipeline_defs.dashboard.queries.records import (
    Id,
    Page,
    Paging,
    Record,
    page_of,
    rows_with_total,
)
from pipeline_defs.reporting.funnel import steps_from
from pipeline_defs.reporting.outcomes import Outcome, Step, link_outcomes

_UNDER_WAY_OR_DONE = (Outcome.PRICED, Outcome.IN_PROGRESS)


class LinkFilter(Paging):
    step: Step | None = None
    """Only the links that have come at least this far."""
    outcome: Outcome | Literal["stopped"] | None = None
    """`stopped` is every outcome but `priced` and `in_progress`."""
    company: Id | None = None


class Link(Record):
    id: int
    url: str
    classification: str | None
    title: str | None
    source: str
    tab: str | None
    row: int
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
    query = (
        sa.select(
            verdict.link_id.label("id"),
            *verdict["url", "classification", "title", "source", "tab", "row", "first_seen_at"],
            *verdict["company", "company_id", "step", "outcome", "reason", "mend"],
        )
        .order_by(verdict.link_id.desc())
        .where(verdict.url.is_not(None))
    )
    if wanted.step:
        query = query.where(verdict.step.in_(steps_from(wanted.step)))
    if wanted.outcome == "stopped":
        query = query.where(verdict.outcome.not_in(_UNDER_WAY_OR_DONE))
    elif wanted.outcome:
        query = query.where(verdict.outcome == wanted.outcome)
    rows, total = rows_with_total(conn, query, wanted)
    return page_of([Link.model_validate(row._asdict()) for row in rows], total, wanted)
