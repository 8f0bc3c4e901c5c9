"""A progress bar for each stage that has work, read from the queue."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import sqlalchemy as sa
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn

from pipeline_defs.db.database import Database
from pipeline_defs.stages import Stage
from pipeline_defs.work.queue import backlogs, finished_since

_LABELS = {
    Stage.COMPANY: "Matching companies",
    Stage.DEEP_SCAN: "Finding websites",
    Stage.DOMAIN: "Reading home pages",
    Stage.DOMAIN_SITEMAP: "Finding sitemaps",
    Stage.SITEMAP_IMPORT: "Reading sitemaps",
    Stage.PAGE_CURATION: "Choosing pages",
    Stage.PRICE_CHECK: "Checking prices",
    Stage.MODEL_READ: "Asking Gemini",
    Stage.ALERT: "Sending alerts",
    Stage.BRIEF: "Writing briefs",
    Stage.SCREENSHOT: "Taking screenshots",
}
_REFRESH_SECS = 1


@contextmanager
def progress_bars(db: Database) -> Iterator[None]:
    columns = (TextColumn("{task.description}"), BarColumn(), MofNCompleteColumn())
    bars = Progress(*columns, console=Console(stderr=True), auto_refresh=False)
    tasks = {stage: bars.add_task(label, visible=False) for stage, label in _LABELS.items()}
    with db.begin() as conn:
        began = conn.execute(sa.select(sa.func.now())).scalar_one()
    over = threading.Event()

    def show() -> None:
        with suppress(sa.exc.OperationalError), db.begin() as conn:
            done = finished_since(conn, began)
            for stage, backlog in backlogs(conn).items():
                total = done[stage] + backlog.unfinished
                bars.update(tasks[stage], completed=done[stage], total=total, visible=total > 0)
        bars.refresh()

    def keep_showing() -> None:
        while not over.wait(_REFRESH_SECS):
            show()

    watcher = threading.Thread(target=keep_showing, name="progress", daemon=True)
    with bars:
        watcher.start()
        try:
            yield
        finally:
            over.set()
            watcher.join()
            show()
