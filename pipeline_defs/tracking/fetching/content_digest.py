"""Hashes a product page's HTML without its noise, to tell that it need not be read again.

Most shops send no usable ETag, since tokens and banners make every reply different. The digest
covers every byte of the page, except:

- scripts, and the body up to the end of the site's `<header>`, where they have none of the words
  that the reader looks for;
- quoted values that are nothing but a random token or an ISO date.

A header that may not be the site's own is kept, which costs only an extra reading.
"""

import re
from collections.abc import Iterable, Iterator
from decimal import Decimal

import xxhash

# The reader finds markup, platforms' variant tables and embedded state by these. Next.js cuts its
# state into scripts anywhere, so one of those may hold an amount without its key.
_WORDS = (
    b"pric",
    b"variant",
    b"currenc",
    b"stock",
    b"availab",
    b"ld+json",
    b"__next_f",
)
_TOKEN_OR_DATE = re.compile(
    rb"""
    "(?=[\w+/:.-]{10})(?:
        (?=[A-Za-z+/]*+\d[\d+/]*+[A-Za-z]) [A-Za-z\d+/]{20,}+=*
        | [\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}
        | \d{4}-\d\d-\d\d(?:T[\d:.+Z-]*+)?
    )(?=\\?")
    """,
    re.VERBOSE,
)
_FIRST_TEXT = re.compile(rb"<(?:h1|title)[^>]*+>(?>\s|<[^/>][^>]*+>)*+([^<]+)")
# Enough for the shared parts of the 500 sites that a round checks at a time. About 10 MB.
_MAX_CACHED_PARTS = 50_000


class ContentDigester:
    """Caches each part's hash, since a site's pages share their scripts and their header."""

    def __init__(self) -> None:
        self._hashes: dict[tuple[bytes, bool], bytes] = {}

    def digest(self, html: bytes, context: str) -> str:
        """`context` is whatever else the page's reading depends on."""
        if len(self._hashes) > _MAX_CACHED_PARTS:
            self._hashes.clear()
        # SHA-256 would take 30 times as long, which is a tenth of parsing the page.
        digest = xxhash.xxh3_128(context.encode())
        for part, is_optional in split_page(html):
            key = (xxhash.xxh3_128_digest(part), is_optional)
            if key not in self._hashes:
                kept = without_noise(part, is_optional)
                self._hashes[key] = kept and xxhash.xxh3_128_digest(kept)
            digest.update(self._hashes[key])
        return digest.hexdigest()


def split_page(html: bytes) -> Iterator[tuple[bytes, bool]]:
    """The page's parts in order, each with whether it is a script or lies in the header."""
    start, end = _header_span(html)
    for zone, is_header in ((html[:start], False), (html[start:end], True), (html[end:], False)):
        *pieces, rest = zone.split(b"</script>")
        for piece in pieces:
            markup, tag, script = piece.partition(b"<script")
            yield markup, is_header
            yield tag + script + b"</script>", bool(tag)
        yield rest, is_header


def without_noise(part: bytes, is_optional: bool) -> bytes:
    # With two opening tags, one stands in a comment or a string, and the script's start is unknown.
    if is_optional and part.count(b"<script") <= 1:
        lowered = part.lower()
        if not any(word in lowered for word in _WORDS):
            return b""
    return _TOKEN_OR_DATE.sub(b'"0', part)


def is_noise(text: str) -> bool:
    """Whether the digest would miss a change of this value to another of its kind."""
    return _TOKEN_OR_DATE.match(f'"{text}"'.encode(errors="replace")) is not None


def header_shows(html: bytes, amounts: Iterable[Decimal]) -> bool:
    """Whether an amount may stand in the text of the header, which the digest leaves out."""
    start, end = _header_span(html)
    # The last three digits of the whole part come after any thousands separator.
    endings = {str(int(amount))[-3:].encode() for amount in amounts}
    patterns = (re.compile(rb"%b(?!\d)[^<>]*+(?:<|$)" % digits) for digits in endings)
    return any(in_text.search(html, start, end) for in_text in patterns)


def _header_span(html: bytes) -> tuple[int, int]:
    """From after `<body>` to the first `</header>`, if that comes before the product's heading."""
    end = max(html.find(b"</header>"), 0)
    body = html.rfind(b"<body", 0, end)
    if body < 0 or (heading := html.find(b"<h1", body)) < end or not _is_in_title(html, heading):
        return 0, 0
    # A header inside these is the content's own, and may hold the price.
    if any(html.find(tag, body, end) >= 0 for tag in (b"<main", b"<article")):
        return 0, 0
    return html.find(b">", body, end) + 1 or end, end


def _is_in_title(html: bytes, heading: int) -> bool:
    """If not, the product may stand under a lesser heading, and before some section's header."""
    name = _FIRST_TEXT.match(html, heading)
    title = _FIRST_TEXT.match(html, max(html.find(b"<title", 0, heading), 0))
    return bool(name and title and name[1].rstrip() in title[1])
