"""Parses a sitemap file into the URLs that it lists: XML, RSS, Atom or plain text, gzipped or not.

The format is detected from the content, since file names and content types are often wrong.

The XML parser never sees an `&`: each is swapped for a private-use character, and the references
in URLs are resolved afterwards. So no entity can expand or name a file, a bare `&` is no error,
and it is safe to use libxml2's recovery mode, which silently drops references after any error.
"""

import codecs
import html
import re
from collections.abc import Iterator, Set
from contextlib import suppress
from dataclasses import dataclass, replace
from enum import StrEnum
from functools import lru_cache
from html.entities import html5

from lxml import etree
from w3lib.encoding import read_bom, resolve_encoding

from pipeline_defs.catalog.urls import CONTROL_MARK, absolute_url
from pipeline_defs.clients.web.compression import GZIP_MAGIC, inflate
from pipeline_defs.clients.web.response import MIB, SITEMAP_LIMITS
from pipeline_defs.links.sites import MAX_URL_LENGTH


class SitemapKind(StrEnum):
    URLSET = "urlset"
    INDEX = "index"
    TEXT = "text"
    RSS = "rss"
    ATOM = "atom"


@dataclass(frozen=True)
class Listing:
    """What one sitemap file lists: pages, and further sitemaps."""

    kind: SitemapKind | None  # None if the file is not a sitemap, or is past a limit.
    urls: tuple[str, ...] = ()
    sitemaps: tuple[str, ...] = ()
    problem: str | None = None  # Why the file may list more than was read.

    @property
    def complete(self) -> bool:
        return self.problem is None


MAX_URLS = 1_000_000
TOO_LARGE = f"It is larger than the limit of {SITEMAP_LIMITS.max_bytes // MIB} MiB, once unpacked."

_ROOTS = {
    "urlset": SitemapKind.URLSET,
    "sitemapindex": SitemapKind.INDEX,
    "rss": SitemapKind.RSS,
    "RDF": SitemapKind.RSS,
    "feed": SitemapKind.ATOM,
}
_ENTRY_TAGS = {
    SitemapKind.URLSET: ("{*}loc",),
    SitemapKind.INDEX: ("{*}loc", "{*}sitemap"),
    SitemapKind.RSS: ("{*}item",),
    SitemapKind.ATOM: ("{*}entry",),
}
_MAX_GZIP_LAYERS = 3
_CHUNK_BYTES = 128 * 1024
_HEAD_BYTES = 64 * 1024  # The root element must start within these.
_MAX_ESCAPED_URL = 8 * MAX_URL_LENGTH  # Longer text is cut before it is decoded or unescaped.
_CONTROLS = bytes(code for code in range(32) if code not in b"\t\n\r")
_MARK_CONTROLS = bytes.maketrans(_CONTROLS, CONTROL_MARK.encode() * len(_CONTROLS))
_DECLARED_CHARSET = re.compile(rb"""<\?xml[^>]{0,80}encoding\s*=\s*["']([\w-]{1,20})""")
_UTF8_SEQUENCE = re.compile(rb"[\xc2-\xdf][\x80-\xbf]|[\xe0-\xf4][\x80-\xbf]{2}")
_COMMENT_OR_ROOT = re.compile(
    rb"(?s)<!--.*?(?:-->|\Z)|<(?P<html>(?i:!doctype html|html))"
    rb"|<(?P<tag>(?:[\w.-]{1,40}:)?(?P<name>" + "|".join(_ROOTS).encode() + rb"))[\s>/]"
)
_DECLARED_ENTITY = re.compile(rb"<!ENTITY\s+(?:%\s+)?([\w.:-]+)")
_URL_LINE = re.compile(rb"(?<![^\r\n])[^\r\n:]*+://[^\r\n]*")  # A whole line with a scheme.
_SITEMAP_FILE = re.compile(r"site-?maps?[^?#]*\.xml(?:\.gz)?(?:\?|$)", re.IGNORECASE)
_AMPERSAND = "\uf8f0"
# The semicolon is required: `?a=1&copy=2` is a query, not a copyright sign.
_REFERENCE = re.compile(r"&(#[0-9]{1,7}|#[xX][0-9a-fA-F]{1,6}|[\w.:-]{1,40});")
# The tree is emptied at each entry, so this bounds its size, and the time spent on filler.
_MAX_ENTRY_BYTES = 2 * MIB
# A relative, invalid or escaped entry takes many times as long as a plain one. The protocol allows
# 50,000 entries a file, so only a hostile file comes near these limits.
_MAX_IRREGULAR_ENTRIES = 100_000
_MAX_REFERENCES = 1_000_000

_Element = etree._Element


