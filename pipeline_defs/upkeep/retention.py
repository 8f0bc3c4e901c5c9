"""Deletes old housekeeping rows. Links, prices and changes are kept for ever."""

from datetime import timedelta

import sqlalchemy as sa

from pipeline_defs.db.database import Database
from pipeline_defs.db.tables.model import model_calls
from pipeline_defs.db.tables.tracking import page_renderings
from pipeline_defs.db.tables.upkeep import incidents, metric_samples
from pipeline_defs.db.tables.work import WorkStatus, work_items
from pipeline_defs.work.queue import has_status

FINISHED_WORK = timedelta(days=7)
RENDERINGS = timedelta(days=7)
METRICS = timedelta(days=30)
MODEL_CALLS = timedelta(days=90)
CLOSED_INCIDENTS = timedelta(days=90)
UPKEEP_RUNS = timedelta(days=2)
OTHER_RUN_LOGS = timedelta(days=30)


def prune_tables(db: Database) -> dict[str, int]:
    """The number of rows deleted, by table."""
    # The queue and the quota use Postgres's clock. The other tables use the application's.
    postgres_now, now = sa.func.now(), db.now()
    is_done = has_status(WorkStatus.DONE)
    expired = {
        work_items: is_done & (work_items.c.finished_at < postgres_now - FINISHED_WORK),
        model_calls: model_calls.c.started_at < postgres_now - MODEL_CALLS,
        metric_samples: metric_samples.c.collected_at < now - METRICS,
        page_renderings: page_renderings.c.rendered_at < now - RENDERINGS,
        incidents: incidents.c.closed_at < now - CLOSED_INCIDENTS,
    }
    with db.begin() as conn:
        return {
            table.name: conn.execute(table.delete().where(is_old)).rowcount
            for table, is_old in expired.items()
        }
