"""Fills the templates."""

from functools import cache, partial
from http import HTTPStatus
from typing import Any
from urllib.parse import urlencode
from zoneinfo import ZoneInfo

import jinja2
from starlette.requests import Request
from starlette.responses import HTMLResponse

from pipeline_defs.dashboard import charts, formats, wording
from pipeline_defs.dashboard.backend import backend_of
from pipeline_defs.dashboard.notices import NOTICE_COOKIE, Notice, waiting_notice
from pipeline_defs.reporting.change_kinds import KIND_STYLES
from pipeline_defs.reporting.outcomes import Mend
from pipeline_defs.reporting.plans import group_into_plans, per_month, rounded
from pipeline_defs.reporting.wording import counted, excerpts, percent, percent_change, price_tag


def render(
    request: Request,
    template: str,
    *,
    status: HTTPStatus = HTTPStatus.OK,
    is_fragment: bool = False,
    **values: Any,
) -> HTMLResponse:
    """A whole page shows the waiting notice, and uses it up."""
    backend = backend_of(request)
    settings = backend.settings
    notice = None if is_fragment else waiting_notice(request)
    shared = {
        "path": request.scope["path"],
        "is_admitted": request.state.role is not None,
        "is_owner": backend.is_owner,
        "has_token": settings.token is not None,
        "is_demo": settings.demo,
        "dagster_url": settings.dagster_public_url or settings.dagster_url,
        "calendar": formats.Calendar(backend.db.now(), ZoneInfo(settings.scheduler_timezone)),
        "notice": notice,
        "typed": partial(_typed, notice),
        "address_with": partial(_address_with, request),
    }
    response = HTMLResponse(_templates().get_template(template).render(shared | values), status)
    if notice:
        response.delete_cookie(NOTICE_COOKIE)
    return response


def _typed(notice: Notice | None, action: str, name: str) -> str:
    """What a field held when its form was refused."""
    return notice.typed.get(name, "") if notice and notice.action == action else ""


def _address_with(request: Request, **changes: object) -> str:
    """This page's address with some parameters changed. Any change leads back to page 1."""
    parameters = {**request.query_params, "page": None, **changes}
    kept = {name: value for name, value in parameters.items() if value not in (None, "")}
    return f"{request.scope['path']}?{urlencode(kept)}".rstrip("?")


@cache
def _templates() -> jinja2.Environment:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("pipeline_defs.dashboard"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        auto_reload=False,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters.update(
        choices=wording.choices,
        cited=formats.cited,
        counted=counted,
        duration=formats.duration,
        highlighted=formats.highlighted,
        label=wording.label,
        money=price_tag,
        prose=formats.prose,
        short_url=formats.short_url,
        source_name=wording.source_name,
        terms=wording.terms,
        tone=wording.tone,
    )
    templates.globals.update(
        Mend=Mend,
        excerpts=excerpts,
        group_into_plans=group_into_plans,
        page_name=wording.page_name,
        per_month=per_month,
        percent=percent,
        percent_change=percent_change,
        KIND_STYLES=KIND_STYLES,
        rounded=rounded,
        sparkline=charts.sparkline,
        zip=zip,
    )
    templates.tests["web_address"] = formats.is_web_address
    return templates
