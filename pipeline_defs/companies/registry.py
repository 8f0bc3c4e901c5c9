"""Creates, updates and merges companies, and assigns their websites. None is ever deleted.

Which company a link means depends on other companies' rows, so every caller holds `lock` first.
"""

from collections.abc import Sequence
from datetime import datetime
from typing import Any
from urllib.parse import urlsplit

import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import insert

from pipeline_defs.companies.names import NameRank, name_key
from pipeline_defs.companies.tracked_pages import pin_new, sync_site, unpin_others
from pipeline_defs.config.stages import Stage
from pipeline_defs.db.bulk import any_of
from pipeline_defs.db.locks import Lock, lock_until_commit
from pipeline_defs.db.tables.catalog import tracked_items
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
from pipeline_defs.work.handler import Handler, Store, Subject
from pipeline_defs.work.queue import enqueue

Company = sa.Row[*tuple[Any, ...]]  # A row of `companies`.

STATED = (WebsiteStatus.CHOSEN, WebsiteStatus.GIVEN)
_BY_TRUST = (*STATED, WebsiteStatus.CONFIRMED, WebsiteStatus.MATCHED_BY_NAME)

_Mentions = Sequence[sa.Row[*tuple[Any, ...]]]

_mention, _entry, _company = company_mentions.c, sheet_entries.c, companies.c
_IS_MERGED = _mention.merged_from_id.is_not(None)
_IS_REMOVED = _entry.removed_at.is_not(None)
_MENTION_FIELDS = (
    *_mention["name", "name_rank", "name_key", "linkedin_slug", "site", "is_stale"],
    *_entry["groups", "pricing_page"],
    _IS_MERGED.label("is_merged"),
    _IS_REMOVED.label("is_removed"),
)
_MENTIONS_OF_COMPANY = (
    sa.select(*_MENTION_FIELDS)
    .join_from(company_mentions, sheet_entries, _entry.id == _mention.link_id)
    .where(_mention.company_id == sa.bindparam("id"))
    .group_by(*_MENTION_FIELDS)
    .order_by(_IS_MERGED, _mention.name_rank, _IS_REMOVED, _mention.site.is_(None))
    .order_by(sa.func.min(_mention.link_id))
)
# Why a company that no row names is kept active: it has prices, or the user has worked on it.
_IS_IN_USE = sa.or_(
    _company.is_added,
    _company.is_renamed,
    _company.is_regrouped,
    _company.is_own,
    _company.website_status == WebsiteStatus.CHOSEN,
    sa.exists().where(_entry.company_id == _company.id),
    sa.exists().where(alert_rules.c.company_id == _company.id),
    sa.exists().where(company_merges.c.into_id == _company.id),
    sa.exists().where(
        website_leads.c.company_id == _company.id, website_leads.c.decision.is_not(None)
    ),
    sa.exists().where(
        tracked_items.c.domain_id == _company.domain_id,
        tracked_items.c.pinned | tracked_items.c.last_priced_at.is_not(None),
    ),
)


def lock(conn: sa.Connection) -> None:
    lock_until_commit(conn, Lock.COMPANIES)


def get_company(conn: sa.Connection, company_id: int) -> Company:
    return conn.execute(companies.select().where(_company.id == company_id)).one()


def lock_for_change(conn: sa.Connection, company_id: int) -> Company:
    """Takes the lock, and returns a company that the user may change, or raises InputError."""
    lock(conn)
    company = conn.execute(companies.select().filter_by(id=company_id)).first()
    if company is None:
        raise InputError(f"There is no company {company_id}.")
    if company.state is CompanyState.MERGED:
        into = get_company(conn, survivor(conn, company_id))
        raise InputError(f"{company.name} is merged into {into.name}. Undo the merge first.")
    return company


def survivor(conn: sa.Connection, company_id: int) -> int:
    """The company itself or, if it was merged, the company that it is now part of."""
    merge = company_merges.c
    while into := conn.scalar(sa.select(merge.into_id).where(merge.company_id == company_id)):
        company_id = into
    return company_id


