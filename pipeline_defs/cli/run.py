"""`pricetrail run`."""

from collections.abc import Sequence
from contextlib import ExitStack, closing
from typing import TYPE_CHECKING, Annotated

import typer

from pipeline_defs.cli.session import DemoOption, configure, interrupt_on_signals
from pipeline_defs.errors import InputError, PricetrailError
from pipeline_defs.startup import lasting_objects

if TYPE_CHECKING:
    from pipeline_defs.db.database import Database
    from pipeline_defs.settings import Settings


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
    with lasting_objects():
        from pipeline_defs.db.database import open_database
        from pipeline_defs.demo.sites import serve_sample
        from pipeline_defs.intake.sources import (
            all_sources,
            check_sheets,
            months_to_read,
            on_approval,
        )
        from pipeline_defs.upkeep.backup import back_up_daily

    interrupt_on_signals()
    settings = configure(demo)
    months = _wanted_months(settings, month or [])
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
            _require_tracked_sites(db)
        labels = [source.label for source in sources]
        months = months or months_to_read(db, settings, sources)
        try:
            _carry_out(settings, db, labels, months, until, check_all)
        except PricetrailError:
            back_up_daily(db, settings)  # A run that ends in an error may have stored prices too.
            raise
        back_up_daily(db, settings)


def _carry_out(
    settings: "Settings",
    db: "Database",
    sources: list[str],
    months: list[str],
    until: str | None,
    check_all: bool,
) -> None:
    with lasting_objects():
        from pipeline_defs.cli.progress import progress_bars
        from pipeline_defs.cli.summary import print_summary
        from pipeline_defs.orchestration.instance import open_instance
        from pipeline_defs.orchestration.runner import Order, Runner

    with open_instance(settings) as instance, progress_bars(db):
        left = Runner(settings, db, instance, Order(sources, months, until, check_all)).run()
    print_summary(settings, db, sources, left)


def _wanted_months(settings: "Settings", texts: Sequence[str]) -> list[str]:
    from pipeline_defs.clock import system_clock
    from pipeline_defs.months import open_months, parse_month

    today = system_clock().date()
    known = open_months(settings.first_month, today)
    months = sorted({parse_month(part, today) for text in texts for part in text.split(",")})
    for month in months:
        if month not in known:
            mend = " Set PRICETRAIL_FIRST_MONTH to read earlier ones." if month < known[0] else ""
            raise InputError(f"{month} is not among the months {known[0]} to {known[-1]}.{mend}")
    return months


def _require_tracked_sites(db: "Database") -> None:
    """With no sheet there is still work for whoever used `pricetrail track`."""
    from pipeline_defs.db.tables.companies import domains

    with db.begin() as conn:
        if conn.scalar(domains.select().limit(1)) is None:
            raise InputError(
                "There is no sheet to read. Name one (`pricetrail run links.xlsx`), set "
                "GOOGLE_SHEETS_URLS, or try `pricetrail run --demo`."
            )
