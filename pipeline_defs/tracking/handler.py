"""Stores finished checks in bulk, schedules their retries, and counts them in their rounds."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import sqlalchemy as sa

from pipeline_defs.clients.gemini.client import why_model_is_off
from pipeline_defs.config.stages import Stage
from pipeline_defs.db import bulk
from pipeline_defs.db.tables.catalog import CheckOutcome, tracked_items
from pipeline_defs.links.sites import site_of
from pipeline_defs.tracking import retries, rounds
from pipeline_defs.tracking.checks import SUCCESSES, Check
from pipeline_defs.tracking.pages import TrackedPage, load_pages
from pipeline_defs.tracking.recording import record
from pipeline_defs.tracking.retries import DeferredRetry
from pipeline_defs.tracking.screenshots import request_screenshots
from pipeline_defs.work.daily import latest_tick
from pipeline_defs.work.handler import Done, Handler, Store, Subject
from pipeline_defs.work.queue import enqueue
from pipeline_defs.work.worker import Worker

# A confirming check comes after this many first backoffs: 10 s, which a run still waits for.
_BACKOFFS_BEFORE_RECHECK = 5


@dataclass(frozen=True, slots=True)
class _PendingWrite:
    """A `Store` for one check, which `store_all` can write together with others."""

    check: Check
    # Runs only if the check is stored.
    follow_up: Store | None
    retry: DeferredRetry | None
    write: Callable[[sa.Connection, Sequence["_PendingWrite"]], None]

    def __call__(self, conn: sa.Connection) -> None:
        self.write(conn, [self])


class CheckHandler(Handler[Subject]):
    """The base of the PRICE_CHECK and MODEL_READ stages, either of which can end a check."""

    def __init__(self, worker: Worker) -> None:
        self.db = worker.db
        self.settings = worker.settings
        self._recheck_secs = _BACKOFFS_BEFORE_RECHECK * worker.first_backoff_secs
        # Added to the reason of a doubtful page that the model cannot be asked about.
        self.why_no_model = why_model_is_off(self.settings) or ""

    def load_active(self, conn: sa.Connection, keys: Sequence[int]) -> dict[int, TrackedPage]:
        """The pages that are still tracked. The others are taken out of their rounds."""
        bulk.use_indexes(conn)
        pages = load_pages(conn, keys)
        rounds.count(conn, {key: None for key in keys if key not in pages}, self.db.now())
        return pages

    def done(
        self, check: Check, follow_up: Store | None = None, retry: DeferredRetry | None = None
    ) -> Done:
        is_failure = not (check.outcome in SUCCESSES or check.is_waiting)
        return Done(
            check.outcome.value, _PendingWrite(check, follow_up, retry, self._write), is_failure
        )

    def store_all(self, conn: sa.Connection, stores: Sequence[Store]) -> None:
        self._write(conn, [store for store in stores if isinstance(store, _PendingWrite)])
        super().store_all(conn, [store for store in stores if not isinstance(store, _PendingWrite)])

    def give_up(self, conn: sa.Connection, key: int, error: str) -> None:
        now, reason = self.db.now(), f"{rounds.DEAD_REASON} The last error: {error}"
        conn.execute(
            tracked_items.update()
            .where(tracked_items.c.id == key)
            .values(outcome=CheckOutcome.FAILED, reason=reason, last_checked_at=now)
        )
        rounds.count(conn, {key: False}, now)

    def _write(self, conn: sa.Connection, results: Sequence[_PendingWrite]) -> None:
        bulk.use_indexes(conn)
        stored = {check.page.id: check for check in record(conn, [each.check for each in results])}
        for result in results:
            page = result.check.page
            if page.id not in stored:
                # The page was written meanwhile. A model's answer is then merely out of date.
                if self.stage is Stage.PRICE_CHECK:
                    self._check_again(conn, page, 0)
                continue
            if page.state.is_rechecking and not result.check.is_waiting:
                self._check_again(conn, page, self._recheck_secs)
            if result.follow_up:
                result.follow_up(conn)
        self.note_stored(conn, list(stored.values()))
        if self.settings.screenshots:
            request_screenshots(conn, list(stored.values()))
        ended = [
            each for each in results if each.check.page.id in stored and not each.check.is_waiting
        ]
        self._finish(conn, ended)

    def note_stored(self, conn: sa.Connection, checks: Sequence[Check]) -> None:
        """Writes whatever else follows from a group of checks."""

    def _finish(self, conn: sa.Connection, results: Sequence[_PendingWrite]) -> None:
        """Schedules or cancels the checks' retries, and counts them in their rounds."""
        now = self.db.now()
        tick = latest_tick(self.settings, now)
        retries.cancel(conn, [each.check.page.id for each in results if not each.retry])
        for each in results:
            if each.retry:
                retries.schedule(conn, each.check.page.id, each.retry, tick, now)
        checks = [each.check for each in results]
        fresh = {c.page.id: c.outcome in SUCCESSES for c in checks if c.checked_at >= tick}
        late = {c.page.id: c.outcome in SUCCESSES for c in checks if c.checked_at < tick}
        rounds.count(conn, fresh, now)
        rounds.count_late(conn, late, tick, now)

    def _check_again(self, conn: sa.Connection, page: TrackedPage, delay_secs: float) -> None:
        enqueue(conn, Stage.PRICE_CHECK, page.id, lane=site_of(page.url), delay_secs=delay_secs)
