"""`pricetrail retry`."""

from typing import Annotated

import typer

from pipeline_defs.cli.session import DemoOption, connect
from pipeline_defs.stages import Stage


def retry(
    stage: Annotated[
        Stage | None, typer.Option(case_sensitive=False, help="Only this stage's work.")
    ] = None,
    demo: DemoOption = False,
) -> None:
    """Put dead work back in the queue, with five fresh attempts, and lift holds on sites."""
    from pipeline_defs.work.queue import retry_dead
    from pipeline_defs.work.rate_limits import clear_backoffs

    with connect(demo) as (_, db):
        count = db.transact(retry_dead, stage=stage)
        lifted = db.transact(clear_backoffs)
    typer.echo(f"Dead work put back in the queue: {count:,}." if count else "No work is dead.")
    if lifted:
        typer.echo(f"Holds on sites lifted: {lifted:,}.")
