"""Creates, merges and removes companies, and gives them their websites.

Which company a link means depends on other companies' rows, so every caller holds `lock` first.
"""

from datetime import datetime
from urllib.parse import urlsplit

import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import insert

from pipeline_defs.companies.mentions import NameRank
from pipeline_defs.companies.names import name_key
from pipeline_defs.db.locks import lock_until_commit
from pipeline_defs.db.tables.catalog import ItemState, tracked_items
from pipeline_defs.db.tables.companies import (
    DomainStatus,
    WebsiteStatus,
    companies,
    company_mentions,
    deep_scans,
    domains,
    website_leads,
)
from pipeline_defs.db.tables.intake import linkedin_links
from pipeline_defs.db.tables.reporting import alert_rules
from pipeline_defs.sites import home_of, site_of
from pipeline_defs.stages import Stage
from pipeline_defs.work.queue import enqueue, enqueue_from

_BY_TRUST = (
    WebsiteStatus.CHOSEN,
    WebsiteStatus.GIVEN,
    WebsiteStatus.CONFIRMED,
    WebsiteStatus.MATCHED_BY_NAME,
)
_mention = company_mentions.c


def lock(conn: sa.Connection) -> None:
    lock_until_commit(conn, "companies")


def ensure_domain(conn: sa.Connection, url: str, now: datetime) -> int:
    """The id of the URL's site, or of the one that it redirects to. A new one is queued."""
    site = site_of(url)
    given_url = url if urlsplit(url).path.strip("/") else None
    conn.execute(
        insert(domains)
        .values(site=site, url=home_of(url), given_url=given_url, created_at=now)
        .on_conflict_do_nothing()
    )
    domain = conn.execute(domains.select().where(domains.c.site == site)).one()
    if domain.status is DomainStatus.REDIRECTED:
        domain = conn.execute(domains.select().where(domains.c.id == domain.redirects_to_id)).one()
    if domain.status is DomainStatus.RETIRED:
        update_domain(conn, domain.id, status=DomainStatus.PENDING, reason=None)
    if domain.status in (DomainStatus.PENDING, DomainStatus.RETIRED):
        # Not twice: that would read the home page again after the read that is under way.
        _enqueue_once(conn, Stage.DOMAIN, domain.id, domain.site)
    return int(domain.id)


def _enqueue_once(conn: sa.Connection, stage: Stage, key: int, lane: str) -> None:
    wanted = sa.select(sa.literal(key, sa.BigInteger).label("key"), sa.literal(lane).label("lane"))
    enqueue_from(conn, stage, wanted, only_if_idle=True)


def update_domain(conn: sa.Connection, domain_id: int, **values: object) -> None:
    conn.execute(domains.update().where(domains.c.id == domain_id).values(values))


def update_company(conn: sa.Connection, company_id: int, **values: object) -> None:
    conn.execute(companies.update().where(companies.c.id == company_id).values(values))


def owner_of(conn: sa.Connection, domain_id: int) -> int | None:
    owner = sa.select(companies.c.id).where(companies.c.domain_id == domain_id)
    return conn.execute(owner).scalar_one_or_none()


def create_company(conn: sa.Connection, name: str, now: datetime) -> int:
    """A company with no website yet. The caller gives it one, or starts a search."""
    statement = companies.insert().values(
        name=name, name_key=name_key(name), website_status=WebsiteStatus.SEARCHING, created_at=now
    )
    return int(conn.execute(statement.returning(companies.c.id)).scalar_one())


def start_search(conn: sa.Connection, company_id: int) -> None:
    """Takes away the company's website, if it has one, and queues a deep scan from the start."""
    drop_website(conn, company_id)
    conn.execute(deep_scans.delete().where(deep_scans.c.company_id == company_id))
    enqueue(conn, Stage.DEEP_SCAN, company_id)


def set_website(conn: sa.Connection, company_id: int, domain_id: int, how: WebsiteStatus) -> int:
    """Returns the company's id afterwards: a site has one company, so it may have been merged."""
    owner = conn.execute(companies.select().where(companies.c.domain_id == domain_id)).first()
    if owner is None:
        drop_website(conn, company_id)
        update_company(conn, company_id, domain_id=domain_id, website_status=how)
        return company_id
    if owner.id != company_id:
        _merge(conn, company_id, into=owner.id)
    most_trusted = min(how, owner.website_status, key=_BY_TRUST.index)
    update_company(conn, owner.id, website_status=most_trusted)
    return int(owner.id)


