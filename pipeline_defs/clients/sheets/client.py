"""Opens a spreadsheet by its location, whether that is a file or a Google Sheet.

The libraries for Google and for each workbook format take a few tenths of a second to import, so
each is imported when it is first needed.
"""

import io
import stat
import zipfile
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path, PurePath
from typing import TYPE_CHECKING

from pipeline_defs.clients.sheets.delimited import DelimitedFile
from pipeline_defs.clients.sheets.grid import (
    MAX_FILE_BYTES,
    ZIP_SIGNATURE,
    SheetError,
    Spreadsheet,
    parse_errors_explained,
    too_large,
)
from pipeline_defs.clients.sheets.locations import google_id
from pipeline_defs.config.settings import Settings

if TYPE_CHECKING:
    from pipeline_defs.clients.sheets.google import GoogleSheets
    from pipeline_defs.clients.sheets.google_api import RequestPolicy

_XLS_SIGNATURE = b"\xd0\xcf\x11\xe0"
# Some tools call their tab-separated export .xls.
_TEXT_SUFFIXES = (".csv", ".tsv", ".tab", ".txt", ".xls", "")


class SheetsClient:
    """Takes the locations that `locations.locate` returns. Failures raise SheetError."""

    def __init__(self, settings: Settings, policy: "RequestPolicy | None" = None) -> None:
        self._settings = settings
        self._policy = policy

    def open(self, location: str) -> Spreadsheet:
        sheet_id = google_id(location)
        return open_file(Path(location)) if sheet_id is None else self._google.open(sheet_id)

    def write_results(self, location: str, tabs: Mapping[str, Sequence[Sequence[object]]]) -> None:
        """Replaces the tabs' contents, adding any tab that is missing. First rows are headers."""
        sheet_id = google_id(location)
        if sheet_id is None:
            raise SheetError("results are written back only to Google Sheets, not to files.")
        self._google.write(sheet_id, tabs)

    @cached_property
    def _google(self) -> "GoogleSheets":
        from pipeline_defs.clients.sheets.google import GoogleSheets

        return GoogleSheets(self._settings, self._policy)


def open_file(path: Path) -> Spreadsheet:
    try:
        status = path.stat()
        if not stat.S_ISREG(status.st_mode):
            raise SheetError("it is not a file. Name an .xlsx, .xls, .ods, .csv or .tsv file.")
        if status.st_size > MAX_FILE_BYTES:
            raise too_large(MAX_FILE_BYTES)
        content = path.read_bytes()
    except FileNotFoundError as error:
        raise SheetError("there is no such file. Check the path.") from error
    except OSError as error:
        raise SheetError(f"it cannot be opened ({error.strerror}).") from error
    return open_content(path, content)


def open_content(path: PurePath, content: bytes) -> Spreadsheet:
    """Chooses the reader by the content, since exports often have the wrong extension."""
    # Read as a table with no rows, a failed export would replace the rows of a good one.
    if not content:
        raise SheetError("it is empty. Save or export it again.")
    if content.startswith(_XLS_SIGNATURE):
        from pipeline_defs.clients.sheets.xls import XlsWorkbook

        return XlsWorkbook(path.stem, content)
    if content.startswith(ZIP_SIGNATURE) or path.suffix.lower() in (".xlsx", ".ods"):
        with parse_errors_explained(), zipfile.ZipFile(io.BytesIO(content)) as archive:
            is_ods = "content.xml" in archive.namelist()
        if is_ods:
            from pipeline_defs.clients.sheets.ods import OdsWorkbook

            return OdsWorkbook(path.stem, content)
        from pipeline_defs.clients.sheets.xlsx import XlsxWorkbook

        return XlsxWorkbook(path.stem, content)
    if path.suffix.lower() not in _TEXT_SUFFIXES:
        raise SheetError(f"{path.suffix} files are not read. Save it as .xlsx, .ods or .csv.")
    return DelimitedFile(path.stem, content)
