"""The Companies pages and their API: listing, adding, editing, archiving and merging companies."""

from collections.abc import Callable, Sequence
from datetime import date, datetime
from zoneinfo import ZoneInfo

import sqlalchemy as sa
from fastapi import Depends, Response

from pipeline_defs.catalog.controls import track_page
from pipeline_defs.companies import controls, registry, review
from pipeline_defs.companies.mentions import name_or_website
from pipeline_defs.companies.review import WebsiteTakenError, list_leads
from pipeline_defs.dashboard.routes.item_search import ItemFilter, ItemSort
from pipeline_defs.dashboard.routes.items import list_items
from pipeline_defs.dashboard.routes.offers import IS_ADD_ON, OfferRecord, fetch_plans
from pipeline_defs.dashboard.routes.timeline import TimelineFilter, list_events
from pipeline_defs.dashboard.web.access import require_owner
from pipeline_defs.dashboard.web.context import Context
from pipeline_defs.dashboard.web.pages import FromForm, PageRouter, go_back, go_to, render
from pipeline_defs.dashboard.web.records import (
    FromQuery,
    Id,
    Input,
    Paged,
    PageSize,
    Paging,
    Record,
    RequestBody,
    SearchText,
    api_router,
    count_rows,
    fetch,
    get_or_404,
    one_page,
    page_of,
)
from pipeline_defs.db.tables.base import Text
from pipeline_defs.db.tables.catalog import ItemKind, ItemState, tracked_items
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
    domains,
)
from pipeline_defs.db.tables.intake import linkedin_links, sheet_entries
from pipeline_defs.db.tables.reporting import BriefMethod
from pipeline_defs.reporting.briefs.stage import current_brief
from pipeline_defs.reporting.outcomes import Outcome, company_outcomes
from pipeline_defs.runtime.errors import InputError

api, pages = api_router("Companies"), PageRouter()

_PRODUCTS_SHOWN = 10
_MATCHES_SHOWN = 20
_company = companies.c
_BY_NAME = (sa.func.lower(_company.name), _company.id)
LOST_ITS_ROWS = ~_company.is_added & ~sa.exists().where(
    sheet_entries.c.company_id == _company.id, sheet_entries.c.removed_at.is_(None)
)


class CompanyFilter(Paging):
    q: SearchText | None = None
    """Text that must appear in the name or the site."""
    group: SearchText | None = None
    archived: bool = False
    """The archived companies, in place of the active ones."""


class CompanyName(Record):
    id: int
    name: str


class CompanyWebsite(CompanyName):
    site: str | None
    website: str | None
    website_status: WebsiteStatus


class CompanyRecord(CompanyWebsite):
    state: CompanyState
    """`unused`: its rows now name other companies, and it has no prices or edits."""
    groups: list[str]
    currency: str | None
    """The currency that a person has set for a sign such as `$` on its pages."""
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


class LeadRecord(Record):
    """A site that may be the company's."""

    site: str
    url: str
    title: str | None
    source: LeadSource
    match: LeadMatch
    evidence: str
    decision: Decision | None


class CitationRecord(Record):
    number: int
    date: date
    text: str
    url: str | None


class BriefRecord(Record):
    text: str
    """Plain text, with citations like [1]."""
    citations: list[CitationRecord]
    method: BriefMethod
    written_at: datetime


class CompanyDetail(CompanyRecord):
    leads: list[LeadRecord]
    brief: BriefRecord | None
    """The latest brief."""
    plans: list[OfferRecord]
    """What its pricing pages offer at present. Its products are among the tracked items."""
    add_ons: list[OfferRecord]
    merged_into: CompanyName | None
    merged_from: list[CompanyName]
    former_sites: list[str]
    """Sites that its rows no longer give. Their history is kept, and returns with them."""


class CompanyId(Record):
    company_id: int
    """It differs from the one asked for if the website was another company's: they merge."""


class NewCompany(RequestBody):
    name: str | None = None
    website: str | None = None
    """Without it, the website is searched for."""


class NewName(RequestBody):
    name: str


class MergeTarget(RequestBody):
    into: Id


class NewPage(RequestBody):
    url: str


class NameOrWebsite(RequestBody):
    company: str


class NewWebsite(RequestBody):
    website: str
    merge: bool = True
    """If another company has that site: whether to merge into it, or to refuse."""


class RejectedSite(RequestBody):
    site: str | None = None
    """A lead's site. Without it, the company's present website."""


class _CompanyView(TimelineFilter):
    per_page: PageSize = 25


class _MergeView(Input):
    into: Id | None = None
    q: SearchText | None = None


@api.get("/companies")
def list_companies(ctx: Context, wanted: FromQuery[CompanyFilter]) -> Paged[CompanyRecord]:
    """Companies, by name."""
    is_archived = _company.state.in_([CompanyState.ARCHIVED, CompanyState.UNUSED])
    matches = sa.select(_company.id).where(is_archived if wanted.archived else IS_ACTIVE)
    if wanted.group:
        matches = matches.where(sa.literal(wanted.group, Text) == sa.any_(_company.groups))
    if text := (wanted.q or "").strip():
        matches = matches.outerjoin(domains).where(
            _company.name.icontains(text, autoescape=True)
            | domains.c.site.icontains(text, autoescape=True)
        )
    with ctx.db.begin() as conn:
        ids = conn.scalars(one_page(matches.order_by(*_BY_NAME), wanted)).all()
        return page_of(_fetch_companies(conn, ids), count_rows(conn, matches), wanted)


