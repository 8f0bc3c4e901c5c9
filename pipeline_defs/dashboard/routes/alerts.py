"""The Alerts page and its API: alert rules, notification channels, and the alerts raised."""

from datetime import datetime
from http import HTTPStatus

import sqlalchemy as sa
from fastapi import Response

from pipeline_defs.clients import notify
from pipeline_defs.dashboard.routes.companies import list_groups
from pipeline_defs.dashboard.routes.items import get_item, item_name
from pipeline_defs.dashboard.web.context import Context
from pipeline_defs.dashboard.web.pages import PageRouter, go_back, render
from pipeline_defs.dashboard.web.records import (
    Amount,
    FromQuery,
    Id,
    Listed,
    Paged,
    PageSize,
    Paging,
    Record,
    RequestBody,
    api_router,
    fetch_page,
    first_or_404,
    get_or_404,
    not_found,
)
from pipeline_defs.db.tables.companies import companies
from pipeline_defs.db.tables.reporting import (
    IS_UNDELIVERED,
    AlertKind,
    AlertStatus,
    Delivery,
    Trigger,
    price_alerts,
)
from pipeline_defs.reporting.alerts import outbox, rules
from pipeline_defs.reporting.alerts.rules import TRIGGER_LABELS
from pipeline_defs.reporting.wording import counted
from pipeline_defs.runtime.errors import InputError

api, pages = api_router("Alerts"), PageRouter()


class NewRule(RequestBody):
    trigger: Trigger
    threshold: str | float | None = None
    """A percentage, a target price or a number of days, as the trigger needs."""
    currency: str | None = None
    """The currency of a target price. If omitted, any currency matches."""
    company_id: Id | None = None
    item_id: Id | None = None
    group: str | None = None
    delivery: Delivery = Delivery.AT_ONCE
    """`off` turns off the default rule with this trigger."""
    tags: tuple[str, ...] = ()
    """The rule sends to the channels with any of these tags. If omitted, to all channels."""


class RuleRecord(Record):
    id: int | None
    """Null in the default rules, which apply until another replaces them."""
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


class ChannelRecord(Record):
    number: int
    """Its position in PRICETRAIL_NOTIFY_URLS. The URL is a secret."""
    service: str | None
    """Null if Apprise does not understand the URL."""
    tags: list[str]


class ChannelTest(Record):
    delivered: bool
    error: str | None = None


class Affected(Record):
    alerts: int


class AlertRecord(Record):
    id: int
    kind: AlertKind
    title: str
    body: str
    status: AlertStatus
    """`recorded` means that there was no notification URL to send it to."""
    error: str | None
    tags: list[str]
    """The tags of the channels that it is sent to. `all` is every channel."""
    created_at: datetime
    sent_at: datetime | None


class AlertFilter(Paging):
    undelivered: bool = False
    """Only those that are `retrying` or `failed`."""


class _AlertsView(AlertFilter):
    """`company` or `item` is what a new rule will be for."""

    per_page: PageSize = 20
    company: Id | None = None
    item: Id | None = None


@api.get("/alert-rules")
def list_rules(ctx: Context) -> Listed[RuleRecord]:
    """The rules in force."""
    in_force = ctx.db.transact(rules.rules_in_force)
    return Listed(items=[RuleRecord.model_validate(rule) for rule in in_force])


def _rule_notice(rule: RuleRecord) -> str:
    return f"{'Turned off' if rule.delivery is Delivery.OFF else 'Rule added'}: {rule.description}."


@api.post("/alert-rules")
@pages.form("/alert-rules", _rule_notice)
def add_rule(ctx: Context, new: NewRule) -> RuleRecord:
    """Adds a rule for all items, a group, a company or an item. Adding it twice adds one."""
    with ctx.db.begin() as conn:
        rule_id = rules.add_rule(conn, ctx.db.now(), **dict(new), known_tags=_channel_tags(ctx))
        [added] = [rule for rule in rules.list_rules(conn) if rule.id == rule_id]
    return RuleRecord.model_validate(added)


@api.delete("/alert-rules/{rule_id}", status_code=HTTPStatus.NO_CONTENT)
@pages.form("/alert-rules/{rule_id}/remove", "The rules are updated.")
def remove_rule(ctx: Context, rule_id: Id) -> None:
    """Removes a rule."""
    if not ctx.db.transact(rules.remove_rule, rule_id):
        raise not_found("alert rule", rule_id)


@api.get("/channels")
def list_channels(ctx: Context) -> Listed[ChannelRecord]:
    """The services that alerts can be sent to."""
    channels = notify.list_channels(ctx.settings)
    return Listed(items=[ChannelRecord.model_validate(channel) for channel in channels])


