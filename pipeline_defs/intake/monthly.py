"""What each step of intake has stored for each month, as queries with a `month` column."""

from collections.abc import Collection
from datetime import datetime
from typing import Any

import sqlalchemy as sa

from pipeline_defs.db.tables.intake import (
    link_events,
    link_sightings,
    linkedin_links,
    raw_sheet_rows,
    sheet_reads,
)
from pipeline_defs.links.linkedin import Classification

_raw, _link, _event, _seen = raw_sheet_rows.c, linkedin_links.c, link_events.c, link_sightings.c
_count = sa.func.count

ROWS = sa.select(
    _raw.month, _count().label("rows"), _count().filter(_raw.links != []).label("rows_with_links")
).group_by(_raw.month)

# A link belongs to the month in which it was first seen. Later months repeat it.
LINKS = (
    sa.select(
        _seen.month,
        _count(_link.id.distinct()).filter(_link.month == _seen.month).label("links"),
        _count(_link.id.distinct()).filter(_link.month != _seen.month).label("repeated_links"),
    )
    .join(linkedin_links, _link.id == _seen.link_id)
    .where(_seen.removed_at.is_(None) | (_link.month == _seen.month))
    .group_by(_seen.month)
)

QUEUED = (
    sa.select(
        _link.month,
        _count().label("queued"),
        *(_count().filter(_event.classification == k).label(k.value) for k in Classification),
    )
    .join(link_events, _event.link_id == _link.id)
    .group_by(_link.month)
)


def counts_by_month(
    conn: sa.Connection, query: sa.Select[*tuple[Any, ...]], months: Collection[str]
) -> dict[str, dict[str, int]]:
    """The first count of each month is its number of rows."""
    month, *counts = query.selected_columns
    found = {key: values for key, *values in conn.execute(query.where(month.in_(months)))}
    names, zeros = [count.name for count in counts], [0] * len(counts)
    return {key: dict(zip(names, found.get(key, zeros), strict=True)) for key in months}


def months_read_since(conn: sa.Connection, moment: datetime) -> set[str]:
    return set(conn.scalars(sa.select(sheet_reads.c.month).where(sheet_reads.c.read_at >= moment)))
