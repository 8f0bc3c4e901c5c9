"""Times every page and list with 100,000 tracked items and 3 million snapshots.

Run it as `python -m benchmarks.dashboard`. It needs about 1 GB of disk for a few minutes.
"""

import socket
import statistics
import sys
import time
from contextlib import ExitStack, suppress
from urllib.request import ProxyHandler, build_opener

import psutil
import sqlalchemy as sa

from benchmarks.harness import scratch_database
from pipeline_defs.cli.http import serve_dashboard
from pipeline_defs.config.settings import Settings
from pipeline_defs.db.database import Database

TARGET_MS = 300
# For the pages that work through every company.
SUMMARY_TARGET_MS = 500
SUMMARIES = ("/compare", "/api/comparison", "/report", "/api/report")
REPEATS = 7

# 2,000 sites of 50 items, each with one offer that was checked on 30 days. Snapshots are stored
# day by day, as the pipeline stores them, so that one offer's history is spread over the table.
# Nine sites in ten also have three plans on two billing terms; the others count as shops.
SEED = """
INSERT INTO domains (site, url, status, created_at)
SELECT 'shop' || n || '.example', 'https://shop' || n || '.example/', 'ok', now()
FROM generate_series(1, 2000) n;

INSERT INTO companies (name, name_key, domain_id, website_status, created_at)
SELECT initcap(left(md5(n::text), 8)) || ' Supply', n::text, CASE WHEN n <= 2000 THEN n END,
    CASE WHEN n <= 2000 THEN 'given' ELSE 'not_found' END, now()
FROM generate_series(1, 2200) n;

INSERT INTO linkedin_links (url, identity, classification, status, title, source, tab, row, month,
    first_seen_at, extracted_at, company_id)
SELECT 'https://www.linkedin.com/jobs/view/' || n, 'job:' || n, 'job', 'queued', 'Buyer',
    'links.xlsx', 'August', n, to_char(now(), 'YYYY-MM'),
    now() - n % 30 * interval '1 day', now(), CASE WHEN n % 20 > 0 THEN n % 2200 + 1 END
FROM generate_series(1, 10000) n;

INSERT INTO tracked_items (domain_id, url, kind, created_at, title, outcome, last_checked_at,
    last_priced_at)
SELECT (n - 1) / 50 + 1, 'https://shop' || (n - 1) / 50 + 1 || '.example/products/' || md5(n::text),
    CASE WHEN n % 50 = 0 THEN 'pricing' ELSE 'product' END, now(),
    (ARRAY['Oak', 'Linen', 'Copper', 'Wool', 'Slate'])[n % 5 + 1] || ' '
        || (ARRAY['lamp', 'chair', 'kettle', 'rug', 'vase', 'desk', 'mug'])[n % 7 + 1]
        || ' no. ' || n * 7919 % 100003,
    CASE WHEN n % 33 = 0 THEN 'failed' ELSE 'priced' END,
    now() - n * 7919 % 3600 * interval '1 second', now()
FROM generate_series(1::bigint, 100000) n;

INSERT INTO pages (domain_id, url, first_seen_at)
SELECT domain_id, url, now() - CASE WHEN id % 10 = 0 THEN id % 29 ELSE 30 END * interval '1 day'
FROM tracked_items ORDER BY id;

INSERT INTO offers (item_id, identity, position, name, currency, per_seat, first_seen_at,
    latest_snapshot_id, latest_amount)
SELECT id, 'only', 0, title, 'USD', false, now(), 2900000 + id,
    10 + id * 7919 % 500 + (29 + id % 50) / 50
FROM tracked_items ORDER BY id;

INSERT INTO price_snapshots (offer_id, checked_at, amount, currency, starting_at, availability,
    method, evidence)
SELECT n % 100000 + 1, now() - (29 - n / 100000) * interval '1 day',
    10 + (n % 100000 + 1) * 7919 % 500 + (n / 100000 + (n + 1) % 50) / 50,
    'USD', false, 'in_stock', 'json_ld', '"price": "129.00", "priceCurrency": "USD"'
FROM generate_series(0::bigint, 2999999) n;

INSERT INTO offers (item_id, identity, position, name, currency, per_seat, first_seen_at, kind,
    period, billed, latest_amount)
SELECT id, n::text, n, 'Plan ' || (n + 1) / 2, (ARRAY['USD', 'EUR', 'GBP'])[domain_id % 3 + 1],
    true, now() - interval '29 days', 'plan', 'month', (ARRAY['annually', 'monthly'])[n % 2 + 1],
    (5 + domain_id % 40) * ((n + 1) / 2) + n % 2 * 2
FROM tracked_items, generate_series(1, 6) n WHERE kind = 'pricing' AND domain_id % 10 > 0;

WITH added AS (
    INSERT INTO price_snapshots (offer_id, checked_at, amount, currency, starting_at, method,
        evidence)
    SELECT id, now(), latest_amount, currency, false, 'plan_card', '$12 per user / month'
    FROM offers WHERE kind = 'plan' RETURNING id, offer_id
) UPDATE offers SET latest_snapshot_id = added.id FROM added WHERE offers.id = added.offer_id;

INSERT INTO price_changes (offer_id, snapshot_id, kind, old_amount, new_amount, currency,
    changed_at, item_id)
SELECT offer_id, id, 'price_up', amount - 1, amount, 'USD', checked_at,
    (SELECT item_id FROM offers WHERE offers.id = offer_id)
FROM price_snapshots WHERE (id - 1) / 100000 + offer_id % 50 = 50 ORDER BY id;

INSERT INTO work_items (stage, key, status, attempts, error, finished_at)
SELECT 'price_check', id, CASE WHEN id % 1000 = 0 THEN 'dead' ELSE 'done' END, 5, 'It crashed.',
    now()
FROM tracked_items;

INSERT INTO scheduler_runs (started_at, completed_at, status, items_total, items_success,
    items_failed)
SELECT now() - n * interval '1 day', now() - n * interval '1 day', 'completed', 100000, 96970, 3030
FROM generate_series(29, 0, -1) n
"""

