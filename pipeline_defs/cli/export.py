"""`pricetrail export`."""

import sys
from contextlib import closing
from pathlib import Path
from typing import Annotated

import typer

from pipeline_defs.cli.session import DemoOption, connect
from pipeline_defs.errors import InputError
from pipeline_defs.reporting.exports.kinds import ExportFormat, ExportKind


def export(
    what: Annotated[ExportKind, typer.Argument(help="The table to export.")],
    file_format: Annotated[
        ExportFormat | None,
        typer.Option("--format", help="By default the output file's ending, or else csv."),
    ] = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="A file, in place of standard output.")
    ] = None,
    demo: DemoOption = False,
) -> None:
    """Write links, prices, their history and more as CSV, JSON lines or a workbook."""
    from pipeline_defs.reporting.exports.files import save
    from pipeline_defs.reporting.exports.streams import stream_export

    if output == Path("-"):
        output = None
    file_format = file_format or _format_of(output)
    if file_format is ExportFormat.XLSX and output is None and sys.stdout.isatty():
        raise InputError(f"A workbook cannot be shown in a terminal. Add --output {what}.xlsx.")
    with (
        connect(demo) as (settings, db),
        closing(stream_export(db, settings, what, file_format)) as chunks,
    ):
        if output is None:
            sys.stdout.buffer.writelines(chunks)
            sys.stdout.buffer.flush()
        else:
            save(chunks, output.expanduser())


def _format_of(output: Path | None) -> ExportFormat:
    ending = output.suffix.lower() if output else None
    return next((each for each in ExportFormat if f".{each}" == ending), ExportFormat.CSV)
