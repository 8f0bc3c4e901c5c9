"""Makes one HTTP request, behind the address guard and within limits of size and time.

Redirects, robots.txt and rate limits are the client's job.
"""

import asyncio
import re
import resource
import socket
from collections.abc import Mapping
from contextlib import suppress
from functools import lru_cache
from http import HTTPStatus
from importlib.metadata import version
from typing import Self

import aiohttp
from aiohttp.abc import AbstractResolver, ResolveResult
from aiohttp.connector import Connection
from multidict import CIMultiDictProxy
from yarl import URL

from pipeline_defs.clients.web.addresses import AddressRules, parse_address
from pipeline_defs.clients.web.compression import GZIP_MAGIC, inflate
from pipeline_defs.clients.web.response import MIB, Failure, FetchError, Limits, Response
from pipeline_defs.clients.web.robots import PRODUCT_TOKEN
from pipeline_defs.config.settings import Settings
from pipeline_defs.links.sites import is_linkedin

MAX_REDIRECTS = 10
_CONNECT_SECS = 10
_IDLE_SECS = 5  # A connection is kept this long for its site's next request.
_OPEN_FILES = 8192
_MAX_HEADER_BYTES = 64 * 1024  # Security policies and cookies pass aiohttp's own 8,190.
_CLOSING_TAG = re.compile(rb"(?i)</(?:body|html)")
_MAX_URL_LENGTH = 8192
_MAX_HOST_LENGTH = 254
# A look-up takes one of the event loop's few threads, which the database needs too.
_LOOK_UPS_AT_ONCE = 4
_MAX_ERROR_BYTES = 64 * 1024
_FRAMING_HEADERS = ("Content-Encoding", "Content-Length", "Transfer-Encoding")
_OUR_HEADERS = frozenset({"user-agent", "accept-encoding", "host", "content-length", "connection"})
# With a proxy, the only name that the connector looks up is the proxy's.
_PROXY_ERRORS = (
    aiohttp.ClientProxyConnectionError,
    aiohttp.ClientHttpProxyError,
    aiohttp.ClientConnectorDNSError,
)
_NOT_ALLOWED = "To fetch it anyway, add it to PRICETRAIL_ALLOW_HOSTS."


def _allow_many_sockets() -> None:
    """A round over many sites keeps more connections than the usual 256 or 1,024 open files."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = _OPEN_FILES if hard == resource.RLIM_INFINITY else min(_OPEN_FILES, hard)
    if soft != resource.RLIM_INFINITY and soft < wanted:
        with suppress(ValueError, OSError):  # The system may have a lower limit of its own.
            resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))


class _WatchedResponse(aiohttp.ClientResponse):
    """Detects a truncated reply that states no length.

    Such a reply ends when its connection does, and aiohttp accepts any end. A page cut off in
    "£129" would be read as £12.
    """

    async def start(self, connection: Connection) -> Self:
        # The response lets go of its connection at the body's end, before anyone can ask why.
        self._watched = connection.protocol
        await super().start(connection)
        return self

    def is_truncated(self, body: bytes) -> bool:
        """Call this once the whole of `body` has been read."""
        is_chunked = "chunked" in self.headers.get("Transfer-Encoding", "").lower()
        if is_chunked or self.content_length is not None or not body:
            return False
        ending = None if self._watched is None else self._watched.exception()
        if isinstance(ending, aiohttp.ClientOSError):
            return True
        # A server that crashes closes its connections in good order, so only the text can tell.
        is_page = self.content_type == "text/html" and body.lstrip().startswith(b"<")
        ends_in_a_tag = body.rstrip(b" \t\r\n\0").endswith(b">")
        return is_page and not ends_in_a_tag and not _CLOSING_TAG.search(body)


def user_agent() -> str:
    return f"{PRODUCT_TOKEN}/{version('pricetrail')} (price monitoring robot; obeys robots.txt)"


class _RefusedAddressError(OSError):
    """An OSError, so that aiohttp goes on to the host's other addresses."""


class _SystemResolver(aiohttp.ThreadedResolver):
    async def resolve(
        self, host: str, port: int = 0, family: socket.AddressFamily = socket.AF_INET
    ) -> list[ResolveResult]:
        if host != "localhost":
            return await super().resolve(host, port, family)
        # Known without a look-up, which offline mode promises not to make.
        return [
            ResolveResult(hostname=host, host=address, port=port, family=kind, proto=0, flags=0)
            for address, kind in (("127.0.0.1", socket.AF_INET), ("::1", socket.AF_INET6))
        ]


