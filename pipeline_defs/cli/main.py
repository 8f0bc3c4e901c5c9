"""The commands, and how their errors are shown."""

import sys

import typer

from pipeline_defs.cli.down import down
from pipeline_defs.errors import PricetrailError

app = typer.Typer(
    help="From a sheet of LinkedIn links to a daily, evidenced history of each company's prices.",
    no_args_is_help=True,
    add_completion=False,
    # The pretty ones print local variables, secrets among them.
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.command()(down)

inspect = typer.Typer(help="Run the pipeline's own readers on files or URLs.", no_args_is_help=True)
app.add_typer(inspect, name="inspect")


def main() -> None:
    try:
        app()
    except PricetrailError as error:
        typer.echo(f"Error: {error}", err=True)
        sys.exit(error.exit_code)