@api.post("/channels/{number}/test")
def test_channel(ctx: Context, number: Id) -> ChannelTest:
    """Sends a test message to one channel, and waits for its answer."""
    numbered = [each for each in notify.list_channels(ctx.settings) if each.number == number]
    try:
        first_or_404(numbered, "channel", number).send(
            "Pricetrail: a test", "Alerts can reach you here."
        )
    except notify.NotifyError as error:
        return ChannelTest(delivered=False, error=str(error))
    return ChannelTest(delivered=True)


@pages.post("/channels/{number}/test")
def test_channel_form(ctx: Context, number: Id) -> Response:
    result = test_channel(ctx, number)
    text = result.error or f"Channel {number} accepted the test message."
    return go_back(ctx, text, is_error=not result.delivered)


@api.get("/alerts")
def list_alerts(ctx: Context, wanted: FromQuery[AlertFilter]) -> Paged[AlertRecord]:
    """The alerts raised, newest first, and whether each was delivered."""
    query = sa.select(price_alerts).order_by(price_alerts.c.id.desc())
    if wanted.undelivered:
        query = query.where(IS_UNDELIVERED)
    return ctx.redacted(ctx.db.transact(fetch_page, AlertRecord, query, wanted))


def _queued_notice(result: Affected) -> str:
    return f"Queued {counted(result.alerts, 'alert')} for sending."


def _dismissed_notice(result: Affected) -> str:
    return f"Dismissed {counted(result.alerts, 'alert')}."


@api.post("/alerts/resend")
@pages.form("/alerts/resend", _queued_notice)
def resend_undelivered(ctx: Context) -> Affected:
    """Queues every undelivered alert again."""
    _require_channel(ctx)
    return Affected(alerts=ctx.db.transact(outbox.resend, IS_UNDELIVERED))


@api.post("/alerts/dismiss")
@pages.form("/alerts/dismiss", _dismissed_notice)
def dismiss_undelivered(ctx: Context) -> Affected:
    """Stops trying to deliver the undelivered alerts. Each can still be sent again."""
    return Affected(alerts=ctx.db.transact(outbox.dismiss, IS_UNDELIVERED))


@api.post("/alerts/{alert_id}/resend")
@pages.form("/alerts/{alert_id}/resend", _queued_notice)
def resend_alert(ctx: Context, alert_id: Id) -> Affected:
    """Queues an alert again, for the channels that have not accepted it."""
    is_this = price_alerts.c.id == alert_id
    with ctx.begin_for(price_alerts, alert_id) as conn:
        status = conn.scalar(sa.select(price_alerts.c.status).where(is_this).with_for_update())
        if status in (AlertStatus.SENT, AlertStatus.RETRACTED):
            raise InputError(f"That alert was {status}, so there is nothing left to send.")
        _require_channel(ctx)
        return Affected(alerts=outbox.resend(conn, is_this))


@api.post("/alerts/{alert_id}/dismiss")
@pages.form("/alerts/{alert_id}/dismiss", _dismissed_notice)
def dismiss_alert(ctx: Context, alert_id: Id) -> Affected:
    """Stops trying to deliver an alert, if it is undelivered."""
    is_this = price_alerts.c.id == alert_id
    with ctx.begin_for(price_alerts, alert_id) as conn:
        return Affected(alerts=outbox.dismiss(conn, IS_UNDELIVERED & is_this))


@pages.get("/alerts")
def alerts_page(ctx: Context, wanted: FromQuery[_AlertsView]) -> Response:
    subject = None
    if wanted.item:
        subject = item_name(get_item(ctx, wanted.item))
    elif wanted.company:
        subject = ctx.db.transact(get_or_404, companies.c.name, wanted.company)
    triggers = [
        (trigger, text)
        for trigger, text in TRIGGER_LABELS.items()
        if not (subject and trigger is Trigger.INCIDENTS)
    ]
    return render(
        ctx,
        "alerts.html",
        rules=list_rules(ctx).items,
        alerts=list_alerts(ctx, wanted),
        wanted=wanted,
        subject=subject,
        triggers=triggers,
        groups=ctx.db.transact(list_groups),
        channels=list_channels(ctx),
        tags=_channel_tags(ctx),
        undelivered=list_alerts(ctx, AlertFilter(undelivered=True, per_page=1)).total,
    )


def _channel_tags(ctx: Context) -> list[str]:
    tags = {tag for channel in list_channels(ctx).items for tag in channel.tags}
    return sorted(tags - {notify.ALL})


def _require_channel(ctx: Context) -> None:
    if ctx.settings.notify_urls is None:
        raise InputError("There is no channel to send to. Set PRICETRAIL_NOTIFY_URLS.")
