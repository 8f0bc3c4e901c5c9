import asyncio

import sqlalchemy as sa

from pipeline_defs.work.rate_limits import SharedRateLimiter


async def test_turns_asked_for_together_share_a_statement_but_not_an_answer(db):
    statements = []
    sa.event.listen(db.engine, "before_cursor_execute", lambda *call: statements.append(call[2]))
    pace = SharedRateLimiter(db)
    await pace.back_off("held", 600)
    await pace.reserve("recent", 30, 60)
    statements.clear()
    new, recent, held = await asyncio.gather(
        *(pace.reserve(site, 30, 60) for site in ("new", "recent", "held"))
    )
    assert len(statements) == 1
    assert new.granted
    assert new.wait_secs <= 0
    assert recent.granted
    assert 15 < recent.wait_secs <= 30
    assert (held.granted, held.backoff_count) == (False, 1)


async def test_one_site_asked_for_twice_at_once_gets_two_turns(db):
    pace = SharedRateLimiter(db)
    slots = await asyncio.gather(pace.reserve("a", 30, 60), pace.reserve("a", 30, 60))
    first, second = sorted(slot.wait_secs for slot in slots)
    assert first <= 0
    assert second > 15


async def test_a_cancelled_request_costs_the_others_nothing(db):
    pace = SharedRateLimiter(db)
    first, second = (asyncio.create_task(pace.reserve(site, 1, 5)) for site in "ab")
    await asyncio.sleep(0)
    first.cancel()
    assert (await second).granted
