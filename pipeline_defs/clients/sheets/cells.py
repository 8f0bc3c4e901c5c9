"""Formats values for output to JSON, CSV and spreadsheets. Numbers stay exact, text stays text."""

import re
from datetime import UTC, date, datetime
from decimal import Decimal

# XML cannot hold these, and a terminal would obey some of them.
_CONTROLS = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\ufffe\uffff]")
# Spreadsheets skip leading blanks, and some take the full-width signs too.
_FORMULA_START = re.compile(r"[\t\r\n]|\s*[-=+@＝＋－＠]")


def json_value(value: object) -> object:
    if isinstance(value, Decimal):
        return f"{value:f}"  # str() would write a usage price as 1.5E-7.
    if isinstance(value, datetime):
        return value.astimezone(UTC).isoformat(timespec="seconds")
    return value.isoformat() if isinstance(value, date) else value


def flat(value: object) -> object:
    """Joins a list into one cell, an entry on each line. An empty list becomes None."""
    return ("\n".join(value) or None) if isinstance(value, list) else value


def csv_value(value: object) -> object:
    """The value as CSV text. A leading apostrophe stops a spreadsheet from running a formula."""
    value = flat(value)
    if isinstance(value, str):
        text = printable(value)
        return f"'{text}" if looks_like_formula(text) else text
    if isinstance(value, bool):
        return "true" if value else "false"
    return "" if value is None else str(json_value(value))


def printable(text: str) -> str:
    return _CONTROLS.sub(" ", text)


def looks_like_formula(text: str) -> bool:
    return _FORMULA_START.match(text) is not None