PATHS = (
    "/",
    "/items",
    "/items?page=1000",
    "/items?sort=product",
    "/items?sort=product&order=desc&page=1000",
    "/items?sort=price&order=desc",
    "/items?sort=price&page=1000",
    "/items?sort=last_checked",
    "/items?sort=outcome",
    "/items?outcome=failing",
    "/items?q=copper+kettle",
    "/items?q=nothing-matches",
    "/items?q=shop&sort=price",
    "/items/54321",
    "/changes",
    "/changes?kind=price_up&days=7&page=200",
    "/compare",
    "/compare?sort=top_monthly&currency=EUR&page=20",
    "/api/comparison",
    "/report",
    "/api/report",
    "/companies",
    "/companies/1234",
    "/links",
    "/links?step=prices&page=100",
    "/attention",
    "/runs",
    "/incidents",
    "/model-calls",
    "/alerts",
    "/downloads",
    "/docs",
    "/api/tracked-items",
    "/api/scheduler/status",
)


def seed(db: Database) -> None:
    with db.engine.connect().execution_options(isolation_level="AUTOCOMMIT") as conn:
        # Skips the checks of foreign keys, which would take longer than all the rest.
        conn.execute(sa.text("SET session_replication_role = replica"))
        for statement in (*SEED.split(";\n"), "RESET session_replication_role", "VACUUM ANALYZE"):
            conn.execute(sa.text(statement.replace(":", r"\:")))
        for table in ("tracked_items", "price_snapshots", "price_changes", "linkedin_links"):
            print(f"{conn.scalar(sa.text(f'SELECT count(*) FROM {table}')):>10,} {table}")


def postgres_of(db: Database) -> psutil.Process:
    with db.begin() as conn:
        postmaster = psutil.Process(conn.scalar(sa.select(sa.func.pg_backend_pid()))).parent()
    assert postmaster is not None
    return postmaster


def cpu_secs(postgres: psutil.Process) -> float:
    """Of this process and of all Postgres's, the parallel workers that have ended included."""
    total = time.process_time() + sum(postgres.cpu_times()[:4])
    for backend in postgres.children():
        with suppress(psutil.NoSuchProcess):
            total += sum(backend.cpu_times()[:2])
    return total


def time_page(url: str, postgres: psutil.Process) -> tuple[float, float]:
    """The median wait and the mean CPU time, in milliseconds, after one request to warm up."""
    opener = build_opener(ProxyHandler({}))

    def wait_secs() -> float:
        began = time.perf_counter()
        with opener.open(url) as response:
            response.read()
        return time.perf_counter() - began

    wait_secs()
    before = cpu_secs(postgres)
    waits = [wait_secs() for _ in range(REPEATS)]
    return statistics.median(waits) * 1000, (cpu_secs(postgres) - before) / REPEATS * 1000


def report(settings: Settings, db: Database) -> bool:
    print(f"\n{'page':<44}{'wait ms':>9}{'CPU ms':>9}{'target':>9}")
    is_met, postgres = True, postgres_of(db)
    with socket.create_server(("127.0.0.1", 0)) as listener, ExitStack() as stack:
        serve_dashboard(stack, settings, db, listener)
        origin = f"http://127.0.0.1:{listener.getsockname()[1]}"
        for path in PATHS:
            wait_ms, cpu_ms = time_page(origin + path, postgres)
            target_ms = SUMMARY_TARGET_MS if path.startswith(SUMMARIES) else TARGET_MS
            is_met &= wait_ms < target_ms
            print(f"{path:<44}{wait_ms:>9.0f}{cpu_ms:>9.0f}{target_ms:>9}", flush=True)
    return is_met


def main() -> None:
    with scratch_database() as (settings, db):
        seed(db)
        is_met = report(settings, db)
    sys.exit(0 if is_met else 1)


if __name__ == "__main__":
    main()
