"""Scriptable websites on loopback, which record the requests that they get.

    with Site() as site:
        site.page("/p/1", product_page("Kettle", "24.00"), etag='"v1"')
        site.sitemap("/p/1")
        site.serve("/busy", Reply(429, headers={"Retry-After": "1"}), Reply(body="free now"))
        ...
        assert site.paths == ["/robots.txt", "/sitemap.xml", "/p/1"]

`Internet` gives such sites invented names, and is the resolver that a `WebClient` takes.
"""

import contextlib
import json
import socket
import struct
import threading
import time
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from html import escape
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from aiohttp.abc import AbstractResolver

XML = "application/xml"


@dataclass(frozen=True)
class Request:
    method: str
    path: str  # With its query.
    headers: Mapping[str, str]  # Names in lower case.
    body: bytes
    at: float  # time.monotonic()


@dataclass(frozen=True)
class Reply:
    """A body that is an iterable of bytes is streamed, and may drip or never end."""

    status: int = 200
    body: str | bytes | Iterable[bytes] = b""
    headers: Mapping[str, str] = field(default_factory=dict)
    content_type: str = "text/html; charset=utf-8"
    delay_secs: float = 0
    hang_up: bool = False  # Close the connection without an answer.
    reset: bool = False  # End the connection with a TCP reset.


class Site:
    """A website that listens from the moment it is made. Unknown paths get `fallback`."""

    def __init__(self, name=None):
        self.requests = []
        self.fallback = Reply(404, "<html><title>Not found</title></html>")
        self._routes = {}
        self._lock = threading.Lock()
        self._closing = threading.Event()
        self._server = _Server(self)
        self.port = self._server.server_address[1]
        self.origin = f"http://{name}" if name else f"http://127.0.0.1:{self.port}"
        self._thread = threading.Thread(target=self._server.accept_until_closed, daemon=True)
        self._thread.start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def close(self):
        """Stop listening and drop every connection, as a site that has gone down."""
        if not self._closing.is_set():
            self._closing.set()
            socket.create_connection(("127.0.0.1", self.port)).close()  # Wakes the listener.
            self._thread.join()
            self._server.server_close()

    def url(self, path="/"):
        return path if "://" in path else self.origin + path

    @property
    def paths(self):
        return [request.path for request in self.requests]

    def hits(self, path):
        return self.paths.count(path)

    def serve(self, path, *replies):
        """Give the replies in turn, and the last for ever. Each may be a function of a Request."""
        self._routes[path] = list(replies)
        return self.url(path)

    def remove(self, path):
        del self._routes[path]

    def page(self, path, body, *, status=200, etag=None, headers=None, **options):
        """Serve a body. With an `etag`, a matching conditional request gets a 304."""
        headers = {**(headers or {}), **({"ETag": etag} if etag else {})}
        return self.serve(path, Reply(status, body, headers, **options))

    def redirect(self, path, target, status=301):
        return self.serve(path, Reply(status, headers={"Location": target}))

    def robots(self, text, **options):
        return self.page("/robots.txt", text, content_type="text/plain", **options)

    def sitemap(self, *paths, at="/sitemap.xml", **options):
        return self.page(at, urlset(map(self.url, paths)), content_type=XML, **options)

    def index(self, *paths, at="/sitemap.xml", **options):
        return self.page(at, sitemap_index(map(self.url, paths)), content_type=XML, **options)

    def _answer(self, request):
        with self._lock:
            self.requests.append(request)
            replies = (
                self._routes.get(request.path)
                or self._routes.get(request.path.partition("?")[0])
                or [self.fallback]
            )
            reply = replies.pop(0) if len(replies) > 1 else replies[0]
        reply = reply(request) if callable(reply) else reply
        self._closing.wait(reply.delay_secs)
        etag = reply.headers.get("ETag")
        if etag and request.headers.get("if-none-match") == etag:
            return Reply(304, headers=reply.headers)
        return reply


