"""gspread's HTTP client, with credentials, time-outs, bounded retries and plain errors."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import gspread
import requests
from google.auth import api_key
from google.auth.credentials import Credentials
from google.auth.exceptions import GoogleAuthError, TransportError
from google.oauth2 import service_account

from pipeline_defs.clients.sheets.google_errors import (
    SHARE_BY_LINK,
    network_faults_explained,
    refusal,
)
from pipeline_defs.clients.sheets.grid import SheetError
from pipeline_defs.clients.sheets.pacing import Pacing, PassingError

_API = "https://sheets.googleapis.com"
_READ_SCOPE = "https://www.googleapis.com/auth/spreadsheets.readonly"
_WRITE_SCOPE = "https://www.googleapis.com/auth/spreadsheets"


class GoogleApi(gspread.HTTPClient):
    """gspread's own BackOffHTTPClient never gives up on a 429, and retries no other fault."""

    def __init__(
        self, credentials: Credentials, how_to_share: str, base_url: str | None, pacing: Pacing
    ) -> None:
        super().__init__(credentials)
        self.set_timeout(pacing.timeout_secs)
        self._how_to_share = how_to_share
        self._base_url = base_url or _API
        self._pacing = pacing

    def request(self, method: str, endpoint: str, *args: Any, **kwargs: Any) -> requests.Response:
        url = self._base_url + endpoint.removeprefix(_API)
        send = partial(super().request, method, url, *args, **kwargs)
        return self._pacing.send(partial(self._try_once, send))

    def _try_once(self, send: Callable[[], requests.Response]) -> requests.Response:
        try:
            # Requests are minutes apart, so no connection is worth keeping open.
            with network_faults_explained(), self.session:
                reply = send()
        except gspread.exceptions.APIError as error:
            message = str(error.error.get("message", "")) if error.code != -1 else ""
            raise refusal(error.response.status_code, message, self._how_to_share) from None
        except GoogleAuthError as error:
            if isinstance(error, TransportError) or error.retryable:
                raise PassingError("Google's sign-in service could not be reached.") from error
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


def with_service_account(
    key_file: Path, base_url: str | None, pacing: Pacing, *, writing: bool = False
) -> GoogleApi:
    try:
        credentials = service_account.Credentials.from_service_account_file(  # type: ignore[no-untyped-call]
            str(key_file), scopes=[_WRITE_SCOPE if writing else _READ_SCOPE]
        )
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
    role = "an editor" if writing else "a viewer"
    how_to_share = f"Share it with {credentials.service_account_email} as {role}."
    return GoogleApi(credentials, how_to_share, base_url, pacing)


def with_api_key(key: str, base_url: str | None, pacing: Pacing) -> GoogleApi:
    how_to_share = f"An API key reads only public sheets. {SHARE_BY_LINK}"
    credentials = api_key.Credentials(key)  # type: ignore[no-untyped-call]
    return GoogleApi(credentials, how_to_share, base_url, pacing)
