"""`pricetrail sources`"""

from typing import TYPE_CHECKING, Annotated

import typer

from pipeline_defs.cli.session import DemoOption, connect

if TYPE_CHECKING:
    from pipeline_defs.intake.overview import SourceState


def sources(
    forget: Annotated[
        str | None,
        typer.Option(metavar="SHEET", help="Stop reading this source. Its links are kept."),
    ] = None,
    demo: DemoOption = False,
) -> None:
    """List the spreadsheets that are read, or forget one."""
    from pipeline_defs.intake.overview import source_states
    from pipeline_defs.intake.sources import forget_source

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
