"""Passes many ids to a statement as one array."""

from collections.abc import Iterable
from typing import Any

import sqlalchemy as sa


def any_of(ids: Iterable[int]) -> sa.ColumnElement[bool]:
    """One parameter, where IN would take one for each id. A statement takes only 65,535."""
    return sa.any_(sa.literal(list(ids), sa.ARRAY(sa.BigInteger)))


def any_found(ids: sa.Select[Any]) -> sa.CollectionAggregate[bool]:
    """Like IN, but Postgres looks each id up in an index, where it would join the whole table."""
    return sa.any_(sa.func.array(ids.correlate(None).scalar_subquery()))
