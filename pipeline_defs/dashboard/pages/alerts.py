"""The Alerts page: rules, channels, and the alerts that were raised."""

from typing import Annotated

from fastapi import APIRouter, Form, Query, Request, Response
from pydantic import Field

from pipeline_defs.dashboard.api import alerts as api
from pipeline_defs.dashboard.api.items import get_item
from pipeline_defs.dashboard.backend import Served
from pipeline_defs.dashboard.notices import Notice, go_back
from pipeline_defs.dashboard.queries.alerts import AlertFilter
from pipeline_defs.dashboard.queries.companies import company_name, list_groups
from pipeline_defs.dashboard.queries.records import Id
from pipeline_defs.dashboard.rendering import render
from pipeline_defs.dashboard.wording import page_name
from pipeline_defs.db.tables.reporting import Delivery, Trigger
from pipeline_defs.reporting.alerts.rules import TRIGGER_LABELS
from pipeline_defs.reporting.wording import counted

router = APIRouter()


class _AlertsView(AlertFilter):
    """`company` or `item` is what a new rule will be for."""

    per_page: int = Field(default=20, ge=1, le=500)
    company: Id | None = None
    item: Id | None = None


@router.get("/alerts")
def alerts(request: Request, backend: Served, wanted: Annotated[_AlertsView, Query()]) -> Response:
    subject = _subject(backend, wanted)
    triggers = [
        (trigger, text)
        for trigger, text in TRIGGER_LABELS.items()
        if not (subject and trigger is Trigger.INCIDENTS)
    ]
    return render(
        request,
        "alerts.html",
        rules=api.list_rules(backend).items,
        alerts=api.list_alerts(backend, wanted),
        wanted=wanted,
        subject=subject,
        triggers=triggers,
        groups=backend.db.transact(list_groups),
        channels=api.list_channels(backend),
        undelivered=api.list_alerts(backend, AlertFilter(undelivered=True, per_page=1)).total,
    )


@router.post("/alert-rules")
def add_rule(request: Request, backend: Served, new: Annotated[api.NewRule, Form()]) -> Response:
    rule = api.add_rule(backend, new)
    done = "Turned off" if rule.delivery is Delivery.OFF else "Rule added"
    return go_back(request, Notice(f"{done}: {rule.description}."))


@router.post("/alert-rules/{rule_id}/remove")
def remove_rule(request: Request, backend: Served, rule_id: Id) -> Response:
    api.remove_rule(backend, rule_id)
    return go_back(request, Notice("The rules are changed."))


@router.post("/channels/{number}/test")
def test_channel(request: Request, backend: Served, number: Id) -> Response:
    result = api.test_channel(backend, number)
    text = result.error or f"Channel {number} accepted the test message."
    return go_back(request, Notice(text, is_error=not result.delivered))


@router.post("/alerts/resend")
def resend_undelivered(request: Request, backend: Served) -> Response:
    return go_back(request, _queued(api.resend_undelivered(backend)))


@router.post("/alerts/dismiss")
def dismiss_undelivered(request: Request, backend: Served) -> Response:
    return go_back(request, _dismissed(api.dismiss_undelivered(backend)))


@router.post("/alerts/{alert_id}/resend")
def resend_alert(request: Request, backend: Served, alert_id: Id) -> Response:
    return go_back(request, _queued(api.resend_alert(backend, alert_id)))


@router.post("/alerts/{alert_id}/dismiss")
def dismiss_alert(request: Request, backend: Served, alert_id: Id) -> Response:
    return go_back(request, _dismissed(api.dismiss_alert(backend, alert_id)))


def _queued(result: api.Affected) -> Notice:
    return Notice(f"Queued {counted(result.alerts, 'alert')} for sending.")


def _dismissed(result: api.Affected) -> Notice:
    return Notice(f"Dismissed {counted(result.alerts, 'alert')}.")


def _subject(backend: Served, wanted: _AlertsView) -> str | None:
    if wanted.item:
        item = get_item(backend, wanted.item)
        return page_name(item.title, item.page_url, item.company)
    return backend.db.transact(company_name, wanted.company) if wanted.company else None
