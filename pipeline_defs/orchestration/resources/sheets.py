"""Spreadsheets, with whatever credentials the settings give."""

import dagster as dg

from pipeline_defs.clients.sheets.client import SheetsClient
from pipeline_defs.orchestration.resources.postgres import PostgresResource


class SheetsResource(dg.ConfigurableResource[SheetsClient]):
    """Google Sheets (by service account, API key or shared link), and xlsx, CSV and TSV files."""

    postgres: dg.ResourceDependency[PostgresResource]

    def client(self) -> SheetsClient:
        return SheetsClient(self.postgres.settings())
