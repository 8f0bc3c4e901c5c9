"""Two days' checks of 10,000 product pages of 100 sites, beside Scrapy with extruct.

On the first day every page is new. On the second, its token, date and banner have changed, and one
in thirty has a new price. Each contender runs in a fresh process, against the same shops on
loopback. Times are CPU seconds after imports. Arguments give other numbers of pages and rounds.
"""

import asyncio
import json
import sys
from collections.abc import AsyncIterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from statistics import fmean
from typing import Any

import aiohttp
import sqlalchemy as sa
from selectolax.lexbor import LexborHTMLParser

from benchmarks.harness import measure, scratch_database
from benchmarks.processes import FullCost, apart, measure_with_postgres
from benchmarks.shops import (
    RATE_LIMITED,
    Prices,
    Shops,
    open_shops,
    stored_prices,
    track,
    turn_to_day,
)
from pipeline_defs.clients.web.client import WebClient
from pipeline_defs.config.settings import Settings
from pipeline_defs.db.database import Database, open_database
from pipeline_defs.runtime.startup import gc_frozen
from pipeline_defs.tracking.price_check import check_prices
from pipeline_defs.work.worker import Worker

PAGES = 10_000
SITES = 100
# A shared machine's speed drifts from minute to minute, so the contenders take turns.
ROUNDS = 2
FIRST_DAY = datetime(2026, 8, 1, 9, tzinfo=UTC)
# For each day, in times Scrapy's rate.
TARGETS = {"First day": 1.7, "Second day": 2.5}


@dataclass(frozen=True)
class Day:
    scrapy: FullCost
    bare: FullCost
    ours: FullCost
    has_every_price: bool
    # One for each page that is new or has a new price, and no other.
    has_right_versions: bool


def prices_in(product: dict[str, Any]) -> list[Decimal]:
    offers = product["offers"]
    return [Decimal(offer["price"]) for offer in (offers if isinstance(offers, list) else [offers])]


def scrapy_reads(shops: Shops, concurrency: int) -> tuple[FullCost, Prices]:
    import scrapy
    from extruct.jsonld import JsonLdExtractor
    from scrapy.crawler import AsyncCrawlerProcess

    urls, extractor = [url for url, _ in shops.products()], JsonLdExtractor()
    prices: Prices = {}

    class Spider(scrapy.Spider):
        name = "prices"

        async def start(self) -> AsyncIterator[scrapy.Request]:
            for url in urls:
                yield scrapy.Request(url)

        def parse(self, response: Any) -> None:
            (product,) = extractor.extract(response.body, encoding=response.encoding)
            prices[response.url] = prices_in(product)

    process = AsyncCrawlerProcess(
        {
            "TELNETCONSOLE_ENABLED": False,
            "REMOTE_CONTROL_ENABLED": False,
            "COOKIES_ENABLED": False,
            "HTTPPROXY_ENABLED": False,
            "ROBOTSTXT_OBEY": True,
            "LOG_LEVEL": "ERROR",
            "DOWNLOAD_DELAY": 0,
            "CONCURRENT_REQUESTS": concurrency,
            # Scrapy takes all ports of a host for one site.
            "CONCURRENT_REQUESTS_PER_DOMAIN": concurrency,
        }
    )
    with gc_frozen():  # The same favour as Pricetrail does itself.
        process.crawl(Spider)
    with measure() as cost:
        process.start()
    return FullCost(**vars(cost)), prices


def bare_reads(shops: Shops, concurrency: int) -> tuple[FullCost, Prices]:
    """The limit: a request and a parse, with no robots.txt, checks or storage."""
    urls = iter([url for url, _ in shops.products()])
    prices: Prices = {}

    async def fetch(session: aiohttp.ClientSession) -> None:
        for url in urls:
            async with session.get(url) as reply:
                tree = LexborHTMLParser(await reply.read())
            (script,) = tree.css('script[type="application/ld+json"]')
            prices[url] = prices_in(json.loads(script.text()))

    async def crawl() -> None:
        async with aiohttp.ClientSession() as session:
            await asyncio.gather(*(fetch(session) for _ in range(concurrency)))

    with measure() as cost:
        asyncio.run(crawl())
    return FullCost(**vars(cost)), prices


