"""Links, the companies behind them, and those companies' websites."""

from typing import Annotated

from fastapi import APIRouter, Query

from pipeline_defs.companies import review
from pipeline_defs.dashboard.backend import Served
from pipeline_defs.dashboard.queries import companies, links, timeline
from pipeline_defs.dashboard.queries.alerts import Brief, latest_brief
from pipeline_defs.dashboard.queries.history import Offer, list_plans
from pipeline_defs.dashboard.queries.records import Body, Id, Page, Paging, Record

router = APIRouter(prefix="/api", tags=["Links and companies"])


class CompanyDetail(companies.Company):
    leads: list[companies.Lead]
    brief: Brief | None
    """The latest."""
    plans: list[Offer]
    """What its pricing pages offer at present. Its products are among the tracked items."""


class Website(Body):
    website: str


class Rejected(Body):
    site: str | None = None
    """A lead's site. Without it, the company's present website."""


class Decided(Record):
    company_id: int
    """It differs from the one asked for if the website was another company's: they merge."""


@router.get("/links")
def list_links(backend: Served, wanted: Annotated[links.LinkFilter, Query()]) -> Page[links.Link]:
    """The sheets' links, newest first. One that has stopped has a reason and a mend."""
    return backend.db.transact(links.list_links, wanted)


@router.get("/companies")
def list_companies(
    backend: Served, wanted: Annotated[companies.CompanyFilter, Query()]
) -> Page[companies.Company]:
    """Companies, by name."""
    return backend.db.transact(companies.list_companies, wanted)


@router.get("/companies/{company_id}")
def get_company(backend: Served, company_id: Id) -> CompanyDetail:
    """One company, with its latest brief and the sites that may be its own."""
    with backend.db.begin() as conn:
        return CompanyDetail(
            **dict(companies.get_company(conn, company_id)),
            leads=companies.leads_of(conn, company_id),
            brief=latest_brief(conn, company_id, backend.db.now(), backend.settings),
            plans=list_plans(conn, company_id),
        )


@router.get("/companies/{company_id}/timeline")
def list_events(
    backend: Served, company_id: Id, wanted: Annotated[timeline.TimelineFilter, Query()]
) -> Page[timeline.Event]:
    """A company's job links, posts, new pages and price moves, newest first."""
    with backend.db.begin() as conn:
        companies.company_name(conn, company_id)
        return timeline.list_events(conn, company_id, wanted, backend.db.now())


@router.get("/website-reviews")
def list_reviews(backend: Served, paging: Annotated[Paging, Query()]) -> Page[companies.Review]:
    """The companies whose website is in doubt, was matched only by name, or was not found."""
    return backend.db.transact(companies.list_reviews, paging)


@router.post("/companies/{company_id}/website")
def choose_website(backend: Served, company_id: Id, chosen: Website) -> Decided:
    """Confirms or corrects a company's website. No later scan overrides it."""
    with backend.db.begin() as conn:
        companies.company_name(conn, company_id)
        kept = review.choose_website(conn, company_id, chosen.website, backend.db.now(), merge=True)
    return Decided(company_id=kept)


@router.post("/companies/{company_id}/website/reject")
def reject_website(backend: Served, company_id: Id, rejected: Rejected) -> Decided:
    """Says that a site is not the company's, so that it is never suggested again."""
    with backend.db.begin() as conn:
        companies.company_name(conn, company_id)
        review.reject_website(conn, company_id, backend.db.now(), rejected.site)
    return Decided(company_id=company_id)
