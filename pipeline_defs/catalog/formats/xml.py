"""XML sitemaps, indexes and feeds.

The parser never sees an `&`: each is swapped for a private-use character, and the references in
URLs are resolved here afterwards. So no entity can expand or name a file, a bare `&` is no error,
and libxml2's recovery, which silently drops references after any fault, is safe to use.
"""

import html
import re
from collections.abc import Iterator, Set
from functools import lru_cache
from html.entities import html5

from lxml import etree

from pipeline_defs.catalog.formats.listing import (
    MAX_URLS,
    Listing,
    SitemapKind,
    listed_url,
    names_a_sitemap,
)
from pipeline_defs.clients.web.response import MIB
from pipeline_defs.links.sites import MAX_URL_LENGTH

ROOTS = {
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
_AMPERSAND = "\uf8f0"
# With its semicolon only: `?a=1&copy=2` is a query, not a copyright sign.
_REFERENCE = re.compile(r"&(#[0-9]{1,7}|#[xX][0-9a-fA-F]{1,6}|[\w.:-]{1,40});")
# The tree is emptied at each entry, so this bounds its size, and the time spent on filler.
_MAX_ENTRY_BYTES = 2 * MIB
# Each of these takes many times as long as a plain entry. A file may hold 50,000 entries by the
# protocol, so only a hostile one comes near them.
_MAX_IRREGULAR_ENTRIES = 100_000
_MAX_REFERENCES = 1_000_000

_Element = etree._Element


def read_xml(
    chunks: Iterator[bytes], root_name: str, base_url: str | None, declared_entities: Set[str]
) -> Listing:
    kind = ROOTS[root_name]
    entries = _Entries(kind, base_url, declared_entities)
    problem = _parse(chunks, kind, entries)
    if declared_entities:
        problem = "It declares XML entities, which are never expanded."
    elif entries.irregular and not (problem or entries.urls or entries.sitemaps):
        problem = "None of its entries is an absolute web address."
    return Listing(kind, tuple(entries.urls), tuple(entries.sitemaps), problem)


def _parse(chunks: Iterator[bytes], kind: SitemapKind, entries: "_Entries") -> str | None:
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
    barren_bytes = seen = 0
    try:
        for chunk in chunks:
            parser.feed(chunk.replace(b"&", _AMPERSAND.encode()))
            elements = [element for _, element in parser.read_events()]
            entries.add(elements[: MAX_URLS - seen])
            seen += len(elements)
            barren_bytes = 0 if elements else barren_bytes + len(chunk)
            if seen > MAX_URLS:
                return f"It lists more than {MAX_URLS:,} URLs."
            if entries.irregular > _MAX_IRREGULAR_ENTRIES or entries.references > _MAX_REFERENCES:
                return "Too many of its entries are relative, escaped or no URL at all."
            if barren_bytes > _MAX_ENTRY_BYTES:
                return f"It goes on for more than {_MAX_ENTRY_BYTES // MIB} MiB with no entry."
            if elements:
                last = elements[-1]
                elements.clear()  # Nodes that Python still holds are slow to drop.
                _drop_all_before(last)
        # Entries that only end now were cut off, and are left unread.
        parser.close()
    except etree.XMLSyntaxError:
        return "It is not well-formed XML."
    # A lesser error, such as an undeclared prefix, loses no entry.
    faults = parser.feed_error_log.filter_from_fatals()
    return "It is cut short, or is not well-formed XML." if faults else None


def _drop_all_before(element: _Element) -> None:
    while (parent := element.getparent()) is not None:
        del parent[: parent.index(element)]
        element = parent


class _Entries:
    def __init__(self, kind: SitemapKind, base_url: str | None, entities: Set[str]) -> None:
        self.urls: dict[str, None] = {}
        self.sitemaps: dict[str, None] = {}
        self.irregular = 0
        self.references = 0
        self._kind = kind
        self._base_url = base_url
        self._entities = entities
        # By the name of a <loc>'s parent. Those of images and videos are no pages.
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
            text = _REFERENCE.sub(
                self._resolve, text[: 8 * MAX_URL_LENGTH].replace(_AMPERSAND, "&")
            )
        url = listed_url(text, self._base_url)
        if url:
            (self.sitemaps if names_a_sitemap(url) else found)[url] = None
        if not url or len(url) > len(text):  # It grows only if it was relative.
            self.irregular += 1

    def _resolve(self, reference: re.Match[str]) -> str:
        self.references += 1
        name = reference[1]
        if name in self._entities:
            return "\ufffd"  # What the URL would be is unknown, and this has it dropped.
        if name.startswith("#"):
            return html.unescape(reference[0]) or "\ufffd"
        return html5.get(f"{name};", reference[0])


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
    return links[0] if links else guid if guid.startswith("http") else None


def _atom_link(entry: _Element) -> str | None:
    links = entry.iterchildren("{*}link")
    return next((a.get("href") for a in links if a.get("rel", "alternate") == "alternate"), None)
