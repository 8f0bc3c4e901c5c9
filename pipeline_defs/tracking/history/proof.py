"""Loads a saved version of a page, for the dashboard to show as proof of a price."""

from dataclasses import dataclass
from datetime import datetime

import sqlalchemy as sa

from pipeline_defs.db.tables.tracking import checks, page_versions
from pipeline_defs.extraction.pricing.prices import prices_of
from pipeline_defs.tracking.versions import unpacked


@dataclass(frozen=True, slots=True)
class SavedLine:
    text: str
    # Where each amount starts and ends in the text.
    amounts: list[tuple[int, int]]


@dataclass(frozen=True, slots=True, kw_only=True)
class SavedPage:
    id: int
    item_id: int
    url: str
    seen_at: datetime
    # Untrusted: never serve it as a web page.
    html: str
    screenshot: bytes | None
    lines: list[SavedLine]


def latest_version_id(conn: sa.Connection, item_id: int) -> int | None:
    """The version that the item's most recent check saw."""
    check = checks.c
    seen = sa.select(check.version_id).where(check.item_id == item_id, check.version_id > 0)
    version_id: int | None = conn.scalar(seen.order_by(check.id.desc()).limit(1))
    return version_id


def load_version(conn: sa.Connection, version_id: int) -> SavedPage | None:
    row = conn.execute(page_versions.select().where(page_versions.c.id == version_id)).first()
    if row is None:
        return None
    document = unpacked(row.packed_html[-1], row.url)
    written = prices_of(document).written
    return SavedPage(
        id=row.id,
        item_id=row.item_id,
        url=row.url,
        seen_at=row.seen_at,
        html=document.html.decode(errors="replace"),
        screenshot=row.screenshot,
        lines=[
            SavedLine(line.text, [(x.start, x.end) for x in written.get(line.index, ())])
            for line in document.page.lines
        ],
    )
