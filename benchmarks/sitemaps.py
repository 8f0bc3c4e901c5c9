"""Reading and storing 500,000 URLs, beside ultimate-sitemap-parser.

Each contender runs in a fresh process, against the same ten gzip files on loopback. Times are
CPU seconds after imports, and storing includes the CPU of the Postgres server.
"""

import asyncio
import gzip
import sys
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

import sqlalchemy as sa

from benchmarks.harness import measure, scratch_database
from benchmarks.processes import apart, measure_with_postgres
from pipeline_defs.catalog.controls import track_url
from pipeline_defs.catalog.curation.stage import curate_pages
from pipeline_defs.catalog.discovery.sitemap_parser import parse_sitemap
from pipeline_defs.catalog.discovery.stages import discover_sitemaps, import_sitemaps
from pipeline_defs.clients.web.client import WebClient
from pipeline_defs.clients.web.response import SITEMAP_LIMITS
from pipeline_defs.config.settings import load_settings
from pipeline_defs.config.stages import Stage
from pipeline_defs.db.database import Database, open_database
from pipeline_defs.work.queue import enqueue
from pipeline_defs.work.worker import Worker
from testkit.stand_ins.sites import Site

FILES = 10
URLS_A_FILE = 50_000
URLS = FILES * URLS_A_FILE
ROW_VERSIONS = "SELECT count(*), sum(hashtext(xmin::text || ctid::text)) FROM pages"


@dataclass(frozen=True)
class Figures:
    cpu_secs: float
    wall_secs: float
    peak_mb: float


def publish(site: Site, day: int) -> None:
    """The same URLs each day, but with new dates, so that no file is the same."""
    for file in range(FILES):
        entries = "".join(
            f"<url><loc>{site.origin}/products/linen-shirt-in-slate-{file}-{number}</loc>"
            f"<lastmod>2026-08-{day:02}T10:{number % 60:02}:00+00:00</lastmod>"
            "<changefreq>daily</changefreq><priority>0.8</priority></url>\n"
            for number in range(URLS_A_FILE)
        )
        text = (
            '<?xml version="1.0" encoding="UTF-8"?>\n'
            f'<urlset xmlns="http://www.sitemaps.org/schemas/sitemap/0.9">\n{entries}</urlset>'
        )
        site.page(
            f"/{file}.xml.gz", gzip.compress(text.encode(), 6), content_type="application/gzip"
        )
    site.robots(f"Sitemap: {site.index(*(f'/{file}.xml.gz' for file in range(FILES)))}")


def peer_reads(home: str) -> Figures:
    from usp.tree import sitemap_tree_for_homepage

    def read() -> None:
        tree = sitemap_tree_for_homepage(home, use_known_paths=False)
        assert sum(1 for _ in tree.all_pages()) == URLS

    return measured(read)


def we_read(home: str) -> Figures:
    async def read() -> None:
        async with WebClient(load_settings(), None) as web:
            files, count = list((await web.robots(home)).sitemaps), 0
            while files:
                response = await web.get(files.pop(), limits=SITEMAP_LIMITS)
                listing = parse_sitemap(response.body, response.url)
                files += listing.sitemaps
                count += len(listing.urls)
        assert count == URLS

    return measured(lambda: asyncio.run(read()))


def we_run(stages: tuple[Callable[[Worker, WebClient], object], ...], day: int) -> Figures:
    settings = load_settings()
    now = datetime(2026, 8, 1, tzinfo=UTC) + timedelta(days=day)
    with closing(open_database(settings, lambda: now)) as db:
        worker, web = Worker(db, settings), WebClient(settings, db)
        with measure_with_postgres(db) as cost:
            for stage in stages:
                stage(worker, web)
        return Figures(cost.total_secs, cost.wall_secs, cost.peak_mb)


def measured(work: Callable[[], object]) -> Figures:
    with measure() as cost:
        work()
    return Figures(cost.cpu_secs, cost.wall_secs, cost.peak_mb)


def row_versions(db: Database) -> tuple[int, int]:
    with db.begin() as conn:
        count, checksum = conn.execute(sa.text(ROW_VERSIONS)).one()
    return count, checksum


def main() -> int:
    reading = (discover_sitemaps, import_sitemaps)
    with Site() as site, scratch_database() as (_, db):
        publish(site, day=1)
        with db.begin() as conn:
            enqueue(conn, Stage.DOMAIN_SITEMAP, track_url(conn, site.url(), db.now()).domain_id)
        peer = apart(peer_reads, site.url())
        read = apart(we_read, site.url())
        stored = apart(we_run, reading, 1)
        curated = apart(we_run, (curate_pages,), 1)
        before = row_versions(db)
        publish(site, day=2)
        site.requests.clear()
        reloaded = apart(we_run, reading, 2)
        curated_again = apart(we_run, (curate_pages,), 2)
        assert site.hits("/9.xml.gz") == 1
        is_untouched = row_versions(db) == before and before[0] == URLS

    table = {
        "ultimate-sitemap-parser, reading": peer,
        "Pricetrail, reading": read,
        "Pricetrail, reading and storing": stored,
        "Pricetrail, unchanged reload": reloaded,
        "Pricetrail, first curation": curated,
        "Pricetrail, next day's curation": curated_again,
    }
    print(f"{f'{URLS:,} URLs':36}{'CPU s':>8}{'wall s':>8}{'peak MB':>9}")
    for name, figures in table.items():
        print(f"{name:36}{figures.cpu_secs:8.2f}{figures.wall_secs:8.2f}{figures.peak_mb:9.0f}")
    speed_up, share = peer.cpu_secs / read.cpu_secs, stored.cpu_secs / peer.cpu_secs
    peak_mb = max(figures.peak_mb for figures in table.values() if figures is not peer)
    targets = {
        f"Reading is {speed_up:.1f} times as fast (target: 4)": speed_up >= 4,
        f"Reading and storing take {share:.2f} of its time (target: 1)": share <= 1,
        f"Peak memory is {peak_mb:.0f} MB (target: under 300)": peak_mb < 300,
        "An unchanged reload rewrites no page row": is_untouched,
    }
    for claim, is_met in targets.items():
        print(f"{'met' if is_met else 'MISSED':8}{claim}")
    return 0 if all(targets.values()) else 1


if __name__ == "__main__":
    sys.exit(main())