def we_check(settings: Settings, now: datetime) -> FullCost:
    with gc_frozen():  # As in a run.
        db = open_database(settings, lambda: now)
    with closing(db), measure_with_postgres(db) as cost:
        check_prices(Worker(db, settings), WebClient(settings, db))
    return cost


def race(settings: Settings, db: Database, shops: Shops, yesterday: Prices) -> Day:
    now, prices = FIRST_DAY + timedelta(days=shops.day), shops.prices()
    scrapy, scrapy_prices = apart(scrapy_reads, shops, settings.fetch_concurrency)
    ours = apart(we_check, settings, now)
    bare, bare_prices = apart(bare_reads, shops, settings.fetch_concurrency)
    print(f"Day {shops.day + 1}: {scrapy.cpu_secs / ours.total_secs:.2f} times Scrapy.", flush=True)
    kept = sa.text("SELECT url FROM page_versions WHERE seen_at = :now")
    with db.begin() as conn:
        versions = sorted(conn.scalars(kept, {"now": now}))
        # It ages by Postgres's clock.
        conn.execute(sa.text("UPDATE robots_files SET fetched_at = fetched_at - interval '1 day'"))
    return Day(
        scrapy,
        bare,
        ours,
        has_every_price=scrapy_prices == bare_prices == stored_prices(db, now) == prices,
        has_right_versions=versions == sorted(u for u in prices if prices[u] != yesterday.get(u)),
    )


def two_days(shops: Shops) -> tuple[Day, Day]:
    with scratch_database(lambda: FIRST_DAY, **RATE_LIMITED) as (settings, db):
        track(db, shops)
        first = race(settings, db, turn_to_day(shops, 0), {})
        return first, race(settings, db, turn_to_day(shops, 1), shops.prices())


def report(title: str, rounds: Sequence[Day], pages: int) -> float:
    """Prints the rounds' means, and returns our rate in times Scrapy's."""
    scrapy_secs = fmean(day.scrapy.cpu_secs for day in rounds)
    print(f"\n{title:32}{'CPU s':>8}{'pages/CPU s':>13}{'ratio':>7}{'peak MB':>9}")
    for name, costs in {
        "Scrapy with extruct": [day.scrapy for day in rounds],
        "Bare aiohttp with selectolax": [day.bare for day in rounds],
        "Pricetrail, without Postgres": [replace(day.ours, postgres_secs=0) for day in rounds],
        "Pricetrail, with Postgres": [day.ours for day in rounds],
    }.items():
        secs, peak_mb = fmean(c.total_secs for c in costs), max(c.peak_mb for c in costs)
        print(f"{name:32}{secs:8.2f}{pages / secs:13.0f}{scrapy_secs / secs:7.2f}{peak_mb:9.0f}")
    return scrapy_secs / fmean(day.ours.total_secs for day in rounds)


def main(pages: int = PAGES, rounds: int = ROUNDS) -> int:
    with open_shops(SITES, pages // SITES) as shops:
        played = [two_days(shops) for _ in range(rounds)]
    days = [day for pair in played for day in pair]
    peak_mb = max(day.ours.peak_mb for day in days)
    targets = {
        "All three had every price, and no other": all(day.has_every_price for day in days),
        "Only new pages and new prices kept a version": all(d.has_right_versions for d in days),
        f"Peak memory is {peak_mb:.0f} MB (target: under 500)": peak_mb < 500,
    }
    for number, (title, target) in enumerate(TARGETS.items()):
        ratio = report(title, [pair[number] for pair in played], len(shops))
        targets[f"{title}: {ratio:.2f} times Scrapy's rate (target: {target})"] = ratio >= target
    print()
    for claim, is_met in targets.items():
        print(f"{'met' if is_met else 'MISSED':8}{claim}")
    return 0 if all(targets.values()) else 1


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
