"""How seldom the pipeline asks the model: 500 pages in 10 templates, checked for 30 days.

The real stages, Postgres and SDK run against stand-in sites and a stand-in model that reads
rightly. Each day 2% of the prices change, and every page's banner and dates do. One template is
redesigned half-way.
"""

import random
import sys
from collections import Counter
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from decimal import Decimal

import sqlalchemy as sa

from benchmarks.harness import measure, scratch_database
from pipeline_defs.clients.gemini.client import GeminiClient
from pipeline_defs.clients.web.client import WebClient
from pipeline_defs.db.tables.catalog import tracked_items
from pipeline_defs.db.tables.companies import domains
from pipeline_defs.links.sites import site_of
from pipeline_defs.runtime.clock import SteppedClock
from pipeline_defs.runtime.logs import configure_logging
from pipeline_defs.tracking.model.stage import read_with_model
from pipeline_defs.tracking.price_check import check_prices
from pipeline_defs.work.worker import Worker
from testkit.stand_ins.gemini import Call, GeminiStandIn
from testkit.stand_ins.sites import Site
from testkit.stand_ins.templates import TEMPLATES, Plans, Template

PAGES_PER_TEMPLATE = 50
DAYS = 30
CHANGE_RATE = 0.02

_WORDS = ("Alder", "Birch", "Cedar", "Elm", "Fir", "Hazel", "Larch", "Maple", "Oak", "Rowan")
_TODAYS_SNAPSHOTS = sa.text("""
    SELECT url, name, amount, method FROM price_snapshots
    JOIN offers ON offers.id = offer_id JOIN tracked_items ON tracked_items.id = item_id
    WHERE checked_at = :today
""")


@dataclass
class Page:
    site: Site
    path: str
    template: Template
    # A word of its own in each name, by which the stand-in model knows the page.
    mark: str
    plans: Plans


def price(chance: random.Random) -> Decimal:
    return Decimal(chance.randrange(500, 90_000)).scaleb(-2)


def invent_pages(stack: ExitStack, chance: random.Random) -> list[Page]:
    pages = []
    for template in TEMPLATES.values():
        site = stack.enter_context(Site())
        for number in range(PAGES_PER_TEMPLATE):
            mark = "".join(chance.choices("bcdfghklmnprstvz", k=7)).title()
            words = chance.sample(_WORDS, template.plans)
            plans: Plans = [(f"{word} {mark}", price(chance)) for word in words]
            pages.append(Page(site, f"/{number}", template, mark, plans))
    return pages


def track(conn: sa.Connection, pages: Sequence[Page], now: datetime) -> None:
    for site in dict.fromkeys(page.site for page in pages):
        home = {"site": site_of(site.url()), "url": site.url(), "created_at": now}
        domain_id = conn.scalar(domains.insert().returning(domains.c.id), home)
        item = {"domain_id": domain_id, "kind": "pricing", "created_at": now}
        urls = [site.url(page.path) for page in pages if page.site is site]
        conn.execute(tracked_items.insert(), [item | {"url": url} for url in urls])


def right_answer(pages: Sequence[Page], call: Call) -> dict[str, object]:
    page = next(page for page in pages if page.mark in call.text)
    return {"offers": [offer.json_fields() for offer in page.template.answer(page.plans)]}


def publish(pages: Sequence[Page], day: int, chance: random.Random) -> None:
    for page in pages:
        page.plans = [
            (n, price(chance) if chance.random() < CHANGE_RATE else a) for n, a in page.plans
        ]
        is_redesigned = page.site is pages[0].site and day >= DAYS // 2
        page.site.page(page.path, page.template.page(page.plans, day, is_redesigned))
        page.site.requests.clear()


def play_day(worker: Worker, pages: Sequence[Page]) -> Counter[str]:
    db, settings = worker.db, worker.settings
    while check_prices(worker, WebClient(settings, db)):
        read_with_model(worker, GeminiClient(settings, db))
    with db.begin() as conn:
        rows = conn.execute(_TODAYS_SNAPSHOTS, {"today": db.now()}).all()
    stored = {(row.url, row.name, row.amount) for row in rows}
    true = {(page.site.url(page.path), *plan) for page in pages for plan in page.plans}
    return Counter(
        checks=len(pages),
        wrong=len(stored - true),
        missing=len(true - stored),
        by_reader=sum(row.method not in ("model", "recipe") for row in rows),
    )


def main() -> int:
    chance, clock = random.Random(1), SteppedClock(datetime(2026, 3, 1, 9, tzinfo=UTC))
    counts: Counter[str] = Counter()
    with ExitStack() as stack:
        gemini = stack.enter_context(GeminiStandIn(delay_secs=0.5))
        # Thirty days pass within one real minute or two, so the limit per minute is lifted.
        settings, db = stack.enter_context(
            scratch_database(clock, GEMINI_RPM="500", **gemini.variables)
        )
        configure_logging(settings.log_format, settings.secrets())
        pages = invent_pages(stack, chance)
        gemini.answer = lambda call: right_answer(pages, call)
        db.transact(track, pages, clock())
        worker = Worker(db, settings, patience_secs=60, first_backoff_secs=0)
        calls = []
        with measure() as cost:
            for day in range(DAYS):
                publish(pages, day, chance)
                counts += play_day(worker, pages)
                calls.append(len(gemini.calls) - sum(calls))
                clock.advance(timedelta(days=1))
    rate = 100 * sum(calls) / counts["checks"]
    print(f"{counts['checks']} daily checks in {cost.cpu_secs:.0f} CPU-seconds, stand-ins included")
    print(f"model calls: {sum(calls)}, of which {calls[0]} on the first day")
    print(f"model calls per 100 checks: {rate:.2f} (target: at most 1)")
    print(f"wrong prices stored: {counts['wrong']}; missing: {counts['missing']} (target: 0)")
    print(f"prices that our own reader gave, which would void the test: {counts['by_reader']}")
    return int(rate > 1 or any(counts[name] for name in ("wrong", "missing", "by_reader")))


if __name__ == "__main__":
    sys.exit(main())
