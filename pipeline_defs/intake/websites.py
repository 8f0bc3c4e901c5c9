"""Tells a company's own website from the other addresses that end up in its row."""

import re
from functools import cache, lru_cache
from typing import TYPE_CHECKING

from pipeline_defs.links.shared_sites import is_someone_elses
from pipeline_defs.links.sites import is_linkedin, website_url

if TYPE_CHECKING:
    from tldextract import TLDExtract

# Most cells are this, and need none of the costlier parsing.
_PLAIN_HOME_PAGE = re.compile(r"(?:https?://)?(?:[a-z0-9][a-z0-9-]{0,62}\.){1,5}[a-z]{2,24}")
_BETWEEN_ADDRESSES = re.compile(r"[\s,;|()<>\"]+")
_TEST_ENDINGS = (".example", ".test")


@lru_cache(maxsize=4096)
def company_website(text: str, company: str | None) -> str | None:
    """The first address in a website cell that can be the company's own, as an http(s) URL."""
    if _PLAIN_HOME_PAGE.fullmatch(text):
        home = text if "://" in text else f"https://{text}"
        return None if _is_ruled_out(home, company) else home
    words = [word.rstrip(".") for word in _BETWEEN_ADDRESSES.split(text) if word]
    for word in words:
        url = website_url(word)
        if url is None or _is_ruled_out(url, company):
            continue
        # Among other words, `j.smith` is a name.
        if len(words) == 1 or _is_surely_an_address(word, url):
            return url if word.endswith("/") else url.removesuffix("/")
    return None


def home_page(text: str, company: str | None) -> str | None:
    """The website in a cell that no header vouches for: it must be a home page and no more."""
    if "." not in text or " " in text:
        return None
    url = company_website(text, company)
    return url if url and _is_home(url) and _is_surely_an_address(text, url) else None


def _host(url: str) -> str:
    return url.split("/")[2].partition(":")[0]


def _is_home(url: str) -> bool:
    return url.rstrip("/").count("/") == 2


def _is_ruled_out(url: str, company: str | None) -> bool:
    host = _host(url)
    return is_linkedin(host) or is_someone_elses(host, company)


def _is_surely_an_address(word: str, url: str) -> bool:
    if word.lower().startswith(("http://", "https://", "www.")):
        return True
    host = _host(url)
    # ASP.NET and Booking.com are written as names.
    return word.islower() and (host.endswith(_TEST_ENDINGS) or bool(_suffixes()(host).suffix))


@cache
def _suffixes() -> "TLDExtract":
    from tldextract import TLDExtract  # Slow to load, and few sheets need it.

    return TLDExtract(suffix_list_urls=(), cache_dir=None)
