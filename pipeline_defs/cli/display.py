"""What `run` and `status` show in the terminal: progress bars, prices, the funnel and backlogs."""

import sys
import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import Any

import sqlalchemy as sa
from rich import box
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn
from rich.table import Column, Table
from rich.text import Text

from pipeline_defs.config.settings import Settings
from pipeline_defs.config.stages import Stage
from pipeline_defs.db.database import Database
from pipeline_defs.extraction.offers import Kind
from pipeline_defs.intake.sources import source_states
from pipeline_defs.reporting.outcomes import STEP_LABELS, UNTROUBLED, funnel, link_outcomes
from pipeline_defs.reporting.prices import latest_prices
from pipeline_defs.reporting.wording import money, one_line
from pipeline_defs.work.queue import Backlog, backlogs, finished_since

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
_MAX_PRICES = 60
_MAX_STOPPED = 10
_MAX_CELL_LENGTH = 400
_PIPED_WIDTH = 160


@contextmanager
def progress_bars(db: Database) -> Iterator[None]:
    """Shows a bar on standard error for each stage that has work in the queue."""
    columns = (TextColumn("{task.description}"), BarColumn(), MofNCompleteColumn())
    bars = Progress(*columns, console=Console(stderr=True), auto_refresh=False)
    tasks = {stage: bars.add_task(label, visible=False) for stage, label in _LABELS.items()}
    with db.begin() as conn:
        began = conn.execute(sa.select(sa.func.now())).scalar_one()
    finished = threading.Event()

    def show() -> None:
        with suppress(sa.exc.OperationalError), db.begin() as conn:
            done = finished_since(conn, began)
            for stage, backlog in backlogs(conn).items():
                total = done[stage] + backlog.unfinished
                bars.update(tasks[stage], completed=done[stage], total=total, visible=total > 0)
        bars.refresh()

    def keep_showing() -> None:
        while not finished.wait(_REFRESH_SECS):
            show()

    watcher = threading.Thread(target=keep_showing, name="progress", daemon=True)
    with bars:
        watcher.start()
        try:
            yield
        finally:
            finished.set()
            watcher.join()
            show()


def results_console() -> Console:
    """Standard output. Sheets' and sites' text is printed as it is, never as Rich markup."""
    width = None if sys.stdout.isatty() else _PIPED_WIDTH
    return Console(markup=False, emoji=False, highlight=False, width=width)


def print_summary(
    settings: Settings, db: Database, sources: Sequence[str], left: Mapping[Stage, Backlog]
) -> None:
    console = results_console()
    with db.begin() as conn:
        _print_prices(console, conn)
        print_funnel(console, conn)
        _print_stopped_links(console, conn)
    for state in source_states(db, settings):
        if state.label in sources:
            notes = [f"could not be read: {state.error}"] if state.error else state.notices
            for note in notes:
                console.print(one_line(f"{state.label}: {note}", 1000), soft_wrap=True)
    print_backlogs(console, left)


def print_funnel(console: Console, conn: sa.Connection) -> None:
    counts = funnel(conn)
    rows = [(STEP_LABELS[step], f"{count:,}") for step, count in counts.steps.items()]
    console.print(_table(["Step", Column("Links", justify="right")], rows))
    if outcomes := [f"{count:,} {outcome}" for outcome, count in counts.outcomes.items() if count]:
        console.print(f"Outcomes: {', '.join(outcomes)}")


def print_backlogs(console: Console, by_stage: Mapping[Stage, Backlog]) -> None:
    for stage, backlog in by_stage.items():
        if backlog.unfinished:
            is_later = backlog.later == backlog.unfinished and backlog.next_due_secs
            when = f", the first due in {_duration(backlog.next_due_secs or 0)}" if is_later else ""
            console.print(f"Left in {stage.name}: {backlog.unfinished:,}{when}.")
        if backlog.dead:
            console.print(
                f"Dead in {stage.name}: {backlog.dead:,}. `pricetrail retry` tries it again."
            )


def _print_prices(console: Console, conn: sa.Connection) -> None:
    prices = conn.execute(latest_prices().limit(_MAX_PRICES + 1)).all()
    if not prices:
        console.print("No prices yet.")
        return
    columns: list[str | Column] = ["Company", "Offer", Column("Price", justify="right"), "Terms"]
    rows = [(p.company, p.name or p.page_url, _price(p), _terms(p)) for p in prices[:_MAX_PRICES]]
    console.print(_table(columns, rows))
    if len(prices) > _MAX_PRICES:
        console.print(f"These are the first {_MAX_PRICES}. `pricetrail export prices` has all.")


def _print_stopped_links(console: Console, conn: sa.Connection) -> None:
    link = link_outcomes().c
    links = sa.func.count()
    groups = conn.execute(
        sa.select(links, link.company, link.outcome, link.reason, link.mend)
        .where(link.outcome.not_in(UNTROUBLED), link.removed_at.is_(None))
        .group_by(link.company, link.outcome, link.reason, link.mend)
        .order_by(links.desc(), link.company)
        .limit(_MAX_STOPPED + 1)
    ).all()
    rows = [
        (f"{count:,}", company or "", outcome, f"{reason} {mend or ''}")
        for count, company, outcome, reason, mend in groups[:_MAX_STOPPED]
    ]
    if rows:
        columns: list[str | Column] = [Column("Links", justify="right"), "Company"]
        console.print(_table([*columns, Column("Stopped at", no_wrap=True), "Why"], rows))
    if len(groups) > _MAX_STOPPED:
        console.print("More links stopped. `pricetrail export links` has each one's reason.")


def _table(columns: Sequence[str | Column], rows: Iterable[Sequence[str]]) -> Table:
    table = Table(*columns, box=box.SIMPLE_HEAD)
    for row in rows:
        table.add_row(*(Text(one_line(cell, _MAX_CELL_LENGTH), overflow="fold") for cell in row))
    return table


def _price(offer: sa.Row[*tuple[Any, ...]]) -> str:
    if offer.amount is None:
        return "contact sales"
    amount = money(offer.amount, offer.currency, offer.symbol)
    return f"from {amount}" if offer.starting_at else amount


def _terms(offer: sa.Row[*tuple[Any, ...]]) -> str:
    terms = [
        offer.kind == Kind.ADD_ON and "add-on",
        offer.one_time and "one-time",
        offer.per_seat and "per seat",
        offer.unit and f"per {offer.unit}",
        offer.period and f"per {offer.period}",
        offer.billed and f"billed {offer.billed}",
        offer.list_amount and f"was {money(offer.list_amount, offer.currency, offer.symbol)}",
        offer.availability == "out_of_stock" and "out of stock",
    ]
    return ", ".join(term for term in terms if term)


def _duration(secs: float) -> str:
    return f"{secs / 3600:.1f} hours" if secs >= 5400 else f"{max(secs / 60, 1):.0f} min"
