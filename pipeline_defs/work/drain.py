"""The loop that works through a stage's queued items: claim, handle, commit.

Items run concurrently with no transaction open. An item's result and its completion are committed
together, and only while its lease is still valid.
"""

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
from pipeline_defs.work.leases import Completion, LeaseHolder
from pipeline_defs.work.queue import secs_until_due

# More items of one site would only wait for its rate limit, in slots that other sites could use.
MAX_PER_LANE = 4
log = get_logger(__name__)
_T = TypeVar("_T")
_POLL_SECS = 0.5
_SHORTEST_POLL_SECS = 0.02
# A transaction costs about as much as ten results in it, so a result waits this long for others.
_GROUP_COMMIT_SECS = 0.1
# Long enough for Postgres to restart.
_RECONNECT_SECS = 30
_LONGEST_ERROR = 1000
# SQLSTATE prefixes: a lost connection, a deadlock, a restart.
_INTERRUPTIONS = ("08", "40", "57P")
# A full disk or a cancelled statement may recur for ever, so these do cost an item its attempts.
_SHORTAGES = ("53", "57")


class LaneScheduler:
    """Decides which claimed items start next.

    A lane is a site. Lanes are served round-robin, so that a slow or huge site starves no other. A
    suspect, which was running when its process died, runs alone.
    """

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
        """Whether another item could start now."""
        is_blocked = self._suspects or self._suspect_is_running
        return not is_blocked and self._running.total() < self._concurrency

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
        """The items to start now. Pass each to `leave` when it has ended."""
        if self._suspects and not self._running:
            self._suspect_is_running = True
            self._running[self._suspects[0].lane] += 1
            return [self._suspects.popleft()]
        taken: list[Item] = []
        rotation = deque(self._waiting)
        while rotation and self.has_room:
            lane = rotation.popleft()
            if lane is None or self._running[lane] < MAX_PER_LANE:
                rest = self._waiting.pop(lane)
                taken.append(rest.popleft())
                self._running[lane] += 1
                if rest:
                    self._waiting[lane] = rest
                    rotation.append(lane)
        return taken

    def leave(self, item: Item) -> None:
        self._suspect_is_running = False
        self._running[item.lane] -= 1
        if not self._running[item.lane]:
            del self._running[item.lane]


def _is_transient(
    error: BaseException, states: tuple[str, ...] = _INTERRUPTIONS + _SHORTAGES
) -> bool:
    """Whether Postgres was unavailable, as opposed to refusing a statement."""
    if not isinstance(error, sa.exc.OperationalError):
        return False
    state = getattr(error.orig, "sqlstate", None)
    return state is None or state.startswith(states)


@dataclass(frozen=True, slots=True)
class _Finished:
    completion: Completion
    store: Store | None = None


