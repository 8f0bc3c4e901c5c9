"""`pricetrail inspect`: prints what the pipeline's parsers make of a file or a URL."""

import gzip
import io
import json
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING, Annotated
from urllib.parse import unquote, urlsplit

import typer

from pipeline_defs.cli.session import configure, connect
from pipeline_defs.clients.web.response import MIB, PAGE_LIMITS, SITEMAP_LIMITS, Limits
from pipeline_defs.runtime.clock import system_clock
from pipeline_defs.runtime.errors import InputError, PricetrailError
from pipeline_defs.runtime.redaction import with_labels

if TYPE_CHECKING:
    from pipeline_defs.clients.sheets.grid import Spreadsheet
    from pipeline_defs.config.settings import Settings
    from pipeline_defs.extraction.document import Document
    from pipeline_defs.extraction.offers import Reading
    from pipeline_defs.intake.config import Source

_SHEET_DOWNLOAD_SECS = 300
_GZIP_MAGIC = b"\x1f\x8b"


def inspect_sheet(
    files: Annotated[
        list[str],
        typer.Argument(metavar="FILE...", help="A workbook, a CSV file, or a sheet's URL."),
    ],
) -> None:
    """Print each distinct LinkedIn link of a spreadsheet as a line of JSON. Nothing is stored."""
    from pipeline_defs.clients.sheets.grid import SheetError
    from pipeline_defs.intake.reading import inspect_source
    from pipeline_defs.intake.tabs import MonthCalendar

    settings = configure()
    calendar = MonthCalendar(settings.first_month, system_clock().date())

    def show(name: str) -> None:
        try:
            inspection = inspect_source(*_open_sheet(name, settings), calendar)
        except SheetError as error:
            raise InputError(f"Cannot read {with_labels(name)}: {error}") from error
        for link in inspection.links:
            typer.echo(json.dumps(asdict(link)))
        for notice in inspection.notices:
            typer.echo(f"{with_labels(name)}: {notice}.", err=True)

    _for_each(files, show)


def inspect_sitemap(
    sources: Annotated[list[str], typer.Argument(metavar="FILE...", help="Files or URLs.")],
    url: Annotated[
        str | None, typer.Option(help="Where the files came from, for their relative entries.")
    ] = None,
) -> None:
    """Print one JSON line per sitemap: its kind, its URLs, and whether it was read in full."""
    from pipeline_defs.catalog.discovery.sitemap_parser import parse_sitemap
    from pipeline_defs.links.sites import website_url

    base_url = url and website_url(url)
    if url and not base_url:
        raise InputError(f"--url {url!r} is not a web address, like https://shop.example/.")

    def show(source: str) -> None:
        body, fetched_from, _ = _read(source, SITEMAP_LIMITS)
        listing = parse_sitemap(body, fetched_from or base_url)
        line = {
            "source": source,
            "kind": listing.kind,
            "urls": listing.urls,
            "sitemaps": listing.sitemaps,
            "complete": listing.complete,
            "problem": listing.problem,
        }
        typer.echo(json.dumps(line))

    _for_each(sources, show)


def inspect_page(
    files: Annotated[
        list[str], typer.Argument(metavar="FILE...", help="An .html or .html.gz file, or a URL.")
    ],
    url: Annotated[
        str | None,
        typer.Option(help="Where the file came from. It can name a variant and a country."),
    ] = None,
    model: Annotated[
        bool, typer.Option("--model", help="Ask Gemini too, wherever a daily check would.")
    ] = False,
) -> None:
    """Print each page's outcome and offers as a line of JSON. No price is stored."""
    from pipeline_defs.extraction.document import parse_page

    def show(name: str) -> None:
        body, fetched_url, content_type = _read(name, PAGE_LIMITS)
        reading = read(parse_page(_gunzip(name, body), fetched_url or url, content_type))
        fields = {
            "source": name,
            "outcome": reading.outcome.value,
            "offers": [offer.json_fields() for offer in reading.offers],
            "title": reading.title,
            "reason": reading.reason,
            "confidence": round(reading.confidence, 3),
            "doubtful": reading.doubtful,
        }
        typer.echo(json.dumps(fields))

    with _page_reader(model) as read:
        _for_each(files, show)


