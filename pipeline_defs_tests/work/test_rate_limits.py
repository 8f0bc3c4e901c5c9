import asyncio

import sqlalchemy as sa

from pipeline_defs.work.rate_limits import SharedRateLimiter


async def test_reservations_made_together_share_a_statement_but_not_an_answer(db):
    statements = []
    sa.event.listen(db.engine, "before_cursor_execute", lambda *call: statements.append(call[2]))
    limiter = SharedRateLimiter(db)
    await limiter.back_off("blocked", 600)
    await limiter.reserve("recent", 30, 60)
    statements.clear()
    new, recent, blocked = await asyncio.gather(
        *(limiter.reserve(site, 30, 60) for site in ("new", "recent", "blocked"))
    )
    assert len(statements) == 1
    assert new.granted
    assert new.wait_secs <= 0
    assert recent.granted
    assert 15 < recent.wait_secs <= 30
    assert (blocked.granted, blocked.backoff_count) == (False, 1)


async def test_one_site_asked_for_twice_at_once_gets_two_reservations(db):
    limiter = SharedRateLimiter(db)
    slots = await asyncio.gather(limiter.reserve("a", 30, 60), limiter.reserve("a", 30, 60))
    first, second = sorted(slot.wait_secs for slot in slots)
    assert first <= 0
    assert second > 15


async def test_a_cancelled_request_costs_the_others_nothing(db):
    limiter = SharedRateLimiter(db)
    first, second = (asyncio.create_task(limiter.reserve(site, 1, 5)) for site in "ab")
    await asyncio.sleep(0)
    first.cancel()
    assert (await second).granted
