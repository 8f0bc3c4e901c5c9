"""Matches each new change, failing page and incident against the alert rules, exactly once.

Everything that was evaluated gets a row in `alert_events`. A high-water mark of ids would skip a
change whose transaction commits after that of a later one.
"""

from collections.abc import Callable, Sequence
from datetime import datetime, timedelta
from typing import Any

import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import insert

from pipeline_defs.clients.notify import ALL
from pipeline_defs.db.bulk import any_of
from pipeline_defs.db.tables.base import Timestamp
from pipeline_defs.db.tables.catalog import CheckOutcome, ItemKind, ItemState, tracked_items
from pipeline_defs.db.tables.companies import companies
from pipeline_defs.db.tables.reporting import Delivery, EventKind, Trigger, alert_events
from pipeline_defs.db.tables.tracking import ChangeKind, offers, price_changes
from pipeline_defs.db.tables.upkeep import incidents
from pipeline_defs.reporting.alerts.rules import Rule
from pipeline_defs.reporting.change_kinds import KIND_STYLES
from pipeline_defs.reporting.plans import resolve_currency
from pipeline_defs.reporting.prices import CHANGES, ITEMS

# Anything older is no longer news, and is not searched for.
LOOKBACK = timedelta(days=7)

_SOONEST_FIRST = (Delivery.AT_ONCE, Delivery.DIGEST)
_FAILED_CHECKS = (
    CheckOutcome.NEEDS_JS,
    CheckOutcome.BLOCKED,
    CheckOutcome.DISALLOWED,
    CheckOutcome.GONE,
    CheckOutcome.FAILED,
)

Condition = sa.ColumnElement[bool]
_change, _item, _event = price_changes.c, tracked_items.c, alert_events.c


def record_changes(conn: sa.Connection, rules: Sequence[Rule], now: datetime) -> None:
    def fires(rule: Rule) -> Condition:
        is_news = ~_change.is_quiet & _since_made(rule, _change.changed_at)
        in_currency = _is_priced_in(conn, unseen, rule.currency) if rule.currency else sa.true()
        return is_news & _covers(rule) & _change_fits(rule) & in_currency

    # EXCEPT is linear whatever the statistics say; an anti-join planned for a small table is not.
    recent = sa.select(_change.id).where(_change.changed_at >= now - LOOKBACK)
    seen = sa.select(_event.change_id).where(_event.noted_at >= now - LOOKBACK)
    if unseen := conn.scalars(recent.except_(seen)).all():
        found = (
            sa.select(_change.id.label("change_id"), _item.id.label("item_id"))
            .select_from(CHANGES)
            .where(_change.id == any_of(unseen))
        )
        _record(conn, EventKind.CHANGE, _matched(found, rules, fires).order_by("change_id"), now)


def record_failing_items(conn: sa.Connection, rules: Sequence[Rule], now: datetime) -> None:
    """Records one event for each unbroken period without a price."""
    rules = [rule for rule in rules if rule.trigger is Trigger.FAILING]
    if not rules:
        return
    since = sa.func.coalesce(_item.last_priced_at, _item.created_at)
    # Whole dates, since one day's check may come a little earlier than another's.
    days = sa.cast(_item.last_checked_at, sa.Date) - sa.cast(since, sa.Date)

    def fires(rule: Rule) -> Condition:
        return _covers(rule) & (days >= int(rule.threshold or 0))

    lost_price = (_item.outcome == CheckOutcome.NO_PRICE) & _item.last_priced_at.is_not(None)
    found = (
        sa.select(_item.id.label("item_id"), since.label("failing_since"))
        .select_from(ITEMS)
        .where(
            _item.state == ItemState.ACTIVE,
            _item.outcome.in_(_FAILED_CHECKS) | lost_price,
            sa.or_(*map(fires, rules)),
        )
    )
    matched = _matched(found, rules, fires)
    # A rule that waits for more days must still find the period unrecorded.
    wanted = matched.where(matched.selected_columns.delivery.is_not(None))
    _record(conn, EventKind.FAILING, wanted, now)


