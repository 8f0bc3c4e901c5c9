"""What a reply's status, headers and first bytes say about whether it is the page."""

import re
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime

from pipeline_defs.clients.web.failures import Failure, FetchError
from pipeline_defs.clients.web.response import Response
from pipeline_defs.clock import system_clock

REDIRECTS = frozenset({301, 302, 303, 307, 308})
PERMANENT_REDIRECTS = frozenset({301, 308})

_BLOCKING = frozenset({401, 403, 406, 418, 429, 451, 999})
# Some sites send a Unix time for the seconds. Under a day, so that the next daily check is made.
_MAX_HOLD_SECS = 23 * 3600
# Ordinary pages load the same vendors' scripts, so these are the marks of the wall itself,
# and only a page too small to be a shop's is searched for them.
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


def is_bot_wall(response: Response) -> bool:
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
        reason = f"The site has a fault: {url} answered HTTP {status}."
        return FetchError(Failure.SERVER_ERROR, reason, passing=True, status=status)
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
    return min(max(secs, 1), _MAX_HOLD_SECS)


def _http_date(text: str) -> datetime | None:
    try:
        moment = parsedate_to_datetime(text)
    except (ValueError, OverflowError):
        return None
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)
