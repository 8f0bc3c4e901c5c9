"""Runs a stage's drain loop, renews its leases, and releases them however the loop ends."""

import asyncio
import threading
import time
from collections import Counter
from collections.abc import Callable, Sequence
from concurrent.futures import Future, wait
from contextlib import AbstractAsyncContextManager, AsyncExitStack, suppress
from dataclasses import dataclass
from typing import Any
from uuid import uuid4

import sqlalchemy as sa

from pipeline_defs.config.settings import Settings
from pipeline_defs.config.stages import Stage
from pipeline_defs.db.database import Database
from pipeline_defs.runtime.logs import get_logger
from pipeline_defs.work import leases
from pipeline_defs.work.drain import Drain
from pipeline_defs.work.handler import Handler

log = get_logger(__name__)

_WATCH_SECS = 1
_CANCEL_SECS = 5
_DEFAULT_BATCH_SIZE = 5


@dataclass(frozen=True)
class Worker:
    """What a stage function needs to process its queued work."""

    db: Database
    settings: Settings
    run_id: str | None = None
    # With nothing due, wait for work that falls due within this time.
    patience_secs: float = 0
    first_backoff_secs: float = 2
    # Polled about once a second. Once it returns True, that stage starts nothing more.
    should_stop: Callable[[Stage], bool] = lambda _: False

    def drain(
        self,
        handler: Handler[Any],
        *,
        clients: Sequence[AbstractAsyncContextManager[object]] = (),
        concurrency: int | None = None,
        max_items: int | None = None,
    ) -> Counter[str]:
        """Works until nothing is due, and counts the items by how they ended.

        `clients` are opened on the drain's event loop, and closed after it.
        """
        stage, began = handler.stage, time.monotonic()
        if self.should_stop(stage):
            return Counter()
        configured = self.settings.stages.get(stage)
        holder = leases.LeaseHolder(uuid4(), stage, self.run_id, self.settings.lease_secs)
        drain = Drain(
            self.db,
            handler,
            holder,
            batch_size=configured.batch_size if configured else _DEFAULT_BATCH_SIZE,
            concurrency=concurrency or self.settings.fetch_concurrency,
            patience_secs=self.patience_secs,
            first_backoff_secs=self.first_backoff_secs,
            max_items=max_items,
            secrets=self.settings.secrets(),
        )
        loop = _LoopThread(drain, clients)
        try:
            loop.start()
            self._watch(drain, loop.ended)
        finally:
            loop.cancel()
            if released := self.db.transact(leases.release, holder):
                log.info("leases released", stage=stage.value, items=released)
        if drain.counts:
            secs = round(time.monotonic() - began, 2)
            log.info("drained", stage=stage.value, counts=dict(drain.counts), duration_secs=secs)
        return drain.counts

    def _watch(self, drain: Drain[Any], ended: Future[None]) -> None:
        holder = drain.holder
        renew_secs = holder.lease_secs / 4
        renewed_at = time.monotonic()
        while not wait([ended], timeout=min(_WATCH_SECS, renew_secs)).done:
            # The drain reports a long outage. Until then, try again at the next poll.
            with suppress(sa.exc.OperationalError):
                if time.monotonic() - renewed_at >= renew_secs:
                    self.db.transact(leases.renew, holder)
                    renewed_at = time.monotonic()
                drain.is_closing = drain.is_closing or self.should_stop(holder.stage)
        ended.result()


class _LoopThread(threading.Thread):
    """The event loop, off the calling thread.

    A signal handler raises in the main thread, and asyncio would swallow that exception or pin it
    on one task. Kept apart, an interrupt always reaches the `finally` that releases the leases,
    and a handler that keeps the loop busy cannot stop their renewal.
    """

    def __init__(
        self, drain: Drain[Any], clients: Sequence[AbstractAsyncContextManager[object]]
    ) -> None:
        super().__init__(name=f"drain-{drain.holder.stage}", daemon=True)
        self.ended: Future[None] = Future()
        self._drain = drain
        self._clients = clients
        self._task: asyncio.Task[Any] | None = None

    def run(self) -> None:
        try:
            asyncio.run(self._main())
        except BaseException as error:
            self.ended.set_exception(error)
        else:
            self.ended.set_result(None)

    async def _main(self) -> None:
        self._task = asyncio.current_task()
        async with AsyncExitStack() as stack:
            for client in self._clients:
                await stack.enter_async_context(client)
            await self._drain.run()

    def cancel(self) -> None:
        self._drain.is_closing = True
        if self._task is not None:
            with suppress(RuntimeError):  # The loop has already closed.
                self._task.get_loop().call_soon_threadsafe(self._task.cancel)
        if self.is_alive():
            self.join(_CANCEL_SECS)
