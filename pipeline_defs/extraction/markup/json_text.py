"""Parses the JSON in a page's scripts, which is often invalid or has JavaScript around it."""

import html
import json

import orjson

# Repairing is several hundred times slower than parsing.
_MAX_REPAIR_LENGTH = 100_000
_DECODER = json.JSONDecoder(strict=False)


def parse_json(text: str) -> object:
    """The value in `text`. Invalid JSON gives a list of the values that can be recovered."""
    try:
        return orjson.loads(text)
    except orjson.JSONDecodeError:
        text = text[:_MAX_REPAIR_LENGTH]
    # Some templates escape the whole block as HTML.
    if text.count("&quot;") > text.count('"'):
        text = html.unescape(text)
    # Few pages need it, and importing it would slow every `inspect page`.
    import json_repair

    try:
        # Outside a list, json-repair lets the second of two adjacent objects replace the first.
        return json_repair.loads(f"[{text}\n]", skip_json_loads=True)
    except (ValueError, RecursionError):
        return None


def value_at(text: str, position: int = 0) -> tuple[object, int]:
    """The valid JSON value that starts at `position`, or None, and where reading ended."""
    try:
        return _DECODER.raw_decode(text, position)
    except (ValueError, RecursionError):
        return None, position + 1
