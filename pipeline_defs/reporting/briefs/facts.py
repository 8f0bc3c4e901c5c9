"""The stored facts that a brief may state."""

from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date, datetime
from zoneinfo import ZoneInfo

import sqlalchemy as sa

from pipeline_defs.db.tables.catalog import tracked_items
from pipeline_defs.db.tables.intake import linkedin_links
from pipeline_defs.db.tables.reporting import NewsKind
from pipeline_defs.db.tables.tracking import price_changes
from pipeline_defs.reporting.briefs.news import WINDOW, recent_news
from pipeline_defs.reporting.changes import load_changes
from pipeline_defs.reporting.wording import day, one_line

FACTS_PER_KIND = 3
# Read from the company's own site. What a team lists in its sheet, and when, is private.
PUBLIC_KINDS = frozenset({NewsKind.LAUNCH, NewsKind.PRICE})
# In a brief, square brackets mean a citation and nothing else.
_NO_BRACKETS = str.maketrans("[]", "()")


@dataclass(frozen=True)
class Event:
    kind: NewsKind
    key: int
    happened_at: datetime


@dataclass(frozen=True)
class Fact:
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
class Dossier:
    """All of a company's recent events, and the newest few of each kind as facts."""

    company: str
    as_of: datetime
    events: Sequence[Event]
    facts: Sequence[Fact]

    @property
    def totals(self) -> Mapping[NewsKind, int]:
        return Counter(event.kind for event in self.events)

    def only(self, kinds: Collection[NewsKind]) -> "Dossier":
        """Its facts keep their numbers."""
        events = [event for event in self.events if event.kind in kinds]
        return replace(self, events=events, facts=[f for f in self.facts if f.kind in kinds])

    def citations(self, text: str) -> list[dict[str, object]]:
        """The facts that a brief's text cites."""
        return [fact.citation() for fact in self.facts if f"[{fact.number}]" in text]


def gather(
    conn: sa.Connection, company_id: int, company: str, now: datetime, zone: ZoneInfo
) -> Dossier:
    """Its times are in `zone`, so that it dates events as the dashboard's timeline does."""
    news = recent_news(now).c
    rows = conn.execute(
        sa.select(news.kind, news.key, news.happened_at)
        .where(news.company_id == company_id)
        .order_by(news.happened_at.desc(), news.key.desc())
    )
    events = [Event(NewsKind(kind), key, at.astimezone(zone)) for kind, key, at in rows]
    facts: list[Fact] = []
    for kind, describe in _DESCRIBERS.items():
        for event in [event for event in events if event.kind is kind][:FACTS_PER_KIND]:
            if described := describe(conn, event):
                text, url = described
                text = text.translate(_NO_BRACKETS)
                facts.append(Fact(len(facts) + 1, kind, event.happened_at, text, url))
    return Dossier(one_line(company).translate(_NO_BRACKETS), now.astimezone(zone), events, facts)


def _link(conn: sa.Connection, event: Event) -> tuple[str, str] | None:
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


def _launch(conn: sa.Connection, event: Event) -> tuple[str, str] | None:
    item = tracked_items.c
    row = conn.execute(sa.select(item.title, item.kind, item.url).filter_by(id=event.key)).first()
    if row is None:
        return None
    name = _quoted(row.title) or f"a {row.kind} page"
    return f"{name} appeared on {day(event.happened_at)}", row.url


def _price(conn: sa.Connection, event: Event) -> tuple[str, str] | None:
    for change in load_changes(conn, price_changes.c.id == event.key):
        return f"{change.clause()} on {day(event.happened_at)}", change.page_url
    return None


def _quoted(title: str | None) -> str | None:
    line = one_line(title or "")
    return f"“{line}”" if line else None


# Each gives a clause and its source, or None if the event has just been deleted or retracted.
_DESCRIBERS: dict[NewsKind, Callable[[sa.Connection, Event], tuple[str, str] | None]] = {
    NewsKind.JOB: _link,
    NewsKind.POST: _link,
    NewsKind.LAUNCH: _launch,
    NewsKind.PRICE: _price,
}
