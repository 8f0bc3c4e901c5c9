"""Says what Google's refusals mean, and how to mend them."""

from collections.abc import Iterator
from contextlib import contextmanager
from http import HTTPStatus

import requests
import urllib3

from pipeline_defs.clients.sheets.grid import SheetError
from pipeline_defs.clients.sheets.locations import without_ids
from pipeline_defs.clients.sheets.pacing import PassingError, QuotaError

SHARE_BY_LINK = (
    'Share it with "Anyone with the link", or set GOOGLE_APPLICATION_CREDENTIALS and share it '
    "with that service account."
)


def refusal(status: int, message: str, how_to_share: str) -> SheetError:
    """The error for a reply's status, and for Google's own message if it gave one."""
    lowered = message.lower()
    if status == HTTPStatus.TOO_MANY_REQUESTS:
        return QuotaError(
            "Google's quota of 60 requests a minute stayed spent for over a minute. "
            "Read less often, or give Pricetrail a service account of its own."
        )
    if status >= HTTPStatus.INTERNAL_SERVER_ERROR or status == HTTPStatus.REQUEST_TIMEOUT:
        return PassingError(f"Google kept answering with HTTP {status}. Try again later.")
    if status in (HTTPStatus.NOT_FOUND, HTTPStatus.GONE):
        return SheetError("it was not found. Check its address, and that it was not deleted.")
    if "not supported for this document" in lowered or "office file" in lowered:
        return SheetError(
            "it is an uploaded Office file, which Google's API cannot read. "
            "Open it, choose File > Save as Google Sheets, and give the new address."
        )
    if "api key" in lowered:
        return SheetError("Google does not accept the API key. Check GOOGLE_SHEETS_API_KEY.")
    if "has not been used" in lowered or "is disabled" in lowered:
        return SheetError(
            "the Google Sheets API is off in the credentials' Cloud project. "
            "Enable it under APIs & Services."
        )
    if status in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN):
        return SheetError(f"it is not shared with Pricetrail. {how_to_share}")
    said = without_ids(message)[:300]
    return SheetError(f"Google refused the request with HTTP {status}. {said}".strip())


@contextmanager
def network_faults_explained() -> Iterator[None]:
    """The libraries' own errors quote the URL, so none is passed on, even as a cause."""
    try:
        yield
    except requests.Timeout:
        raise PassingError("Google did not answer in time. Try again later.") from None
    except (requests.RequestException, urllib3.exceptions.HTTPError, ValueError) as error:
        raise PassingError(
            f"Google could not be reached ({type(error).__name__}). Check the network."
        ) from None
