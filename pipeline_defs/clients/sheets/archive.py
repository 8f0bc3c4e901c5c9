"""The zip file that holds an .xlsx or .ods workbook."""

import io
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager

from pipeline_defs.clients.sheets.grid import SheetError, too_large

_DAMAGE = (
    zipfile.BadZipFile,
    zlib.error,
    SyntaxError,  # lxml's errors are of this kind.
    EOFError,
    LookupError,
    OSError,
    RuntimeError,  # zipfile's answer to a password, or to an unknown compression.
    TypeError,
    ValueError,
)


def open_archive(content: bytes, limit_bytes: int) -> zipfile.ZipFile:
    archive = zipfile.ZipFile(io.BytesIO(content))
    # zipfile never unpacks more than the size that a member declares.
    if sum(member.file_size for member in archive.infolist()) > limit_bytes:
        raise too_large(limit_bytes, " once unpacked")
    return archive


def is_open_document(content: bytes) -> bool:
    with damage_explained(), zipfile.ZipFile(io.BytesIO(content)) as archive:
        return "content.xml" in archive.namelist()


@contextmanager
def damage_explained() -> Iterator[None]:
    try:
        yield
    except _DAMAGE as error:
        raise SheetError(
            "it is damaged, has a password, or is not a workbook. "
            "Open it and save it again as .xlsx."
        ) from error
