"""Links, the companies behind them, and those companies' websites."""

from collections.abc import Callable
from typing import Annotated

from fastapi import APIRouter, Query

from pipeline_defs.catalog.controls import track_page
from pipeline_defs.companies import controls, registry, review
from pipeline_defs.dashboard.backend import Served
from pipeline_defs.dashboard.queries import companies, links, timeline
from pipeline_defs.dashboard.queries.alerts import Brief, latest_brief
from pipeline_defs.dashboard.queries.history import Offer, list_plans
from pipeline_defs.dashboard.queries.records import Body, Id, Page, Paging, Record
from pipeline_defs.runtime.errors import InputError

router = APIRouter(prefix="/api", tags=["Links and companies"])


class CompanyDetail(companies.Company):
    leads: list[companies.Lead]
    brief: Brief | None
    """The latest."""
    plans: list[Offer]
    """What its pricing pages offer at present. Its products are among the tracked items."""
    add_ons: list[Offer]
    merged_into: companies.Related | None
    merged_from: list[companies.Related]
    former_sites: list[str]
    """Sites that its rows no longer give. Their history is kept, and returns with them."""


class NewCompany(Body):
    name: str | None = None
    website: str | None = None
    """Without it, the website is searched for."""


class Name(Body):
    name: str


class Merger(Body):
    into: Id


class NewPage(Body):
    url: str


class NameOrWebsite(Body):
    company: str


class Website(Body):
    website: str
    merge: bool = True
    """If another company has that site: whether to merge into it, or to refuse."""


class Rejected(Body):
    site: str | None = None
    """A lead's site. Without it, the company's present website."""


class Decided(Record):
    company_id: int
    """It differs from the one asked for if the website was another company's: they merge."""


@router.get("/links")
def list_links(backend: Served, wanted: Annotated[links.LinkFilter, Query()]) -> Page[links.Link]:
    """The sheets' links, newest first. One that has stopped has a reason and a mend."""
    return backend.page_without_folders(backend.db.transact(links.list_links, wanted))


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
            add_ons=list_plans(conn, company_id, add_ons=True),
            merged_into=companies.merged_into(conn, company_id),
            merged_from=companies.merged_from(conn, company_id),
            former_sites=companies.former_sites(conn, company_id),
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
        kept = review.choose_website(
            conn, company_id, chosen.website, backend.db.now(), merge=chosen.merge
        )
    return Decided(company_id=kept)


@router.post("/companies/{company_id}/website/reject")
def reject_website(backend: Served, company_id: Id, rejected: Rejected) -> Decided:
    """Says that a site is not the company's, so that it is never suggested again."""
    with backend.db.begin() as conn:
        companies.company_name(conn, company_id)
        review.reject_website(conn, company_id, backend.db.now(), rejected.site)
    return Decided(company_id=company_id)


@router.post("/companies")
def add_company(backend: Served, new: NewCompany) -> Decided:
    """Adds a company by its name, its website or both. Doing so twice changes nothing."""
    if new.name is None and new.website is None:
        raise InputError("Give the company's name, its website or both.")
    added = backend.db.transact(controls.add_company, new.name, new.website, backend.db.now())
    return Decided(company_id=added)


@router.post("/companies/{company_id}/name")
def rename_company(backend: Served, company_id: Id, new: Name) -> Decided:
    """Renames a company. No row renames it afterwards."""
    return _change(backend, controls.rename_company, company_id, new.name)


@router.post("/companies/{company_id}/archive")
def archive_company(backend: Served, company_id: Id) -> Decided:
    """Stops a company's checks, and takes it out of current views. Nothing is deleted."""
    return _change(backend, controls.archive_company, company_id)


@router.post("/companies/{company_id}/restore")
def restore_company(backend: Served, company_id: Id) -> Decided:
    """Brings an archived company back."""
    return _change(backend, controls.restore_company, company_id, backend.db.now())


@router.post("/companies/{company_id}/merge")
def merge_company(backend: Served, company_id: Id, merger: Merger) -> Decided:
    """Merges a company into another, which gets its rows and alert rules."""
    _change(backend, controls.merge_companies, company_id, merger.into, backend.db.now())
    return Decided(company_id=merger.into)


@router.post("/companies/{company_id}/unmerge")
def undo_merge(backend: Served, company_id: Id) -> Decided:
    """Gives a merged company back its rows, alert rules and website."""
    return _change(backend, controls.undo_merge, company_id, backend.db.now())


@router.post("/companies/{company_id}/pages")
def add_page(backend: Served, company_id: Id, new: NewPage) -> Decided:
    """Pins a page as one of the company's, whichever host it is on."""
    with backend.db.begin() as conn:
        name = companies.company_name(conn, company_id)
        domain_id = registry.lock_for_change(conn, company_id).domain_id
        if domain_id is None:
            raise InputError(f"{name} has no website yet. Set that first.")
        track_page(conn, domain_id, new.url, backend.db.now())
    return Decided(company_id=company_id)


@router.post("/links/{link_id}/company")
def name_company(backend: Served, link_id: Id, named: NameOrWebsite) -> Decided:
    """Gives a link a company's name or website, for as long as its row has neither."""
    now = backend.db.now()
    return Decided(
        company_id=backend.db.transact(controls.name_company_of, link_id, named.company, now)
    )


def _change(
    backend: Served, change: Callable[..., None], company_id: int, *arguments: object
) -> Decided:
    with backend.db.begin() as conn:
        companies.company_name(conn, company_id)
        change(conn, company_id, *arguments)
    return Decided(company_id=company_id)
