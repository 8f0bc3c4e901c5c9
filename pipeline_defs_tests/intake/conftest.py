import csv
from dataclasses import dataclass
from pathlib import Path

import pytest
import sqlalchemy as sa

from pipeline_defs.clients.sheets.client import SheetsClient
from pipeline_defs.config.settings import Settings
from pipeline_defs.db.database import Database
from pipeline_defs.intake.entries import queue_links, store_links
from pipeline_defs.intake.raw_rows import read_sheets
from testkit.stand_ins.sheets import xlsx_bytes


@dataclass
class Intake:
    """The three steps over one database, with files written into the test's folder."""

    db: Database
    settings: Settings

    def configure(self, **values):
        self.settings = self.settings.model_copy(update=values)

    def csv(self, name, *rows):
        with Path(name).open("w", newline="") as file:
            csv.writer(file).writerows(rows)
        return str(Path(name).absolute())

    def workbook(self, tabs, name="leads.xlsx"):
        Path(name).write_bytes(xlsx_bytes(tabs))
        return str(Path(name).absolute())

    def read(self, *urls, months=("2026-08",), **options):
        sheets = SheetsClient(self.settings)
        return read_sheets(self.db, self.settings, sheets, months, urls=urls, **options)

    def run(self, *urls, months=("2026-08",), **options):
        report = self.read(*urls, months=months, **options)
        report.counts.update(store_links(self.db, months))
        report.counts.update(queue_links(self.db))
        return report

    def query(self, sql):
        """Rows as tuples, or plain values if there is one column."""
        with self.db.begin() as conn:
            return [row[0] if len(row) == 1 else tuple(row) for row in conn.execute(sa.text(sql))]


@pytest.fixture
def intake(db, settings):
    return Intake(db, settings)
