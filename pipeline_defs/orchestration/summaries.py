"""What every asset reports: counts, a preview and its table's schema."""

from collections.abc import Mapping
from typing import Any

import dagster as dg
import sqlalchemy as sa

from pipeline_defs.db.database import Database

_PREVIEW_ROWS = 10
_PREVIEW_WIDTH = 120
# Counting a large table on every run would cost more than the run.
_EXACT_COUNT_LIMIT = 200_000

Summary = dg.MaterializeResult[None]


def summarize(
    db: Database,
    table: sa.Table,
    counts: Mapping[str, int],
    *,
    where: sa.ColumnElement[bool] | None = None,
    extra: Mapping[str, Any] | None = None,
) -> Summary:
    """`counts` is what this run did. `where` narrows the preview, say to the run's months."""
    newest = table.select().order_by(*(key.desc() for key in table.primary_key))
    if where is not None:
        newest = newest.where(where)
    with db.begin() as conn:
        rows = conn.execute(newest.limit(_PREVIEW_ROWS)).mappings().all()
        row_count = _row_count(conn, table)
    # A table, not Markdown, so that a site's text is shown as text.
    preview = [dg.TableRecord({name: _cell(value) for name, value in row.items()}) for row in rows]
    names = dg.TableSchema([dg.TableColumn(column.name) for column in table.columns])
    return dg.MaterializeResult(
        metadata={
            **{str(name): count for name, count in counts.items()},
            **(extra or {}),
            "dagster/table_name": table.name,
            "dagster/row_count": row_count,
            "dagster/column_schema": _schema(table, db.engine.dialect),
            "preview": dg.MetadataValue.table(preview, names),
        }
    )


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
