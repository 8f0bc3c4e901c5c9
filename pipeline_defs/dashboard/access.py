"""Who may see the dashboard, and from where its buttons may be pressed."""

import base64
import hmac
import ipaddress
from dataclasses import dataclass
from datetime import datetime, timedelta
from urllib.parse import urlsplit

from starlette.requests import Request

from pipeline_defs.settings import Settings

SESSION_COOKIE = "pricetrail_session"
SESSION_LENGTH = timedelta(days=30)

SECURITY_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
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


def is_addressed_to_loopback(request: Request) -> bool:
    """False when a website has pointed a name of its own at this machine (DNS rebinding)."""
    authority = request.headers.get("host", "")
    try:
        return "@" not in authority and is_loopback(urlsplit(f"//{authority}").hostname or "")
    except ValueError:
        return False


def is_from_another_website(request: Request) -> bool:
    """Browsers say where a request comes from. One that says nothing is a script, like curl."""
    if site := request.headers.get("sec-fetch-site"):
        # Another port of this machine is `same-site`, and is refused too.
        return site not in ("same-origin", "none")
    if origin := request.headers.get("origin"):
        return origin.partition("://")[2].lower() != request.headers.get("host", "").lower()
    return False


@dataclass(frozen=True, repr=False)
class Token:
    """PRICETRAIL_TOKEN. A session is its signature on an expiry, so a new token ends them all."""

    secret: str

    def matches(self, offered: str) -> bool:
        return _same(offered.strip(), self.secret)

    def new_session(self, now: datetime) -> str:
        expiry = str(int((now + SESSION_LENGTH).timestamp()))
        return f"{expiry}.{self._sign(expiry)}"

    def has_session(self, request: Request, now: datetime) -> bool:
        expiry, _, signature = request.cookies.get(SESSION_COOKIE, "").partition(".")
        return _same(signature, self._sign(expiry)) and int(expiry) > now.timestamp()

    def _sign(self, expiry: str) -> str:
        return hmac.new(self.secret.encode(), f"session {expiry}".encode(), "sha256").hexdigest()


def token_of(settings: Settings) -> Token | None:
    return Token(settings.token.get_secret_value()) if settings.token else None


def offered_password(request: Request) -> str:
    scheme, _, credentials = request.headers.get("authorization", "").partition(" ")
    try:
        if scheme.lower() == "basic":
            return base64.b64decode(credentials).decode().partition(":")[2]
        # Starlette reads headers as Latin-1, but clients send them as UTF-8.
        return credentials.encode("latin-1").decode() if scheme.lower() == "bearer" else ""
    except ValueError:
        return ""


def _same(one: str, other: str) -> bool:
    return hmac.compare_digest(one.encode(errors="replace"), other.encode(errors="replace"))
