from datetime import timedelta

import pytest
import sqlalchemy as sa

from pipeline_defs.db.tables.catalog import tracked_items
from pipeline_defs.db.tables.tracking import offers, price_snapshots, scheduler_runs
from pipeline_defs.demo import shops
from pipeline_defs.demo.history import ingest, play_history, run_stages
from pipeline_defs.demo.sites import serve_sample
from pipeline_defs.runtime.errors import InputError


def days_checked(db):
    with db.begin() as conn:
        starts = conn.scalars(sa.select(scheduler_runs.c.started_at).order_by("id"))
        return [start.day for start in starts]


def test_history_is_played_up_to_today_once_even_after_a_plain_run(settings, db, worker, clock):
    demo = settings.model_copy(update={"demo": True})
    with serve_sample(demo, clock) as workbook:
        ingest(db, demo, str(workbook))
        run_stages(worker)
        assert play_history(demo, days=3, clock=clock) == 3
    assert days_checked(db) == [15, 16, 17]
    assert play_history(demo, days=3, clock=clock) == 0

    clock.advance(timedelta(hours=18))  # Before that day's tick.
    assert play_history(demo, days=3, clock=clock) == 1
    with db.begin() as conn:
        query = sa.select(offers.c.sku, *price_snapshots.c["checked_at", "amount"])
        read = conn.execute(
            query.join_from(offers, price_snapshots).where(offers.c.sku != "")
        ).all()
        outcomes = set(conn.scalars(sa.select(tracked_items.c.outcome)))
    assert outcomes == {"priced"}
    assert len(read) >= 15 * 3
    for sku, checked_at, amount in read:
        day = checked_at.date()
        shelves = shops.outfitter_products(day) + shops.roastery_products(day)
        assert (sku, amount) in {(v.sku, v.amount) for each in shelves for v in each.variants}
        assert checked_at <= clock()


def test_it_never_touches_a_database_that_is_not_the_demos(settings):
    with pytest.raises(InputError, match="--demo"):
        play_history(settings)