def record_incidents(conn: sa.Connection, rules: Sequence[Rule], now: datetime) -> None:
    incident = incidents.c
    rules = [rule for rule in rules if rule.trigger is Trigger.INCIDENTS]

    def is_new(kind: EventKind, moment: sa.Column[Any]) -> Condition:
        seen = sa.exists().where(_event.incident_id == incident.id, _event.kind == kind)
        return (moment >= now - LOOKBACK) & ~seen

    opened = sa.select(incident.id.label("incident_id")).where(
        is_new(EventKind.INCIDENT_OPENED, incident.opened_at)
    )
    matched = _matched(opened, rules, lambda rule: _since_made(rule, incident.opened_at))
    _record(conn, EventKind.INCIDENT_OPENED, matched, now)

    # An incident's end goes to the same channels as its start, with the same delivery mode.
    start = alert_events.alias("start")
    closed = sa.select(*start.c["incident_id", "delivery", "tag"]).where(
        start.c.incident_id == incident.id,
        start.c.kind == EventKind.INCIDENT_OPENED,
        is_new(EventKind.INCIDENT_CLOSED, incident.closed_at),
    )
    _record(conn, EventKind.INCIDENT_CLOSED, closed, now)


def _record(conn: sa.Connection, kind: EventKind, found: sa.Select[Any], now: datetime) -> None:
    rows = found.add_columns(
        sa.literal(kind.value).label("kind"), sa.literal(now, Timestamp).label("noted_at")
    )
    noted = insert(alert_events).from_select(rows.selected_columns.keys(), rows)
    conn.execute(noted.on_conflict_do_nothing())


def _matched(
    found: sa.Select[Any], rules: Sequence[Rule], fires: Callable[[Rule], Condition]
) -> sa.Select[Any]:
    """Each event, once for every tag that a rule sends it to, with the soonest delivery mode.

    The row for the tag `all` always exists, as the record that the event was evaluated.
    """
    conditions = [(rule.tags or [ALL], rule.delivery, fires(rule)) for rule in rules]

    def for_tag(tag: str) -> sa.Select[Any]:
        def asked(mode: Delivery) -> Condition:
            its = (met for tags, delivery, met in conditions if tag in tags and delivery is mode)
            return sa.or_(sa.false(), *its)

        delivery = sa.case(*((asked(mode), mode.value) for mode in _SOONEST_FIRST)).label(
            "delivery"
        )
        rows = found.add_columns(delivery, sa.literal(tag).label("tag"))
        return rows if tag == ALL else rows.where(delivery.is_not(None))

    all_tags = {ALL}.union(*(rule.tags for rule in rules))
    return sa.select(sa.union_all(*map(for_tag, sorted(all_tags))).subquery())


def _covers(rule: Rule) -> Condition:
    if rule.item_id is not None:
        return _item.id == rule.item_id
    is_wanted = _item.state != ItemState.EXCLUDED
    if rule.group is not None:
        return is_wanted & companies.c.groups.contains([rule.group])
    return is_wanted if rule.company_id is None else is_wanted & (companies.c.id == rule.company_id)


def _is_priced_in(conn: sa.Connection, change_ids: Sequence[int], code: str) -> Condition:
    """As in the comparison, so that a bare `$` is USD unless the company's currency is set."""
    rows = conn.execute(
        sa.select(_change.id, _change.currency, offers.c.symbol, companies.c.currency)
        .select_from(CHANGES)
        .where(_change.id == any_of(change_ids))
    )
    ids = [change_id for change_id, *written in rows if resolve_currency(*written)[0] == code]
    return _change.id == any_of(ids)


def _since_made(rule: Rule, moment: sa.Column[Any]) -> Condition:
    return sa.true() if rule.created_at is None else moment >= rule.created_at


def _change_fits(rule: Rule) -> Condition:
    kind, old, new = _change.kind, _change.old_amount, _change.new_amount
    kinds = [each for each, style in KIND_STYLES.items() if rule.trigger in style.triggers]
    has_kind = kind.in_(kinds) if kinds else sa.false()
    match rule.trigger:
        case Trigger.ANY_CHANGE:
            return sa.true()
        case Trigger.PERCENT:
            return has_kind & (sa.func.abs(new - old) * 100 >= old * rule.threshold)
        case Trigger.TARGET_PRICE:
            is_news = (kind != ChangeKind.PRICE_DOWN) | (old > rule.threshold)
            return has_kind & is_news & (new <= rule.threshold)
        case Trigger.PLANS:
            return has_kind & ((_item.kind == ItemKind.PRICING) | offers.c.period.is_not(None))
    return has_kind
