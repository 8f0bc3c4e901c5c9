"""Who may see the dashboard, and from where its buttons may be pressed."""

import base64
import ipaddress
from enum import StrEnum
from http import HTTPStatus
from urllib.parse import urlsplit

from starlette.exceptions import HTTPException
from starlette.requests import HTTPConnection

from pipeline_defs.config.settings import Settings
from pipeline_defs.runtime.errors import InputError

READ_ONLY = "PRICETRAIL_VIEW_TOKEN gives read-only access. This needs PRICETRAIL_TOKEN."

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


class Role(StrEnum):
    OWNER = "owner"
    # Changes nothing, and sees no source's address.
    VIEWER = "viewer"


def tokens_of(settings: Settings) -> dict[Role, str]:
    tokens = {Role.OWNER: settings.token, Role.VIEWER: settings.view_token}
    return {role: token.get_secret_value() for role, token in tokens.items() if token}


def require_owner(request: HTTPConnection) -> None:
    """A dependency of the pages that are all forms, or that show a source's address."""
    if request.state.role is not Role.OWNER:
        raise HTTPException(HTTPStatus.FORBIDDEN, READ_ONLY)


def is_loopback(host: str) -> bool:
    """Whether a host name or address can only ever mean this machine. No name is looked up."""
    name = host.lower().strip("[]")
    try:
        return ipaddress.ip_address(name).is_loopback
    except ValueError:
        return name == "localhost" or name.endswith(".localhost")


def require_token(settings: Settings, host: str) -> None:
    """`host` is the address that a server will listen on."""
    if settings.token is None and not is_loopback(host):
        raise InputError(
            f"Other machines can reach {host or 'every address'}, so Pricetrail needs a "
            "password. Set PRICETRAIL_TOKEN to a long random text, or listen on 127.0.0.1."
        )


def addressed_name(request: HTTPConnection) -> str:
    """The name in the Host header, or "" if that is malformed."""
    authority = request.headers.get("host", "")
    try:
        return "" if "@" in authority else urlsplit(f"//{authority}").hostname or ""
    except ValueError:
        return ""


def is_addressed_to_loopback(request: HTTPConnection) -> bool:
    """False when a website has pointed a name of its own at this machine (DNS rebinding)."""
    return is_loopback(addressed_name(request))


def is_from_another_website(request: HTTPConnection) -> bool:
    """Browsers say where a request comes from. One that says nothing is a script, like curl."""
    if site := request.headers.get("sec-fetch-site"):
        # Another port of this machine is `same-site`, and is refused too.
        return site not in ("same-origin", "none")
    if origin := request.headers.get("origin"):
        return origin.partition("://")[2].lower() != request.headers.get("host", "").lower()
    return False


def offered_password(request: HTTPConnection) -> str:
    scheme, _, credentials = request.headers.get("authorization", "").partition(" ")
    try:
        if scheme.lower() == "basic":
            return base64.b64decode(credentials).decode().partition(":")[2]
        # Starlette reads headers as Latin-1, but clients send them as UTF-8.
        return credentials.encode("latin-1").decode() if scheme.lower() == "bearer" else ""
    except ValueError:
        return ""
