"""The monthly partitions of the intake assets, and which months a run covers."""

from collections.abc import Collection
from typing import Any

import dagster as dg

from pipeline_defs.config.months import month_range, open_months, parse_open_months
from pipeline_defs.config.settings import Settings
from pipeline_defs.orchestration import tags
from pipeline_defs.work.worker import Worker


def monthly_partitions(settings: Settings) -> dg.MonthlyPartitionsDefinition:
    # Two past the last full month: this month, and the next, whose tab people make early.
    return dg.MonthlyPartitionsDefinition(settings.first_month, fmt="%Y-%m", end_offset=2)


def select_months(months: Collection[str]) -> tuple[dict[str, str], dict[str, Any]]:
    """The tags, and the config of `raw_sheet_rows`, of one run that covers just these months."""
    first, last = min(months), max(months)
    if set(months) == set(month_range(first, last)):
        return {tags.FIRST_PARTITION: first, tags.LAST_PARTITION: last}, {}
    # A run's partitions are a range, which has no gaps.
    return select_months([last])[0], {"month_filter": ",".join(sorted(months))}


def partitions_of(run: dg.DagsterRun) -> list[str]:
    if tags.FIRST_PARTITION in run.tags:
        return month_range(run.tags[tags.FIRST_PARTITION], run.tags[tags.LAST_PARTITION])
    return [run.tags[tags.PARTITION]] if tags.PARTITION in run.tags else []


def months_of(run: dg.DagsterRun, worker: Worker) -> list[str]:
    """The run's partitions and the months in its `month_filter`. With neither, all months."""
    first, today = worker.settings.first_month, worker.db.now().date()
    config: Any = run.run_config.get("ops", {})
    texts = config.get("raw_sheet_rows", {}).get("config", {}).get("month_filter", "").split(",")
    named = parse_open_months(filter(str.strip, texts), first, today)
    return sorted({*named, *partitions_of(run)}) or open_months(first, today)
