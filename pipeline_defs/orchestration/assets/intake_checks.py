"""Checks of the monthly assets. Each looks at all months, so its latest result says it all."""

from collections.abc import Sequence
from datetime import UTC, datetime

import dagster as dg

from pipeline_defs.intake import audits
from pipeline_defs.orchestration.resources.postgres import PostgresResource
from pipeline_defs.orchestration.retries import retry_only_faults

_EXAMPLES = 20


@dg.asset_check(asset="raw_sheet_rows")
@retry_only_faults
def sources_are_readable(postgres: PostgresResource) -> dg.AssetCheckResult:
    """The last read of each source worked. One that fails keeps its earlier rows."""
    return _result(audits.unreadable_sources(postgres.database(), postgres.settings()))


@dg.asset_check(asset="raw_sheet_rows")
@retry_only_faults
def rows_hold_links(postgres: PostgresResource) -> dg.AssetCheckResult:
    """Each month that has rows has a LinkedIn link, a website or a company's name."""
    linkless = audits.months_without_links(postgres.database(), postgres.settings())
    return _result(linkless, dg.AssetCheckSeverity.WARN)


@dg.asset_check(asset="linkedin_links")
@retry_only_faults
def no_duplicate_canonical_url(postgres: PostgresResource) -> dg.AssetCheckResult:
    """No LinkedIn object has two rows."""
    return _result(audits.duplicate_links(postgres.database()))


@dg.asset_check(asset="classified_queue")
@retry_only_faults
def nothing_left_new(
    context: dg.AssetCheckExecutionContext, postgres: PostgresResource
) -> dg.AssetCheckResult:
    """Every link that was stored before classifying began has been queued."""
    db = postgres.database()
    steps = context.instance.get_run_step_stats(context.run.run_id, ["classified_queue"])
    starts = [datetime.fromtimestamp(step.start_time, UTC) for step in steps if step.start_time]
    return _result(audits.links_left_new(db, stored_before=max(starts, default=db.now())))


INTAKE_CHECKS = (
    sources_are_readable,
    rows_hold_links,
    no_duplicate_canonical_url,
    nothing_left_new,
)


def _result(
    faults: Sequence[str], severity: dg.AssetCheckSeverity = dg.AssetCheckSeverity.ERROR
) -> dg.AssetCheckResult:
    return dg.AssetCheckResult(
        passed=not faults,
        severity=severity,
        metadata={"count": len(faults), "examples": list(faults[:_EXAMPLES])},
    )
