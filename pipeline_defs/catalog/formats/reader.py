"""From a file's bytes to its listing, judged by content alone: names and labels lie."""

import codecs
import re
from collections.abc import Iterator
from dataclasses import replace

from w3lib.encoding import read_bom, resolve_encoding

from pipeline_defs.catalog.formats.listing import (
    CONTROL_MARK,
    MAX_URLS,
    Listing,
    SitemapKind,
    listed_url,
)
from pipeline_defs.catalog.formats.xml import ROOTS, read_xml
from pipeline_defs.clients.web.compression import GZIP_MAGIC, inflate
from pipeline_defs.clients.web.response import MIB, SITEMAP_LIMITS

TOO_LARGE = f"It is larger than the limit of {SITEMAP_LIMITS.max_bytes // MIB} MiB, once unpacked."

_MAX_GZIP_LAYERS = 3
_CHUNK_BYTES = 128 * 1024
_HEAD_BYTES = 64 * 1024
_CONTROLS = bytes(code for code in range(32) if code not in b"\t\n\r")
_MARK_CONTROLS = bytes.maketrans(_CONTROLS, CONTROL_MARK.encode() * len(_CONTROLS))
_DECLARED_CHARSET = re.compile(rb"""<\?xml[^>]{0,80}encoding\s*=\s*["']([\w-]{1,20})""")
_UTF8_SEQUENCE = re.compile(rb"[\xc2-\xdf][\x80-\xbf]|[\xe0-\xf4][\x80-\xbf]{2}")
_COMMENT_OR_ROOT = re.compile(
    rb"(?s)<!--.*?(?:-->|\Z)|<(?P<html>(?i:!doctype html|html))"
    rb"|<(?P<tag>(?:[\w.-]{1,40}:)?(?P<name>" + "|".join(ROOTS).encode() + rb"))[\s>/]"
)
_DECLARED_ENTITY = re.compile(rb"<!ENTITY\s+(?:%\s+)?([\w.:-]+)")
_URL_LINE = re.compile(rb"(?i)https?://")


def read_sitemap(data: bytes, url: str | None = None) -> Listing:
    """Read an XML sitemap or index, a feed or a list of lines. `url` is where it came from."""
    is_whole = True
    for _ in range(_MAX_GZIP_LAYERS):
        if data.startswith(GZIP_MAGIC) and len(data) <= SITEMAP_LIMITS.max_bytes:
            unpacked = inflate(data, SITEMAP_LIMITS.max_bytes)
            data, is_whole = unpacked.data, is_whole and unpacked.complete
    if len(data) > SITEMAP_LIMITS.max_bytes:
        return Listing(None, problem=TOO_LARGE)
    if data.startswith(GZIP_MAGIC):
        return Listing(None, problem=f"It is packed more than {_MAX_GZIP_LAYERS} times.")
    if is_whole:
        return _read_unpacked(data, url)
    listing = _read_unpacked(data[: max(data.rfind(b"\n"), data.rfind(b">")) + 1], url)
    return replace(listing, problem="Its gzip stream is cut short or damaged.")


def _read_unpacked(data: bytes, url: str | None) -> Listing:
    data, charset = _charset(data)
    matches = _COMMENT_OR_ROOT.finditer(data, 0, _HEAD_BYTES)
    root = next((match for match in matches if match["html"] or match["tag"]), None)
    if root is None:
        return _read_lines(_chunks(memoryview(data), charset))
    if root["html"]:
        return Listing(None, problem="It is a web page, not a sitemap.")
    # Servers print warnings before the root and timings after it. A DTD is never parsed.
    closing = b"</" + root["tag"] + b">"
    end = data.rfind(closing)
    document = memoryview(data)[root.start() : end + len(closing) if end > 0 else None]
    entities = {name.decode() for name in _DECLARED_ENTITY.findall(data, 0, root.start())}
    return read_xml(_chunks(document, charset), root["name"].decode(), url, entities)


def _charset(data: bytes) -> tuple[bytes, str]:
    """The bytes in a charset that agrees with ASCII, and its name."""
    marked, mark = read_bom(data)
    if marked and mark:
        data = data[len(mark) :]
        return (data if marked == "utf-8" else data.decode(marked, "replace").encode()), "utf-8"
    if data.isascii():
        return data, "utf-8"
    match = _DECLARED_CHARSET.search(data, 0, 1024)
    declared = resolve_encoding(match[1].decode()) if match else None
    if declared and not declared.startswith("utf") and _agrees_with_ascii(declared):
        return data, declared
    return data, "utf-8" if _UTF8_SEQUENCE.search(data) else "cp1252"


def _agrees_with_ascii(charset: str) -> bool:
    try:
        return b"<loc>".decode(charset, "replace") == "<loc>"
    except (LookupError, ValueError):
        return False


def _chunks(data: memoryview, charset: str) -> Iterator[bytes]:
    """Valid UTF-8 with no control characters, a piece at a time so that no copy is large."""
    decoder = codecs.getincrementaldecoder(charset)("replace")
    for start in range(0, len(data), _CHUNK_BYTES):
        text = decoder.decode(bytes(data[start : start + _CHUNK_BYTES]))
        yield text.encode(errors="replace").translate(_MARK_CONTROLS)


def _read_lines(chunks: Iterator[bytes]) -> Listing:
    urls: dict[str, None] = {}
    problem = None
    for count, line in enumerate(_lines(chunks)):
        if count == MAX_URLS:
            problem = f"It lists more than {MAX_URLS:,} URLs."
            break
        if url := listed_url(line.decode(errors="replace"), None):
            urls[url] = None
    if not urls:
        return Listing(None, problem="It is neither a sitemap, a feed nor a list of URLs.")
    return Listing(SitemapKind.TEXT, tuple(urls), problem=problem)


def _lines(chunks: Iterator[bytes]) -> Iterator[bytes]:
    """The lines that may hold a URL."""
    rest = b""
    for chunk in chunks:
        text = rest[:_HEAD_BYTES] + chunk
        cut = max(text.rfind(b"\n"), text.rfind(b"\r")) + 1
        if _URL_LINE.search(text, 0, cut):
            yield from (line for line in text[:cut].splitlines() if b"://" in line)
        rest = text[cut:]
    if rest.strip():
        yield rest
