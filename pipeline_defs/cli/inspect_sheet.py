"""`pricetrail inspect sheet`"""

import json
from dataclasses import asdict
from pathlib import PurePosixPath
from typing import TYPE_CHECKING, Annotated
from urllib.parse import unquote, urlsplit

import typer

from pipeline_defs.cli.fetching import read_source
from pipeline_defs.cli.session import configure
from pipeline_defs.clients.web.transport import Limits
from pipeline_defs.clock import system_clock
from pipeline_defs.errors import InputError
from pipeline_defs.sheet_labels import with_labels

if TYPE_CHECKING:
    from pipeline_defs.clients.sheets.grid import Spreadsheet
    from pipeline_defs.intake.config import Source
    from pipeline_defs.settings import Settings

_DOWNLOAD_SECS = 300


def inspect_sheet(
    files: Annotated[
        list[str],
        typer.Argument(metavar="FILE...", help="A workbook, a CSV file, or a sheet's URL."),
    ],
) -> None:
    """Print each distinct LinkedIn link of a spreadsheet as a line of JSON. Nothing is stored."""
    from pipeline_defs.clients.sheets.grid import SheetError
    from pipeline_defs.intake.inspection import inspect_source
    from pipeline_defs.intake.tabs import Calendar

    settings = configure()
    calendar = Calendar(settings.first_month, system_clock().date())
    failures = []
    for name in files:
        try:
            inspection = inspect_source(*_open(name, settings), calendar)
        except SheetError as error:
            failures.append(f"Cannot read {with_labels(name)}: {error}")
            continue
        for link in inspection.links:
            typer.echo(json.dumps(asdict(link)))
        for notice in inspection.notices:
            typer.echo(f"{with_labels(name)}: {notice}.", err=True)
    if failures:
        raise InputError("\n".join(failures))


def _open(name: str, settings: "Settings") -> tuple["Source", "Spreadsheet"]:
    from pipeline_defs.clients.sheets.client import SheetsClient
    from pipeline_defs.clients.sheets.files import open_content
    from pipeline_defs.clients.sheets.grid import MAX_FILE_BYTES
    from pipeline_defs.clients.sheets.locations import is_other_url
    from pipeline_defs.intake.config import Source, named_sources

    if is_other_url(name):
        content, _, _ = read_source(name, Limits(MAX_FILE_BYTES, _DOWNLOAD_SECS))
        return Source(name), open_content(PurePosixPath(unquote(urlsplit(name).path)), content)
    [source] = named_sources(settings, [name])
    return source, SheetsClient(settings).open(source.location)
