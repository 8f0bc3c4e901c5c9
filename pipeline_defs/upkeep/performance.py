"""How fast and how well each stage has been working."""

from dataclasses import asdict, dataclass
from datetime import timedelta

import sqlalchemy as sa

from pipeline_defs.config.stages import Stage
from pipeline_defs.db.database import Database
from pipeline_defs.db.tables.work import work_items
from pipeline_defs.upkeep.samples import Sample, latest_samples, store_samples

COLLECTOR = "performance"
WINDOW = timedelta(minutes=10)


@dataclass(frozen=True)
class Performance:
    """Over the items whose latest try ended within a window."""

    items: int
    items_per_minute: float
    median_seconds: float
    p95_seconds: float
    error_rate: float


def performance_by_stage(conn: sa.Connection, window: timedelta) -> dict[Stage, Performance]:
    item = work_items.c
    rows = conn.execute(
        sa.select(
            item.stage,
            sa.func.count(),
            sa.func.percentile_cont(0.5).within_group(item.duration_secs),
            sa.func.percentile_cont(0.95).within_group(item.duration_secs),
            sa.func.count().filter(item.failed),
        )
        .where(item.finished_at > sa.func.now() - window)
        .group_by(item.stage)
    )
    minutes = window / timedelta(minutes=1)
    return {
        stage: Performance(count, count / minutes, median or 0, p95 or 0, failed / count)
        for stage, count, median, p95, failed in rows
    }


def has_news(conn: sa.Connection) -> bool:
    """Whether a stage has worked lately, or the stored figures still say that one has."""
    is_stored = any("stage" in sample.labels for sample in latest_samples(conn, COLLECTOR))
    return is_stored or bool(performance_by_stage(conn, WINDOW))


def record_performance(db: Database) -> dict[str, float]:
    with db.begin() as conn:
        samples = [
            Sample(f"stage_{name}", value, {"stage": stage.value})
            for stage, performance in performance_by_stage(conn, WINDOW).items()
            for name, value in asdict(performance).items()
        ]
        store_samples(conn, COLLECTOR, samples, db.now())
    return {f"{each.labels['stage']}/{each.name}": each.value for each in samples}
