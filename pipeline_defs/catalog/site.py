"""A website, as the catalog's stages see it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache

import sqlalchemy as sa

from pipeline_defs.catalog.curation.words import SECTION_HOSTS
from pipeline_defs.db.locks import lock_until_commit
from pipeline_defs.db.tables.companies import DomainStatus, domains
from pipeline_defs.links.sites import MAX_URL_LENGTH, site_of

OUT_OF_USE = (DomainStatus.RETIRED, DomainStatus.REDIRECTED)


@dataclass(frozen=True)
class Site:
    id: int
    name: str  # Host and port, which is also its work's lane.
    url: str
    language: str | None = None
    platform: str | None = None
    pricing_links: tuple[str, ...] = ()

    def own_urls(self, urls: Iterable[str]) -> list[str]:
        """The distinct URLs that are this site's, without their fragments."""
        names = {self.name, site_of(self.url)}
        # Nearly all start like this, and splitting a million URLs would take seconds.
        starts = tuple(
            f"{scheme}://{www}{name}/"
            for name in names
            for www in ("", "www.")
            for scheme in ("https", "http")
        )
        kept = (
            url.partition("#")[0] if "#" in url else url
            for url in urls
            if (url.startswith(starts) or _site_or_none(url) in names)
            and (url.isascii() or fits_index(url))
        )
        return list(dict.fromkeys(kept))

    def company_urls(self, urls: Iterable[str]) -> list[str]:
        """Those on this site and its subdomains and, for `docs.acme.example`, on `acme.example`."""
        section, _, parent = self.name.partition(".")
        is_section = section in SECTION_HOSTS and _is_registered(parent)
        ends = (f".{parent if is_section else self.name}", f".{site_of(self.url)}")
        return [
            url
            for url in dict.fromkeys(urls)
            if f".{_site_or_none(url)}".endswith(ends) and fits_index(url) and url.isprintable()
        ]


def fits_index(url: str) -> bool:
    return len(url.encode(errors="replace")) <= MAX_URL_LENGTH


def load_sites(conn: sa.Connection, ids: Sequence[int]) -> dict[int, Site]:
    """Those of the sites that are still some company's."""
    wanted = domains.select().where(domains.c.id.in_(ids), domains.c.status.not_in(OUT_OF_USE))
    return {
        row.id: Site(row.id, row.site, row.url, row.language, row.platform, (*row.pricing_links,))
        for row in conn.execute(wanted)
    }


def lock_site(conn: sa.Connection, domain_id: int) -> None:
    """The stages, and people's choices, write one site's rows in turn."""
    lock_until_commit(conn, f"catalog:{domain_id}")


@lru_cache(maxsize=1024)
def _is_registered(host: str) -> bool:
    """Whether one firm owns it, unlike `co.uk` and `github.io`."""
    from tldextract import TLDExtract  # Slow to load, and few sites need it.

    parts = TLDExtract(suffix_list_urls=(), cache_dir=None, include_psl_private_domains=True)(host)
    return "." in host and bool(parts.domain)


def _site_or_none(url: str) -> str | None:
    try:
        return None if "@" in url.split("/", 3)[2] else site_of(url)
    except (ValueError, IndexError):
        return None