def ensure_domain(conn: sa.Connection, url: str, now: datetime) -> int:
    """The id of the URL's site, or of its redirect's target. `set_website` queues its scan."""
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
    conn.execute(companies.update().where(_company.id == company_id).values(values))


def owner_of(conn: sa.Connection, domain_id: int) -> int | None:
    owner = sa.select(_company.id).where(_company.domain_id == domain_id)
    return conn.execute(owner).scalar_one_or_none()


def has_rejected(conn: sa.Connection, company_id: int, site: str | None) -> bool:
    lead = website_leads.c
    rejection = sa.exists().where(
        lead.company_id == company_id, lead.decision == Decision.REJECTED, lead.site == site
    )
    return bool(conn.scalar(sa.select(rejection)))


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
    return int(conn.execute(statement.returning(_company.id)).scalar_one())


def set_state(conn: sa.Connection, company: Company, state: CompanyState) -> None:
    update_company(conn, company.id, state=state)
    if company.domain_id:
        sync_site(conn, company.domain_id)
    elif state is CompanyState.ACTIVE and company.website_status is WebsiteStatus.SEARCHING:
        enqueue(conn, Stage.DEEP_SCAN, company.id)


def start_search(conn: sa.Connection, company_id: int) -> None:
    """Removes the company's website, if it has one, and queues a new search for one."""
    drop_website(conn, company_id)
    conn.execute(deep_scans.delete().where(deep_scans.c.company_id == company_id))
    enqueue(conn, Stage.DEEP_SCAN, company_id)


def set_website(conn: sa.Connection, company_id: int, domain_id: int, how: WebsiteStatus) -> int:
    """Returns the company's id afterwards: if the site has another company, the two merge."""
    owner = conn.execute(companies.select().where(_company.domain_id == domain_id)).first()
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
    sync_site(conn, domain_id)
    return company_id


