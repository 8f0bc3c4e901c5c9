"""`pricetrail inspect page`"""

import gzip
import io
import json
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Annotated

import typer

from pipeline_defs.cli.fetching import read_source
from pipeline_defs.clients.web.transport import MIB, PAGE_LIMITS
from pipeline_defs.errors import InputError, PricetrailError

if TYPE_CHECKING:
    from pipeline_defs.extraction.document import Document
    from pipeline_defs.extraction.offers import Reading

_MAX_BYTES = PAGE_LIMITS.max_bytes
_MAX_MIB = _MAX_BYTES // MIB
_GZIP_MAGIC = b"\x1f\x8b"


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

    failures: list[PricetrailError] = []
    with _reader(model) as read:
        for name in files:
            try:
                body, fetched_url, content_type = read_source(name, PAGE_LIMITS)
                reading = read(parse_page(_unpacked(name, body), fetched_url or url, content_type))
            except PricetrailError as error:
                failures.append(error)
                continue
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
    if failures:
        is_bad_input = any(isinstance(failure, InputError) for failure in failures)
        raise (InputError if is_bad_input else PricetrailError)("\n".join(map(str, failures)))


@contextmanager
def _reader(with_model: bool) -> Iterator[Callable[["Document"], "Reading"]]:
    from pipeline_defs.extraction.reader import read_page

    if not with_model:
        yield read_page
        return

    from pipeline_defs.cli.session import configure, connect
    from pipeline_defs.tracking.model.inspection import require_model, reread_with_model

    require_model(configure())
    # The model's quota is shared with every run, and is counted in the database.
    with connect(demo=False) as (settings, db):
        yield lambda document: reread_with_model(settings, db, document, read_page(document))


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
