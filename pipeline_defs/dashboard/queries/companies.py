"""Companies, and the websites that may be theirs."""

from typing import Any

import sqlalchemy as sa
from pydantic import Field

from pipeline_defs.companies.registry import survivor
from pipeline_defs.companies.review import list_leads
from pipeline_defs.dashboard.queries.dismissals import EntryKind, is_dismissed
from pipeline_defs.dashboard.queries.records import (
    Page,
    Paging,
    Record,
    count_rows,
    fetch,
    fetch_page,
    found,
    page_of,
    rows_with_total,
    window,
)
from pipeline_defs.db.tables.base import Text
from pipeline_defs.db.tables.catalog import ItemState, tracked_items
from pipeline_defs.db.tables.companies import (
    IS_ACTIVE,
    CompanyState,
    Decision,
    LeadMatch,
    LeadSource,
    WebsiteStatus,
    companies,
    company_merges,
    company_sites,
    deep_scans,
    domains,
)
from pipeline_defs.db.tables.intake import linkedin_links, sheet_entries
from pipeline_defs.reporting.outcomes import Outcome, company_outcomes

_company = companies.c
# In the order in which a person's word helps most.
_IN_DOUBT = (WebsiteStatus.NEEDS_REVIEW, WebsiteStatus.MATCHED_BY_NAME, WebsiteStatus.NOT_FOUND)

_HAS_ROW = sa.exists().where(
    sheet_entries.c.company_id == _company.id, sheet_entries.c.removed_at.is_(None)
)
_LOST_ITS_ROWS = ~_company.is_added & ~_HAS_ROW


class CompanyFilter(Paging):
    q: str | None = Field(default=None, max_length=2048)
    """Text that must stand in the name or the site."""
    group: str | None = Field(default=None, max_length=2048)
    archived: bool = False
    """The archived companies, in place of the active ones."""


class _Named(Record):
    id: int
    name: str
    site: str | None
    website: str | None
    website_status: WebsiteStatus


class Company(_Named):
    state: CompanyState
    """`unused`: its rows now name other companies, and it has no prices and nobody's work."""
    groups: list[str]
    currency: str | None
    """What a person says that it means by a sign such as `$`."""
    is_own: bool
    lost_its_rows: bool
    """No row names it any more, and nobody added it by hand."""
    description: str | None
    link_count: int
    item_count: int
    """Its active and paused items."""
    outcome: Outcome
    reason: str | None
    mend: str | None


class Related(Record):
    id: int
    name: str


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
    matches = matches.where(
        _company.state.in_([CompanyState.ARCHIVED, CompanyState.UNUSED])
        if wanted.archived
        else IS_ACTIVE
    )
    if wanted.group:
        matches = matches.where(sa.literal(wanted.group, Text) == sa.any_(_company.groups))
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


def company_names(conn: sa.Connection) -> list[str]:
    names = sa.select(companies.c.name).where(companies.c.state != CompanyState.MERGED)
    return sorted(conn.scalars(names.distinct()), key=str.casefold)


def list_groups(conn: sa.Connection) -> list[str]:
    groups = sa.select(sa.func.unnest(_company.groups)).where(IS_ACTIVE).distinct()
    return sorted(conn.scalars(groups), key=str.casefold)


def list_without_rows(conn: sa.Connection, paging: Paging) -> Page[Related]:
    lost = sa.select(*_company["id", "name"]).where(
        IS_ACTIVE, _LOST_ITS_ROWS, ~is_dismissed(EntryKind.COMPANY)
    )
    return fetch_page(conn, Related, lost.order_by(_company.id.desc()), paging)


def merged_into(conn: sa.Connection, company_id: int) -> Related | None:
    into = survivor(conn, company_id)
    return None if into == company_id else Related(id=into, name=company_name(conn, into))


def merged_from(conn: sa.Connection, company_id: int) -> list[Related]:
    parts = sa.select(company_merges.c.company_id).filter_by(into_id=company_id)
    return fetch(conn, Related, sa.select(companies).where(_company.id.in_(parts)))


def former_sites(conn: sa.Connection, company_id: int) -> list[str]:
    """Those that its rows once gave, that have a history, and that are no company's now."""
    sites = sa.select(domains.c.site).where(
        domains.c.site.in_(sa.select(company_sites.c.site).filter_by(company_id=company_id)),
        sa.exists().where(tracked_items.c.domain_id == domains.c.id),
        ~sa.exists().where(_company.domain_id == domains.c.id),
    )
    return list(conn.scalars(sites.order_by(domains.c.site)))


def leads_of(conn: sa.Connection, company_id: int) -> list[Lead]:
    return [Lead.model_validate(lead) for lead in list_leads(conn, company_id)]


def list_reviews(conn: sa.Connection, paging: Paging) -> Page[Review]:
    rank = sa.case(*((_company.website_status == each, n) for n, each in enumerate(_IN_DOUBT)))
    in_doubt = (
        sa.select(*_company["id", "name", "website_status"], deep_scans.c.reason)
        .add_columns(domains.c.site, domains.c.url.label("website"))
        .select_from(companies.outerjoin(domains).outerjoin(deep_scans))
        .where(_company.website_status.in_(_IN_DOUBT), IS_ACTIVE, ~_LOST_ITS_ROWS)
        .where(~is_dismissed(EntryKind.WEBSITE))
        .order_by(rank, _company.id.desc())
    )
    rows, total = rows_with_total(conn, in_doubt, paging)
    reviews = [Review(**row._asdict(), leads=leads_of(conn, row.id)) for row in rows]
    return page_of(reviews, total, paging)


def _details(conn: sa.Connection, chosen: sa.Select[*tuple[Any, ...]]) -> list[Company]:
    ids = conn.scalars(chosen).all()
    if not ids:
        return []
    outcomes = company_outcomes(tuple(ids))
    verdict, item = outcomes.c, tracked_items.c
    links = sa.select(sa.func.count()).where(linkedin_links.c.company_id == _company.id)
    items = sa.select(sa.func.count()).where(
        item.domain_id == _company.domain_id, item.state.in_([ItemState.ACTIVE, ItemState.PAUSED])
    )
    query = (
        sa.select(
            *_company["id", "name", "website_status", "state", "groups", "currency", "is_own"],
            _LOST_ITS_ROWS.label("lost_its_rows"),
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
