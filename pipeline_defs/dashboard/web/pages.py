"""Renders HTML pages, and answers their forms with a redirect and a one-time notice."""

import inspect
import json
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache, partial
from http import HTTPStatus
from typing import Annotated, Any, TypeVar
from urllib.parse import quote, unquote, urlencode
from zoneinfo import ZoneInfo

import jinja2
from fastapi import APIRouter, Depends, Form, Request, Response
from fastapi.responses import HTMLResponse, RedirectResponse
from pydantic import TypeAdapter

from pipeline_defs.dashboard.web import charts, formats
from pipeline_defs.dashboard.web.context import RequestContext
from pipeline_defs.dashboard.web.records import RequestBody
from pipeline_defs.reporting.change_kinds import KIND_STYLES
from pipeline_defs.reporting.outcomes import Mend
from pipeline_defs.reporting.plans import group_into_plans, per_month, rounded
from pipeline_defs.reporting.wording import counted, excerpts, percent, percent_change, price_tag

NOTICE_COOKIE = "pricetrail_notice"

_LONGEST_NOTICE = 400
# Browsers drop a cookie of more than 4,096 bytes.
_LONGEST_COOKIE = 3800
_NOTICE_FIELDS = TypeAdapter(tuple[str, bool, str, dict[str, str]])
_T = TypeVar("_T")
_Action = TypeVar("_Action", bound=Callable[..., Any])
# `FromForm[Model]` fills a model from a submitted form.
FromForm = Annotated[_T, Form()]


@dataclass(frozen=True)
class _Notice:
    """The result of a form, which a cookie carries to the next page."""

    text: str
    is_error: bool = False
    # Of a refused form: where it was sent and what was typed, so that nobody types it twice.
    action: str = ""
    typed: dict[str, str] = field(default_factory=dict)


async def remember_form(request: Request) -> None:
    """Keeps a form's fields for the error handler, which can no longer read the body."""
    if request.method == "POST":
        form = await request.form()
        # Checkboxes may share a name.
        request.state.typed = {
            name: ",".join(text for text in form.getlist(name) if isinstance(text, str))
            for name in form
        }


class PageRouter(APIRouter):
    """A router for HTML pages and their forms, which the API reference leaves out."""

    def __init__(self) -> None:
        super().__init__(include_in_schema=False, dependencies=[Depends(remember_form)])

    def form(self, path: str, notice: str | Callable[[Any], str]) -> Callable[[_Action], _Action]:
        """Serves a function, usually an API route, as the target of a form.

        Its `RequestBody` is read from the form. The browser then goes back to the form's page,
        which shows `notice`: a text, or a function of the result.
        """

        def register(action: _Action) -> _Action:
            def submit(ctx: RequestContext, **arguments: object) -> Response:
                result = action(ctx, **arguments)
                return go_back(ctx, notice if isinstance(notice, str) else notice(result))

            parameters = [_from_form(p) for p in inspect.signature(action).parameters.values()]
            submit.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
            self.post(path)(submit)
            return action

        return register


def _from_form(parameter: inspect.Parameter) -> inspect.Parameter:
    kind = parameter.annotation
    is_body = inspect.isclass(kind) and issubclass(kind, RequestBody)
    return parameter.replace(annotation=Annotated[kind, Form()]) if is_body else parameter


def go_back(ctx: RequestContext, text: str, *, is_error: bool = False) -> Response:
    """Redirects to the page that the form was on."""
    request = ctx.request
    path = "/" + request.headers.get("referer", "").partition("://")[2].partition("/")[2]
    if not is_error:
        return go_to(path, text)
    refused = _Notice(text, True, request.url.path, getattr(request.state, "typed", {}))
    return _with_notice(go_to(path), refused)


def go_to(path: str, text: str | None = None) -> Response:
    """Redirects only within the dashboard: a browser reads `//host` and `/\\host` as a site."""
    is_ours = path.startswith("/") and path[1:2] not in ("/", "\\") and path.isprintable()
    response = RedirectResponse(path if is_ours else "/", HTTPStatus.SEE_OTHER)
    return _with_notice(response, _Notice(text)) if text else response


def _with_notice(response: Response, notice: _Notice) -> Response:
    for typed in (notice.typed, {}):
        fields = [notice.text[:_LONGEST_NOTICE], notice.is_error, notice.action, typed]
        cookie = quote(json.dumps(fields, ensure_ascii=False), safe="", errors="replace")
        if len(cookie) <= _LONGEST_COOKIE:
            break
    response.set_cookie(NOTICE_COOKIE, cookie, max_age=60, httponly=True)
    return response


def _notice_in(request: Request) -> _Notice | None:
    try:
        return _Notice(*_NOTICE_FIELDS.validate_json(unquote(request.cookies[NOTICE_COOKIE])))
    except (KeyError, ValueError):
        return None


def render(
    ctx: RequestContext,
    template: str,
    *,
    status: HTTPStatus = HTTPStatus.OK,
    is_fragment: bool = False,
    **values: Any,
) -> HTMLResponse:
    """Fills a template. A whole page also shows the pending notice, and clears it."""
    request, settings = ctx.request, ctx.settings
    notice = None if is_fragment else _notice_in(request)
    shared = {
        "path": request.scope["path"],
        "is_signed_in": request.state.role is not None,
        "is_owner": ctx.is_owner,
        "has_token": settings.token is not None,
        "is_demo": settings.demo,
        "dagster_url": settings.dagster_public_url or settings.dagster_url,
        "calendar": formats.LocalCalendar(ctx.db.now(), ZoneInfo(settings.scheduler_timezone)),
        "notice": notice,
        "typed": partial(_typed, notice),
        "address_with": partial(_address_with, request),
    }
    response = HTMLResponse(_templates().get_template(template).render(shared | values), status)
    if notice:
        response.delete_cookie(NOTICE_COOKIE)
    return response


def _typed(notice: _Notice | None, action: str, name: str) -> str:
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
        choices=formats.choices,
        cited=formats.cited,
        counted=counted,
        duration=formats.duration,
        highlighted=formats.highlighted,
        label=formats.label,
        money=price_tag,
        prose=formats.prose,
        short_url=formats.short_url,
        source_name=formats.source_name,
        terms=formats.terms,
        tone=formats.tone,
    )
    templates.globals.update(
        KIND_STYLES=KIND_STYLES,
        Mend=Mend,
        excerpts=excerpts,
        group_into_plans=group_into_plans,
        page_name=formats.page_name,
        per_month=per_month,
        percent=percent,
        percent_change=percent_change,
        rounded=rounded,
        sparkline=charts.sparkline,
        zip=zip,
    )
    templates.tests["web_address"] = formats.is_web_address
    return templates
