"""Times and addresses as people read them."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from itertools import groupby
from urllib.parse import unquote
from zoneinfo import ZoneInfo

from markupsafe import Markup, escape

from pipeline_defs.dashboard.queries.timeline import Event
from pipeline_defs.dashboard.queries.versions import Line

_NEAR_DAYS = {-1: "Yesterday", 0: "Today", 1: "Tomorrow"}


def duration(length: timedelta) -> str:
    minutes, seconds = divmod(round(length.total_seconds()), 60)
    if minutes >= 60:
        return f"{minutes // 60} h {minutes % 60} min"
    return f"{minutes} min {seconds} s" if minutes else f"{seconds or '<1'} s"


def prose(text: str) -> Markup:
    """A message as HTML: all of it escaped, and what stands between backticks set as code."""
    return Markup(re.sub(r"`([^`]+)`", r"<code>\1</code>", str(escape(text))))


def cited(text: str) -> Markup:
    """A brief as HTML: all of it escaped, and each `[1]` a link to its source."""
    link = r'<a class="cite" href="#source-\1">[\1]</a>'
    return Markup(re.sub(r" ?\[([0-9]+)\]", link, str(escape(text))))


def highlighted(line: Line) -> Markup:
    """A saved page's line as HTML: all of it escaped, and each amount marked."""
    html, done = Markup(), 0
    for start, end in sorted(line.amounts):
        if start >= done:
            html += Markup("{}<mark>{}</mark>").format(line.text[done:start], line.text[start:end])
            done = end
    return html + line.text[done:]


def is_web_address(url: str | None) -> bool:
    """Only these become links, so that a `javascript:` URL from a sheet or a site stays text."""
    return url is not None and url.lower().startswith(("http://", "https://"))


def short_url(url: str) -> str:
    bare = url.partition("://")[2].removeprefix("www.").rstrip("/") if is_web_address(url) else url
    readable = unquote(bare)
    return readable if readable.isprintable() else bare


@dataclass(frozen=True)
class Calendar:
    """Tells times relative to today, in the scheduler's time zone."""

    now: datetime
    zone: ZoneInfo

    def moment(self, when: datetime | None) -> str:
        return "Never" if when is None else f"{self.day(when)} {when.astimezone(self.zone):%H:%M}"

    def day(self, when: datetime) -> str:
        days_ahead = (self._local(when) - self._local(self.now)).days
        return _NEAR_DAYS.get(days_ahead) or self.short_date(when)

    def short_date(self, when: datetime) -> str:
        day = self._local(when)
        year = "" if day.year == self._local(self.now).year else f" {day.year}"
        return f"{day.day} {day:%b}{year}"

    def span(self, first: datetime, last: datetime) -> str:
        return " – ".join(dict.fromkeys([self.short_date(first), self.short_date(last)]))

    def by_day(self, events: Iterable[Event]) -> list[tuple[str, list[Event]]]:
        days = groupby(events, lambda event: self.day(event.at))
        return [(day, list(that_day)) for day, that_day in days]

    def _local(self, when: datetime) -> date:
        return when.astimezone(self.zone).date()
