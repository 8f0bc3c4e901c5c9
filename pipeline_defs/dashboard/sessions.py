"""Keeps browsers signed in. The cookie holds a random id, and Postgres says whether it counts.

A session is stored under a digest of its id and the token that opened it. So the cookie claims no
role of its own, and changing a token ends its sessions.
"""

import hmac
import secrets
from datetime import datetime, timedelta

import sqlalchemy as sa
from starlette.middleware.sessions import SessionMiddleware
from starlette.requests import HTTPConnection
from starlette.types import ASGIApp

from pipeline_defs.config.settings import Settings
from pipeline_defs.dashboard.access import Role, tokens_of
from pipeline_defs.db.tables.upkeep import dashboard_sessions

SESSION_COOKIE = "pricetrail_session"
_LENGTH = timedelta(days=30)
_session = dashboard_sessions.c


def with_sessions(app: ASGIApp, request: HTTPConnection, settings: Settings) -> ASGIApp:
    """`app`, with `request.session` read from the cookie and written back to it."""
    # A signature lets its holder guess at the key unthrottled, so the key is one that viewers know.
    key = settings.view_token or settings.token
    if key is None:
        return app
    return SessionMiddleware(
        app,
        key.get_secret_value(),
        SESSION_COOKIE,
        max_age=int(_LENGTH.total_seconds()),
        # Behind a proxy that ends TLS, only the browser knows the scheme.
        https_only=request.headers.get("origin", "").startswith("https:"),
    )


def start_session(conn: sa.Connection, token: str, now: datetime) -> str:
    session_id = secrets.token_urlsafe()
    conn.execute(dashboard_sessions.delete().where(_session.expires_at <= now))
    row = {"digest": _digest(session_id, token), "expires_at": now + _LENGTH}
    conn.execute(dashboard_sessions.insert(), row)
    return session_id


def session_role(
    conn: sa.Connection, session_id: str, settings: Settings, now: datetime
) -> Role | None:
    roles = _roles_by_digest(session_id, settings)
    live = sa.select(_session.digest).where(_session.digest.in_(roles), _session.expires_at > now)
    return roles.get(conn.scalar(live) or "")


def end_session(conn: sa.Connection, session_id: str, settings: Settings) -> None:
    digests = _roles_by_digest(session_id, settings)
    conn.execute(dashboard_sessions.delete().where(_session.digest.in_(digests)))


def _roles_by_digest(session_id: str, settings: Settings) -> dict[str, Role]:
    return {_digest(session_id, token): role for role, token in tokens_of(settings).items()}


def _digest(session_id: str, token: str) -> str:
    return hmac.new(token.encode(), session_id.encode(), "sha256").hexdigest()
