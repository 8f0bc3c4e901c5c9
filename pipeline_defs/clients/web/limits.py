"""How much of a site's time and text one request may take."""

import resource
from contextlib import suppress
from dataclasses import dataclass

MIB = 1024 * 1024
MAX_REDIRECTS = 10
CONNECT_SECS = 10
IDLE_SECS = 5  # A connection is kept this long for its site's next request.
_OPEN_FILES = 8192
MAX_HEADER_BYTES = 64 * 1024  # Security policies and cookies pass aiohttp's own 8,190.


@dataclass(frozen=True)
class Limits:
    max_bytes: int  # After unpacking.
    total_secs: float  # For one whole reply, however it drips.
    truncate: bool = False  # Keep the start of a longer reply, rather than refuse it.


PAGE_LIMITS = Limits(10 * MIB, 30)
SITEMAP_LIMITS = Limits(50 * MIB, 120)
ROBOTS_LIMITS = Limits(MIB // 2, 15, truncate=True)  # RFC 9309 asks for at least 500 KiB.


def allow_many_sockets() -> None:
    """A round over many sites keeps more connections than the usual 256 or 1,024 open files."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = _OPEN_FILES if hard == resource.RLIM_INFINITY else min(_OPEN_FILES, hard)
    if soft != resource.RLIM_INFINITY and soft < wanted:
        with suppress(ValueError, OSError):  # The system may have a lower limit of its own.
            resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))
