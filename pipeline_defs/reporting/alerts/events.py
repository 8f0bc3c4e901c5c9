"""Holds each new event against the rules, once.

What has been looked at is recorded row by row. A mark of the highest id seen would skip a change
whose transaction commits after that of a later one.
"""

from collections.abc import Callable, Sequence
from datetime import datetime, timedelta
from typing import Any

import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import insert

from pipeline_defs.db.arrays import any_of
from pipeline_defs.db.tables.base import Timestamp
from pipeline_defs.db.tables.catalog import CheckOutcome, ItemKind, ItemState, tracked_items
from pipeline_defs.db.tables.companies import companies
from pipeline_defs.db.tables.reporting import Delivery, EventKind, Trigger, alert_events
from pipeline_defs.db.tables.tracking import ChangeKind, offers, price_changes
from pipeline_defs.db.tables.upkeep import incidents
from pipeline_defs.reporting.alerts.rules import Rule
from pipeline_defs.reporting.prices import CHANGES, ITEMS

# Anything older is no longer news, and is not searched for.
LOOKBACK = timedelta(days=7)

_FAILED_CHECKS = (
    CheckOutcome.NEEDS_JS,
    CheckOutcome.BLOCKED,
    CheckOutcome.DISALLOWED,
    CheckOutcome.GONE,
    CheckOutcome.FAILED,
)

Condition = sa.ColumnElement[bool]
_change, _item, _event = price_changes.c, tracked_items.c, alert_events.c


def is_among(column: sa.Column[Any], ids: Sequence[int]) -> Condition:
    return column == any_of(ids)


def note_changes(conn: sa.Connection, rules: Sequence[Rule], now: datetime) -> None:
    def fires(rule: Rule) -> Condition:
        is_news = ~_change.is_quiet & _since_made(rule, _change.changed_at)
        return is_news & _covers(rule) & _change_fits(rule)

    # EXCEPT is linear whatever the statistics say; an anti-join planned for a small table is not.
    recent = sa.select(_change.id).where(_change.changed_at >= now - LOOKBACK)
    seen = sa.select(_event.change_id).where(_event.noted_at >= now - LOOKBACK)
    if unseen := conn.scalars(recent.except_(seen)).all():
        found = (
            sa.select(
                _change.id.label("change_id"), _item.id.label("item_id"), _delivery(rules, fires)
            )
            .select_from(CHANGES)
            .where(is_among(_change.id, unseen))
            .order_by(_change.id)
        )
        _note(conn, EventKind.CHANGE, found, now)


def note_failing_items(conn: sa.Connection, rules: Sequence[Rule], now: datetime) -> None:
    """One event for each spell without a price."""
    rules = [rule for rule in rules if rule.trigger is Trigger.FAILING]
    if not rules:
        return
    since = sa.func.coalesce(_item.last_priced_at, _item.created_at)
    # Whole dates, since one day's check may come a little earlier than another's.
    days = sa.cast(_item.last_checked_at, sa.Date) - sa.cast(since, sa.Date)
    delivery = _delivery(rules, lambda rule: _covers(rule) & (days >= int(rule.threshold or 0)))
    lost_price = (_item.outcome == CheckOutcome.NO_PRICE) & _item.last_priced_at.is_not(None)
    found = (
        sa.select(_item.id.label("item_id"), since.label("failing_since"), delivery)
        .select_from(ITEMS)
        .where(
            _item.state == ItemState.ACTIVE,
            _item.outcome.in_(_FAILED_CHECKS) | lost_price,
            delivery.is_not(None),
        )
    )
    _note(conn, EventKind.FAILING, found, now)


def note_incidents(conn: sa.Connection, rules: Sequence[Rule], now: datetime) -> None:
    incident = incidents.c
    rules = [rule for rule in rules if rule.trigger is Trigger.INCIDENTS]

    def is_new(kind: EventKind, moment: sa.Column[Any]) -> Condition:
        seen = sa.exists().where(_event.incident_id == incident.id, _event.kind == kind)
        return (moment >= now - LOOKBACK) & ~seen

    delivery = _delivery(rules, lambda rule: _since_made(rule, incident.opened_at))
    opened = sa.select(incident.id.label("incident_id"), delivery).where(
        is_new(EventKind.INCIDENT_OPENED, incident.opened_at)
    )
    _note(conn, EventKind.INCIDENT_OPENED, opened, now)

    # Whoever heard of its start hears of its end, in the same way.
    start = alert_events.alias("start")
    closed = sa.select(start.c.incident_id, start.c.delivery).where(
        start.c.incident_id == incident.id,
        start.c.kind == EventKind.INCIDENT_OPENED,
        is_new(EventKind.INCIDENT_CLOSED, incident.closed_at),
    )
    _note(conn, EventKind.INCIDENT_CLOSED, closed, now)


def _note(conn: sa.Connection, kind: EventKind, found: sa.Select[Any], now: datetime) -> None:
    rows = found.add_columns(
        sa.literal(kind.value).label("kind"), sa.literal(now, Timestamp).label("noted_at")
    )
    noted = insert(alert_events).from_select(rows.selected_columns.keys(), rows)
    conn.execute(noted.on_conflict_do_nothing())


def _delivery(rules: Sequence[Rule], fires: Callable[[Rule], Condition]) -> sa.Label[Any]:
    """An event that several rules ask for is told once, in the quickest of their ways."""
    ways = [
        (sa.or_(sa.false(), *(fires(rule) for rule in rules if rule.delivery is way)), way.value)
        for way in Delivery
    ]
    return sa.case(*ways).label("delivery")


def _covers(rule: Rule) -> Condition:
    if rule.item_id is not None:
        return _item.id == rule.item_id
    is_wanted = _item.state != ItemState.EXCLUDED
    return is_wanted if rule.company_id is None else is_wanted & (companies.c.id == rule.company_id)


def _since_made(rule: Rule, moment: sa.Column[Any]) -> Condition:
    return sa.true() if rule.created_at is None else moment >= rule.created_at


def _change_fits(rule: Rule) -> Condition:
    kind, old, new = _change.kind, _change.old_amount, _change.new_amount
    match rule.trigger:
        case Trigger.ANY_CHANGE:
            return sa.true()
        case Trigger.PERCENT:
            is_move = kind.in_([ChangeKind.PRICE_UP, ChangeKind.PRICE_DOWN])
            return is_move & (sa.func.abs(new - old) * 100 >= old * rule.threshold)
        case Trigger.TARGET_PRICE:
            crosses = (kind == ChangeKind.PRICE_DOWN) & (old > rule.threshold)
            arrives = crosses | kind.in_([ChangeKind.OFFER_ADDED, ChangeKind.BACK_IN_STOCK])
            in_currency = _change.currency == rule.currency if rule.currency else sa.true()
            return arrives & (new <= rule.threshold) & in_currency
        case Trigger.BACK_IN_STOCK:
            return kind == ChangeKind.BACK_IN_STOCK
        case Trigger.PLANS:
            is_plan = (_item.kind == ItemKind.PRICING) | offers.c.period.is_not(None)
            return is_plan & kind.in_(
                [ChangeKind.OFFER_ADDED, ChangeKind.OFFER_WITHDRAWN, ChangeKind.RENAMED]
            )
        case Trigger.FAILING | Trigger.INCIDENTS:
            return sa.false()