@dataclass
class Drain(Generic[Subject]):
    """Works through one stage's due items. `Worker` renews and releases its leases."""

    db: Database
    handler: Handler[Subject]
    holder: LeaseHolder
    batch_size: int
    concurrency: int
    max_items: int | None
    patience_secs: float
    first_backoff_secs: float
    secrets: Sequence[str]
    # Set by the worker: start nothing more, and end when the running items have.
    is_closing: bool = False
    counts: Counter[str] = field(default_factory=Counter)

    def __post_init__(self) -> None:
        self._lanes = LaneScheduler(self.concurrency)
        self._tasks: set[asyncio.Task[None]] = set()
        self._finished: list[_Finished] = []
        self._has_finished = asyncio.Event()
        self._next_claim_at = 0.0
        self._unclaimed = self.max_items or sys.maxsize

    async def run(self) -> None:
        try:
            while await self._step():
                pass
        finally:
            for task in self._tasks:
                task.cancel()
            await asyncio.gather(*self._tasks, return_exceptions=True)

    async def _step(self) -> bool:
        """Commits, starts and claims what it can. Returns False when the drain is over."""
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
            await asyncio.wait_for(self._has_finished.wait(), _POLL_SECS)
        if self._tasks:
            await asyncio.wait(self._tasks, timeout=_GROUP_COMMIT_SECS)
        self._has_finished.clear()
        return True

    async def _claim(self) -> bool:
        is_due = self._lanes.is_empty or time.monotonic() >= self._next_claim_at
        if not (is_due and self._lanes.has_room and self._unclaimed):
            return False
        items = await self._transact(
            partial(
                leases.claim,
                holder=self.holder,
                limit=min(self.batch_size, self._unclaimed),
                busy_lanes=self._lanes.busy(),
            )
        )
        if len(items) < self.batch_size:
            self._next_claim_at = time.monotonic() + _POLL_SECS
        self._unclaimed -= len(items)
        self._lanes.add(items)
        return bool(items)

    async def _wait_for_later_work(self) -> bool:
        secs = await self._transact(partial(secs_until_due, stage=self.holder.stage))
        if secs is None or secs > self.patience_secs or not self._unclaimed:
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
            still_leased, subjects = await self._transact(partial(self._begin, items=items))
        except sa.exc.OperationalError:
            raise
        except Exception as error:  # One row that cannot be loaded must not stop the others.
            if len(items) > 1:
                for item in items:
                    await self._start([item])
            else:
                await self._transact(partial(leases.start, items=items))
                self._finish(items[0], self._retry_after(items[0], error))
            return
        for item in items:
            if item.token not in still_leased:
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
            if _is_transient(error, _INTERRUPTIONS):
                result = Wait(self.first_backoff_secs, "the database")
            else:
                result = self._retry_after(item, error)
        self._finish(item, result, time.monotonic() - began)

    def _retry_after(self, item: Item, error: Exception) -> Retry:
        log.warning("work raised", stage=self.holder.stage.value, key=item.key, exc_info=error)
        return Retry(f"{type(error).__name__}: {error}")

    def _finish(self, item: Item, result: Result, duration_secs: float | None = None) -> None:
        self._finished.append(self._completion_of(item, result, duration_secs))
        self._has_finished.set()

    def _completion_of(self, item: Item, result: Result, duration_secs: float | None) -> _Finished:
        if isinstance(result, Wait):
            reason = result.reason or "a later time"
            completion = Completion(
                item, WorkStatus.QUEUED, waiting_for=reason, delay_secs=result.secs
            )
            return _Finished(completion, result.store)
        tried = partial(Completion, item, duration_secs=duration_secs)
        if isinstance(result, Done):
            return _Finished(tried(WorkStatus.DONE, result.outcome, result.failed), result.store)
        error = redact(result.error, self.secrets)[:_LONGEST_ERROR]
        if item.is_last_attempt:
            give_up = partial(self.handler.give_up, key=item.key, error=error)
            return _Finished(tried(WorkStatus.DEAD, failed=True, error=error), give_up)
        backoff_secs = self.first_backoff_secs * 2**item.earlier_attempts
        delay_secs = backoff_secs * random.uniform(0.5, 1)
        return _Finished(tried(WorkStatus.QUEUED, failed=True, error=error, delay_secs=delay_secs))

    async def _commit_finished(self) -> None:
        group, self._finished = self._finished, []
        if group:
            await self._commit(group)
        for finished in group:
            self._lanes.leave(finished.completion.item)

    async def _commit(self, group: list[_Finished]) -> None:
        """Commits the group together or, if that fails, one by one, to isolate the bad item."""
        try:
            still_leased = await self._transact(partial(self._store, group=group))
        except Exception as error:
            completion = group[0].completion
            if len(group) > 1:
                for finished in group:
                    await self._commit([finished])
            elif group[0].store is None:
                raise
            else:
                retry = self._completion_of(
                    completion.item, self._retry_after(completion.item, error), None
                )
                is_give_up = completion.status is WorkStatus.DEAD
                await self._commit([_Finished(completion) if is_give_up else retry])
            return
        self.counts.update(
            _label(each.completion) if each.completion.item.token in still_leased else "lease_lost"
            for each in group
        )

    def _store(self, conn: sa.Connection, group: list[_Finished]) -> set[UUID]:
        still_leased = leases.end(conn, [finished.completion for finished in group])
        stores = [
            each.store
            for each in group
            if each.store and each.completion.item.token in still_leased
        ]
        self.handler.store_all(conn, stores)
        return still_leased

    @tenacity.retry(
        retry=tenacity.retry_if_exception(_is_transient),
        wait=tenacity.wait_random_exponential(0.1, max=2),
        stop=tenacity.stop_after_delay(_RECONNECT_SECS),
        reraise=True,
    )
    async def _transact(self, work: Callable[[sa.Connection], _T]) -> _T:
        return await self.db.atransact(work)


def _label(completion: Completion) -> str:
    if completion.outcome:
        return str(completion.outcome)
    if completion.status is WorkStatus.DEAD:
        return "dead"
    return "waiting" if completion.waiting_for else "retried"
