"""Companies, and the websites that may be theirs."""

from typing import Any

import sqlalchemy as sa
from pydantic import Field

from pipeline_defs.companies.review import list_leads
from pipeline_defs.dashboard.queries.records import (
    Page,
    Paging,
    Record,
    count_rows,
    fetch,
    found,
    page_of,
    rows_with_total,
    window,
)
from pipeline_defs.db.tables.catalog import ItemState, tracked_items
from pipeline_defs.db.tables.companies import (
    Decision,
    LeadMatch,
    LeadSource,
    WebsiteStatus,
    companies,
    deep_scans,
    domains,
)
from pipeline_defs.db.tables.intake import linkedin_links
from pipeline_defs.reporting.outcomes import Outcome, company_outcomes

_company = companies.c
# In the order in which a person's word helps most.
_IN_DOUBT = (WebsiteStatus.NEEDS_REVIEW, WebsiteStatus.MATCHED_BY_NAME, WebsiteStatus.NOT_FOUND)


class CompanyFilter(Paging):
    q: str | None = Field(default=None, max_length=2048)
    """Text that must stand in the name or the site."""


class _Named(Record):
    id: int
    name: str
    site: str | None
    website: str | None
    website_status: WebsiteStatus


class Company(_Named):
    description: str | None
    link_count: int
    item_count: int
    """Its active and paused items."""
    outcome: Outcome
    reason: str | None
    mend: str | None


class Lead(Record):
    """A site that may be the company's."""

    site: str
    url: str
    title: str | None
    source: LeadSource
    match: LeadMatch
    evidence: str
    decision: Decision | None


class Review(_Named):
    """A company whose website a person should confirm or name."""

    reason: str | None
    leads: list[Lead]


def list_companies(conn: sa.Connection, wanted: CompanyFilter) -> Page[Company]:
    matches = sa.select(_company.id).order_by(sa.func.lower(_company.name), _company.id)
    if text := (wanted.q or "").strip():
        matches = matches.outerjoin(domains).where(
            _company.name.icontains(text, autoescape=True)
            | domains.c.site.icontains(text, autoescape=True)
        )
    return page_of(_details(conn, window(matches, wanted)), count_rows(conn, matches), wanted)


def get_company(conn: sa.Connection, company_id: int) -> Company:
    one = sa.select(_company.id).where(_company.id == company_id)
    return found(_details(conn, one), "company", company_id)


def company_name(conn: sa.Connection, company_id: int) -> str:
    names = conn.scalars(sa.select(_company.name).where(_company.id == company_id))
    name: str = found(names.all(), "company", company_id)
    return name


def leads_of(conn: sa.Connection, company_id: int) -> list[Lead]:
    return [Lead.model_validate(lead) for lead in list_leads(conn, company_id)]


def list_reviews(conn: sa.Connection, paging: Paging) -> Page[Review]:
    rank = sa.case(*((_company.website_status == each, n) for n, each in enumerate(_IN_DOUBT)))
    in_doubt = (
        sa.select(*_company["id", "name", "website_status"], deep_scans.c.reason)
        .add_columns(domains.c.site, domains.c.url.label("website"))
        .select_from(companies.outerjoin(domains).outerjoin(deep_scans))
        .where(_company.website_status.in_(_IN_DOUBT))
        .order_by(rank, _company.id.desc())
    )
    rows, total = rows_with_total(conn, in_doubt, paging)
    reviews = [Review(**row._asdict(), leads=leads_of(conn, row.id)) for row in rows]
    return page_of(reviews, total, paging)


def _details(conn: sa.Connection, chosen: sa.Select[*tuple[Any, ...]]) -> list[Company]:
    ids = conn.scalars(chosen).all()
    if not ids:
        return []
    outcomes = company_outcomes(ids[0] if len(ids) == 1 else None)
    verdict, item = outcomes.c, tracked_items.c
    links = sa.select(sa.func.count()).where(linkedin_links.c.company_id == _company.id)
    items = sa.select(sa.func.count()).where(
        item.domain_id == _company.domain_id, item.state.in_([ItemState.ACTIVE, ItemState.PAUSED])
    )
    query = (
        sa.select(
            *_company["id", "name", "website_status"],
            *verdict["site", "website", "outcome", "reason", "mend"],
            domains.c.description,
            links.scalar_subquery().label("link_count"),
            items.scalar_subquery().label("item_count"),
        )
        .join_from(companies, outcomes, verdict.company_id == _company.id)
        .outerjoin(domains, domains.c.id == _company.domain_id)
        .where(_company.id.in_(ids))
    )
    return sorted(fetch(conn, Company, query), key=lambda company: ids.index(company.id))
