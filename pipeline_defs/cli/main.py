"""The entry point of `pricetrail`: registers the commands, and turns errors into exit codes."""

import errno
import sys

import typer

from pipeline_defs.cli import export, inspect, manage, run, serve, status
from pipeline_defs.runtime.errors import PricetrailError

app = typer.Typer(
    help="From a sheet of LinkedIn links to a daily, evidenced history of each company's prices.",
    no_args_is_help=True,
    add_completion=False,
    # The pretty ones print local variables, secrets among them.
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command in (
    *(run.run, serve.up, serve.down, status.status, status.doctor),
    *(manage.sources, manage.track, manage.retry),
    *(export.export, export.report, export.backup, export.restore),
):
    app.command()(command)

parsers = typer.Typer(help="Run the pipeline's own readers on files or URLs.", no_args_is_help=True)
parsers.command("sheet")(inspect.inspect_sheet)
parsers.command("sitemap")(inspect.inspect_sitemap)
parsers.command("page")(inspect.inspect_page)
app.add_typer(parsers, name="inspect")

parts = typer.Typer(help="Run one part of `up`, for a container each.", no_args_is_help=True)
for part in (serve.dashboard, serve.webserver, serve.daemon, serve.worker):
    parts.command()(part)
app.add_typer(parts, name="serve")


def main() -> None:
    try:
        app()
    except PricetrailError as error:
        typer.echo(f"Error: {error}", err=True)
        sys.exit(error.exit_code)
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT):
            raise
        place = f" at {error.filename}" if error.filename else ""
        typer.echo(f"Error: The disk is full{place}. Free some space, and try again.", err=True)
        sys.exit(PricetrailError.exit_code)
    except Exception as error:
        # Imported here, since `inspect` must start without the database's libraries.
        import psycopg
        from sqlalchemy.exc import OperationalError

        if not isinstance(error, OperationalError | psycopg.OperationalError):
            raise
        cause = str(getattr(error, "orig", error)).strip().partition("\n")[0]
        typer.echo(f"Error: The database failed: {cause}. Nothing stored is lost.", err=True)
        sys.exit(PricetrailError.exit_code)
