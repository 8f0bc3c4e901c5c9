"""What a round of a million items costs: to open, to watch, and for each check taken from it.

Only the first few thousand items are on sites that exist, and only those are checked. A real
`pricetrail run` then shows what one run holds. An argument gives another number of items.
"""

import subprocess
import sys
import time
from contextlib import closing, suppress

import psutil
import sqlalchemy as sa

from benchmarks.harness import scratch_database
from benchmarks.processes import FullCost, apart, measure_with_postgres
from benchmarks.scale import tick_sensors
from benchmarks.shops import RATE_LIMITED, Shops, open_shops, stored_prices, track
from pipeline_defs.clients.browser.client import Browser
from pipeline_defs.clients.web.client import WebClient
from pipeline_defs.config.settings import Settings
from pipeline_defs.db.database import Database, open_database
from pipeline_defs.runtime.clock import system_clock
from pipeline_defs.tracking import rounds
from pipeline_defs.tracking.price_check import PriceCheck
from pipeline_defs.work.worker import Worker

ITEMS = 1_000_000
ITEMS_A_SITE = 100
# A round works on this many sites at a time, so their items come before all others.
REAL_SITES = 500
CHECKS_A_REAL_SITE = 6

_OTHER_ITEMS = sa.text("""
    WITH sites AS (
        INSERT INTO domains (site, url, status, created_at, scanned_at)
        SELECT format('shop-%s.invalid', n), format('https://shop-%s.invalid/', n), 'ok',
            now(), now()
        FROM generate_series(1, :sites) AS n
        RETURNING id, url
    )
    INSERT INTO tracked_items (domain_id, url, kind, created_at)
    SELECT id, url || 'products/washed-linen-shirt-' || n, 'product', now()
    FROM sites, generate_series(1, :each) AS n ORDER BY id, n
""")
_OTHER_CONNECTIONS = sa.text("""
    SELECT count(*) FROM pg_stat_activity
    WHERE backend_type = 'client backend' AND pid <> pg_backend_pid()
""")
# What each item needs once, however often it is checked.
_ITEM_TABLES = ("tracked_items", "work_items", "awaited_checks", "check_states", "offers")


def work_a_round(settings: Settings, checks: int) -> dict[str, FullCost]:
    with closing(open_database(settings)) as db:
        with measure_with_postgres(db) as opening:
            rounds.take_due(db, settings)
        # As the server would within a minute, and then in the middle of a measurement.
        vacuum(db)
        with measure_with_postgres(db) as watching:
            tick_sensors(db, settings)
        worker, web = Worker(db, settings), WebClient(settings, db)
        with measure_with_postgres(db) as checking:
            handler = PriceCheck(worker, web, Browser(settings, web))
            worker.drain(handler, clients=[web], max_items=checks)
    return {
        "Opening the round": opening,
        "One tick of all sensors": watching,
        f"{checks:,} checks": checking,
    }


def vacuum(db: Database) -> None:
    with db.engine.connect().execution_options(isolation_level="AUTOCOMMIT") as conn:
        conn.execute(sa.text("VACUUM ANALYZE"))


def large_round(shops: Shops, items: int) -> bool:
    with scratch_database(system_clock, **RATE_LIMITED) as (settings, db):
        began, sites = db.now(), (items - len(shops)) // ITEMS_A_SITE
        track(db, shops)
        with db.begin() as conn:
            conn.execute(_OTHER_ITEMS, {"sites": sites, "each": ITEMS_A_SITE})
        vacuum(db)
        costs = apart(work_a_round, settings, len(shops))
        print(f"{f'{items:,} items':28}{'CPU s':>8}{'Postgres s':>12}{'wall s':>8}{'peak MB':>9}")
        for name, cost in costs.items():
            times = f"{cost.cpu_secs:8.2f}{cost.postgres_secs:12.2f}{cost.wall_secs:8.1f}"
            print(f"{name:28}{times}{cost.peak_mb:9.0f}")
        with db.begin() as conn:
            for table in _ITEM_TABLES:
                query = f"SELECT pg_total_relation_size('{table}') / count(*) FROM {table}"
                print(f"A row of {table} takes {conn.scalar(sa.text(query))} bytes.")
        return stored_prices(db, began) == shops.prices()


def real_run(shops: Shops) -> bool:
    with scratch_database(system_clock, **RATE_LIMITED) as (_, db):
        began, connections, resident = db.now(), 0, 0
        track(db, shops)
        command = [sys.executable, "-m", "pipeline_defs", "run", "--until", "price_snapshots"]
        with subprocess.Popen(command, stdout=subprocess.DEVNULL) as run:
            while run.poll() is None:
                with db.begin() as conn, suppress(psutil.NoSuchProcess):
                    connections = max(connections, conn.execute(_OTHER_CONNECTIONS).scalar_one())
                    resident = max(resident, psutil.Process(run.pid).memory_info().rss)
                time.sleep(0.05)
        print(f"One run held at most {connections} connections and {resident / 1e6:.0f} MB.")
        return stored_prices(db, began) == shops.prices()


def main(items: int = ITEMS) -> int:
    with open_shops(REAL_SITES, CHECKS_A_REAL_SITE) as shops:
        is_right = large_round(shops, items) and real_run(Shops(shops.origins[:100], 5))
    print(f"{'met' if is_right else 'MISSED':8}Every check stored its prices, once")
    return 0 if is_right else 1


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
