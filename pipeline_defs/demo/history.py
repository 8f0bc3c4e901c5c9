"""Runs the real pipeline over past days of the sample sites, so that the demo has a history."""

import socket
from collections.abc import Collection, Iterator, Mapping
from contextlib import closing, contextmanager
from datetime import UTC, date, datetime, time, timedelta
from http import HTTPStatus

import sqlalchemy as sa
from pydantic import SecretStr

from pipeline_defs.catalog.curation.stage import curate_pages
from pipeline_defs.catalog.discovery.stages import discover_sitemaps, import_sitemaps
from pipeline_defs.clients.gemini.client import GeminiClient
from pipeline_defs.clients.places import PlacesClient
from pipeline_defs.clients.sheets.client import SheetsClient
from pipeline_defs.clients.web.client import WebClient
from pipeline_defs.clients.wikidata import WikidataClient
from pipeline_defs.companies.deep_scan import scan_companies
from pipeline_defs.companies.domain_scan import scan_domains
from pipeline_defs.companies.resolution import resolve_companies
from pipeline_defs.config.settings import Settings
from pipeline_defs.db.database import Database, open_database
from pipeline_defs.db.tables.companies import companies
from pipeline_defs.db.tables.tracking import scheduler_runs
from pipeline_defs.demo.pages import NAMES, SampleReply, SampleSite
from pipeline_defs.demo.sites import (
    HOST,
    answer,
    clear_sample_data,
    serve_sites,
    serving,
    workbook_path,
)
from pipeline_defs.demo.workbook import days_with_new_rows, write_workbook
from pipeline_defs.intake.entries import queue_links, store_links
from pipeline_defs.intake.raw_rows import read_sheets
from pipeline_defs.intake.sources import check_sheets, months_to_read, remember_sources
from pipeline_defs.reporting.alerts.sending import send_alerts
from pipeline_defs.reporting.briefs.stage import write_briefs
from pipeline_defs.runtime.clock import Clock, SteppedClock, system_clock
from pipeline_defs.runtime.errors import InputError
from pipeline_defs.runtime.logs import get_logger
from pipeline_defs.tracking.price_check import check_prices
from pipeline_defs.tracking.rounds import start_round
from pipeline_defs.work.daily import latest_tick
from pipeline_defs.work.worker import Worker

log = get_logger(__name__)


def play_history(
    settings: Settings,
    days: int = 30,
    clock: Clock = system_clock,
    sites: Collection[SampleSite] = tuple(SampleSite),
) -> int:
    """Runs each of the last `days` days, today included, that has not been run. Counts them."""
    if not settings.demo:
        raise InputError("Sample history is played only into the demo's database. Add --demo.")
    now = clock()
    stepped = SteppedClock(now)
    with (
        serve_sites(settings, clock) as origins,
        _proxy_as_of(origins, stepped) as proxy,
        closing(open_database(settings, stepped)) as db,
    ):
        unplayed = _days_to_play(db, [now.date() - timedelta(back) for back in range(days)][::-1])
        if not unplayed:
            return 0
        log.info("playing the sample sites' history", days=len(unplayed))
        worker = Worker(db, settings.model_copy(update={"proxy": proxy}), first_backoff_secs=0)
        listed = {site: origins[site] for site in sites}
        for day in unplayed:
            tick = latest_tick(settings, datetime.combine(day, time.max, UTC))
            stepped.now = min(tick, now)
            if now < tick:  # Nothing is due yet, so this is as if someone pressed Run Now.
                start_round(db, settings)
            if day == unplayed[0] or day in days_with_new_rows(now.date()):
                write_workbook(workbook_path(settings), listed, now.date(), as_of=day)
                ingest(db, settings, str(workbook_path(settings)))
                run_stages(worker)
            else:  # Reading the sitemaps on every day too would double the wait.
                check_prices(worker, WebClient(worker.settings, db))
                send_alerts(worker)
        db.transact(_mark_own_company)
    return len(unplayed)


def ingest(db: Database, settings: Settings, sheet: str) -> None:
    """Reads a sheet and queues its rows, as the `sheet_ingest` job does."""
    sources = check_sheets(settings, [sheet])
    remember_sources(db, sources)
    months = months_to_read(db, settings, sources)
    read_sheets(db, settings, SheetsClient(settings), months)
    store_links(db, months)
    queue_links(db)


def run_stages(worker: Worker) -> None:
    """Does whatever is due, as the sensors would."""
    settings, db = worker.settings, worker.db
    web, gemini = WebClient(settings, db), GeminiClient(settings, db)
    resolve_companies(worker)
    scan_companies(worker, web, WikidataClient(settings, db), PlacesClient(settings, db), gemini)
    for stage in (scan_domains, discover_sitemaps, import_sitemaps, curate_pages, check_prices):
        stage(worker, web)
    send_alerts(worker)
    write_briefs(worker, gemini)


def _mark_own_company(conn: sa.Connection) -> None:
    """Marks a company as our own on the Compare page, unless the user has marked one."""
    ours = companies.update().filter_by(name=NAMES[SampleSite.SOFTWARE]).values(is_own=True)
    if not conn.scalar(sa.select(sa.exists().where(companies.c.is_own))):
        conn.execute(ours)


def _days_to_play(db: Database, days: list[date]) -> list[date]:
    """The days after the last one checked. Days can only be added at the end of a history.

    So if `run --demo` has checked a recent day and few earlier ones, the data is cleared first.
    """
    with db.begin() as conn:
        checked = set(conn.scalars(sa.select(sa.cast(scheduler_runs.c.started_at, sa.Date))))
    last = max(checked, default=date.min)
    blank = [day for day in days if day < last and day not in checked]
    if not checked or len(blank) > len(days) / 2:
        clear_sample_data(db)
        return days
    return [day for day in days if day > last]


@contextmanager
def _proxy_as_of(origins: Mapping[SampleSite, str], clock: Clock) -> Iterator[SecretStr]:
    """A proxy that answers for the sites as of the clock's date.

    Their own ports must show today, since another demo process may be checking them.
    """

    def as_it_was(url: str) -> SampleReply:
        for site, origin in origins.items():
            if url.startswith(f"{origin}/"):
                return answer(site, origin, clock, url)
        return SampleReply("This is not a sample site.", "text/plain", HTTPStatus.NOT_FOUND)

    with socket.create_server((HOST, 0)) as listener, serving(listener, as_it_was):
        yield SecretStr(f"http://{HOST}:{listener.getsockname()[1]}")
