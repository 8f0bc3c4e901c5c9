"""What the two stages that end a check share: how its result is stored and counted."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import sqlalchemy as sa

from pipeline_defs.clients.gemini.client import why_model_is_off
from pipeline_defs.config.stages import Stage
from pipeline_defs.db.tables.catalog import CheckOutcome, tracked_items
from pipeline_defs.links.sites import site_of
from pipeline_defs.tracking import retries, rounds
from pipeline_defs.tracking.checks import SUCCESSES, Check
from pipeline_defs.tracking.pages import TrackedPage, load_pages
from pipeline_defs.tracking.recording import record
from pipeline_defs.tracking.retries import Later
from pipeline_defs.tracking.screenshots import request_screenshots
from pipeline_defs.work.daily import latest_tick
from pipeline_defs.work.handler import Done, Handler, Store, Subject
from pipeline_defs.work.queue import enqueue
from pipeline_defs.work.worker import Worker

# A confirming check comes this many first back-offs later: 10 s, well within a run's patience.
_BACKOFFS_BEFORE_RECHECK = 5


@dataclass(frozen=True, slots=True)
class _Result:
    """A store that can be written together with others of its kind."""

    check: Check
    # Runs only if the check is stored.
    sequel: Store | None
    later: Later | None
    write: Callable[[sa.Connection, Sequence["_Result"]], None]

    def __call__(self, conn: sa.Connection) -> None:
        self.write(conn, [self])


class CheckHandler(Handler[Subject]):
    def __init__(self, worker: Worker) -> None:
        self.db = worker.db
        self.settings = worker.settings
        self._recheck_secs = _BACKOFFS_BEFORE_RECHECK * worker.first_backoff_secs
        # Said of a doubtful page that the model cannot be asked about.
        self.advice = why_model_is_off(self.settings) or ""

    def load_active(self, conn: sa.Connection, keys: Sequence[int]) -> dict[int, TrackedPage]:
        """The pages that are still tracked. No round waits for the others."""
        pages = load_pages(conn, keys)
        rounds.count(conn, {key: None for key in keys if key not in pages}, self.db.now())
        return pages

    def done(self, check: Check, sequel: Store | None = None, later: Later | None = None) -> Done:
        is_failure = not (check.outcome in SUCCESSES or check.is_waiting)
        return Done(check.outcome.value, _Result(check, sequel, later, self._write), is_failure)

    def store_all(self, conn: sa.Connection, stores: Sequence[Store]) -> None:
        self._write(conn, [store for store in stores if isinstance(store, _Result)])
        super().store_all(conn, [store for store in stores if not isinstance(store, _Result)])

    def give_up(self, conn: sa.Connection, key: int, error: str) -> None:
        now, reason = self.db.now(), f"{rounds.DEAD_REASON} The last error: {error}"
        conn.execute(
            tracked_items.update()
            .where(tracked_items.c.id == key)
            .values(outcome=CheckOutcome.FAILED, reason=reason, last_checked_at=now)
        )
        rounds.count(conn, {key: False}, now)

    def _write(self, conn: sa.Connection, results: Sequence[_Result]) -> None:
        stored = {check.page.id: check for check in record(conn, [each.check for each in results])}
        for result in results:
            page = result.check.page
            if page.id not in stored:
                # An overtaken answer of the model's needs no repeat: what overtook it is newer.
                if self.stage is Stage.PRICE_CHECK:
                    self._check_again(conn, page, 0)
                continue
            if page.state.is_rechecking and not result.check.is_waiting:
                self._check_again(conn, page, self._recheck_secs)
            if result.sequel:
                result.sequel(conn)
        self.note_stored(conn, list(stored.values()))
        if self.settings.screenshots:
            request_screenshots(conn, list(stored.values()))
        ended = [
            each for each in results if each.check.page.id in stored and not each.check.is_waiting
        ]
        self._plan_retries(conn, ended)
        self._count(conn, [check for check in stored.values() if not check.is_waiting])

    def note_stored(self, conn: sa.Connection, checks: Sequence[Check]) -> None:
        """Writes whatever else follows from a group of checks."""

    def _plan_retries(self, conn: sa.Connection, results: Sequence[_Result]) -> None:
        now = self.db.now()
        retries.cancel(conn, [each.check.page.id for each in results if not each.later])
        for each in results:
            if each.later:
                tick = latest_tick(self.settings, now)
                retries.schedule(conn, each.check.page.id, each.later, tick, now)

    def _count(self, conn: sa.Connection, checks: Sequence[Check]) -> None:
        now = self.db.now()
        tick = latest_tick(self.settings, now)
        fresh = {c.page.id: c.outcome in SUCCESSES for c in checks if c.checked_at >= tick}
        late = {c.page.id: c.outcome in SUCCESSES for c in checks if c.checked_at < tick}
        rounds.count(conn, fresh, now)
        rounds.count_late(conn, late, tick, now)

    def _check_again(self, conn: sa.Connection, page: TrackedPage, delay_secs: float) -> None:
        enqueue(conn, Stage.PRICE_CHECK, page.id, lane=site_of(page.url), delay_secs=delay_secs)
