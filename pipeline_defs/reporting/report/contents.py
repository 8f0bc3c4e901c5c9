"""Gathers what a report says: each company's changes, launches and job ads, and what went unread.

Everything is counted, but only so much is listed that a person can still read it.
"""

from collections import Counter
from dataclasses import dataclass, field
from datetime import date, datetime, timedelta
from enum import StrEnum
from typing import Any
from zoneinfo import ZoneInfo

import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import aggregate_order_by

from pipeline_defs.daily import start_of_day
from pipeline_defs.db.arrays import any_found, any_of
from pipeline_defs.db.database import Database
from pipeline_defs.db.tables.catalog import CheckOutcome, ItemKind, ItemState, tracked_items
from pipeline_defs.db.tables.companies import IS_ACTIVE, companies, domains
from pipeline_defs.db.tables.intake import linkedin_links
from pipeline_defs.db.tables.reporting import NewsKind
from pipeline_defs.db.tables.tracking import ChangeKind, price_changes
from pipeline_defs.errors import InputError
from pipeline_defs.reporting.briefs.news import launches
from pipeline_defs.reporting.changes import Change, load_changes
from pipeline_defs.reporting.prices import (
    CHANGE_HOLDS,
    COMPANY,
    IS_ARCHIVED,
    IS_TRACKED,
    ITEMS,
)
from pipeline_defs.reporting.wording import counted, day, one_line
from pipeline_defs.settings import Settings

WEEK = timedelta(days=7)
MOST_COMPANIES = 100
# Of one company. A change with a note is listed in any case.
MOST_CHANGES = 25
MOST_UNREAD = 200

_change, _item = price_changes.c, tracked_items.c
_IS_CHECKED = (_item.state == ItemState.ACTIVE) & _item.last_checked_at.is_not(None)


class Topic(StrEnum):
    """What a report counts, in the order of its sections."""

    RISE = "price rise"
    CUT = "price cut"
    PRICING = "other price change"
    PACKAGING = "packaging change"
    LAUNCH = "launch"
    AVAILABILITY = "availability change"
    JOB = "job ad"

    def counted(self, count: int) -> str:
        return counted(count, self, "launches" if self is Topic.LAUNCH else "")


TOPICS = {
    ChangeKind.PRICE_UP: Topic.RISE,
    ChangeKind.PRICE_DOWN: Topic.CUT,
    ChangeKind.NOW_QUOTE_ONLY: Topic.PRICING,
    ChangeKind.CURRENCY_CHANGED: Topic.PRICING,
    ChangeKind.PRICE_TEST: Topic.PRICING,
    ChangeKind.RENAMED: Topic.PACKAGING,
    ChangeKind.TERMS_CHANGED: Topic.PACKAGING,
    ChangeKind.OFFER_WITHDRAWN: Topic.PACKAGING,
    ChangeKind.PAGE_CHANGED: Topic.PACKAGING,
    ChangeKind.OFFER_ADDED: Topic.LAUNCH,
    ChangeKind.OUT_OF_STOCK: Topic.AVAILABILITY,
    ChangeKind.BACK_IN_STOCK: Topic.AVAILABILITY,
}


@dataclass(frozen=True)
class Link:
    title: str | None
    url: str
    seen_at: datetime


@dataclass
class CompanyNews:
    name: str
    counts: Counter[Topic] = field(default_factory=Counter)
    # The most notable first. Empty for a company past MOST_COMPANIES.
    changes: list[Change] = field(default_factory=list)
    unlisted_changes: int = 0
    new_pages: list[Link] = field(default_factory=list)
    jobs: list[Link] = field(default_factory=list)

    def tally(self) -> str:
        """Like `2 price rises, 1 job ad`."""
        return ", ".join(
            topic.counted(self.counts[topic]) for topic in Topic if topic in self.counts
        )

    def about(self, *topics: Topic) -> list[Change]:
        return [change for change in self.changes if TOPICS[change.kind] in topics]


@dataclass(frozen=True)
class Unread:
    """One site's pages that ended alike. The address, reason and dates are those of the first."""

    company: str
    pages: int
    url: str
    reason: str | None
    last_checked_at: datetime
    last_priced_at: datetime | None


