"""Decides which known company a row means when it gives a name but no website.

A mention is what one sheet entry says about its company. Namesakes are the companies that share its
name or its LinkedIn page.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import sqlalchemy as sa

from pipeline_defs.companies import registry
from pipeline_defs.companies.names import (
    MAX_NAME_LENGTH,
    NameRank,
    are_different_pages,
    name_from_slug,
    name_key,
)
from pipeline_defs.companies.registry import Company, refresh
from pipeline_defs.db.tables.companies import (
    CompanyState,
    WebsiteStatus,
    companies,
    company_mentions,
    domains,
)
from pipeline_defs.links.sites import site_of, website_url

_mention, _company = company_mentions.c, companies.c
_MENTION_FIELDS = _mention["name", "name_rank", "name_key", "linkedin_slug", "site"]


@dataclass(frozen=True)
class CompanyMention:
    name: str
    name_rank: NameRank
    name_key: str | None
    linkedin_slug: str | None
    site: str | None


@dataclass(frozen=True)
class Namesake:
    """A known company that shares a name or a LinkedIn page with a mention."""

    id: int
    keys: frozenset[str]
    slugs: frozenset[str]
    is_stated: bool  # A row or a person gave its website.
    is_confirmed: bool


def mention_in(
    company: str | None, website: str | None, slug: str | None, hint: str | None
) -> CompanyMention | None:
    """What a row's cells and link say about its company. None if they say nothing."""
    url = website_url(website or "")
    site = site_of(url) if url else None
    slug = slug[:MAX_NAME_LENGTH] if slug else None
    names = {
        NameRank.COLUMN: " ".join((company or "").split()),
        NameRank.COMPANY_LINK: name_from_slug(slug) if slug and not slug.isdecimal() else "",
        NameRank.JOB_SLUG: name_from_slug(hint or ""),
    }
    for rank, name in names.items():
        if key := name_key(name):
            return CompanyMention(name[:MAX_NAME_LENGTH], rank, key, slug, site)
    if site or slug:
        return CompanyMention(
            site or f"LinkedIn company {slug}", NameRank.PLACEHOLDER, None, slug, site
        )
    return None


def name_or_website(text: str) -> tuple[str | None, str | None]:
    """Splits a field that takes either into a name and a URL, of which one is None."""
    url = website_url(text)
    return (None, url) if url else (text, None)


def _pick_company(mention: CompanyMention, namesakes: Sequence[Namesake]) -> int | None:
    """The company meant by a mention that gives no website. None means a new one."""
    possible = [each for each in namesakes if _may_be(mention, each)]
    same_page = [each for each in possible if mention.linkedin_slug in each.slugs]
    pool = same_page or possible
    # A stated website decides between namesakes. So does a confirmed one, unless a page is shared.
    settled = [each for each in pool if each.is_stated or (each.is_confirmed and not same_page)]
    if len(settled) == 1:
        return settled[0].id
    if len(pool) == 1:
        return pool[0].id
    # Among namesakes, the links that could mean any of them form a company of their own.
    unsure = (each.id for each in pool if each not in settled and (same_page or not each.slugs))
    return next(unsure, None)


def _may_be(mention: CompanyMention, namesake: Namesake) -> bool:
    key, slug = mention.name_key, mention.linkedin_slug
    if slug in namesake.slugs:
        # The name column outranks a company link, which may be a recruiter's.
        if mention.name_rank is not NameRank.COLUMN or not key or not namesake.keys:
            return True
        related = any(key in other or other in key for other in namesake.keys)
        return related or namesake.keys == {name_key(slug or "")}
    is_another = namesake.slugs and all(are_different_pages(slug, s) for s in namesake.slugs)
    return key in namesake.keys and not is_another


def equals_mention(mention: CompanyMention) -> sa.ColumnElement[bool]:
    return sa.and_(
        _mention.name == mention.name,
        _mention.name_key == mention.name_key,
        _mention.linkedin_slug == mention.linkedin_slug,
        _mention.site == mention.site,
        ~_mention.is_stale,
    )


def as_mention(row: sa.Row[*tuple[object, ...]]) -> CompanyMention:
    return CompanyMention(
        row.name, NameRank(row.name_rank), row.name_key, row.linkedin_slug, row.site
    )


def company_named(
    conn: sa.Connection, mention: CompanyMention, now: datetime, edited: int | None = None
) -> int:
    """Finds or creates the company for a mention without a website. It may be a merged one.

    `edited` is the company that the row named before an edit. It is reused if it has no other row.
    """
    namesakes = _namesakes(conn, mention)
    if company_id := _pick_company(mention, namesakes):
        return company_id
    if not namesakes and (merged := _merged_namesake(conn, mention)):
        return merged
    if edited and not namesakes and not _mentions_of(conn, edited):
        return edited
    company_id = registry.create_company(conn, mention.name, now)
    registry.start_search(conn, company_id)
    return company_id


