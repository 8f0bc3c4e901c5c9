"""Sends requests to Google Sheets: credentials, the rate limit, retries and readable errors."""

import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from http import HTTPStatus
from pathlib import Path
from typing import Any, TypeVar

import gspread
import requests
import tenacity
import urllib3
from google.auth import api_key
from google.auth.exceptions import GoogleAuthError, TransportError
from google.oauth2 import service_account

from pipeline_defs.clients.sheets.grid import SheetError, TransientSheetError
from pipeline_defs.clients.sheets.locations import without_ids
from pipeline_defs.config.settings import Settings

_T = TypeVar("_T")

_API = "https://sheets.googleapis.com"
_READ_SCOPE = "https://www.googleapis.com/auth/spreadsheets.readonly"
_WRITE_SCOPE = "https://www.googleapis.com/auth/spreadsheets"
_REQUESTS_PER_MINUTE = 60
_ATTEMPTS = 4
# Waits of 1, 2, 4, 8, 16 and 32 s outlast the minute in which another process used up the quota.
_ATTEMPTS_OVER_QUOTA = 7
_MAX_BACKOFF_SECS = 32

SHARE_BY_LINK = (
    'Share it with "Anyone with the link", or set GOOGLE_APPLICATION_CREDENTIALS and share it '
    "with that service account."
)


class _QuotaError(TransientSheetError):
    """Google answered HTTP 429."""


@dataclass
class RequestPolicy:
    """Keeps requests within Google's rate limit, and retries transient failures with backoff."""

    timeout_secs: float = 60
    sleep: Callable[[float], None] = time.sleep
    monotonic: Callable[[], float] = time.monotonic
    _sent_at: deque[float] = field(default_factory=lambda: deque(maxlen=_REQUESTS_PER_MINUTE))

    def send(self, request: Callable[[], _T]) -> _T:
        retrying = tenacity.Retrying(
            retry=tenacity.retry_if_exception_type(TransientSheetError),
            stop=_is_out_of_attempts,
            wait=tenacity.wait_exponential(max=_MAX_BACKOFF_SECS) + tenacity.wait_random(0, 0.5),
            sleep=self.sleep,
            reraise=True,
        )
        return retrying(lambda: self._attempt(request))

    def _attempt(self, request: Callable[[], _T]) -> _T:
        if len(self._sent_at) == _REQUESTS_PER_MINUTE:
            wait_secs = self._sent_at[0] + 60 - self.monotonic()
            if wait_secs > 0:
                self.sleep(wait_secs)
        self._sent_at.append(self.monotonic())
        # The libraries' errors quote the sheet's secret URL, so none is kept, even as a cause.
        try:
            return request()
        except requests.Timeout:
            raise TransientSheetError("Google did not answer in time. Try again later.") from None
        except (requests.RequestException, urllib3.exceptions.HTTPError, ValueError) as error:
            raise TransientSheetError(
                f"Google could not be reached ({type(error).__name__}). Check the network."
            ) from None


def _is_out_of_attempts(state: tenacity.RetryCallState) -> bool:
    over_quota = state.outcome is not None and isinstance(state.outcome.exception(), _QuotaError)
    return state.attempt_number >= (_ATTEMPTS_OVER_QUOTA if over_quota else _ATTEMPTS)


class GoogleApi(gspread.HTTPClient):
    """gspread's HTTP client under a RequestPolicy, with the service account or else the API key.

    gspread's own BackOffHTTPClient never gives up on a 429, and retries no other failure.
    """

    def __init__(self, settings: Settings, policy: RequestPolicy, *, writing: bool = False) -> None:
        if key_file := settings.google_application_credentials:
            credentials = _service_account(key_file, _WRITE_SCOPE if writing else _READ_SCOPE)
            role = "an editor" if writing else "a viewer"
            self._how_to_share = f"Share it with {credentials.service_account_email} as {role}."
        elif settings.google_sheets_api_key and not writing:
            credentials = api_key.Credentials(settings.google_sheets_api_key.get_secret_value())  # type: ignore[no-untyped-call]
            self._how_to_share = f"An API key reads only public sheets. {SHARE_BY_LINK}"
        else:
            raise SheetError(
                "writing results back needs a service account. Set GOOGLE_APPLICATION_CREDENTIALS."
            )
        super().__init__(credentials)
        self.set_timeout(policy.timeout_secs)
        self._base_url = settings.sheets_base_url or _API
        self._policy = policy

    def request(self, method: str, endpoint: str, *args: Any, **kwargs: Any) -> requests.Response:
        url = self._base_url + endpoint.removeprefix(_API)
        return self._policy.send(partial(self._request_once, method, url, *args, **kwargs))

    def _request_once(self, *args: Any, **kwargs: Any) -> requests.Response:
        try:
            with self.session:  # Requests are minutes apart, so no connection is kept open.
                reply = super().request(*args, **kwargs)
        except gspread.exceptions.APIError as error:
            message = str(error.error.get("message", "")) if error.code != -1 else ""
            raise http_error(error.response.status_code, message, self._how_to_share) from None
        except GoogleAuthError as error:
            if isinstance(error, TransportError) or error.retryable:
                raise TransientSheetError(
                    "Google's sign-in service could not be reached."
                ) from error
            raise SheetError(
                "Google does not accept the service account's key. Check that the key in "
                "GOOGLE_APPLICATION_CREDENTIALS is not deleted, and this machine's clock."
            ) from error
        if not reply.content.lstrip().startswith(b"{"):
            raise SheetError(
                "the answer was a web page, such as a proxy's login page, and not Google's API. "
                "Check the network, and SHEETS_BASE_URL."
            )
        return reply


def _service_account(key_file: Path, scope: str) -> Any:
    try:
        return service_account.Credentials.from_service_account_file(str(key_file), scopes=[scope])  # type: ignore[no-untyped-call]
    except OSError as error:
        raise SheetError(
            f"GOOGLE_APPLICATION_CREDENTIALS names {key_file}, which cannot be read "
            f"({error.strerror}). Let the user who runs Pricetrail read it."
        ) from None
    except (ValueError, AttributeError, TypeError, GoogleAuthError):
        # The cause may quote the key.
        raise SheetError(
            f"GOOGLE_APPLICATION_CREDENTIALS names {key_file}, which is not a service account's "
            "JSON key. Download one from the account's Keys page in the Cloud console."
        ) from None


def http_error(status: int, message: str, how_to_share: str) -> SheetError:
    """An error that says how to fix an HTTP status, using Google's message if there is one."""
    lowered = message.lower()
    if status == HTTPStatus.TOO_MANY_REQUESTS:
        return _QuotaError(
            "Google's quota of 60 requests a minute was exceeded for over a minute. "
            "Read less often, or give Pricetrail a service account of its own."
        )
    if status >= HTTPStatus.INTERNAL_SERVER_ERROR or status == HTTPStatus.REQUEST_TIMEOUT:
        return TransientSheetError(f"Google kept answering with HTTP {status}. Try again later.")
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
    detail = without_ids(message)[:300]
    return SheetError(f"Google refused the request with HTTP {status}. {detail}".strip())
