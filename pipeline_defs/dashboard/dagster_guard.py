"""Puts Dagster's UI, which checks nothing itself, behind the dashboard's access rules.

They are stricter here: Dagster acts on a GET and over a websocket too, and has no read-only role.
"""

from contextlib import suppress
from http import HTTPStatus
from urllib.parse import urlsplit

from starlette.concurrency import run_in_threadpool
from starlette.datastructures import MutableHeaders
from starlette.requests import ClientDisconnect, HTTPConnection
from starlette.responses import PlainTextResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from starlette.websockets import WebSocketClose

from pipeline_defs.dashboard import access
from pipeline_defs.dashboard.backend import Backend
from pipeline_defs.dashboard.guard import role_of
from pipeline_defs.dashboard.problems import DATABASE_TROUBLE, explain
from pipeline_defs.dashboard.sessions import with_sessions
from pipeline_defs.dashboard.throttle import TooManyGuessesError

_GRAPHQL = "/graphql"
# For health checks. It gives Dagster's version, and nothing else.
_OPEN_PATH = "/server_info"


class DagsterGuard:
    def __init__(self, app: ASGIApp, backend: Backend) -> None:
        self._app, self._backend = app, backend

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message)["X-Frame-Options"] = "DENY"
            await send(message)

        if scope["type"] == "lifespan":
            await self._app(scope, receive, send)
            return
        guarded = with_sessions(self._answer, HTTPConnection(scope), self._backend.settings)
        await guarded(scope, receive, send_with_headers)

    async def _answer(self, scope: Scope, receive: Receive, send: Send) -> None:
        refusal: ASGIApp | None = await run_in_threadpool(self._refusal, HTTPConnection(scope))
        if refusal and scope["type"] == "websocket":
            refusal = WebSocketClose()  # Before the handshake, this is a 403.
        # Such as the dashboard, which gives up on a UI that is still starting.
        with suppress(ClientDisconnect):
            await (refusal or self._app)(scope, receive, send)

    def _refusal(self, request: HTTPConnection) -> Response | None:
        path = request.scope["path"]
        if not self._is_addressed_to_us(request):
            return _forbid(
                "Dagster answers only to localhost. To use another name, set PRICETRAIL_TOKEN and "
                "PRICETRAIL_DAGSTER_PUBLIC_URL."
            )
        # A link can carry a mutation, and over plain HTTP no header says where it was followed.
        if path == _GRAPHQL and "query" in request.query_params:
            return _forbid("Send a GraphQL query in the body of a POST, not in the address.")
        if access.is_from_another_website(request) and not _is_followed_link(request):
            return _forbid("That request came from another website, so nothing was changed.")
        return None if path == _OPEN_PATH else self._unless_owner(request)

    def _unless_owner(self, request: HTTPConnection) -> Response | None:
        try:
            role = role_of(request, self._backend)
        except (TooManyGuessesError, *DATABASE_TROUBLE) as error:
            status, message = explain(error)
            return PlainTextResponse(message, status, getattr(error, "headers", None))
        if role is None:
            return PlainTextResponse(
                "Sign in on the dashboard, or give PRICETRAIL_TOKEN as the password.",
                HTTPStatus.UNAUTHORIZED,
                {"WWW-Authenticate": 'Basic realm="Pricetrail", charset="UTF-8"'},
            )
        return None if role is access.Role.OWNER else _forbid(access.READ_ONLY)

    def _is_addressed_to_us(self, request: HTTPConnection) -> bool:
        settings = self._backend.settings
        urls = (settings.dagster_url, settings.dagster_public_url) if settings.token else ()
        names = {urlsplit(url).hostname for url in urls if url}
        return access.addressed_name(request) in names or access.is_addressed_to_loopback(request)


def _is_followed_link(request: HTTPConnection) -> bool:
    """Such as the dashboard's link to a run. The linking site cannot read the page."""
    is_page = request.scope.get("method") == "GET" and request.scope["path"] != _GRAPHQL
    return is_page and request.headers.get("sec-fetch-dest") == "document"


def _forbid(message: str) -> Response:
    return PlainTextResponse(message, HTTPStatus.FORBIDDEN)
