"""Stores a search's leads, and gives the company its website if the verdict accepts one."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from datetime import datetime

import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import insert

from pipeline_defs.companies import registry
from pipeline_defs.companies.leads import Clue, Lead
from pipeline_defs.companies.refreshing import refresh
from pipeline_defs.companies.verdict import match_of, weigh
from pipeline_defs.db.tables.companies import (
    IS_ACTIVE,
    Decision,
    LeadMatch,
    WebsiteStatus,
    companies,
    deep_scans,
    website_leads,
)

# Any other website came from a row, a person or proof, and no scan touches it.
OPEN_TO_SCANS = (
    WebsiteStatus.SEARCHING,
    WebsiteStatus.NEEDS_REVIEW,
    WebsiteStatus.NOT_FOUND,
    WebsiteStatus.MATCHED_BY_NAME,
)

_lead = website_leads.c


@dataclass(frozen=True)
class ScanResult:
    company_id: int
    leads: Sequence[Lead]
    notes: Sequence[str]
    sources: str
    scanned_at: datetime
    next_scan_at: datetime
    awaits_model: bool = False
    is_final: bool = True


def open_leads(conn: sa.Connection, company_id: int) -> list[Lead]:
    """The leads that no person has ruled on, strongest first."""
    undecided = website_leads.select().where(
        _lead.company_id == company_id, _lead.decision.is_(None)
    )
    rows = conn.execute(undecided.order_by(_lead.id))
    return [
        Lead(
            url=row.url,
            title=row.title,
            source=row.source,
            place_id=row.place_id,
            linkedin_slug=row.linkedin_slug,
            clues=frozenset(map(Clue, row.clues)),
            evidence=row.evidence,
        )
        for row in sorted(rows, key=lambda row: list(LeadMatch).index(row.match))
    ]


def rejected_sites(conn: sa.Connection, company_id: int) -> frozenset[str]:
    is_rejected = (_lead.company_id == company_id) & (_lead.decision == Decision.REJECTED)
    return frozenset(conn.scalars(sa.select(_lead.site).where(is_rejected)))


def store_result(conn: sa.Connection, result: ScanResult) -> None:
    company_id = result.company_id
    is_it = (companies.c.id == company_id) & IS_ACTIVE
    before = conn.scalar(sa.select(companies.c.website_status).where(is_it))
    if before not in OPEN_TO_SCANS:  # It was settled, merged or archived during the search.
        return
    rejected = rejected_sites(conn, company_id)  # A person may have added to them meanwhile.
    verdict = weigh(lead for lead in result.leads if lead.site not in rejected)
    _store_leads(conn, result, verdict.leads)
    _store_scan(conn, result, " ".join([verdict.reason, *result.notes]))
    if verdict.accepted:
        domain_id = registry.ensure_domain(conn, verdict.accepted.url, result.scanned_at)
        owner = registry.set_website(conn, company_id, domain_id, verdict.status)
        refresh(conn, owner, result.scanned_at)
    elif result.is_final:
        registry.drop_website(conn, company_id)
        registry.update_company(conn, company_id, website_status=verdict.status)


def _store_leads(conn: sa.Connection, result: ScanResult, leads: Sequence[Lead]) -> None:
    """In the order given, so that their ids rank them."""
    stale = (_lead.company_id == result.company_id) & _lead.decision.is_(None)
    conn.execute(website_leads.delete().where(stale))
    for lead in leads:
        row = insert(website_leads).values(
            **asdict(lead) | {"clues": sorted(lead.clues)},
            company_id=result.company_id,
            site=lead.site,
            match=match_of(lead),
            checked_at=result.scanned_at,
        )
        conn.execute(row.on_conflict_do_nothing())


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
