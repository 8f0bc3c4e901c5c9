"""The commands that move data in or out as files: `export`, `report`, `backup` and `restore`."""

import sys
from collections.abc import Iterable
from contextlib import closing
from datetime import datetime
from pathlib import Path
from typing import Annotated

import typer

from pipeline_defs.cli.session import DemoOption, connect
from pipeline_defs.reporting.exports.kinds import ExportFormat, ExportKind
from pipeline_defs.runtime.errors import InputError

FileArgument = Annotated[Path, typer.Argument(metavar="FILE")]
OutputOption = Annotated[
    Path | None, typer.Option("--output", "-o", help="A file, in place of standard output.")
]
SinceOption = Annotated[
    datetime | None,
    typer.Option(formats=["%Y-%m-%d"], metavar="DATE", help="The first day, like 2026-08-17."),
]


def export(
    what: Annotated[ExportKind, typer.Argument(help="The table to export.")],
    file_format: Annotated[
        ExportFormat | None,
        typer.Option("--format", help="By default the output file's ending, or else csv."),
    ] = None,
    output: OutputOption = None,
    since: SinceOption = None,
    company: Annotated[
        str | None, typer.Option(metavar="NAME", help="Only this company's rows. An id will do.")
    ] = None,
    currency: Annotated[
        str | None, typer.Option(metavar="CODE", help="Of the comparison, like EUR.")
    ] = None,
    demo: DemoOption = False,
) -> None:
    """Write links, prices, their history and more as CSV, JSON lines or a workbook."""
    from pipeline_defs.reporting.exports.streams import stream_export

    file_format = file_format or _format_of(output)
    if file_format is ExportFormat.XLSX and output in (None, Path("-")) and sys.stdout.isatty():
        raise InputError(f"A workbook cannot be shown in a terminal. Add --output {what}.xlsx.")
    day = since.date() if since else None
    with (
        connect(demo) as (settings, db),
        closing(stream_export(db, settings, what, file_format, day, company, currency)) as chunks,
    ):
        _write(chunks, output)


def report(
    since: SinceOption = None, output: OutputOption = None, demo: DemoOption = False
) -> None:
    """Write what changed in the last seven days, as one HTML file."""
    from pipeline_defs.reporting.report.contents import build_report
    from pipeline_defs.reporting.report.output import render_file

    with connect(demo) as (settings, db):
        found = build_report(db, settings, since.date() if since else None)
    if output is None and sys.stdout.isatty():
        output = Path(f"pricetrail-report-{found.until:%Y-%m-%d}.html")
        typer.echo(f"Writing {output}", err=True)
    _write([render_file(found, settings.public_url).encode()], output)


def backup(file: FileArgument, demo: DemoOption = False) -> None:
    """Write all links, prices and rules to one file. It is safe while Pricetrail runs."""
    from pipeline_defs.db.backup import write_backup

    with connect(demo) as (_, db):
        typer.echo(f"Wrote {write_backup(db.engine, file):,} rows to {file}.")


def restore(
    file: FileArgument,
    force: Annotated[bool, typer.Option("--force", help="Replace the data that is there.")] = False,
    demo: DemoOption = False,
) -> None:
    """Load a backup into an empty database."""
    from pipeline_defs.upkeep.backup import restore_backup

    with connect(demo) as (_, db):
        typer.echo(f"Restored {restore_backup(db, file, overwrite=force):,} rows from {file}.")


def _write(chunks: Iterable[bytes], output: Path | None) -> None:
    from pipeline_defs.reporting.exports.streams import save

    if output is None or output == Path("-"):
        sys.stdout.buffer.writelines(chunks)
        sys.stdout.buffer.flush()
    else:
        save(chunks, output.expanduser())


def _format_of(output: Path | None) -> ExportFormat:
    ending = output.suffix.lower() if output else None
    return next((each for each in ExportFormat if f".{each}" == ending), ExportFormat.CSV)
