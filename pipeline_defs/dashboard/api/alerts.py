"""Alert rules, and the alerts that they raised."""

from http import HTTPStatus
from typing import Annotated

from fastapi import APIRouter, Query

from pipeline_defs.dashboard.backend import Served
from pipeline_defs.dashboard.queries import alerts
from pipeline_defs.dashboard.queries.records import Amount, Body, Id, Page, Paging, Record, missing
from pipeline_defs.db.tables.reporting import Delivery, Trigger
from pipeline_defs.reporting.alerts import rules

router = APIRouter(prefix="/api", tags=["Alerts"])


class NewRule(Body):
    trigger: Trigger
    threshold: str | float | None = None
    """A percentage, a target price or a number of days, as the trigger needs."""
    currency: str | None = None
    """Of a target price. Without it, any."""
    company_id: Id | None = None
    item_id: Id | None = None
    delivery: Delivery = Delivery.AT_ONCE


class Rule(Record):
    id: int | None
    """Null in the default rules, which hold while there is no other."""
    description: str
    trigger: Trigger
    threshold: Amount | None
    currency: str | None
    company_id: int | None
    item_id: int | None
    subject: str | None
    """The company's name or the item's title."""
    delivery: Delivery


class Rules(Record):
    items: list[Rule]


@router.get("/alert-rules")
def list_rules(backend: Served) -> Rules:
    """The rules in force."""
    in_force = backend.db.transact(rules.rules_in_force)
    return Rules(items=[Rule.model_validate(rule) for rule in in_force])


@router.post("/alert-rules")
def add_rule(backend: Served, new: NewRule) -> Rule:
    """Adds a rule for all items, a company or an item. Adding it twice adds one."""
    with backend.db.begin() as conn:
        rule_id = rules.add_rule(conn, backend.db.now(), **dict(new))
        [added] = [rule for rule in rules.list_rules(conn) if rule.id == rule_id]
    return Rule.model_validate(added)


@router.delete("/alert-rules/{rule_id}", status_code=HTTPStatus.NO_CONTENT)
def remove_rule(backend: Served, rule_id: Id) -> None:
    """Removes a rule."""
    if not backend.db.transact(rules.remove_rule, rule_id):
        raise missing("alert rule", rule_id)


@router.get("/alerts")
def list_alerts(backend: Served, paging: Annotated[Paging, Query()]) -> Page[alerts.Alert]:
    """The alerts raised, newest first, and whether each was delivered."""
    return backend.db.transact(alerts.list_alerts, paging)
