"""`pricetrail inspect sitemap`: what the pipeline's reader makes of a file."""

import json
from typing import Annotated

import typer

from pipeline_defs.errors import InputError, PricetrailError


def inspect_sitemap(
    sources: Annotated[list[str], typer.Argument(metavar="FILE...", help="Files or URLs.")],
    url: Annotated[
        str | None, typer.Option(help="Where the files came from, for their relative entries.")
    ] = None,
) -> None:
    """Print one JSON line per sitemap: its kind, its URLs, and whether it was read in full."""
    from pipeline_defs.catalog.formats.reader import read_sitemap
    from pipeline_defs.cli.fetching import read_source
    from pipeline_defs.clients.web.transport import SITEMAP_LIMITS
    from pipeline_defs.sites import website_url

    base_url = url and website_url(url)
    if url and not base_url:
        raise InputError(f"--url {url!r} is not a web address, like https://shop.example/.")
    errors: list[PricetrailError] = []
    for source in sources:
        try:
            body, fetched_from, _ = read_source(source, SITEMAP_LIMITS)
        except PricetrailError as error:
            errors.append(error)
            continue
        listing = read_sitemap(body, fetched_from or base_url)
        line = {
            "source": source,
            "kind": listing.kind,
            "urls": listing.urls,
            "sitemaps": listing.sitemaps,
            "complete": listing.complete,
            "problem": listing.problem,
        }
        typer.echo(json.dumps(line))
    if errors:
        worst = max(errors, key=lambda error: error.exit_code)
        raise type(worst)(" ".join(map(str, errors)))
