"""Bounds how deeply a page nests, and how many attributes a tag has, before it is parsed.

The HTML standard has the parser search all open elements at most tags, so a page nested n deep
costs n squared: 20,000 open `<div>`s take most of a second. Browsers flatten such pages too.
"""

import math
import re
from itertools import count

_MAX_DEPTH = 128
_SMALL_BYTES = 64_000
_WINDOW_BYTES = 512
_MIN_WINDOWS = 8
_MAX_BYTES_PER_WINDOW = 32_768
# On a larger page, even a depth that sampling can miss would cost seconds.
_MAX_SAMPLED_BYTES = 4 * 2**20

# Scripts hold HTML too, with their slashes escaped.
_TAG_START = re.compile(rb"<(\\?/)?([a-zA-Z][a-zA-Z0-9-]*+)[\s>]")
_TAG = re.compile(rb"<(/?)([a-zA-Z][^\s/<>]*+)[^<>]*+>|<!--")
_RAW_TEXT_ENDS = {
    name: re.compile(b"</" + name, re.IGNORECASE)
    for name in (b"script", b"style", b"textarea", b"title")
}
_COMMENT_END = re.compile(rb"-->")
# These are void, or are closed by their next sibling, so they cannot pile up.
_NEVER_NESTED = frozenset(
    b"area base br col embed head hr img input li link meta option p param path source tbody td"
    b" th thead tr track use wbr".split()
)
# The parser compares each attribute with all that its element has already.
_CROWDED_TAG = re.compile(
    rb"""<[a-zA-Z][\w-]*+(?:[\s/]*+[^\s/<>=]++(?>\s*+=\s*+(?:"[^"]*+"|'[^']*+'|[^\s>]*+))?+){200}"""
)
# A repeated `<html>` or `<body>` adds its attributes to the first.
_SINGLE_OR_LONG_TAG = re.compile(
    rb"<(?:(html|body)\b[^<>]{0,1000}+>|[a-z][^<>]{1000,}+>)", re.IGNORECASE
)


def limit_nesting(html: bytes) -> bytes:
    """Return the page with its elements closed early wherever they nest absurdly deep."""
    return _flatten(_thin_attributes(html)) if _may_be_deep(html) else html


def _may_be_deep(html: bytes) -> bool:
    """Estimate the depth from samples, since a pass over every tag costs more than the parse."""
    if len(html) > _MAX_SAMPLED_BYTES:
        return True
    if len(html) < _SMALL_BYTES and html.count(b"<") - html.count(b"</") < 4 * _MAX_DEPTH:
        return False
    windows = max(_MIN_WINDOWS, len(html) // _MAX_BYTES_PER_WINDOW)
    stride = max(_WINDOW_BYTES, len(html) // windows)
    scale = stride / _WINDOW_BYTES
    # The second term is several times the error that sampling makes on an ordinary page.
    limit = 2 * _MAX_DEPTH + 16 * (scale - 1) * math.sqrt(windows)
    depth = 0
    for start in range(0, len(html), stride):
        depth = max(0, depth + _change_in_depth(html, start))
        if depth * scale > limit or _starts_crowded_tag(html, start, stride):
            return True
    return False


def _starts_crowded_tag(html: bytes, start: int, length: int) -> bool:
    """A tag that is long enough to matter is the last to start in its stretch of the page."""
    last_tag = html.rfind(b"<", start, start + length)
    return last_tag >= 0 and _CROWDED_TAG.match(html, last_tag) is not None


def _change_in_depth(html: bytes, start: int) -> int:
    """How many more elements one sampled window opens than it closes."""
    opened: list[bytes] = []
    closed_earlier_ones = 0
    for slash, name in _TAG_START.findall(html[start : start + _WINDOW_BYTES].lower()):
        if name in _NEVER_NESTED:
            continue
        if not slash:
            opened.append(name)
        elif not opened:
            closed_earlier_ones += 1
        elif opened[-1] == name:
            opened.pop()
    return len(opened) - closed_earlier_ones


def _thin_attributes(html: bytes) -> bytes:
    """Cut tags off at 200 attributes, and drop repeats of `<html>` and `<body>` past ten."""
    repeats = count()

    def thinned(tag: re.Match[bytes]) -> bytes:
        if tag[1]:
            return tag[0] if next(repeats) < 10 else b""
        crowded = _CROWDED_TAG.match(tag[0])
        return crowded[0] + b">" if crowded else tag[0]

    return _SINGLE_OR_LONG_TAG.sub(thinned, html)


def _flatten(html: bytes) -> bytes:
    """Insert end tags wherever the depth reaches the limit."""
    pieces: list[bytes] = []
    stack: list[bytes] = []
    copied = position = 0
    while tag := _TAG.search(html, position):
        position = tag.end()
        name = (tag[2] or b"").lower()
        keep = len(stack)
        if name in _NEVER_NESTED:
            continue
        if tag[1]:
            if stack and stack[-1] == name:
                stack.pop()
                continue
            if name in stack:
                # The parser may ignore a misplaced end tag, so close what stands in its way.
                keep -= stack[::-1].index(name)
        elif not name or name in _RAW_TEXT_ENDS:
            end = _RAW_TEXT_ENDS.get(name, _COMMENT_END).search(html, position)
            position = end.end() if end else len(html)
            continue
        elif keep >= _MAX_DEPTH:
            keep = _MAX_DEPTH // 2

        if keep < len(stack):
            pieces += [html[copied : tag.start()], b"</%s>" % b"></".join(reversed(stack[keep:]))]
            copied = tag.start()
            del stack[keep - bool(tag[1]) :]
        stack += [] if tag[1] else [name]
    return b"".join([*pieces, html[copied:]])
