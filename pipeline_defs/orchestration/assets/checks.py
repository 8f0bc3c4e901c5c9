"""Asset checks: that intake lost nothing, and that the prices are complete and plausible."""

from collections.abc import Sequence
from datetime import UTC, datetime

import dagster as dg

from pipeline_defs.intake import audits
from pipeline_defs.orchestration import tags
from pipeline_defs.orchestration.partitions import months_of
from pipeline_defs.orchestration.retries import retry_only_faults
from pipeline_defs.upkeep import quality
from pipeline_defs.work.worker import Worker

_EXAMPLES = 20
_WARN = dg.AssetCheckSeverity.WARN


@dg.asset_check(asset="raw_sheet_rows")
@retry_only_faults
def sources_are_readable(worker: dg.ResourceParam[Worker]) -> dg.AssetCheckResult:
    """The last read of each source worked. One that fails keeps its earlier rows."""
    return _none_of(audits.unreadable_sources(worker.db, worker.settings))


@dg.asset_check(asset="raw_sheet_rows")
@retry_only_faults
def rows_hold_links(worker: dg.ResourceParam[Worker]) -> dg.AssetCheckResult:
    """Each month that has rows has a LinkedIn link, a website or a company's name."""
    return _none_of(audits.months_without_links(worker.db, worker.settings), _WARN)


@dg.asset_check(asset="linkedin_links")
@retry_only_faults
def no_duplicate_canonical_url(worker: dg.ResourceParam[Worker]) -> dg.AssetCheckResult:
    """No LinkedIn object has two rows."""
    return _none_of(audits.duplicate_links(worker.db))


@dg.asset_check(asset="classified_queue")
@retry_only_faults
def nothing_left_new(
    context: dg.AssetCheckExecutionContext, worker: dg.ResourceParam[Worker]
) -> dg.AssetCheckResult:
    """Every link of the run's months that was stored before classifying began has been queued."""
    run = context.run
    stored = context.instance.fetch_materializations(dg.AssetKey("linkedin_links"), limit=200)
    times = [
        datetime.fromtimestamp(r.timestamp, UTC) for r in stored.records if r.run_id == run.run_id
    ]
    before = min(times, default=worker.db.now())
    return _none_of(audits.links_left_new(worker.db, before, months_of(run, worker)))


@dg.asset_check(asset="domains", op_tags=tags.RUN_LAST)
@retry_only_faults
def companies_have_websites(worker: dg.ResourceParam[Worker]) -> dg.AssetCheckResult:
    """At least half of the companies have a website. Those still being searched do not count."""
    share = worker.db.transact(quality.companies_with_website)
    return _result(share, passed=share.total == 0 or share.percent >= 50)


@dg.asset_check(asset="price_snapshots", op_tags=tags.RUN_LAST)
@retry_only_faults
def pricing_pages_are_read(worker: dg.ResourceParam[Worker]) -> dg.AssetCheckResult:
    """The last check found offers on at least half of the pricing pages."""
    share = worker.db.transact(quality.pricing_pages_read)
    return _result(share, passed=share.total == 0 or share.percent >= 50)


@dg.asset_check(asset="price_snapshots", op_tags=tags.RUN_LAST)
@retry_only_faults
def no_readings_await_review(worker: dg.ResourceParam[Worker]) -> dg.AssetCheckResult:
    """No page lacks its prices because a doubtful reading waits under Review on the dashboard."""
    share = worker.db.transact(quality.pages_awaiting_review)
    return _result(share, passed=share.count == 0)


@dg.asset_check(asset="price_snapshots", op_tags=tags.RUN_LAST)
@retry_only_faults
def prices_are_fresh(worker: dg.ResourceParam[Worker]) -> dg.AssetCheckResult:
    """At most a tenth of the pages with current prices have gone unread for 36 hours."""
    share = worker.db.transact(quality.pages_with_stale_prices, worker.db.now())
    return _result(share, passed=share.percent <= 10)


@dg.asset_check(asset="price_snapshots", op_tags=tags.RUN_LAST)
@retry_only_faults
def changes_are_plausible(worker: dg.ResourceParam[Worker]) -> dg.AssetCheckResult:
    """Prices did not move within a day on five or more websites that are over half of all."""
    share = worker.db.transact(quality.websites_with_changes, worker.db.now())
    # One shop's sale moves all of its prices. Most shops at once suggests a misreading.
    is_burst = share.count >= 5 and share.percent > 50
    return _result(share, passed=not is_burst, severity=dg.AssetCheckSeverity.ERROR)


def _result(
    share: quality.Share, *, passed: bool, severity: dg.AssetCheckSeverity = _WARN
) -> dg.AssetCheckResult:
    metadata = {"count": share.count, "total": share.total, "percent": round(share.percent, 1)}
    return dg.AssetCheckResult(passed=passed, severity=severity, metadata=metadata)


def _none_of(
    faults: Sequence[str], severity: dg.AssetCheckSeverity = dg.AssetCheckSeverity.ERROR
) -> dg.AssetCheckResult:
    return dg.AssetCheckResult(
        passed=not faults,
        severity=severity,
        metadata={"count": len(faults), "examples": list(faults[:_EXAMPLES])},
    )
