"""The loop that every stage runs: claim, work, commit."""

import asyncio
import random
import sys
import time
from collections import Counter, deque
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Generic, TypeVar
from uuid import UUID

import sqlalchemy as sa
import tenacity

from pipeline_defs.db.database import Database
from pipeline_defs.db.tables.work import WorkStatus
from pipeline_defs.runtime.logs import get_logger
from pipeline_defs.runtime.redaction import redact
from pipeline_defs.work import leases
from pipeline_defs.work.handler import (
    MAX_ATTEMPTS,
    Done,
    Handler,
    Item,
    Result,
    Retry,
    Store,
    Subject,
    Wait,
)
from pipeline_defs.work.leases import Ending, Holder
from pipeline_defs.work.queue import secs_until_due

# Items of one site in flight at once. More would only queue up behind the site's pace, in places
# that other sites could use.
LANE_WIDTH = 4
log = get_logger(__name__)
_T = TypeVar("_T")
_POLL_SECS = 0.5
_SHORTEST_POLL_SECS = 0.02
# A transaction costs about as much as ten results in it, so the first waits this long for others.
_LINGER_SECS = 0.1
# Long enough for Postgres to restart.
_RECONNECT_SECS = 30
_LONGEST_ERROR = 1000
# SQLSTATE prefixes: a lost connection, a deadlock, a restart.
_INTERRUPTIONS = ("08", "40", "57P")
# A full disk or a cancelled statement may recur for ever, so these get only a limited patience.
_SHORTAGES = ("53", "57")


class Lanes:
    """Lanes take turns, so that a slow or huge site starves no other. Suspects run alone."""

    def __init__(self, concurrency: int) -> None:
        self._concurrency = concurrency
        self._waiting: dict[str | None, deque[Item]] = {}
        self._suspects: deque[Item] = deque()
        self._running: Counter[str | None] = Counter()
        self._suspect_is_running = False

    @property
    def is_empty(self) -> bool:
        return not (self._waiting or self._suspects or self._running)

    @property
    def has_room(self) -> bool:
        """Whether more could start, once all that can start has."""
        held_up = self._suspects or self._suspect_is_running
        return not held_up and self._running.total() < self._concurrency

    def busy(self) -> list[str]:
        """The lanes that already have items waiting."""
        return [lane for lane in self._waiting if lane is not None]

    def add(self, items: Iterable[Item]) -> None:
        for item in items:
            if item.suspect:
                self._suspects.append(item)
            else:
                self._waiting.setdefault(item.lane, deque()).append(item)

    def take(self) -> list[Item]:
        """The items to start now. Each must be handed to `leave` when it has ended."""
        if self._suspects and not self._running:
            self._suspect_is_running = True
            self._running[self._suspects[0].lane] += 1
            return [self._suspects.popleft()]
        taken: list[Item] = []
        turns = deque(self._waiting)
        while turns and self.has_room:
            lane = turns.popleft()
            if lane is None or self._running[lane] < LANE_WIDTH:
                rest = self._waiting.pop(lane)
                taken.append(rest.popleft())
                self._running[lane] += 1
                if rest:
                    self._waiting[lane] = rest
                    turns.append(lane)
        return taken

    def leave(self, item: Item) -> None:
        self._suspect_is_running = False
        self._running[item.lane] -= 1
        if not self._running[item.lane]:
            del self._running[item.lane]


def _is_passing(
    error: BaseException, states: tuple[str, ...] = _INTERRUPTIONS + _SHORTAGES
) -> bool:
    """Whether Postgres is at fault, as opposed to a statement that it refuses."""
    if not isinstance(error, sa.exc.OperationalError):
        return False
    state = getattr(error.orig, "sqlstate", None)
    return state is None or state.startswith(states)


@dataclass(frozen=True)
class DrainOptions:
    batch_size: int
    concurrency: int
    # With nothing due, the drain stays for work that falls due within this time.
    patience_secs: float
    first_backoff_secs: float
    max_items: int | None = None


@dataclass(frozen=True, slots=True)
class _Finished:
    ending: Ending
    store: Store | None = None