@api.get("/companies/{company_id}")
def get_company(ctx: Context, company_id: Id) -> CompanyDetail:
    """One company, with its plans, its latest brief and the sites that may be its own."""
    zone, names = ZoneInfo(ctx.settings.scheduler_timezone), sa.select(*_company["id", "name"])
    merged = sa.select(company_merges.c.company_id).filter_by(into_id=company_id)
    with ctx.begin_for(companies, company_id) as conn:
        [company] = _fetch_companies(conn, [company_id])
        [into] = fetch(conn, CompanyName, names.filter_by(id=registry.survivor(conn, company_id)))
        brief = current_brief(conn, company_id, ctx.db.now(), zone)
        return CompanyDetail(
            **dict(company),
            leads=fetch_leads(conn, company_id),
            brief=BriefRecord.model_validate(brief) if brief else None,
            plans=fetch_plans(conn, company_id, ~IS_ADD_ON),
            add_ons=fetch_plans(conn, company_id, IS_ADD_ON),
            merged_into=None if into.id == company_id else into,
            merged_from=fetch(conn, CompanyName, names.where(_company.id.in_(merged))),
            former_sites=_former_sites(conn, company_id),
        )


@api.post("/companies")
def add_company(ctx: Context, new: NewCompany) -> CompanyId:
    """Adds a company by its name, its website or both. Doing so twice changes nothing."""
    if new.name is None and new.website is None:
        raise InputError("Give the company's name, its website or both.")
    added = ctx.db.transact(controls.add_company, new.name, new.website, ctx.db.now())
    return CompanyId(company_id=added)


@api.post("/companies/{company_id}/website")
def choose_website(ctx: Context, company_id: Id, new: NewWebsite) -> CompanyId:
    """Confirms or corrects a company's website. No later search overrides it."""
    with ctx.begin_for(companies, company_id) as conn:
        kept = review.choose_website(conn, company_id, new.website, ctx.db.now(), merge=new.merge)
    return CompanyId(company_id=kept)


@api.post("/companies/{company_id}/website/reject")
@pages.form("/companies/{company_id}/website/reject", "That site will not be suggested again.")
def reject_website(ctx: Context, company_id: Id, rejected: RejectedSite) -> CompanyId:
    """Says that a site is not the company's, so that it is never suggested again."""
    return _edit(ctx, review.reject_website, company_id, ctx.db.now(), rejected.site)


@api.post("/companies/{company_id}/name")
@pages.form("/companies/{company_id}/name", "The company is renamed. No sheet will rename it.")
def rename_company(ctx: Context, company_id: Id, new: NewName) -> CompanyId:
    """Renames a company. No row renames it afterwards."""
    return _edit(ctx, controls.rename_company, company_id, new.name)


@api.post("/companies/{company_id}/archive")
@pages.form("/companies/{company_id}/archive", "The company is archived. Its history is kept.")
def archive_company(ctx: Context, company_id: Id) -> CompanyId:
    """Stops a company's checks, and takes it out of current views. Nothing is deleted."""
    return _edit(ctx, controls.archive_company, company_id)


@api.post("/companies/{company_id}/restore")
@pages.form("/companies/{company_id}/restore", "The company is tracked again.")
def restore_company(ctx: Context, company_id: Id) -> CompanyId:
    """Brings an archived company back."""
    return _edit(ctx, controls.restore_company, company_id, ctx.db.now())


@api.post("/companies/{company_id}/merge")
def merge_company(ctx: Context, company_id: Id, target: MergeTarget) -> CompanyId:
    """Merges a company into another, which gets its rows and alert rules."""
    _edit(ctx, controls.merge_companies, company_id, target.into, ctx.db.now())
    return CompanyId(company_id=target.into)


@api.post("/companies/{company_id}/unmerge")
def undo_merge(ctx: Context, company_id: Id) -> CompanyId:
    """Gives a merged company back its rows, alert rules and website."""
    return _edit(ctx, controls.undo_merge, company_id, ctx.db.now())


@api.post("/companies/{company_id}/pages")
@pages.form("/companies/{company_id}/pages", "The page is tracked, and will be checked shortly.")
def add_page(ctx: Context, company_id: Id, new: NewPage) -> CompanyId:
    """Pins a page as one of the company's, whichever host it is on."""
    with ctx.db.begin() as conn:
        name = get_or_404(conn, _company.name, company_id)
        domain_id = registry.lock_for_change(conn, company_id).domain_id
        if domain_id is None:
            raise InputError(f"{name} has no website yet. Set that first.")
        track_page(conn, domain_id, new.url, ctx.db.now())
    return CompanyId(company_id=company_id)


