"""What assets and checks report to Dagster: counts, previews, schemas and their freshness."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import timedelta
from itertools import islice
from typing import Any

import dagster as dg
import sqlalchemy as sa

from pipeline_defs.db.database import Database
from pipeline_defs.orchestration.partitions import partitions_of
from pipeline_defs.upkeep.quality import Share

_EXAMPLES = 20
_PREVIEW_ROWS = 10
_PREVIEW_WIDTH = 120
# Counting a large table on every run would cost more than the run.
_EXACT_COUNT_LIMIT = 200_000

Summary = dg.MaterializeResult[None]

# For the assets that are written at least daily while the scheduler runs.
DAILY = dg.FreshnessPolicy.time_window(
    fail_window=timedelta(hours=50), warn_window=timedelta(hours=26)
)


def summarize(db: Database, table: sa.Table, counts: Mapping[str, int]) -> Summary:
    """What this run did, as `counts`, with the table's size, schema and newest rows."""
    with db.begin() as conn:
        size = {"dagster/row_count": _row_count(conn, table)}
        return dg.MaterializeResult(
            metadata={**counts, **size, **_describe(conn, table, sa.true())}
        )


def record_months(
    context: dg.AssetExecutionContext,
    db: Database,
    table: sa.Table,
    month_of_row: sa.ColumnElement[str],
    counts: Mapping[str, Mapping[str, int]],
) -> None:
    """Gives each month its own counts, the first of which is its rows, and its own preview."""
    partitions = partitions_of(context.run)
    for month, its_counts in counts.items():
        rows = next(iter(its_counts.values()))
        described = db.transact(_describe, table, month_of_row == month if rows else sa.false())
        metadata = {**its_counts, "dagster/partition_row_count": rows, **described}
        if month in partitions:
            context.add_asset_metadata(metadata, partition_key=month)
        else:
            event = dg.AssetMaterialization(context.asset_key, partition=month, metadata=metadata)
            context.log_event(event)


def preview(columns: Iterable[str], rows: Iterable[Mapping[Any, object]]) -> dg.TableMetadataValue:
    """A table, not Markdown, so that a site's text is shown as text."""
    records = [
        dg.TableRecord({name: _cell(value) for name, value in row.items()})
        for row in islice(rows, _PREVIEW_ROWS)
    ]
    return dg.MetadataValue.table(records, dg.TableSchema([dg.TableColumn(c) for c in columns]))


def share_result(
    share: Share, *, passed: bool, severity: dg.AssetCheckSeverity = dg.AssetCheckSeverity.WARN
) -> dg.AssetCheckResult:
    """The result of a check on a proportion."""
    metadata = {"count": share.count, "total": share.total, "percent": round(share.percent, 1)}
    return dg.AssetCheckResult(passed=passed, severity=severity, metadata=metadata)


def none_found(
    problems: Sequence[str], severity: dg.AssetCheckSeverity = dg.AssetCheckSeverity.ERROR
) -> dg.AssetCheckResult:
    """The result of a check that passes if it found no problem."""
    metadata: dict[str, Any] = {"count": len(problems), "examples": list(problems[:_EXAMPLES])}
    return dg.AssetCheckResult(passed=not problems, severity=severity, metadata=metadata)


def _describe(
    conn: sa.Connection, table: sa.Table, shown: sa.ColumnElement[bool]
) -> dict[str, Any]:
    newest = table.select().where(shown).order_by(*(key.desc() for key in table.primary_key))
    rows = conn.execute(newest.limit(_PREVIEW_ROWS)).mappings()
    return {
        "dagster/table_name": table.name,
        "dagster/column_schema": _schema(table, conn.dialect),
        "preview": preview(table.columns.keys(), rows),
    }


def _row_count(conn: sa.Connection, table: sa.Table) -> int:
    estimate = conn.scalar(
        sa.text("SELECT reltuples FROM pg_class WHERE oid = to_regclass(:name)"),
        {"name": table.name},
    )
    if estimate > _EXACT_COUNT_LIMIT:
        return int(estimate)
    return conn.execute(sa.select(sa.func.count()).select_from(table)).scalar_one()


def _schema(table: sa.Table, dialect: sa.Dialect) -> dg.TableSchema:
    return dg.TableSchema(
        [
            dg.TableColumn(
                column.name,
                column.type.compile(dialect).lower(),
                column.comment,
                dg.TableColumnConstraints(nullable=bool(column.nullable)),
            )
            for column in table.columns
        ]
    )


def _cell(value: object) -> str | None:
    return None if value is None else str(value)[:_PREVIEW_WIDTH]
