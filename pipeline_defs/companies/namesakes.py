"""Finds the company that a name means, among the known companies that share it."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any

import sqlalchemy as sa

from pipeline_defs.companies import registry
from pipeline_defs.companies.mentions import Candidate, Mention, NameRank, pick_company
from pipeline_defs.companies.names import name_key
from pipeline_defs.companies.refreshing import refresh
from pipeline_defs.companies.registry import Company
from pipeline_defs.db.tables.companies import (
    CompanyState,
    WebsiteStatus,
    companies,
    company_mentions,
    domains,
)

_mention, _company = company_mentions.c, companies.c
_MENTION_FIELDS = _mention["name", "name_rank", "name_key", "linkedin_slug", "site"]


def says(mention: Mention) -> sa.ColumnElement[bool]:
    return sa.and_(
        _mention.name == mention.name,
        _mention.name_key == mention.name_key,
        _mention.linkedin_slug == mention.linkedin_slug,
        _mention.site == mention.site,
        ~_mention.is_stale,
    )


def as_mention(row: sa.Row[*tuple[object, ...]]) -> Mention:
    return Mention(row.name, NameRank(row.name_rank), row.name_key, row.linkedin_slug, row.site)


def company_named(
    conn: sa.Connection, mention: Mention, now: datetime, edited: int | None = None
) -> int:
    """`edited` is the company that the row named before. With no other row, it takes the name.

    The result may be a merged company.
    """
    candidates = _candidates(conn, mention)
    if company_id := pick_company(mention, candidates):
        return company_id
    if not candidates and (merged := _merged_namesake(conn, mention)):
        return merged
    if edited and not candidates and not _words_of(conn, edited):
        return edited
    company_id = registry.create_company(conn, mention.name, now)
    registry.start_search(conn, company_id)
    return company_id


def namesake_without_website(conn: sa.Connection, mention: Mention) -> int | None:
    """The company that this row would mean by its name, if no namesake has a sure website."""
    candidates = _candidates(conn, mention)
    picked = pick_company(mention, candidates)
    is_contested = any(
        each.is_stated or (each.is_confirmed and mention.linkedin_slug not in each.slugs)
        for each in candidates
    )
    return None if is_contested else picked


def _alike(key: str | None, slug: str | None) -> sa.ColumnElement[bool]:
    shared = ((_mention.name_key, key), (_mention.linkedin_slug, slug))
    is_shared = sa.or_(sa.false(), *(column == value for column, value in shared if value))
    return is_shared & ~_mention.is_stale


def _candidates(conn: sa.Connection, mention: Mention) -> list[Candidate]:
    """The oldest first, so that a name goes back to the company that had it first."""
    key = mention.name_key or name_key(mention.name)
    ids = sa.union(
        sa.select(_mention.company_id).where(_alike(mention.name_key, mention.linkedin_slug)),
        sa.select(_company.id).where((_company.name_key == key) | (_company.first_name_key == key)),
    )
    known = conn.execute(companies.select().where(_company.id.in_(ids)).order_by(_company.id))
    whole = [company for company in known if company.state is not CompanyState.MERGED]
    return [_candidate(company, _words_of(conn, company.id)) for company in whole]


def _merged_namesake(conn: sa.Connection, mention: Mention) -> int | None:
    is_it = (_company.name_key == mention.name_key) & (_company.state == CompanyState.MERGED)
    merged: int | None = conn.scalar(sa.select(sa.func.min(_company.id)).where(is_it))
    return merged


def _words_of(conn: sa.Connection, company_id: int) -> Sequence[sa.Row[*tuple[Any, ...]]]:
    words = sa.select(*_mention["name_key", "linkedin_slug", "site", "merged_from_id"])
    is_its = (_mention.company_id == company_id) & ~_mention.is_stale
    return conn.execute(words.where(is_its).distinct()).all()


def _candidate(company: Company, said: Sequence[sa.Row[*tuple[Any, ...]]]) -> Candidate:
    is_chosen = company.website_status is WebsiteStatus.CHOSEN
    is_given = company.website_status is WebsiteStatus.GIVEN and any(row.site for row in said)
    # Links that joined by name alone must not vouch for their own place.
    has_own_site = is_given and any(row.site and not row.merged_from_id for row in said)
    telling = [row for row in said if row.site or row.merged_from_id or not has_own_site]
    keys = {row.name_key for row in telling if row.name_key}
    slugs = {row.linkedin_slug for row in telling if row.linkedin_slug}
    keys |= {row.name_key for row in said if row.linkedin_slug in slugs}
    if any(company.first_name_key and company.first_name_key in (key or "") for key in keys):
        keys.add(company.first_name_key)  # `Acme` has been spelled out as `Acme Robotics`.
    if is_chosen or company.is_renamed or not said or (is_given and not keys):
        keys.add(company.name_key)  # It may have come from its home page, or from a person.
    if not said:
        keys.add(None if is_chosen else company.first_name_key)
        slugs.add(company.linkedin_slug)
    return Candidate(
        company.id,
        frozenset(filter(None, keys)),
        frozenset(filter(None, slugs)),
        is_stated=is_chosen or is_given,
        is_confirmed=company.website_status is WebsiteStatus.CONFIRMED,
    )


def reconsider_namesakes(
    conn: sa.Connection, key: str | None, slug: str | None, now: datetime
) -> None:
    """A row that came or went changes what the rows that give no website can mean."""
    is_movable: sa.ColumnElement[bool] = _company.website_status.not_in(
        [WebsiteStatus.CHOSEN, WebsiteStatus.CONFIRMED]
    )
    if slug:
        is_movable |= (_company.website_status == WebsiteStatus.CONFIRMED) & (
            _mention.linkedin_slug == slug
        )
    is_loose = _mention.site.is_(None) & _mention.merged_from_id.is_(None)
    rows = conn.execute(
        sa.select(_mention.company_id, *_MENTION_FIELDS)
        .join(companies)
        .where(_alike(key, slug), is_loose, is_movable)
        .distinct()
        .order_by(_mention.linkedin_slug.nulls_last(), _mention.name_rank, _mention.name)
    ).all()
    for row in rows:
        mention = as_mention(row)
        named = company_named(conn, mention, now)
        company_id = registry.survivor(conn, named)
        site = sa.select(domains.c.site).join_from(companies, domains)
        if company_id != row.company_id and not registry.has_rejected(
            conn, row.company_id, conn.scalar(site.where(_company.id == company_id))
        ):
            origin = None if named == company_id else named
            registry.move_links(conn, says(mention) & is_loose, company_id, merged_from_id=origin)
            refresh(conn, company_id, now)
            refresh(conn, row.company_id, now)


def reconsider_namesakes_of(conn: sa.Connection, company_id: int, now: datetime) -> None:
    """After a merge or its undoing, a name may mean fewer companies, or more."""
    names = dict.fromkeys((row.name_key, row.linkedin_slug) for row in _words_of(conn, company_id))
    for key, slug in names:
        reconsider_namesakes(conn, key, slug, now)
