"""Which events a company's brief should cover, and whether its latest one does."""

from datetime import datetime, timedelta
from typing import Any

import sqlalchemy as sa

from pipeline_defs.db.tables.catalog import ItemState, pages, tracked_items
from pipeline_defs.db.tables.companies import IS_ACTIVE, companies
from pipeline_defs.db.tables.intake import linkedin_links
from pipeline_defs.db.tables.reporting import NewsKind, briefed_news
from pipeline_defs.db.tables.tracking import price_changes
from pipeline_defs.reporting.prices import CHANGE_HOLDS, CHANGES, IS_TRACKED

WINDOW = timedelta(days=30)
# What a site lists on the day that it is first read is its stock, not a launch.
_FIRST_READ = timedelta(hours=12)


def recent_news(now: datetime) -> sa.Subquery:
    """`company_id`, `kind`, `key` and `happened_at` of each event in the window."""
    since = now - WINDOW
    return sa.union_all(_links(since), launches(since), _changes(since)).subquery("news")


def outdated_companies(now: datetime) -> sa.Select[*tuple[Any, ...]]:
    """Those with news that their brief lacks, or whose brief rests on what no longer holds.

    Whole sets are compared, so the order in which events were committed does not matter.
    """
    briefed = sa.select(*briefed_news.c["company_id", "kind", "key", "happened_at"]).where(
        briefed_news.c.happened_at >= now - WINDOW
    )
    both = sa.union_all(sa.select(recent_news(now)), briefed).subquery()
    in_one_only = (
        sa.select(both.c.company_id, sa.func.min(both.c.happened_at).label("happened_at"))
        .group_by(both.c.company_id, both.c.kind, both.c.key)
        .having(sa.func.count() == 1)
        .subquery()
    )
    # The oldest news first, so that a busy company cannot keep the others waiting.
    minute = sa.extract("epoch", sa.func.min(in_one_only.c.happened_at)) / 60
    return (
        sa.select(
            in_one_only.c.company_id.label("key"), sa.cast(minute, sa.Integer).label("priority")
        )
        .where(in_one_only.c.company_id.in_(sa.select(companies.c.id).where(IS_ACTIVE)))
        .group_by(in_one_only.c.company_id)
    )


def _links(since: datetime) -> sa.Select[*tuple[Any, ...]]:
    link = linkedin_links.c
    return sa.select(
        link.company_id,
        link.classification.label("kind"),
        link.id.label("key"),
        link.first_seen_at.label("happened_at"),
    ).where(
        link.company_id.is_not(None),
        link.classification.in_([NewsKind.JOB.value, NewsKind.POST.value]),
        link.first_seen_at >= since,
    )


def launches(since: datetime) -> sa.Select[*tuple[Any, ...]]:
    """Tracked pages that are new on their site."""
    item, earlier = tracked_items.c, tracked_items.alias("earlier").c
    first_tracked = sa.select(sa.func.min(earlier.created_at)).where(
        earlier.domain_id == companies.c.domain_id
    )
    # OFFSET 0 has it looked up once for each company, not for each page.
    site = (
        sa.select(
            (first_tracked.correlate(companies).scalar_subquery() + _FIRST_READ).label("new_after")
        )
        .offset(sa.literal_column("0"))
        .lateral("site")
    )
    return (
        sa.select(companies.c.id, sa.literal(NewsKind.LAUNCH.value), item.id, pages.c.first_seen_at)
        .join_from(companies, site, sa.true())
        .join(tracked_items, item.domain_id == companies.c.domain_id)
        .join(pages, (pages.c.domain_id == item.domain_id) & (pages.c.url == item.url))
        .where(
            IS_TRACKED,
            item.created_at > site.c.new_after,
            pages.c.first_seen_at > site.c.new_after,
            pages.c.first_seen_at >= since,
        )
    )


def _changes(since: datetime) -> sa.Select[*tuple[Any, ...]]:
    change = price_changes.c
    return (
        sa.select(companies.c.id, sa.literal(NewsKind.PRICE.value), change.id, change.changed_at)
        .select_from(CHANGES)
        .where(
            companies.c.id.is_not(None),
            tracked_items.c.state != ItemState.EXCLUDED,
            CHANGE_HOLDS,
            change.changed_at >= since,
        )
    )
