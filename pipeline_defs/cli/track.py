"""`pricetrail track`: a site or a page that no sheet names."""

from typing import Annotated

import typer

from pipeline_defs.cli.session import DemoOption, connect


def track(
    url: Annotated[str, typer.Argument(help="A site's home page, or one page of it.")],
    page: Annotated[
        bool, typer.Option("--page", help="Track a home page itself, and not its whole site.")
    ] = False,
    demo: DemoOption = False,
) -> None:
    """Track a site or a single page directly."""
    from pipeline_defs.catalog.controls import track_url

    with connect(demo) as (_, db):
        tracked = db.transact(track_url, url, db.now(), as_page=page)
    what = "site" if tracked.item_id is None else "page"
    typer.echo(f"Tracking the {what} {tracked.url}")
    command = "pricetrail run --demo" if demo else "pricetrail run"
    typer.echo(f"Its prices are read by `{command}`, or by a running scheduler.", err=True)
