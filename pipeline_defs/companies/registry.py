"""Creates and merges companies, and gives them their websites. None is ever deleted.

Which company a link means depends on other companies' rows, so every caller holds `lock` first.
"""

from datetime import datetime
from typing import Any
from urllib.parse import urlsplit

import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import insert

from pipeline_defs.companies import listed_pages
from pipeline_defs.companies.names import name_key
from pipeline_defs.companies.site_use import align_site
from pipeline_defs.config.stages import Stage
from pipeline_defs.db.arrays import any_of
from pipeline_defs.db.locks import lock_until_commit
from pipeline_defs.db.tables.companies import (
    CompanyState,
    Decision,
    DomainStatus,
    WebsiteStatus,
    companies,
    company_mentions,
    company_merges,
    deep_scans,
    domains,
    website_leads,
)
from pipeline_defs.db.tables.intake import sheet_entries
from pipeline_defs.db.tables.reporting import alert_rules
from pipeline_defs.links.sites import home_of, site_of
from pipeline_defs.runtime.errors import InputError
from pipeline_defs.work.queue import enqueue

Company = sa.Row[*tuple[Any, ...]]

STATED = (WebsiteStatus.CHOSEN, WebsiteStatus.GIVEN)
_BY_TRUST = (*STATED, WebsiteStatus.CONFIRMED, WebsiteStatus.MATCHED_BY_NAME)
_mention = company_mentions.c


def lock(conn: sa.Connection) -> None:
    lock_until_commit(conn, "companies")


def get_company(conn: sa.Connection, company_id: int) -> Company:
    return conn.execute(companies.select().where(companies.c.id == company_id)).one()


def lock_for_change(conn: sa.Connection, company_id: int) -> Company:
    """The company that a person asks to change."""
    lock(conn)
    company = conn.execute(companies.select().where(companies.c.id == company_id)).first()
    if company is None:
        raise InputError(f"There is no company {company_id}.")
    if company.state is CompanyState.MERGED:
        into = get_company(conn, survivor(conn, company_id))
        raise InputError(f"{company.name} is merged into {into.name}. Undo the merge first.")
    return company


def survivor(conn: sa.Connection, company_id: int) -> int:
    """The company itself, or the one that its merges lead to."""
    merge = company_merges.c
    while into := conn.scalar(sa.select(merge.into_id).where(merge.company_id == company_id)):
        company_id = into
    return company_id


def ensure_domain(conn: sa.Connection, url: str, now: datetime) -> int:
    """The id of the URL's site, or of the one that it redirects to. `set_website` has it read."""
    site = site_of(url)
    given_url = url if urlsplit(url).path.strip("/") else None
    new = {"url": home_of(url), "given_url": given_url, "created_at": now}
    conn.execute(
        insert(domains)
        .values(site=site, status=DomainStatus.RETIRED, **new)
        .on_conflict_do_nothing()
    )
    domain = conn.execute(domains.select().where(domains.c.site == site)).one()
    return int(domain.redirects_to_id if domain.status is DomainStatus.REDIRECTED else domain.id)


def update_domain(conn: sa.Connection, domain_id: int, **values: object) -> None:
    conn.execute(domains.update().where(domains.c.id == domain_id).values(values))


def update_company(conn: sa.Connection, company_id: int, **values: object) -> None:
    conn.execute(companies.update().where(companies.c.id == company_id).values(values))


def owner_of(conn: sa.Connection, domain_id: int) -> int | None:
    owner = sa.select(companies.c.id).where(companies.c.domain_id == domain_id)
    return conn.execute(owner).scalar_one_or_none()


def has_rejected(conn: sa.Connection, company_id: int, site: str | None) -> bool:
    lead = website_leads.c
    ruling = sa.exists().where(
        lead.company_id == company_id, lead.decision == Decision.REJECTED, lead.site == site
    )
    return bool(conn.scalar(sa.select(ruling)))


def create_company(conn: sa.Connection, name: str, now: datetime) -> int:
    """A company with no website yet. The caller gives it one, or starts a search."""
    key = name_key(name)
    statement = companies.insert().values(
        name=name,
        name_key=key,
        first_name_key=key,
        website_status=WebsiteStatus.SEARCHING,
        created_at=now,
    )
    return int(conn.execute(statement.returning(companies.c.id)).scalar_one())


def set_state(conn: sa.Connection, company: Company, state: CompanyState) -> None:
    update_company(conn, company.id, state=state)
    if company.domain_id:
        align_site(conn, company.domain_id)
    elif state is CompanyState.ACTIVE and company.website_status is WebsiteStatus.SEARCHING:
        enqueue(conn, Stage.DEEP_SCAN, company.id)