def parse_sitemap(data: bytes, url: str | None = None) -> Listing:
    """`url` is where the file came from, against which relative entries are resolved."""
    is_complete = True
    for _ in range(_MAX_GZIP_LAYERS):
        if data.startswith(GZIP_MAGIC) and len(data) <= SITEMAP_LIMITS.max_bytes:
            unpacked = inflate(data, SITEMAP_LIMITS.max_bytes)
            data, is_complete = unpacked.data, is_complete and unpacked.complete
    if len(data) > SITEMAP_LIMITS.max_bytes:
        return Listing(None, problem=TOO_LARGE)
    if data.startswith(GZIP_MAGIC):
        return Listing(None, problem=f"It is packed more than {_MAX_GZIP_LAYERS} times.")
    if is_complete:
        return _parse_unpacked(data, url)
    listing = _parse_unpacked(data[: max(data.rfind(b"\n"), data.rfind(b">")) + 1], url)
    return replace(listing, problem="Its gzip stream is cut short or damaged.")


def _parse_unpacked(data: bytes, url: str | None) -> Listing:
    data, charset = _charset(data)
    matches = _COMMENT_OR_ROOT.finditer(data, 0, _HEAD_BYTES)
    root = next((match for match in matches if match["html"] or match["tag"]), None)
    if root is None:
        return _parse_lines(data, charset)
    if root["html"]:
        return Listing(None, problem="It is a web page, not a sitemap.")
    # Servers print warnings before the root and timings after it. A DTD is never parsed.
    closing = b"</" + root["tag"] + b">"
    end = data.rfind(closing)
    document = memoryview(data)[root.start() : end + len(closing) if end > 0 else None]
    entities = {name.decode() for name in _DECLARED_ENTITY.findall(data, 0, root.start())}
    return _parse_xml(_decode(document, charset, "replace"), root["name"].decode(), url, entities)


def _charset(data: bytes) -> tuple[bytes, str]:
    """The bytes in an ASCII-compatible charset, and its name.

    The libraries lose URLs here. chardet samples only the start, which in a sitemap is often all
    ASCII, and w3lib believes a false "UTF-8" label and decodes all 50 MiB at once.
    """
    marked, mark = read_bom(data)
    if marked and mark:
        data = data[len(mark) :]
        return (data if marked == "utf-8" else data.decode(marked, "replace").encode()), "utf-8"
    # Text in another charset is almost never valid UTF-8, while UTF-8 often keeps an old label.
    with suppress(UnicodeDecodeError):
        for _ in _decode(memoryview(data), "utf-8", "strict"):
            pass
        return data, "utf-8"
    match = _DECLARED_CHARSET.search(data, 0, 1024)
    declared = resolve_encoding(match[1].decode()) if match else None
    if declared and not declared.startswith("utf") and _is_ascii_compatible(declared):
        return data, declared
    return data, "utf-8" if _UTF8_SEQUENCE.search(data) else "cp1252"


def _is_ascii_compatible(charset: str) -> bool:
    try:
        return b"<loc>".decode(charset, "replace") == "<loc>"
    except (LookupError, ValueError):
        return False


def _decode(data: memoryview, charset: str, errors: str) -> Iterator[str]:
    """Decodes a chunk at a time, so that no copy is large."""
    chunks = (bytes(data[at : at + _CHUNK_BYTES]) for at in range(0, len(data), _CHUNK_BYTES))
    return codecs.iterdecode(chunks, charset, errors)


def _parse_lines(data: bytes, charset: str) -> Listing:
    urls: dict[str, None] = {}
    problem = None
    for count, line in enumerate(_URL_LINE.finditer(data)):
        if count == MAX_URLS:
            problem = f"It lists more than {MAX_URLS:,} URLs."
            break
        text = line[0][:_MAX_ESCAPED_URL].translate(_MARK_CONTROLS).decode(charset, "replace")
        if url := absolute_url(text):
            urls[url] = None
    if not urls:
        return Listing(None, problem="It is neither a sitemap, a feed nor a list of URLs.")
    return Listing(SitemapKind.TEXT, tuple(urls), problem=problem)


def _parse_xml(
    chunks: Iterator[str], root_name: str, base_url: str | None, declared_entities: Set[str]
) -> Listing:
    kind = _ROOTS[root_name]
    entries = _Entries(kind, base_url, declared_entities)
    problem = _feed_parser(chunks, kind, entries)
    if declared_entities:
        problem = "It declares XML entities, which are never expanded."
    elif entries.irregular and not (problem or entries.urls or entries.sitemaps):
        problem = "None of its entries is an absolute web address."
    return Listing(kind, tuple(entries.urls), tuple(entries.sitemaps), problem)


