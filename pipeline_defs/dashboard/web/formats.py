"""Formats values for the templates: states' labels and colours, times and URLs."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from itertools import groupby
from pathlib import PurePath
from typing import Any
from urllib.parse import unquote
from zoneinfo import ZoneInfo

from markupsafe import Markup, escape

from pipeline_defs.clients.sheets.locations import UPLOAD
from pipeline_defs.extraction.offers import Kind
from pipeline_defs.reporting.change_kinds import KIND_STYLES
from pipeline_defs.reporting.plans import Priced

# The states whose own name, with spaces for underscores, would not be clear.
_LABELS = {
    "add_on": "Add-on",
    "deep_scan": "Website search",
    "domain": "Home page",
    "domain_sitemap": "Sitemap search",
    "job": "Job ad",
    "json_ld": "JSON-LD",
    "meta": "Meta tags",
    "model": "Gemini",
    "needs_js": "Needs a browser",
    "quote_only": "By quote",
    "recipe": "Learned recipe",
    "typed": "Typed by hand",
    "unread": "Without a price",
    "waiting_for_model": "Waiting for Gemini",
}
_TONES = {
    "good": "priced running completed answered sent delivered",
    "warn": """
        paused needs_js needs_review matched_by_name no_company no_website no_pages no_prices
        not_found retrying
    """,
    "bad": "down failed blocked disallowed gone unreachable dead",
}
_TITLE_BREAK = re.compile(r"\s+[|–—·:-]\s+")
_NEAR_DAYS = {-1: "Yesterday", 0: "Today", 1: "Tomorrow"}


def label(state: str, offer_kind: str | None = None) -> str:
    if style := KIND_STYLES.get(state):
        return style.label_for(offer_kind)
    return _LABELS.get(state) or state.replace("_", " ").capitalize()


def choices(states: Iterable[str], prefix: str = "") -> list[tuple[str, str]]:
    """The values and labels of a select. It uses the labels for plans, which suit products too."""
    labels = {state: label(state, Kind.PLAN) for state in states}
    return [(state, prefix + text.lower() if prefix else text) for state, text in labels.items()]


def tone(state: str) -> str:
    """The CSS class that colours a state's badge."""
    if style := KIND_STYLES.get(state):
        return style.tone
    return next((name for name, states in _TONES.items() if state in states.split()), "muted")


def terms(offer: Priced) -> str:
    """Such as `per seat / month, billed annually`."""
    units = [offer.unit or ("seat" if offer.per_seat else None), offer.period]
    rate = " / ".join(unit for unit in units if unit)
    parts = [rate and f"per {rate}", offer.billed and f"billed {offer.billed}"]
    parts.append("one-time" if offer.one_time else None)
    return ", ".join(part for part in parts if part)


def page_name(title: str | None, url: str, company: str | None) -> str:
    """The page's title without the company's name, which most sites add to every title."""
    parts = _TITLE_BREAK.split(title or "")
    own = [part for part in parts if part.casefold() != (company or "").casefold()]
    return (" – ".join(own) if 0 < len(own) < len(parts) else title) or short_url(url)


def source_name(label: str) -> str:
    return PurePath(label.removeprefix(UPLOAD)).name


def duration(length: timedelta) -> str:
    minutes, seconds = divmod(round(length.total_seconds()), 60)
    if minutes >= 60:
        return f"{minutes // 60} h {minutes % 60} min"
    return f"{minutes} min {seconds} s" if minutes else f"{seconds or '<1'} s"


def prose(text: str) -> Markup:
    """A message as HTML: all of it escaped, and text between backticks set as code."""
    return Markup(re.sub(r"`([^`]+)`", r"<code>\1</code>", str(escape(text))))


def cited(text: str) -> Markup:
    """A brief as HTML: all of it escaped, and each `[1]` a link to its source."""
    link = r'<a class="cite" href="#source-\1">[\1]</a>'
    return Markup(re.sub(r" ?\[([0-9]+)\]", link, str(escape(text))))


def highlighted(text: str, amounts: Iterable[tuple[int, int]]) -> Markup:
    """A saved page's line as HTML: all of it escaped, and each amount marked."""
    html, done = Markup(), 0
    for start, end in sorted(amounts):
        if start >= done:
            html += Markup("{}<mark>{}</mark>").format(text[done:start], text[start:end])
            done = end
    return html + text[done:]


def is_web_address(url: str | None) -> bool:
    """Only these become links, so that a `javascript:` URL from a sheet or a site stays text."""
    return url is not None and url.lower().startswith(("http://", "https://"))


def short_url(url: str) -> str:
    bare = url.partition("://")[2].removeprefix("www.").rstrip("/") if is_web_address(url) else url
    readable = unquote(bare)
    return readable if readable.isprintable() else bare


@dataclass(frozen=True)
class LocalCalendar:
    """Formats times relative to today, in the scheduler's time zone."""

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

    def by_day(self, events: Iterable[Any]) -> list[tuple[str, list[Any]]]:
        """Groups a timeline's events, which are in time order, by their day."""
        days = groupby(events, lambda event: self.day(event.at))
        return [(day, list(that_day)) for day, that_day in days]

    def _local(self, when: datetime) -> date:
        return when.astimezone(self.zone).date()
