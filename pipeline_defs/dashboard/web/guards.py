"""Middleware that applies the access rules to every request to the dashboard or Dagster's UI."""

from collections.abc import Mapping
from contextlib import suppress
from http import HTTPStatus
from urllib.parse import urlsplit

from starlette.concurrency import run_in_threadpool
from starlette.datastructures import MutableHeaders
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, HTTPConnection, Request
from starlette.responses import PlainTextResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from starlette.websockets import WebSocketClose

from pipeline_defs.dashboard.web import access
from pipeline_defs.dashboard.web.access import AccessRole, host_name, is_loopback
from pipeline_defs.dashboard.web.context import Backend, RequestContext
from pipeline_defs.dashboard.web.errors import DATABASE_ERRORS, error_response, explain, wants_json
from pipeline_defs.dashboard.web.pages import render

_CROSS_SITE = "That request came from another website, so nothing was changed."


class DashboardGuard:
    """Sets `request.state.role`, refuses what that role may not do, and adds security headers."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        ctx = RequestContext(Request(scope))
        caching = {"Cache-Control": "no-cache" if _is_static(ctx.request) else "no-store"}
        guarded = access.with_sessions(self._respond, ctx.request, ctx.settings)
        await guarded(scope, receive, _with_headers(send, access.security_headers() | caching))

    async def _respond(self, scope: Scope, receive: Receive, send: Send) -> None:
        refusal = await run_in_threadpool(self._refusal, RequestContext(Request(scope)))
        await (refusal or self._app)(scope, receive, send)

    def _refusal(self, ctx: RequestContext) -> Response | None:
        request, path = ctx.request, ctx.request.scope["path"]
        request.state.role = None
        # This stops DNS rebinding. With a token any name will do, since a website that points
        # its own name at this machine has neither the token nor the cookie.
        if ctx.settings.token is None and not is_loopback(host_name(request)):
            return _forbid(
                "Pricetrail answers only to localhost. Set PRICETRAIL_TOKEN to use another name.\n"
            )
        # A browser may resend a proxy's password for each file, which must not count as a guess.
        if _is_static(request):
            return None
        try:
            request.state.role = _role_of(request, ctx.backend)
        except (HTTPException, *DATABASE_ERRORS) as error:
            if path != "/healthz":
                return error_response(ctx, explain(error))
        is_write = request.method not in ("GET", "HEAD")
        if is_write and access.is_cross_site(request):
            return error_response(ctx, HTTPException(HTTPStatus.FORBIDDEN, _CROSS_SITE))
        if path in ("/sign-in", "/sign-out", "/healthz"):
            return None
        if is_write and request.state.role is AccessRole.VIEWER:
            return error_response(ctx, HTTPException(HTTPStatus.FORBIDDEN, access.READ_ONLY))
        return None if request.state.role else _ask_for_token(ctx)


class DagsterGuard:
    """Puts Dagster's UI, which has no access control, behind the dashboard's password.

    The rules are stricter here: Dagster acts on a GET and over a websocket too, and has no
    read-only role.
    """

    def __init__(self, app: ASGIApp, backend: Backend) -> None:
        self._app, self._backend = app, backend

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            await self._app(scope, receive, send)
            return
        guarded = access.with_sessions(self._respond, HTTPConnection(scope), self._backend.settings)
        await guarded(scope, receive, _with_headers(send, {"X-Frame-Options": "DENY"}))

    async def _respond(self, scope: Scope, receive: Receive, send: Send) -> None:
        refusal: ASGIApp | None = await run_in_threadpool(self._refusal, HTTPConnection(scope))
        if refusal and scope["type"] == "websocket":
            refusal = WebSocketClose()  # Before the handshake, this is a 403.
        # The dashboard, for one, disconnects from a UI that is still starting.
        with suppress(ClientDisconnect):
            await (refusal or self._app)(scope, receive, send)

    def _refusal(self, request: HTTPConnection) -> Response | None:
        path, settings, host = request.scope["path"], self._backend.settings, host_name(request)
        urls = (settings.dagster_url, settings.dagster_public_url) if settings.token else ()
        if not is_loopback(host) and host not in {urlsplit(url).hostname for url in urls if url}:
            return _forbid(
                "Dagster answers only to localhost. To use another name, set PRICETRAIL_TOKEN and "
                "PRICETRAIL_DAGSTER_PUBLIC_URL."
            )
        # A link can carry a mutation, and over plain HTTP no header says which site it was on.
        if path == "/graphql" and "query" in request.query_params:
            return _forbid("Send a GraphQL query in the body of a POST, not in the address.")
        if access.is_cross_site(request) and not _is_followed_link(request):
            return _forbid(_CROSS_SITE)
        # Health checks use this path. It gives Dagster's version, and nothing else.
        return None if path == "/server_info" else self._refusal_unless_owner(request)

    def _refusal_unless_owner(self, request: HTTPConnection) -> Response | None:
        try:
            role = _role_of(request, self._backend)
        except (HTTPException, *DATABASE_ERRORS) as error:
            reply = explain(error)
            return PlainTextResponse(reply.detail, reply.status_code, reply.headers)
        if role is None:
            return PlainTextResponse(
                "Sign in on the dashboard, or give PRICETRAIL_TOKEN as the password.",
                HTTPStatus.UNAUTHORIZED,
                {"WWW-Authenticate": 'Basic realm="Pricetrail", charset="UTF-8"'},
            )
        return None if role is AccessRole.OWNER else _forbid(access.READ_ONLY)


def _role_of(request: HTTPConnection, backend: Backend) -> AccessRole | None:
    """None if the caller has neither a session nor a token. It may query Postgres."""
    settings, db = backend.settings, backend.db
    if settings.token is None:
        return AccessRole.OWNER
    # A session is never rate-limited, so that someone else's guesses lock nobody out.
    session_id = request.session.get("id")
    if session_id and (role := db.transact(access.session_role, session_id, settings, db.now())):
        return role
    password = access.password_in(request)
    return backend.passwords.check(request, settings, password) if password else None


def _with_headers(send: Send, defaults: Mapping[str, str]) -> Send:
    async def send_with_headers(message: Message) -> None:
        if message["type"] == "http.response.start":
            for name, value in defaults.items():
                MutableHeaders(scope=message).setdefault(name, value)
        await send(message)

    return send_with_headers


def _ask_for_token(ctx: RequestContext) -> Response:
    request, status = ctx.request, HTTPStatus.UNAUTHORIZED
    if wants_json(request):
        message = "Send the value of PRICETRAIL_TOKEN as `Authorization: Bearer <token>`."
        response = error_response(ctx, HTTPException(status, message))
    else:
        wanted = f"{request.url.path}?{request.url.query}".rstrip("?")
        then = wanted if request.method == "GET" else "/"
        response = render(ctx, "sign_in.html", status=status, then=then, refused=False)
    response.headers["WWW-Authenticate"] = "Bearer"
    return response


def _is_static(request: Request) -> bool:
    return bool(request.scope["path"].startswith("/static/"))


def _is_followed_link(request: HTTPConnection) -> bool:
    """Such as the dashboard's link to a run. The linking site cannot read the page."""
    is_page = request.scope.get("method") == "GET" and request.scope["path"] != "/graphql"
    return is_page and request.headers.get("sec-fetch-dest") == "document"


def _forbid(message: str) -> Response:
    return PlainTextResponse(message, HTTPStatus.FORBIDDEN)
