"""Bounds how deeply a page nests, before it is parsed.

The HTML standard has the parser search all open elements at most tags, so a page nested n deep
costs n squared: 20,000 open `<div>`s take most of a second. Browsers flatten such pages too.
"""

import re
from collections import Counter

_MAX_DEPTH = 200
_CHUNK_BYTES = 8192
# Below both of these, no page can be slow enough to repay a pass over its tags.
_FEW_OPEN_TAGS = 1500
_FEW_TAGS = 24_000

_TAG = re.compile(rb"<(/?)([a-zA-Z][^\s/<>]*+)[^<>]*+>|<!--")
_RAW_TEXT_ENDS = {
    name: re.compile(b"</" + name, re.IGNORECASE)
    for name in (b"script", b"style", b"textarea", b"title")
}
_COMMENT_END = re.compile(rb"-->")
# These are void, or are closed by their next sibling, so they cannot pile up.
_NEVER_NESTED = frozenset(
    b"area base body br col dd dt embed head hr html img input li link meta option p param path "
    b"source tbody td th thead tr track use wbr".split()
)


def limit_nesting(html: bytes) -> bytes:
    """Return the page with its elements closed early wherever they nest absurdly deep."""
    return _flatten(html) if _may_be_deep(html) else html


def _may_be_deep(html: bytes) -> bool:
    tags = still_open = 0
    for start in range(0, len(html), _CHUNK_BYTES):
        chunk = html[start : start + _CHUNK_BYTES]
        # bytes.replace finds a single byte several times faster than bytes.count does.
        found = len(chunk) - len(chunk.replace(b"<", b""))
        tags += found
        if found:
            still_open = max(0, still_open + found - 2 * chunk.count(b"</"))
        if still_open > _FEW_OPEN_TAGS or tags > _FEW_TAGS:
            return True
    return False


def _flatten(html: bytes) -> bytes:
    pieces: list[bytes] = []
    stack: list[bytes] = []
    open_count: Counter[bytes] = Counter()
    copied = position = 0
    while tag := _TAG.search(html, position):
        position = tag.end()
        name = (tag[2] or b"").lower()
        if tag[1]:
            while open_count[name]:
                closed = stack.pop()
                open_count[closed] -= 1
                if closed == name:
                    break
        elif not name or name in _RAW_TEXT_ENDS:
            end = _RAW_TEXT_ENDS.get(name, _COMMENT_END).search(html, position)
            position = end.end() if end else len(html)
        elif name not in _NEVER_NESTED:
            if len(stack) >= _MAX_DEPTH:
                surplus = stack[_MAX_DEPTH // 2 :]
                del stack[_MAX_DEPTH // 2 :]
                open_count.subtract(surplus)
                pieces.append(html[copied : tag.start()])
                pieces.extend(b"</%s>" % closed for closed in reversed(surplus))
                copied = tag.start()
            stack.append(name)
            open_count[name] += 1
    return b"".join([*pieces, html[copied:]])
