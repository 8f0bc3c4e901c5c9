from contextlib import ExitStack

import pytest
import sqlalchemy as sa

from testkit.stand_ins.shops import Shop
from testkit.stand_ins.sites import Site


@pytest.fixture
def open_shop():
    with ExitStack() as stack:
        yield lambda name, **prices: stack.enter_context(Shop(Site())).stock(name, prices)


@pytest.fixture
def query(db):
    def rows(sql):
        with db.begin() as conn:
            return [tuple(row) for row in conn.execute(sa.text(sql))]

    return rows
