"""The checks that `pricetrail doctor` makes. An optional service that is off passes."""

import asyncio
from collections.abc import Iterator, Sequence
from contextlib import closing

from pipeline_defs.clients.browser.chromium import (
    BrowserUnavailableError,
    find_chromium,
    started_chromium,
)
from pipeline_defs.clients.notify import NotifyError, list_channels
from pipeline_defs.clients.sheets.client import SheetsClient
from pipeline_defs.clients.sheets.grid import SheetError
from pipeline_defs.clients.sheets.locations import UPLOAD
from pipeline_defs.config.settings import Settings
from pipeline_defs.db.database import Database, open_database
from pipeline_defs.intake.config import Source, configured_sources
from pipeline_defs.intake.sources import all_sources, cannot_read
from pipeline_defs.runtime.errors import PricetrailError
from pipeline_defs.upkeep.health import Finding, check_database, check_disk, check_model_key
from pipeline_defs.upkeep.scheduler import Scheduler, SchedulerState, was_ever_started
from pipeline_defs.work.queue import backlogs


class Caution(Finding):
    """A warning that does not fail the command, such as no scheduler before the first `up`."""


def diagnose(settings: Settings) -> Iterator[Finding]:
    yield Finding("settings", True, "Each has a valid form.")
    try:
        sources = configured_sources(settings)
    except PricetrailError as error:
        yield Finding("sources", False, str(error))
        sources = None
    try:
        with closing(open_database(settings)) as db:
            yield from (check_database(db), _scheduler(settings, db), _queue(db))
            sources = None if sources is None else all_sources(db, settings)
    except PricetrailError as error:
        yield Finding("database", False, str(error))
    if sources is not None:
        yield from _sources(settings, sources)
    yield from (check_model_key(settings), _places(settings), asyncio.run(_browser(settings)))
    yield from (_notifications(settings), check_disk(settings))


def _scheduler(settings: Settings, db: Database) -> Finding:
    status = Scheduler(settings, db).status(ask_dagster=False)
    message = " ".join([f"It is {status.state}.", *status.problems])
    if status.state is not SchedulerState.DOWN:
        return Finding("scheduler", True, message)
    if not db.transact(was_ever_started):
        return Caution("scheduler", True, message)
    without = "If you use only `pricetrail run`, set SCHEDULER_ENABLED=false."
    return Finding("scheduler", False, f"{message} {without}")


def _queue(db: Database) -> Finding:
    if dead := sum(backlog.dead for backlog in db.transact(backlogs).values()):
        return Finding("queue", False, f"Dead work: {dead:,}. `pricetrail retry` tries it again.")
    return Finding("queue", True, "No work is dead.")


def _sources(settings: Settings, sources: Sequence[Source]) -> Iterator[Finding]:
    if not sources:
        yield Finding("sources", True, "None yet. Run `pricetrail run SHEET` to add one.")
    client = SheetsClient(settings)
    for source in sources:
        try:
            if not source.location.startswith(UPLOAD):  # It was opened when it was stored.
                client.open(source.location)
            yield Finding("source", True, f"{source.label} opens.")
        except SheetError as error:
            yield Finding("source", False, cannot_read(source, error))


def _places(settings: Settings) -> Finding:
    if settings.google_maps_api_key is None:
        return Finding("places", True, "Off. GOOGLE_MAPS_API_KEY adds a way to find websites.")
    return Finding("places", True, "The key is set. It was not tried, since a search is billed.")


async def _browser(settings: Settings) -> Finding:
    try:
        async with started_chromium(settings):
            sandbox = "in its sandbox" if settings.browser_sandbox else "without a sandbox"
            return Finding("browser", True, f"{find_chromium(settings)} starts, {sandbox}.")
    except BrowserUnavailableError as error:
        message = f"Off, so prices that only scripts show are not read. {error}"
        return Finding("browser", settings.browser is None, message)


def _notifications(settings: Settings) -> Finding:
    targets = list_channels(settings)
    if not targets:
        return Finding("notifications", True, "Off. PRICETRAIL_NOTIFY_URLS turns alerts on.")
    try:
        for target in targets:
            target.check()
    except NotifyError as error:
        return Finding("notifications", False, str(error))
    return Finding("notifications", True, "Apprise understands each URL. Nothing was sent.")