def _for_each(names: Iterable[str], show: Callable[[str], None]) -> None:
    """Goes on after a file fails, and then raises one error that names every failure."""
    errors = []
    for name in names:
        try:
            show(name)
        except PricetrailError as error:
            errors.append(error)
    if errors:
        is_bad_input = any(isinstance(error, InputError) for error in errors)
        raise (InputError if is_bad_input else PricetrailError)("\n".join(map(str, errors)))


def _open_sheet(name: str, settings: "Settings") -> tuple["Source", "Spreadsheet"]:
    from pipeline_defs.clients.sheets.client import SheetsClient, open_content
    from pipeline_defs.clients.sheets.grid import MAX_FILE_BYTES
    from pipeline_defs.clients.sheets.locations import is_other_url
    from pipeline_defs.intake.config import Source, named_sources

    if is_other_url(name):
        content, _, _ = _read(name, Limits(MAX_FILE_BYTES, _SHEET_DOWNLOAD_SECS))
        return Source(name), open_content(PurePosixPath(unquote(urlsplit(name).path)), content)
    [source] = named_sources(settings, [name])
    return source, SheetsClient(settings).open(source.location)


@contextmanager
def _page_reader(with_model: bool) -> Iterator[Callable[["Document"], "Reading"]]:
    from pipeline_defs.extraction.reader import read_page

    if not with_model:
        yield read_page
        return

    from pipeline_defs.tracking.model.inspection import require_model, reread_with_model

    require_model(configure())
    # The model's quota is shared with every run, and is counted in the database.
    with connect(demo=False) as (settings, db):
        yield lambda document: reread_with_model(settings, db, document, read_page(document))


def _gunzip(name: str, body: bytes) -> bytes:
    if not body.startswith(_GZIP_MAGIC):
        return body
    try:
        with gzip.GzipFile(fileobj=io.BytesIO(body)) as packed:
            html = packed.read(PAGE_LIMITS.max_bytes + 1)
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"{name} is a damaged gzip file ({error}). Save it again.") from error
    if len(html) > PAGE_LIMITS.max_bytes:
        limit = PAGE_LIMITS.max_bytes // MIB
        raise InputError(f"{name} unpacks to more than the limit of {limit} MiB for a page.")
    return html


def _read(name: str, limits: Limits) -> tuple[bytes, str | None, str | None]:
    """A file's bytes, or a URL's with its final address and content type."""
    if name.lower().startswith(("http://", "https://")):
        return _fetch(name, limits)
    try:
        with Path(name).open("rb") as file:
            body = file.read(limits.max_bytes + 1)
    except OSError as error:
        raise InputError(f"{name} cannot be read: {error.strerror}. Check the path.") from error
    if len(body) > limits.max_bytes:
        raise InputError(f"{name} is over the limit of {limits.max_bytes // MIB} MiB.")
    return body, None, None


def _fetch(url: str, limits: Limits) -> tuple[bytes, str | None, str | None]:
    """With the pipeline's own client, so robots.txt and the address rules apply."""
    import asyncio

    from pipeline_defs.clients.web.client import WebClient
    from pipeline_defs.clients.web.response import FetchError, SiteBusyError

    async def get() -> tuple[bytes, str | None, str | None]:
        async with WebClient(configure(), None) as web:
            reply = await web.get(url, limits=limits)
        return reply.body, reply.url, reply.content_type

    try:
        return asyncio.run(get())
    except (FetchError, SiteBusyError) as error:
        raise PricetrailError(f"{url} was not fetched: {error}") from error
