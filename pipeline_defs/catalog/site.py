"""The website that a catalog stage works on: its URLs, its lock, and how it is queued."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from enum import StrEnum
from functools import lru_cache

import sqlalchemy as sa

from pipeline_defs.catalog.urls import fits_index
from pipeline_defs.catalog.words import SECTION_HOSTS
from pipeline_defs.clients.web.response import FetchError
from pipeline_defs.config.stages import Stage
from pipeline_defs.db.locks import Lock, lock_until_commit
from pipeline_defs.db.tables.catalog import site_catalogs
from pipeline_defs.db.tables.companies import DomainStatus, domains
from pipeline_defs.links.sites import site_of
from pipeline_defs.work.handler import Item
from pipeline_defs.work.queue import enqueue_from

OUT_OF_USE = (DomainStatus.RETIRED, DomainStatus.REDIRECTED)

# Fewer than the queue allows: the site is read again tomorrow, and its other files are waiting.
_MAX_RETRIES = 2


class LinkType(StrEnum):
    """How a site links to a page, from the strongest sign of a pricing page to the weakest."""

    PRICING = "pricing"  # The link's text or URL is a name for a pricing page.
    MENTIONS_PRICES = "mentions_prices"  # Such as "Buy" and "See what it costs".
    MENU = "menu"
    OTHER = "other"

    @property
    def rank(self) -> int:
        return list(LinkType).index(self)


@dataclass(frozen=True)
class Website:
    id: int
    name: str  # Host and port. It is also the site's lane in the work queue.
    url: str
    language: str | None = None
    platform: str | None = None
    pricing_links: Sequence[str] = ()  # From the scan of its home page.
    # The linked pages that may show plans, the likeliest first, as the last crawl found them.
    navigation: dict[str, LinkType] = field(default_factory=dict)
    crawled_at: datetime | None = None

    def own_urls(self, urls: Iterable[str]) -> list[str]:
        """The distinct URLs that are on this site, without their fragments."""
        names = {self.name, site_of(self.url)}
        # Nearly all have one of these prefixes, and parsing a million URLs would take seconds.
        prefixes = tuple(
            f"{scheme}://{www}{name}/"
            for name in names
            for www in ("", "www.")
            for scheme in ("https", "http")
        )
        kept = (
            url.partition("#")[0] if "#" in url else url
            for url in urls
            if (url.startswith(prefixes) or _site_or_none(url) in names)
            and (url.isascii() or fits_index(url))
        )
        return list(dict.fromkeys(kept))

    def company_urls(self, urls: Iterable[str]) -> list[str]:
        """The URLs on this site and its subdomains. `docs.acme.example` includes `acme.example`."""
        section, _, parent = self.name.partition(".")
        is_section = section in SECTION_HOSTS and _is_registrable(parent)
        suffixes = (f".{parent if is_section else self.name}", f".{site_of(self.url)}")
        return [
            url
            for url in dict.fromkeys(urls)
            if f".{_site_or_none(url)}".endswith(suffixes) and fits_index(url) and url.isprintable()
        ]


def load_sites(conn: sa.Connection, ids: Sequence[int]) -> dict[int, Website]:
    """The sites by id, except those that no company uses any more."""
    rows = conn.execute(
        sa.select(*domains.c["id", "site", "url", "language", "platform", "pricing_links"])
        .add_columns(site_catalogs.c.navigation, site_catalogs.c.walked_at)
        .outerjoin_from(domains, site_catalogs)
        .where(domains.c.id.in_(ids), domains.c.status.not_in(OUT_OF_USE))
    )
    return {
        row.id: Website(
            id=row.id,
            name=row.site,
            url=row.url,
            language=row.language,
            platform=row.platform,
            pricing_links=row.pricing_links,
            navigation={url: LinkType(link) for url, link in row.navigation or ()},
            crawled_at=row.walked_at,
        )
        for row in rows
    }


def lock_site(conn: sa.Connection, domain_id: int) -> None:
    """Serializes writes to one site's rows, by the stages and by users, until the commit."""
    lock_until_commit(conn, Lock.CATALOG.of(domain_id))


def enqueue_sites(conn: sa.Connection, stage: Stage, condition: sa.ColumnElement[bool]) -> int:
    """Queues the sites in use whose row of `site_catalogs` meets the condition."""
    wanted = (
        sa.select(domains.c.id.label("key"), domains.c.site.label("lane"))
        .join(site_catalogs)
        .where(condition, domains.c.status.not_in(OUT_OF_USE))
    )
    return enqueue_from(conn, stage, wanted, only_if_idle=True)


def should_retry(error: FetchError, item: Item) -> bool:
    return error.transient and item.earlier_attempts < _MAX_RETRIES


@lru_cache(maxsize=1024)
def _is_registrable(host: str) -> bool:
    """Whether one company can own the host, unlike the public suffixes `co.uk` and `github.io`."""
    from tldextract import TLDExtract  # Slow to load, and few sites need it.

    parts = TLDExtract(suffix_list_urls=(), cache_dir=None, include_psl_private_domains=True)(host)
    return "." in host and bool(parts.domain)


def _site_or_none(url: str) -> str | None:
    """None for a URL that is malformed or holds credentials."""
    try:
        return None if "@" in url.split("/", 3)[2] else site_of(url)
    except (ValueError, IndexError):
        return None
