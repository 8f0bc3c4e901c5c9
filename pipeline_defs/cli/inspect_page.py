"""`pricetrail inspect page`"""

import gzip
import io
import json
import zlib
from typing import Annotated

import typer

from pipeline_defs.cli.fetching import read_source
from pipeline_defs.errors import InputError, PricetrailError

_MAX_MIB = 10
_MAX_BYTES = _MAX_MIB * 2**20
_GZIP_MAGIC = b"\x1f\x8b"


def inspect_page(
    files: Annotated[
        list[str], typer.Argument(metavar="FILE...", help="An .html or .html.gz file, or a URL.")
    ],
    url: Annotated[
        str | None,
        typer.Option(help="Where the file came from. It can name a variant and a country."),
    ] = None,
) -> None:
    """Print each page's outcome and offers as a line of JSON. Nothing is stored."""
    from pipeline_defs.extraction.document import parse_page
    from pipeline_defs.extraction.reader import read_page

    failures: list[PricetrailError] = []
    for name in files:
        try:
            body, fetched_url, content_type = read_source(name, _MAX_BYTES)
            document = parse_page(_unpacked(name, body), fetched_url or url, content_type)
        except PricetrailError as error:
            failures.append(error)
            continue
        reading = read_page(document)
        fields = {
            "source": name,
            "outcome": reading.outcome.value,
            "offers": [offer.json_fields() for offer in reading.offers],
            "title": reading.title,
            "reason": reading.reason,
            "doubtful": reading.doubtful,
        }
        typer.echo(json.dumps(fields))
    if failures:
        is_bad_input = any(isinstance(failure, InputError) for failure in failures)
        raise (InputError if is_bad_input else PricetrailError)("\n".join(map(str, failures)))


def _unpacked(name: str, body: bytes) -> bytes:
    if not body.startswith(_GZIP_MAGIC):
        return body
    try:
        with gzip.GzipFile(fileobj=io.BytesIO(body)) as packed:
            html = packed.read(_MAX_BYTES + 1)
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"{name} is a damaged gzip file ({error}). Save it again.") from error
    if len(html) > _MAX_BYTES:
        raise InputError(f"{name} unpacks to more than the limit of {_MAX_MIB} MiB for a page.")
    return html
