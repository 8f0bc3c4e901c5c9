"""How long a large CSV file takes from disk to queued links, and how that grows with its size."""

import csv
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from multiprocessing import get_context
from pathlib import Path

import psutil
import sqlalchemy as sa

from benchmarks.harness import Cost, measure, scratch_database
from pipeline_defs.clients.sheets.client import SheetsClient
from pipeline_defs.config.settings import Settings
from pipeline_defs.db.database import Database
from pipeline_defs.intake.entries import queue_links, store_links
from pipeline_defs.intake.raw_rows import read_sheets
from pipeline_defs.intake.sources import check_sheets, months_to_read

SMALL, LARGE = 10_000, 100_000
TARGET_SECS, TARGET_MB, TARGET_RATIO = 15, 400, 12

_FORMS = (
    "https://www.linkedin.com/jobs/view/{id}/?refId=Zm9v%3D%3D&trackingId=YmFy%3D%3D&trk=search",
    "https://de.linkedin.com/jobs/view/data-engineer-at-firm-{firm}-{id}?position=3&pageNum=0",
    "https://www.linkedin.com/jobs/search/?currentJobId={id}&keywords=pricing",
    "See linkedin.com/posts/firm-{firm}_we-are-hiring-activity-730001112{id}-Ab1c, from Monday",
)


@dataclass(frozen=True)
class Result:
    cost: Cost
    postgres_cpu_secs: float
    queued: int

    @property
    def cpu_secs(self) -> float:
        return self.cost.cpu_secs + self.postgres_cpu_secs


def rows(count: int) -> Iterator[list[str]]:
    """Every row has a link of its own, and every five rows a company of their own."""
    yield ["Date", "Company", "Website", "Title", "Link", "Notes"]
    for number in range(count):
        firm = number // 5
        link = _FORMS[number % len(_FORMS)].format(id=4_000_000_000 + number, firm=firm)
        website = f"https://www.firm-{firm}.example"
        yield ["2026-08-03", f"Firm {firm} GmbH", website, "Data engineer", link, "Remote, senior"]


def postgres_cpu_secs(db: Database) -> float:
    """Of the server process behind the one connection that ingesting uses."""
    with db.begin() as conn:
        times = psutil.Process(conn.scalar(sa.select(sa.func.pg_backend_pid()))).cpu_times()
    return times.user + times.system


def ingest(db: Database, settings: Settings, path: str) -> Result:
    before = postgres_cpu_secs(db)
    with measure() as cost:
        months = months_to_read(db, settings, check_sheets(settings, [path]))
        read_sheets(db, settings, SheetsClient(settings), months, urls=[path])
        store_links(db, months)
        queued = queue_links(db)["queued"]
    return Result(cost, postgres_cpu_secs(db) - before, queued)


def first_and_second_read(count: int) -> tuple[Result, Result]:
    with scratch_database() as (settings, db):
        with Path("leads.csv").open("w", newline="") as file:
            csv.writer(file).writerows(rows(count))
        first, second = ingest(db, settings, "leads.csv"), ingest(db, settings, "leads.csv")
    if (first.queued, second.queued) != (count, 0):
        raise SystemExit(f"{count} rows queued {first.queued} links, then {second.queued} more.")
    return first, second


def main() -> None:
    firsts = {}
    for count in (SMALL, LARGE):
        # A process each, so that peak memory is that size's own.
        with ProcessPoolExecutor(1, get_context("spawn")) as pool:
            firsts[count], again = pool.submit(first_and_second_read, count).result()
        for label, result in (("first read", firsts[count]), ("read again", again)):
            print(
                f"{count:>7,} rows, {label}: {result.cost.wall_secs:.1f} s wall, "
                f"{result.cpu_secs:.1f} s CPU ({result.postgres_cpu_secs:.1f} s in Postgres), "
                f"{result.cost.peak_mb:.0f} MB"
            )
    ratio = firsts[LARGE].cpu_secs / firsts[SMALL].cpu_secs
    print(f"{LARGE:,} rows cost {ratio:.1f} times the CPU of {SMALL:,}")
    print(f"Targets: {TARGET_SECS} s, {TARGET_MB} MB, {TARGET_RATIO} times")


if __name__ == "__main__":
    main()
