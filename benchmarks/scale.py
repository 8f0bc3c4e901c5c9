"""A day's checks of 1,000 new items, beside those of ten times as many with a year of history.

A day is what the sensors ask, the checks, and the alerts. Pages are bare, so that the database's
share is as large as it can be. Arguments give another number of items, and of days.
"""

import sys
from contextlib import closing
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

import sqlalchemy as sa

from benchmarks.harness import scratch_database
from benchmarks.history import extend_history
from benchmarks.processes import FullCost, apart, measure_with_postgres
from benchmarks.shops import RATE_LIMITED, open_shops, stored_prices, track
from pipeline_defs.catalog.discovery import stages as discovery
from pipeline_defs.clients.web.client import WebClient
from pipeline_defs.companies import deep_scan, domain_scan
from pipeline_defs.config.settings import Settings
from pipeline_defs.config.stages import Stage
from pipeline_defs.db.database import Database, open_database
from pipeline_defs.reporting.alerts import outbox
from pipeline_defs.tracking import rounds
from pipeline_defs.tracking.model import stage as model_read
from pipeline_defs.tracking.price_check import check_prices
from pipeline_defs.work.queue import count_due
from pipeline_defs.work.worker import Worker

ITEMS = 1000
DAYS = 365
ITEMS_A_SITE = 20
TODAY = datetime(2026, 8, 1, 9, tzinfo=UTC)
YESTERDAY = TODAY - timedelta(days=1)
HISTORY_TABLES = ("checks", "page_versions", "price_snapshots", "price_changes", "alert_events")


@dataclass(frozen=True)
class Day:
    items: int
    cost: FullCost
    is_right: bool


def tick_sensors(db: Database, settings: Settings) -> None:
    for module in (deep_scan, domain_scan, discovery, rounds, model_read, outbox):
        module.enqueue_due(db, settings)
    for stage in Stage:
        db.transact(count_due, stage, 600)


def work_a_day(settings: Settings, now: datetime) -> FullCost:
    with closing(open_database(settings, lambda: now)) as db, measure_with_postgres(db) as cost:
        tick_sensors(db, settings)
        check_prices(Worker(db, settings), WebClient(settings, db))
        tick_sensors(db, settings)
    return cost


def first_day(items: int) -> Day:
    with (
        open_shops(items // ITEMS_A_SITE, ITEMS_A_SITE, is_bare=True) as shops,
        scratch_database(lambda: TODAY, **RATE_LIMITED) as (settings, db),
    ):
        track(db, shops)
        cost = apart(work_a_day, settings, TODAY)
        return Day(len(shops), cost, stored_prices(db, TODAY) == shops.prices())


def later_day(items: int, days: int) -> Day:
    with (
        open_shops(items // ITEMS_A_SITE, ITEMS_A_SITE, is_bare=True) as shops,
        scratch_database(lambda: TODAY, **RATE_LIMITED) as (settings, db),
    ):
        track(db, shops)
        apart(work_a_day, settings, YESTERDAY)
        extend_history(db, days)
        print_growth(db, checks=len(shops) * days)
        cost = apart(work_a_day, settings, TODAY)
        return Day(len(shops), cost, stored_prices(db, TODAY) == shops.prices())


def print_growth(db: Database, checks: int) -> None:
    print(f"{f'{checks:,} checks':24}{'rows':>12}{'MB':>8}{'bytes a row':>13}{'a check':>9}")
    with db.begin() as conn:
        for table in HISTORY_TABLES:
            query = f"SELECT count(*), pg_total_relation_size('{table}') FROM {table}"
            rows, size = conn.execute(sa.text(query)).one()
            print(f"{table:24}{rows:12,}{size / 1e6:8.0f}{size / rows:13.0f}{size / checks:9.0f}")


def main(items: int = ITEMS, days: int = DAYS) -> int:
    small, large = first_day(items), later_day(10 * items, days)
    print(f"\n{'':32}{'CPU s':>8}{'Postgres s':>12}{'wall s':>8}{'peak MB':>9}")
    for day, history in ((small, "no history"), (large, f"{days} days")):
        name, cost = f"{day.items:,} items, {history}", day.cost
        times = f"{cost.cpu_secs:8.2f}{cost.postgres_secs:12.2f}{cost.wall_secs:8.1f}"
        print(f"{name:32}{times}{cost.peak_mb:9.0f}")
    ratio = large.cost.total_secs / small.cost.total_secs
    growth = large.cost.peak_mb / small.cost.peak_mb
    targets = {
        "Each day stored every price, once": small.is_right and large.is_right,
        f"{ratio:.1f} times the CPU time, with Postgres's (target: at most 12)": ratio <= 12,
        f"{growth:.2f} times the peak memory (target: flat, at most 1.25)": growth <= 1.25,
    }
    for claim, is_met in targets.items():
        print(f"{'met' if is_met else 'MISSED':8}{claim}")
    return 0 if all(targets.values()) else 1


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
