"""`pricetrail backup` and `pricetrail restore`."""

from pathlib import Path
from typing import Annotated

import typer

from pipeline_defs.cli.session import DemoOption, connect

_File = Annotated[Path, typer.Argument(metavar="FILE")]


def backup(file: _File, demo: DemoOption = False) -> None:
    """Write all links, prices and rules to one file. It is safe while Pricetrail runs."""
    from pipeline_defs.db.backup import write_backup

    with connect(demo) as (_, db):
        typer.echo(f"Wrote {write_backup(db.engine, file):,} rows to {file}.")


def restore(
    file: _File,
    force: Annotated[bool, typer.Option("--force", help="Replace the data that is there.")] = False,
    demo: DemoOption = False,
) -> None:
    """Load a backup into an empty database."""
    from pipeline_defs.upkeep.backup import restore_backup

    with connect(demo) as (_, db):
        typer.echo(f"Restored {restore_backup(db, file, overwrite=force):,} rows from {file}.")
