"""The one door to spreadsheets. Google's libraries are imported only when a URL needs them."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from pipeline_defs.clients.sheets.files import open_file
from pipeline_defs.clients.sheets.grid import SheetError, Spreadsheet
from pipeline_defs.clients.sheets.locations import google_id
from pipeline_defs.clients.sheets.pacing import Pacing
from pipeline_defs.config.settings import Settings

if TYPE_CHECKING:
    from pipeline_defs.clients.sheets.google_api import GoogleApi


class SheetsClient:
    """Takes locations as `locations.locate` gives them, and raises SheetError."""

    def __init__(self, settings: Settings, pacing: Pacing | None = None) -> None:
        self._settings = settings
        self._pacing = pacing or Pacing()

    def open(self, location: str) -> Spreadsheet:
        sheet_id = google_id(location)
        if sheet_id is None:
            return open_file(Path(location))

        from pipeline_defs.clients.sheets.google_export import download_workbook
        from pipeline_defs.clients.sheets.google_sheet import GoogleSheet

        if self._reading_api is None:
            return download_workbook(sheet_id, self._base_url(), self._pacing)
        return GoogleSheet(self._reading_api, sheet_id)

    def write_results(self, location: str, tabs: Mapping[str, Sequence[Sequence[object]]]) -> None:
        """Replaces what the tabs hold, adding them if need be. First rows are headers."""
        from pipeline_defs.clients.sheets.google_api import with_service_account
        from pipeline_defs.clients.sheets.write_back import fill_tabs

        sheet_id = google_id(location)
        key_file = self._settings.google_application_credentials
        if sheet_id is None:
            raise SheetError("results are written back only to Google Sheets, not to files.")
        if key_file is None:
            raise SheetError(
                "writing results back needs a service account. Set GOOGLE_APPLICATION_CREDENTIALS."
            )
        api = with_service_account(key_file, self._base_url(), self._pacing, writing=True)
        fill_tabs(api, sheet_id, tabs)

    @cached_property
    def _reading_api(self) -> "GoogleApi | None":
        from pipeline_defs.clients.sheets.google_api import with_api_key, with_service_account

        if key_file := self._settings.google_application_credentials:
            return with_service_account(key_file, self._base_url(), self._pacing)
        if key := self._settings.google_sheets_api_key:
            return with_api_key(key.get_secret_value(), self._base_url(), self._pacing)
        return None

    def _base_url(self) -> str | None:
        if self._settings.offline and not self._settings.sheets_base_url:
            raise SheetError("Google is not asked while PRICETRAIL_OFFLINE is set. Unset it.")
        return self._settings.sheets_base_url
