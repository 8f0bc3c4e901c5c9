"""Passes many ids to a statement as one array."""

from collections.abc import Iterable

import sqlalchemy as sa


def any_of(ids: Iterable[int]) -> sa.ColumnElement[bool]:
    """One parameter, where IN would take one for each id. A statement takes only 65,535."""
    return sa.any_(sa.literal(list(ids), sa.ARRAY(sa.BigInteger)))
