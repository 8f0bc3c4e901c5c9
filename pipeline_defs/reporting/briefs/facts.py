"""Finds each company's recent news (job ads, posts, new pages, price changes) for its brief."""

from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date, datetime, timedelta
from typing import Any
from zoneinfo import ZoneInfo

import sqlalchemy as sa

from pipeline_defs.db.tables.catalog import ItemState, pages, tracked_items
from pipeline_defs.db.tables.companies import IS_ACTIVE, companies
from pipeline_defs.db.tables.intake import linkedin_links
from pipeline_defs.db.tables.reporting import NewsKind, briefed_news
from pipeline_defs.db.tables.tracking import price_changes
from pipeline_defs.reporting.changes import load_changes
from pipeline_defs.reporting.prices import CHANGES, IS_NOT_RETRACTED, IS_TRACKED
from pipeline_defs.reporting.wording import day, one_line

WINDOW = timedelta(days=30)
# What a site lists on the day that it is first read is its existing range, not a launch.
_FIRST_READ = timedelta(hours=12)
FACTS_PER_KIND = 3
# Read from the company's own site. What a team lists in its sheet, and when, is private.
PUBLIC_KINDS = frozenset({NewsKind.LAUNCH, NewsKind.PRICE})
# In a brief, square brackets mean a citation and nothing else.
_NO_BRACKETS = str.maketrans("[]", "()")


def _recent_news(now: datetime) -> sa.Subquery:
    """`company_id`, `kind`, `key` and `happened_at` of each event in the window."""
    since = now - WINDOW
    return sa.union_all(_links(since), launches(since), _changes(since)).subquery("news")


def outdated_companies(now: datetime) -> sa.Select[*tuple[Any, ...]]:
    """The companies whose brief lacks recent news, or cites news that no longer applies.

    Whole sets are compared, so the order in which events were committed does not matter.
    """
    briefed = sa.select(*briefed_news.c["company_id", "kind", "key", "happened_at"]).where(
        briefed_news.c.happened_at >= now - WINDOW
    )
    both = sa.union_all(sa.select(_recent_news(now)), briefed).subquery()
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
            IS_NOT_RETRACTED,
            change.changed_at >= since,
        )
    )


@dataclass(frozen=True)
class NewsEvent:
    kind: NewsKind
    key: int
    happened_at: datetime


@dataclass(frozen=True)
class Fact:
    """An event that a brief may cite by its number."""

    number: int
    kind: NewsKind
    happened_at: datetime
    # A dated clause, like `“Data Engineer” was listed on 17 Aug 2026`.
    text: str
    url: str

    def citation(self) -> dict[str, object]:
        return {
            "number": self.number,
            "kind": self.kind.value,
            "date": self.happened_at.date().isoformat(),
            "text": self.text,
            "url": self.url,
        }


@dataclass(frozen=True)
class CompanyFacts:
    """All of a company's recent events, and the newest few of each kind as facts."""

    company: str
    as_of: datetime
    events: Sequence[NewsEvent]
    facts: Sequence[Fact]

    @property
    def totals(self) -> Mapping[NewsKind, int]:
        return Counter(event.kind for event in self.events)

    def only(self, kinds: Collection[NewsKind]) -> "CompanyFacts":
        """Keeps only these kinds. The facts keep their numbers."""
        events = [event for event in self.events if event.kind in kinds]
        return replace(self, events=events, facts=[f for f in self.facts if f.kind in kinds])

    def citations(self, text: str) -> list[dict[str, object]]:
        """The facts that a brief's text cites."""
        return [fact.citation() for fact in self.facts if f"[{fact.number}]" in text]


def gather_facts(
    conn: sa.Connection, company_id: int, company: str, now: datetime, zone: ZoneInfo
) -> CompanyFacts:
    """Times are in `zone`, so that events have the same dates as in the dashboard."""
    news = _recent_news(now).c
    rows = conn.execute(
        sa.select(news.kind, news.key, news.happened_at)
        .where(news.company_id == company_id)
        .order_by(news.happened_at.desc(), news.key.desc())
    )
    events = [NewsEvent(NewsKind(kind), key, at.astimezone(zone)) for kind, key, at in rows]
    facts: list[Fact] = []
    for kind, describe in _DESCRIBERS.items():
        for event in [event for event in events if event.kind is kind][:FACTS_PER_KIND]:
            if described := describe(conn, event):
                text, url = described
                text = text.translate(_NO_BRACKETS)
                facts.append(Fact(len(facts) + 1, kind, event.happened_at, text, url))
    return CompanyFacts(
        one_line(company).translate(_NO_BRACKETS), now.astimezone(zone), events, facts
    )


def _link(conn: sa.Connection, event: NewsEvent) -> tuple[str, str] | None:
    """LinkedIn is never read, so the date is that on which the sheet first listed the link."""
    link = linkedin_links.c
    row = conn.execute(sa.select(link.title, link.url, link.month).filter_by(id=event.key)).first()
    if row is None:
        return None
    untitled = "a job ad" if event.kind is NewsKind.JOB else "a post"
    text = f"{_quoted(row.title) or untitled} was listed on {day(event.happened_at)}"
    # The first read of an old tab must not pass its links off as fresh.
    if row.month < f"{event.happened_at - WINDOW:%Y-%m}":
        text += f" (filed under {date.fromisoformat(f'{row.month}-01'):%b %Y})"
    return text, row.url


def _launch(conn: sa.Connection, event: NewsEvent) -> tuple[str, str] | None:
    item = tracked_items.c
    row = conn.execute(sa.select(item.title, item.kind, item.url).filter_by(id=event.key)).first()
    if row is None:
        return None
    name = _quoted(row.title) or f"a {row.kind} page"
    return f"{name} appeared on {day(event.happened_at)}", row.url


def _price(conn: sa.Connection, event: NewsEvent) -> tuple[str, str] | None:
    for change in load_changes(conn, price_changes.c.id == event.key):
        return f"{change.clause()} on {day(event.happened_at)}", change.page_url
    return None


def _quoted(title: str | None) -> str | None:
    line = one_line(title or "")
    return f"“{line}”" if line else None


# Each gives a clause and its source, or None if the event has just been deleted or retracted.
_DESCRIBERS: dict[NewsKind, Callable[[sa.Connection, NewsEvent], tuple[str, str] | None]] = {
    NewsKind.JOB: _link,
    NewsKind.POST: _link,
    NewsKind.LAUNCH: _launch,
    NewsKind.PRICE: _price,
}
