"""Opens a spreadsheet file by what it holds, since exports are often misnamed."""

import stat
from pathlib import Path, PurePath

from pipeline_defs.clients.sheets.archive import is_open_document
from pipeline_defs.clients.sheets.delimited import DelimitedFile
from pipeline_defs.clients.sheets.grid import MAX_FILE_BYTES, SheetError, Spreadsheet, too_large

ZIP_SIGNATURE = b"PK\x03\x04"
_OLD_OFFICE_SIGNATURE = b"\xd0\xcf\x11\xe0"
# Some tools call their tab-separated export .xls.
_TEXT_SUFFIXES = (".csv", ".tsv", ".tab", ".txt", ".xls", "")


def open_file(path: Path) -> Spreadsheet:
    return open_content(path, _content(path))


def open_content(path: PurePath, content: bytes) -> Spreadsheet:
    # Read as a table with no rows, a failed export would replace the rows of a good one.
    if not content:
        raise SheetError("it is empty. Save or export it again.")
    # Each workbook's library takes a few tenths of a second to import.
    if content.startswith(_OLD_OFFICE_SIGNATURE):
        from pipeline_defs.clients.sheets.xls import OldWorkbook

        return OldWorkbook(path.stem, content)
    if content.startswith(ZIP_SIGNATURE) or path.suffix.lower() in (".xlsx", ".ods"):
        if is_open_document(content):
            from pipeline_defs.clients.sheets.ods import OpenDocument

            return OpenDocument(path.stem, content)
        from pipeline_defs.clients.sheets.xlsx import Workbook

        return Workbook(path.stem, content)
    if path.suffix.lower() not in _TEXT_SUFFIXES:
        raise SheetError(f"{path.suffix} files are not read. Save it as .xlsx, .ods or .csv.")
    return DelimitedFile(path.stem, content)


def _content(path: Path) -> bytes:
    try:
        status = path.stat()
        if not stat.S_ISREG(status.st_mode):
            raise SheetError("it is not a file. Name an .xlsx, .xls, .ods, .csv or .tsv file.")
        if status.st_size > MAX_FILE_BYTES:
            raise too_large(MAX_FILE_BYTES)
        return path.read_bytes()
    except FileNotFoundError as error:
        raise SheetError("there is no such file. Check the path.") from error
    except OSError as error:
        raise SheetError(f"it cannot be opened ({error.strerror}).") from error
