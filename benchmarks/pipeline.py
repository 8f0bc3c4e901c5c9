"""Fetching, reading and storing 10,000 product pages of 100 sites, beside Scrapy with extruct.

Each contender runs in a fresh process, against the same shops on loopback. Times are CPU seconds
after imports. An argument gives another number of pages.
"""

import sys
from collections.abc import AsyncIterator
from contextlib import closing
from decimal import Decimal
from statistics import fmean
from typing import Any

from benchmarks.harness import measure, scratch_database
from benchmarks.processes import FullCost, apart, measure_with_postgres
from benchmarks.shops import EVERY_TURN_BOOKED, Prices, Shops, open_shops, stored_prices, track
from pipeline_defs.clients.web.client import WebClient
from pipeline_defs.clock import system_clock
from pipeline_defs.db.database import open_database
from pipeline_defs.settings import Settings
from pipeline_defs.startup import lasting_objects
from pipeline_defs.tracking.price_check import check_prices
from pipeline_defs.work.worker import Worker

PAGES = 10_000
SITES = 100
# A shared machine's speed drifts from minute to minute, so the two take turns.
ROUNDS = 3


def peer_reads(shops: Shops, concurrency: int) -> tuple[FullCost, Prices]:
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
            offers = product["offers"]
            listed = offers if isinstance(offers, list) else [offers]
            prices[response.url] = [Decimal(offer["price"]) for offer in listed]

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
    with lasting_objects():  # The same favour as Pricetrail does itself.
        process.crawl(Spider)
    with measure() as cost:
        process.start()
    return FullCost(**vars(cost)), prices


def we_check(settings: Settings) -> FullCost:
    with lasting_objects():  # As in a run.
        db = open_database(settings)
    with closing(db), measure_with_postgres(db) as cost:
        check_prices(Worker(db, settings), WebClient(settings, db))
    return cost


def race(shops: Shops) -> tuple[FullCost, FullCost, bool]:
    """The peer's cost, ours, and whether both had every price right and no other."""
    with scratch_database(system_clock, **EVERY_TURN_BOOKED) as (settings, db):
        began = db.now()
        track(db, shops)
        peer, peer_prices = apart(peer_reads, shops, settings.fetch_concurrency)
        ours = apart(we_check, settings)
        print(f"This round: {peer.cpu_secs / ours.total_secs:.2f} times its rate.", flush=True)
        return peer, ours, peer_prices == stored_prices(db, began) == shops.prices()


def main(pages: int = PAGES) -> int:
    with open_shops(SITES, pages // SITES) as shops:
        peers, ours, are_right = zip(*(race(shops) for _ in range(ROUNDS)), strict=True)
    peer_secs = fmean(cost.cpu_secs for cost in peers)
    own_secs, total_secs = fmean(c.cpu_secs for c in ours), fmean(c.total_secs for c in ours)
    peer_mb, own_mb = (max(cost.peak_mb for cost in costs) for costs in (peers, ours))

    print(f"{f'{len(shops):,} pages':32}{'CPU s':>8}{'pages/CPU s':>13}{'ratio':>7}{'peak MB':>9}")
    for name, secs, peak_mb in (
        ("Scrapy with extruct", peer_secs, peer_mb),
        ("Pricetrail, without Postgres", own_secs, own_mb),
        ("Pricetrail, with Postgres", total_secs, own_mb),
    ):
        print(f"{name:32}{secs:8.2f}{len(shops) / secs:13.0f}{peer_secs / secs:7.2f}{peak_mb:9.0f}")
    ratio, count = peer_secs / total_secs, sum(map(len, shops.prices().values()))
    targets = {
        f"Both had all {count:,} prices, and no other": all(are_right),
        f"{ratio:.2f} times Scrapy's rate, with Postgres (target: 1.5)": ratio >= 1.5,
        f"Peak memory is {own_mb:.0f} MB (target: under 500)": own_mb < 500,
    }
    for claim, is_met in targets.items():
        print(f"{'met' if is_met else 'MISSED':8}{claim}")
    return 0 if all(targets.values()) else 1


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
