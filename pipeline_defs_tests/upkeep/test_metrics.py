from datetime import timedelta

import pytest
import sqlalchemy as sa
from prometheus_client.parser import text_string_to_metric_families

from pipeline_defs.config.stages import Stage
from pipeline_defs.db.tables.upkeep import metric_samples
from pipeline_defs.db.tables.work import work_items
from pipeline_defs.upkeep.metrics import collect_metrics, prometheus_text, record_performance
from pipeline_defs.upkeep.retention import prune_tables

NOW = sa.func.now()


def served(db):
    families = list(text_string_to_metric_families(prometheus_text(db)))
    assert all(family.documentation for family in families)
    return {
        (sample.name.removeprefix("pricetrail_"), *sorted(sample.labels.values())): sample.value
        for family in families
        for sample in family.samples
    }


def test_the_latest_collection_is_served(db, settings, clock, add_work, item):
    for _ in range(2):
        add_work(Stage.DOMAIN, 3)
        clock.advance(timedelta(minutes=5))
        collect_metrics(db, settings)
    add_work(Stage.DOMAIN)
    figures = served(db)
    assert figures["queue_items", "domain", "due"] == 6
    assert figures["tracked_items", "unchecked"] == 1
    assert figures["model_daily_budget",] == 500
    assert figures["scheduler_up",] == 0


def test_performance_is_measured_by_stage_over_ten_minutes(db, add_work):
    for secs in range(1, 21):
        add_work(Stage.DOMAIN, status="done", finished_at=NOW, duration_secs=secs, failed=secs > 15)
    add_work(Stage.DOMAIN, status="done", finished_at=NOW - timedelta(hours=1), duration_secs=99)
    record_performance(db)
    names = ("items_per_minute", "median_seconds", "p95_seconds", "error_rate")
    figures = [served(db)[f"stage_{name}", "domain"] for name in names]
    assert figures == pytest.approx([2, 10.5, 19.05, 0.25])


def test_only_old_housekeeping_is_pruned(db, settings, clock, add_work):
    long_ago = NOW - timedelta(days=8)
    add_work(Stage.DOMAIN, status="done", finished_at=long_ago)
    add_work(Stage.DOMAIN, status="done", finished_at=NOW)
    add_work(Stage.DOMAIN, status="dead", finished_at=long_ago)
    add_work(Stage.DOMAIN, status="queued", finished_at=long_ago)
    collect_metrics(db, settings)
    clock.advance(timedelta(days=31))
    collect_metrics(db, settings)
    prune_tables(db)
    with db.begin() as conn:
        assert sorted(conn.scalars(sa.select(work_items.c.key))) == [2, 3, 4]
        assert set(conn.scalars(sa.select(metric_samples.c.collected_at))) == {db.now()}
