"""The ALERT stage: delivers the outbox."""

import asyncio
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from datetime import datetime, timedelta
from functools import partial

import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import insert

from pipeline_defs.clients.notify import NotifyError, Target, notification_targets
from pipeline_defs.db.database import Database
from pipeline_defs.db.tables.reporting import (
    AlertStatus,
    alert_deliveries,
    alert_events,
    price_alerts,
)
from pipeline_defs.logs import get_logger
from pipeline_defs.reporting.alerts.messages import Message, compose
from pipeline_defs.reporting.alerts.outbox import enqueue_due, enqueue_undelivered
from pipeline_defs.settings import Settings
from pipeline_defs.stages import Stage
from pipeline_defs.work.handler import Done, Handler, Item, Result, Retry
from pipeline_defs.work.queue import secs_until_due
from pipeline_defs.work.worker import Worker

log = get_logger(__name__)

GIVE_UP_AFTER = timedelta(days=3)
_SHORTEST_PAUSE = timedelta(minutes=2)
_LONGEST_PAUSE = timedelta(hours=1)

_alert = price_alerts.c


def send_alerts(worker: Worker) -> Counter[str]:
    enqueue_due(worker.db, worker.settings, most=None)
    with worker.db.begin() as conn:
        # No sensor starts a run with nothing queued, so someone is asking for another try now.
        if secs_until_due(conn, Stage.ALERT) is None:
            enqueue_undelivered(conn)
    # One at a time keeps them in order, and within the services' rate limits.
    sender = _Sender(worker.db, worker.settings, notification_targets(worker.settings))
    return worker.drain(sender, concurrency=1)


@dataclass(frozen=True)
class _Alert:
    message: Message | None
    created_at: datetime
    has_failed_before: bool
    delivered_to: frozenset[str]


@dataclass(frozen=True)
class _Sender(Handler[_Alert]):
    stage = Stage.ALERT

    db: Database
    settings: Settings
    targets: Sequence[Target]

    def load(self, conn: sa.Connection, keys: Sequence[int]) -> Mapping[int, _Alert]:
        """Each is worded afresh, since a change may have been retracted while it waited."""
        delivered = sa.select(alert_deliveries.c.target).where(
            alert_deliveries.c.alert_id == _alert.id
        )
        rows = conn.execute(
            sa.select(price_alerts, sa.func.array(delivered.scalar_subquery()).label("targets"))
            .where(_alert.id.in_(keys))
            .where(_alert.status != AlertStatus.SENT)
        ).all()
        return {
            row.id: _Alert(
                message=compose(conn, self.settings, row.kind, alert_events.c.alert_id == row.id),
                created_at=row.created_at,
                has_failed_before=row.status is AlertStatus.RETRYING,
                delivered_to=frozenset(row.targets),
            )
            for row in rows
        }

    async def handle(self, item: Item, subject: _Alert) -> Result:
        if subject.message is None:
            return _done(item.key, AlertStatus.RETRACTED)
        if not self.targets:
            return _done(item.key, AlertStatus.RECORDED)
        errors = [
            await self._deliver(item.key, subject.message, target)
            for target in self.targets
            if target.key not in subject.delivered_to
        ]
        wording, now = asdict(subject.message), self.db.now()
        error = " ".join(filter(None, errors))
        if not error:
            return _done(item.key, AlertStatus.SENT, sent_at=now, **wording)
        log.warning("alert not delivered", alert=item.key, error=error)
        if not (item.is_last_attempt or subject.has_failed_before):
            return Retry(error)
        age = now - subject.created_at
        if age >= GIVE_UP_AFTER:
            return _done(item.key, AlertStatus.FAILED, error=error, **wording)
        pause = min(max(age, _SHORTEST_PAUSE), _LONGEST_PAUSE)
        return _done(item.key, AlertStatus.RETRYING, error=error, retry_at=now + pause, **wording)

    def give_up(self, conn: sa.Connection, key: int, error: str) -> None:
        _update(conn, key, {"status": AlertStatus.FAILED, "error": error, "retry_at": None})

    async def _deliver(self, alert_id: int, message: Message, target: Target) -> str | None:
        try:
            await asyncio.to_thread(target.send, message.title, message.body)
        except NotifyError as error:
            return str(error)
        # At once, and whoever holds the lease by now: what has been delivered is a fact.
        record = insert(alert_deliveries).values(
            alert_id=alert_id, target=target.key, delivered_at=self.db.now()
        )
        await self.db.atransact(lambda conn: conn.execute(record.on_conflict_do_nothing()))
        return None


def _done(alert_id: int, status: AlertStatus, **values: object) -> Done:
    values = {"status": status, "error": None, "retry_at": None, **values}
    store = partial(_update, alert_id=alert_id, values=values)
    return Done(status.value, store, failed=values["error"] is not None)


def _update(conn: sa.Connection, alert_id: int, values: dict[str, object]) -> None:
    conn.execute(price_alerts.update().where(_alert.id == alert_id).values(values))
