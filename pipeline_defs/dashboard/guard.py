"""Applies the access rules to every request, and the security headers to every response."""

from http import HTTPStatus

from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from pipeline_defs.clock import system_clock
from pipeline_defs.dashboard import access
from pipeline_defs.dashboard.backend import backend_of
from pipeline_defs.dashboard.problems import problem_response, wants_json
from pipeline_defs.dashboard.rendering import render
from pipeline_defs.dashboard.throttle import TooManyGuessesError

_SAFE_METHODS = ("GET", "HEAD")
_OPEN_PATHS = ("/sign-in", "/healthz")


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

        answer = self._refusal(Request(scope)) or self._app
        await answer(scope, receive, send_with_headers)

    def _refusal(self, request: Request) -> Response | None:
        token = access.token_of(backend_of(request).settings)
        # With a token any name will do: a rebound name has neither the token nor the cookie.
        if token is None and not access.is_addressed_to_loopback(request):
            return PlainTextResponse(
                "Pricetrail answers only to localhost. Set PRICETRAIL_TOKEN to use another name.\n",
                HTTPStatus.FORBIDDEN,
            )
        path = request.scope["path"]
        request.state.is_admitted = False
        try:
            request.state.is_admitted = token is None or _is_admitted(request, token)
        except TooManyGuessesError as error:
            if path != "/healthz":
                status = HTTPStatus(error.status_code)
                return problem_response(request, status, error.detail, error.headers)
        if request.method not in _SAFE_METHODS and access.is_from_another_website(request):
            message = "That request came from another website, so nothing was changed."
            return problem_response(request, HTTPStatus.FORBIDDEN, message)
        if request.state.is_admitted or path in _OPEN_PATHS or _is_static(request.scope):
            return None
        return _ask_for_token(request)


def _is_admitted(request: Request, token: access.Token) -> bool:
    """A session is never throttled, so that a stranger's guesses lock nobody out."""
    if token.has_session(request, system_clock()):
        return True
    password = access.offered_password(request)
    # A browser may repeat a proxy's own password for each file of a page.
    if not password or _is_static(request.scope):
        return False
    backend = backend_of(request)
    return backend.throttle.try_password(request, token, password, backend.db.now())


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
