"""The commands, and how their errors are shown."""

import errno
import sys

import typer

from pipeline_defs.cli import serve
from pipeline_defs.cli.backups import backup, restore
from pipeline_defs.cli.doctor import doctor
from pipeline_defs.cli.down import down
from pipeline_defs.cli.export import export, report
from pipeline_defs.cli.inspect_page import inspect_page
from pipeline_defs.cli.inspect_sheet import inspect_sheet
from pipeline_defs.cli.inspect_sitemap import inspect_sitemap
from pipeline_defs.cli.retry import retry
from pipeline_defs.cli.run import run
from pipeline_defs.cli.sources import sources
from pipeline_defs.cli.status import status
from pipeline_defs.cli.track import track
from pipeline_defs.cli.up import up
from pipeline_defs.errors import PricetrailError

app = typer.Typer(
    help="From a sheet of LinkedIn links to a daily, evidenced history of each company's prices.",
    no_args_is_help=True,
    add_completion=False,
    # The pretty ones print local variables, secrets among them.
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command in (
    run,
    up,
    down,
    status,
    doctor,
    sources,
    export,
    report,
    track,
    retry,
    backup,
    restore,
):
    app.command()(command)

inspect = typer.Typer(help="Run the pipeline's own readers on files or URLs.", no_args_is_help=True)
inspect.command("sheet")(inspect_sheet)
inspect.command("sitemap")(inspect_sitemap)
inspect.command("page")(inspect_page)
app.add_typer(inspect, name="inspect")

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
