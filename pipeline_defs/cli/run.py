"""`pricetrail run`: takes sheets all the way to prices once, and prints the results."""

from contextlib import ExitStack, closing
from typing import TYPE_CHECKING, Annotated

import typer

from pipeline_defs.cli.session import DemoOption, configure, interrupt_on_signals
from pipeline_defs.config.months import parse_open_months
from pipeline_defs.runtime.clock import system_clock
from pipeline_defs.runtime.errors import InputError, PricetrailError
from pipeline_defs.runtime.startup import gc_frozen

if TYPE_CHECKING:
    from pipeline_defs.config.settings import Settings
    from pipeline_defs.db.database import Database


def run(
    sheets: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[SHEET]...",
            help="Google Sheets URLs or .xlsx, .csv or .tsv files, which are remembered as "
            "sources. Without any, all sources.",
        ),
    ] = None,
    month: Annotated[
        list[str] | None,
        typer.Option(metavar="M", help="Only this month, such as aug or 2026-08. May be repeated."),
    ] = None,
    until: Annotated[
        str | None, typer.Option(metavar="ASSET", help="Run only this asset and those before it.")
    ] = None,
    check_all: Annotated[
        bool, typer.Option("--check-all", help="Also check the items that are not due yet.")
    ] = False,
    demo: DemoOption = False,
) -> None:
    """Take sheets of links all the way to prices, once."""
    with gc_frozen():
        from pipeline_defs.db.database import open_database
        from pipeline_defs.demo.sites import serve_sample
        from pipeline_defs.intake.sources import (
            all_sources,
            check_sheets,
            months_to_read,
            on_approval,
        )
        from pipeline_defs.runtime.logs import deferred_warnings
        from pipeline_defs.upkeep.backup import back_up_daily

    interrupt_on_signals()
    settings = configure(demo)
    months = parse_open_months(month or [], settings.first_month, system_clock().date())
    with ExitStack() as stack:
        if settings.demo:
            if sheets:
                raise InputError("--demo reads the sample sheet only. Leave out one or the other.")
            sheets = [str(stack.enter_context(serve_sample(settings)))]
        named = check_sheets(settings, sheets or [])
        db = stack.enter_context(closing(open_database(settings)))
        stack.enter_context(on_approval(db, named))
        sources = named or all_sources(db, settings)
        if not sources:
            _require_something_tracked(db)
        if settings.log_format == "text":  # JSON lines are for a program, which wants them all.
            stack.enter_context(deferred_warnings(settings.secrets()))
        labels = [source.label for source in sources]
        months = months or months_to_read(db, settings, sources)
        try:
            _run_pipeline(settings, db, labels, months, until, check_all)
        except PricetrailError:
            back_up_daily(db, settings)  # A run that ends in an error may have stored prices too.
            raise
        back_up_daily(db, settings)


def _run_pipeline(
    settings: "Settings",
    db: "Database",
    sources: list[str],
    months: list[str],
    until: str | None,
    check_all: bool,
) -> None:
    with gc_frozen():
        from pipeline_defs.cli.display import print_summary, progress_bars
        from pipeline_defs.orchestration.processes.runner import Runner, RunOptions
        from pipeline_defs.orchestration.storage import open_instance

    with open_instance(settings) as instance, progress_bars(db):
        left = Runner(settings, db, instance, RunOptions(sources, months, until, check_all)).run()
    print_summary(settings, db, sources, left)


def _require_something_tracked(db: "Database") -> None:
    """With no sheet there is still work for whoever used `pricetrail track`."""
    from pipeline_defs.db.tables.companies import companies, domains

    with db.begin() as conn:
        if not any(conn.scalar(table.select().limit(1)) for table in (companies, domains)):
            raise InputError(
                "There is no sheet to read. Name one (`pricetrail run links.xlsx`), set "
                "GOOGLE_SHEETS_URLS, or try `pricetrail run --demo`."
            )