@dataclass(frozen=True)
class Report:
    # Both are in the scheduler's time zone.
    since: datetime
    until: datetime
    # The most notable first.
    changed: list[CompanyNews]
    only_hiring: list[CompanyNews]
    pages_read: int
    unread: list[Unread]
    untracked_companies: list[str]

    @property
    def period(self) -> str:
        return f"{day(self.since)} to {day(self.until)}"

    @property
    def totals(self) -> dict[str, int]:
        """By topic, and `unread page`."""
        totals = {str(topic): 0 for topic in Topic}
        for news in (*self.changed, *self.only_hiring):
            for topic, count in news.counts.items():
                totals[topic] += count
        return totals | {"unread page": sum(each.pages for each in self.unread)}

    def summary(self) -> str:
        """Plain text, with one entry for each company that changed."""
        unread = self.totals["unread page"]
        lines = [f"{counted(self.pages_read, 'page')} read; {unread:,} could not be read."]
        for news in self.changed:
            lines.append(f"• {one_line(news.name)}: {news.tally()}")
            for change in news.changes[:1]:
                lines.append(f"  {change.clause()}")
                lines += [f"  Note: {one_line(change.note, 300)}"] if change.note else []
        return "\n".join(lines if self.changed else [*lines, "No change was found."])


def build_report(db: Database, settings: Settings, first_day: date | None = None) -> Report:
    """From the start of `first_day` until now, or else of the last seven days."""
    until = db.now().astimezone(ZoneInfo(settings.scheduler_timezone))
    since = start_of_day(settings, first_day) if first_day else until - WEEK
    if since > until:
        raise InputError(f"A report cannot start on {day(since)}, since today is {day(until)}.")
    # One view of the data, so that the counts agree with the lists while checks go on.
    with db.engine.connect().execution_options(isolation_level="REPEATABLE READ") as conn:
        news = _changed_companies(conn, since)
        for key, name, link in _links(conn, _new_pages(since)):
            its = news.setdefault(key, CompanyNews(name))
            its.new_pages.append(link)
            its.counts[Topic.LAUNCH] += 1
        changed = list(news.values())
        for key, name, link in _links(conn, _jobs(since)):
            its = news.setdefault(key, CompanyNews(name))
            its.jobs.append(link)
            its.counts[Topic.JOB] += 1
        pages_read, unread = _last_checks(conn, since)
        return Report(
            since=since,
            until=until,
            changed=changed,
            only_hiring=list(news.values())[len(changed) :],
            pages_read=pages_read,
            unread=unread,
            untracked_companies=_untracked_companies(conn),
        )


def _changed_companies(conn: sa.Connection, since: datetime) -> dict[int | str, CompanyNews]:
    """By the company's id, or by the site where there is no company."""
    is_move = _change.kind.in_([ChangeKind.PRICE_UP, ChangeKind.PRICE_DOWN])
    # Floats divide and sort faster.
    old, new = _change.old_amount.cast(sa.Double), _change.new_amount.cast(sa.Double)
    size = sa.func.abs(new / sa.func.nullif(old, 0, type_=sa.Double) - 1)
    is_recent = CHANGE_HOLDS & (_change.changed_at >= since)
    has_note = _change.note.is_not(None)
    order = has_note.desc(), _item.kind != ItemKind.PRICING, sa.case((is_move, -size)), _change.id
    ranked = (
        sa.select(_item.domain_id, *_change["id", "kind"], has_note.label("has_note"))
        .add_columns(sa.func.row_number().over(order_by=order).label("rank"))
        .join_from(price_changes, tracked_items)
        .where(is_recent, _item.id == any_found(sa.select(_change.item_id).where(is_recent)))
        .where(~IS_ARCHIVED, has_note | (_item.state != ItemState.EXCLUDED))
        .subquery()
    ).c
    site = (
        sa.select(ranked.domain_id, sa.func.min(ranked.rank).label("rank"))
        .add_columns(sa.func.count().filter(ranked.has_note).label("noted"))
        .add_columns(sa.func.array_agg(aggregate_order_by(ranked.id, ranked.rank)).label("ids"))
        .add_columns(sa.func.array_agg(sa.cast(ranked.kind, sa.Text)).label("kinds"))
        .group_by(ranked.domain_id)
        .subquery()
    ).c
    by_company = (
        sa.select(companies.c.id, COMPANY, *site["noted", "ids", "kinds"])
        .select_from(domains.outerjoin(companies))
        .where(domains.c.id == site.domain_id)
        .order_by(site.rank)
    )
    news = {}
    listed: dict[int, CompanyNews] = {}
    for place, (company_id, name, noted, ids, kinds) in enumerate(conn.execute(by_company).all()):
        most = max(noted, MOST_CHANGES if place < MOST_COMPANIES else 0)
        counts = Counter(TOPICS[kind] for kind in kinds)
        its = news[company_id or name] = CompanyNews(name, counts, unlisted_changes=len(ids[most:]))
        listed |= dict.fromkeys(ids[:most], its)
    loaded = {change.id: change for change in load_changes(conn, _change.id == any_of(listed))}
    for change_id, its in listed.items():
        its.changes.append(loaded[change_id])
    return news


