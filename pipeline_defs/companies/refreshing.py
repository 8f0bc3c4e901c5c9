"""Brings a company's name, groups, website and pinned pages in line with the rows that it has."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any

import sqlalchemy as sa

from pipeline_defs.companies import listed_pages, registry
from pipeline_defs.companies.mentions import NameRank
from pipeline_defs.companies.names import name_key
from pipeline_defs.companies.registry import Company
from pipeline_defs.config.stages import Stage
from pipeline_defs.db.tables.catalog import tracked_items
from pipeline_defs.db.tables.companies import (
    CompanyState,
    WebsiteStatus,
    companies,
    company_mentions,
    company_merges,
    domains,
    website_leads,
)
from pipeline_defs.db.tables.intake import sheet_entries
from pipeline_defs.db.tables.reporting import alert_rules
from pipeline_defs.work.queue import enqueue

_Said = Sequence[sa.Row[*tuple[Any, ...]]]

_mention, _entry, _company = company_mentions.c, sheet_entries.c, companies.c
_IS_MERGED = _mention.merged_from_id.is_not(None)
_IS_REMOVED = _entry.removed_at.is_not(None)
_FACTS = (
    *_mention["name", "name_rank", "name_key", "linkedin_slug", "site", "is_stale"],
    *_entry["groups", "pricing_page"],
    _IS_MERGED.label("is_merged"),
    _IS_REMOVED.label("is_removed"),
)
_WHAT_ROWS_SAY = (
    sa.select(*_FACTS)
    .join_from(company_mentions, sheet_entries, _entry.id == _mention.link_id)
    .where(_mention.company_id == sa.bindparam("id"))
    .group_by(*_FACTS)
    .order_by(_IS_MERGED, _mention.name_rank, _IS_REMOVED, _mention.site.is_(None))
    .order_by(sa.func.min(_mention.link_id))
)
_IS_WANTED = sa.or_(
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


def refresh(conn: sa.Connection, company_id: int, now: datetime) -> None:
    company = registry.get_company(conn, company_id)
    said = conn.execute(_WHAT_ROWS_SAY, {"id": company_id}).all()
    # Half an edit must not cost it its website. The last of the edited rows brings it here again.
    if company.state is CompanyState.MERGED or any(row.is_stale for row in said):
        return
    pages = {row.pricing_page for row in said if row.pricing_page}
    listed_pages.unpin_others(conn, company_id, pages)
    _update_state(conn, company, has_rows=bool(said))
    facts = _facts(conn, company, said)
    if any(getattr(company, name) != value for name, value in facts.items()):
        registry.update_company(conn, company_id, **facts)

    slug, key = facts["linkedin_slug"], facts["name_key"]
    has_news = (slug, key) != (company.linkedin_slug, company.name_key)
    if _has_lost_its_website(company, said) or (has_news and company.domain_id is None):
        registry.start_search(conn, company_id)
        return
    if has_news and company.website_status is WebsiteStatus.MATCHED_BY_NAME:
        # It keeps the site until the scan has held it against the LinkedIn page.
        enqueue(conn, Stage.DEEP_SCAN, company_id)
    if pages and company.domain_id:
        listed_pages.pin_new(conn, company_id, company.domain_id, pages, now)


def _update_state(conn: sa.Connection, company: Company, *, has_rows: bool) -> None:
    """What a mistyped row left behind is put out of sight, until a row names it again."""
    is_wanted = has_rows or conn.scalar(sa.select(_IS_WANTED).where(_company.id == company.id))
    state = CompanyState.ACTIVE if is_wanted else CompanyState.UNUSED
    if company.state not in (state, CompanyState.ARCHIVED):
        registry.set_state(conn, company, state)


def _facts(conn: sa.Connection, company: Company, said: _Said) -> dict[str, Any]:
    own = [row for row in said if not row.is_merged]
    name = own[0].name if own else company.name
    if company.is_renamed:
        name = company.name
    elif own[0].name_rank == NameRank.STAND_IN if own else company.is_added:
        name = conn.scalar(sa.select(domains.c.name).filter_by(id=company.domain_id)) or name
    slugs = sorted((row.linkedin_slug for row in said if row.linkedin_slug), key=str.isdecimal)
    groups = {group for row in said if row.groups for group in row.groups.split("\n")}
    is_listed = any(not row.is_removed for row in said)
    return {
        "name": name,
        "name_key": name_key(name),
        "linkedin_slug": next(iter(slugs), None) if said else company.linkedin_slug,
        "groups": sorted(groups) if is_listed and not company.is_regrouped else company.groups,
    }


def _has_lost_its_website(company: Company, said: _Said) -> bool:
    """No row gives it any more, or it was found for a name that no row has any more."""
    own = [row for row in said if not row.is_merged]
    if not own or company.domain_id is None or company.website_status is WebsiteStatus.CHOSEN:
        return False
    if company.website_status is WebsiteStatus.GIVEN:
        return not any(row.site for row in said)
    names = {row.name_key for row in own}
    return not (company.is_renamed or {None, company.name_key} & names)
