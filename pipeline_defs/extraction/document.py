"""Parses a page once, and caches what the readers need of it: title, meta tags, locale, text."""

import re
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property, wraps
from itertools import islice
from typing import TypeVar
from urllib.parse import SplitResult, urlsplit
from weakref import WeakKeyDictionary

from selectolax.lexbor import LexborDocumentOptions, LexborHTMLParser, LexborNode
from w3lib.encoding import html_body_declared_encoding, http_content_type_encoding, read_bom

from pipeline_defs.extraction.currencies import PageLocale, currency_code
from pipeline_defs.extraction.lines import PageText
from pipeline_defs.extraction.nesting import limit_nesting
from pipeline_defs.extraction.text import tidy

_LANGUAGE_TAG = re.compile(r"\s*([a-z]{2,3})(?:[-_][a-z]{4})?(?:[-_]([a-z]{2}))?\b", re.IGNORECASE)
_LOCALE_IN_PATH = re.compile(r"/[a-z]{2}[-_]([a-z]{2})(?:/|$)", re.IGNORECASE)
# Used worldwide, so they say nothing of a site's country.
_GENERIC_COUNTRY_DOMAINS = frozenset(
    {"ai", "cc", "co", "eu", "fm", "gg", "io", "ly", "me", "sh", "so", "to", "tv", "ws"}
)
_CURRENCY_META = ("product:price:currency", "og:price:currency", "pricecurrency")
_CURRENCY_IN_SCRIPT = re.compile(
    rb"""urrency(?:_?[cC]ode)?\\?["']?\s{0,3}[:=]\s{0,3}(?:\{"active":)?\\?["']([A-Z]{3})\\?["']"""
)
_MARKUP = re.compile(rb"(?is)(?:<(script|style)\b.*?(?:</\1>|\Z)|<[^<>]*+>|\s)+")
_MAX_TITLE_LENGTH = 300

_T = TypeVar("_T")


class Document:
    """A page's UTF-8 HTML. The tree and everything derived from it are computed on first use."""

    def __init__(self, html: bytes, url: str | None, packed: bytes | None = None) -> None:
        self.html = html
        self.url = url
        # `html` as its site compressed it, which saves compressing it again to keep it.
        self.packed = packed

    @cached_property
    def tree(self) -> LexborHTMLParser:
        # Mutation events make a long <select> cost the square of its length.
        options = LexborDocumentOptions.WO_EVENTS
        return LexborHTMLParser(limit_nesting(self.html), options=options, scripting=True)

    @cached_property
    def body(self) -> LexborNode:
        """`<body>`, or the root of a page that has none."""
        node = self.tree.body or self.tree.root
        assert node is not None, "the parser always makes a root"
        return node

    @cached_property
    def address(self) -> SplitResult:
        """The page's URL in parts: the one it came from, else the one it gives for itself."""
        return split_url(self.url or self.canonical_url or "")

    @cached_property
    def canonical_url(self) -> str | None:
        link = self._head.css_first("link[rel=canonical]")
        return link.attrs.get("href") if link is not None else self.meta.get("og:url")

    @cached_property
    def meta(self) -> dict[str, str]:
        """Each meta tag's first content, by its lower-case property or name."""
        found: dict[str, str] = {}
        for node in self._head.css("meta"):
            attributes = node.attributes
            key = attributes.get("property") or attributes.get("name") or attributes.get("itemprop")
            if key and (content := attributes.get("content")):
                found.setdefault(key.lower(), content.strip())
        return found

    @cached_property
    def scripts(self) -> list[LexborNode]:
        return self.tree.tags("script")

    @cached_property
    def json_ld(self) -> list[str]:
        """The text of each JSON-LD script."""
        kinds = ((script, script.attrs.get("type") or "") for script in self.scripts)
        return [script.text() for script, kind in kinds if "ld+json" in kind.lower()]

    @cached_property
    def first_level_headings(self) -> list[LexborNode]:
        return self.tree.tags("h1")

    @cached_property
    def first_heading(self) -> LexborNode | None:
        """The first `<h1>`, which is found without a walk over the whole page."""
        return self.tree.css_first("h1")

    @cached_property
    def title(self) -> str | None:
        node = self.tree.css_first("title")
        text = (node.text() if node else "").strip() or self.meta.get("og:title", "")
        return tidy(text[: 4 * _MAX_TITLE_LENGTH])[:_MAX_TITLE_LENGTH] or None

    @property
    def language(self) -> str | None:
        """The page's language, as a lower-case ISO 639 code."""
        return self._language_tag[0]

    @cached_property
    def locale(self) -> PageLocale:
        """The language, country and currency that decide how the page's amounts are parsed."""
        language, region = self._language_tag
        # Themes ship with en-US, so the URL is better evidence of the country than the tag.
        return PageLocale(language, self._region_of_address() or region, self._declared_currency())

    @cached_property
    def page(self) -> PageText:
        return PageText(self.body)

    @cached_property
    def text(self) -> str:
        """All visible text. It walks the whole page, which is slow."""
        return "\n".join(line.text for line in self.page.lines if not line.hidden)

    @cached_property
    def _head(self) -> LexborNode:
        """The element that holds the meta tags.

        A stray element ends `<head>` early, and the parser then puts the remaining tags in
        `<body>`.
        """
        head = self.tree.head
        if head is not None and head.css_first("meta[property]") is not None:
            first_in_body = islice(self.body.iter(), 12)
            if not any(node.tag in ("meta", "title", "link") for node in first_in_body):
                return head
        return self.tree.root or self.body

    @cached_property
    def _language_tag(self) -> tuple[str | None, str | None]:
        root = self.tree.root.attributes if self.tree.root else {}
        tags = (root.get("lang"), root.get("xml:lang"), self.meta.get("og:locale"))
        matches = [match for tag in tags if (match := _LANGUAGE_TAG.match(tag or ""))]
        if not matches:
            return None, None
        language = matches[0][1].lower()
        regions = (m[2].upper() for m in matches if m[2] and m[1].lower() == language)
        return language, next(regions, None)

    def _region_of_address(self) -> str | None:
        if in_path := _LOCALE_IN_PATH.match(self.address.path):
            return in_path[1].upper()
        host = self.address.hostname or ""
        ending = host.rpartition(".")[2]
        is_country = len(ending) == 2 and ending.isalpha()
        if is_country and (ending not in _GENERIC_COUNTRY_DOMAINS or f".com.{ending}" in host):
            return "GB" if ending == "uk" else ending.upper()
        return None

    def _declared_currency(self) -> str | None:
        for key in _CURRENCY_META:
            if code := currency_code(self.meta.get(key)):
                return code
        # A currency switcher names many, and so declares none.
        codes = _currencies_in("".join(self.json_ld).encode()) or _currencies_in(self.html)
        return currency_code(codes.pop().decode()) if len(codes) == 1 else None


