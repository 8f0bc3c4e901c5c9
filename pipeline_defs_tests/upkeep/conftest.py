import pytest
import sqlalchemy as sa

from pipeline_defs.db.tables.catalog import tracked_items
from pipeline_defs.db.tables.companies import domains
from pipeline_defs.db.tables.upkeep import incidents
from pipeline_defs.db.tables.work import work_items


@pytest.fixture
def add_work(db):
    keys = iter(range(1, 1000))

    def add(stage, count=1, **columns):
        with db.begin() as conn:
            for _ in range(count):
                conn.execute(work_items.insert().values(stage=stage, key=next(keys), **columns))

    return add


@pytest.fixture
def item(db):
    with db.begin() as conn:
        site = {"site": "shop.example", "url": "https://shop.example/", "created_at": db.now()}
        domain_id = conn.scalar(domains.insert().returning(domains.c.id), site)
        page = {"url": "https://shop.example/p", "kind": "product", "created_at": db.now()}
        conn.execute(tracked_items.insert(), page | {"domain_id": domain_id})


@pytest.fixture
def incident_log(db):
    def read():
        columns = (incidents.c.kind, incidents.c.subject, incidents.c.closed_at.is_(None))
        with db.begin() as conn:
            return sorted(map(tuple, conn.execute(sa.select(*columns))))

    return read
