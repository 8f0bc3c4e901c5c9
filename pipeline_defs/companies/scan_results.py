"""Stores a search's leads, and decides from them whether the company has its website."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import insert

from pipeline_defs.companies import registry
from pipeline_defs.companies.search import Finding
from pipeline_defs.db.tables.companies import (
    LeadMatch,
    WebsiteStatus,
    companies,
    deep_scans,
    website_leads,
)
from pipeline_defs.sites import site_of

# Any other website came from a row, a person or proof, and no scan touches it.
OPEN_TO_SCANS = (
    WebsiteStatus.SEARCHING,
    WebsiteStatus.NEEDS_REVIEW,
    WebsiteStatus.NOT_FOUND,
    WebsiteStatus.MATCHED_BY_NAME,
)
NO_LEAD = "No site was found for this name."

_lead = website_leads.c


@dataclass(frozen=True)
class ScanResult:
    company_id: int
    findings: Sequence[Finding]
    notes: Sequence[str]
    sources: str
    scanned_at: datetime
    next_scan_at: datetime
    adds_to_last: bool  # Only the model was asked, so the earlier leads stand.
    awaits_model: bool
    is_final: bool = True


def decide(matches: Sequence[LeadMatch]) -> WebsiteStatus:
    if LeadMatch.LINKEDIN in matches:
        return WebsiteStatus.CONFIRMED
    if matches.count(LeadMatch.NAME) == 1:
        return WebsiteStatus.MATCHED_BY_NAME
    return WebsiteStatus.NEEDS_REVIEW if matches else WebsiteStatus.NOT_FOUND


def open_leads(conn: sa.Connection, company_id: int) -> list[sa.RowMapping]:
    """The leads that no person has ruled on, strongest first."""
    undecided = website_leads.select().where(
        _lead.company_id == company_id, _lead.decision.is_(None)
    )
    rows = conn.execute(undecided.order_by(_lead.id)).mappings()
    return sorted(rows, key=lambda lead: list(LeadMatch).index(lead["match"]))


def store_result(conn: sa.Connection, result: ScanResult) -> None:
    company_id = result.company_id
    before = conn.scalar(sa.select(companies.c.website_status).where(companies.c.id == company_id))
    if before not in OPEN_TO_SCANS:  # It was settled, or merged away, during the search.
        return
    _store_leads(conn, result)
    leads = open_leads(conn, company_id)
    status = decide([lead["match"] for lead in leads])
    _store_scan(conn, result, " ".join([_explain(status, leads), *result.notes]))
    if status in (WebsiteStatus.CONFIRMED, WebsiteStatus.MATCHED_BY_NAME):
        domain_id = registry.ensure_domain(conn, leads[0]["url"], result.scanned_at)
        registry.refresh(conn, registry.set_website(conn, company_id, domain_id, status))
    elif result.is_final:
        registry.drop_website(conn, company_id)
        registry.update_company(conn, company_id, website_status=status)


def _explain(status: WebsiteStatus, leads: Sequence[sa.RowMapping]) -> str:
    if status is WebsiteStatus.NOT_FOUND:
        return NO_LEAD
    if status is not WebsiteStatus.NEEDS_REVIEW:
        return f"{leads[0]['site']}: {leads[0]['evidence']}"
    if rivals := [lead["site"] for lead in leads if lead["match"] is LeadMatch.NAME]:
        return f"{', '.join(rivals)} each link to a LinkedIn company of this name."
    sites = ", ".join(lead["site"] for lead in leads)
    return f"No site shows that it is this company's; it may be {sites}."


def _store_leads(conn: sa.Connection, result: ScanResult) -> None:
    if not result.adds_to_last:
        stale = (_lead.company_id == result.company_id) & _lead.decision.is_(None)
        conn.execute(website_leads.delete().where(stale))
    for finding in result.findings:
        lead = insert(website_leads).values(
            company_id=result.company_id,
            site=site_of(finding.url),
            url=finding.url,
            title=finding.title,
            source=finding.tip.source,
            place_id=finding.tip.place_id,
            match=finding.verdict.match,
            evidence=finding.verdict.evidence,
            checked_at=result.scanned_at,
        )
        conn.execute(lead.on_conflict_do_nothing())


def _store_scan(conn: sa.Connection, result: ScanResult, reason: str) -> None:
    values = {
        "reason": reason if result.is_final else "The search is waiting for the model.",
        "sources": result.sources,
        "awaits_model": result.awaits_model,
        "scanned_at": result.scanned_at,
        "next_scan_at": result.next_scan_at,
    }
    scan = insert(deep_scans).values(company_id=result.company_id, **values)
    conn.execute(scan.on_conflict_do_update(index_elements=[deep_scans.c.company_id], set_=values))