@pages.get("/companies")
def companies_page(ctx: Context, wanted: FromQuery[CompanyFilter]) -> Response:
    found, groups = list_companies(ctx, wanted), ctx.db.transact(list_groups)
    return render(ctx, "companies.html", companies=found, groups=groups, wanted=wanted)


@pages.get("/companies/{company_id}")
def company_page(ctx: Context, company_id: Id, wanted: FromQuery[_CompanyView]) -> Response:
    products = ItemFilter(
        company=company_id, kind=ItemKind.PRODUCT, sort=ItemSort.PRODUCT, per_page=_PRODUCTS_SHOWN
    )
    return render(
        ctx,
        "company.html",
        company=get_company(ctx, company_id),
        events=list_events(ctx, company_id, wanted),
        products=list_items(ctx, products),
        pricing_pages=list_items(ctx, ItemFilter(company=company_id, kind=ItemKind.PRICING)),
        wanted=wanted,
    )


@pages.get("/companies/{company_id}/merge", dependencies=[Depends(require_owner)])
def merge_page(ctx: Context, company_id: Id, wanted: FromQuery[_MergeView]) -> Response:
    matches = list_companies(ctx, CompanyFilter(q=wanted.q, per_page=_MATCHES_SHOWN))
    return render(
        ctx,
        "merge.html",
        company=get_company(ctx, company_id),
        other=get_company(ctx, wanted.into) if wanted.into else None,
        matches=[each for each in matches.items if each.id != company_id],
        wanted=wanted,
    )


@pages.post("/companies")
def add_company_form(ctx: Context, typed: FromForm[NameOrWebsite]) -> Response:
    name, website = name_or_website(typed.company)
    added = add_company(ctx, NewCompany(name=name, website=website))
    return go_to(f"/companies/{added.company_id}", "The company is tracked.")


@pages.post("/companies/{company_id}/website")
def website_form(ctx: Context, company_id: Id, new: FromForm[NewWebsite]) -> Response:
    """Where the API would merge two companies, a person is asked first."""
    try:
        choose_website(ctx, company_id, NewWebsite(website=new.website, merge=False))
    except WebsiteTakenError as taken:
        question = f"/companies/{company_id}/merge?into={taken.owner_id}"
        return go_to(question, f"{taken} Nothing has been changed yet.")
    return go_back(ctx, "The website is set. No later search will change it.")


@pages.post("/companies/{company_id}/merge")
def merge_form(ctx: Context, company_id: Id, target: FromForm[MergeTarget]) -> Response:
    merge_company(ctx, company_id, target)
    return go_to(f"/companies/{target.into}", "The companies are merged. You can undo that here.")


@pages.post("/companies/{company_id}/unmerge")
def unmerge_form(ctx: Context, company_id: Id) -> Response:
    undo_merge(ctx, company_id)
    return go_to(f"/companies/{company_id}", "The merge is undone.")


def fetch_leads(conn: sa.Connection, company_id: int) -> list[LeadRecord]:
    return [LeadRecord.model_validate(lead) for lead in list_leads(conn, company_id)]


def list_groups(conn: sa.Connection) -> list[str]:
    groups = sa.select(sa.func.unnest(_company.groups)).where(IS_ACTIVE).distinct()
    return sorted(conn.scalars(groups), key=str.casefold)


def _edit(ctx: Context, edit: Callable[..., object], company_id: int, *values: object) -> CompanyId:
    with ctx.begin_for(companies, company_id) as conn:
        edit(conn, company_id, *values)
    return CompanyId(company_id=company_id)


def _former_sites(conn: sa.Connection, company_id: int) -> list[str]:
    """The sites that its rows once gave, that have a history, and that no company has now."""
    sites = sa.select(domains.c.site).where(
        domains.c.site.in_(sa.select(company_sites.c.site).filter_by(company_id=company_id)),
        sa.exists().where(tracked_items.c.domain_id == domains.c.id),
        ~sa.exists().where(_company.domain_id == domains.c.id),
    )
    return list(conn.scalars(sites.order_by(domains.c.site)))


def _fetch_companies(conn: sa.Connection, ids: Sequence[int]) -> list[CompanyRecord]:
    if not ids:
        return []
    outcomes = company_outcomes(tuple(ids))
    result, item = outcomes.c, tracked_items.c
    links = sa.select(sa.func.count()).where(linkedin_links.c.company_id == _company.id)
    items = sa.select(sa.func.count()).where(
        item.domain_id == _company.domain_id, item.state.in_([ItemState.ACTIVE, ItemState.PAUSED])
    )
    query = (
        sa.select(
            *_company["id", "name", "website_status", "state", "groups", "currency", "is_own"],
            LOST_ITS_ROWS.label("lost_its_rows"),
            *result["site", "website", "outcome", "reason", "mend"],
            domains.c.description,
            links.scalar_subquery().label("link_count"),
            items.scalar_subquery().label("item_count"),
        )
        .join_from(companies, outcomes, result.company_id == _company.id)
        .outerjoin(domains, domains.c.id == _company.domain_id)
        .where(_company.id.in_(ids))
    )
    return fetch(conn, CompanyRecord, query.order_by(*_BY_NAME))
