"""The Links page and its API: each link or row of the sheets, and how far it got to a price."""

from datetime import datetime
from typing import Literal

import sqlalchemy as sa
from fastapi import Response

from pipeline_defs.companies import controls
from pipeline_defs.dashboard.routes.companies import CompanyId, NameOrWebsite
from pipeline_defs.dashboard.routes.dismissals import EntryKind, is_dismissed
from pipeline_defs.dashboard.web.context import Context
from pipeline_defs.dashboard.web.pages import PageRouter, render
from pipeline_defs.dashboard.web.records import (
    FromQuery,
    Id,
    Paged,
    Paging,
    Record,
    api_router,
    page_of,
    rows_with_total,
)
from pipeline_defs.reporting.outcomes import (
    STEP_LABELS,
    UNTROUBLED,
    Outcome,
    Step,
    link_outcomes,
    steps_from,
)

api, pages = api_router("Links"), PageRouter()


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


class LinkRecord(Record):
    id: int
    url: str | None
    classification: str | None
    title: str | None
    source: str
    tab: str | None
    row: int
    """With `source` and `tab`: where it is in the sheet, or last was."""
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


class _LinksView(LinkFilter):
    with_rows: bool = True


@api.get("/links")
def list_links(ctx: Context, wanted: FromQuery[LinkFilter]) -> Paged[LinkRecord]:
    """The sheets' links, newest first. One that has stopped has a `reason` and a `mend`."""
    link = link_outcomes(wanted.company).c
    fields = (link[name] for name in LinkRecord.model_fields if name != "id")
    query = sa.select(link.link_id.label("id"), *fields).order_by(link.link_id.desc())
    if wanted.step:
        query = query.where(link.step.in_(steps_from(wanted.step)))
    if not wanted.with_rows:
        query = query.where(link.url.is_not(None))
    if wanted.needs_attention:
        dismissed = is_dismissed(EntryKind.LINK, link.link_id, link.outcome)
        query = query.where(link.removed_at.is_(None), ~dismissed)
    if wanted.outcome == "stopped" or wanted.needs_attention:
        query = query.where(link.outcome.not_in(UNTROUBLED))
    if wanted.outcome not in (None, "stopped"):
        query = query.where(link.outcome == wanted.outcome)
    rows, total = ctx.db.transact(rows_with_total, query, wanted)
    return ctx.redacted(page_of([LinkRecord(**row._asdict()) for row in rows], total, wanted))


@api.post("/links/{link_id}/company")
@pages.form("/links/{link_id}/company", "The company is set. Its prices will be looked for.")
def name_company(ctx: Context, link_id: Id, named: NameOrWebsite) -> CompanyId:
    """Gives a link a company's name or website, for as long as its row has neither."""
    company_id = ctx.db.transact(controls.name_company_of, link_id, named.company, ctx.db.now())
    return CompanyId(company_id=company_id)


@pages.get("/links")
def links_page(ctx: Context, wanted: FromQuery[_LinksView]) -> Response:
    return render(
        ctx,
        "links.html",
        links=list_links(ctx, wanted),
        wanted=wanted,
        step_labels=STEP_LABELS,
        outcomes=Outcome,
    )
