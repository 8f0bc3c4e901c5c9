"""Alert rules, and the alerts that they raised."""

from typing import Annotated

from fastapi import APIRouter, Form, Query, Request, Response
from pydantic import Field

from pipeline_defs.dashboard.api import alerts as api
from pipeline_defs.dashboard.api.items import get_item
from pipeline_defs.dashboard.backend import Served
from pipeline_defs.dashboard.notices import Notice, go_back
from pipeline_defs.dashboard.queries.companies import company_name
from pipeline_defs.dashboard.queries.records import Id, Paging
from pipeline_defs.dashboard.rendering import render
from pipeline_defs.dashboard.wording import page_name
from pipeline_defs.db.tables.reporting import Trigger
from pipeline_defs.reporting.alerts.rules import TRIGGER_LABELS

router = APIRouter()


class _AlertsView(Paging):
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
        can_notify=backend.settings.notify_urls is not None,
    )


@router.post("/alert-rules")
def add_rule(request: Request, backend: Served, new: Annotated[api.NewRule, Form()]) -> Response:
    rule = api.add_rule(backend, new)
    return go_back(request, Notice(f"Rule added: {rule.description}."))


@router.post("/alert-rules/{rule_id}/remove")
def remove_rule(request: Request, backend: Served, rule_id: Id) -> Response:
    api.remove_rule(backend, rule_id)
    return go_back(request, Notice("The rule is removed."))


def _subject(backend: Served, wanted: _AlertsView) -> str | None:
    if wanted.item:
        item = get_item(backend, wanted.item)
        return page_name(item.title, item.page_url, item.company)
    return backend.db.transact(company_name, wanted.company) if wanted.company else None
