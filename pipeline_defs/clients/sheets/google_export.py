"""Reads a link-shared Google Sheet with no credentials, through its xlsx export."""

import time
from email.message import Message
from email.utils import collapse_rfc2231_value

import requests

from pipeline_defs.clients.sheets.files import ZIP_SIGNATURE
from pipeline_defs.clients.sheets.google_errors import (
    SHARE_BY_LINK,
    network_faults_explained,
    refusal,
)
from pipeline_defs.clients.sheets.grid import MAX_FILE_BYTES, SheetError, too_large
from pipeline_defs.clients.sheets.pacing import Pacing
from pipeline_defs.clients.sheets.xlsx import Workbook

_DOCS = "https://docs.google.com"
_LONGEST_DOWNLOAD_SECS = 300
_CAVEAT = (
    "it was read through Google's export, which may lose a link behind part of a cell's text; "
    "set GOOGLE_SHEETS_API_KEY to read those too"
)


def download_workbook(sheet_id: str, base_url: str | None, pacing: Pacing) -> Workbook:
    url = f"{base_url or _DOCS}/spreadsheets/d/{sheet_id}/export?format=xlsx"
    return pacing.send(lambda: _download(url, pacing.timeout_secs))


def _download(url: str, timeout_secs: float) -> Workbook:
    deadline = time.monotonic() + _LONGEST_DOWNLOAD_SECS
    content = bytearray()
    with network_faults_explained(), requests.get(url, stream=True, timeout=timeout_secs) as reply:
        if not reply.ok:
            raise refusal(reply.status_code, "", SHARE_BY_LINK)
        for chunk in reply.iter_content(2**16):
            content += chunk
            if len(content) > MAX_FILE_BYTES:
                raise too_large(MAX_FILE_BYTES)
            if time.monotonic() > deadline:
                raise requests.Timeout
    if not content.startswith(ZIP_SIGNATURE):
        raise SheetError(f"Google answered with a login page, so it is private. {SHARE_BY_LINK}")
    title = _title(reply.headers.get("Content-Disposition", ""))
    return Workbook(title, bytes(content), [_CAVEAT])


def _title(disposition: str) -> str:
    """Of the two file names that Google sends, the later keeps spaces and accents."""
    header = Message()
    header["Content-Disposition"] = disposition
    parameters = header.get_params([], header="Content-Disposition")
    names = [collapse_rfc2231_value(value) for key, value in parameters if key == "filename"]
    return names[-1].removesuffix(".xlsx") if names else ""
