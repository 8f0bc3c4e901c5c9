"""Finds the company that a name means, among the known companies that share it."""

from collections import defaultdict
from datetime import datetime

import sqlalchemy as sa

from pipeline_defs.companies import registry
from pipeline_defs.companies.mentions import Candidate, Mention, NameRank, pick_company
from pipeline_defs.db.tables.companies import (
    Decision,
    WebsiteStatus,
    companies,
    company_mentions,
    domains,
    website_leads,
)

_mention = company_mentions.c
_MENTION_FIELDS = (
    _mention.name,
    _mention.name_rank,
    _mention.name_key,
    _mention.linkedin_slug,
    _mention.site,
)


def says(mention: Mention) -> sa.ColumnElement[bool]:
    return sa.and_(
        _mention.name == mention.name,
        _mention.name_key == mention.name_key,
        _mention.linkedin_slug == mention.linkedin_slug,
        _mention.site == mention.site,
    )


def as_mention(row: sa.Row[*tuple[object, ...]]) -> Mention:
    return Mention(row.name, NameRank(row.name_rank), row.name_key, row.linkedin_slug, row.site)


def company_named(conn: sa.Connection, mention: Mention, now: datetime) -> int:
    company_id = pick_company(mention, _candidates(conn, mention))
    if company_id is None:
        company_id = registry.create_company(conn, mention.name, now)
        registry.start_search(conn, company_id)
    return company_id


def _alike(mention: Mention) -> sa.ColumnElement[bool]:
    shared = (
        (_mention.name_key, mention.name_key),
        (_mention.linkedin_slug, mention.linkedin_slug),
    )
    return sa.or_(sa.false(), *(column == value for column, value in shared if value))


def _candidates(conn: sa.Connection, mention: Mention) -> list[Candidate]:
    ids = sa.union(
        sa.select(_mention.company_id).where(_alike(mention)),
        sa.select(companies.c.id).where(companies.c.name_key == mention.name_key),
    )
    rows = conn.execute(
        sa.select(companies.c.id, companies.c.website_status, companies.c.name_key.label("own_key"))
        .add_columns(_mention.name_key, _mention.linkedin_slug, _mention.site)
        .select_from(companies.outerjoin(company_mentions))
        .where(companies.c.id.in_(ids))
        .distinct()
        .order_by(companies.c.id)
    )
    by_company = defaultdict(list)
    for row in rows:
        by_company[row.id, row.website_status].append(row)
    candidates = []
    for (company_id, status), said in by_company.items():
        # Links that joined by name alone must not vouch for their own place.
        telling = [row for row in said if row.site or status is not WebsiteStatus.GIVEN]
        is_stated = status in (WebsiteStatus.GIVEN, WebsiteStatus.CHOSEN)
        keys = {row.name_key for row in said}
        if is_stated:  # Its name may have come from its home page.
            keys.add(said[0].own_key)
        candidates.append(
            Candidate(
                company_id,
                frozenset(key for key in keys if key),
                frozenset(row.linkedin_slug for row in telling if row.linkedin_slug),
                is_stated=is_stated,
                is_confirmed=status is WebsiteStatus.CONFIRMED,
            )
        )
    return candidates


def reconsider_namesakes(conn: sa.Connection, news: Mention, now: datetime) -> None:
    """A website that came or went changes what the links that give none can mean."""
    is_movable: sa.ColumnElement[bool] = companies.c.website_status.not_in(
        [WebsiteStatus.CHOSEN, WebsiteStatus.CONFIRMED]
    )
    if news.linkedin_slug:
        is_movable |= (companies.c.website_status == WebsiteStatus.CONFIRMED) & (
            _mention.linkedin_slug == news.linkedin_slug
        )
    rows = conn.execute(
        sa.select(_mention.company_id, *_MENTION_FIELDS)
        .join(companies)
        .where(_alike(news), _mention.site.is_(None), is_movable)
        .distinct()
        .order_by(_mention.linkedin_slug.nulls_last(), _mention.name_rank, _mention.name)
    ).all()
    for row in rows:
        mention = as_mention(row)
        company_id = company_named(conn, mention, now)
        if company_id != row.company_id and not _has_rejected(conn, row.company_id, company_id):
            registry.move_links(conn, says(mention), company_id)
            registry.refresh(conn, company_id)
            registry.refresh(conn, row.company_id, heir=company_id)


def _has_rejected(conn: sa.Connection, company_id: int, other_id: int) -> bool:
    """Whether a person has said that the other company's site is not this company's."""
    lead = website_leads.c
    site = sa.select(domains.c.site).join_from(companies, domains).where(companies.c.id == other_id)
    ruling = sa.exists().where(
        lead.company_id == company_id, lead.decision == Decision.REJECTED, lead.site.in_(site)
    )
    return bool(conn.scalar(sa.select(ruling)))


def reconsider_namesakes_of(conn: sa.Connection, company_id: int, now: datetime) -> None:
    """After a merge, a name that meant two companies may mean one."""
    stated = sa.select(*_MENTION_FIELDS).where(
        _mention.company_id == company_id, _mention.site.is_not(None)
    )
    for row in conn.execute(stated.distinct()).all():
        reconsider_namesakes(conn, as_mention(row), now)
