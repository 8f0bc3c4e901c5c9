"""Composes one plain-text message from alert events, and shortens it to fit a service's limit."""

import re
from bisect import bisect_left
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from zoneinfo import ZoneInfo

import sqlalchemy as sa

from pipeline_defs.config.settings import Settings
from pipeline_defs.db.tables.catalog import tracked_items
from pipeline_defs.db.tables.reporting import AlertKind, EventKind, alert_events
from pipeline_defs.db.tables.tracking import price_changes
from pipeline_defs.db.tables.upkeep import incidents
from pipeline_defs.reporting.change_kinds import RISES_AND_CUTS
from pipeline_defs.reporting.changes import Change, load_changes
from pipeline_defs.reporting.prices import COMPANY, ITEMS, PAGE_URL
from pipeline_defs.reporting.wording import counted, day, one_line

_MAX_ENTRIES = 20
_LONGEST_TEXT = 500

_event = alert_events.c


@dataclass(frozen=True)
class Message:
    title: str
    # The entries under each heading, the most important first. A heading may be empty.
    sections: Mapping[str, Sequence[str]]
    max_per_section: int = _MAX_ENTRIES

    @classmethod
    def from_text(cls, title: str, body: str) -> "Message":
        """Each line that is not indented starts an entry."""
        entries = re.split(r"\n(?=\S)", body)
        return cls(title, {"": entries}, len(entries))

    @property
    def body(self) -> str:
        return self._listing(self.max_per_section)

    def shortened_body(self, fits: Callable[[str, str], bool]) -> str:
        """The body with as many whole entries as fit, and at least one of each section."""
        counts = range(self.max_per_section, 0, -1)
        if fits(self.title, self.body):
            return self.body
        first = bisect_left(counts, True, key=lambda most: fits(self.title, self._listing(most)))
        return self._listing(counts[first] if first < len(counts) else 1)

    def _listing(self, most: int) -> str:
        def section(heading: str, entries: Sequence[str]) -> str:
            rest = len(entries) - most
            more = f"And {rest:,} more, which the dashboard lists." if rest > 0 else ""
            return "\n".join(filter(None, [heading, *entries[:most], more]))

        return "\n\n".join(section(*each) for each in self.sections.items())


def compose(
    conn: sa.Connection, settings: Settings, kind: AlertKind, which: sa.ColumnElement[bool]
) -> Message | None:
    """The message for the events that `which` selects; None if all have been retracted."""
    changes = _changes(conn, which)
    failing = _failing_entries(conn, which, ZoneInfo(settings.scheduler_timezone))
    updates = _incident_entries(conn, which)
    parts = {
        _heading(changes): [_change_entry(each, kind, settings.public_url) for each in changes],
        f"{counted(len(failing), 'page')} without a price": failing,
        counted(len(updates), "incident update"): updates,
    }
    parts = {
        heading: [f"• {entry}" for entry in entries]
        for heading, entries in parts.items()
        if entries
    }
    if not parts:
        return None
    if kind is AlertKind.DIGEST:
        sections = {f"{heading}:": entries for heading, entries in parts.items()}
        return Message(f"Pricetrail daily digest: {', '.join(parts)}", sections)
    ((heading, entries),) = parts.items()
    sender = one_line(changes[0].company) if changes else "Pricetrail"
    return Message(f"{sender}: {heading}", {"": entries})


def _changes(conn: sa.Connection, which: sa.ColumnElement[bool]) -> list[Change]:
    """The largest moves first, since a long message is cut short."""
    chosen = price_changes.c.id.in_(sa.select(_event.change_id).where(which))
    return sorted(load_changes(conn, chosen), key=_size, reverse=True)


def _size(change: Change) -> Decimal:
    if change.kind in RISES_AND_CUTS and change.old_amount and change.new_amount is not None:
        return abs(change.new_amount / change.old_amount - 1)
    return Decimal(0)


def _heading(changes: Sequence[Change]) -> str:
    nouns = {each.style.topic if each.kind in RISES_AND_CUTS else "change" for each in changes}
    return counted(len(changes), nouns.pop() if len(nouns) == 1 else "change")


def _change_entry(change: Change, kind: AlertKind, public_url: str | None) -> str:
    company = f"{one_line(change.company)}: " if kind is AlertKind.DIGEST else ""
    lines = [f"{company}{change.clause()}", one_line(change.page_url, _LONGEST_TEXT)]
    if public_url:
        lines.append(f"Before and after: {public_url}/changes/{change.id}")
    return "\n  ".join(lines)


def _failing_entries(
    conn: sa.Connection, which: sa.ColumnElement[bool], zone: ZoneInfo
) -> list[str]:
    item = tracked_items.c
    rows = conn.execute(
        sa.select(COMPANY, PAGE_URL, item.reason, item.outcome, _event.failing_since)
        .select_from(ITEMS.join(alert_events, _event.item_id == item.id))
        .where(which, _event.kind == EventKind.FAILING)
        .distinct()
        .order_by(COMPANY, PAGE_URL)
    )
    return [
        f"{one_line(row.company)}: no price since {day(row.failing_since.astimezone(zone))} "
        f"({one_line(row.reason or row.outcome, _LONGEST_TEXT).rstrip('.')})\n"
        f"  {one_line(row.page_url, _LONGEST_TEXT)}"
        for row in rows
    ]


def _incident_entries(conn: sa.Connection, which: sa.ColumnElement[bool]) -> list[str]:
    rows = conn.execute(
        sa.select(_event.kind, incidents.c.message)
        .join_from(alert_events, incidents, incidents.c.id == _event.incident_id)
        .where(which)
        .group_by(_event.kind, incidents.c.id)
        .order_by(sa.func.min(_event.id))
    )
    return [
        f"{'Opened' if kind is EventKind.INCIDENT_OPENED else 'Resolved'}: "
        f"{one_line(message, _LONGEST_TEXT)}"
        for kind, message in rows
    ]
