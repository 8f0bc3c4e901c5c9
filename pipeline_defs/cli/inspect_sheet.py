"""`pricetrail inspect sheet`"""

import json
from dataclasses import asdict
from typing import Annotated

import typer

from pipeline_defs.cli.session import configure
from pipeline_defs.errors import InputError


def inspect_sheet(
    files: Annotated[
        list[str],
        typer.Argument(metavar="FILE...", help="An .xlsx, .csv or .tsv file, or a Google Sheet."),
    ],
) -> None:
    """Print each distinct LinkedIn link of a spreadsheet as a line of JSON. Nothing is stored."""
    from pipeline_defs.clients.sheets.client import SheetsClient
    from pipeline_defs.clients.sheets.grid import SheetError
    from pipeline_defs.clock import system_clock
    from pipeline_defs.intake.config import named_sources
    from pipeline_defs.intake.inspection import inspect_source
    from pipeline_defs.intake.tabs import Calendar

    settings = configure()
    sheets = SheetsClient(settings)
    calendar = Calendar(settings.first_month, system_clock().date())
    failures = []
    for name in files:
        [source] = named_sources(settings, [name])
        try:
            inspection = inspect_source(source, sheets.open(source.location), calendar)
        except SheetError as error:
            failures.append(f"Cannot read {name}: {error}")
            continue
        for link in inspection.links:
            typer.echo(json.dumps(asdict(link)))
        for notice in inspection.notices:
            typer.echo(f"{name}: {notice}.", err=True)
    if failures:
        raise InputError("\n".join(failures))
