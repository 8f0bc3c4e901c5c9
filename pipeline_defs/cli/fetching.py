"""What `inspect` reads: a file, or a URL fetched under the pipeline's own rules."""

from pathlib import Path

from pipeline_defs.clients.web.transport import Limits
from pipeline_defs.errors import InputError, PricetrailError


def read_source(name: str, limits: Limits) -> tuple[bytes, str | None, str | None]:
    """The bytes and, for a URL, its final address and content type."""
    if name.lower().startswith(("http://", "https://")):
        return _fetch(name, limits)
    try:
        with Path(name).open("rb") as file:
            body = file.read(limits.max_bytes + 1)
    except OSError as error:
        raise InputError(f"{name} cannot be read: {error.strerror}. Check the path.") from error
    if len(body) > limits.max_bytes:
        raise InputError(f"{name} is over the limit of {limits.max_bytes // 2**20} MiB.")
    return body, None, None


def _fetch(url: str, limits: Limits) -> tuple[bytes, str | None, str | None]:
    import asyncio

    from pipeline_defs.cli.session import configure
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
