"""What a request to a site gives: a response, or a classified error."""

import re
from dataclasses import dataclass, field
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from enum import StrEnum
from http import HTTPStatus

from multidict import CIMultiDictProxy

from pipeline_defs.runtime.clock import system_clock

MIB = 1024 * 1024
REDIRECTS = frozenset({301, 302, 303, 307, 308})
PERMANENT_REDIRECTS = frozenset({301, 308})
_BLOCKING = frozenset({401, 403, 406, 418, 429, 451, 999})
# Some sites send a Unix time for the seconds. Under a day, so that the next daily check is made.
_MAX_RETRY_AFTER_SECS = 23 * 3600
# Ordinary pages load the same vendors' scripts, so the marks below are specific to their
# challenges, and only a page too small to be a shop's is searched for them.
_MAX_WALL_BYTES = 48 * 1024
_WALL_HEADERS = ("cf-mitigated", "x-amzn-waf-action", "x-vercel-mitigated")
_WALL_MARKS = (
    b"window._cf_chl_opt",
    b"captcha-delivery.com/c.js",
    b"captcha-delivery.com/i.js",
    b'id="px-captcha"',
    b"Incapsula incident ID",
    b"/errors/validateCaptcha",
    b"/.well-known/sgcaptcha/",
    b"sucuri_cloudproxy_js",
)
_WALL_TITLE = re.compile(
    rb"<title[^>]{0,80}>\s{0,40}(just a moment(\.\.\.|\xe2\x80\xa6)|attention required! \|"
    rb"|access denied\s{0,9}<|checking your browser|pardon our interruption|are you a (robot|human)"
    rb"|verif(y|ying) (that )?you are (a )?human|robot or human|ddos-guard|client challenge"
    rb"|access to this page has been denied|vercel security checkpoint)",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Limits:
    max_bytes: int  # After decompression.
    total_secs: float  # For the whole reply, however slowly it arrives.
    truncate: bool = False  # Keep the start of a longer reply, rather than refuse it.


PAGE_LIMITS = Limits(10 * MIB, 30)
SITEMAP_LIMITS = Limits(50 * MIB, 120)
ROBOTS_LIMITS = Limits(MIB // 2, 15, truncate=True)  # RFC 9309 asks for at least 500 KiB.


class Failure(StrEnum):
    DISALLOWED = "disallowed"  # robots.txt forbids it, or it is LinkedIn's.
    BLOCKED = "blocked"  # The site turns robots away.
    GONE = "gone"  # 404 or 410.
    NO_SUCH_HOST = "no_such_host"
    UNREACHABLE = "unreachable"  # No connection, no TLS, or no robots.txt to go by.
    TIMED_OUT = "timed_out"
    SERVER_ERROR = "server_error"
    REFUSED_ADDRESS = "refused_address"  # Not public, or not allowed while offline.
    TOO_LARGE = "too_large"
    TOO_MANY_REDIRECTS = "too_many_redirects"
    BAD_URL = "bad_url"
    BAD_REPLY = "bad_reply"  # Any other status, or a reply that cannot be read.


class FetchError(Exception):
    """A failed request. `reason` is for the user. A `transient` failure is worth a retry."""

    def __init__(
        self, kind: Failure, reason: str, *, transient: bool = False, status: int | None = None
    ) -> None:
        # Reasons quote what sites send, and are stored and printed.
        self.reason = "".join(char if char.isprintable() else " " for char in reason[:500])
        super().__init__(self.reason)
        self.kind = kind
        self.transient = transient
        self.status = status


class SiteBusyError(Exception):
    """The site's rate limit allows no request for `wait_secs`. This is not a failure."""

    def __init__(self, site: str, wait_secs: float) -> None:
        super().__init__(f"{site} may not be asked for another {wait_secs:.0f} s.")
        self.site = site
        self.wait_secs = wait_secs


@dataclass(frozen=True)
class Response:
    url: str  # After redirects.
    status: int
    headers: CIMultiDictProxy[str] = field(repr=False)
    body: bytes = field(repr=False)  # With its Content-Encoding undone.
    packed_body: bytes | None = field(default=None, repr=False)  # As it came, if compressed.
    has_moved: bool = False  # Redirects led here, and all of them were permanent.

    @property
    def not_modified(self) -> bool:
        return self.status == HTTPStatus.NOT_MODIFIED

    @property
    def content_type(self) -> str | None:
        return self._header("Content-Type")

    @property
    def etag(self) -> str | None:
        return self._header("ETag")

    @property
    def last_modified(self) -> str | None:
        return self._header("Last-Modified")

    def cookies(self) -> dict[str, str]:
        """Each cookie that the reply sets, as `name=value` under its name."""
        pairs = (line.partition(";")[0].strip() for line in self.headers.getall("Set-Cookie", []))
        return {
            pair.partition("=")[0]: pair for pair in pairs if pair.isascii() and pair.isprintable()
        }

    def _header(self, name: str) -> str | None:
        """A header that is safe to store and to send back."""
        value = self.headers.get(name, "")
        return value if 0 < len(value) <= 512 and value.isascii() and value.isprintable() else None


def is_bot_wall(response: Response) -> bool:
    """Whether the reply is a bot challenge, such as a CAPTCHA, in place of the page."""
    if any(name in response.headers for name in _WALL_HEADERS):
        return True
    body = response.body
    return len(body) <= _MAX_WALL_BYTES and (
        any(mark in body for mark in _WALL_MARKS) or _WALL_TITLE.search(body) is not None
    )


def failure_of(response: Response) -> FetchError | None:
    """Why a final reply is not the page that was asked for, if it is not."""
    status, url = response.status, response.url
    if is_bot_wall(response):
        reason = f"The site shows robots a challenge in place of {url}."
        return FetchError(Failure.BLOCKED, reason, status=status)
    if 200 <= status < 300 or response.not_modified:
        return None
    if status in _BLOCKING:
        reason = f"The site turns robots away: {url} answered HTTP {status}."
        return FetchError(Failure.BLOCKED, reason, status=status)
    if status in (404, 410):
        return FetchError(Failure.GONE, f"{url} does not exist (HTTP {status}).", status=status)
    if status >= 500 or status == 408:
        reason = f"The site has a server error: {url} answered HTTP {status}."
        return FetchError(Failure.SERVER_ERROR, reason, transient=True, status=status)
    return FetchError(Failure.BAD_REPLY, f"{url} answered HTTP {status}.", status=status)


def retry_after_secs(response: Response) -> float | None:
    """Retry-After as seconds. A date is measured against the site's own clock, if it shows it."""
    text = response.headers.get("Retry-After", "").strip()
    if re.fullmatch(r"[0-9]+(\.[0-9]+)?", text):
        secs = float(text)
    elif until := _http_date(text):
        now = _http_date(response.headers.get("Date", "")) or system_clock()
        secs = (until - now).total_seconds()
    else:
        return None
    return min(max(secs, 1), _MAX_RETRY_AFTER_SECS)


def _http_date(text: str) -> datetime | None:
    try:
        moment = parsedate_to_datetime(text)
    except (ValueError, OverflowError):
        return None
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)
