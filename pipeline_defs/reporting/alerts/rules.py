"""Stores and validates alert rules: which events are sent, for which items, when and where."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import datetime
from decimal import Decimal, InvalidOperation

import sqlalchemy as sa

from pipeline_defs.clients.notify import ALL
from pipeline_defs.db.locks import Lock, lock_until_commit
from pipeline_defs.db.tables.catalog import tracked_items
from pipeline_defs.db.tables.companies import companies
from pipeline_defs.db.tables.reporting import Delivery, Trigger, alert_rules
from pipeline_defs.reporting.wording import counted, money, one_line
from pipeline_defs.runtime.errors import InputError

TRIGGER_LABELS = {
    Trigger.ANY_CHANGE: "Any change",
    Trigger.PERCENT: "A price moves by a percentage",
    Trigger.TARGET_PRICE: "A price falls to a target",
    Trigger.BACK_IN_STOCK: "Back in stock",
    Trigger.PLANS: "A plan is added, renamed or withdrawn",
    Trigger.RENAMED: "A plan or product is renamed",
    Trigger.TERMS_CHANGED: "A plan's limits or features change",
    Trigger.PAGE_CHANGED: "A pricing page's other text changes",
    Trigger.PRICE_TEST: "A price is being tested",
    Trigger.FAILING: "Checks fail for days",
    Trigger.INCIDENTS: "An incident opens or closes",
}
_THRESHOLDS = {
    Trigger.PERCENT: "a percentage above 0, like 10",
    Trigger.TARGET_PRICE: "a price of 0 or more, like 49.99",
    Trigger.FAILING: "a whole number of days from 1 to 365, like 3",
}
_NUMBER_DIGITS = 15


@dataclass(frozen=True)
class Rule:
    trigger: Trigger
    threshold: Decimal | None = None
    currency: str | None = None
    company_id: int | None = None
    item_id: int | None = None
    group: str | None = None
    delivery: Delivery = Delivery.AT_ONCE
    # The tags of the channels that it sends to. Empty means all channels.
    tags: Sequence[str] = ()
    # These two are None in a default rule.
    id: int | None = None
    created_at: datetime | None = None
    # The name of its company or group, or its item's title; None in a rule for everything.
    subject: str | None = None

    @property
    def description(self) -> str:
        threshold = self.threshold or Decimal(0)
        match self.trigger:
            case Trigger.PERCENT:
                return f"A price moves by {threshold.normalize():f}% or more"
            case Trigger.TARGET_PRICE:
                return f"A price falls to {money(threshold, self.currency)} or less"
            case Trigger.FAILING:
                return f"Checks fail for {counted(int(threshold), 'day')}"
        return TRIGGER_LABELS[self.trigger]


# Each default rule applies until there is a stored rule with one of these triggers.
_REPLACED_BY = {
    Trigger.ANY_CHANGE: frozenset(Trigger) - {Trigger.FAILING, Trigger.INCIDENTS},
    Trigger.INCIDENTS: frozenset({Trigger.INCIDENTS}),
}


def list_rules(conn: sa.Connection) -> list[Rule]:
    """The stored rules, oldest first."""
    subject = sa.func.coalesce(
        alert_rules.c.group, companies.c.name, *tracked_items.c["title", "url"]
    )
    rows = conn.execute(
        sa.select(*(each for each in alert_rules.c if each.name in Rule.__annotations__))
        .add_columns(subject.label("subject"))
        .outerjoin(companies, companies.c.id == alert_rules.c.company_id)
        .outerjoin(tracked_items, tracked_items.c.id == alert_rules.c.item_id)
        .order_by(alert_rules.c.id)
    )
    return [Rule(**row._asdict()) for row in rows]


def rules_in_force(conn: sa.Connection) -> list[Rule]:
    """The stored rules, then the default rules that none of them replaces."""
    stored = list_rules(conn)
    used = {rule.trigger for rule in stored}
    return stored + [Rule(trigger) for trigger, by in _REPLACED_BY.items() if not by & used]


def add_rule(
    conn: sa.Connection,
    now: datetime,
    trigger: Trigger,
    *,
    threshold: Decimal | float | str | None = None,
    currency: str | None = None,
    company_id: int | None = None,
    item_id: int | None = None,
    group: str | None = None,
    delivery: Delivery = Delivery.AT_ONCE,
    tags: Sequence[str] = (),
    known_tags: Collection[str] = (),
) -> int:
    """Validates and stores a rule, and returns its id. Adding a rule twice adds one."""
    values = {
        "trigger": trigger,
        "threshold": _threshold(trigger, threshold),
        "currency": _currency(currency) if trigger is Trigger.TARGET_PRICE else None,
        "company_id": company_id,
        "item_id": item_id,
        "group": _group(conn, group) if group else None,
        "delivery": delivery,
        "tags": _tags(tags, known_tags),
    }
    _check_scope(conn, trigger, company_id, item_id, group)
    lock_until_commit(conn, Lock.ALERT_RULES)
    if delivery != Delivery.OFF:
        # This rule replaces the default anyway, and removing it should bring the default back.
        replaced = [default for default, by in _REPLACED_BY.items() if trigger in by]
        is_off = alert_rules.c.delivery == Delivery.OFF
        conn.execute(alert_rules.delete().where(is_off, alert_rules.c.trigger.in_(replaced)))
    elif company_id or item_id or group or tags or not _can_turn_off(conn, trigger):
        raise InputError("Only a default rule can be turned off, as a whole. Remove any other.")
    same: int | None = conn.scalar(sa.select(alert_rules.c.id).filter_by(**values))
    added = alert_rules.insert().values(**values, created_at=now).returning(alert_rules.c.id)
    return same or conn.execute(added).scalar_one()


def remove_rule(conn: sa.Connection, rule_id: int) -> bool:
    """Whether there was such a rule."""
    return conn.execute(alert_rules.delete().filter_by(id=rule_id)).rowcount > 0


def _can_turn_off(conn: sa.Connection, trigger: Trigger) -> bool:
    its_rules = [rule for rule in rules_in_force(conn) if rule.trigger is trigger]
    return any(rule.id is None or rule.delivery is Delivery.OFF for rule in its_rules)


def _threshold(trigger: Trigger, given: Decimal | float | str | None) -> Decimal | None:
    if trigger not in _THRESHOLDS:
        return None
    text = "" if given is None else one_line(str(given))
    try:
        number = Decimal(text.removesuffix("%") if trigger is Trigger.PERCENT else text)
    except InvalidOperation:
        number = Decimal("NaN")
    if not _fits(trigger, number):
        instead = f", not {text!r}" if text else ""
        raise InputError(f"This rule needs {_THRESHOLDS[trigger]}{instead}.")
    return number


def _fits(trigger: Trigger, number: Decimal) -> bool:
    if not number.is_finite() or abs(number.adjusted()) > _NUMBER_DIGITS:
        return False
    if trigger is Trigger.FAILING:
        return 1 <= number <= 365 and number == int(number)
    return number > 0 if trigger is Trigger.PERCENT else number >= 0


def _currency(given: str | None) -> str | None:
    code = (given or "").strip().upper()
    if code and not re.fullmatch("[A-Z]{3}", code):
        raise InputError(f"{given!r} is not a currency code of three letters, like EUR.")
    return code or None


def _group(conn: sa.Connection, given: str) -> str:
    name = given.strip()
    if not conn.scalar(sa.select(sa.exists().where(companies.c.groups.contains([name])))):
        raise InputError(f"No company is in the group {one_line(name)!r}.")
    return name


def _tags(given: Sequence[str], known: Collection[str]) -> list[str]:
    tags = {tag.strip().lower() for tag in given}
    if not tags <= {ALL, *known}:
        # What was given is not quoted, since it may be a channel's URL.
        raise InputError(
            f"No channel has that tag. Choose from: {', '.join([ALL, *known])}. To tag a channel, "
            "write tag=URL in PRICETRAIL_NOTIFY_URLS."
        )
    return [] if ALL in tags else sorted(tags)


def _check_scope(
    conn: sa.Connection,
    trigger: Trigger,
    company_id: int | None,
    item_id: int | None,
    group: str | None,
) -> None:
    named = sum(scope is not None for scope in (company_id, item_id, group))
    if named > 1:
        raise InputError("A rule is for a group, a company, an item or all. Name at most one.")
    if named and trigger is Trigger.INCIDENTS:
        raise InputError("Incidents concern Pricetrail as a whole. Name no group, company or item.")
    for table, row_id, what in (
        (companies, company_id, "company"),
        (tracked_items, item_id, "item"),
    ):
        if row_id is not None and not conn.scalar(sa.select(table.c.id).filter_by(id=row_id)):
            raise InputError(f"There is no {what} with the id {row_id}.")