def namesake_without_website(conn: sa.Connection, mention: CompanyMention) -> int | None:
    """The company that the mention's name means, unless a namesake has a settled website."""
    namesakes = _namesakes(conn, mention)
    picked = _pick_company(mention, namesakes)
    is_contested = any(
        each.is_stated or (each.is_confirmed and mention.linkedin_slug not in each.slugs)
        for each in namesakes
    )
    return None if is_contested else picked


def _shares_name_or_slug(key: str | None, slug: str | None) -> sa.ColumnElement[bool]:
    shared = ((_mention.name_key, key), (_mention.linkedin_slug, slug))
    is_shared = sa.or_(sa.false(), *(column == value for column, value in shared if value))
    return is_shared & ~_mention.is_stale


def _namesakes(conn: sa.Connection, mention: CompanyMention) -> list[Namesake]:
    """The oldest first, so that a name goes back to the company that had it first."""
    key = mention.name_key or name_key(mention.name)
    ids = sa.union(
        sa.select(_mention.company_id).where(
            _shares_name_or_slug(mention.name_key, mention.linkedin_slug)
        ),
        sa.select(_company.id).where((_company.name_key == key) | (_company.first_name_key == key)),
    )
    known = conn.execute(companies.select().where(_company.id.in_(ids)).order_by(_company.id))
    unmerged = [company for company in known if company.state is not CompanyState.MERGED]
    return [_as_namesake(company, _mentions_of(conn, company.id)) for company in unmerged]


def _merged_namesake(conn: sa.Connection, mention: CompanyMention) -> int | None:
    is_it = (_company.name_key == mention.name_key) & (_company.state == CompanyState.MERGED)
    merged: int | None = conn.scalar(sa.select(sa.func.min(_company.id)).where(is_it))
    return merged


def _mentions_of(conn: sa.Connection, company_id: int) -> Sequence[sa.Row[*tuple[Any, ...]]]:
    words = sa.select(*_mention["name_key", "linkedin_slug", "site", "merged_from_id"])
    is_its = (_mention.company_id == company_id) & ~_mention.is_stale
    return conn.execute(words.where(is_its).distinct()).all()


def _as_namesake(company: Company, mentions: Sequence[sa.Row[*tuple[Any, ...]]]) -> Namesake:
    is_chosen = company.website_status is WebsiteStatus.CHOSEN
    is_given = company.website_status is WebsiteStatus.GIVEN and any(row.site for row in mentions)
    # Links that joined by name alone are no evidence that they belong here.
    has_own_site = is_given and any(row.site and not row.merged_from_id for row in mentions)
    trusted = [row for row in mentions if row.site or row.merged_from_id or not has_own_site]
    keys = {row.name_key for row in trusted if row.name_key}
    slugs = {row.linkedin_slug for row in trusted if row.linkedin_slug}
    keys |= {row.name_key for row in mentions if row.linkedin_slug in slugs}
    if any(company.first_name_key and company.first_name_key in (key or "") for key in keys):
        keys.add(company.first_name_key)  # `Acme` has been spelled out as `Acme Robotics`.
    if is_chosen or company.is_renamed or not mentions or (is_given and not keys):
        keys.add(company.name_key)  # It may have come from its home page, or from a person.
    if not mentions:
        keys.add(None if is_chosen else company.first_name_key)
        slugs.add(company.linkedin_slug)
    return Namesake(
        company.id,
        frozenset(filter(None, keys)),
        frozenset(filter(None, slugs)),
        is_stated=is_chosen or is_given,
        is_confirmed=company.website_status is WebsiteStatus.CONFIRMED,
    )


def reconsider_namesakes(
    conn: sa.Connection, key: str | None, slug: str | None, now: datetime
) -> None:
    """Matches again the rows that have this name or slug but no website.

    Adding or removing another row changes which companies they can mean.
    """
    is_movable: sa.ColumnElement[bool] = _company.website_status.not_in(
        [WebsiteStatus.CHOSEN, WebsiteStatus.CONFIRMED]
    )
    if slug:
        is_movable |= (_company.website_status == WebsiteStatus.CONFIRMED) & (
            _mention.linkedin_slug == slug
        )
    is_by_name_only = _mention.site.is_(None) & _mention.merged_from_id.is_(None)
    rows = conn.execute(
        sa.select(_mention.company_id, *_MENTION_FIELDS)
        .join(companies)
        .where(_shares_name_or_slug(key, slug), is_by_name_only, is_movable)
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
            registry.move_links(
                conn, equals_mention(mention) & is_by_name_only, company_id, merged_from_id=origin
            )
            refresh(conn, company_id, now)
            refresh(conn, row.company_id, now)


def reconsider_namesakes_of(conn: sa.Connection, company_id: int, now: datetime) -> None:
    """After a merge or its undoing, a name may mean fewer companies, or more."""
    names = dict.fromkeys(
        (row.name_key, row.linkedin_slug) for row in _mentions_of(conn, company_id)
    )
    for key, slug in names:
        reconsider_namesakes(conn, key, slug, now)
