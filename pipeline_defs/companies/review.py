"""A person's say on a company's website, which outlasts every rerun."""

from dataclasses import dataclass
from datetime import datetime
from urllib.parse import urlsplit

import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import insert

from pipeline_defs.companies import registry
from pipeline_defs.companies.refreshing import refresh
from pipeline_defs.companies.scan_results import open_leads
from pipeline_defs.companies.verdict import NO_LEAD
from pipeline_defs.db.tables.companies import (
    CompanyState,
    Decision,
    LeadMatch,
    LeadSource,
    WebsiteStatus,
    deep_scans,
    domains,
    website_leads,
)
from pipeline_defs.links.sites import home_of, is_linkedin, site_of, website_url
from pipeline_defs.runtime.errors import InputError

_lead = website_leads.c
_EVIDENCE = {Decision.CHOSEN: "A person chose it.", Decision.REJECTED: "A person rejected it."}


@dataclass(frozen=True)
class Lead:
    id: int
    site: str
    url: str
    title: str | None
    source: LeadSource
    match: LeadMatch
    evidence: str
    decision: Decision | None


def list_leads(conn: sa.Connection, company_id: int) -> list[Lead]:
    """The chosen one first, then the open ones by strength, then the rejected."""
    columns = (_lead[name] for name in Lead.__annotations__)
    rows = conn.execute(sa.select(*columns).where(_lead.company_id == company_id))
    rulings = [Decision.CHOSEN, None, Decision.REJECTED]
    return sorted(
        (Lead(*row) for row in rows),
        key=lambda lead: (rulings.index(lead.decision), list(LeadMatch).index(lead.match), lead.id),
    )


class WebsiteTakenError(InputError):
    def __init__(self, site: str, owner: registry.Company) -> None:
        super().__init__(f"{site} is the website of {owner.name}. To use it, merge the two.")
        self.owner_id: int = owner.id


def checked_website(text: str) -> str:
    url = website_url(text)
    if url is None:
        raise InputError(f"{text[:100]!r} is not a website. Write it like acme.com.")
    if is_linkedin(urlsplit(url).hostname or ""):
        raise InputError("LinkedIn is never requested. Give the company's own website.")
    return url


def choose_website(
    conn: sa.Connection, company_id: int, text: str, now: datetime, *, merge: bool = False
) -> int:
    """Gives the company a website: a lead's URL, or any address as people type them.

    A site has one company, so taking another's needs `merge`. Returns the company's id afterwards.
    """
    url = checked_website(text)
    registry.lock_for_change(conn, company_id)
    domain_id = registry.ensure_domain(conn, url, now)
    owner = registry.get_company(conn, registry.owner_of(conn, domain_id) or company_id)
    if owner.id != company_id and owner.state is not CompanyState.UNUSED and not merge:
        raise WebsiteTakenError(site_of(url), owner)
    company_id = registry.set_website(conn, company_id, domain_id, WebsiteStatus.CHOSEN)
    is_chosen = (_lead.company_id == company_id) & (_lead.decision == Decision.CHOSEN)
    conn.execute(website_leads.update().where(is_chosen).values(decision=None))
    _rule(conn, company_id, url, Decision.CHOSEN, now)
    refresh(conn, company_id, now)
    return company_id


def reject_website(
    conn: sa.Connection, company_id: int, now: datetime, site: str | None = None
) -> None:
    """Rules out one lead's site or, with none named, the website that the company has."""
    company = registry.lock_for_change(conn, company_id)
    current = conn.scalar(sa.select(domains.c.url).filter_by(id=company.domain_id))
    if current and site in (None, site_of(current)):
        rule_out(conn, company_id, current, now)
        registry.start_search(conn, company_id)
        return
    url = conn.scalar(
        sa.select(_lead.url).where(_lead.company_id == company_id, _lead.site == site)
    )
    if url is None:
        raise InputError("This company has no such website or lead to reject.")
    rule_out(conn, company_id, url, now)
    if current is None:
        _restate_search(conn, company_id)


def _restate_search(conn: sa.Connection, company_id: int) -> None:
    """The leads that are left are for the person to rule on too: none is accepted by default."""
    leads = open_leads(conn, company_id)
    status = WebsiteStatus.NEEDS_REVIEW if leads else WebsiteStatus.NOT_FOUND
    registry.update_company(conn, company_id, website_status=status)
    sites = ", ".join(lead.site for lead in leads)
    reason = f"It may be {sites}." if leads else NO_LEAD
    conn.execute(
        deep_scans.update().where(deep_scans.c.company_id == company_id).values(reason=reason)
    )


def rule_out(conn: sa.Connection, company_id: int, url: str, now: datetime) -> None:
    _rule(conn, company_id, url, Decision.REJECTED, now)


def _rule(conn: sa.Connection, company_id: int, url: str, ruling: Decision, now: datetime) -> None:
    lead = insert(website_leads).values(
        company_id=company_id,
        site=site_of(url),
        url=home_of(url),
        source=LeadSource.PERSON,
        match=LeadMatch.WEAK,
        evidence=_EVIDENCE[ruling],
        decision=ruling,
        checked_at=now,
    )
    # What a site itself showed stays on record.
    evidence = sa.case((_lead.source == LeadSource.PERSON, _EVIDENCE[ruling]), else_=_lead.evidence)
    conn.execute(
        lead.on_conflict_do_update(
            index_elements=[_lead.company_id, _lead.site],
            set_={"decision": ruling, "evidence": evidence},
        )
    )
