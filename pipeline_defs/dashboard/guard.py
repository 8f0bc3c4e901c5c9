"""Applies the access rules to every request, and the security headers to every response."""

from http import HTTPStatus

from starlette.concurrency import run_in_threadpool
from starlette.datastructures import MutableHeaders
from starlette.requests import HTTPConnection, Request
from starlette.responses import PlainTextResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from pipeline_defs.dashboard import access
from pipeline_defs.dashboard.access import Role
from pipeline_defs.dashboard.backend import Backend, backend_of
from pipeline_defs.dashboard.problems import DATABASE_TROUBLE, explain, problem_response, wants_json
from pipeline_defs.dashboard.rendering import render
from pipeline_defs.dashboard.sessions import session_role, with_sessions
from pipeline_defs.dashboard.throttle import TooManyGuessesError

_SAFE_METHODS = ("GET", "HEAD")
_OPEN_PATHS = ("/sign-in", "/sign-out", "/healthz")


class Guard:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                headers.update(access.SECURITY_HEADERS)
                headers["Cache-Control"] = "no-cache" if _is_static(scope) else "no-store"
            await send(message)

        request = Request(scope)
        guarded = with_sessions(self._answer, request, backend_of(request).settings)
        await guarded(scope, receive, send_with_headers)

    async def _answer(self, scope: Scope, receive: Receive, send: Send) -> None:
        answer = await run_in_threadpool(_refusal, Request(scope)) or self._app
        await answer(scope, receive, send)


def role_of(request: HTTPConnection, backend: Backend) -> Role | None:
    """None for a stranger. It may query Postgres, and needs `with_sessions` around its caller."""
    settings, db = backend.settings, backend.db
    if settings.token is None:
        return Role.OWNER
    # A session is never throttled, so that a stranger's guesses lock nobody out.
    session_id = request.session.get("id")
    if session_id and (role := db.transact(session_role, session_id, settings, db.now())):
        return role
    password = access.offered_password(request)
    return backend.throttle.try_password(request, settings, password) if password else None


def _refusal(request: Request) -> Response | None:
    backend, path = backend_of(request), request.scope["path"]
    request.state.role = None
    # With a token any name will do: a rebound name has neither the token nor the cookie.
    if backend.settings.token is None and not access.is_addressed_to_loopback(request):
        return PlainTextResponse(
            "Pricetrail answers only to localhost. Set PRICETRAIL_TOKEN to use another name.\n",
            HTTPStatus.FORBIDDEN,
        )
    # A browser may repeat a proxy's own password for each file of a page, and that is no guess.
    if _is_static(request.scope):
        return None
    try:
        request.state.role = role_of(request, backend)
    except (TooManyGuessesError, *DATABASE_TROUBLE) as error:
        if path != "/healthz":
            return problem_response(request, *explain(error), getattr(error, "headers", None))
    is_write = request.method not in _SAFE_METHODS
    if is_write and access.is_from_another_website(request):
        message = "That request came from another website, so nothing was changed."
        return problem_response(request, HTTPStatus.FORBIDDEN, message)
    if path in _OPEN_PATHS:
        return None
    if is_write and request.state.role is Role.VIEWER:
        return problem_response(request, HTTPStatus.FORBIDDEN, access.READ_ONLY)
    return None if request.state.role else _ask_for_token(request)


def _is_static(scope: Scope) -> bool:
    return bool(scope["path"].startswith("/static/"))


def _ask_for_token(request: Request) -> Response:
    status = HTTPStatus.UNAUTHORIZED
    if wants_json(request):
        message = "Send the value of PRICETRAIL_TOKEN as `Authorization: Bearer <token>`."
        response = problem_response(request, status, message)
    else:
        wanted = f"{request.url.path}?{request.url.query}".rstrip("?")
        then = wanted if request.method == "GET" else "/"
        response = render(request, "sign_in.html", status=status, then=then, refused=False)
    response.headers["WWW-Authenticate"] = "Bearer"
    return response