class Transport:
    """The connections of one event loop."""

    def __init__(
        self, settings: Settings, rules: AddressRules, resolver: AbstractResolver | None
    ) -> None:
        _allow_many_sockets()
        self._rules = rules
        self._may_look_up = resolver is not None or not rules.offline
        self._resolver = resolver or _SystemResolver()
        self._proxy = settings.proxy.get_secret_value() if settings.proxy else None
        self._look_ups = asyncio.Semaphore(_LOOK_UPS_AT_ONCE)
        # A socket knows only its address, so hosts allowed by name get a pool of their own.
        self._guarded = self._session(self._guarded_socket)
        self._trusted = self._session(None)

    async def close(self) -> None:
        await self._guarded.close()
        await self._trusted.close()

    def target(self, text: str, base: URL | None = None) -> URL:
        """Validates and normalises a URL. Raises FetchError if it can be refused without DNS."""
        try:
            url = base.join(URL(text)) if base else URL(text)
            host, port = url.raw_host, url.port
            if url.scheme not in ("http", "https") or not host or not port:
                raise ValueError("it is not an http or https URL")
            if len(text) > _MAX_URL_LENGTH:
                raise ValueError("it is too long")
            _check_host(host)
        except (ValueError, IndexError) as error:  # yarl raises the second for a stray bracket.
            reason = f"{text[:200]!r} cannot be requested: {error}."
            raise FetchError(Failure.BAD_URL, reason) from error
        if is_linkedin(host):
            reason = f"{host} is LinkedIn's, which is never requested: its terms forbid it."
            raise FetchError(Failure.DISALLOWED, reason)
        if not self._rules.trusts(host, port):
            if parse_address(host):
                is_possible = self._rules.permits(host)
            else:
                is_possible = self._may_look_up or host == "localhost"
            if not is_possible:
                raise self._refusal(host)
        return url.with_user(None).with_fragment(None)

    async def may_exist(self, host: str) -> bool:
        # A proxy may know names that this machine does not.
        if self._proxy or not self._may_look_up:
            return True
        for name in (host, f"www.{host}"):
            try:
                async with self._look_ups:
                    await self._resolver.resolve(name, 0, socket.AF_UNSPEC)
            except OSError as error:
                if error.errno != socket.EAI_AGAIN:
                    continue
            return True
        return False

    async def exchange(
        self,
        url: URL,
        limits: Limits,
        headers: Mapping[str, str],
        method: str = "GET",
        body: bytes | None = None,
    ) -> Response:
        host, port = url.raw_host or "", url.port or 0
        is_trusted = self._rules.trusts(host, port)
        session = self._trusted if is_trusted or self._proxy else self._guarded
        sent = {name: value for name, value in headers.items() if name.lower() not in _OUR_HEADERS}
        try:
            async with asyncio.timeout(limits.total_secs):
                if self._proxy and not is_trusted:
                    await self._check_addresses(host, port)
                async with session.request(
                    method, url, headers=sent, data=body, allow_redirects=False, proxy=self._proxy
                ) as reply:
                    assert isinstance(reply, _WatchedResponse)
                    if self._proxy and reply.status == HTTPStatus.PROXY_AUTHENTICATION_REQUIRED:
                        raise _proxy_error(url)
                    return await _read(reply, str(url), limits)
        except (aiohttp.ClientError, OSError) as error:
            raise self._classify(error, url, limits) from error

    def _session(self, socket_factory: aiohttp.SocketFactoryType | None) -> aiohttp.ClientSession:
        return aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(
                resolver=self._resolver,
                socket_factory=socket_factory,
                limit=0,
                ttl_dns_cache=300,
                keepalive_timeout=_IDLE_SECS,
            ),
            headers={
                "User-Agent": user_agent(),
                "Accept": "text/html,application/xhtml+xml,application/xml;q=0.9,*/*;q=0.8",
                "Accept-Encoding": "gzip, deflate",
            },
            # A cookie kept from one page could change the currency of the next.
            cookie_jar=aiohttp.DummyCookieJar(),
            auto_decompress=False,
            response_class=_WatchedResponse,
            timeout=aiohttp.ClientTimeout(total=None, connect=_CONNECT_SECS),
            max_line_size=_MAX_HEADER_BYTES,
            max_field_size=_MAX_HEADER_BYTES,
        )

    def _guarded_socket(self, info: aiohttp.AddrInfoType) -> socket.socket:
        family, kind, protocol, _, address = info
        if not self._rules.permits(str(address[0])):
            raise _RefusedAddressError("refused address")
        return socket.socket(family, kind, protocol)

    async def _check_addresses(self, host: str, port: int) -> None:
        """The proxy picks the address, so every one that the name has must be permitted."""
        if not parse_address(host):
            found = await self._resolver.resolve(host, port, socket.AF_UNSPEC)
            if not all(self._rules.permits(entry["host"]) for entry in found):
                raise self._refusal(host)

    def _refusal(self, host: str) -> FetchError:
        if self._rules.offline:
            reason = f"{host} is not asked, since PRICETRAIL_OFFLINE is set. {_NOT_ALLOWED}"
        else:
            reason = f"{host} is not a public address. {_NOT_ALLOWED}"
        return FetchError(Failure.REFUSED_ADDRESS, reason)

    def _classify(self, error: Exception, url: URL, limits: Limits) -> FetchError:
        host = url.host_port_subcomponent or ""
        cause = error.os_error if isinstance(error, aiohttp.ClientConnectorError) else error
        if isinstance(cause, _RefusedAddressError):
            return self._refusal(url.raw_host or "")
        if self._proxy and isinstance(error, _PROXY_ERRORS):
            return _proxy_error(url)
        if isinstance(cause, socket.gaierror):
            reason = f"The name {url.raw_host} cannot be found."
            return FetchError(
                Failure.NO_SUCH_HOST, reason, transient=cause.errno == socket.EAI_AGAIN
            )
        if isinstance(error, aiohttp.ClientSSLError):
            detail = getattr(cause, "verify_message", None) or "the handshake failed"
            reason = f"No secure connection to {host} can be made: {detail}."
            return FetchError(Failure.UNREACHABLE, reason)
        if isinstance(error, aiohttp.InvalidURL):
            return FetchError(Failure.BAD_URL, f"{url} cannot be requested: its host is not valid.")
        if isinstance(error, aiohttp.ClientConnectorError | aiohttp.ConnectionTimeoutError):
            transient = not isinstance(cause, ConnectionRefusedError)
            return FetchError(
                Failure.UNREACHABLE, f"{host} takes no connection.", transient=transient
            )
        if isinstance(error, TimeoutError):
            reason = f"{url} did not answer in full within {limits.total_secs:g} s."
            return FetchError(Failure.TIMED_OUT, reason, transient=True)
        if isinstance(error, aiohttp.ClientResponseError):
            return FetchError(Failure.BAD_REPLY, f"The reply from {url} is not valid HTTP.")
        return FetchError(Failure.UNREACHABLE, f"{host} broke off its reply.", transient=True)


