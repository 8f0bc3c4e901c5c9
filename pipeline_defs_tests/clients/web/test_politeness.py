import asyncio
import itertools
import time
from datetime import timedelta

import pytest

from pipeline_defs.clients.web import throttle
from pipeline_defs.clients.web.response import Failure, FetchError, Response, SiteBusyError
from pipeline_defs.db.tables.web import robots_files, site_paces
from pipeline_defs.work import rate_limits
from pipeline_defs.work.rate_limits import clear_backoffs
from testkit.stand_ins.sites import Reply


async def wait_for(web, url, **options):
    with pytest.raises(SiteBusyError) as caught:
        await web.get(url, **options)
    return caught.value.wait_secs


async def test_two_runs_share_one_rate_limit_and_one_robots_txt(make_web, shop, db):
    shop.robots("User-agent: *\nCrawl-delay: 0.1")
    async with make_web(db) as one, make_web(db) as two:
        started = time.monotonic()
        await one.robots(shop.url())
        await asyncio.gather(*(web.get(shop.url("/a")) for web in (one, two) * 3))
    assert shop.paths == ["/robots.txt"] + ["/a"] * 6
    assert all(r.at - started >= 0.1 * turn for turn, r in enumerate(shop.requests))


async def test_www_and_the_bare_name_share_a_rate_limit(make_web, shop):
    async with make_web(host_delay_secs=0.05) as web:
        started = time.monotonic()
        await asyncio.gather(web.get(shop.url("/a")), web.get("http://www.shop.example/a"))
    assert shop.requests[3].at - started >= 0.15


async def test_distant_slots_are_refused_with_times_that_do_not_collide(make_web, shop, db):
    shop.robots("User-agent: *\nCrawl-delay: 100")
    async with make_web(db) as web:
        waits = [await wait_for(web, shop.url("/a")) for _ in range(3)]
    async with make_web(db) as other_run:
        waits.append(await wait_for(other_run, shop.url("/a")))
    assert waits == pytest.approx([100, 200, 300, 100], abs=10)
    assert shop.paths == ["/robots.txt"]


async def test_a_crawl_delay_that_outlasts_robots_txt_still_lets_a_page_a_day_through(
    make_web, shop, db
):
    shop.robots("User-agent: *\nCrawl-delay: 86400")
    days, days_fetched = 0, []
    while days < 3:
        async with make_web(db) as web:
            try:
                await web.get(shop.url("/a"))
                days_fetched.append(days)
            except SiteBusyError as busy:
                wait = timedelta(seconds=busy.wait_secs)
                days += wait / timedelta(days=1)
                with db.begin() as conn:
                    for moment in (site_paces.c.last_slot_at, robots_files.c.fetched_at):
                        conn.execute(moment.table.update().values({moment: moment - wait}))
    assert days_fetched == pytest.approx([0.5, 1.5, 2.5], abs=0.01)


async def test_a_redirect_waits_for_its_slot_rather_than_start_again(make_web, shop):
    async with make_web(host_delay_secs=0.1) as web:
        await web.robots(shop.url())
        await asyncio.sleep(0.11)
        response = await web.get(shop.redirect("/x", "/a"), max_wait_secs=0)
    assert response.body == b"page a"


@pytest.mark.parametrize(
    "reply",
    [
        Reply(429, headers={"Retry-After": "600"}),
        Reply(503, headers={"Retry-After": "600"}),
        Reply(
            429,
            headers={
                "Date": "Mon, 03 Aug 2020 10:00:00 GMT",
                "Retry-After": "Mon, 03 Aug 2020 10:10:00 GMT",
            },
        ),
    ],
)
async def test_retry_after_blocks_that_site_alone_in_every_run(make_web, shop, names, db, reply):
    other = names.site("other.example")
    async with make_web(db) as one, make_web(db) as two:
        assert await wait_for(one, shop.serve("/x", reply)) == pytest.approx(600, abs=10)
        for web in (one, two):
            assert await wait_for(web, shop.url("/a")) == pytest.approx(600, abs=10)
        assert isinstance(await two.get(other.page("/a", "free")), Response)
    assert shop.paths == ["/robots.txt", "/x"]


async def test_a_running_client_sees_that_a_backoff_was_cleared(make_web, shop, db, monkeypatch):
    monkeypatch.setattr(throttle, "_BACKOFF_CACHE_SECS", 0.05)
    async with make_web(db) as web:
        await wait_for(web, shop.serve("/x", Reply(429, headers={"Retry-After": "600"})))
        assert db.transact(clear_backoffs) == 1
        await asyncio.sleep(0.06)
        assert (await web.get(shop.url("/a"))).body == b"page a"


async def test_retry_after_on_a_browsers_request_delays_the_sites_pages(make_web, shop, db):
    url = shop.serve("/api", Reply(429, headers={"Retry-After": "600"}))
    async with make_web(db) as one, make_web(db) as two:
        assert (await one.fetch_raw(url)).status == 429
        assert await wait_for(two, shop.url("/a")) == pytest.approx(600, abs=10)
    assert shop.paths == ["/api"]


async def test_a_429_on_robots_txt_is_a_pause_and_not_a_permission(make_web, shop):
    shop.robots("", status=429, headers={"Retry-After": "9" * 400})
    async with make_web() as web:
        assert await wait_for(web, shop.url("/a")) == pytest.approx(23 * 3600, abs=10)
    assert shop.paths == ["/robots.txt"]


@pytest.mark.parametrize("shared", [True, False])
async def test_a_site_that_only_ever_says_later_ends_as_blocked(
    make_web, shop, db, shared, monkeypatch
):
    monkeypatch.setattr(rate_limits, "FIRST_BACKOFF_SECS", 0.01)
    url = shop.serve("/x", Reply(429))
    async with make_web(db if shared else None) as web:
        waits = [await wait_for(web, url) for _ in range(2)]
        await web.get(shop.url("/a"))  # A success starts the count again.
        waits += [await wait_for(web, url) for _ in range(3)]
        with pytest.raises(FetchError) as caught:
            await web.get(url)
    assert waits == pytest.approx([0.01, 0.02, 0.01, 0.02, 0.04], abs=0.001)
    assert (caught.value.kind, caught.value.transient) == (Failure.BLOCKED, False)


async def test_a_slow_site_takes_only_its_share_of_the_requests_in_flight(make_web, shop, names):
    slow = names.site("slow.example")
    url = slow.page("/x", "late", delay_secs=60)
    async with make_web(fetch_concurrency=8) as web:
        await web.robots(url)
        tasks = [asyncio.create_task(web.get(url, max_wait_secs=0.2)) for _ in range(10)]
        turned_away = await asyncio.gather(*tasks[2:], return_exceptions=True)
        assert (await web.get(shop.url("/a"))).body == b"page a"
        for task in itertools.islice(tasks, 2):
            assert task.cancel()
        await asyncio.wait(tasks)
    assert all(isinstance(error, SiteBusyError) for error in turned_away)
    assert slow.hits("/x") <= 2
