"""Stored measurements."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from datetime import datetime

import sqlalchemy as sa

from pipeline_defs.db.tables.upkeep import metric_samples


@dataclass(frozen=True)
class Sample:
    name: str
    value: float
    labels: Mapping[str, str] = field(default_factory=dict)


def store_samples(
    conn: sa.Connection, collector: str, samples: Sequence[Sample], now: datetime
) -> None:
    when = {"collector": collector, "collected_at": now}
    # The stamp makes an empty collection replace the one before it too.
    stamp = Sample("collected_at_seconds", now.timestamp(), {"collector": collector})
    conn.execute(metric_samples.insert(), [asdict(each) | when for each in (*samples, stamp)])


def latest_samples(conn: sa.Connection, collector: str) -> list[Sample]:
    column = metric_samples.c
    its_own = column.collector == collector
    latest = sa.select(sa.func.max(column.collected_at)).where(its_own).scalar_subquery()
    rows = conn.execute(
        sa.select(column.name, column.value, column.labels)
        .where(its_own, column.collected_at == latest)
        .order_by(column.id)
    )
    return [Sample(*row) for row in rows]
