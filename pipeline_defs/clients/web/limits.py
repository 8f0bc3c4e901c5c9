"""How much of a site's time and text one request may take."""

from dataclasses import dataclass

MIB = 1024 * 1024
MAX_REDIRECTS = 10
CONNECT_SECS = 10
MAX_HEADER_BYTES = 64 * 1024  # Security policies and cookies pass aiohttp's own 8,190.


@dataclass(frozen=True)
class Limits:
    max_bytes: int  # After unpacking.
    total_secs: float  # For one whole reply, however it drips.
    truncate: bool = False  # Keep the start of a longer reply, rather than refuse it.


PAGE_LIMITS = Limits(10 * MIB, 30)
SITEMAP_LIMITS = Limits(50 * MIB, 120)
ROBOTS_LIMITS = Limits(MIB // 2, 15, truncate=True)  # RFC 9309 asks for at least 500 KiB.