def move_links(conn: sa.Connection, which: sa.ColumnElement[bool], company_id: int) -> None:
    """Gives the links whose mentions meet the condition to the company."""
    moved = company_mentions.update().where(which).values(company_id=company_id)
    link_ids = conn.scalars(moved.returning(_mention.link_id)).all()
    conn.execute(
        linkedin_links.update()
        .where(linkedin_links.c.id == sa.any_(sa.literal(link_ids, sa.ARRAY(sa.BigInteger))))
        .values(company_id=company_id)
    )


def refresh(conn: sa.Connection, company_id: int, heir: int | None = None) -> None:
    """Brings a company in line with the links that it has now. `heir` is where its last went."""
    company = conn.execute(companies.select().where(companies.c.id == company_id)).first()
    if company is None:
        return
    facts = (_mention.name, _mention.name_rank, _mention.linkedin_slug, _mention.site)
    mentions = conn.execute(
        sa.select(*facts)
        .where(_mention.company_id == company_id)
        .group_by(*facts)
        .order_by(_mention.name_rank, _mention.site.is_(None), sa.func.min(_mention.link_id))
    ).all()
    if not mentions and not _is_wanted_for_itself(conn, company.website_status, company.domain_id):
        _remove(conn, company_id, heir)
        return
    slugs = sorted((m.linkedin_slug for m in mentions if m.linkedin_slug), key=str.isdecimal)
    name = mentions[0].name if mentions else company.name
    if not mentions or mentions[0].name_rank == NameRank.STAND_IN:
        name = (
            conn.scalar(sa.select(domains.c.name).where(domains.c.id == company.domain_id)) or name
        )
    slug = next(iter(slugs), None)
    if (name, slug) != (company.name, company.linkedin_slug):
        update_company(conn, company_id, name=name, name_key=name_key(name), linkedin_slug=slug)
    is_given = company.website_status is WebsiteStatus.GIVEN
    lost_its_row = is_given and mentions and not any(mention.site for mention in mentions)
    has_news = slug != company.linkedin_slug or name_key(name) != company.name_key
    if lost_its_row or (has_news and company.domain_id is None):
        start_search(conn, company_id)
    elif has_news and company.website_status is WebsiteStatus.MATCHED_BY_NAME:
        # It keeps the site until the scan has held it against the LinkedIn page.
        enqueue(conn, Stage.DEEP_SCAN, company_id)


def _is_wanted_for_itself(conn: sa.Connection, how: WebsiteStatus, domain_id: int | None) -> bool:
    pinned = sa.exists().where(tracked_items.c.domain_id == domain_id, tracked_items.c.pinned)
    return how is WebsiteStatus.CHOSEN or bool(conn.scalar(sa.select(pinned)))


def _merge(conn: sa.Connection, company_id: int, into: int) -> None:
    move_links(conn, _mention.company_id == company_id, into)
    lead = website_leads.c
    known = sa.select(lead.site).where(lead.company_id == into)
    conn.execute(
        website_leads.update()
        .where(lead.company_id == company_id, lead.site.not_in(known))
        .values(company_id=into)
    )
    _remove(conn, company_id, into)


def _remove(conn: sa.Connection, company_id: int, heir: int | None) -> None:
    """Whoever asked to hear of this company hears of the one that has its links now."""
    if heir is not None:
        conn.execute(alert_rules.update().filter_by(company_id=company_id).values(company_id=heir))
    drop_website(conn, company_id)
    conn.execute(companies.delete().where(companies.c.id == company_id))


def drop_website(conn: sa.Connection, company_id: int) -> None:
    """A site that is nobody's is checked no more. Its history stays."""
    domain_id = conn.scalar(sa.select(companies.c.domain_id).where(companies.c.id == company_id))
    update_company(conn, company_id, domain_id=None, website_status=WebsiteStatus.SEARCHING)
    if domain_id is None:
        return
    conn.execute(
        domains.update()
        .where(domains.c.id == domain_id, domains.c.status != DomainStatus.REDIRECTED)
        .values(status=DomainStatus.RETIRED, reason="It is no company's website any more.")
    )
    item = tracked_items.c
    conn.execute(
        tracked_items.update()
        .where(item.domain_id == domain_id, item.state == ItemState.ACTIVE, ~item.pinned)
        .values(state=ItemState.RETIRED)
    )
