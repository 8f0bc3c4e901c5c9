"""The user's decisions on a company's website: choosing one, or rejecting one.

They are stored with the leads, the candidate sites that a search found. No later run overrides
them.
"""

from datetime import datetime
from typing import Any

import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import insert

from pipeline_defs.companies import registry
from pipeline_defs.companies.evidence import NO_LEAD
from pipeline_defs.companies.registry import refresh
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
from pipeline_defs.links.urls import host_of
from pipeline_defs.runtime.errors import InputError

_lead = website_leads.c
_EVIDENCE = {Decision.CHOSEN: "A person chose it.", Decision.REJECTED: "A person rejected it."}


def list_leads(conn: sa.Connection, company_id: int) -> list[sa.Row[*tuple[Any, ...]]]:
    """The chosen lead first, then the undecided ones by strength, then the rejected."""
    decisions, matches = [Decision.CHOSEN, None, Decision.REJECTED], list(LeadMatch)
    leads = conn.execute(website_leads.select().filter_by(company_id=company_id).order_by(_lead.id))
    return sorted(leads, key=lambda row: (decisions.index(row.decision), matches.index(row.match)))


class WebsiteTakenError(InputError):
    def __init__(self, site: str, owner: registry.Company) -> None:
        super().__init__(f"{site} is the website of {owner.name}. To use it, merge the two.")
        self.owner_id: int = owner.id


def checked_website(text: str) -> str:
    url = website_url(text)
    if url is None:
        raise InputError(f"{text[:100]!r} is not a website. Write it like acme.com.")
    if is_linkedin(host_of(url)):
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
    record_decision(conn, company_id, url, Decision.CHOSEN, now)
    refresh(conn, company_id, now)
    return company_id


def reject_website(
    conn: sa.Connection, company_id: int, now: datetime, site: str | None = None
) -> None:
    """Rejects one lead's site or, if none is named, the company's current website."""
    company = registry.lock_for_change(conn, company_id)
    current = conn.scalar(sa.select(domains.c.url).filter_by(id=company.domain_id))
    if current and site in (None, site_of(current)):
        record_decision(conn, company_id, current, Decision.REJECTED, now)
        registry.start_search(conn, company_id)
        return
    url = conn.scalar(
        sa.select(_lead.url).where(_lead.company_id == company_id, _lead.site == site)
    )
    if url is None:
        raise InputError("This company has no such website or lead to reject.")
    record_decision(conn, company_id, url, Decision.REJECTED, now)
    if current is None:
        _update_search_status(conn, company_id)


def _update_search_status(conn: sa.Connection, company_id: int) -> None:
    """The remaining leads all go to review: rejecting one never accepts another."""
    leads = [lead for lead in list_leads(conn, company_id) if lead.decision is None]
    status = WebsiteStatus.NEEDS_REVIEW if leads else WebsiteStatus.NOT_FOUND
    registry.update_company(conn, company_id, website_status=status)
    sites = ", ".join(lead.site for lead in leads)
    reason = f"It may be {sites}." if leads else NO_LEAD
    conn.execute(
        deep_scans.update().where(deep_scans.c.company_id == company_id).values(reason=reason)
    )


def record_decision(
    conn: sa.Connection, company_id: int, url: str, decision: Decision, now: datetime
) -> None:
    lead = insert(website_leads).values(
        company_id=company_id,
        site=site_of(url),
        url=home_of(url),
        source=LeadSource.PERSON,
        match=LeadMatch.WEAK,
        evidence=_EVIDENCE[decision],
        decision=decision,
        checked_at=now,
    )
    # Evidence that a search found is kept.
    evidence = sa.case(
        (_lead.source == LeadSource.PERSON, _EVIDENCE[decision]), else_=_lead.evidence
    )
    conn.execute(
        lead.on_conflict_do_update(
            index_elements=[_lead.company_id, _lead.site],
            set_={"decision": decision, "evidence": evidence},
        )
    )
