"""Parses the JSON in a page's scripts, which is often invalid or has JavaScript around it.

The json-repair library recovers about as much, but its time is quadratic in a block's unclosed
strings, so one page could stall a run. Version 0.64 takes 12 CPU-seconds for 40 KB of them.
"""

import html
import json
import re

import orjson

# A string is matched first, so that nothing inside one is removed.
_COMMENT_OR_EXTRA_COMMA = re.compile(
    r"""("(?>[^"\\]|\\.)*+"?)|//[^\n]*+|/\*.*?(?:\*/|\Z)|,(?=\s*+[,}\]])""",
    re.DOTALL,
)
_BAD_ESCAPE = re.compile(r"""(\\["\\/bfnrt]|\\u[0-9a-fA-F]{4})|\\""")
_TOKEN = re.compile(
    r"""
    ([{}\[\]])
    | ["']?(?<![\w@$])([\w@$]{1,60}+)["']?\s*+:(?!//)
    | "((?>[^"\\]|\\.|"(?!\s*+[,}\]:]|[ \t\r]*+\n|\s++"[\w@]++"\s*+:))*+)"?
    | '([^'\n]*+)'?
    | (\d++(?>[.,]\d++){1,4}+(?![\w:]) | [\w.+-]++)  # Templates write 1,299.00 without quotes.
    """,
    re.VERBOSE | re.DOTALL,
)
_MAX_REPAIR_LENGTH = 500_000
_DECODER = json.JSONDecoder(strict=False)


def parse_json(text: str) -> object:
    """The value in `text`, or as much of it as can be recovered."""
    try:
        return orjson.loads(text)
    except orjson.JSONDecodeError:
        text = text[:_MAX_REPAIR_LENGTH]
    if text.count("&quot;") > text.count('"'):
        text = html.unescape(text)
    repaired = _COMMENT_OR_EXTRA_COMMA.sub(lambda found: found[1] or "", text)
    repaired = _BAD_ESCAPE.sub(lambda escape: escape[1] or "", repaired)
    try:
        return _DECODER.decode(repaired)
    except (ValueError, RecursionError):
        return salvage(text)


def value_at(text: str, position: int = 0) -> tuple[object, int]:
    """The valid JSON value that starts at `position`, or None, and where reading ended."""
    try:
        return _DECODER.raw_decode(text, position)
    except (ValueError, RecursionError):
        return None, position + 1


def salvage(text: str) -> list[object]:
    """Rebuild the structure from brackets and keys alone, ignoring wrong commas and quotes."""
    top: list[object] = []
    stack: list[list[object] | dict[str, object]] = [top]
    key = None
    for bracket, name, *scalars in _TOKEN.findall(text):
        if name:
            key = name
        elif bracket in ("}", "]"):
            if len(stack) > 1:
                stack.pop()
            key = None
        else:
            opened: list[object] | dict[str, object] = {} if bracket == "{" else []
            value = opened if bracket else _scalar(*scalars)
            parent = stack[-1]
            if isinstance(parent, list):
                parent.append(value)
            elif key:
                parent[key] = value
            if bracket:
                stack.append(opened)
            key = None
    return top


def _scalar(double_quoted: str, single_quoted: str, bare: str) -> object:
    if bare:
        # Any other word is a variable, whose value is not known.
        return bare if bare[0].isdigit() else {"true": True, "false": False}.get(bare)
    if "\\" in double_quoted and (decoded := value_at(f'"{double_quoted}"')[0]):
        return decoded
    return double_quoted or single_quoted
