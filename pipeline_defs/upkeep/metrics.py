"""Queue depths, outcomes and model use: stored every few minutes, and served to Prometheus."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import sqlalchemy as sa
from prometheus_client import generate_latest
from prometheus_client.core import Metric

from pipeline_defs.config.settings import Settings
from pipeline_defs.db.database import Database
from pipeline_defs.db.tables.catalog import CheckOutcome, ItemState, tracked_items
from pipeline_defs.db.tables.model import CallResult
from pipeline_defs.db.tables.upkeep import incidents
from pipeline_defs.upkeep import performance
from pipeline_defs.upkeep.heartbeat import is_beating
from pipeline_defs.upkeep.samples import Sample, latest_samples, store_samples
from pipeline_defs.work.pause import is_paused
from pipeline_defs.work.queue import backlogs
from pipeline_defs.work.quota import model_use_today

_COLLECTOR = "metrics"

HELP = {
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


def collect_metrics(db: Database, settings: Settings) -> int:
    with db.begin() as conn:
        samples = [*_queue(conn), *_outcomes(conn), *_model_use(conn, settings)]
        store_samples(conn, _COLLECTOR, samples, db.now())
    return len(samples)


def prometheus_text(db: Database) -> str:
    """The latest stored figures, and live ones for what matters when nothing is collecting."""
    with db.begin() as conn:
        # Until the first collection, a fresh install would have nothing to show.
        stored = latest_samples(conn, _COLLECTOR) or [*_queue(conn), *_outcomes(conn)]
        samples = [*_live(conn), *stored, *latest_samples(conn, performance.COLLECTOR)]
    return generate_latest(_Gauges(samples)).decode()


@dataclass(frozen=True)
class _Gauges:
    samples: Sequence[Sample]

    def collect(self) -> list[Metric]:
        gauges: dict[str, Metric] = {}
        for sample in self.samples:
            name = f"pricetrail_{sample.name}"
            gauge = gauges.setdefault(name, Metric(name, HELP.get(sample.name, ""), "gauge"))
            gauge.add_sample(name, dict(sample.labels), sample.value)
        return list(gauges.values())


def _live(conn: sa.Connection) -> Iterator[Sample]:
    still_open = sa.select(sa.func.count()).where(incidents.c.closed_at.is_(None))
    yield Sample("scheduler_up", is_beating(conn))
    yield Sample("scheduler_paused", is_paused(conn))
    yield Sample("open_incidents", conn.execute(still_open).scalar_one())


def _queue(conn: sa.Connection) -> Iterator[Sample]:
    for stage, backlog in backlogs(conn).items():
        for state in ("due", "later", "processing", "dead"):
            yield Sample("queue_items", getattr(backlog, state), {"stage": stage, "state": state})
        yield Sample("queue_oldest_due_seconds", backlog.oldest_due_secs, {"stage": stage})


def _outcomes(conn: sa.Connection) -> Iterator[Sample]:
    item = tracked_items.c
    by_outcome = sa.select(item.outcome, sa.func.count()).where(item.state == ItemState.ACTIVE)
    counts = dict(conn.execute(by_outcome.group_by(item.outcome)).all())
    for outcome in (*CheckOutcome, None):
        yield Sample("tracked_items", counts.get(outcome, 0), {"outcome": outcome or "unchecked"})


def _model_use(conn: sa.Connection, settings: Settings) -> Iterator[Sample]:
    use = model_use_today(conn, settings)
    for result in CallResult:
        yield Sample("model_calls_today", use.by_result.get(result, 0), {"result": result})
    yield Sample("model_tokens_today", use.tokens)
    yield Sample("model_daily_budget", use.budget)
    yield Sample("model_calls_in_flight", use.in_flight)
