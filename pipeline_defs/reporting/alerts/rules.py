"""What users want to hear of."""

import re
from dataclasses import dataclass
from datetime import datetime
from decimal import Decimal, InvalidOperation
from enum import StrEnum
from typing import TypeVar

import sqlalchemy as sa

from pipeline_defs.db.locks import lock_until_commit
from pipeline_defs.db.tables.catalog import tracked_items
from pipeline_defs.db.tables.companies import companies
from pipeline_defs.db.tables.reporting import Delivery, Trigger, alert_rules
from pipeline_defs.errors import InputError
from pipeline_defs.reporting.wording import counted, money, one_line

_Choice = TypeVar("_Choice", bound=StrEnum)

TRIGGER_LABELS = {
    Trigger.ANY_CHANGE: "Any change",
    Trigger.PERCENT: "A price moves by a percentage",
    Trigger.TARGET_PRICE: "A price falls to a target",
    Trigger.BACK_IN_STOCK: "Back in stock",
    Trigger.PLANS: "A plan is added, renamed or withdrawn",
    Trigger.FAILING: "Checks fail for days",
    Trigger.INCIDENTS: "An incident opens or closes",
}
_THRESHOLDS = {
    Trigger.PERCENT: "a percentage above 0, like 10",
    Trigger.TARGET_PRICE: "a price of 0 or more, like 49.99",
    Trigger.FAILING: "a whole number of days from 1 to 365, like 3",
}
_NUMBER_DIGITS = 15
_LARGEST_ID = 2**63 - 1


@dataclass(frozen=True)
class Rule:
    trigger: Trigger
    threshold: Decimal | None = None
    currency: str | None = None
    company_id: int | None = None
    item_id: int | None = None
    delivery: Delivery = Delivery.AT_ONCE
    # These two are None in a default rule.
    id: int | None = None
    created_at: datetime | None = None
    # The company's name or the item's title; None in a rule for everything.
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


DEFAULT_RULES = (Rule(Trigger.ANY_CHANGE), Rule(Trigger.INCIDENTS))


def list_rules(conn: sa.Connection) -> list[Rule]:
    """The stored rules, oldest first."""
    subject = sa.func.coalesce(companies.c.name, tracked_items.c.title, tracked_items.c.url)
    rows = conn.execute(
        sa.select(*(each for each in alert_rules.c if each.name in Rule.__annotations__))
        .add_columns(subject.label("subject"))
        .outerjoin(companies, companies.c.id == alert_rules.c.company_id)
        .outerjoin(tracked_items, tracked_items.c.id == alert_rules.c.item_id)
        .order_by(alert_rules.c.id)
    )
    return [Rule(**row._asdict()) for row in rows]


def rules_in_force(conn: sa.Connection) -> list[Rule]:
    return list_rules(conn) or list(DEFAULT_RULES)


def add_rule(
    conn: sa.Connection,
    now: datetime,
    trigger: str,
    *,
    threshold: Decimal | float | str | None = None,
    currency: str | None = None,
    company_id: int | None = None,
    item_id: int | None = None,
    delivery: str = Delivery.AT_ONCE,
) -> int:
    """Takes a form's values as they come, and returns the id. Adding a rule twice adds one."""
    kind = _choice(Trigger, trigger, "kind of alert")
    values = {
        "trigger": kind,
        "threshold": _threshold(kind, threshold),
        "currency": _currency(currency) if kind is Trigger.TARGET_PRICE else None,
        "company_id": company_id,
        "item_id": item_id,
        "delivery": _choice(Delivery, delivery, "way to deliver alerts"),
    }
    _check_scope(conn, kind, company_id, item_id)
    lock_until_commit(conn, "alert rules")
    same: int | None = conn.scalar(sa.select(alert_rules.c.id).filter_by(**values))
    added = alert_rules.insert().values(**values, created_at=now).returning(alert_rules.c.id)
    return same or conn.execute(added).scalar_one()


def remove_rule(conn: sa.Connection, rule_id: int) -> bool:
    """Whether there was such a rule."""
    removal = alert_rules.delete().where(alert_rules.c.id == rule_id)
    return 0 < rule_id <= _LARGEST_ID and conn.execute(removal).rowcount > 0


def _choice(choices: type[_Choice], value: str, what: str) -> _Choice:
    try:
        return choices(value)
    except ValueError:
        raise InputError(f"{value!r} is no {what}. Choose from: {', '.join(choices)}.") from None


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


def _check_scope(
    conn: sa.Connection, trigger: Trigger, company_id: int | None, item_id: int | None
) -> None:
    if company_id is not None and item_id is not None:
        raise InputError("A rule is for one company, for one item or for all. Name at most one.")
    for table, row_id, what in (
        (companies, company_id, "company"),
        (tracked_items, item_id, "item"),
    ):
        if row_id is None:
            continue
        if trigger is Trigger.INCIDENTS:
            raise InputError(f"Incidents concern Pricetrail as a whole. Leave the {what} out.")
        found = sa.select(table.c.id).where(table.c.id == row_id)
        if not (0 < row_id <= _LARGEST_ID and conn.scalar(found)):
            raise InputError(f"There is no {what} with the id {row_id}.")