def start_search(conn: sa.Connection, company_id: int) -> None:
    """Takes away the company's website, if it has one, and queues a deep scan from the start."""
    drop_website(conn, company_id)
    conn.execute(deep_scans.delete().where(deep_scans.c.company_id == company_id))
    enqueue(conn, Stage.DEEP_SCAN, company_id)


def set_website(conn: sa.Connection, company_id: int, domain_id: int, how: WebsiteStatus) -> int:
    """Returns the company's id afterwards: a site has one company, so it may have been merged."""
    owner = conn.execute(companies.select().where(companies.c.domain_id == domain_id)).first()
    if owner and owner.id != company_id and owner.state is CompanyState.UNUSED:
        drop_website(conn, owner.id)
        owner = None
    if owner is None:
        drop_website(conn, company_id)
    else:
        if owner.id != company_id:
            merge(conn, company_id, into=owner.id, by_person=how is WebsiteStatus.CHOSEN)
        company_id, how = owner.id, min(how, owner.website_status, key=_BY_TRUST.index)
    update_company(conn, company_id, domain_id=domain_id, website_status=how)
    align_site(conn, domain_id)
    return company_id


def drop_website(conn: sa.Connection, company_id: int) -> None:
    domain_id = conn.scalar(sa.select(companies.c.domain_id).where(companies.c.id == company_id))
    update_company(conn, company_id, domain_id=None, website_status=WebsiteStatus.SEARCHING)
    if domain_id is not None:
        listed_pages.unpin_others(conn, company_id)
        align_site(conn, domain_id)


def move_links(
    conn: sa.Connection, which: sa.ColumnElement[bool], company_id: int, **values: object
) -> None:
    """Gives the links whose mentions meet the condition to the company."""
    moved = company_mentions.update().where(which).values(company_id=company_id, **values)
    link_ids = conn.scalars(moved.returning(_mention.link_id)).all()
    conn.execute(
        sheet_entries.update()
        .where(sheet_entries.c.id == any_of(link_ids))
        .values(company_id=company_id)
    )


def merge(conn: sa.Connection, company_id: int, into: int, *, by_person: bool) -> None:
    """Points one company at another. Its links and rules move, marked with where they were."""
    company = get_company(conn, company_id)
    had = {"domain_id": company.domain_id, "website_status": company.website_status}
    conn.execute(
        company_merges.insert().values(
            company_id=company_id, into_id=into, by_person=by_person, **had
        )
    )
    origin = sa.func.coalesce(_mention.merged_from_id, company_id)
    move_links(conn, _mention.company_id == company_id, into, merged_from_id=origin)
    origin = sa.func.coalesce(alert_rules.c.merged_from_id, company_id)
    its_rules = alert_rules.update().filter_by(company_id=company_id)
    conn.execute(its_rules.values(company_id=into, merged_from_id=origin))
    drop_website(conn, company_id)
    update_company(conn, company_id, state=CompanyState.MERGED)


def unmerge(conn: sa.Connection, company_id: int) -> int:
    """Gives a merged company back all that it had. Returns the company that it was part of."""
    whole = survivor(conn, company_id)
    undone = company_merges.delete().filter_by(company_id=company_id)
    had = conn.execute(undone.returning(company_merges)).one()
    update_company(conn, company_id, state=CompanyState.ACTIVE)
    parts = _with_parts(conn, company_id)
    own = sa.func.nullif(_mention.merged_from_id, company_id)
    move_links(conn, _mention.merged_from_id.in_(parts), company_id, merged_from_id=own)
    own = sa.func.nullif(alert_rules.c.merged_from_id, company_id)
    its_rules = alert_rules.update().where(alert_rules.c.merged_from_id.in_(parts))
    conn.execute(its_rules.values(company_id=company_id, merged_from_id=own))

    if had.domain_id and owner_of(conn, had.domain_id) == whole:  # It had none of its own.
        start_search(conn, whole)
    is_free = sa.select(domains.c.id).where(
        domains.c.id == had.domain_id, domains.c.status != DomainStatus.REDIRECTED
    )
    if conn.scalar(is_free) and owner_of(conn, had.domain_id) is None:
        set_website(conn, company_id, had.domain_id, had.website_status)
    else:
        start_search(conn, company_id)
    return whole


def _with_parts(conn: sa.Connection, company_id: int) -> list[int]:
    """The company, and all that were merged into it or into those."""
    merged = sa.select(company_merges.c.company_id).filter_by(into_id=company_id)
    parts = [_with_parts(conn, part) for part in conn.scalars(merged).all()]
    return [company_id, *(each for part in parts for each in part)]
