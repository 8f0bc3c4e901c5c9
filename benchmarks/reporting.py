"""How fast outcomes are derived and changes noted, and what a long history costs to export."""

import multiprocessing
import statistics
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing
from typing import Annotated

import psutil
import sqlalchemy as sa
import typer

from benchmarks.harness import Cost, measure, scratch_database
from pipeline_defs.config.settings import load_settings
from pipeline_defs.db.database import Database, open_database
from pipeline_defs.reporting.alerts.outbox import enqueue_due
from pipeline_defs.reporting.exports.kinds import ExportFormat, ExportKind
from pipeline_defs.reporting.exports.streams import stream_export
from pipeline_defs.reporting.outcomes import Outcome, funnel, link_outcomes

LINKS = ITEMS = 100_000
COMPANIES = 20_000
TARGET_MS = 300

# Half of the sites have pages, one page in ten has no price, and a daily round is half done.
_ROWS = f"""
    INSERT INTO domains (site, url, status, created_at)
    SELECT n || '.test', 'https://' || n || '.test/', 'ok', now()
    FROM generate_series(1, {COMPANIES}) n;
    INSERT INTO companies (name, name_key, domain_id, website_status, created_at)
    SELECT site, site, id, 'given', now() FROM domains;
    INSERT INTO site_catalogs (domain_id, outcome, read_at) SELECT id, 'listed', now() FROM domains;
    INSERT INTO linkedin_links
        (url, identity, status, source, "row", month, first_seen_at, extracted_at, company_id)
    SELECT 'https://www.linkedin.com/jobs/view/' || n, 'job:' || n, 'queued', 'links.csv', n,
        '2026-08', now(), now(), nullif(n % {COMPANIES}, 0)
    FROM generate_series(1, {LINKS}) n;
    INSERT INTO tracked_items (domain_id, url, kind, outcome, created_at)
    SELECT 1 + n / 10, 'https://shop.test/products/' || n, 'product',
        CASE WHEN n % 10 = 0 THEN 'no_price' ELSE 'priced' END, now()
    FROM generate_series(1, {ITEMS}) n;
    INSERT INTO work_items (stage, key, status)
    SELECT 'price_check', id, CASE WHEN id % 2 = 0 THEN 'queued' ELSE 'done' END FROM tracked_items
    UNION ALL SELECT 'company', id, 'done' FROM linkedin_links
    UNION ALL SELECT 'domain', id, 'done' FROM domains;
    INSERT INTO offers (item_id, identity, position, name, currency, per_seat, first_seen_at)
    SELECT id, 'sku', 0, 'Product ' || id, 'USD', false, now() FROM tracked_items
"""
_CHANGES = """
    INSERT INTO price_changes
        (item_id, offer_id, kind, old_amount, new_amount, currency, changed_at)
    SELECT item_id, id, 'price_down', 20, 15, 'USD', now() FROM offers WHERE id % 5 = 0
"""
_SNAPSHOTS = f"""
    INSERT INTO price_snapshots
        (offer_id, checked_at, amount, currency, starting_at, method, evidence)
    SELECT 1 + n % {ITEMS}, now() + n / {ITEMS} * interval '1 day', 19.99, 'USD', false,
        'json_ld', 'price: 19.99'
    FROM generate_series(1, :count) n
"""


def _stopped_links(conn: sa.Connection) -> object:
    found = link_outcomes()
    stopped = found.c.outcome.not_in([Outcome.PRICED, Outcome.IN_PROGRESS])
    return conn.execute(sa.select(found).where(stopped).order_by(found.c.link_id).limit(50)).all()


def _median_ms(db: Database, query: Callable[[sa.Connection], object]) -> float:
    """CPU time, ours and Postgres's, since wall time also counts what else the machine does."""
    secs = []
    with db.begin() as conn:
        conn.execute(sa.text("SET LOCAL max_parallel_workers_per_gather = 0"))
        server = psutil.Process(conn.scalar(sa.select(sa.func.pg_backend_pid())))
        for _ in range(9):
            before = sum(server.cpu_times()[:2])
            with measure() as cost:
                query(conn)
            secs.append(cost.cpu_secs + sum(server.cpu_times()[:2]) - before)
    return statistics.median(secs) * 1000


def _export(file_format: ExportFormat) -> Cost:
    settings = load_settings()
    with closing(open_database(settings)) as db, measure() as cost:
        for _ in stream_export(db, settings, ExportKind.HISTORY, file_format):
            pass
    return cost


def main(snapshots: Annotated[list[int] | None, typer.Argument()] = None) -> None:
    """SNAPSHOTS are the lengths of history to export, shortest first."""
    with scratch_database() as (settings, db):
        with db.begin() as conn:
            for statement in [*_ROWS.split(";"), "ANALYZE"]:
                conn.execute(sa.text(statement))
        print(f"{LINKS:,} links, {COMPANIES:,} companies, {ITEMS:,} items")
        queries = {"funnel": funnel, "50 stopped links": _stopped_links}
        for name, query in queries.items():
            print(f"{name}: {_median_ms(db, query):.0f} CPU ms (target: under {TARGET_MS})")

        db.transact(lambda conn: conn.execute(sa.text(_CHANGES)))
        with measure() as cost:
            enqueue_due(db, settings)
        print(f"{ITEMS // 5:,} new changes held against the alert rules: {cost.wall_secs:.1f} s")

        stored = 0
        for count in snapshots or [15_000, 75_000]:
            with db.begin() as conn:
                conn.execute(sa.text(_SNAPSHOTS), {"count": count - stored})
                conn.execute(sa.text("ANALYZE price_snapshots"))
            stored = count
            for file_format in ExportFormat:
                # A fresh process each, since peak memory never falls.
                with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
                    cost = pool.submit(_export, file_format).result()
                print(
                    f"history, {count:,} rows, {file_format}: {cost.cpu_secs:.1f} CPU s, "
                    f"peak {cost.peak_mb:.0f} MB (target: flat)"
                )


if __name__ == "__main__":
    typer.run(main)
