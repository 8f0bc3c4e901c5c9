"""Turns what a user typed into a spreadsheet's one canonical location.

A location is an absolute path, a Google Sheet's URL up to its id, or `upload:NAME`.
"""

import os
import re
from pathlib import Path

from pipeline_defs.links.urls import without_secrets
from pipeline_defs.runtime.errors import InputError
from pipeline_defs.runtime.redaction import GOOGLE_SHEETS

UPLOAD = "upload:"
_GOOGLE_URL = re.compile(
    r"(?:https?://)?docs\.google\.com(?:/a/[^/]+)?/spreadsheets(?:/u/\d+)?/d/([\w-]+)(?:[/?#].*)?",
    re.IGNORECASE | re.ASCII,
)
_ANY_URL = re.compile(r"[a-z]+://|(?:docs|drive)\.google\.com/", re.IGNORECASE)
# An address with something before it, such as a quotation mark, or a sheet's id alone.
_MISTYPED_URL = re.compile(r"google\.com/|^1[\w-]{43}(?:/edit.*)?$", re.ASCII)
_ID = re.compile(r"[\w-]{25,}", re.ASCII)


def locate(sheet: str, folder: Path | None = None) -> str:
    """The location of what a user named. A relative path starts at `folder`, or the current one."""
    sheet = sheet.strip()
    if sheet.startswith(UPLOAD):
        return sheet
    match = _GOOGLE_URL.fullmatch(sheet)
    if match and match[1] == "e":
        raise InputError(
            "That is the address of a sheet's published copy, which hides its links. "
            f"Give the sheet's own address, like {GOOGLE_SHEETS}ID/edit."
        )
    if match:
        return google_location(match[1])
    if _ANY_URL.match(sheet) or (_MISTYPED_URL.search(sheet) and not os.path.lexists(sheet)):
        shown = without_ids(without_secrets(sheet))  # A mistyped URL may still open the sheet.
        raise InputError(
            f"{shown} is not the address of a Google Sheet, which looks like "
            f"{GOOGLE_SHEETS}ID/edit. For any other spreadsheet, download it and give its path."
        )
    if not sheet or "\x00" in sheet:
        raise InputError(f"{sheet!r} is neither a Google Sheets URL nor the path of a file.")
    path = Path(sheet).expanduser() if sheet.startswith("~/") else Path(sheet)
    # Symlinks are left unresolved: `latest.csv` stays one source when it is pointed elsewhere.
    return os.path.normpath((folder or Path.cwd()) / path)


def without_ids(text: str) -> str:
    """Masks every word that is long enough to be a sheet's id, which may be a secret."""
    return _ID.sub("***", text)


def is_other_url(sheet: str) -> bool:
    """Whether this is a web address that is not Google's."""
    return bool(re.match(r"https?://(?!(?:docs|drive)\.google\.com/)", sheet, re.IGNORECASE))


def google_location(sheet_id: str) -> str:
    return GOOGLE_SHEETS + sheet_id


def google_id(location: str) -> str | None:
    return location.removeprefix(GOOGLE_SHEETS) if location.startswith(GOOGLE_SHEETS) else None
