"""Reads `=HYPERLINK()` formulas, whose targets files do not store apart."""

import re
from collections.abc import Sequence

from pipeline_defs.clients.sheets.grid import Row

_TEXT = r'"(?:[^"]|"")*+"'
_TERM = rf"{_TEXT}|\$?[A-Z]{{1,3}}\$?\d+"
_JOINED = rf"(?:{_TERM})(?:\s*&\s*(?:{_TERM}))*"
_CONCATENATED = rf"(?:_xlfn\.)?CONCAT(?:ENATE)?\((?:{_TERM})(?:\s*[,;]\s*(?:{_TERM}))*\)"
_HYPERLINK = re.compile(
    rf"HYPERLINK\(\s*(?P<target>{_JOINED}|{_CONCATENATED})\s*(?:\)|[,;]\s*(?P<label>{_TEXT})?)",
    re.IGNORECASE,
)


def apply_hyperlink(row: Row, column: int, formula: str, written_in_row: int) -> None:
    """Gives a cell its formula's target, and its label if no value was stored for it.

    The target may join texts and cells of the formula's own row. A formula that was filled down
    is stored once, with the references of the row in which it was written.
    """
    for match in _HYPERLINK.finditer(formula):
        terms = re.findall(_TERM, match["target"], re.IGNORECASE)
        values = [_value(term, row.cells, written_in_row) for term in terms]
        if None in values:
            continue
        target = "".join(value for value in values if value)
        row.targets.setdefault(column, []).append(target)
        if row.cells[column] in ("", formula):
            row.cells[column] = _unquote(match["label"]) if match["label"] else target


def column_index(letters: str) -> int:
    """0 for A, 26 for AA."""
    index = 0
    for letter in letters.upper():
        index = index * 26 + ord(letter) - ord("A") + 1
    return index - 1


def column_letters(index: int) -> str:
    """A for 0, AA for 26."""
    return (column_letters(index // 26 - 1) if index >= 26 else "") + chr(ord("A") + index % 26)


def _value(term: str, cells: Sequence[str], row_number: int) -> str | None:
    if term.startswith('"'):
        return _unquote(term)
    letters = term.replace("$", "").rstrip("0123456789")
    if term.replace("$", "") != f"{letters}{row_number}":
        return None
    column = column_index(letters)
    return cells[column] if column < len(cells) and cells[column] else None


def _unquote(text: str) -> str:
    return text[1:-1].replace('""', '"')
