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
    """Put dead work back in the queue, with five fresh attempts."""
    from pipeline_defs.work.queue import retry_dead

    with connect(demo) as (_, db):
        count = db.transact(retry_dead, stage=stage)
    typer.echo(f"Dead work put back in the queue: {count:,}." if count else "No work is dead.")
