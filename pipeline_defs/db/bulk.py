"""Selects, inserts or updates many rows in one statement.

The ids or rows are passed as one parameter, so the SQL is the same for any number of them.
"""

from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from typing import Any

import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import JSONB, insert

Row = Mapping[str, object]
# Like `any_of`, for a statement that is built once and gets its ids as the parameter `keys`.
ANY_KEY = sa.any_(sa.bindparam("keys", type_=sa.ARRAY(sa.BigInteger)))


def any_of(ids: Iterable[int]) -> sa.ColumnElement[bool]:
    """One parameter, where IN would take one for each id. A statement takes only 65,535."""
    return sa.any_(sa.literal(list(ids), sa.ARRAY(sa.BigInteger)))


def any_found(ids: sa.Select[Any]) -> sa.CollectionAggregate[bool]:
    """Like IN, but Postgres looks each id up in an index, where it would join the whole table."""
    return sa.any_(sa.func.array(ids.correlate(None).scalar_subquery()))


def next_ids(conn: sa.Connection, table: sa.Table, count: int) -> list[int]:
    """Reserves ids before the insert, so that new rows can refer to each other."""
    if not count:
        return []
    sql = f"SELECT nextval('{table.name}_id_seq') FROM generate_series(1, :count)"
    return list(conn.scalars(sa.text(sql), {"count": count}))


def insert_rows(conn: sa.Connection, table: sa.Table, rows: Sequence[Row]) -> None:
    if rows:
        conn.execute(_statement(_insert(table, rows[0])), {"rows": rows})


def update_rows(conn: sa.Connection, table: sa.Table, rows: Sequence[Row]) -> None:
    """Sets the given columns of the rows with the given ids."""
    if not rows:
        return
    settings = ", ".join(f"{name} = given.{name}" for name in rows[0] if name != "id")
    # Without the list of ids, the planner would read the whole table for each few rows.
    sql = f"""
        UPDATE {table.name} AS target SET {settings} FROM {_given(table)}
        WHERE target.id = given.id AND target.id = ANY(CAST(:ids AS bigint[]))
    """
    conn.execute(_statement(sql), {"rows": rows, "ids": [row["id"] for row in rows]})


def revise_rows(conn: sa.Connection, table: sa.Table, rows: Sequence[Row]) -> set[int]:
    """Upserts each item's row unless its `revision` is stale. Returns the items written."""
    settings = ", ".join(f"{name} = excluded.{name}" for name in rows[0] if name != "item_id")
    sql = f"""
        {_insert(table, rows[0])} ORDER BY item_id
        ON CONFLICT (item_id) DO UPDATE SET {settings}
        WHERE {table.name}.revision + 1 = excluded.revision
        RETURNING item_id
    """
    return set(conn.scalars(_statement(sql), {"rows": rows}))


def upsert(conn: sa.Connection, table: sa.Table, /, **values: object) -> None:
    """Inserts one row, or updates the row that has its primary key."""
    statement = insert(table).values(values)
    new = {name: statement.excluded[name] for name in values}
    conn.execute(statement.on_conflict_do_update(index_elements=table.primary_key, set_=new))


def use_indexes(conn: sa.Connection) -> None:
    """For the rest of a transaction that only looks rows up by key.

    A round outgrows its tables' statistics within seconds. A plan that scans a small table, even
    for a foreign key's check, is cached and then makes the round's cost quadratic.
    """
    conn.execute(sa.text("SET LOCAL enable_seqscan = off"))


def _insert(table: sa.Table, row: Row) -> str:
    names = ", ".join(row)
    return f"INSERT INTO {table.name} ({names}) SELECT {names} FROM {_given(table)}"


def _given(table: sa.Table) -> str:
    return f"jsonb_populate_recordset(CAST(NULL AS {table.name}), :rows) AS given"


@cache
def _statement(sql: str) -> sa.TextClause:
    return sa.text(sql).bindparams(sa.bindparam("rows", type_=JSONB))