class Internet(AbstractResolver):
    """Invented names for loopback sites. They speak plain http, so port 443 is refused."""

    def __init__(self):
        self.lookups = []
        self._sites = []
        self._names = {}

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for site in self._sites:
            site.close()

    def site(self, *names):
        """A new site under these names and their `www.` forms; with none, under its address."""
        site = Site(names[0] if names else None)
        self._sites.append(site)
        for name in names:
            self._names[name] = site
            self._names.setdefault(f"www.{name}", site)
        return site

    async def resolve(self, host, port=0, family=socket.AF_INET):
        self.lookups.append(host)
        if host not in self._names:
            raise socket.gaierror(socket.EAI_NONAME, "Name or service not known")
        if port == 443:
            raise ConnectionRefusedError(111, "Connection refused")
        address = {"hostname": host, "host": "127.0.0.1", "port": self._names[host].port}
        return [address | {"family": socket.AF_INET, "proto": 0, "flags": 0}]

    async def close(self):
        """The sites outlive any one client."""


def urlset(urls):
    return _sitemap("urlset", "url", urls)


def sitemap_index(urls):
    return _sitemap("sitemapindex", "sitemap", urls)


def _sitemap(root, entry, urls):
    entries = "".join(f"<{entry}><loc>{escape(url)}</loc></{entry}>\n" for url in urls)
    return (
        '<?xml version="1.0" encoding="UTF-8"?>\n'
        f'<{root} xmlns="http://www.sitemaps.org/schemas/sitemap/0.9">\n{entries}</{root}>'
    )


def html_page(title, body="", *, links=(), head=""):
    anchors = "".join(f'<a href="{escape(link)}">{escape(link)}</a> ' for link in links)
    return (
        f'<!doctype html><html lang="en"><head><title>{escape(title)}</title>{head}</head>'
        f"<body><nav>{anchors}</nav><main><h1>{escape(title)}</h1>{body}</main></body></html>"
    )


def product_page(name, amount, currency="USD", *, sku=None, links=(), head=""):
    offer = {"@type": "Offer", "price": str(amount), "priceCurrency": currency}
    product = {"@context": "https://schema.org", "@type": "Product", "name": name, "offers": offer}
    data = json.dumps(product | ({"sku": sku} if sku else {})).replace("<", "\\u003c")
    return html_page(
        name,
        f'<p class="price">{currency} {amount}</p><button>Add to cart</button>',
        links=links,
        head=f'{head}<script type="application/ld+json">{data}</script>',
    )


class _Server(ThreadingHTTPServer):
    request_queue_size = 256

    def __init__(self, site):
        self.site = site
        self.connections = set()
        super().__init__(("127.0.0.1", 0), _Handler)

    def server_bind(self):
        # HTTPServer's own looks the host's name up.
        self.socket.bind(self.server_address)
        self.server_address = self.socket.getsockname()

    def accept_until_closed(self):
        while not self.site._closing.is_set():
            self.handle_request()
        for connection in list(self.connections):
            with contextlib.suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)

    def process_request(self, request, client_address):
        self.connections.add(request)
        super().process_request(request, client_address)

    def close_request(self, request):
        self.connections.discard(request)
        super().close_request(request)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        with contextlib.suppress(ConnectionError):  # Clients hang up on purpose.
            super().handle()

    def log_message(self, *_):
        """A client that tries https first is no news."""

    def do_GET(self):
        headers = {name.lower(): value for name, value in self.headers.items()}
        sent = self.rfile.read(int(headers.get("content-length", 0)))
        request = Request(self.command, self.path, headers, sent, time.monotonic())
        reply = self.server.site._answer(request)
        if not reply.hang_up:
            self._send(reply)
        self.close_connection |= reply.hang_up or reply.reset
        if reply.reset:
            self.connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
            self.connection.close()

    def _send(self, reply):
        body = reply.body.encode() if isinstance(reply.body, str) else reply.body
        is_whole = isinstance(body, bytes)
        framing = {"Content-Length": str(len(body))} if is_whole else {"Connection": "close"}
        self.send_response_only(reply.status)
        for name, value in {"Content-Type": reply.content_type, **framing, **reply.headers}.items():
            self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD":
            for chunk in [body] if is_whole else body:
                self.wfile.write(chunk)

    def do_POST(self):
        self.do_GET()

    def do_HEAD(self):
        self.do_GET()
