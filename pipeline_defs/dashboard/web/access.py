"""Authentication for the dashboard: roles, passwords, sessions and checks of a request's origin.

PRICETRAIL_TOKEN gives full access, and PRICETRAIL_VIEW_TOKEN read-only access. Without a token,
the dashboard answers only on loopback. `guards.py` applies these rules to each request.
"""

import base64
import hmac
import ipaddress
import secrets
import threading
from datetime import datetime, timedelta
from enum import StrEnum
from http import HTTPStatus
from urllib.parse import urlsplit

import sqlalchemy as sa
from limits import RateLimitItemPerMinute
from limits.storage import MemoryStorage
from limits.strategies import FixedWindowRateLimiter
from starlette.exceptions import HTTPException
from starlette.middleware.sessions import SessionMiddleware
from starlette.requests import HTTPConnection
from starlette.types import ASGIApp

from pipeline_defs.config.settings import Settings
from pipeline_defs.db.tables.upkeep import dashboard_sessions
from pipeline_defs.runtime.errors import InputError

READ_ONLY = "PRICETRAIL_VIEW_TOKEN gives read-only access. This needs PRICETRAIL_TOKEN."

_WRONG_PASSWORDS = RateLimitItemPerMinute(10)
_SESSION_LENGTH = timedelta(days=30)
_session = dashboard_sessions.c


class AccessRole(StrEnum):
    OWNER = "owner"
    # Can change nothing, and is shown no sheet's address, folder or address of Dagster's.
    VIEWER = "viewer"


def tokens_of(settings: Settings) -> dict[AccessRole, str]:
    tokens = {AccessRole.OWNER: settings.token, AccessRole.VIEWER: settings.view_token}
    return {role: token.get_secret_value() for role, token in tokens.items() if token}


def require_owner(request: HTTPConnection) -> None:
    """A dependency of the pages that consist of forms, or that show a sheet's address."""
    if request.state.role is not AccessRole.OWNER:
        raise HTTPException(HTTPStatus.FORBIDDEN, READ_ONLY)


def require_token(settings: Settings, host: str) -> None:
    """Refuses to let a server listen on `host` without a password, unless that is loopback."""
    if settings.token is None and not is_loopback(host):
        raise InputError(
            f"Other machines can reach {host or 'every address'}, so Pricetrail needs a "
            "password. Set PRICETRAIL_TOKEN to a long random text, or listen on 127.0.0.1."
        )


def security_headers(scripts: str = "'self'", images: str = "'self'") -> dict[str, str]:
    """The headers of every response. The arguments are the sources that its policy allows."""
    return {
        "Content-Security-Policy": (
            f"default-src 'none'; script-src {scripts}; style-src 'self'; img-src {images}; "
            "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
        ),
        "Cross-Origin-Opener-Policy": "same-origin",
        "Cross-Origin-Resource-Policy": "same-origin",
        # With no-referrer, browsers would send our own forms with `Origin: null`.
        "Referrer-Policy": "same-origin",
        "X-Content-Type-Options": "nosniff",
    }


def is_loopback(host: str) -> bool:
    """Whether a host name or address can only ever mean this machine. No name is looked up."""
    name = host.lower().strip("[]")
    try:
        return ipaddress.ip_address(name).is_loopback
    except ValueError:
        return name == "localhost" or name.endswith(".localhost")


def host_name(request: HTTPConnection) -> str:
    """The name in the Host header, or "" if that is malformed."""
    authority = request.headers.get("host", "")
    try:
        return "" if "@" in authority else urlsplit(f"//{authority}").hostname or ""
    except ValueError:
        return ""


def is_cross_site(request: HTTPConnection) -> bool:
    """Browsers say where a request comes from. One that says nothing is a script, like curl."""
    if site := request.headers.get("sec-fetch-site"):
        # Another port of this machine is `same-site`, and is refused too.
        return site not in ("same-origin", "none")
    if origin := request.headers.get("origin"):
        return origin.partition("://")[2].lower() != request.headers.get("host", "").lower()
    return False


def password_in(request: HTTPConnection) -> str:
    """The password of a Basic or Bearer Authorization header, or ""."""
    scheme, _, credentials = request.headers.get("authorization", "").partition(" ")
    try:
        if scheme.lower() == "basic":
            return base64.b64decode(credentials).decode().partition(":")[2]
        # Starlette reads headers as Latin-1, but clients send them as UTF-8.
        return credentials.encode("latin-1").decode() if scheme.lower() == "bearer" else ""
    except ValueError:
        return ""


class PasswordChecker:
    """Compares passwords with the tokens, and rate-limits each address's wrong ones."""

    def __init__(self) -> None:
        # Only wrong passwords count, so testing the limit and counting are two steps.
        self._lock = threading.Lock()
        self._limiter = FixedWindowRateLimiter(MemoryStorage())

    def check(self, request: HTTPConnection, settings: Settings, given: str) -> AccessRole | None:
        """Over the limit the right password is refused too, or the reply would reveal it."""
        address = request.client.host if request.client else ""
        password = given.strip().encode(errors="replace")
        with self._lock:
            if not self._limiter.test(_WRONG_PASSWORDS, address):
                text = "Too many wrong passwords came from your address. Try again in a minute."
                raise HTTPException(HTTPStatus.TOO_MANY_REQUESTS, text, {"Retry-After": "60"})
            for role, token in tokens_of(settings).items():
                if hmac.compare_digest(password, token.encode(errors="replace")):
                    return role
            self._limiter.hit(_WRONG_PASSWORDS, address)
            return None


def with_sessions(app: ASGIApp, request: HTTPConnection, settings: Settings) -> ASGIApp:
    """`app`, with `request.session` read from a signed cookie and written back to it."""
    # A signature lets its holder guess the key offline, so the key is one that viewers know.
    key = settings.view_token or settings.token
    if key is None:
        return app
    return SessionMiddleware(
        app,
        key.get_secret_value(),
        "pricetrail_session",
        max_age=int(_SESSION_LENGTH.total_seconds()),
        # Behind a proxy that terminates TLS, only the browser knows the scheme.
        https_only=request.headers.get("origin", "").startswith("https:"),
    )


def start_session(conn: sa.Connection, token: str, now: datetime) -> str:
    """Returns a random id for the cookie, and stores a digest of that id and the token.

    So the cookie claims no role of its own, and changing a token ends its sessions.
    """
    session_id = secrets.token_urlsafe()
    conn.execute(dashboard_sessions.delete().where(_session.expires_at <= now))
    row = {"digest": _digest(session_id, token), "expires_at": now + _SESSION_LENGTH}
    conn.execute(dashboard_sessions.insert(), row)
    return session_id


def session_role(
    conn: sa.Connection, session_id: str, settings: Settings, now: datetime
) -> AccessRole | None:
    roles = {_digest(session_id, token): role for role, token in tokens_of(settings).items()}
    live = sa.select(_session.digest).where(_session.digest.in_(roles), _session.expires_at > now)
    return roles.get(conn.scalar(live) or "")


def end_session(conn: sa.Connection, session_id: str, settings: Settings) -> None:
    digests = [_digest(session_id, token) for token in tokens_of(settings).values()]
    conn.execute(dashboard_sessions.delete().where(_session.digest.in_(digests)))


def _digest(session_id: str, token: str) -> str:
    return hmac.new(token.encode(), session_id.encode(), "sha256").hexdigest()
