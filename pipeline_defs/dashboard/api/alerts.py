"""The API for alert rules, the channels that they send to, and the alerts that they raised."""

from http import HTTPStatus
from typing import Annotated

from fastapi import APIRouter, Query

from pipeline_defs.clients import notify
from pipeline_defs.dashboard.backend import Served
from pipeline_defs.dashboard.queries import alerts
from pipeline_defs.dashboard.queries.records import Amount, Body, Id, Page, Record, found, missing
from pipeline_defs.db.tables.reporting import (
    IS_UNDELIVERED,
    AlertStatus,
    Delivery,
    Trigger,
    price_alerts,
)
from pipeline_defs.reporting.alerts import outbox, rules
from pipeline_defs.runtime.errors import InputError

router = APIRouter(prefix="/api", tags=["Alerts"])


class NewRule(Body):
    trigger: Trigger
    threshold: str | float | None = None
    """A percentage, a target price or a number of days, as the trigger needs."""
    currency: str | None = None
    """Of a target price. Without it, any."""
    company_id: Id | None = None
    item_id: Id | None = None
    group: str | None = None
    delivery: Delivery = Delivery.AT_ONCE
    """`off` turns off the default rule with this trigger."""
    tags: tuple[str, ...] = ()
    """It sends to the channels with any of these. Without them, to all."""


class Rule(Record):
    id: int | None
    """Null in the default rules, which hold until another replaces them."""
    description: str
    trigger: Trigger
    threshold: Amount | None
    currency: str | None
    company_id: int | None
    item_id: int | None
    group: str | None
    subject: str | None
    """The name of the group or company, or the item's title."""
    delivery: Delivery
    tags: list[str]


class Rules(Record):
    items: list[Rule]


class Channel(Record):
    number: int
    """Its position in PRICETRAIL_NOTIFY_URLS. The URL is a secret."""
    service: str | None
    """Null if Apprise does not understand the URL."""
    tags: list[str]


class Channels(Record):
    items: list[Channel]

    @property
    def tags(self) -> list[str]:
        return sorted({tag for channel in self.items for tag in channel.tags} - {notify.ALL})


class ChannelTest(Record):
    delivered: bool
    error: str | None = None


class Affected(Record):
    alerts: int


@router.get("/alert-rules")
def list_rules(backend: Served) -> Rules:
    """The rules in force."""
    in_force = backend.db.transact(rules.rules_in_force)
    return Rules(items=[Rule.model_validate(rule) for rule in in_force])


@router.post("/alert-rules")
def add_rule(backend: Served, new: NewRule) -> Rule:
    """Adds a rule for all items, a group, a company or an item. Adding it twice adds one."""
    known_tags = list_channels(backend).tags
    with backend.db.begin() as conn:
        rule_id = rules.add_rule(conn, backend.db.now(), **dict(new), known_tags=known_tags)
        [added] = [rule for rule in rules.list_rules(conn) if rule.id == rule_id]
    return Rule.model_validate(added)


@router.delete("/alert-rules/{rule_id}", status_code=HTTPStatus.NO_CONTENT)
def remove_rule(backend: Served, rule_id: Id) -> None:
    """Removes a rule."""
    if not backend.db.transact(rules.remove_rule, rule_id):
        raise missing("alert rule", rule_id)


@router.get("/channels")
def list_channels(backend: Served) -> Channels:
    """The services that alerts can be sent to."""
    channels = notify.list_channels(backend.settings)
    return Channels(items=[Channel.model_validate(channel) for channel in channels])


@router.post("/channels/{number}/test")
def test_channel(backend: Served, number: Id) -> ChannelTest:
    """Sends a test message to one channel, and waits for its answer."""
    numbered = [each for each in notify.list_channels(backend.settings) if each.number == number]
    try:
        found(numbered, "channel", number).send("Pricetrail: a test", "Alerts can reach you here.")
    except notify.NotifyError as error:
        return ChannelTest(delivered=False, error=str(error))
    return ChannelTest(delivered=True)


@router.get("/alerts")
def list_alerts(
    backend: Served, wanted: Annotated[alerts.AlertFilter, Query()]
) -> Page[alerts.Alert]:
    """The alerts raised, newest first, and whether each was delivered."""
    return backend.page_without_folders(backend.db.transact(alerts.list_alerts, wanted))


@router.post("/alerts/resend")
def resend_undelivered(backend: Served) -> Affected:
    """Queues every undelivered alert again."""
    _require_channel(backend)
    return Affected(alerts=backend.db.transact(outbox.resend, IS_UNDELIVERED))


@router.post("/alerts/dismiss")
def dismiss_undelivered(backend: Served) -> Affected:
    """Stops trying to deliver the undelivered alerts. Each can still be sent again."""
    return Affected(alerts=backend.db.transact(outbox.dismiss, IS_UNDELIVERED))


@router.post("/alerts/{alert_id}/resend")
def resend_alert(backend: Served, alert_id: Id) -> Affected:
    """Queues an alert again, for the channels that have not accepted it."""
    with backend.db.begin() as conn:
        status = alerts.lock_alert(conn, alert_id).status
        if status in (AlertStatus.SENT, AlertStatus.RETRACTED):
            raise InputError(f"That alert was {status}, so there is nothing left to send.")
        _require_channel(backend)
        return Affected(alerts=outbox.resend(conn, price_alerts.c.id == alert_id))


@router.post("/alerts/{alert_id}/dismiss")
def dismiss_alert(backend: Served, alert_id: Id) -> Affected:
    """Stops trying to deliver an alert, if it is undelivered."""
    with backend.db.begin() as conn:
        alerts.lock_alert(conn, alert_id)
        return Affected(
            alerts=outbox.dismiss(conn, IS_UNDELIVERED & (price_alerts.c.id == alert_id))
        )


def _require_channel(backend: Served) -> None:
    if backend.settings.notify_urls is None:
        raise InputError("There is no channel to send to. Set PRICETRAIL_NOTIFY_URLS.")