def parse_page(
    body: bytes | str,
    url: str | None = None,
    content_type: str | None = None,
    packed_body: bytes | None = None,
) -> Document:
    """Parse a page. `content_type` is the response's header, which may name a charset."""
    html = body.encode(errors="replace") if isinstance(body, str) else _as_utf8(body, content_type)
    return Document(html, url, packed_body if html == body else None)


def cached_per_document(derive: Callable[[Document], _T]) -> Callable[[Document], _T]:
    """Cache a function's result until the document is freed.

    The result must not refer to the document, or neither would ever be freed.
    """
    results: WeakKeyDictionary[Document, _T] = WeakKeyDictionary()

    @wraps(derive)
    def cached(document: Document) -> _T:
        if document not in results:
            results[document] = derive(document)
        return results[document]

    return cached


def split_url(url: str) -> SplitResult:
    """Split a URL that a page gave. A malformed one has no parts."""
    try:
        return urlsplit(url.strip())
    except ValueError:
        return urlsplit("")


def _currencies_in(source: bytes) -> set[bytes]:
    return {match[1] for match in islice(_CURRENCY_IN_SCRIPT.finditer(source), 3)}


def _as_utf8(body: bytes, content_type: str | None) -> bytes:
    marked, mark = read_bom(body)
    body = body.removeprefix(mark or b"")
    declared = (
        marked or http_content_type_encoding(content_type) or html_body_declared_encoding(body)
    )
    if declared == "utf-8":
        return body
    # Text in another charset is almost never valid UTF-8, while a page that was saved as UTF-8
    # often keeps its old label. ASCII proves nothing: ISO 2022 and UTF-16 can be written in it.
    if not (marked or (declared and body.isascii())):
        with suppress(UnicodeDecodeError):
            body.decode()
            return body
    if declared:
        # Python knows codecs that are not charsets, such as "hex".
        with suppress(LookupError, ValueError):
            return body.decode(declared, "replace").encode(errors="replace")
    # Few pages need it, and it is slow to import.
    import chardet

    # It samples the start of what it is given, and a page starts with a lot of ASCII markup.
    text = _MARKUP.sub(b" ", body)
    found = chardet.detect(text, encoding_era=chardet.EncodingEra.MODERN_WEB, prefer_superset=True)
    return body.decode(found["encoding"] or "utf-8", "replace").encode()