def _links(conn: sa.Connection, query: sa.Select[*tuple[Any, ...]]) -> list[tuple[int, str, Link]]:
    rows = conn.execute(query.where(IS_ACTIVE).order_by(sa.func.lower(companies.c.name))).all()
    return [(company_id, name, Link(*link)) for company_id, name, *link in rows]


def _new_pages(since: datetime) -> sa.Select[*tuple[Any, ...]]:
    # Few sites gain a page in a week, and one pass that finds them spares a search of the others.
    newest = sa.func.max(_item.created_at)
    grown = sa.select(_item.domain_id).group_by(_item.domain_id)
    grown = grown.having(newest >= since, newest > sa.func.min(_item.created_at))
    found = launches(since).where(companies.c.domain_id == any_found(grown))
    seen_at = found.selected_columns.first_seen_at
    return found.with_only_columns(*companies.c["id", "name"], _item.title, _item.url, seen_at)


def _jobs(since: datetime) -> sa.Select[*tuple[Any, ...]]:
    """LinkedIn is never read, so an ad dates from when a sheet first listed it."""
    link = linkedin_links.c
    title = sa.func.coalesce(link.title, link.job_hint)
    return (
        sa.select(*companies.c["id", "name"], title, link.url, link.first_seen_at)
        .join_from(linkedin_links, companies)
        .where(link.classification == NewsKind.JOB.value, link.first_seen_at >= since)
        # The first read of an old tab must not pass its ads off as new.
        .where(link.month >= sa.func.to_char(link.first_seen_at - WEEK, "YYYY-MM"))
    )


def _last_checks(conn: sa.Connection, since: datetime) -> tuple[int, list[Unread]]:
    """The number of pages whose last check read them within the period, and the other pages."""
    is_read = _item.outcome.in_([CheckOutcome.PRICED, CheckOutcome.QUOTE_ONLY])
    unread_site = sa.case((~is_read | (_item.last_checked_at < since), _item.domain_id))
    groups = conn.execute(
        sa.select(unread_site.is_(None), sa.func.min(_item.id), sa.func.count())
        .where(_IS_CHECKED, IS_TRACKED)
        .group_by(unread_site, _item.outcome)
    ).all()
    sizes = {first_id: pages for was_read, first_id, pages in groups if not was_read}
    firsts = conn.execute(
        sa.select(COMPANY, *_item["id", "url", "reason", "last_checked_at", "last_priced_at"])
        .select_from(ITEMS)
        .where(_item.id == any_of(sizes))
        .order_by(sa.func.lower(COMPANY), _item.id)
    ).all()
    unread = [Unread(company, sizes[item_id], *rest) for company, item_id, *rest in firsts]
    return sum(pages for was_read, _, pages in groups if was_read), unread


def _untracked_companies(conn: sa.Connection) -> list[str]:
    """Silence about these would pass for "no change"."""
    is_covered = sa.exists().where(_item.domain_id == companies.c.domain_id, _IS_CHECKED)
    names = sa.select(companies.c.name).where(IS_ACTIVE, ~is_covered)
    return sorted(conn.scalars(names), key=str.casefold)
