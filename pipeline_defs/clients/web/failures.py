"""The ways in which a request to a site can end without a page."""

from enum import StrEnum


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
    """A request failed. `reason` is a sentence for the user; a `passing` fault is worth a retry."""

    def __init__(
        self, kind: Failure, reason: str, *, passing: bool = False, status: int | None = None
    ) -> None:
        # Reasons quote what sites send, and are stored and printed.
        self.reason = "".join(char if char.isprintable() else " " for char in reason[:500])
        super().__init__(self.reason)
        self.kind = kind
        self.passing = passing
        self.status = status


class SiteBusyError(Exception):
    """The site may not be asked yet. Not a failure: wait `wait_secs`, at no cost in attempts."""

    def __init__(self, site: str, wait_secs: float) -> None:
        super().__init__(f"{site} may not be asked for another {wait_secs:.0f} s.")
        self.site = site
        self.wait_secs = wait_secs
