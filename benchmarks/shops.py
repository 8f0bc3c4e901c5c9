"""Shops on loopback, one port each, served by a process of their own, and tracked by Pricetrail."""

import asyncio
import multiprocessing
import resource
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, replace
from datetime import datetime
from decimal import Decimal
from functools import partial
from http.client import HTTPConnection
from multiprocessing.connection import Connection

import sqlalchemy as sa
from zlib_ng import gzip_ng

from benchmarks.shop_pages import Product, product_page
from pipeline_defs.db.database import Database
from pipeline_defs.db.tables.catalog import ItemKind, tracked_items
from pipeline_defs.db.tables.companies import DomainStatus, domains
from pipeline_defs.db.tables.tracking import offers, price_snapshots
from pipeline_defs.links.sites import site_of

# With no delay at all, requests would skip the shared rate limiter, which every real one pays for.
RATE_LIMITED = {"PRICETRAIL_HOST_DELAY_SECS": "0.001"}

_ROBOTS = b"User-agent: *\nDisallow: /cart\nDisallow: /checkout\nDisallow: /*?sort=\n"
_REPLY = (
    b"HTTP/1.1 200 OK\r\nContent-Type: text/%s; charset=utf-8\r\nContent-Encoding: gzip\r\n"
    b"Cache-Control: no-cache\r\nVary: Accept-Encoding\r\nContent-Length: %d\r\n\r\n%s"
)

Prices = dict[str, list[Decimal]]


@dataclass(frozen=True)
class Shops:
    origins: Sequence[str]
    products_each: int
    day: int = 0

    def __len__(self) -> int:
        return len(self.origins) * self.products_each

    def products(self) -> Iterator[tuple[str, Product]]:
        """Each with its URL. Shops take turns."""
        for number in range(self.products_each):
            for shop, origin in enumerate(self.origins):
                product = Product(shop, number, self.day)
                yield origin + product.path, product

    def prices(self) -> Prices:
        return {url: product.prices for url, product in self.products()}


@contextmanager
def open_shops(count: int, products_each: int, *, is_bare: bool = False) -> Iterator[Shops]:
    ours, theirs = multiprocessing.Pipe()
    server = multiprocessing.get_context("forkserver").Process(
        target=_serve, args=(count, is_bare, theirs), daemon=True
    )
    server.start()
    theirs.close()
    try:
        yield Shops(ours.recv(), products_each)
    finally:
        server.terminate()
        server.join()


def turn_to_day(shops: Shops, day: int) -> Shops:
    """The same shops, with that day's tokens, dates, banners and prices."""
    with closing(HTTPConnection(shops.origins[0].removeprefix("http://"))) as server:
        server.request("POST", f"/day/{day}")
        server.getresponse().read()
    return replace(shops, day=day)


def track(db: Database, shops: Shops) -> None:
    """Leaves the tables as curation would."""
    now = db.now()
    sites = [{"site": site_of(origin), "url": f"{origin}/"} for origin in shops.origins]
    add_sites = domains.insert().values(status=DomainStatus.OK, created_at=now, scanned_at=now)
    with db.begin() as conn:
        added = add_sites.returning(domains.c.id, sort_by_parameter_order=True)
        ids = conn.scalars(added, sites).all()
        products = sorted(shops.products(), key=lambda each: each[1].shop)
        conn.execute(
            tracked_items.insert().values(kind=ItemKind.PRODUCT, created_at=now),
            [{"domain_id": ids[product.shop], "url": url} for url, product in products],
        )


def stored_prices(db: Database, since: datetime) -> Prices:
    snapshots = (
        sa.select(tracked_items.c.url, price_snapshots.c.amount)
        .select_from(tracked_items.join(offers).join(price_snapshots))
        .where(price_snapshots.c.checked_at >= since, price_snapshots.c.currency == "USD")
        .order_by(offers.c.position)
    )
    prices = defaultdict(list)
    with db.begin() as conn:
        for url, amount in conn.execute(snapshots):
            prices[url].append(amount)
    return prices


def _serve(count: int, is_bare: bool, pipe: Connection) -> None:
    async def listen() -> None:
        server = _Server(is_bare)
        servers = [
            await asyncio.start_server(partial(server.answer, shop), "127.0.0.1", 0)
            for shop in range(count)
        ]
        pipe.send([f"http://127.0.0.1:{each.sockets[0].getsockname()[1]}" for each in servers])
        await asyncio.Event().wait()

    # One file for each port, and one for each connection to it.
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(soft + 5 * count, hard), hard))
    asyncio.run(listen())


@dataclass
class _Server:
    is_bare: bool
    day: int = 0

    async def answer(
        self, shop: int, reader: asyncio.StreamReader, writer: asyncio.StreamWriter
    ) -> None:
        origin = f"http://127.0.0.1:{writer.get_extra_info('sockname')[1]}"
        with suppress(asyncio.IncompleteReadError, ConnectionError):
            while True:
                path = (await reader.readuntil(b"\r\n\r\n")).split()[1]
                kind, body = b"plain", _ROBOTS
                if path.startswith(b"/day/"):
                    self.day = int(path.removeprefix(b"/day/"))
                elif path != b"/robots.txt":
                    product = Product(shop, int(path.rpartition(b"-")[2]), self.day)
                    kind, body = b"html", product_page(product, origin, is_bare=self.is_bare)
                packed = gzip_ng.compress(body, 2)
                writer.write(_REPLY % (kind, len(packed), packed))
        writer.close()
