"""The ALERT stage: delivers each message in the outbox to its channels, and records the result."""

import asyncio
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cache, partial
from typing import Any

import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import insert

from pipeline_defs.clients.notify import Channel, NoAnswerError, NotifyError, list_channels
from pipeline_defs.config.settings import Settings
from pipeline_defs.config.stages import Stage
from pipeline_defs.db.database import Database
from pipeline_defs.db.tables.reporting import (
    AlertKind,
    AlertStatus,
    alert_deliveries,
    alert_events,
    price_alerts,
)
from pipeline_defs.reporting.alerts.messages import Message, compose
from pipeline_defs.reporting.alerts.outbox import enqueue_due, enqueue_undelivered
from pipeline_defs.runtime.logs import get_logger
from pipeline_defs.work.handler import Done, Handler, Item, Result, Retry
from pipeline_defs.work.queue import secs_until_due
from pipeline_defs.work.worker import Worker

log = get_logger(__name__)

GIVE_UP_AFTER = timedelta(days=3)
_MIN_BACKOFF = timedelta(minutes=2)
_MAX_BACKOFF = timedelta(hours=1)

_alert, _event, _delivery = price_alerts.c, alert_events.c, alert_deliveries.c


def send_alerts(worker: Worker) -> Counter[str]:
    enqueue_due(worker.db, worker.settings, most=None)
    with worker.db.begin() as conn:
        # No sensor starts a run with nothing queued, so a user started this one to retry now.
        if secs_until_due(conn, Stage.ALERT) is None:
            enqueue_undelivered(conn)
    # One at a time keeps them in order, and within the services' rate limits.
    sender = _Sender(worker.db, worker.settings, list_channels(worker.settings))
    return worker.drain(sender, concurrency=1)


@dataclass(frozen=True)
class _Alert:
    # With all its entries; None if all have been retracted.
    message: Message | None
    # For each channel that still lacks it, with the entries that rules send to that channel.
    unsent: Mapping[Channel, Message]
    # Errors that a retry would not fix.
    permanent_errors: Sequence[str]
    created_at: datetime
    has_failed_before: bool


@dataclass(frozen=True)
class _Sender(Handler[_Alert]):
    stage = Stage.ALERT

    db: Database
    settings: Settings
    channels: Sequence[Channel]

    def load(self, conn: sa.Connection, keys: Sequence[int]) -> Mapping[int, _Alert]:
        is_finished = _alert.status.in_([AlertStatus.SENT, AlertStatus.DISMISSED])
        rows = conn.execute(sa.select(price_alerts).where(_alert.id.in_(keys), ~is_finished)).all()
        return {row.id: self._prepare(conn, row) for row in rows}

    async def handle(self, item: Item, subject: _Alert) -> Result:
        if subject.message is None:
            return _done(item.key, AlertStatus.RETRACTED)
        results = [await self._deliver(item.key, *each) for each in subject.unsent.items()]
        failures = [failure for failure in results if failure]
        wording = {"title": subject.message.title, "body": subject.message.body}
        error, now = " ".join([*subject.permanent_errors, *map(str, failures)]), self.db.now()
        if not error:
            return _done(item.key, AlertStatus.SENT, sent_at=now, **wording)
        log.warning("alert not delivered", alert=item.key, error=error)
        can_retry = not all(isinstance(failure, NoAnswerError) for failure in failures)
        if can_retry and not (item.is_last_attempt or subject.has_failed_before):
            return Retry(error)
        age = now - subject.created_at
        if not can_retry or age >= GIVE_UP_AFTER:
            return _done(item.key, AlertStatus.FAILED, error=error, **wording)
        backoff = min(max(age, _MIN_BACKOFF), _MAX_BACKOFF)
        return _done(item.key, AlertStatus.RETRYING, error=error, retry_at=now + backoff, **wording)

    def give_up(self, conn: sa.Connection, key: int, error: str) -> None:
        _update(conn, key, {"status": AlertStatus.FAILED, "error": error, "retry_at": None})

    def _prepare(self, conn: sa.Connection, alert: sa.Row[*tuple[Any, ...]]) -> _Alert:
        compose_for = cache(partial(self._message, conn, alert))
        deliveries = sa.select(*_delivery["target", "delivered_at"]).filter_by(alert_id=alert.id)
        delivered_at = {row.target: row.delivered_at for row in conn.execute(deliveries)}
        unsent, errors, unrouted = {}, [], set(alert.tags)
        for channel in self.channels:
            tags = tuple(filter(channel.receives, alert.tags))
            unrouted -= set(tags)
            if channel.key not in delivered_at:
                if tags and (message := compose_for(tags)):
                    unsent[channel] = message
            elif delivered_at[channel.key] is None:
                errors.append(str(NoAnswerError(channel)))
        errors += [
            f"PRICETRAIL_NOTIFY_URLS has no channel for “{tag}”." for tag in sorted(unrouted)
        ]
        has_failed_before = alert.status is AlertStatus.RETRYING
        whole = compose_for(tuple(alert.tags))
        return _Alert(whole, unsent, errors, alert.created_at, has_failed_before)

    def _message(
        self, conn: sa.Connection, alert: sa.Row[*tuple[Any, ...]], tags: Sequence[str]
    ) -> Message | None:
        """Composed again at sending time, since a change may have been retracted meanwhile."""
        its_events = _event.alert_id == alert.id
        message = compose(conn, self.settings, alert.kind, its_events & _event.tag.in_(tags))
        if message or alert.kind in (AlertKind.CHANGES, AlertKind.DIGEST):
            return message
        # It was queued as text, or its incidents have been pruned.
        return Message.from_text(alert.title, alert.body)

    async def _deliver(
        self, alert_id: int, channel: Channel, message: Message
    ) -> NotifyError | None:
        failure = None
        try:
            await asyncio.to_thread(
                lambda: channel.send(message.title, message.shortened_body(channel.fits))
            )
        except NoAnswerError as error:
            failure = error
        except NotifyError as error:
            return error
        # Recorded at once, even if the lease has been lost, so that no retry sends it again.
        record = insert(alert_deliveries).values(
            alert_id=alert_id, target=channel.key, delivered_at=None if failure else self.db.now()
        )
        await self.db.atransact(lambda conn: conn.execute(record.on_conflict_do_nothing()))
        return failure


def _done(alert_id: int, status: AlertStatus, **values: object) -> Done:
    values = {"status": status, "error": None, "retry_at": None, **values}
    store = partial(_update, alert_id=alert_id, values=values)
    return Done(status.value, store, failed=values["error"] is not None)


def _update(conn: sa.Connection, alert_id: int, values: dict[str, object]) -> None:
    conn.execute(price_alerts.update().where(_alert.id == alert_id).values(values))
