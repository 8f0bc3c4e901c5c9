"""Keeps secrets out of logs, messages and stored text.

The address of a link-shared Google Sheet is its password, so a sheet is named by a label instead.
"""

import hashlib
import re
from collections.abc import Iterable
from urllib.parse import unquote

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
_URL_PASSWORD = re.compile(r"(?<=://)([^/\s:@]*):[^/\s]*@")
# In a list of notification URLs, whose tags are no secret.
_BETWEEN_URLS = re.compile(r"(?:^|[,\s]+)[\w, -]+= *(?=\w+://)|[,\s]+")
# Blanking anything shorter would garble ordinary words, and hide nothing worth hiding.
_SHORTEST_SECRET = 6


def redact(text: str, secrets: Iterable[str]) -> str:
    """The text without the given secrets, any URL's password or any sheet's address."""
    for secret in secrets:
        for part in (secret, unquote(secret), *_BETWEEN_URLS.split(secret)):
            if len(part) >= _SHORTEST_SECRET:
                text = text.replace(part, "***")
    return _URL_PASSWORD.sub(r"\1:***@", with_labels(text))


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