@lru_cache(maxsize=4096)
def _check_host(host: str) -> None:
    """Raises ValueError for a host that yarl takes, but the resolver or Postgres would not."""
    if len(host) > _MAX_HOST_LENGTH:
        raise ValueError("its host name is too long")
    if not host.isprintable() or (":" in host and not parse_address(host)):
        raise ValueError("its host is not valid")
    host.encode("idna")  # The resolver raises no OSError for an empty or overlong label.


async def _read(reply: _WatchedResponse, url: str, limits: Limits) -> Response:
    is_content = reply.status < 300
    if not is_content:  # Read only to detect a bot challenge, and to reuse the connection.
        limits = Limits(min(_MAX_ERROR_BYTES, limits.max_bytes), limits.total_secs, truncate=True)
    if not limits.truncate and (reply.content_length or 0) > limits.max_bytes:
        raise _too_large(url, limits)
    chunks, size = [], 0
    while size <= limits.max_bytes and (chunk := await reply.content.readany()):
        chunks.append(chunk)
        size += len(chunk)
    body = sent = b"".join(chunks)
    if is_content and size <= limits.max_bytes and reply.is_truncated(body):
        raise aiohttp.ClientPayloadError
    if body and (size <= limits.max_bytes or limits.truncate):
        body = await _decode(body, reply.headers.get("Content-Encoding", "").lower(), url, limits)
    if len(body) > limits.max_bytes and not limits.truncate:
        raise _too_large(url, limits)
    headers = reply.headers.copy()
    for name in _FRAMING_HEADERS:
        headers.popall(name, None)
    packed = None if body is sent or limits.truncate else sent
    return Response(url, reply.status, CIMultiDictProxy(headers), body[: limits.max_bytes], packed)


async def _decode(body: bytes, encoding: str, url: str, limits: Limits) -> bytes:
    """Done here since aiohttp refuses a stream with anything after it, or a wrong label."""
    if encoding in ("br", "zstd") and not limits.truncate:
        raise FetchError(
            Failure.BAD_REPLY, f"{url} came compressed as {encoding}, which was not requested."
        )
    if encoding != "deflate" and not ("gzip" in encoding and body.startswith(GZIP_MAGIC)):
        return body
    if len(body) > MIB // 4:
        unpacked = await asyncio.to_thread(inflate, body, limits.max_bytes)
    else:
        unpacked = inflate(body, limits.max_bytes)
    if not (unpacked.complete or limits.truncate or len(unpacked.data) > limits.max_bytes):
        reason = f"The compressed reply from {url} is cut short or damaged."
        raise FetchError(Failure.BAD_REPLY, reason, transient=True)
    return unpacked.data


def _proxy_error(url: URL) -> FetchError:
    """aiohttp's own messages contain the proxy's URL, and so its password."""
    reason = f"The proxy in PRICETRAIL_PROXY gave no connection to {url.host_port_subcomponent}."
    return FetchError(Failure.UNREACHABLE, reason, transient=True)


def _too_large(url: str, limits: Limits) -> FetchError:
    reason = f"{url} is larger than the limit of {limits.max_bytes / MIB:.3g} MiB."
    return FetchError(Failure.TOO_LARGE, reason)
