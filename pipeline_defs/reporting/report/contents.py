"""Gathers a report's contents: each company's changes, launches and job ads, and unread pages.

Everything is counted, but the lists are capped to keep the report readable.
"""

from collections import Counter
from dataclasses import dataclass, field
from datetime import date, datetime, timedelta
from typing import Any
from zoneinfo import ZoneInfo

import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import aggregate_order_by

from pipeline_defs.config.settings import Settings
from pipeline_defs.db.bulk import any_found, any_of
from pipeline_defs.db.database import Database
from pipeline_defs.db.tables.catalog import ItemKind, ItemState, tracked_items
from pipeline_defs.db.tables.companies import IS_ACTIVE, companies, domains
from pipeline_defs.db.tables.intake import linkedin_links
from pipeline_defs.db.tables.reporting import NewsKind
from pipeline_defs.db.tables.tracking import price_changes
from pipeline_defs.reporting.briefs.facts import launches
from pipeline_defs.reporting.change_kinds import KIND_STYLES, RISES_AND_CUTS, Topic
from pipeline_defs.reporting.changes import Change, load_changes
from pipeline_defs.reporting.page_status import HAS_OFFERS
from pipeline_defs.reporting.prices import COMPANY, IS_ARCHIVED, IS_NOT_RETRACTED, IS_TRACKED, ITEMS
from pipeline_defs.reporting.wording import counted, day, one_line
from pipeline_defs.runtime.errors import InputError
from pipeline_defs.work.daily import start_of_day

WEEK = timedelta(days=7)
MAX_COMPANIES = 100
# Per company. A change with a note is always listed.
MAX_CHANGES = 25
MAX_UNREAD = 200

_change, _item = price_changes.c, tracked_items.c
_IS_CHECKED = (_item.state == ItemState.ACTIVE) & _item.last_checked_at.is_not(None)


@dataclass(frozen=True)
class NewsLink:
    title: str | None
    url: str
    seen_at: datetime


@dataclass
class CompanyNews:
    name: str
    counts: Counter[Topic] = field(default_factory=Counter)
    # The most notable first. Empty for a company past MAX_COMPANIES.
    changes: list[Change] = field(default_factory=list)
    unlisted_changes: int = 0
    new_pages: list[NewsLink] = field(default_factory=list)
    jobs: list[NewsLink] = field(default_factory=list)

    def tally(self) -> str:
        """Like `2 price rises, 1 job ad`."""
        return ", ".join(
            counted(self.counts[topic], topic, "launches" if topic is Topic.LAUNCH else "")
            for topic in Topic
            if topic in self.counts
        )

    def about(self, *topics: Topic) -> list[Change]:
        return [change for change in self.changes if change.style.topic in topics]


@dataclass(frozen=True)
class Unread:
    """A site's unread pages with the same outcome. The other fields describe the first page."""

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
    is_move = _change.kind.in_(RISES_AND_CUTS)
    # Floats divide and sort faster.
    old, new = _change.old_amount.cast(sa.Double), _change.new_amount.cast(sa.Double)
    size = sa.func.abs(new / sa.func.nullif(old, 0, type_=sa.Double) - 1)
    is_recent = IS_NOT_RETRACTED & (_change.changed_at >= since)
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
        most = max(noted, MAX_CHANGES if place < MAX_COMPANIES else 0)
        counts = Counter(KIND_STYLES[kind].topic for kind in kinds)
        its = news[company_id or name] = CompanyNews(name, counts, unlisted_changes=len(ids[most:]))
        listed |= dict.fromkeys(ids[:most], its)
    loaded = {change.id: change for change in load_changes(conn, _change.id == any_of(listed))}
    for change_id, its in listed.items():
        its.changes.append(loaded[change_id])
    return news


def _links(
    conn: sa.Connection, query: sa.Select[*tuple[Any, ...]]
) -> list[tuple[int, str, NewsLink]]:
    rows = conn.execute(query.where(IS_ACTIVE).order_by(sa.func.lower(companies.c.name))).all()
    return [(company_id, name, NewsLink(*link)) for company_id, name, *link in rows]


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
    is_read = _item.outcome.in_(HAS_OFFERS)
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
    """Listed so that a reader does not take silence about them for "no change"."""
    is_covered = sa.exists().where(_item.domain_id == companies.c.domain_id, _IS_CHECKED)
    names = sa.select(companies.c.name).where(IS_ACTIVE, ~is_covered)
    return sorted(conn.scalars(names), key=str.casefold)
