"""The commands that change what Pricetrail works on: `sources`, `track` and `retry`."""

from typing import TYPE_CHECKING, Annotated

import typer

from pipeline_defs.cli.session import DemoOption, connect
from pipeline_defs.config.stages import Stage
from pipeline_defs.runtime.errors import InputError

if TYPE_CHECKING:
    from pipeline_defs.intake.sources import SourceState


def sources(
    forget: Annotated[
        str | None,
        typer.Option(metavar="SHEET", help="Stop reading this source. Its links are kept."),
    ] = None,
    demo: DemoOption = False,
) -> None:
    """List the spreadsheets that are read, or forget one."""
    from pipeline_defs.intake.sources import forget_source, source_states

    with connect(demo) as (settings, db):
        if forget is not None:
            typer.echo(f"Forgot {forget_source(db, settings, forget)}. Its links are kept.")
            return
        states = source_states(db, settings)
    for state in states:
        typer.echo("\n  ".join(_describe(state)))
    if not states:
        typer.echo(
            "There are no sources. Add one with `pricetrail run SHEET`, or in GOOGLE_SHEETS_URLS.",
            err=True,
        )


def _describe(state: "SourceState") -> list[str]:
    lines = [f"{state.location} ({'configured' if state.is_configured else 'remembered'})"]
    if state.label != state.location:
        lines.append(f"Label: {state.label}")
    if state.last_read_at:
        lines += [
            f"Last read: {state.last_read_at:%Y-%m-%d %H:%M} UTC",
            f"Months: {', '.join(state.months) or 'none'}",
            f"Links: {state.links:,}",
        ]
    else:
        lines.append("Last read: never")
    if state.error:
        lines.append(f"Failing: {state.error}")
    return lines + [f"Note: {notice}." for notice in state.notices]


def track(
    url: Annotated[
        str | None, typer.Argument(help="A site's home page, or one page of it.")
    ] = None,
    company: Annotated[
        str | None,
        typer.Option(
            metavar="NAME", help="Add this company. With no URL, its site is searched for."
        ),
    ] = None,
    page: Annotated[
        bool, typer.Option("--page", help="Track a home page itself, and not its whole site.")
    ] = False,
    demo: DemoOption = False,
) -> None:
    """Track a site, a single page or a company directly."""
    from pipeline_defs.catalog.controls import track_url
    from pipeline_defs.companies.controls import add_company

    if url is None and (company is None or page):
        raise InputError("Give the URL of a site or a page, or a name with `--company NAME`.")
    lines = []
    with connect(demo) as (_, db), db.begin() as conn:
        if company is not None:
            company_id = add_company(conn, company, url, db.now())
            lines.append(f"Tracking the company {company.strip()} (id {company_id})")
        if url is not None:
            tracked = track_url(conn, url, db.now(), as_page=page)
            what = "site" if tracked.item_id is None else "page"
            lines.append(f"Tracking the {what} {tracked.url}")
    typer.echo("\n".join(lines))
    command = "pricetrail run --demo" if demo else "pricetrail run"
    typer.echo(f"Its prices are read by `{command}`, or by a running scheduler.", err=True)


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
