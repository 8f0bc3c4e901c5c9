"""The months by which intake is partitioned."""

import dagster as dg

from pipeline_defs.settings import Settings


def monthly_partitions(settings: Settings) -> dg.MonthlyPartitionsDefinition:
    # Two past the last full month: this month, and the next, whose tab people make early.
    return dg.MonthlyPartitionsDefinition(settings.first_month, fmt="%Y-%m", end_offset=2)
