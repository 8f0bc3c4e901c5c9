"""Finds the company of a row that gives a website.

A site goes back to the company that first had it from a row, so undoing an edit undoes its effect.
"""

from datetime import datetime

import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import insert

from pipeline_defs.companies import registry
from pipeline_defs.companies.mentions import Mention
from pipeline_defs.companies.names import is_respelling
from pipeline_defs.companies.namesakes import namesake_without_website
from pipeline_defs.companies.refreshing import refresh
from pipeline_defs.companies.registry import Company
from pipeline_defs.config.stages import Stage
from pipeline_defs.db.arrays import any_of
from pipeline_defs.db.tables.catalog import tracked_items
from pipeline_defs.db.tables.companies import (
    WebsiteStatus,
    company_mentions,
    company_merges,
    company_sites,
    domains,
)
from pipeline_defs.db.tables.intake import sheet_entries
from pipeline_defs.work.queue import enqueue_from

_mention, _item = company_mentions.c, tracked_items.c


def company_at(
    conn: sa.Connection, mention: Mention, url: str, edited: int | None, now: datetime
) -> int:
    """`edited` is the company that the row named before, if it may still mean that one.

    The result may be a merged company.
    """
    domain_id = registry.ensure_domain(conn, url, now)
    owner = registry.owner_of(conn, domain_id)
    former = conn.scalar(sa.select(company_sites.c.company_id).filter_by(site=mention.site))
    if former and former != owner:
        if _is_overruled(conn, former, mention, owner, edited):
            return int(former)
        if _may_take_back(conn, former, mention, domain_id, owner, now):
            owner = former
    company_id = (
        owner or _adopter(conn, mention, edited) or registry.create_company(conn, mention.name, now)
    )
    remembered = insert(company_sites).values(site=mention.site, company_id=company_id)
    conn.execute(remembered.on_conflict_do_nothing())
    return registry.set_website(conn, company_id, domain_id, WebsiteStatus.GIVEN)


def _is_overruled(
    conn: sa.Connection, former: int, mention: Mention, owner: int | None, edited: int | None
) -> bool:
    """Whether a merge or a person's correction holds the row, whatever website it gives."""
    merge = conn.execute(company_merges.select().filter_by(company_id=former)).first()
    if merge:
        return merge.by_person or registry.survivor(conn, former) == owner
    company = registry.get_company(conn, former)
    keys = (company.name_key, company.first_name_key)
    is_its_row = former == edited or any(is_respelling(mention.name_key, k) for k in keys if k)
    return is_its_row and _is_corrected(conn, company, mention)


def _is_corrected(conn: sa.Connection, company: Company, mention: Mention) -> bool:
    is_chosen = company.website_status is WebsiteStatus.CHOSEN
    return is_chosen or registry.has_rejected(conn, company.id, mention.site)


def _may_take_back(
    conn: sa.Connection,
    former: int,
    mention: Mention,
    domain_id: int,
    owner: int | None,
    now: datetime,
) -> bool:
    """Clears the way for the site's former company, unless something stronger stands in it."""
    if owner and registry.get_company(conn, owner).website_status in registry.STATED:
        return False
    if registry.survivor(conn, former) != former:  # A search merged it while the cell was empty.
        refresh(conn, registry.unmerge(conn, former), now)
    company = registry.get_company(conn, former)
    if _is_corrected(conn, company, mention):
        return False
    if rivals := _rows_with_other_sites(conn, company, mention):
        if _senior_site(conn, domain_id, company.domain_id) != domain_id:
            conn.execute(company_sites.delete().filter_by(site=mention.site))
            return False
        _place_again(conn, rivals)
    if owner:  # A search found the site for it meanwhile.
        registry.merge(conn, owner, into=former, by_person=False)
    return True


def _rows_with_other_sites(conn: sa.Connection, company: Company, mention: Mention) -> list[int]:
    rows = sa.select(_mention.link_id).where(
        _mention.company_id == company.id,
        _mention.site != mention.site,
        _mention.merged_from_id.is_(None),
        ~_mention.is_stale,
        sheet_entries.c.id == _mention.link_id,
        sheet_entries.c.removed_at.is_(None),
    )
    return list(conn.scalars(rows))


def _senior_site(conn: sa.Connection, *domain_ids: int) -> int:
    """Of two sites that rows give for one company, it stays with its prices, else the older."""
    has_prices = sa.exists().where(
        _item.domain_id == domains.c.id, _item.last_priced_at.is_not(None)
    )
    both = sa.select(domains.c.id).where(domains.c.id.in_(domain_ids))
    return int(conn.scalars(both.order_by(has_prices.desc(), domains.c.id).limit(1)).one())


def _place_again(conn: sa.Connection, link_ids: list[int]) -> None:
    is_one = _mention.link_id == any_of(link_ids)
    sites = sa.select(_mention.site).where(is_one)
    conn.execute(company_sites.delete().where(company_sites.c.site.in_(sites)))
    conn.execute(company_mentions.update().where(is_one).values(is_stale=True))
    enqueue_from(conn, Stage.COMPANY, sa.select(_mention.link_id.label("key")).where(is_one))


def _adopter(conn: sa.Connection, mention: Mention, edited: int | None) -> int | None:
    """The known company that a new website is for, so that it keeps its id."""

    def is_free(company_id: int) -> bool:
        company = registry.get_company(conn, company_id)
        is_held = _rows_with_other_sites(conn, company, mention)
        return not (is_held or _is_corrected(conn, company, mention))

    if edited and is_free(edited):
        return edited
    namesake = namesake_without_website(conn, mention)
    return namesake if namesake and is_free(namesake) else None
