"""`pricetrail down`."""

import typer

from pipeline_defs.cli.session import DemoOption, configure


def down(demo: DemoOption = False) -> None:
    """Stop the private Postgres. Any command starts it again."""
    from pipeline_defs.db.server import PrivateServer

    was_running = PrivateServer(configure(demo).home).stop()
    typer.echo(f"The private Postgres {'has stopped' if was_running else 'is not running'}.")
