"""A CSV copy of the links that were read lately."""

import codecs
import csv
from datetime import timedelta
from pathlib import Path

import sqlalchemy as sa

from pipeline_defs.clients.sheets.cells import csv_value
from pipeline_defs.config.settings import Settings
from pipeline_defs.db.backup import backup_folder, private_file
from pipeline_defs.db.database import Database
from pipeline_defs.db.tables.intake import linkedin_links

_COLUMNS = (
    *("url", "identity", "classification", "status", "company", "website", "title", "notes"),
    *("source", "tab", "row", "month", "first_seen_at", "extracted_at"),
)


def back_up_links(db: Database, settings: Settings, minutes: float) -> Path | None:
    """Writes the links that a sheet showed in the last minutes. With 0 it writes nothing."""
    if not minutes:
        return None
    now = db.now()
    touched = (
        sa.select(*(linkedin_links.c[name] for name in _COLUMNS))
        .where(linkedin_links.c.extracted_at >= now - timedelta(minutes=minutes))
        .order_by(linkedin_links.c.id)
        .execution_options(yield_per=5000)
    )
    path = backup_folder(settings) / f"links-{now:%Y%m%dT%H%M%S.%fZ}.csv"
    with private_file(path) as file, db.begin() as conn:
        writer = csv.writer(codecs.getwriter("utf-8")(file))
        writer.writerow(_COLUMNS)
        writer.writerows(map(csv_value, link) for link in conn.execute(touched))
    return path
