"""Sends questions to Gemini within the shared quota, and records every request."""

import asyncio
from contextlib import suppress
from dataclasses import dataclass
from importlib import import_module
from typing import TYPE_CHECKING, Any, Self, TypeVar

import sqlalchemy as sa
from pydantic import BaseModel
from sqlalchemy.dialects.postgresql import insert

from pipeline_defs.config.settings import Settings
from pipeline_defs.db.database import Database
from pipeline_defs.db.tables.model import CallResult, HoldKind, Purpose
from pipeline_defs.db.tables.upkeep import incidents
from pipeline_defs.runtime.logs import get_logger
from pipeline_defs.work import quota
from pipeline_defs.work.handler import Store, Wait
from pipeline_defs.work.quota import QuotaWait, WaitCause

log = get_logger(__name__)
_Schema = TypeVar("_Schema", bound=BaseModel)

INCIDENT_KIND = "model_stopped"
_STOP_SECS = 6 * 3600
_SLOT_POLL_SECS = 0.1
_KEY_CHECK_SECS = 10
_SUSPENSIONS = {
    CallResult.MINUTE_QUOTA: HoldKind.MINUTE,
    CallResult.DAY_QUOTA: HoldKind.DAY,
    CallResult.SPENDING_LIMIT: HoldKind.SETUP,
    CallResult.BAD_KEY: HoldKind.SETUP,
    CallResult.NO_SUCH_MODEL: HoldKind.SETUP,
}


class ModelError(Exception):
    """A question got no answer. `reason` is for the user, and never contains the key."""

    def __init__(self, reason: str) -> None:
        super().__init__(reason)
        self.reason = reason


class ModelWaitError(ModelError):
    """The quota allows no request yet. If `parked`, that will last for hours."""

    def __init__(self, wait: QuotaWait) -> None:
        super().__init__(wait.reason)
        self.cause = wait.cause
        self.wait_secs = wait.wait_secs
        self.parked = wait.cause.parks

    def as_wait(self, store: Store | None = None) -> Wait:
        """The queue's result for this error. `quota.wake_parked` can end the wait early."""
        return Wait(self.wait_secs, self.cause.value, store)


class ModelUnavailableError(ModelError):
    """A transient failure of the service or the network, worth a retry after a backoff."""


class ModelAnswerError(ModelError):
    """The model gave no usable answer, and asking the same again would not help."""

    def __init__(self, result: CallResult, reason: str) -> None:
        super().__init__(reason)
        self.result = result


if TYPE_CHECKING:
    from pipeline_defs.clients.gemini.api import GeminiApi, ModelReply


@dataclass(frozen=True)
class Timing:
    timeout_secs: float = 60
    # How long after its time-out a request may still be running at the service.
    grace_secs: float = 15
    # The span that GEMINI_RPM counts over.
    window_secs: float = 60
    # A caller waits this long for quota. Longer waits are left to the queue.
    patience_secs: float = 10


