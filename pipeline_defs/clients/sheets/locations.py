"""One name for each spreadsheet: its absolute path, its bare Google URL, or `upload:NAME`."""

import os
import re
from pathlib import Path

from pipeline_defs.errors import InputError

UPLOAD = "upload:"
_GOOGLE = "https://docs.google.com/spreadsheets/d/"
_GOOGLE_URL = re.compile(
    r"(?:https?://)?docs\.google\.com(?:/a/[^/]+)?/spreadsheets(?:/u/\d+)?/d/([\w-]+)(?:[/?#].*)?",
    re.IGNORECASE | re.ASCII,
)
_ANY_URL = re.compile(r"[a-z]+://|(?:docs|drive)\.google\.com/", re.IGNORECASE)


def locate(sheet: str, folder: Path | None = None) -> str:
    """The location of what a user named. A relative path starts at `folder`, or the current one."""
    sheet = sheet.strip()
    if sheet.startswith(UPLOAD):
        return sheet
    match = _GOOGLE_URL.fullmatch(sheet)
    if match and match[1] == "e":
        raise InputError(
            "That is the address of a sheet's published copy, which hides its links. "
            f"Give the sheet's own address, like {_GOOGLE}ID/edit."
        )
    if match:
        return google_location(match[1])
    if _ANY_URL.match(sheet):
        shown = re.sub(r"(?<=//)[^/]*@|[?#].*", "", sheet)
        raise InputError(
            f"{shown} is not the address of a Google Sheet, which looks like {_GOOGLE}ID/edit. "
            "For any other spreadsheet, download it and give the file's path."
        )
    if not sheet or "\x00" in sheet:
        raise InputError(f"{sheet!r} is neither a Google Sheets URL nor the path of a file.")
    path = Path(sheet).expanduser() if sheet.startswith("~/") else Path(sheet)
    # Links are left unresolved: `latest.csv` stays one source when it is pointed elsewhere.
    return os.path.normpath((folder or Path.cwd()) / path)


def is_other_url(sheet: str) -> bool:
    """Whether this is a web address that is not Google's."""
    return bool(re.match(r"https?://(?!(?:docs|drive)\.google\.com/)", sheet, re.IGNORECASE))


def google_location(sheet_id: str) -> str:
    return _GOOGLE + sheet_id


def google_id(location: str) -> str | None:
    return location.removeprefix(_GOOGLE) if location.startswith(_GOOGLE) else None
