"""The user's actions on a company: add, rename, group, archive, restore, merge and unmerge."""

from collections.abc import Iterable
from datetime import datetime

import sqlalchemy as sa

from pipeline_defs.companies import registry, review
from pipeline_defs.companies.mentions import name_or_website, reconsider_namesakes_of
from pipeline_defs.companies.names import MAX_NAME_LENGTH, name_key
from pipeline_defs.companies.registry import refresh
from pipeline_defs.companies.resolution import resolve
from pipeline_defs.db.tables.companies import (
    IS_ACTIVE,
    CompanyState,
    Decision,
    WebsiteStatus,
    companies,
    company_merges,
    domains,
)
from pipeline_defs.db.tables.intake import sheet_entries
from pipeline_defs.extraction.currencies import currency_code
from pipeline_defs.links.sites import site_of
from pipeline_defs.runtime.errors import InputError


def add_company(conn: sa.Connection, name: str | None, website: str | None, now: datetime) -> int:
    """Adds a company by its name, its website or both. An existing one is restored instead."""
    url = review.checked_website(website) if website else None
    name = _checked_name(name or "") if name is not None or not url else None
    registry.lock(conn)
    domain_id = registry.ensure_domain(conn, url, now) if url else None
    company_id = registry.owner_of(conn, domain_id) if domain_id else None
    if company_id is None and name:
        company_id = _find_by_name(conn, name, needs_no_website=bool(url))
    if company_id is None:
        company_id = registry.create_company(conn, name or site_of(url or ""), now)
        registry.update_company(conn, company_id, is_renamed=bool(name))
    if domain_id:
        registry.set_website(conn, company_id, domain_id, WebsiteStatus.CHOSEN)
    restore_company(conn, company_id, now)
    return company_id


def _find_by_name(conn: sa.Connection, name: str, *, needs_no_website: bool) -> int | None:
    named = sa.select(companies.c.id).where(companies.c.name_key == name_key(name))
    if needs_no_website:
        named = named.where(companies.c.domain_id.is_(None), IS_ACTIVE)
    company_id = conn.scalar(named.order_by(IS_ACTIVE.desc(), companies.c.id).limit(1))
    return registry.survivor(conn, company_id) if company_id else None


def _checked_name(text: str) -> str:
    name = " ".join(text.split())
    if len(name) > MAX_NAME_LENGTH:
        raise InputError(f"A company's name may have {MAX_NAME_LENGTH} characters.")
    if not name_key(name) or not name.isprintable():
        raise InputError(f"{name!r} is not a company's name.")
    if "://" in name:
        raise InputError(f"{name!r} is an address. Give the company's name, or its website.")
    return name


def rename_company(conn: sa.Connection, company_id: int, text: str) -> None:
    """The name then overrides the sheet's. Rows with the earlier name still mean this company."""
    name = _checked_name(text)
    company = registry.lock_for_change(conn, company_id)
    registry.update_company(conn, company_id, name=name, name_key=name_key(name), is_renamed=True)
    if company.domain_id is None and name_key(name) != company.name_key:
        registry.start_search(conn, company_id)


def set_groups(conn: sa.Connection, company_id: int, names: Iterable[str], now: datetime) -> None:
    """The groups then override the sheet's. With none, the sheet's groups apply again."""
    groups = sorted({" ".join(name.split()) for name in names} - {""})
    if any(len(group) > MAX_NAME_LENGTH or not group.isprintable() for group in groups):
        raise InputError(f"A group's name is plain text of up to {MAX_NAME_LENGTH} characters.")
    if groups != registry.lock_for_change(conn, company_id).groups:
        registry.update_company(conn, company_id, groups=groups, is_regrouped=bool(groups))
        refresh(conn, company_id, now)


def set_currency(conn: sa.Connection, company_id: int, text: str | None) -> None:
    """Sets which currency the company means by an ambiguous symbol, such as `$`."""
    code = currency_code(text)
    if text and code is None:
        raise InputError(f"{text[:20]!r} is not a currency's code, like CAD or SEK.")
    registry.lock_for_change(conn, company_id)
    registry.update_company(conn, company_id, currency=code)


def set_own(conn: sa.Connection, company_id: int, is_own: bool) -> None:
    """Marks the company as the user's own, in place of any other."""
    registry.lock_for_change(conn, company_id)
    if is_own:
        conn.execute(companies.update().where(companies.c.is_own).values(is_own=False))
    registry.update_company(conn, company_id, is_own=is_own)


def archive_company(conn: sa.Connection, company_id: int) -> None:
    """Stops its checks and hides it from current views, even if rows still name it."""
    registry.set_state(conn, registry.lock_for_change(conn, company_id), CompanyState.ARCHIVED)


def restore_company(conn: sa.Connection, company_id: int, now: datetime) -> None:
    """Resumes its checks, and keeps it active whether or not a row names it."""
    company = registry.lock_for_change(conn, company_id)
    has_rows = sa.exists().where(
        sheet_entries.c.company_id == company_id, sheet_entries.c.removed_at.is_(None)
    )
    registry.update_company(conn, company_id, is_added=companies.c.is_added | ~has_rows)
    registry.set_state(conn, company, CompanyState.ACTIVE)
    refresh(conn, company_id, now)


def merge_companies(conn: sa.Connection, company_id: int, into: int, now: datetime) -> None:
    """The other company keeps its name, and its website if it has one."""
    company, other = (registry.lock_for_change(conn, each) for each in (company_id, into))
    if company_id == into:
        raise InputError("A company cannot be merged into itself.")
    if other.state is CompanyState.ARCHIVED:
        raise InputError(f"{other.name} is archived. Bring it back first.")
    registry.merge(conn, company_id, into, by_person=True)
    if company.domain_id and other.domain_id is None:
        registry.set_website(conn, into, company.domain_id, WebsiteStatus.CHOSEN)
    refresh(conn, into, now)
    reconsider_namesakes_of(conn, into, now)


def undo_merge(conn: sa.Connection, company_id: int, now: datetime) -> None:
    registry.lock(conn)
    merge = conn.execute(company_merges.select().filter_by(company_id=company_id)).first()
    if merge is None:
        raise InputError(f"Company {company_id} is not merged into another.")
    target = registry.unmerge(conn, company_id)
    shared = sa.select(domains.c.url).join_from(companies, domains).where(companies.c.id == target)
    # Or the next search would merge them again.
    if not merge.by_person and (url := conn.scalar(shared)):
        review.record_decision(conn, company_id, url, Decision.REJECTED, now)
    for each in (target, company_id):
        refresh(conn, each, now)
    reconsider_namesakes_of(conn, target, now)


def name_company_of(conn: sa.Connection, link_id: int, text: str, now: datetime) -> int:
    """Gives a link whose row names no company a name or a website. Returns that company."""
    name, url = name_or_website(text)
    typed = review.checked_website(url) if url else _checked_name(name or "")
    registry.lock(conn)
    is_it = sheet_entries.c.id == link_id
    unnamed = sheet_entries.update().where(is_it, sheet_entries.c.company_id.is_(None))
    entry = conn.execute(unnamed.values(typed_company=typed).returning(sheet_entries)).first()
    if entry:
        resolve(conn, entry, now)
    company_id = entry and conn.scalar(sa.select(sheet_entries.c.company_id).where(is_it))
    if not company_id:
        raise InputError(f"There is no link {link_id} that lacks a company.")
    return int(company_id)
