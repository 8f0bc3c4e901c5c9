"""What a light worker does: one stage's function, as its asset would call it."""

import os
import shutil
import sys
from collections import Counter
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from random import Random

import sqlalchemy as sa

from benchmarks.faults.story import CORRECTED_NAMES_END
from pipeline_defs.catalog.curation.stage import curate_pages
from pipeline_defs.catalog.discovery.stages import discover_sitemaps, import_sitemaps
from pipeline_defs.clients.gemini.client import GeminiClient
from pipeline_defs.clients.places import PlacesClient
from pipeline_defs.clients.sheets.client import SheetsClient
from pipeline_defs.clients.sheets.google_api import RequestPolicy
from pipeline_defs.clients.web.client import WebClient
from pipeline_defs.clients.wikidata import WikidataClient
from pipeline_defs.companies.deep_scan import scan_companies
from pipeline_defs.companies.domain_scan import scan_domains
from pipeline_defs.companies.resolution import resolve_companies
from pipeline_defs.config.settings import Settings
from pipeline_defs.config.stages import Stage
from pipeline_defs.db.database import open_database
from pipeline_defs.intake.entries import queue_links, store_links
from pipeline_defs.intake.raw_rows import read_sheets
from pipeline_defs.intake.sources import all_sources, months_to_read
from pipeline_defs.reporting.alerts.sending import send_alerts
from pipeline_defs.reporting.briefs.stage import write_briefs
from pipeline_defs.runtime.errors import InputError
from pipeline_defs.runtime.logs import configure_logging
from pipeline_defs.tracking.history.corrections import (
    fix_offer,
    ignore_offer,
    join_offers,
    mark_wrong,
    undo,
)
from pipeline_defs.tracking.history.records import OfferFields
from pipeline_defs.tracking.model.stage import read_with_model
from pipeline_defs.tracking.price_check import check_prices
from pipeline_defs.tracking.screenshots import take_screenshots
from pipeline_defs.work.worker import Worker

# These have no queue, and so are no Stage.
INTAKE = "intake"
CORRECTIONS = "corrections"
STAGES = tuple(Stage)
# A correction queues a check. Made before the day's round, it adds no snapshot to the truth.
STEPS = (CORRECTIONS, INTAKE, *STAGES)

_PATIENCE_SECS = 2
_NOT_CORRECTED_TODAY = sa.text("""
    SELECT array_agg(offers.id ORDER BY offers.id), max(latest_snapshot_id)
    FROM offers JOIN tracked_items item ON item.id = item_id JOIN companies USING (domain_id)
    WHERE companies.name < :end AND item.id NOT IN (
        SELECT item_id FROM corrections WHERE made_at > now() - interval '1 day'
    )
    GROUP BY item.id
""")

# Exit codes.
LOST_DATABASE = 10
REFUSED_LATE_RESULT = 11


def work(step: str, settings: Settings, name: str, log: Path) -> None:
    with log.open("a") as file:
        os.dup2(file.fileno(), sys.stderr.fileno())
    configure_logging(settings.log_format, settings.secrets())
    # A robots.txt that failed is remembered for a second, which the first retry must outlast.
    backoff_secs = 2 if step in (Stage.DOMAIN, Stage.DOMAIN_SITEMAP) else 0.05
    try:
        with closing(open_database(settings)) as db:
            counts = _call(step, Worker(db, settings, name, _PATIENCE_SECS, backoff_secs))
    # The second is what opening the database raises. Dagster would start the step again.
    except (sa.exc.OperationalError, InputError) as error:
        print(error, file=sys.stderr)
        sys.exit(LOST_DATABASE)
    sys.exit(REFUSED_LATE_RESULT if counts["lease_lost"] else 0)


def _call(step: str, worker: Worker) -> Counter[str]:
    settings, db = worker.settings, worker.db
    web, gemini = WebClient(settings, db), GeminiClient(settings, db)
    return {
        CORRECTIONS: lambda: _correct_and_undo(worker),
        INTAKE: lambda: _ingest(worker),
        Stage.COMPANY: lambda: resolve_companies(worker),
        Stage.DEEP_SCAN: lambda: scan_companies(
            worker, web, WikidataClient(settings, db), PlacesClient(settings, db), gemini
        ),
        Stage.DOMAIN: lambda: scan_domains(worker, web),
        Stage.DOMAIN_SITEMAP: lambda: discover_sitemaps(worker, web),
        Stage.SITEMAP_IMPORT: lambda: import_sitemaps(worker, web),
        Stage.PAGE_CURATION: lambda: curate_pages(worker, web),
        Stage.PRICE_CHECK: lambda: check_prices(worker, web),
        Stage.MODEL_READ: lambda: read_with_model(worker, gemini),
        Stage.ALERT: lambda: send_alerts(worker),
        Stage.BRIEF: lambda: write_briefs(worker, gemini),
        Stage.SCREENSHOT: lambda: take_screenshots(_without_browser(worker), web),
    }[step]()


def _without_browser(worker: Worker) -> Worker:
    """The work is claimed and ended as ever, but its browser exits at once."""
    settings = worker.settings.model_copy(update={"browser": Path(shutil.which("false"))})
    return replace(worker, settings=settings)


def _correct_and_undo(worker: Worker) -> Counter[str]:
    """Each correction and each undo has its own transaction, as on the dashboard."""
    db, random = worker.db, Random(worker.run_id)
    with db.begin() as conn:
        pages = conn.execute(_NOT_CORRECTED_TODAY, {"end": CORRECTED_NAMES_END}).all()
    for (offer, *others), snapshot in pages:
        ways = [
            (ignore_offer, offer),
            (fix_offer, offer, OfferFields(name="Renamed")),
        ]
        # A mark on a page of rates would drop its recipe, which the truth does not follow.
        ways.append((join_offers, offer, *others) if others else (mark_wrong, snapshot))
        db.transact(*random.choice(ways), db.now())
    with db.begin() as conn:
        standing = conn.scalars(sa.text("SELECT id FROM corrections WHERE undone_at IS NULL")).all()
    for correction_id in standing:
        db.transact(undo, correction_id, db.now())
    return Counter(undone=len(standing))


def _ingest(worker: Worker) -> Counter[str]:
    db, settings = worker.db, worker.settings
    months = months_to_read(db, settings, all_sources(db, settings))
    read_sheets(db, settings, SheetsClient(settings, RequestPolicy(sleep=lambda _: None)), months)
    store_links(db, months)
    return queue_links(db)
