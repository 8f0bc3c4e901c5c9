"""The commands that show how Pricetrail is doing: `status` and `doctor`."""

from collections.abc import Iterator
from typing import TYPE_CHECKING
from zoneinfo import ZoneInfo

import typer

from pipeline_defs.cli.session import DemoOption, configure, connect

if TYPE_CHECKING:
    from pipeline_defs.upkeep.scheduler import SchedulerStatus


def status(demo: DemoOption = False) -> None:
    """Show the scheduler's state, the funnel from links to prices, and any trouble."""
    from pipeline_defs.cli.display import print_backlogs, print_funnel, results_console
    from pipeline_defs.reporting.wording import one_line
    from pipeline_defs.upkeep.incidents import open_messages
    from pipeline_defs.upkeep.scheduler import Scheduler
    from pipeline_defs.work.queue import backlogs

    console = results_console()
    with connect(demo) as (settings, db):
        scheduler = Scheduler(settings, db).status(ask_dagster=False)
        for line in _describe(scheduler, ZoneInfo(settings.scheduler_timezone)):
            console.print(line)
        with db.begin() as conn:
            print_funnel(console, conn)
            print_backlogs(console, backlogs(conn))
            for message in open_messages(conn):
                console.print(f"Incident: {one_line(message, 500)}")


def doctor(demo: DemoOption = False) -> None:
    """Check each setting and service, and say how to fix what is wrong. Spends no model quota."""
    from pipeline_defs.cli.diagnostics import Caution, diagnose
    from pipeline_defs.reporting.wording import one_line

    failed = 0
    for finding in diagnose(configure(demo)):
        failed += not finding.ok
        label = "warn" if isinstance(finding, Caution) else "ok  " if finding.ok else "FAIL"
        typer.echo(f"{label}  {finding.name:<13}  {one_line(finding.message, 1000)}")
    raise typer.Exit(1 if failed else 0)


def _describe(scheduler: "SchedulerStatus", zone: ZoneInfo) -> Iterator[str]:
    yield f"Scheduler: {scheduler.state}"
    yield from scheduler.problems
    yield f"Active items: {scheduler.active_items:,}"
    if scheduler.next_run_at:
        yield f"Next check: {scheduler.next_run_at.astimezone(zone):%Y-%m-%d %H:%M %Z}"
    if last := scheduler.last_run:
        yield (
            f"Last check: {last.started_at.astimezone(zone):%Y-%m-%d %H:%M %Z}, {last.status}: "
            f"{last.items_success:,} of {last.items_total:,} succeeded, "
            f"{last.items_failed:,} failed"
        )