def drop_website(conn: sa.Connection, company_id: int) -> None:
    domain_id = get_company(conn, company_id).domain_id
    update_company(conn, company_id, domain_id=None, website_status=WebsiteStatus.SEARCHING)
    if domain_id is not None:
        unpin_others(conn, company_id)
        sync_site(conn, domain_id)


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
    """Points one company at another, and moves its links and alert rules, noting their origin."""
    company = get_company(conn, company_id)
    before = {"domain_id": company.domain_id, "website_status": company.website_status}
    conn.execute(
        company_merges.insert().values(
            company_id=company_id, into_id=into, by_person=by_person, **before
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
    """Undoes a merge, and returns the company that this one was part of."""
    target = survivor(conn, company_id)
    undone = company_merges.delete().filter_by(company_id=company_id)
    before = conn.execute(undone.returning(company_merges)).one()
    update_company(conn, company_id, state=CompanyState.ACTIVE)
    parts = _with_parts(conn, company_id)
    own = sa.func.nullif(_mention.merged_from_id, company_id)
    move_links(conn, _mention.merged_from_id.in_(parts), company_id, merged_from_id=own)
    own = sa.func.nullif(alert_rules.c.merged_from_id, company_id)
    its_rules = alert_rules.update().where(alert_rules.c.merged_from_id.in_(parts))
    conn.execute(its_rules.values(company_id=company_id, merged_from_id=own))

    if before.domain_id and owner_of(conn, before.domain_id) == target:  # It had none of its own.
        start_search(conn, target)
    is_free = sa.select(domains.c.id).where(
        domains.c.id == before.domain_id, domains.c.status != DomainStatus.REDIRECTED
    )
    if conn.scalar(is_free) and owner_of(conn, before.domain_id) is None:
        set_website(conn, company_id, before.domain_id, before.website_status)
    else:
        start_search(conn, company_id)
    return target


def _with_parts(conn: sa.Connection, company_id: int) -> list[int]:
    """The company, and all that were merged into it or into those."""
    merged = sa.select(company_merges.c.company_id).filter_by(into_id=company_id)
    parts = [_with_parts(conn, part) for part in conn.scalars(merged).all()]
    return [company_id, *(each for part in parts for each in part)]


class RegistryHandler(Handler[Subject]):
    """A stage that changes companies, and so stores its results under `lock`."""

    def store_all(self, conn: sa.Connection, stores: Sequence[Store]) -> None:
        lock(conn)
        super().store_all(conn, stores)


def refresh(conn: sa.Connection, company_id: int, now: datetime) -> None:
    """Updates a company's name, groups, state, website and pinned pages from its rows."""
    company = get_company(conn, company_id)
    mentions = conn.execute(_MENTIONS_OF_COMPANY, {"id": company_id}).all()
    # Stale mentions mean an edit is half applied. Its last row will refresh the company again.
    if company.state is CompanyState.MERGED or any(row.is_stale for row in mentions):
        return
    pages = {row.pricing_page for row in mentions if row.pricing_page}
    unpin_others(conn, company_id, pages)
    _update_state(conn, company, has_rows=bool(mentions))
    fields = _fields_from_mentions(conn, company, mentions)
    if any(getattr(company, name) != value for name, value in fields.items()):
        update_company(conn, company_id, **fields)

    slug, key = fields["linkedin_slug"], fields["name_key"]
    is_changed = (slug, key) != (company.linkedin_slug, company.name_key)
    if _has_lost_its_website(company, mentions) or (is_changed and company.domain_id is None):
        start_search(conn, company_id)
        return
    if is_changed and company.website_status is WebsiteStatus.MATCHED_BY_NAME:
        # It keeps the site until the scan has compared it with the LinkedIn page.
        enqueue(conn, Stage.DEEP_SCAN, company_id)
    if pages and company.domain_id:
        pin_new(conn, company_id, company.domain_id, pages, now)


def _update_state(conn: sa.Connection, company: Company, *, has_rows: bool) -> None:
    """Hides a company that only a since-corrected row named, until a row names it again."""
    is_in_use = has_rows or conn.scalar(sa.select(_IS_IN_USE).where(_company.id == company.id))
    state = CompanyState.ACTIVE if is_in_use else CompanyState.UNUSED
    if company.state not in (state, CompanyState.ARCHIVED):
        set_state(conn, company, state)


def _fields_from_mentions(
    conn: sa.Connection, company: Company, mentions: _Mentions
) -> dict[str, Any]:
    own = [row for row in mentions if not row.is_merged]
    name = own[0].name if own else company.name
    if company.is_renamed:
        name = company.name
    elif own[0].name_rank == NameRank.PLACEHOLDER if own else company.is_added:
        name = conn.scalar(sa.select(domains.c.name).filter_by(id=company.domain_id)) or name
    slugs = sorted((row.linkedin_slug for row in mentions if row.linkedin_slug), key=str.isdecimal)
    groups = {group for row in mentions if row.groups for group in row.groups.split("\n")}
    is_listed = any(not row.is_removed for row in mentions)
    return {
        "name": name,
        "name_key": name_key(name),
        "linkedin_slug": next(iter(slugs), None) if mentions else company.linkedin_slug,
        "groups": sorted(groups) if is_listed and not company.is_regrouped else company.groups,
    }


def _has_lost_its_website(company: Company, mentions: _Mentions) -> bool:
    """Whether no row gives the website any more, or has the name that it was found for."""
    own = [row for row in mentions if not row.is_merged]
    if not own or company.domain_id is None or company.website_status is WebsiteStatus.CHOSEN:
        return False
    if company.website_status is WebsiteStatus.GIVEN:
        return not any(row.site for row in mentions)
    names = {row.name_key for row in own}
    return not (company.is_renamed or {None, company.name_key} & names)
