"""Names a source without its address, which for a link-shared Google Sheet is its password."""

import hashlib
import re

GOOGLE_SHEETS = "https://docs.google.com/spreadsheets/d/"
LABEL_PREFIX = "Google Sheet "
LABEL_SQL = (
    f"CASE WHEN starts_with(location, '{GOOGLE_SHEETS}') "
    f"THEN '{LABEL_PREFIX}' || left(md5(location), 8) ELSE location END"
)
# As people paste it, as Google's API and export take it, and as libraries' errors quote its path.
_ADDRESS = re.compile(
    r"(?:https?://)?(?:docs\.google\.com(?:/a/[\w.-]+)?)?/spreadsheets(?:/u/\d+)?/(?:d/)?"
    r"([\w-]{20,})(?:/(?:edit|view|htmlview|preview))?",
    re.ASCII,
)


def source_label(location: str) -> str:
    """What `sources.label` and every `source` column hold. A file's label is its location."""
    if not location.startswith(GOOGLE_SHEETS):
        return location
    return LABEL_PREFIX + hashlib.md5(location.encode(), usedforsecurity=False).hexdigest()[:8]


def with_labels(text: str) -> str:
    """The text with a label in place of each Google Sheet's address."""
    if "/spreadsheets/" not in text:
        return text
    return _ADDRESS.sub(lambda found: source_label(GOOGLE_SHEETS + found[1]), text)
