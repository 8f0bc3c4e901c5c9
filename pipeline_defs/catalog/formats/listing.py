"""What one sitemap file lists."""

import re
from dataclasses import dataclass
from enum import StrEnum
from urllib.parse import urljoin, urlsplit

from pipeline_defs.links.sites import MAX_URL_LENGTH

MAX_URLS = 1_000_000
CONTROL_MARK = "\x7f"  # Stands for any control character, most of which XML does not allow.

_SCHEMES = ("https://", "http://")
# `shop.example/p/1` lacks only its scheme, while `index.php/p/1` is a relative path.
_HOST_FIRST = re.compile(
    r"(?:[\w-]+\.)+(?!php|aspx?|html?|jsp)[a-z]{2,24}(?::\d+)?/|www\.[\w.-]+$", re.IGNORECASE
)
_SITEMAP_FILE = re.compile(r"site-?maps?[^?#]*\.xml(?:\.gz)?(?:\?|$)", re.IGNORECASE)
_INVISIBLE = f"\u200b\ufeff{CONTROL_MARK}"


class SitemapKind(StrEnum):
    URLSET = "urlset"
    INDEX = "index"
    TEXT = "text"
    RSS = "rss"
    ATOM = "atom"


@dataclass(frozen=True)
class Listing:
    kind: SitemapKind | None  # None if the file is no sitemap, or was refused.
    urls: tuple[str, ...] = ()
    sitemaps: tuple[str, ...] = ()
    problem: str | None = None  # Why the file may list more than was read.

    @property
    def complete(self) -> bool:
        return self.problem is None


def listed_url(text: str, base_url: str | None) -> str | None:
    """An entry's text as an absolute web URL that is safe to store, if it is one."""
    url = text.strip()
    if not url.isprintable():
        url = url.strip(_INVISIBLE).strip()
    if not url.startswith(_SCHEMES):
        url = _absolute(url, base_url)
    is_sound = 0 < len(url) <= MAX_URL_LENGTH and url.isprintable() and "\ufffd" not in url
    return url if is_sound else None


def names_a_sitemap(url: str) -> bool:
    """Whether an entry that stands among pages is, by its name, another sitemap."""
    return ".xml" in url and _SITEMAP_FILE.search(url, url.find("/", len("https://"))) is not None


def _absolute(text: str, base_url: str | None) -> str:
    scheme, separator, rest = text.partition("://")
    if separator and scheme.lower() in ("http", "https"):
        return f"{scheme.lower()}://{rest}"
    if not (base_url and text) or " " in text or len(text) > MAX_URL_LENGTH:
        return ""
    try:
        if _HOST_FIRST.match(text) or text == urlsplit(base_url).netloc:
            text = f"//{text}"
        url = urljoin(base_url, text) if text.isprintable() else ""
    except ValueError:
        return ""
    return url if url.startswith(_SCHEMES) else ""