class GeminiClient:
    """Use it as `async with gemini:`. Once left, it can be entered again on another event loop."""

    def __init__(self, settings: Settings, db: Database, timing: Timing | None = None) -> None:
        self._settings = settings
        self._db = db
        self._timing = timing or Timing()
        self._api: GeminiApi | None = None

    @property
    def is_available(self) -> bool:
        return is_model_on(self._settings)

    async def __aenter__(self) -> Self:
        self._reserving = asyncio.Lock()
        self._slot_freed = asyncio.Event()
        if self.is_available:
            await self._db.atransact(quota.wake_parked, self._settings)
        return self

    async def __aexit__(self, *_: object) -> None:
        api, self._api = self._api, None
        if api:
            await api.close()

    async def ask(
        self, purpose: Purpose, instructions: str, text: str, schema: type[_Schema]
    ) -> _Schema:
        """The model's answer about `text`, which is sent apart from the instructions.

        Makes one request at most. Raises a ModelError if there is no answer.
        """
        if reason := why_model_is_off(self._settings):
            raise ModelAnswerError(CallResult.REFUSED, reason)
        loop = asyncio.get_running_loop()
        api, call_id, began = await self._reserve(purpose)
        reply = await api.generate(instructions, text, schema, began + self._timing.timeout_secs)
        wait = await self._db.atransact(self._record, call_id, reply, loop.time() - began)
        self._slot_freed.set()
        if reply.answer is not None:
            return reply.answer
        if wait:
            raise ModelWaitError(wait)
        if reply.result in (CallResult.UNAVAILABLE, CallResult.TIMED_OUT):
            raise ModelUnavailableError(reply.reason)
        raise ModelAnswerError(reply.result, reply.reason)

    async def _reserve(self, purpose: Purpose) -> tuple["GeminiApi", int, float]:
        """Waits for quota. One caller at a time polls Postgres, so all share one connection."""
        timing, loop = self._timing, asyncio.get_running_loop()
        give_up_at = loop.time() + timing.patience_secs
        slot_secs = timing.timeout_secs + timing.grace_secs
        async with self._reserving:
            if self._api is None:
                self._api = await _open(self._settings, timing.timeout_secs)
            while True:
                self._slot_freed.clear()
                # Read before the slot is taken, so that the request cannot outlive the slot.
                began = loop.time()
                reserved = await self._db.atransact(
                    quota.reserve, self._settings, purpose, slot_secs, timing.window_secs
                )
                if not isinstance(reserved, QuotaWait):
                    return self._api, reserved, began
                secs = _SLOT_POLL_SECS if reserved.cause is WaitCause.SLOT else reserved.wait_secs
                if loop.time() + secs > give_up_at:
                    raise ModelWaitError(reserved)
                with suppress(TimeoutError):
                    await asyncio.wait_for(self._slot_freed.wait(), secs)

    def _record(
        self, conn: sa.Connection, call_id: int, reply: "ModelReply[Any]", duration_secs: float
    ) -> QuotaWait | None:
        """Uses one transaction, so that nobody takes the freed slot before a suspension starts."""
        kind, wait = _SUSPENSIONS.get(reply.result), None
        if kind:
            secs = _STOP_SECS if kind is HoldKind.SETUP else reply.pause_secs
            wait = quota.suspend(conn, self._settings, kind, reply.reason, secs)
        quota.record(
            conn,
            call_id,
            reply.result,
            duration_secs,
            frees_slot=not reply.may_be_running,
            input_tokens=reply.input_tokens,
            output_tokens=reply.output_tokens,
        )
        if kind is HoldKind.SETUP:
            self._open_incident(conn, reply.reason)
        elif reply.result is CallResult.ANSWERED:
            is_open = (incidents.c.kind == INCIDENT_KIND) & incidents.c.closed_at.is_(None)
            conn.execute(incidents.update().where(is_open).values(closed_at=self._db.now()))
        return wait

    def _open_incident(self, conn: sa.Connection, reason: str) -> None:
        incident = insert(incidents).values(
            kind=INCIDENT_KIND, subject="gemini", message=reason, opened_at=self._db.now()
        )
        if conn.scalar(incident.on_conflict_do_nothing().returning(incidents.c.id)):
            log.error("the model is stopped", reason=reason)


def is_model_on(settings: Settings) -> bool:
    return why_model_is_off(settings) is None


def why_model_is_off(settings: Settings) -> str | None:
    """The setting that keeps the model from being asked, in words for the user."""
    if settings.model_use == "never":
        return "The model is off, since PRICETRAIL_MODEL_USE is never."
    if settings.gemini_api_key is None:
        return "The model is off. Set GEMINI_API_KEY to turn it on."
    if settings.offline and not settings.gemini_base_url:
        return "The model is off while PRICETRAIL_OFFLINE is set."
    return None


def check_key(settings: Settings) -> str | None:
    """Why the key and model cannot be used, or None if they can. It spends no quota."""
    if reason := why_model_is_off(settings):
        return reason

    async def check() -> str | None:
        api = await _open(settings, _KEY_CHECK_SECS)
        try:
            failure = await api.look_up_model()
        finally:
            await api.close()
        return failure.reason if failure else None

    return asyncio.run(check())


async def _open(settings: Settings, timeout_secs: float) -> "GeminiApi":
    # Few runs ask the model, and the SDK takes long enough to load to stall other work.
    await asyncio.to_thread(import_module, "google.genai")
    from pipeline_defs.clients.gemini.api import GeminiApi

    return GeminiApi(settings, timeout_secs)
