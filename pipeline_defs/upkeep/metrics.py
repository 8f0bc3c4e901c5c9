"""Collects metrics every few minutes, stores them, and serves the latest to Prometheus.

One collector covers queue depths, check outcomes and model use, and another each stage's speed.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from datetime import datetime, timedelta

import sqlalchemy as sa
from prometheus_client import generate_latest
from prometheus_client.core import Metric

from pipeline_defs.config.settings import Settings
from pipeline_defs.config.stages import Stage
from pipeline_defs.db.database import Database
from pipeline_defs.db.tables.catalog import CheckOutcome, ItemState, tracked_items
from pipeline_defs.db.tables.model import CallResult
from pipeline_defs.db.tables.upkeep import metric_samples
from pipeline_defs.db.tables.work import work_items
from pipeline_defs.upkeep.incidents import open_messages
from pipeline_defs.upkeep.scheduler import is_beating
from pipeline_defs.work.pause import is_paused
from pipeline_defs.work.queue import backlogs
from pipeline_defs.work.quota import model_use_today

_METRICS, _PERFORMANCE = "metrics", "performance"  # The collectors' stored names.
_PERFORMANCE_WINDOW = timedelta(minutes=10)
_HELP = {
    "scheduler_up": "1 while Dagster's daemon is running sensors.",
    "scheduler_paused": "1 while price checks are paused.",
    "open_incidents": "Incidents that are open.",
    "queue_items": "Unfinished work, by stage and state.",
    "queue_oldest_due_seconds": "How long a stage's oldest due work has waited.",
    "tracked_items": "Active items, by the outcome of their last check.",
    "model_calls_today": "Requests to Gemini in this Pacific day, by result.",
    "model_tokens_today": "Tokens that those requests used.",
    "model_daily_budget": "GEMINI_RPD.",
    "model_calls_in_flight": "Requests to Gemini that are under way.",
    "stage_items": "Items that a stage tried in ten minutes.",
    "stage_items_per_minute": "A stage's throughput over those ten minutes.",
    "stage_median_seconds": "The median time of those items.",
    "stage_p95_seconds": "The 95th-percentile time of those items.",
    "stage_error_rate": "The share of those items that failed.",
    "collected_at_seconds": "When the stored figures were collected, as Unix time.",
}


@dataclass(frozen=True)
class MetricSample:
    name: str
    value: float
    labels: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class StagePerformance:
    """A stage's figures, over the items whose latest attempt ended within a time window."""

    items: int
    items_per_minute: float
    median_seconds: float
    p95_seconds: float
    error_rate: float


def collect_metrics(db: Database, settings: Settings) -> int:
    with db.begin() as conn:
        samples = [*_queue(conn), *_outcomes(conn), *_model_use(conn, settings)]
        _store_samples(conn, _METRICS, samples, db.now())
    return len(samples)


def record_performance(db: Database) -> dict[str, float]:
    with db.begin() as conn:
        samples = [
            MetricSample(f"stage_{name}", value, {"stage": stage.value})
            for stage, performance in performance_by_stage(conn, _PERFORMANCE_WINDOW).items()
            for name, value in asdict(performance).items()
        ]
        _store_samples(conn, _PERFORMANCE, samples, db.now())
    return {f"{each.labels['stage']}/{each.name}": each.value for each in samples}


def is_performance_due(conn: sa.Connection) -> bool:
    """Whether a stage has worked lately, or the stored figures still show earlier work."""
    is_stored = any("stage" in sample.labels for sample in _latest_samples(conn, _PERFORMANCE))
    return is_stored or bool(performance_by_stage(conn, _PERFORMANCE_WINDOW))


def performance_by_stage(conn: sa.Connection, window: timedelta) -> dict[Stage, StagePerformance]:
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
        stage: StagePerformance(count, count / minutes, median or 0, p95 or 0, failed / count)
        for stage, count, median, p95, failed in rows
    }


def prometheus_text(db: Database) -> str:
    """The latest stored metrics, and live ones that must be right even if the scheduler is down."""
    with db.begin() as conn:
        # Until the first collection, a fresh install would have nothing to show.
        stored = _latest_samples(conn, _METRICS) or [*_queue(conn), *_outcomes(conn)]
        samples = [*_live(conn), *stored, *_latest_samples(conn, _PERFORMANCE)]
    return generate_latest(_Gauges(samples)).decode()


@dataclass(frozen=True)
class _Gauges:
    """Presents samples as a prometheus_client collector."""

    samples: Sequence[MetricSample]

    def collect(self) -> list[Metric]:
        gauges: dict[str, Metric] = {}
        for sample in self.samples:
            name = f"pricetrail_{sample.name}"
            gauge = gauges.setdefault(name, Metric(name, _HELP.get(sample.name, ""), "gauge"))
            gauge.add_sample(name, dict(sample.labels), sample.value)
        return list(gauges.values())


def _live(conn: sa.Connection) -> Iterator[MetricSample]:
    yield MetricSample("scheduler_up", is_beating(conn))
    yield MetricSample("scheduler_paused", is_paused(conn))
    yield MetricSample("open_incidents", len(open_messages(conn)))


def _queue(conn: sa.Connection) -> Iterator[MetricSample]:
    for stage, backlog in backlogs(conn).items():
        for state in ("due", "later", "processing", "dead"):
            yield MetricSample(
                "queue_items", getattr(backlog, state), {"stage": stage, "state": state}
            )
        yield MetricSample("queue_oldest_due_seconds", backlog.oldest_due_secs, {"stage": stage})


def _outcomes(conn: sa.Connection) -> Iterator[MetricSample]:
    item = tracked_items.c
    by_outcome = sa.select(item.outcome, sa.func.count()).where(item.state == ItemState.ACTIVE)
    counts = dict(conn.execute(by_outcome.group_by(item.outcome)).all())
    for outcome in (*CheckOutcome, None):
        yield MetricSample(
            "tracked_items", counts.get(outcome, 0), {"outcome": outcome or "unchecked"}
        )


def _model_use(conn: sa.Connection, settings: Settings) -> Iterator[MetricSample]:
    use = model_use_today(conn, settings)
    for result in CallResult:
        yield MetricSample("model_calls_today", use.by_result.get(result, 0), {"result": result})
    yield MetricSample("model_tokens_today", use.tokens)
    yield MetricSample("model_daily_budget", use.budget)
    yield MetricSample("model_calls_in_flight", use.in_flight)


def _store_samples(
    conn: sa.Connection, collector: str, samples: Sequence[MetricSample], now: datetime
) -> None:
    when = {"collector": collector, "collected_at": now}
    # With this extra sample, even an empty collection supersedes the previous one.
    timestamp = MetricSample("collected_at_seconds", now.timestamp(), {"collector": collector})
    conn.execute(metric_samples.insert(), [asdict(each) | when for each in (*samples, timestamp)])


def _latest_samples(conn: sa.Connection, collector: str) -> list[MetricSample]:
    column = metric_samples.c
    is_its_own = column.collector == collector
    latest = sa.select(sa.func.max(column.collected_at)).where(is_its_own).scalar_subquery()
    rows = conn.execute(
        sa.select(column.name, column.value, column.labels)
        .where(is_its_own, column.collected_at == latest)
        .order_by(column.id)
    )
    return [MetricSample(*row) for row in rows]