def _feed_parser(chunks: Iterator[str], kind: SitemapKind, entries: "_Entries") -> str | None:
    """Adds the file's entries to `entries`. Returns the problem, if some may have been missed."""
    parser = etree.XMLPullParser(
        events=("end",),
        tag=_ENTRY_TAGS[kind],
        encoding="utf-8",
        recover=True,
        resolve_entities=False,
        remove_comments=True,
        remove_pis=True,
        collect_ids=False,
    )
    bytes_since_entry = seen = 0
    try:
        for text in chunks:
            chunk = text.encode(errors="replace").translate(_MARK_CONTROLS)
            parser.feed(chunk.replace(b"&", _AMPERSAND.encode()))
            elements = [element for _, element in parser.read_events()]
            entries.add(elements[: MAX_URLS - seen])
            seen += len(elements)
            bytes_since_entry = 0 if elements else bytes_since_entry + len(chunk)
            if seen > MAX_URLS:
                return f"It lists more than {MAX_URLS:,} URLs."
            if entries.irregular > _MAX_IRREGULAR_ENTRIES or entries.references > _MAX_REFERENCES:
                return "Too many of its entries are relative, escaped or no URL at all."
            if bytes_since_entry > _MAX_ENTRY_BYTES:
                return f"It goes on for more than {_MAX_ENTRY_BYTES // MIB} MiB with no entry."
            if elements:
                last = elements[-1]
                elements.clear()  # Nodes that Python still holds are slow to drop.
                _drop_all_before(last)
        # Entries that only close() would end were truncated, so they are not read.
        parser.close()
    except etree.XMLSyntaxError:
        return "It is not well-formed XML."
    # A lesser error, such as an undeclared prefix, loses no entry.
    errors = parser.feed_error_log.filter_from_fatals()
    return "It is cut short, or is not well-formed XML." if errors else None


def _drop_all_before(element: _Element) -> None:
    """Frees the part of the tree that has been read."""
    while (parent := element.getparent()) is not None:
        del parent[: parent.index(element)]
        element = parent


class _Entries:
    """Collects the distinct URLs of an XML file, and counts what was costly to resolve."""

    def __init__(self, kind: SitemapKind, base_url: str | None, entities: Set[str]) -> None:
        self.urls: dict[str, None] = {}
        self.sitemaps: dict[str, None] = {}
        self.irregular = 0
        self.references = 0
        self._kind = kind
        self._base_url = base_url
        self._entities = entities
        # Where a <loc> goes, by its parent's name. Those of images and videos are ignored.
        own = self.sitemaps if kind is SitemapKind.INDEX else self.urls
        self._lists = {"url": own, "sitemap": self.sitemaps, "urlset": own, "sitemapindex": own}

    def add(self, elements: list[_Element]) -> None:
        if self._kind in (SitemapKind.RSS, SitemapKind.ATOM):
            link_of = _rss_link if self._kind is SitemapKind.RSS else _atom_link
            for element in elements:
                self._keep(self.urls, link_of(element))
            return
        for element in elements:
            parent = element.getparent()
            found = None if parent is None else self._lists.get(_local_name(str(parent.tag)))
            if found is not None:
                self._keep(found, _location(element) if len(element) else element.text)

    def _keep(self, found: dict[str, None], text: str | None) -> None:
        if not text:
            return
        if _AMPERSAND in text:
            text = _REFERENCE.sub(self._resolve, text[:_MAX_ESCAPED_URL].replace(_AMPERSAND, "&"))
        url = absolute_url(text, self._base_url)
        if url:
            (self.sitemaps if _names_a_sitemap(url) else found)[url] = None
        if not url or len(url) > len(text):  # It grows only if it was relative.
            self.irregular += 1

    def _resolve(self, reference: re.Match[str]) -> str:
        self.references += 1
        name = reference[1]
        if name in self._entities:
            return "\ufffd"  # The real URL is unknown, and this character gets it dropped.
        if name.startswith("#"):
            return html.unescape(reference[0]) or "\ufffd"
        return html5.get(f"{name};", reference[0])


def _names_a_sitemap(url: str) -> bool:
    """Whether an entry among the pages is really another sitemap, judging by its name."""
    return ".xml" in url and _SITEMAP_FILE.search(url, url.find("/", len("https://"))) is not None


@lru_cache(maxsize=256)
def _local_name(tag: str) -> str:
    return tag.rpartition("}")[2].rpartition(":")[2]


def _location(element: _Element) -> str | None:
    """The URL of a <loc> that wraps it in another element. Text beside one is a broken URL."""
    is_wrapper = _local_name(str(element.tag)) == "loc" and not (element.text or "").strip()
    return element[0].text if is_wrapper and len(element) == 1 else None


def _rss_link(item: _Element) -> str | None:
    links = [link.text for link in item.iterchildren("{*}link") if (link.text or "").strip()]
    guid = (item.findtext("{*}guid") or "").strip()
    if links:
        return links[0]
    return guid if guid.startswith("http") else None


def _atom_link(entry: _Element) -> str | None:
    links = entry.iterchildren("{*}link")
    return next((a.get("href") for a in links if a.get("rel", "alternate") == "alternate"), None)