@dataclass
class Drain(Generic[Subject]):
    """Works through one stage's due items. Whoever runs it renews and releases its leases."""

    db: Database
    handler: Handler[Subject]
    holder: Holder
    limits: DrainOptions
    secrets: Sequence[str]
    # Set from outside: start nothing more, and end when what is in flight has.
    is_closing: bool = False
    counts: Counter[str] = field(default_factory=Counter)

    def __post_init__(self) -> None:
        self._lanes = Lanes(self.limits.concurrency)
        self._tasks: set[asyncio.Task[None]] = set()
        self._finished: list[_Finished] = []
        self._news = asyncio.Event()
        self._next_claim_at = 0.0
        self._unclaimed = self.limits.max_items or sys.maxsize

    async def run(self) -> None:
        try:
            while await self._turn():
                pass
        finally:
            for task in self._tasks:
                task.cancel()
            await asyncio.gather(*self._tasks, return_exceptions=True)

    async def _turn(self) -> bool:
        await self._commit_finished()
        if self.is_closing:
            if not self._tasks and not self._finished:
                return False
        else:
            await self._start_next()
            if await self._claim():
                return True
            if self._lanes.is_empty:
                return await self._wait_for_later_work()
        with suppress(TimeoutError):
            await asyncio.wait_for(self._news.wait(), _POLL_SECS)
        if self._tasks:
            await asyncio.wait(self._tasks, timeout=_LINGER_SECS)
        self._news.clear()
        return True

    async def _claim(self) -> bool:
        is_time = self._lanes.is_empty or time.monotonic() >= self._next_claim_at
        if not (is_time and self._lanes.has_room and self._unclaimed):
            return False
        items = await self._transact(
            partial(
                leases.claim,
                holder=self.holder,
                limit=min(self.limits.batch_size, self._unclaimed),
                busy_lanes=self._lanes.busy(),
            )
        )
        if len(items) < self.limits.batch_size:
            self._next_claim_at = time.monotonic() + _POLL_SECS
        self._unclaimed -= len(items)
        self._lanes.add(items)
        return bool(items)

    async def _wait_for_later_work(self) -> bool:
        secs = await self._transact(partial(secs_until_due, stage=self.holder.stage))
        if secs is None or secs > self.limits.patience_secs or not self._unclaimed:
            return False
        await asyncio.sleep(min(max(secs, _SHORTEST_POLL_SECS), _POLL_SECS))
        return True

    async def _start_next(self) -> None:
        items = self._lanes.take()
        for item in items:
            if item.earlier_attempts >= MAX_ATTEMPTS:
                self._finish(item, Retry(leases.CRASHED))
        if startable := [item for item in items if item.earlier_attempts < MAX_ATTEMPTS]:
            await self._start(startable)

    async def _start(self, items: list[Item]) -> None:
        try:
            ours, subjects = await self._transact(partial(self._begin, items=items))
        except sa.exc.OperationalError:
            raise
        except Exception as error:  # One row that cannot be loaded must not stop the others.
            if len(items) > 1:
                for item in items:
                    await self._start([item])
            else:
                await self._transact(partial(leases.start, items=items))
                self._finish(items[0], self._fault(items[0], error))
            return
        for item in items:
            if item.token not in ours:
                self._lanes.leave(item)
            elif item.key not in subjects:
                self._finish(item, Done("obsolete"))
            else:
                task = asyncio.create_task(self._work(item, subjects[item.key]))
                self._tasks.add(task)
                task.add_done_callback(self._tasks.discard)

    def _begin(
        self, conn: sa.Connection, items: list[Item]
    ) -> tuple[set[UUID], Mapping[int, Subject]]:
        return leases.start(conn, items), self.handler.load(conn, [item.key for item in items])

    async def _work(self, item: Item, subject: Subject) -> None:
        began = time.monotonic()
        try:
            async with asyncio.timeout(self.handler.time_limit_secs):
                result = await self.handler.handle(item, subject)
        except Exception as error:
            if _is_passing(error, _INTERRUPTIONS):
                result = Wait(self.limits.first_backoff_secs, "the database")
            else:
                result = self._fault(item, error)
        self._finish(item, result, time.monotonic() - began)

    def _fault(self, item: Item, error: Exception) -> Retry:
        log.warning("work raised", stage=self.holder.stage.value, key=item.key, exc_info=error)
        return Retry(f"{type(error).__name__}: {error}")

    def _finish(self, item: Item, result: Result, duration_secs: float | None = None) -> None:
        self._finished.append(self._conclude(item, result, duration_secs))
        self._news.set()

    def _conclude(self, item: Item, result: Result, duration_secs: float | None) -> _Finished:
        if isinstance(result, Wait):
            reason = result.reason or "its turn"
            ending = Ending(item, WorkStatus.QUEUED, waiting_for=reason, delay_secs=result.secs)
            return _Finished(ending, result.store)
        tried = partial(Ending, item, duration_secs=duration_secs)
        if isinstance(result, Done):
            return _Finished(tried(WorkStatus.DONE, result.outcome, result.failed), result.store)
        error = redact(result.error, self.secrets)[:_LONGEST_ERROR]
        if item.is_last_attempt:
            give_up = partial(self.handler.give_up, key=item.key, error=error)
            return _Finished(tried(WorkStatus.DEAD, failed=True, error=error), give_up)
        backoff_secs = self.limits.first_backoff_secs * 2**item.earlier_attempts
        delay_secs = backoff_secs * random.uniform(0.5, 1)
        return _Finished(tried(WorkStatus.QUEUED, failed=True, error=error, delay_secs=delay_secs))

    async def _commit_finished(self) -> None:
        group, self._finished = self._finished, []
        if group:
            await self._commit(group)
        for finished in group:
            self._lanes.leave(finished.ending.item)

    async def _commit(self, group: list[_Finished]) -> None:
        """Commits the group together or, if that fails, one by one, so that a fault hurts one."""
        try:
            ours = await self._transact(partial(self._store, group=group))
        except Exception as error:
            ending = group[0].ending
            if len(group) > 1:
                for finished in group:
                    await self._commit([finished])
            elif group[0].store is None:
                raise
            else:
                fault = self._conclude(ending.item, self._fault(ending.item, error), None)
                is_give_up = ending.status is WorkStatus.DEAD
                await self._commit([_Finished(ending) if is_give_up else fault])
            return
        self.counts.update(
            _label(each.ending) if each.ending.item.token in ours else "lease_lost"
            for each in group
        )

    def _store(self, conn: sa.Connection, group: list[_Finished]) -> set[UUID]:
        ours = leases.end(conn, [finished.ending for finished in group])
        stores = [each.store for each in group if each.store and each.ending.item.token in ours]
        self.handler.store_all(conn, stores)
        return ours

    @tenacity.retry(
        retry=tenacity.retry_if_exception(_is_passing),
        wait=tenacity.wait_random_exponential(0.1, max=2),
        stop=tenacity.stop_after_delay(_RECONNECT_SECS),
        reraise=True,
    )
    async def _transact(self, work: Callable[[sa.Connection], _T]) -> _T:
        return await self.db.atransact(work)


def _label(ending: Ending) -> str:
    if ending.outcome:
        return str(ending.outcome)
    if ending.status is WorkStatus.DEAD:
        return "dead"
    return "waiting" if ending.waiting_for else "retried"
