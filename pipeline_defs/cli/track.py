"""`pricetrail track`: a site, a page or a company that no sheet names."""

from typing import Annotated

import typer

from pipeline_defs.cli.session import DemoOption, connect
from pipeline_defs.errors import InputError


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
