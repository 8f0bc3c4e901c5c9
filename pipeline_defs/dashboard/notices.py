"""After a form, the browser goes back to where it was, with a notice of what came of it."""

import json
from dataclasses import dataclass, field
from http import HTTPStatus
from urllib.parse import quote, unquote

from pydantic import TypeAdapter
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response

NOTICE_COOKIE = "pricetrail_notice"

_LONGEST_TEXT = 400
# Browsers drop a cookie of more than 4,096 bytes.
_LONGEST_COOKIE = 3800
_FIELDS = TypeAdapter(tuple[str, bool, str, dict[str, str]])


@dataclass(frozen=True)
class Notice:
    text: str
    is_error: bool = False
    # Of a refused form: where it was sent and what was typed, so that nobody types it twice.
    action: str = ""
    typed: dict[str, str] = field(default_factory=dict)


async def remember_form(request: Request) -> None:
    """A dependency of the pages. By the time of a refusal, the body can no longer be read."""
    if request.method == "POST":
        form = await request.form()
        # Checkboxes may share a name.
        request.state.typed = {
            name: ",".join(text for text in form.getlist(name) if isinstance(text, str))
            for name in form
        }


def go_back(request: Request, notice: Notice) -> Response:
    place = "/" + request.headers.get("referer", "").partition("://")[2].partition("/")[2]
    if notice.is_error:
        typed = getattr(request.state, "typed", {})
        notice = Notice(notice.text, True, request.url.path, typed)
    return go_to(place, notice)


def go_to(place: str, notice: Notice | None = None) -> Response:
    """Only ever to a path of ours: a browser reads `//host` and `/\\host` as another site."""
    is_ours = place.startswith("/") and place[1:2] not in ("/", "\\") and place.isprintable()
    response = RedirectResponse(place if is_ours else "/", HTTPStatus.SEE_OTHER)
    if notice:
        response.set_cookie(NOTICE_COOKIE, _pack(notice), max_age=60, httponly=True)
    return response


def waiting_notice(request: Request) -> Notice | None:
    try:
        return Notice(*_FIELDS.validate_json(unquote(request.cookies[NOTICE_COOKIE])))
    except (KeyError, ValueError):
        return None


def _pack(notice: Notice) -> str:
    def packed(typed: dict[str, str]) -> str:
        fields = [notice.text[:_LONGEST_TEXT], notice.is_error, notice.action, typed]
        return quote(json.dumps(fields, ensure_ascii=False), safe="", errors="replace")

    whole = packed(notice.typed)
    return whole if len(whole) <= _LONGEST_COOKIE else packed({})
