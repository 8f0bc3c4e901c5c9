"""Parses the JSON that sites really write."""

import html
import json
import re

import orjson

# A string is matched first, so that nothing inside one is taken for a fault.
_FAULT = re.compile(
    r"""("(?:[^"\\]|\\.)*+"?)|//[^\n]*+|/\*.*?(?:\*/|\Z)|,(?=\s*+[,}\]])""",
    re.DOTALL,
)
_BAD_ESCAPE = re.compile(r"""(\\["\\/bfnrt]|\\u[0-9a-fA-F]{4})|\\""")
_TOKEN = re.compile(
    r"""
    ([{}\[\]])
    | ["']?(?<![\w@$])([\w@$]{1,60}+)["']?\s*+:(?!//)
    | "((?:[^"\\]|\\.|"(?!\s*+[,}\]:]|[ \t\r]*+\n|\s++"[\w@]++"\s*+:))*+)"?
    | '([^'\n]*+)'?
    | ([\w.+-]++)
    """,
    re.VERBOSE | re.DOTALL,
)
_MAX_REPAIR_LENGTH = 500_000


def parse_json(text: str, repair: bool = True) -> object:
    """The value in `text`, or as much of it as can be saved."""
    try:
        return orjson.loads(text)
    except orjson.JSONDecodeError:
        if not repair:
            return value_at(text.lstrip(), 0)[0]
        text = text[:_MAX_REPAIR_LENGTH]
    if text.count("&quot;") > text.count('"'):
        text = html.unescape(text)
    mended = _FAULT.sub(lambda fault: fault[1] or "", text)
    mended = _BAD_ESCAPE.sub(lambda escape: escape[1] or "", mended)
    try:
        return json.loads(mended, strict=False)
    except (ValueError, RecursionError):
        return salvage(text)


def value_at(text: str, position: int) -> tuple[object, int]:
    """The JSON value that starts at `position` of a script, or None, and where reading ended."""
    try:
        return json.JSONDecoder(strict=False).raw_decode(text, position)
    except (ValueError, RecursionError):
        return None, position + 1


def salvage(text: str) -> list[object]:
    """Rebuild the structure from brackets and keys alone, whatever the commas and quotes do."""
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
    if "\\" in double_quoted and (decoded := value_at(f'"{double_quoted}"', 0)[0]):
        return decoded
    return double_quoted or single_quoted
