"""`pricetrail doctor`."""

import typer

from pipeline_defs.cli.session import DemoOption, configure


def doctor(demo: DemoOption = False) -> None:
    """Check each setting and service, and say how to mend what is wrong. Spends no model quota."""
    from pipeline_defs.cli.examination import Caution, examine
    from pipeline_defs.reporting.wording import one_line

    failed = 0
    for finding in examine(configure(demo)):
        failed += not finding.ok
        verdict = "warn" if isinstance(finding, Caution) else "ok  " if finding.ok else "FAIL"
        typer.echo(f"{verdict}  {finding.name:<13}  {one_line(finding.message, 1000)}")
    raise typer.Exit(1 if failed else 0)
